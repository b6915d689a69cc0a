//! From the keys of all records to the training records that are duplicates or leaks.
//!
//! Sightings are sorted by key, so the records that share one lie together, the one to keep first. Each of the
//! others gets a mark. Marks are sorted by record, so a later pass finds those of a block in one place.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sorter::{Entry, Sorter, read_entries};
use crate::account::{DropCode, Original, Verdict};
use crate::error::AtPath;
use crate::recipe::{Dedup, word_for};
use crate::{Error, Result};

pub(crate) type Key = u128;

/// The number of the training split.
pub(crate) const TRAINING: u32 = 0;
/// An entry keeps this much of the hash of a record's labels, which leaves 40 bits for its row.
const LABEL_BITS: u32 = 24;

/// One key of one record.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub key: Key,
    pub split: u32,
    pub source: u32,
    pub row: u64,
    /// A hash of its labels.
    pub labels: u32,
}

impl Sighting {
    /// Entries sort by key, then with the training split last, then in input order.
    pub fn pack(self) -> Entry {
        let file = u64::from(self.split.wrapping_sub(1)) << 32 | u64::from(self.source);
        let labels = self.labels % (1 << LABEL_BITS);
        [(self.key >> 64) as u64, self.key as u64, file, self.row << LABEL_BITS | u64::from(labels)]
    }

    pub fn unpack([high, low, file, record]: Entry) -> Self {
        Self {
            key: u128::from(high) << 64 | u128::from(low),
            split: ((file >> 32) as u32).wrapping_add(1),
            source: file as u32,
            row: record >> LABEL_BITS,
            labels: record as u32 % (1 << LABEL_BITS),
        }
    }
}

/// A training record that shares a key with one that comes before it.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub source: u32,
    pub row: u64,
    pub of_split: u32,
    pub of: Original,
}

impl Mark {
    /// Entries sort by record. Of one record's, leaks come first, and then the earliest original.
    pub fn pack(self) -> Entry {
        let Original { source, row, has_other_label } = self.of;
        let key = u128::from(self.source) << 64 | u128::from(self.row);
        Sighting { key, split: self.of_split, source, row, labels: has_other_label.into() }.pack()
    }

    pub fn unpack(entry: Entry) -> Self {
        let Sighting { key, split, source, row, labels } = Sighting::unpack(entry);
        let of = Original { source, row, has_other_label: labels != 0 };
        Self { source: (key >> 64) as u32, row: key as u64, of_split: split, of }
    }
}

/// Marks each leak and, if `dedup` is set, each duplicate. A record gets a mark for each key that it shares.
/// `first_seen` is shown the sighting of each key that the others are said to repeat.
pub(crate) fn match_sightings(
    sightings: Sorter,
    dedup: Option<Dedup>,
    mut first_seen: impl FnMut(Sighting) -> Result<()>,
    mut marked: impl FnMut(Mark) -> Result<()>,
) -> Result<()> {
    let mut earliest: Option<Sighting> = None;
    sightings.for_each(|entry| {
        let seen = Sighting::unpack(entry);
        match earliest.filter(|first| first.key == seen.key) {
            None => first_seen(*earliest.insert(seen))?,
            Some(first) if seen.split == TRAINING && (first.split != TRAINING || dedup.is_some()) => {
                let has_other_label = first.split == TRAINING && first.labels != seen.labels;
                let of = Original { source: first.source, row: first.row, has_other_label };
                marked(Mark { source: seen.source, row: seen.row, of_split: first.split, of })?;
            }
            Some(_) => {}
        }
        Ok(())
    })
}

/// The records of one block of the training split.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct BlockPlace {
    pub source: u32,
    pub first_row: u64,
    pub records: u64,
}

/// The marks of the training split, on disk, for passes that cut the same blocks as the one that found them.
pub(crate) struct Repeats {
    file: File,
    folder: PathBuf,
    blocks: Vec<BlockPlace>,
    /// The number of each block's first mark, and last the number of marks.
    starts: Vec<u64>,
    /// By split number, the detail for a record whose original is there.
    details: Vec<String>,
}

impl Repeats {
    /// `splits` holds the names of the splits by their numbers.
    pub fn new(
        marks: Sorter,
        blocks: Vec<BlockPlace>,
        dedup: Option<Dedup>,
        splits: impl Iterator<Item = String>,
        folder: &Path,
    ) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).at(folder)?;
        let (mut out, mut starts, mut saved, mut last) = (BufWriter::new(&file), Vec::new(), 0, None);
        marks.for_each(|entry| {
            let Mark { source, row, .. } = Mark::unpack(entry);
            if last.replace((source, row)) == Some((source, row)) {
                return Ok(());
            }
            while blocks.get(starts.len()).is_some_and(|next| (next.source, next.first_row) <= (source, row))
            {
                starts.push(saved);
            }
            saved += 1;
            out.write_all(bytemuck::bytes_of(&entry)).at(folder)
        })?;
        out.flush().at(folder)?;
        drop(out);
        starts.resize(blocks.len() + 1, saved);
        let details = [dedup.map(word_for).unwrap_or_default()].into_iter().chain(splits.skip(1)).collect();
        Ok(Self { file, folder: folder.to_owned(), blocks, starts, details })
    }

    /// The verdicts on one block's records, each with the record's number within the block, ascending.
    pub fn verdicts(&self, block: u64) -> Result<Vec<(u64, Verdict)>> {
        let (place, at) = (self.blocks.get(block as usize).ok_or_else(changed)?, block as usize);
        let entries = read_entries(&self.file, self.starts[at]..self.starts[at + 1]).at(&self.folder)?;
        let verdict = |Mark { row, of_split, of, .. }| {
            let code = if of_split == TRAINING { DropCode::Duplicate } else { DropCode::Leak };
            let note = if of.has_other_label { ", with another label" } else { "" };
            let detail = self.details[of_split as usize].clone() + note;
            (row - place.first_row, Verdict { of: Some(of), ..Verdict::skip(code, detail) })
        };
        Ok(entries.into_iter().map(Mark::unpack).map(verdict).collect())
    }

    /// Fails unless a block has as many records as it had when the marks were made.
    pub fn confirm(&self, block: u64, records: u64) -> Result<()> {
        let is_same = self.blocks.get(block as usize).is_some_and(|place| place.records == records);
        if is_same { Ok(()) } else { Err(changed()) }
    }
}

fn changed() -> Error {
    Error::Data("the training files changed after they were searched for duplicates".into())
}
