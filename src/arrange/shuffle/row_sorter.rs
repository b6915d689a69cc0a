//! Sorts more rows than fit in memory: sorted runs go to one scratch file, and are merged.
//!
//! Rows differ in size, unlike the entries of `select::Sorter`, so only as many runs are merged at once as
//! there is room for the largest row of each.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::FlatRow;
use crate::Result;
use crate::error::AtPath;
use crate::storage::fs::write_all_at;
use crate::storage::{Ranges, Window};

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct RowSorter {
    memory: usize,
    folder: PathBuf,
    held: Vec<FlatRow>,
    held_bytes: usize,
    largest_row: usize,
    /// It has no name, so it goes when the process does.
    file: Option<Arc<File>>,
    runs: VecDeque<Window>,
}

impl RowSorter {
    pub fn new(memory: usize, folder: &Path) -> Self {
        let (held, runs) = Default::default();
        Self { memory, folder: folder.to_owned(), held, held_bytes: 0, largest_row: 0, file: None, runs }
    }

    pub fn push(&mut self, row: FlatRow) -> Result<()> {
        self.held_bytes += row.memory();
        self.largest_row = self.largest_row.max(row.memory());
        self.held.push(row);
        if self.held_bytes <= self.memory {
            return Ok(());
        }
        let held = self.take_held();
        self.save_run(held)
    }

    /// Takes out all its rows, in ascending order.
    pub fn take_sorted(&mut self) -> Result<SortedRows> {
        let held = self.take_held();
        if self.runs.is_empty() {
            return Ok(held);
        }
        self.save_run(held)?;
        let at_once = (self.memory / (BUFFER_BYTES + self.largest_row)).max(2);
        while self.runs.len() > at_once {
            let merged = self.merge(at_once.min(self.runs.len() - at_once + 1))?;
            self.save_run(merged)?;
        }
        self.file = None;
        self.merge(self.runs.len())
    }

    fn take_held(&mut self) -> SortedRows {
        self.held_bytes = 0;
        self.held.sort_unstable_by_key(|row| row.key);
        SortedRows::Held(take(&mut self.held).into_iter())
    }

    fn save_run(&mut self, mut rows: SortedRows) -> Result<()> {
        let folder = &self.folder;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile_in(folder).at(folder)?)),
        };
        let start = file.size().at(folder)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, RunWriter { file, position: start });
        while let Some(row) = rows.next()? {
            row.write(&mut out).at(folder)?;
        }
        out.flush().at(folder)?;
        let end = out.get_ref().position;
        self.runs.push_back(Window::new(file.clone(), start..end));
        Ok(())
    }

    /// Takes out the oldest `count` runs.
    fn merge(&mut self, count: usize) -> Result<SortedRows> {
        let mut runs: Vec<_> =
            self.runs.drain(..count).map(|run| BufReader::with_capacity(BUFFER_BYTES, run)).collect();
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(FlatRow::read(run).at(&self.folder)?.map(|row| Reverse((row, number))));
        }
        Ok(SortedRows::Merged { runs, heads, folder: self.folder.clone() })
    }
}

/// Writes at a position of its own, since the runs that are merged into this one are read from the same file.
struct RunWriter<'a> {
    file: &'a File,
    position: u64,
}

impl Write for RunWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_all_at(self.file, bytes, self.position)?;
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) enum SortedRows {
    Held(std::vec::IntoIter<FlatRow>),
    Merged {
        runs: Vec<BufReader<Window>>,
        /// The next row of each run that has one.
        heads: BinaryHeap<Reverse<(FlatRow, usize)>>,
        folder: PathBuf,
    },
}

impl SortedRows {
    pub fn next(&mut self) -> Result<Option<FlatRow>> {
        match self {
            Self::Held(rows) => Ok(rows.next()),
            Self::Merged { runs, heads, folder } => {
                let Some(Reverse((row, run))) = heads.pop() else { return Ok(None) };
                heads.extend(FlatRow::read(&mut runs[run]).at(folder)?.map(|next| Reverse((next, run))));
                Ok(Some(row))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::arrange::RowKey;

    proptest! {
        #![proptest_config(crate::testing::seeded(40))]

        #[test]
        fn any_memory_gives_the_order_of_a_plain_sort(
            sizes in prop::collection::vec(0..20_000usize, 0..120),
            memory in prop::sample::select(vec![0, 30_000, 300_000, 10_000_000]),
        ) {
            let row = |(at, size): (usize, &usize)| FlatRow {
                key: RowKey::new(Some(1), at as u32 % 3, at as u64, at as u32 % 2),
                bucket: at as u32,
                length: *size as u32,
                cells: vec![at as u8; *size],
            };
            let mut sorter = RowSorter::new(memory, &std::env::temp_dir());
            for flat in sizes.iter().enumerate().map(row) {
                sorter.push(flat).unwrap();
                prop_assert!(sorter.held.iter().map(|held| held.cells.len()).sum::<usize>() <= memory);
            }
            let mut expected: Vec<_> = sizes.iter().enumerate().map(row).collect();
            expected.sort_unstable();
            let mut sorted = sorter.take_sorted().unwrap();
            prop_assert!(std::iter::from_fn(|| sorted.next().unwrap()).eq(expected));
        }
    }
}
