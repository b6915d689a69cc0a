//! The keys of a dataset's texts, which an append compares new records with.
//!
//! Each run that compares records saves one file, or one for each `match` task. They hold the first sighting of each key that the run brought,
//! as the entries that are sorted.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use blake3::Hasher;

use crate::dataset::FolderLayout;
use crate::dataset::manifest::{FileRecord, KeysRecord};
use crate::error::AtPath;
use crate::pipeline::RunOptions;
use crate::pipeline::write::meta::place;
use crate::select::{ENTRY_BYTES, Entry, Key, Sighting};
use crate::storage::Location;
use crate::{Dataset, Error, Result};

const ENTRIES_AT_ONCE: usize = 1 << 13;
const MOST_FILTER_BYTES: usize = 16 << 20;

/// The name of a file of keys. `number` tells it from the others.
pub(crate) fn keys_file(number: &str) -> String {
    FolderLayout::Partitioned.meta(&format!("keys/{number}.bin"))
}

pub(crate) struct KeyWriter {
    name: String,
    path: PathBuf,
    file: BufWriter<File>,
    hasher: Hasher,
    /// BLAKE3 is quick only on many entries at once.
    waiting: Vec<Entry>,
}

impl KeyWriter {
    pub fn create(root: &Path, name: String) -> Result<Self> {
        let path = place(root, &name)?;
        let file = BufWriter::new(File::create(&path).at(&path)?);
        Ok(Self { name, path, file, hasher: Hasher::new(), waiting: Vec::new() })
    }

    pub fn push(&mut self, seen: Sighting) -> Result<()> {
        self.waiting.push(seen.pack().map(u64::to_le));
        if self.waiting.len() == ENTRIES_AT_ONCE { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        self.hasher.update(bytemuck::cast_slice(&self.waiting));
        self.file.write_all(bytemuck::cast_slice(&self.waiting)).at(&self.path)?;
        self.waiting.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<FileRecord> {
        self.write()?;
        self.file.flush().at(&self.path)?;
        Ok(FileRecord {
            path: self.name,
            bytes: self.hasher.count(),
            checksum: self.hasher.finalize().to_string(),
        })
    }
}

/// A bit for each range of keys. It lets through the old keys that new records may have, so that few are sorted.
pub(super) struct KeyFilter(Vec<u64>);

impl KeyFilter {
    pub fn new(memory: usize) -> Self {
        Self(vec![0; (memory.min(MOST_FILTER_BYTES) / size_of::<u64>()).max(1)])
    }

    /// Keys that ascend visit the words in order.
    fn place(&self, key: Key) -> (usize, u64) {
        ((((key >> 64) * self.0.len() as u128) >> 64) as usize, 1 << (key % 64))
    }

    pub fn add(&mut self, key: Key) {
        let (word, bit) = self.place(key);
        self.0[word] |= bit;
    }

    pub fn may_have(&self, key: Key) -> bool {
        let (word, bit) = self.place(key);
        self.0[word] & bit != 0
    }
}

/// Visits the sightings in one of a dataset's files, with their splits numbered as in `splits`.
pub(super) fn each_saved(
    dataset: &Dataset,
    record: &KeysRecord,
    splits: &[String],
    options: &RunOptions,
    mut visit: impl FnMut(Sighting) -> Result<()>,
) -> Result<()> {
    let path = dataset.file_path(&record.path);
    let damaged = || Error::dataset(&path, "these keys are damaged; restore the file, or compile again");
    let file = dataset.manifest().files.iter().find(|file| file.path == record.path).ok_or_else(damaged)?;
    let numbers: Vec<_> = record.splits.iter().map(|name| splits.iter().position(|it| it == name)).collect();
    let (mut stream, mut hasher) = (Location::of(&path)?.stream()?, Hasher::new());
    let (mut entries, mut left) = (Vec::new(), file.bytes / ENTRY_BYTES as u64);
    while left > 0 {
        options.check()?;
        entries.resize(left.min(ENTRIES_AT_ONCE as u64) as usize, Entry::default());
        left -= entries.len() as u64;
        stream.read_exact(bytemuck::cast_slice_mut(&mut entries)).at(&path)?;
        hasher.update(bytemuck::cast_slice(&entries));
        for entry in &entries {
            let seen = Sighting::unpack(entry.map(u64::from_le));
            let split = numbers.get(seen.split as usize).copied().flatten().ok_or_else(damaged)?;
            visit(Sighting { split: split as u32, ..seen })?;
        }
    }
    if hasher.finalize().to_string() == file.checksum { Ok(()) } else { Err(damaged()) }
}
