//! Keeping within the number of files that a process may have open, which is 256 on macOS.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::system::{open_file_limit, read_new_at, sync_file};

/// The limit is the process's, so all its runs share this count.
static PERMITS_TAKEN: AtomicUsize = AtomicUsize::new(0);

/// How many files one kind of work may keep open: reading and writing shards, or asking an object store.
pub(crate) fn share_of_open_files() -> usize {
    (open_file_limit() / 4).max(1)
}

/// The right to keep a file open while it is not in use.
pub(crate) struct OpenFilePermit(());

impl OpenFilePermit {
    pub fn take() -> Option<Self> {
        let most = share_of_open_files();
        let taken = PERMITS_TAKEN.fetch_update(Relaxed, Relaxed, |taken| (taken < most).then_some(taken + 1));
        taken.ok().map(|_| Self(()))
    }
}

impl Drop for OpenFilePermit {
    fn drop(&mut self) {
        PERMITS_TAKEN.fetch_sub(1, Relaxed);
    }
}

/// A file to read, of which any number can be in use at once. Without a permit, it is opened anew for each read.
pub(crate) struct ReadHandle {
    path: PathBuf,
    kept: Option<(File, OpenFilePermit)>,
}

impl ReadHandle {
    /// Also returns the file's size.
    pub fn open(path: &Path) -> io::Result<(Self, u64)> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let kept = OpenFilePermit::take().map(|permit| (file, permit));
        Ok((Self { path: path.to_owned(), kept }, size))
    }

    pub fn read_at(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        match &self.kept {
            Some((file, _)) => read_new_at(file, count, offset),
            None => read_new_at(&File::open(&self.path)?, count, offset),
        }
    }
}

/// A new file, of which any number can be written at once. Without a permit, it is opened anew for each write.
pub(crate) struct WriteHandle {
    path: PathBuf,
    position: u64,
    kept: Option<(File, OpenFilePermit)>,
}

impl WriteHandle {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::create(path)?;
        let kept = OpenFilePermit::take().map(|permit| (file, permit));
        Ok(Self { path: path.to_owned(), position: 0, kept })
    }

    /// Syncs the file, and returns its size.
    pub fn sync(&self) -> io::Result<u64> {
        self.with_file(|file| sync_file(file).and_then(|()| Ok(file.metadata()?.len())))
    }

    fn with_file<T>(&self, call: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some((file, _)) = &self.kept {
            return call(file);
        }
        let mut file = File::options().write(true).open(&self.path)?;
        file.seek(SeekFrom::Start(self.position))?;
        call(&file)
    }
}

impl Write for WriteHandle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with_file(|mut file| file.write(bytes)).inspect(|count| self.position += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for WriteHandle {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.with_file(|mut file| file.seek(to)).inspect(|position| self.position = *position)
    }
}
