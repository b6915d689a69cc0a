//! Parts of a file that can be read apart from the rest.

use serde::{Deserialize, Serialize};

/// Whole records of one file: bytes of text, or rows of Parquet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FileSpan {
    pub(super) start: u64,
    pub(super) end: u64,
    /// The line that it starts on, counted from 1.
    pub(super) line: u64,
    /// How many records come before it, and how many it holds.
    pub first_record: u64,
    pub records: u64,
    /// Whether the file ends with it.
    pub(super) last: bool,
}

/// Where the first `part` of `parts` equal shares end.
pub(super) fn share(total: u64, part: usize, parts: usize) -> u64 {
    (u128::from(total) * part as u128 / parts as u128) as u64
}
