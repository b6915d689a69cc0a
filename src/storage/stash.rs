//! Bytes that are set aside for later in a run: in memory up to a limit, and then in temporary files.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tempfile::{NamedTempFile, TempPath};

use super::fs::free_space;

/// The bytes that may still be set aside in one place.
type Room = Arc<AtomicU64>;

/// Bytes taken from a room, which go back when it is dropped.
struct Reservation(Room, u64);

impl Reservation {
    fn new(room: &Room, bytes: u64) -> Option<Self> {
        room.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        Some(Self(room.clone(), bytes))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_add(self.1, Relaxed);
    }
}

pub(crate) struct Stash {
    memory: Room,
    disk: Room,
    folder: PathBuf,
}

/// Bytes in a stash.
pub(crate) struct Stashed {
    bytes: Vec<u8>,
    /// Holds them instead, if they are on disk.
    file: Option<TempPath>,
    reserved: Reservation,
}

impl Stash {
    /// Of the disk it takes at most a quarter of what is free, since the run's output needs that too.
    pub fn new(memory: usize, disk: u64, folder: Option<&Path>) -> Self {
        let disk = folder.and_then(free_space).map_or(0, |free| disk.min(free / 4));
        let room = |bytes| Arc::new(AtomicU64::new(bytes));
        Self { memory: room(memory as u64), disk: room(disk), folder: folder.unwrap_or(Path::new("")).into() }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.memory.load(Relaxed).max(self.disk.load(Relaxed)) >= bytes as u64
    }

    /// Gives the bytes back if there is no room, or the disk refuses them.
    pub fn keep(&self, bytes: Vec<u8>) -> Result<Stashed, Vec<u8>> {
        if let Some(reserved) = Reservation::new(&self.memory, bytes.len() as u64) {
            // Shrinking in place would leave the spare capacity with the allocation.
            let bytes = if bytes.capacity() > bytes.len() / 4 * 5 { bytes.as_slice().into() } else { bytes };
            return Ok(Stashed { bytes, file: None, reserved });
        }
        let on_disk = Reservation::new(&self.disk, bytes.len() as u64).and_then(|reserved| {
            let mut file = NamedTempFile::new_in(&self.folder).ok()?;
            // Some network file systems report a full disk only later, which `read` then notices.
            file.write_all(&bytes).ok()?;
            Some(Stashed { bytes: Vec::new(), file: Some(file.into_temp_path()), reserved })
        });
        on_disk.ok_or(bytes)
    }
}

impl Stashed {
    pub fn len(&self) -> usize {
        self.reserved.1 as usize
    }

    pub fn read(&self) -> io::Result<Cow<'_, [u8]>> {
        let Some(file) = &self.file else { return Ok(Cow::Borrowed(&self.bytes)) };
        let lost =
            |cause: String| io::Error::other(format!("the temporary file {}: {cause}", file.display()));
        let bytes = std::fs::read(file).map_err(|error| lost(error.to_string()))?;
        if bytes.len() == self.len() { Ok(bytes.into()) } else { Err(lost("its size has changed".into())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_fills_first_and_room_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let files = || std::fs::read_dir(folder.path()).unwrap().count();
        let stash = Stash::new(3, 4, Some(folder.path()));
        let kept = [b"abc", b"def"].map(|bytes| stash.keep(bytes.to_vec()).unwrap());
        assert_eq!((files(), stash.has_room(2)), (1, false));
        assert_eq!(stash.keep(b"gh".to_vec()).err(), Some(b"gh".to_vec()));
        assert_eq!(kept.each_ref().map(|bytes| bytes.read().unwrap().into_owned()), [b"abc", b"def"]);
        std::fs::write(kept[1].file.as_ref().unwrap(), "d").unwrap();
        assert!(kept[1].read().is_err());
        drop(kept);
        assert_eq!((files(), stash.has_room(4)), (0, true));
    }
}
