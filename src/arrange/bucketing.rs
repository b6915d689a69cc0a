//! The plain arrangement: each bucket's rows in input order, cut into row groups of about one size.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::sync::Arc;

use super::row_group::GroupRows;
use super::{Arrangement, PendingRowGroup, RowRun, RowShape, Rows, Storage};
use crate::Result;
use crate::batch::Column;

/// Small enough to be encoded in a core's cache, and for every bucket to hold one.
const GROUP_POSITIONS: usize = 1 << 18;
/// What all buckets together may hold back.
const WAITING_POSITIONS: usize = 1 << 23;
/// Sizes are counted in positions. A position holds one id, and this many bytes of text count as one.
pub(super) const POSITION_BYTES: usize = 4;

/// The size at which a row group is complete.
pub(super) fn group_positions(buckets: usize, shard_size: u64) -> usize {
    let a_shard = usize::try_from(shard_size / 8).unwrap_or(usize::MAX);
    GROUP_POSITIONS.min(WAITING_POSITIONS / buckets.max(1)).min(a_shard)
}

/// The rows of a bucket that do not yet fill a group.
#[derive(Default)]
struct OpenGroup {
    runs: Vec<RowRun>,
    positions: usize,
}

pub(crate) struct Bucketing<'a> {
    shape: &'a RowShape,
    group_positions: usize,
    open: BTreeMap<u32, OpenGroup>,
    complete: VecDeque<PendingRowGroup>,
}

impl<'a> Bucketing<'a> {
    /// `buckets` is their number, where that is known beforehand.
    pub fn new(shape: &'a RowShape, buckets: usize, shard_size: u64) -> Self {
        let group_positions = group_positions(buckets, shard_size);
        Self { shape, group_positions, open: BTreeMap::new(), complete: VecDeque::new() }
    }

    /// The most bytes that so many buckets hold back.
    pub fn memory(buckets: usize) -> usize {
        WAITING_POSITIONS.min(buckets.saturating_mul(GROUP_POSITIONS)) * POSITION_BYTES
    }

    /// The size of each row as it will be stored.
    fn positions(&self, rows: &Rows) -> Vec<usize> {
        let mut positions = vec![self.shape.columns.len(); rows.lengths.len()];
        for (column, storage) in rows.batch.columns.iter().zip(&self.shape.columns) {
            let least = if let Storage::Padded(_) = storage { self.shape.width(rows.bucket) } else { 0 };
            let at = |row: usize| {
                if let Storage::RepeatedForParts = storage { rows.record_of_row[row] as usize } else { row }
            };
            let sizes = positions.iter_mut().enumerate();
            match column {
                Column::Int32List(lists) => {
                    sizes.for_each(|(row, size)| *size += lists.row(at(row)).len().max(least))
                }
                Column::Text(texts) => {
                    sizes.for_each(|(row, size)| *size += texts.row(at(row)).len() / POSITION_BYTES)
                }
                Column::Int32(_) | Column::Int64(_) | Column::Float32(_) => {}
            }
        }
        positions
    }
}

impl Arrangement for Bucketing<'_> {
    fn push(&mut self, rows: Rows) -> Result<()> {
        let (positions, bucket, rows) = (self.positions(&rows), rows.bucket, Arc::new(rows));
        let (open, mut start) = (self.open.entry(bucket).or_default(), 0);
        for (end, size) in (1..).zip(&positions) {
            open.positions += size;
            let is_full = open.positions >= self.group_positions;
            if is_full || end == positions.len() {
                open.runs.push(RowRun { rows: rows.clone(), range: start..end });
                start = end;
            }
            if is_full {
                self.complete.push_back(PendingRowGroup { bucket, rows: GroupRows::Whole(take(open).runs) });
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let rest = take(&mut self.open).into_iter().filter(|(_, open)| !open.runs.is_empty());
        self.complete
            .extend(rest.map(|(bucket, open)| PendingRowGroup { bucket, rows: GroupRows::Whole(open.runs) }));
        Ok(())
    }

    fn next_group(&mut self) -> Result<Option<PendingRowGroup>> {
        Ok(self.complete.pop_front())
    }
}
