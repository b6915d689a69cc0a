//! The calls of Windows. `unix.rs` has the same items, and says what each is for.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use signal_hook::consts::{SIGBREAK, SIGINT};
use winapi_util::Handle;
use winapi_util::file::information;

const ERROR_PATH_NOT_FOUND: i32 = 3;
const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_INVALID_NAME: i32 = 123;
/// Without this flag, a folder cannot be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

const PAUSE: Duration = Duration::from_millis(20);
const MOST_RENAME_PAUSES: usize = 100;

pub(crate) const STDIN_PATH: Option<&str> = None;

pub(crate) const CAN_COPY_ACCESS: bool = false;

/// Windows keeps one, but stable Rust does not tell it.
pub(crate) const HAS_TIME_OF_CHANGE: bool = false;

struct SequentialReader {
    file: Arc<File>,
    position: u64,
}

impl Read for SequentialReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek_read(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}

pub(crate) fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
        }
    }
    Ok(())
}

pub(crate) fn read_new_at(file: &File, count: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    read_exact_at(file, &mut bytes, offset).map(|()| bytes)
}

pub(crate) fn write_all_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => (bytes, offset) = (&bytes[count..], offset + count as u64),
        }
    }
    Ok(())
}

pub(crate) fn read_in_sequence(file: Arc<File>) -> impl Read + Send {
    SequentialReader { file, position: 0 }
}

pub(crate) fn time_of_writing(found: &Metadata) -> String {
    found.last_write_time().to_string()
}

pub(crate) fn times_of_change(found: &Metadata) -> String {
    format!("{} {}", found.last_write_time(), found.creation_time())
}

pub(crate) fn may_lead_through_file(error: &io::Error) -> bool {
    // A member of an archive may have a name that no file can have.
    error.kind() == ErrorKind::NotADirectory
        || matches!(error.raw_os_error(), Some(ERROR_PATH_NOT_FOUND | ERROR_INVALID_NAME))
}

pub(crate) fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let held = information(file)?;
    Ok(Handle::from_path(path)
        .and_then(information)
        .is_ok_and(|named| named.file_index() == held.file_index()))
}

pub(super) fn device(path: &Path) -> Option<u64> {
    Handle::from_path_any(path).and_then(information).map(|found| found.volume_serial_number()).ok()
}

pub(crate) fn free_space(folder: &Path) -> Option<u64> {
    fs4::available_space(folder).ok()
}

/// Output is staged inside a folder that exists, so a refusal comes at once without asking.
pub(crate) fn require_writable(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn copy_access(_from: &Path, _to: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// Each user has a temporary folder of their own.
pub(crate) fn private_folder(temporary: &Path) -> io::Result<(PathBuf, bool)> {
    let folder = temporary.join("shardwright");
    fs::create_dir_all(&folder).map(|()| (folder, true))
}

/// A folder cannot be renamed while a file in it is open. Virus scanners open new files for a moment, so it waits.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_in_use = |error: &io::Error| {
        matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) && !to.is_dir()
    };
    let mut pauses = 0..MOST_RENAME_PAUSES;
    loop {
        match fs::rename(from, to) {
            Err(error) if is_in_use(&error) && pauses.next().is_some() => sleep(PAUSE),
            Err(error) if is_in_use(&error) => {
                let advice = format!("{error}; close any program that is reading {}", from.display());
                return Err(io::Error::new(error.kind(), advice));
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn exchange(_one: &Path, _other: &Path) -> io::Result<bool> {
    Ok(false)
}

pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(super) fn open_file_limit() -> usize {
    1 << 24
}

/// Only what is open for writing can be synced.
pub(super) fn open_to_sync(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub(crate) fn name_from_bytes(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// Ctrl-Break counts as Ctrl-C. A handler can only set a flag here, so the flag is polled.
pub(crate) fn catch_stop_signals() -> io::Result<impl FnOnce() -> Option<i32> + Send> {
    let is_caught = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGBREAK] {
        signal_hook::flag::register(signal, is_caught.clone())?;
    }
    Ok(move || {
        while !is_caught.load(Ordering::SeqCst) {
            sleep(PAUSE);
        }
        Some(SIGINT)
    })
}
