//! Where readers get their bytes. They ask for ranges and nothing else.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use crate::error::{AtPath, Error, Result};
use crate::storage::{Location, Object};

/// The bytes of one shard file.
pub(super) struct ByteSource {
    medium: Medium,
    path: PathBuf,
    size: u64,
}

enum Medium {
    File(File),
    /// With the bytes from an offset on that have been fetched already.
    Object(Object, u64, Bytes),
}

impl ByteSource {
    pub fn open(path: &Path) -> Result<Self> {
        let (size, medium) = match Location::of(path)? {
            Location::Local(_) => {
                let file = File::open(path).at(path)?;
                (file.metadata().at(path)?.len(), Medium::File(file))
            }
            Location::Remote(key) => {
                let object = Object::open(&key).at(path)?;
                (object.size(), Medium::Object(object, 0, Bytes::new()))
            }
        };
        Ok(Self { medium, path: path.to_owned(), size })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For object storage, where each read is a request, a source that answers reads within `span` from one.
    pub fn gather(&self, span: Range<u64>) -> Result<Option<Self>> {
        let Medium::Object(object, ..) = &self.medium else { return Ok(None) };
        let held = self.read(span.start, span.end.saturating_sub(span.start))?;
        let medium = Medium::Object(object.clone(), span.start, held);
        Ok(Some(Self { medium, path: self.path.clone(), size: self.size }))
    }

    /// Checks the range before allocating, so a damaged length costs nothing.
    pub fn read(&self, offset: u64, length: u64) -> Result<Bytes> {
        let inside = offset.checked_add(length).is_some_and(|end| end <= self.size);
        let count = usize::try_from(length).ok().filter(|_| inside);
        let count = count.ok_or_else(|| self.damaged("it is cut short"))?;
        match &self.medium {
            Medium::File(file) => {
                // The standard library would need it zeroed first.
                let mut bytes = Vec::with_capacity(count);
                while bytes.len() < count {
                    let at = offset + bytes.len() as u64;
                    let read = retry_on_intr(|| pread(file, spare_capacity(&mut bytes), at));
                    if read.map_err(std::io::Error::from).at(&self.path)? == 0 {
                        return Err(self.damaged("it is cut short"));
                    }
                }
                bytes.truncate(count);
                Ok(bytes.into())
            }
            Medium::Object(object, start, held) => match offset.checked_sub(*start) {
                Some(skip) if skip + length <= held.len() as u64 => {
                    Ok(held.slice(skip as usize..).slice(..count))
                }
                _ => object.read(offset..offset + length).at(&self.path),
            },
        }
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::dataset(&self.path, format!("not a readable shard: {cause}"))
    }
}
