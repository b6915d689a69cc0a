//! Where bytes live: on a file system, in object storage, on a web server or in an archive.
//!
//! URLs travel through the rest of the crate as ordinary paths. Where bytes are wanted, a dataset's path becomes
//! a [`Location`] and an input's a [`StoredFile`]. No thread or connection exists until a URL is used.

mod archive;
mod block_cache;
mod codec;
mod concurrent;
mod extents;
mod folder;
mod frames;
pub(crate) mod fs;
mod lender;
mod ranges;
mod s3;
mod stamp;
mod stash;
mod stored_file;
#[cfg(test)]
pub(crate) mod test_files;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

pub(crate) use archive::{
    Archive, ArchiveScope, has_archive_name, open_archive, split_at_archive, unpacked_with,
};
use block_cache::BlockCache;
pub(crate) use codec::{Codec, Decompressed};
pub(crate) use concurrent::Concurrency;
pub(crate) use extents::Extents;
pub(crate) use folder::{Folder, OpenedFile, Versions};
pub(crate) use fs::is_url;
pub(crate) use lender::{Lender, split_front, unlent};
pub(crate) use ranges::{Ranges, Window};
pub(crate) use s3::{Claim, Contents, Object, S3Path, SharedClaim, staging_folder};
pub(crate) use stamp::{Stamp, archive_of, is_unchanged, stamp};
pub(crate) use stash::{Stash, Stashed};
pub(crate) use stored_file::{
    Address, StoredFile, Stream, file_name, is_frame, is_handed_over, is_web, read_failure,
};

use crate::error::{AtPath, Error, Result};

/// Where a dataset, or one of its files, is.
pub(crate) enum Location {
    Local(PathBuf),
    Remote(S3Path),
}

impl Location {
    /// Refuses a URL of another kind, or one that holds credentials, without repeating it.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if is_url(path) {
            S3Path::parse(&path.to_string_lossy()).map(Self::Remote)
        } else {
            Ok(Self::Local(path.to_owned()))
        }
    }

    /// None if there is no such file.
    pub fn size(&self) -> Result<Option<u64>> {
        self.named(match self {
            Self::Local(path) => if_found(std::fs::metadata(path).map(|found| found.len())),
            Self::Remote(object) => object.size(),
        })
    }

    pub fn stream(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Local(path) => Box::new(self.named(File::open(path))?),
            Self::Remote(object) => Box::new(self.named(Object::open(object))?.stream()),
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
            Self::Remote(object) => result.at(object.url()),
        }
    }
}

/// Whether a URL's query carries a signature or a token.
fn is_signed_query(query: &str) -> bool {
    let query = format!("&{}", query.to_ascii_lowercase());
    ["x-amz-", "signature=", "awsaccesskeyid=", "token=", "&sig=", "api_key=", "apikey="]
        .iter()
        .any(|part| query.contains(part))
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
