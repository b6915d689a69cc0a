//! The checksum of a frame, which has no stored bytes. It covers the cells that the job reads.
//!
//! It is a sum over the rows, each hashed with its number. So it does not depend on how the frame is cut into
//! batches, and the threads that scan the rows do the hashing.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::batches::DecodedRows;
use crate::read::block::BlockError;
use crate::read::format::{Records, Visit};
use crate::read::source::Fingerprint;

#[derive(Clone, Copy, Default)]
struct CellSum {
    hash: u128,
    bytes: u64,
}

impl CellSum {
    fn add(&mut self, other: Self) {
        self.hash = self.hash.wrapping_add(other.hash);
        self.bytes += other.bytes;
    }
}

/// Rows that sum themselves up when they are visited.
struct SummedRows {
    rows: DecodedRows,
    first_row: u64,
    sum: OnceLock<CellSum>,
}

impl Records for Arc<SummedRows> {
    fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn visit(&self, visit: Visit) -> Result<u64, BlockError> {
        let mut sum = CellSum::default();
        let rows = self.rows.visit(&mut |record| {
            let hash = xxh3_128_with_seed(record.raw, self.first_row + record.line);
            sum.add(CellSum { hash, bytes: record.raw.len() as u64 });
            visit(record)
        })?;
        self.sum.get_or_init(|| sum);
        Ok(rows)
    }
}

#[derive(Default)]
pub(super) struct CellDigest {
    total: CellSum,
    /// Blocks that are not yet in the total.
    waiting: VecDeque<Arc<SummedRows>>,
    /// About the size of all blocks so far, for the progress bar.
    pub bytes_taken: u64,
}

impl CellDigest {
    /// Makes the content of the next block, and adds to the total the blocks that have been visited.
    pub fn follow(&mut self, rows: DecodedRows, first_row: u64) -> Box<dyn Records> {
        self.waiting.retain(|block| block.sum.get().map(|sum| self.total.add(*sum)).is_none());
        self.bytes_taken += rows.bytes() as u64;
        let block = Arc::new(SummedRows { rows, first_row, sum: OnceLock::new() });
        self.waiting.push_back(block.clone());
        Box::new(block)
    }

    pub fn finish(mut self) -> Fingerprint {
        for block in self.waiting {
            if block.sum.get().is_none() {
                // Whoever scans the block meets the same error.
                let _ = block.visit(&mut |_| Ok(()));
            }
            self.total.add(block.sum.get().copied().unwrap_or_default());
        }
        Fingerprint { bytes: self.total.bytes, checksum: format!("{:032x}", self.total.hash) }
    }
}
