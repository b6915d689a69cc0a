//! What scanning makes of a block.

use serde::{Deserialize, Serialize};

use crate::account::BlockAccount;
use crate::batch::Column;
use crate::ids::Entries;
use crate::select::Key;

/// One row of output. A record gives several when it is split.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RowInfo {
    /// The record's number within its block.
    pub record: u64,
    pub part: u32,
    pub length: u32,
    /// None for a row that is dropped after its words have been numbered.
    pub bucket: Option<u32>,
}

/// One of the keys by which a record is compared with others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordKey {
    pub key: Key,
    /// The record's number within its block.
    pub record: u64,
    /// A hash of its labels.
    pub labels: u32,
}

/// A block's rows, numbered by its own tables. It holds no position within its file, so blocks can be
/// scanned in any order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// The number of records in the block, with those that a holdout gives to another split.
    pub records: u64,
    pub lines: u64,
    pub rows: Vec<RowInfo>,
    /// Tasks save this and `tables` as flat arrays. A column has a value for each row, or for each written
    /// record if [`Plan::is_per_record`](super::Plan::is_per_record) says so.
    #[serde(skip)]
    pub columns: Vec<Column>,
    #[serde(skip)]
    pub tables: Vec<Entries>,
    /// Filled only by a scan for keys, which gives no rows.
    #[serde(skip)]
    pub keys: Vec<RecordKey>,
    pub account: BlockAccount,
}

impl Segment {
    /// About the bytes that it occupies.
    pub fn memory(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.rows[..])
            + self.columns.iter().map(Column::memory).sum::<usize>()
            + self.tables.iter().map(Entries::memory).sum::<usize>()
            + size_of_val(&self.keys[..])
            + self.account.memory()
    }
}
