//! `--shuffle`: a step in front of any arrangement, which sorts rows by a key that is drawn for each.
//!
//! A key depends only on the seed and on where the row came from. The order is therefore the same for any
//! memory and threads, for tasks that each take a range of keys, and for rows that are read back from shards.

mod flat_row;
mod row_sorter;

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Arrangement, PendingRowGroup, RowShape, Rows};
use crate::batch::Column;
use crate::sync::lock;
use crate::{Error, Result};
pub(crate) use flat_row::FlatRow;
use row_sorter::{RowSorter, SortedRows};

/// The bytes of sorted rows that are handed to the arrangement at a time.
const HANDED_BYTES: usize = 1 << 20;

/// A row's place in its split. Rows are stored in ascending order of it, within each bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowKey {
    /// Uniform in a shuffled split, and 0 in any other.
    pub draw: u64,
    pub source: u32,
    pub row: u64,
    pub part: u32,
}

impl RowKey {
    /// Without a seed, keys ascend in input order. Datasets rely on the draws, so they must never change.
    pub fn new(seed: Option<u32>, source: u32, row: u64, part: u32) -> Self {
        let place = u128::from(source) << 96 | u128::from(row) << 32 | u128::from(part);
        let draw = seed.map_or(0, |seed| xxh3_64_with_seed(&place.to_le_bytes(), seed.into()));
        Self { draw, source, row, part }
    }
}

/// The columns of [`Rows`] that say where each row came from.
#[derive(Clone, Copy)]
pub(crate) struct KeyColumns {
    pub source: usize,
    pub row: usize,
    pub part: Option<usize>,
}

/// The rows of one split, on their way into the order of their keys.
pub(crate) struct Shuffle {
    seed: Option<u32>,
    columns: KeyColumns,
    sorter: Mutex<RowSorter>,
}

impl Shuffle {
    /// Holds about `memory` bytes, and spills to `scratch`. Without a seed, it restores input order.
    pub fn new(seed: Option<u32>, columns: KeyColumns, memory: usize, scratch: &Path) -> Self {
        Self { seed, columns, sorter: Mutex::new(RowSorter::new(memory, scratch)) }
    }

    fn add_rows(&self, rows: &Rows, shape: &RowShape) -> Result<()> {
        self.add_to_buckets(rows, shape, |_| rows.bucket)
    }

    /// Takes rows that each have a bucket of their own.
    pub fn add_to_buckets(
        &self,
        rows: &Rows,
        shape: &RowShape,
        bucket_of: impl Fn(usize) -> u32,
    ) -> Result<()> {
        let column = |at: usize| rows.batch.columns.get(at);
        let (Some(Column::Int32(sources)), Some(Column::Int64(numbers))) =
            (column(self.columns.source), column(self.columns.row))
        else {
            return Err(Error::Internal("rows cannot be shuffled without their source and row".into()));
        };
        let parts = self.columns.part.and_then(column);
        let sorter = &mut *lock(&self.sorter);
        (0..rows.lengths.len()).try_for_each(|at| {
            let part = if let Some(Column::Int32(parts)) = parts { parts[at] } else { 0 };
            let key = RowKey::new(self.seed, sources[at] as u32, numbers[at] as u64, part as u32);
            sorter.push(FlatRow { bucket: bucket_of(at), ..FlatRow::new(key, rows, at, shape) })
        })
    }

    /// Takes a row that another shuffle has given out.
    pub fn add(&self, row: FlatRow) -> Result<()> {
        lock(&self.sorter).push(row)
    }

    /// As `add`, for a row whose file's number has since changed by `shift`. That gives it another key.
    pub fn add_renumbered(&self, mut row: FlatRow, shift: i32) -> Result<()> {
        let source = row.key.source.wrapping_add_signed(shift);
        row.key = RowKey::new(self.seed, source, row.key.row, row.key.part);
        row.set_number(self.columns.source, source as i32)?;
        self.add(row)
    }

    /// Takes out all its rows, in order.
    pub fn sorted(&self) -> Result<SortedRows> {
        lock(&self.sorter).take_sorted()
    }
}

/// What happens to rows before they are arranged.
#[derive(Clone, Copy)]
pub(crate) enum Shuffling<'a> {
    Off,
    /// They all go into the shuffle, and then on to the arrangement.
    Through(&'a Shuffle),
    /// They stay in the shuffle, for a task to pass them on to others.
    Into(&'a Shuffle),
}

impl<'a> Shuffling<'a> {
    /// Puts this step in front of `next`. `shape` is that of the rows that `next` takes.
    pub fn before(self, next: Box<dyn Arrangement + 'a>, shape: &'a RowShape) -> Box<dyn Arrangement + 'a> {
        match self {
            Self::Off => next,
            Self::Through(shuffle) => Box::new(Shuffled { shuffle, shape, next, sorted: None }),
            Self::Into(shuffle) => Box::new(Collected { shuffle, shape }),
        }
    }
}

struct Collected<'a> {
    shuffle: &'a Shuffle,
    shape: &'a RowShape,
}

impl Arrangement for Collected<'_> {
    fn push(&mut self, rows: Rows) -> Result<()> {
        self.shuffle.add_rows(&rows, self.shape)
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    fn next_group(&mut self) -> Result<Option<PendingRowGroup>> {
        Ok(None)
    }
}

struct Shuffled<'a> {
    shuffle: &'a Shuffle,
    shape: &'a RowShape,
    next: Box<dyn Arrangement + 'a>,
    /// Set from the end of the input until the last row has been handed on.
    sorted: Option<SortedRows>,
}

impl Shuffled<'_> {
    fn hand_on(&mut self, mut sorted: SortedRows) -> Result<()> {
        let (mut buckets, mut bytes) = (BTreeMap::<u32, Rows>::new(), 0);
        while bytes < HANDED_BYTES
            && let Some(row) = sorted.next()?
        {
            bytes += row.memory();
            let empty = || Rows { bucket: row.bucket, ..Rows::default() };
            row.append_to(buckets.entry(row.bucket).or_insert_with(empty))?;
        }
        buckets.into_values().try_for_each(|rows| self.next.push(rows))?;
        if bytes < HANDED_BYTES {
            return self.next.end();
        }
        self.sorted = Some(sorted);
        Ok(())
    }
}

impl Arrangement for Shuffled<'_> {
    fn push(&mut self, rows: Rows) -> Result<()> {
        self.shuffle.add_rows(&rows, self.shape)
    }

    fn end(&mut self) -> Result<()> {
        self.sorted = Some(self.shuffle.sorted()?);
        Ok(())
    }

    fn next_group(&mut self) -> Result<Option<PendingRowGroup>> {
        loop {
            if let Some(group) = self.next.next_group()? {
                return Ok(Some(group));
            }
            let Some(sorted) = take(&mut self.sorted) else { return Ok(None) };
            self.hand_on(sorted)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_of_four_rows_is_as_likely_as_any_other() {
        const SEEDS: u32 = 24_000;
        for places in
            [[(0, 0, 0), (0, 1, 0), (0, 2, 0), (0, 3, 0)], [(0, 0, 0), (1, 0, 0), (0, 0, 1), (1, 0, 1)]]
        {
            let mut orders = BTreeMap::<_, f64>::new();
            for seed in 0..SEEDS {
                let mut order = places;
                order.sort_by_key(|&(source, row, part)| RowKey::new(Some(seed), source, row, part));
                *orders.entry(order).or_default() += 1.0;
            }
            let expected = f64::from(SEEDS) / 24.0;
            let chi_squared: f64 = orders.values().map(|seen| (seen - expected).powi(2) / expected).sum();
            // With 23 degrees of freedom, a uniform shuffle exceeds 49.7 once in a thousand.
            assert!(orders.len() == 24 && chi_squared < 49.7, "{chi_squared}");
        }
    }
}
