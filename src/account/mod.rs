//! What became of each record: the reasons to drop one, the figures of a split, and the lists of `_meta`.

mod class_counts;
mod drop_code;
mod filtered;
mod ledger;
mod misaligned;
mod stored;
mod summary;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub(crate) use class_counts::ClassCounts;
pub(crate) use drop_code::{DropCode, Original, Outcome, Verdict};
pub(crate) use filtered::{FILTERED_COLUMNS, join_filtered};
pub(crate) use ledger::{Dropped, Ledger};
pub(crate) use misaligned::{Miss, PlacedMiss};
pub(crate) use stored::{BucketRecord, StoredRows};
pub(crate) use summary::{LabelRange, RowCounts, Summary};

/// Where a block's first record is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub source: usize,
    pub row: u64,
    pub line: u64,
}

impl Origin {
    /// Its place in the whole job, if it was counted within a slice of the input that begins at `start`.
    pub fn counted_from(self, start: Self) -> Self {
        Self { source: start.source + self.source, row: start.row + self.row, line: self.line }
    }
}

/// Takes the accounts of blocks in input order: the ledger, or a task that saves them for it.
pub(crate) trait AccountSink: Send {
    fn record(
        &mut self,
        account: &BlockAccount,
        origin: Origin,
        file: &str,
        split: &str,
    ) -> crate::Result<()>;
}

/// What became of the records of one block.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct BlockAccount {
    pub summary: Summary,
    pub dropped: Vec<Dropped>,
    pub misaligned: Vec<PlacedMiss>,
}

impl BlockAccount {
    /// Counts and lists a record that is not written.
    pub fn drop_record(&mut self, dropped: Dropped) {
        self.summary.add_dropped(&dropped.verdict);
        self.dropped.push(dropped);
    }

    /// About the bytes that its lists occupy.
    pub fn memory(&self) -> usize {
        let dropped = |it: &Dropped| size_of::<Dropped>() + it.verdict.reason.len() + it.raw.len();
        let missed = |it: &PlacedMiss| size_of::<PlacedMiss>() + it.miss.text.len();
        self.dropped.iter().map(dropped).chain(self.misaligned.iter().map(missed)).sum()
    }
}

fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
