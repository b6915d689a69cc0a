//! Where files live: on a file system, or in object storage under an `s3://` URL.
//!
//! URLs travel through the rest of the crate as ordinary paths, and become a [`Location`] where bytes are
//! wanted. No thread or connection exists until a URL is used.

mod claim;
mod client;
mod failure;
mod key;
mod object;
mod runtime;
mod upload;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

pub(crate) use claim::{Claim, Contents, staging_folder};
pub(crate) use failure::storage_failure;
pub(crate) use key::{Key, is_url};
pub(crate) use object::{BlockCache, Object};

use crate::error::{AtPath, Error, Result};

pub(crate) enum Location {
    Local(PathBuf),
    Remote(Key),
}

impl Location {
    /// Refuses a URL of another kind, or one that holds credentials, without repeating it.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if is_url(path) {
            Key::parse(&path.to_string_lossy()).map(Self::Remote)
        } else {
            Ok(Self::Local(path.to_owned()))
        }
    }

    /// None if there is no such file.
    pub fn size(&self) -> Result<Option<u64>> {
        let size = match self {
            Self::Local(path) => fs::metadata(path).map(|found| found.len()),
            Self::Remote(key) => Object::open(key).map(|object| object.size()),
        };
        self.named(if_found(size))
    }

    pub fn stream(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Local(path) => Box::new(self.named(File::open(path))?),
            Self::Remote(key) => Box::new(self.named(Object::open(key))?.stream()),
        })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.named(self.stream()?.read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        match self {
            Self::Local(path) => result.at(path),
            Self::Remote(key) => result.at(key.url()),
        }
    }
}

/// For a file that only a file system can hold. The URL is not repeated, since it may hold credentials.
pub(crate) fn require_local(path: impl AsRef<Path>, flag: &str) -> Result<()> {
    if is_url(path) { Err(Error::usage(format!("{flag} takes a local path, not a URL"))) } else { Ok(()) }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
