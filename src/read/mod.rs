//! Files to blocks of raw records.
//!
//! An [`Input`] decides a file's layout from its head and then cuts it into [`Block`]s, which is cheap and
//! serial. Each block is parsed on its own, on any thread. `format.rs` says what a format implements.

mod annotated_row;
mod block;
mod columnar;
mod columns;
mod conll;
mod cutter;
mod derived;
mod detect;
mod document;
mod folders;
mod format;
mod frame;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod input;
mod json;
mod layout;
mod lines;
mod path_columns;
mod paths;
mod record;
mod selection;
mod source;
mod span;
mod table;
#[cfg(test)]
mod tests;
mod text_file;
mod text_head;
#[cfg(any(test, feature = "fuzzing"))]
mod whole_file;
mod workbook;

pub(crate) use annotated_row::TAG_KEYS;
pub(crate) use block::{Block, BlockError};
pub(crate) use columns::{Requested, Role, Wanted, is_label_name, position};
pub(crate) use conll::{CONLLU, NUMBERED_CONLL};
pub(crate) use folders::data_files;
pub use frame::{Frame, Pull};
pub(crate) use input::Input;
pub(crate) use json::{each_entry, look_up, non_finite_as_null};
pub(crate) use layout::InputLayout;
pub(crate) use path_columns::path_value;
pub(crate) use paths::{expand, expand_with_sizes};
pub(crate) use record::{Cell, Problem, Record, whole_number};
pub(crate) use source::Fingerprint;
pub(crate) use span::FileSpan;

pub(crate) use crate::storage::{Stamp, stamp};
