//! Parts of a file that can be read apart from the rest, and the state of a file between two readings.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::source::Ranges;
use crate::error::{AtPath, Result};
use crate::storage::{Location, Object};

/// Whole records of one file: bytes of text, or rows of Parquet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(super) start: u64,
    pub(super) end: u64,
    /// The line that it starts on, counted from 1.
    pub(super) line: u64,
    /// Whether the file ends with it.
    pub(super) last: bool,
}

/// Where the first `part` of `parts` equal shares end.
pub(super) fn share(total: u64, part: usize, parts: usize) -> u64 {
    (u128::from(total) * part as u128 / parts as u128) as u64
}

/// The bytes of a span of text.
pub(super) struct SpanReader {
    pub ranges: Arc<dyn Ranges>,
    pub left: Span,
}

impl Read for SpanReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.left.end.saturating_sub(self.left.start).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.ranges.read_at(self.left.start, &mut buffer[..count])?;
        }
        self.left.start += count as u64;
        Ok(count)
    }
}

/// What tells, without reading a file, that it may have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub bytes: u64,
    version: String,
}

/// None for a stream.
pub(crate) fn stamp(path: &str) -> Result<Option<Stamp>> {
    if path == "-" {
        return Ok(None);
    }
    if let Location::Remote(key) = Location::of(path)? {
        let object = Object::open(&key).at(path)?;
        return Ok(Some(Stamp {
            bytes: object.size(),
            version: object.version().unwrap_or_default().to_owned(),
        }));
    }
    let found = fs::metadata(path).at(path)?;
    // Programs can set the time of modification back, but not the time of change.
    let version =
        format!("{}.{:09} {}.{:09}", found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec());
    Ok(found.is_file().then_some(Stamp { bytes: found.len(), version }))
}
