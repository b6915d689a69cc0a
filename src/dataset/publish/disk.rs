//! The file system calls that publishing is made of. Tests can make each of them fail.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

#[cfg(test)]
use super::tests::faults;
use crate::error::{AtPath, Result};

fn attempt<T>(path: &Path, call: impl FnOnce() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    faults::next_call().at(path)?;
    call().at(path)
}

/// Whether anything has this name, even a dangling link. Not knowing is an error, since undoing relies on it.
pub(super) fn exists(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true).at(path),
    }
}

/// Whether this is a folder and not a link to one.
pub(super) fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// The names in a folder, sorted.
pub(super) fn names(folder: &Path) -> Result<Vec<OsString>> {
    let entries = fs::read_dir(folder).at(folder)?;
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>().at(folder)?;
    names.sort();
    Ok(names)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    attempt(to, || fs::rename(from, to))
}

/// Swaps two folders in one step. False if this system or file system cannot.
pub(super) fn exchange(one: &Path, other: &Path) -> Result<bool> {
    #[cfg(test)]
    if faults::lacks_exchange() {
        return Ok(false);
    }
    attempt(other, || {
        #[cfg(any(target_os = "linux", target_vendor = "apple"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            use rustix::io::Errno;
            match renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE) {
                // Sandboxes answer calls they do not know with EPERM. A real refusal meets the plain rename too.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => Ok(false),
                result => Ok(result.map(|()| true)?),
            }
        }
        #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
        Ok(false)
    })
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    attempt(path, || fs::write(path, bytes))?;
    sync(path)
}

/// Removes a file or a whole folder, if it is there. Links are not followed.
pub(super) fn remove(path: &Path) -> Result<()> {
    if !exists(path)? {
        return Ok(());
    }
    attempt(path, || if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) })
}

pub(super) fn sync(path: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    attempt(path, || match File::open(path).and_then(|file| file.sync_all()) {
        // Some file systems cannot sync a folder, and a drop box cannot be opened.
        Err(error)
            if matches!(error.kind(), InvalidInput | Unsupported | PermissionDenied) && path.is_dir() =>
        {
            Ok(())
        }
        result => result,
    })
}

pub(super) fn sync_tree(path: &Path) -> Result<()> {
    if is_folder(path) {
        names(path)?.iter().try_for_each(|name| sync_tree(&path.join(name)))?;
    }
    sync(path)
}

/// Gives `to` the owner, group and mode of `from`, or as many of them as this user may.
pub(super) fn copy_access(from: &Path, to: &Path) -> io::Result<()> {
    let wanted = fs::metadata(from)?;
    let group = chown(to, None, Some(wanted.gid()));
    let owner = chown(to, Some(wanted.uid()), None);
    // The owner's bits may deny what this user is allowed as a member of the group.
    if owner.is_ok() || wanted.mode() & 0o700 == 0o700 {
        fs::set_permissions(to, wanted.permissions())?;
    }
    group.and(owner)
}

/// Whether a rename can take something from `parent` into `folder`.
pub(super) fn same_mount(parent: &Path, folder: &Path) -> bool {
    let device = |path| fs::metadata(path).map(|metadata| metadata.dev()).ok();
    // A bind mount has its parent's device, but Linux refuses to cross it before it looks for the file.
    const ABSENT: &str = ".shardwright-no-such-file";
    let probe = fs::rename(parent.join(ABSENT), folder.join(ABSENT));
    device(parent) == device(folder) && !probe.is_err_and(|error| error.kind() == ErrorKind::CrossesDevices)
}
