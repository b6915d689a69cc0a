//! Where tasks keep their results.
//!
//! A task's folder is named by its fingerprint, so a stale result is never found. Each attempt works in a
//! folder of its own and commits with one rename. All attempts make the same bytes, so any may win, and
//! nothing is locked.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dataset::to_json;
use crate::error::AtPath;
use crate::{Error, Result};

pub(super) const TASKS: &str = "tasks";
const DONE: &str = "done";
const FILES: &str = "files.json";
const RECORD: &str = "record.json";

/// The size and modification time of each file, by its path within the result.
type Listing = BTreeMap<PathBuf, (u64, i64, i64)>;

/// The place of one task.
pub(super) struct Slot(PathBuf);

impl Slot {
    pub fn new(work: &Path, key: &str) -> Self {
        Self(work.join(TASKS).join(key))
    }

    /// A file of the finished task.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(DONE).join(name)
    }

    pub fn is_committed(&self) -> bool {
        self.file(FILES).exists()
    }

    /// Whether the task has finished, and its files are as it left them.
    pub fn is_done(&self) -> bool {
        read_json::<Listing>(&self.file(FILES)).is_ok_and(|listing| {
            listing.iter().all(|(name, seen)| stamp(&self.file(name)).is_ok_and(|now| now == *seen))
        })
    }

    /// The paths of the finished task's files.
    pub fn files(&self) -> Result<impl Iterator<Item = PathBuf>> {
        Ok(read_json::<Listing>(&self.file(FILES))?.into_keys())
    }

    /// What the finished task returned.
    pub fn record<T: DeserializeOwned>(&self) -> Result<T> {
        read_json(&self.file(RECORD))
    }

    /// Runs `task` in an empty folder, and commits that folder with what it returns.
    pub fn fill<T: Serialize>(&self, task: impl FnOnce(&Path) -> Result<T>) -> Result<()> {
        match self.attempt(task) {
            // The attempt that won has taken this one's folder away.
            Err(error) if !matches!(error, Error::Interrupted) && self.is_done() => Ok(()),
            outcome => outcome,
        }
    }

    fn attempt<T: Serialize>(&self, task: impl FnOnce(&Path) -> Result<T>) -> Result<()> {
        fs::create_dir_all(&self.0).at(&self.0)?;
        // Left to the umask, so that workers of another user can read the result.
        let open = Permissions::from_mode(0o777);
        let attempt =
            tempfile::Builder::new().prefix("attempt-").permissions(open).tempdir_in(&self.0).at(&self.0)?;
        let (folder, done) = (attempt.path(), self.0.join(DONE));
        let record = task(folder)?;
        fs::write(folder.join(RECORD), to_json(&record)?).at(folder)?;
        let mut listing = Listing::new();
        sync_and_list(folder, Path::new(""), &mut listing)?;
        replace(&folder.join(FILES), to_json(&listing)?.as_bytes())?;
        if done.exists() && !self.is_done() {
            remove(&done)?;
        }
        fs::rename(folder, &done).at(&done)?;
        sync(&self.0)?;
        // Attempts that were killed leave their folders. One that cannot be removed only takes up room.
        let _ = keep_only(&self.0, &HashSet::from([DONE]));
        Ok(())
    }
}

fn stamp(path: &Path) -> Result<(u64, i64, i64)> {
    fs::metadata(path).map(|found| (found.len(), found.mtime(), found.mtime_nsec())).at(path)
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

fn sync_and_list(root: &Path, name: &Path, listing: &mut Listing) -> Result<()> {
    let path = root.join(name);
    sync(&path)?;
    if !path.is_dir() {
        listing.insert(name.to_owned(), stamp(&path)?);
        return Ok(());
    }
    fs::read_dir(&path)
        .at(&path)?
        .try_for_each(|entry| sync_and_list(root, &name.join(entry.at(&path)?.file_name()), listing))
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at(path)?)
        .map_err(|error| Error::dataset(path, format!("the file is damaged; delete it ({error})")))
}

/// Writes a file so that readers see all of the old one or all of the new.
pub(super) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    // Made in the ordinary way, a temporary file could not be read by workers of another user.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path)).at(folder)?;
    draft.write_all(content).and_then(|()| draft.as_file().sync_all()).at(path)?;
    draft.persist(path).map_err(|refused| refused.error).at(path)?;
    sync(folder)
}

/// Removes a file or a folder, if it is there.
pub(super) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).at(path),
        _ => Ok(()),
    }
}

/// Removes all entries of a folder but these.
pub(super) fn keep_only(folder: &Path, names: &HashSet<&str>) -> Result<()> {
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        if !entry.file_name().to_str().is_some_and(|name| names.contains(name)) {
            remove(&entry.path())?;
        }
    }
    Ok(())
}
