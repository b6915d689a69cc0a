//! Sorts more entries than fit in memory: sorted runs go to one scratch file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::AtPath;
use crate::storage::fs::read_exact_at;
use crate::{Error, Result};

pub(crate) type Entry = [u64; 4];
pub(crate) const ENTRY_BYTES: usize = size_of::<Entry>();

/// The most entries that are sorted at once, and that are read from a run at once. More would gain nothing.
const MAX_RUN: usize = 1 << 22;
const MAX_READ: usize = 1 << 13;

/// Reads the entries with these numbers from a file of entries.
pub(super) fn read_entries(file: &File, numbers: Range<u64>) -> io::Result<Vec<Entry>> {
    let mut entries = vec![Entry::default(); (numbers.end - numbers.start) as usize];
    read_exact_at(file, bytemuck::cast_slice_mut(&mut entries), numbers.start * ENTRY_BYTES as u64)?;
    Ok(entries)
}

pub(crate) struct Sorter {
    unsorted: Vec<Entry>,
    capacity: usize,
    folder: PathBuf,
    /// It has no name, so it goes when the process does.
    file: Option<File>,
    runs: Vec<Range<u64>>,
    cancel: Arc<AtomicBool>,
}

impl Sorter {
    /// Holds at most `memory` bytes, and spills to `folder`.
    pub fn new(memory: usize, folder: &Path, cancel: &Arc<AtomicBool>) -> Self {
        // A vector doubles, and holds both its old and its new room while it does.
        let capacity = 1 << (memory / ENTRY_BYTES / 3 * 2).clamp(4, MAX_RUN).ilog2();
        let (folder, cancel) = (folder.to_owned(), cancel.clone());
        Self { unsorted: Vec::new(), capacity, folder, file: None, runs: Vec::new(), cancel }
    }

    pub fn push(&mut self, entry: Entry) -> Result<()> {
        if self.unsorted.len() == self.capacity {
            self.spill()?;
        }
        self.unsorted.push(entry);
        Ok(())
    }

    fn check_cancel(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn sort(&mut self) -> Result<()> {
        self.check_cancel()?;
        // One number is much quicker to compare than four, and mostly decides.
        let lead = |entry: &Entry| u128::from(entry[0]) << 64 | u128::from(entry[1]);
        self.unsorted.sort_unstable_by_key(lead);
        self.unsorted.chunk_by_mut(|a, b| lead(a) == lead(b)).for_each(<[Entry]>::sort_unstable);
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.sort()?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder).at(&self.folder)?),
        };
        file.write_all(bytemuck::cast_slice(&self.unsorted)).at(&self.folder)?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.unsorted.len() as u64);
        self.unsorted.clear();
        Ok(())
    }

    /// Visits all entries in ascending order.
    pub fn for_each(mut self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        if self.file.is_some() {
            self.spill()?;
            self.unsorted = Vec::new();
        }
        let Some(file) = self.file.take() else {
            self.sort()?;
            return self.unsorted.into_iter().try_for_each(visit);
        };
        let at_once = (self.capacity / self.runs.len()).clamp(2, MAX_READ) as u64;
        let mut runs: Vec<_> =
            self.runs.iter().map(|unread| (unread.clone(), Vec::new().into_iter())).collect();
        let mut next_of = |run: usize| -> Result<Option<Entry>> {
            let (unread, read) = &mut runs[run];
            if read.len() == 0 {
                self.check_cancel()?;
                let end = unread.end.min(unread.start + at_once);
                *read = read_entries(&file, unread.start..end).at(&self.folder)?.into_iter();
                unread.start = end;
            }
            Ok(read.next())
        };
        let mut heads = BinaryHeap::new();
        for run in 0..self.runs.len() {
            heads.extend(next_of(run)?.map(|entry| Reverse((entry, run))));
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((entry, run)) = *head;
            visit(entry)?;
            match next_of(run)? {
                Some(next) => *head = Reverse((next, run)),
                None => _ = PeekMut::pop(head),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(60))]

        #[test]
        fn any_memory_gives_the_order_of_a_plain_sort(
            mut entries in prop::collection::vec(prop::array::uniform4(0..3u64), 0..200),
            memory in 0..12_000usize,
        ) {
            let (mut sorter, mut sorted) = (Sorter::new(memory, &std::env::temp_dir(), &Arc::default()), Vec::new());
            entries.iter().for_each(|entry| sorter.push(*entry).unwrap());
            prop_assert!(sorter.unsorted.capacity() * ENTRY_BYTES <= memory.max(4 * ENTRY_BYTES));
            sorter.for_each(|entry| { sorted.push(entry); Ok(()) }).unwrap();
            entries.sort_unstable();
            prop_assert_eq!(sorted, entries);
        }
    }
}
