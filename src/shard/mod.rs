//! Shard files. Each format is a module that implements [`format::Format`]; the rest is shared by all.

mod digest;
mod format;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod megatron;
mod mindrecord;
mod parquet;
mod reader;
mod role;
#[cfg(any(test, feature = "fuzzing"))]
mod round_trip;
mod sections;
mod simd;
mod source;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use digest::{FileDigest, digest};
pub(crate) use format::{EncoderOptions, MAX_GROUP_ROWS, ShardListing};
pub(crate) use mindrecord::describe_mindrecord;
pub(crate) use reader::{RowSelection, ShardReader};
pub(crate) use role::ColumnRole;
pub(crate) use sections::SectionChecksums;
pub(crate) use writer::{FinishedShard, RowGroup, ShardCodec, ShardWriter};
