//! The calls that make changes to local files durable and atomic. Tests can make each of them fail.
//!
//! Whatever differs between systems is in this folder, and nowhere else.

#[cfg(test)]
pub(crate) mod faults;
mod open_files;
mod spelling;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub(crate) use open_files::{OpenFilePermit, ReadHandle, WriteHandle, share_of_open_files};
pub(crate) use spelling::{canonical, canonical_or_absolute, is_url, join, with_slashes};
pub(crate) use system::*;

use crate::error::{AtPath, Error, Result};

fn attempt<T>(path: &Path, call: impl FnOnce() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    faults::next_call().at(path)?;
    call().at(path)
}

/// Whether anything has this name, even a dangling link. Not knowing is an error, since undoing relies on it.
pub(crate) fn exists(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true).at(path),
    }
}

/// Whether this is a folder and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// The names in a folder, sorted.
pub(crate) fn names(folder: &Path) -> Result<Vec<OsString>> {
    let entries = fs::read_dir(folder).at(folder)?;
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>().at(folder)?;
    names.sort();
    Ok(names)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    attempt(to, || system::rename(from, to))
}

/// Swaps two folders in one step. False if this system or file system cannot.
pub(crate) fn exchange(one: &Path, other: &Path) -> Result<bool> {
    #[cfg(test)]
    if faults::NO_EXCHANGE.get() {
        return Ok(false);
    }
    attempt(other, || system::exchange(one, other))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    attempt(path, || fs::write(path, bytes))?;
    sync(path)
}

/// Writes a file so that readers see all of the old one or all of the new. A kill may leave a draft in `drafts`.
pub(crate) fn replace(path: &Path, content: &[u8], drafts: &Path) -> Result<()> {
    // Made in the ordinary way, a temporary file could not be read by workers of another user.
    let mut draft = tempfile::Builder::new().make_in(drafts, |path| File::create_new(path)).at(drafts)?;
    attempt(path, || draft.write_all(content).and_then(|()| sync_file(draft.as_file())))?;
    let mut draft = draft.into_temp_path();
    rename(&draft, path)?;
    draft.disable_cleanup(true);
    path.parent().map_or(Ok(()), sync)
}

/// Opens the file whose lock stands for something else. It stays empty, since Windows bars others from locked bytes.
pub(crate) fn open_lock_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// What came of asking for a file's lock.
pub(crate) enum Lock {
    /// Until the file is closed, or the process ends.
    Taken,
    HeldByAnother,
    /// Lustre and Cray file systems are often mounted without locks.
    Unavailable(io::Error),
}

pub(crate) fn try_lock(file: &File) -> Lock {
    #[cfg(test)]
    if faults::NO_LOCKS.get() {
        return Lock::Unavailable(ErrorKind::Unsupported.into());
    }
    match file.try_lock() {
        Ok(()) => Lock::Taken,
        Err(TryLockError::WouldBlock) => Lock::HeldByAnother,
        Err(TryLockError::Error(error)) => Lock::Unavailable(error),
    }
}

/// Removes a file or a whole folder, if it is there. Links are not followed.
pub(crate) fn remove(path: &Path) -> Result<()> {
    if !exists(path)? {
        return Ok(());
    }
    attempt(path, || match if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        // Another process was removing it too.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    })
}

pub(crate) fn sync(path: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    let sync = |file: File| {
        #[cfg(test)]
        if faults::NO_FOLDER_SYNC.get() && path.is_dir() {
            return Err(InvalidInput.into());
        }
        sync_file(&file)
    };
    attempt(path, || match system::open_to_sync(path).and_then(sync) {
        // Some file systems cannot sync a folder, and a drop box cannot be opened.
        Err(error)
            if matches!(error.kind(), InvalidInput | Unsupported | PermissionDenied) && path.is_dir() =>
        {
            Ok(())
        }
        result => result,
    })
}

pub(crate) fn sync_tree(path: &Path) -> Result<()> {
    if is_folder(path) {
        names(path)?.iter().try_for_each(|name| sync_tree(&path.join(name)))?;
    }
    sync(path)
}

/// Gives a file a second name, or copies it where that cannot be.
pub(crate) fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let copy = |_| fs::copy(from, to).and_then(|_| sync_file(&system::open_to_sync(to)?));
    attempt(from, || fs::hard_link(from, to).or_else(copy))
}

/// Links into the folder `to`, durably, every file below `from` that it lacks. `is_wanted` picks the top entries.
pub(crate) fn link_missing(from: &Path, to: &Path, is_wanted: &dyn Fn(&OsStr) -> bool) -> Result<()> {
    for name in names(from)?.iter().filter(|name| is_wanted(name)) {
        let (from, to) = (from.join(name), to.join(name));
        if is_folder(&from) {
            attempt(&to, || fs::create_dir_all(&to))?;
            link_missing(&from, &to, &|_| true)?;
            // A user who may not give the folder away still keeps its files.
            let _ = copy_access(&from, &to);
        } else if is_folder(&to) {
            return Err(Error::dataset(
                from,
                "is a link or a file, where an append needs a folder; put one there",
            ));
        } else if !exists(&to)? {
            link_or_copy(&from, &to)?;
        }
    }
    sync(to)
}

/// Whether a rename can take something from `parent` into `folder`.
pub(crate) fn same_mount(parent: &Path, folder: &Path) -> bool {
    // A bind mount has its parent's device, but Linux refuses to cross it before it looks for the file.
    const ABSENT: &str = ".shardwright-no-such-file";
    let probe = fs::rename(parent.join(ABSENT), folder.join(ABSENT));
    system::device(parent) == system::device(folder)
        && !probe.is_err_and(|error| error.kind() == ErrorKind::CrossesDevices)
}
