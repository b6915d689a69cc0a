//! Where readers get their bytes. They ask for ranges and nothing else.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::{AtPath, Error, Result};

/// The bytes of one shard file.
pub(super) struct ByteSource {
    file: File,
    path: PathBuf,
    size: u64,
}

impl ByteSource {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).at(path)?;
        let size = file.metadata().at(path)?.len();
        Ok(Self { file, path: path.to_owned(), size })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Checks the range before allocating, so a damaged length costs nothing.
    pub fn read(&self, offset: u64, length: u64) -> Result<Bytes> {
        let inside = offset.checked_add(length).is_some_and(|end| end <= self.size);
        let length = usize::try_from(length).ok().filter(|_| inside);
        let mut bytes = vec![0; length.ok_or_else(|| self.damaged("it is cut short"))?];
        self.file.read_exact_at(&mut bytes, offset).at(&self.path)?;
        Ok(bytes.into())
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::dataset(&self.path, format!("not a readable shard: {cause}"))
    }
}
