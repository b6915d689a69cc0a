//! `embeddings.npy`: a row of vectors for each id of a vocabulary.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::VectorFile;
use super::table::{VectorTable, WordList, WordSet};
use crate::error::{AtPath, Result};
use crate::progress::Monitor;
use crate::storage::fs::sync_file;

pub(crate) const NPY_HEADER_BYTES: usize = 128;

/// A vocabulary as vectors see it: its entries in id order.
pub(crate) struct EmbeddingRows {
    tokens: WordList,
    /// `None` for a special.
    counts: Vec<Option<u64>>,
    pad_id: Option<usize>,
}

impl EmbeddingRows {
    /// An empty list. The row of `pad_id` will be zeros.
    pub fn new(pad_id: Option<usize>) -> Self {
        Self { tokens: WordList::default(), counts: Vec::new(), pad_id }
    }

    /// Adds the next id: its text, or `None` for a special or tag, and how often it occurs.
    pub fn push(&mut self, token: Option<&str>, count: u64) {
        self.tokens.push(token.unwrap_or_default());
        self.counts.push(token.map(|_| count));
    }

    fn iter(&self) -> impl Iterator<Item = Option<(&str, u64)>> {
        self.counts.iter().enumerate().map(|(id, count)| count.map(|count| (self.tokens.get(id), count)))
    }
}

/// How much of a vocabulary has pretrained vectors. Specials are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Coverage {
    /// Numbers per vector.
    pub dimensions: usize,
    /// Entries in the vocabulary.
    pub entries: u64,
    /// Entries that have a vector.
    pub entries_found: u64,
    /// Occurrences of all entries.
    pub occurrences: u64,
    /// Occurrences of the entries that have a vector.
    pub occurrences_found: u64,
    /// What is amiss in the vector file.
    pub warnings: Vec<String>,
}

impl VectorFile {
    /// Writes a float32 NumPy array whose row i is the vector of id i. Only the rows needed are held.
    pub fn write_embeddings(
        &self,
        vocabulary: &EmbeddingRows,
        path: &Path,
        monitor: &Monitor,
    ) -> Result<Coverage> {
        let mut wanted = WordSet::default();
        for (token, _) in vocabulary.iter().flatten() {
            monitor.check()?;
            self.lookup.want(token, &mut wanted);
        }
        let mut table = VectorTable::new(self.dimensions);
        let warnings = self.each_row(monitor, |row| match wanted.find(row.token) {
            Some(_) => table.insert(row),
            None => Ok(()),
        })?;

        let mut coverage = Coverage { dimensions: self.dimensions, warnings, ..Coverage::default() };
        let mut file = BufWriter::with_capacity(1 << 18, File::create(path).at(path)?);
        file.write_all(&npy_header(vocabulary.counts.len(), self.dimensions)).at(path)?;
        let mut vector = vec![0.0; self.dimensions];
        let mut bytes = vec![[0; 4]; self.dimensions];
        for (id, entry) in vocabulary.iter().enumerate() {
            monitor.check()?;
            match entry {
                _ if vocabulary.pad_id == Some(id) => vector.fill(0.0),
                // No token holds the byte 0xff, so no token shares a special's random vector.
                None => {
                    self.lookup.stand_in(&[&[0xff], &(id as u64).to_le_bytes()[..]].concat(), &mut vector)
                }
                Some((token, count)) => {
                    let found = u64::from(self.lookup.fill(token, &table, &mut vector));
                    coverage.entries += 1;
                    coverage.entries_found += found;
                    coverage.occurrences += count;
                    coverage.occurrences_found += found * count;
                }
            }
            bytes.iter_mut().zip(&vector).for_each(|(bytes, value)| *bytes = value.to_le_bytes());
            file.write_all(bytes.as_flattened()).at(path)?;
        }
        file.flush().and_then(|()| sync_file(file.get_ref())).at(path)?;
        Ok(coverage)
    }
}

/// The header of NumPy's format 1.0, padded to 128 bytes so that the array can be memory-mapped.
fn npy_header(rows: usize, dimensions: usize) -> Vec<u8> {
    let array = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {dimensions}), }}");
    [b"\x93NUMPY\x01\x00", &118_u16.to_le_bytes()[..], format!("{array:<117}\n").as_bytes()].concat()
}
