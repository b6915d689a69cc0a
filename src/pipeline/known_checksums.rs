//! The checksums of a dataset's inputs by their stamps, so that an append need not read the old files again.
//!
//! Stamps would make the dataset's bytes depend on the clock, so they are kept in the user's cache. Losing them
//! costs only time.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::watched::{LocalFiles, locate};
use crate::dataset::manifest::SourceRecord;
use crate::download::cache::{cache_folder, environment};
use crate::read::Stamp;
use crate::storage::{fs as disk, is_url};

/// A smaller local file is read about as quickly as it is looked up.
const LEAST_FILE_BYTES: u64 = 64 << 10;

/// A plain compile of less input leaves nothing in the cache.
const LEAST_INPUT_BYTES: u64 = 32 << 20;

pub(super) struct KnownChecksums {
    /// None if there is no cache.
    file: Option<PathBuf>,
    current_folder: PathBuf,
    /// By the input's absolute path or URL.
    entries: BTreeMap<String, (Stamp, String)>,
    has_changed: bool,
}

impl KnownChecksums {
    /// Those that earlier runs on the dataset in `out` have saved.
    pub fn load(out: &Path) -> Self {
        let current_folder = std::env::current_dir().unwrap_or_default();
        let dataset = fs::canonicalize(out).unwrap_or_else(|_| out.components().collect());
        let name =
            format!("checksums/{:.32}.json", blake3::hash(dataset.as_os_str().as_encoded_bytes()).to_hex());
        let file = cache_folder(&environment).ok().map(|folder| folder.join(name));
        let entries = file.as_ref().and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok());
        Self { file, current_folder, entries: entries.unwrap_or_default(), has_changed: false }
    }

    /// Saves those of a dataset that has just been compiled from `files`.
    pub fn save_first(out: &Path, sources: &[SourceRecord], files: &LocalFiles, will_grow: bool) {
        let worthy = || sources.iter().filter(|source| source.bytes >= LEAST_FILE_BYTES);
        if !will_grow && worthy().map(|source| source.bytes).sum::<u64>() < LEAST_INPUT_BYTES {
            return;
        }
        let (mut known, stamps) = (Self { entries: BTreeMap::new(), ..Self::load(out) }, files.stamps());
        for source in worthy() {
            stamps.get(&*source.path).inspect(|stamp| known.insert(&source.path, stamp, &source.checksum));
        }
        known.save();
    }

    pub fn get(&self, path: &str, stamp: &Stamp) -> Option<&String> {
        let (seen, checksum) = self.entries.get(&locate(&self.current_folder, path))?;
        (seen == stamp).then_some(checksum)
    }

    /// `stamp` must have been taken before the file was read.
    pub fn insert(&mut self, path: &str, stamp: &Stamp, checksum: &str) {
        let is_worth_it = stamp.tells_changes()
            && (is_url(path) || disk::HAS_TIME_OF_CHANGE && stamp.bytes >= LEAST_FILE_BYTES);
        if is_worth_it && !checksum.is_empty() && self.get(path, stamp).is_none_or(|known| known != checksum)
        {
            self.entries.insert(locate(&self.current_folder, path), (stamp.clone(), checksum.to_owned()));
            self.has_changed = true;
        }
    }

    /// A cache that cannot be written is no fault.
    pub fn save(&self) {
        if let Some(file) = self.file.as_ref().filter(|_| self.has_changed)
            && let (Some(folder), Ok(json)) = (file.parent(), serde_json::to_vec(&self.entries))
            && fs::create_dir_all(folder).is_ok()
        {
            let _ = disk::replace(file, &json, folder);
        }
    }
}
