//! The calls of Linux and macOS. `windows.rs` has the same items.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::fs::{Access, access};
use rustix::io::{Errno, pread, retry_on_intr};
use rustix::process::{Resource, getrlimit};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// A path by which standard input can be examined like a file.
pub(crate) const STDIN_PATH: Option<&str> = Some("/dev/stdin");

/// Whether `copy_access` works. Where it does not, files get a folder's permissions only by being made in it.
pub(crate) const CAN_COPY_ACCESS: bool = true;

/// Whether `times_of_change` gives away a program that has rewritten a file and set its times back.
pub(crate) const HAS_TIME_OF_CHANGE: bool = true;

/// Fills the whole buffer, or fails. On Windows this moves the file's own position, so a file that is read this way
/// must not also be read or written in sequence, except through `read_in_sequence`.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// As `read_exact_at`, into a new buffer.
pub(crate) fn read_new_at(file: &File, count: usize, offset: u64) -> io::Result<Vec<u8>> {
    // The standard library would need it zeroed first.
    let mut bytes = Vec::with_capacity(count);
    while bytes.len() < count {
        let at = offset + bytes.len() as u64;
        if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), at))? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(count);
    Ok(bytes)
}

pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Reads a file that has just been opened, undisturbed by those who read it at an offset.
pub(crate) fn read_in_sequence(file: Arc<File>) -> impl Read + Send {
    file
}

/// The time at which a file was last written to.
pub(crate) fn time_of_writing(found: &Metadata) -> String {
    format!("{}.{:09}", found.mtime(), found.mtime_nsec())
}

/// All the times that tell one state of a file from another.
pub(crate) fn times_of_change(found: &Metadata) -> String {
    // Programs can set the time of modification back, but not the time of change.
    format!("{} {}.{:09}", time_of_writing(found), found.ctime(), found.ctime_nsec())
}

/// Whether a path may have failed because a part of it is a file, as the archive in `corpus.zip/a.txt` is.
pub(crate) fn may_lead_through_file(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotADirectory
}

/// Whether `path` still names this open file.
pub(crate) fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|named| named.ino() == held.ino()))
}

pub(super) fn device(path: &Path) -> Option<u64> {
    fs::metadata(path).map(|metadata| metadata.dev()).ok()
}

/// The bytes that this user may still write to a folder's file system, if it tells.
pub(crate) fn free_space(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|found| found.f_bavail.saturating_mul(found.f_frsize))
}

pub(crate) fn require_writable(folder: &Path) -> io::Result<()> {
    Ok(access(folder, Access::WRITE_OK)?)
}

/// Gives `to` the owner, group and mode of `from`, or as many of them as this user may.
pub(crate) fn copy_access(from: &Path, to: &Path) -> io::Result<()> {
    let wanted = fs::metadata(from)?;
    let group = chown(to, None, Some(wanted.gid()));
    let owner = chown(to, Some(wanted.uid()), None);
    // The owner's bits may deny what this user is allowed as a member of the group.
    if owner.is_ok() || wanted.mode() & 0o700 == 0o700 {
        fs::set_permissions(to, wanted.permissions())?;
    }
    group.and(owner)
}

/// Makes this user's own folder within `temporary`. Also says whether it is theirs, and not a trap of another's.
pub(crate) fn private_folder(temporary: &Path) -> io::Result<(PathBuf, bool)> {
    let user = tempfile::tempfile_in(temporary)?.metadata()?.uid();
    let folder = temporary.join(format!("shardwright-{user}"));
    DirBuilder::new().mode(0o700).recursive(true).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    Ok((folder, found.is_dir() && found.uid() == user))
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

pub(super) fn exchange(one: &Path, other: &Path) -> io::Result<bool> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        match renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE) {
            // Sandboxes answer calls they do not know with EPERM. A real refusal meets the plain rename too.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }
    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    Ok(false)
}

pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // On macOS that asks the drive itself to flush, which network shares and some disks refuse.
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOTSUP | Errno::NOTTY)) => {
            Ok(rustix::fs::fsync(file)?)
        }
        outcome => outcome,
    }
}

/// How many files and sockets this process may have open.
pub(super) fn open_file_limit() -> usize {
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

pub(super) fn open_to_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// The file name that `OsStr::as_encoded_bytes` gave these bytes for.
pub(crate) fn name_from_bytes(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

/// Catches the signals that ask a program to stop. The function that it returns waits for one, and gives its number.
pub(crate) fn catch_stop_signals() -> io::Result<impl FnOnce() -> Option<i32> + Send> {
    // Catching the signal for a file past its size limit turns it into an ordinary failed write.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    Ok(move || signals.forever().find(|signal| *signal != SIGXFSZ))
}
