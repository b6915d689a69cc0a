//! Parquet shards. The `parquet` crate handles schemas and footers; pages are coded here, several times
//! faster, because a list's levels follow from its row lengths and need no pass over its values.
//!
//! A column chunk is one version 1 data page. Columns are declared nullable, since tools treat
//! `list<int32 not null>` as another type, but hold no nulls.

mod delta;
mod levels;
mod page;
mod read;
mod schema;
mod varint;
mod write;

pub(super) use page::Chunk;
pub(super) use read::Directory;
pub(super) use write::{Layout, Writer};

/// Empty lists take no space, so the size of a file does not bound the memory that reading it takes.
const MAX_GROUP_ROWS: usize = 1 << 24;
