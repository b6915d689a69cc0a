//! Where readers get their bytes. They ask for ranges and nothing else.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::{AtPath, Error, Result};
use crate::storage::fs::ReadHandle;
use crate::storage::{Location, Object};

/// The bytes of one shard file.
pub(super) struct ByteSource {
    medium: Medium,
    path: PathBuf,
    size: u64,
}

enum Medium {
    File(ReadHandle),
    Object(Object),
}

/// In object storage, ranges this close are fetched with one request, along with the bytes between them.
const MAX_SKIPPED_BYTES: u64 = 1 << 20;

impl ByteSource {
    pub fn open(path: &Path) -> Result<Self> {
        let (size, medium) = match Location::of(path)? {
            Location::Local(_) => {
                let (file, size) = ReadHandle::open(path).at(path)?;
                (size, Medium::File(file))
            }
            Location::Remote(key) => {
                let object = Object::open(&key).at(path)?;
                (object.size(), Medium::Object(object))
            }
        };
        Ok(Self { medium, path: path.to_owned(), size })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads several ranges, with few requests if they ascend.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let is_remote = matches!(self.medium, Medium::Object(_));
        let is_near = |left: &Range<u64>, right: &Range<u64>| {
            is_remote && right.start.checked_sub(left.end).is_some_and(|gap| gap <= MAX_SKIPPED_BYTES)
        };
        let mut parts = Vec::with_capacity(ranges.len());
        for run in ranges.chunk_by(is_near) {
            let (start, end) = (run[0].start, run[run.len() - 1].end);
            let bytes = self.read(start, end - start)?;
            let part = |range: &Range<u64>| {
                bytes.slice((range.start - start) as usize..(range.end - start) as usize)
            };
            parts.extend(run.iter().map(part));
        }
        Ok(parts)
    }

    /// Checks the range before allocating, so a damaged length costs nothing.
    pub fn read(&self, offset: u64, length: u64) -> Result<Bytes> {
        let inside = offset.checked_add(length).is_some_and(|end| end <= self.size);
        let count = usize::try_from(length).ok().filter(|_| inside);
        let count = count.ok_or_else(|| self.damaged("it is cut short"))?;
        match &self.medium {
            Medium::File(file) => match file.read_at(offset, count) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    Err(self.damaged("it is cut short"))
                }
                read => read.map(Bytes::from).at(&self.path),
            },
            Medium::Object(object) => object.read(offset..offset + length).at(&self.path),
        }
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::dataset(&self.path, format!("not a readable shard: {cause}"))
    }
}
