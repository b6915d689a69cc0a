//! The state of a file between two readings.

use std::fs::{self, Metadata};

use serde::{Deserialize, Serialize};

use super::fs::{may_lead_through_file, times_of_change};
use super::{StoredFile, archive, is_frame, is_url, split_at_archive};
use crate::error::{AtPath, Result};

/// What tells, without reading a file, that it may have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub bytes: u64,
    version: String,
}

/// Starts the version of a member, which goes on with its archive's stamp.
const IN_ARCHIVE: &str = "in ";

impl Stamp {
    pub(super) fn new(bytes: u64, version: String) -> Self {
        Self { bytes, version }
    }

    /// False where a server gives no version, so that only the size is known.
    pub fn tells_changes(&self) -> bool {
        !self.version.is_empty() && !self.version.ends_with(' ')
    }

    pub(super) fn of_file(found: &Metadata) -> Option<Self> {
        found.is_file().then(|| Self { bytes: found.len(), version: times_of_change(found) })
    }

    /// None if the archive is a stream.
    pub(super) fn of_member(bytes: u64, archive: Option<&Self>) -> Option<Self> {
        archive.map(|archive| Self {
            bytes,
            version: format!("{IN_ARCHIVE}{} {}", archive.bytes, archive.version),
        })
    }
}

/// None for a stream, which can be read only once.
pub(crate) fn stamp(path: &str) -> Result<Option<Stamp>> {
    if is_frame(path) {
        return Ok(None);
    }
    if !is_url(path) && path != "-" {
        // Opening a named pipe would wait for its writer.
        match fs::metadata(path) {
            Err(error) if may_lead_through_file(&error) => {}
            found => return found.map(|found| Stamp::of_file(&found)).at(path),
        }
    }
    match archive::find_member(path)? {
        Some((archive, member)) => archive.member_stamp(member).at(path),
        None => Ok(StoredFile::open_outside_archives(path)?.stamp),
    }
}

/// The archive that a file with this stamp is a member of.
pub(crate) fn archive_of<'a>(path: &'a str, stamp: &Stamp) -> Option<&'a str> {
    Some(split_at_archive(stamp.version.starts_with(IN_ARCHIVE).then_some(path)?)?.0)
}

/// Compares a file with its stamp. For a member it looks at the archive, and never unpacks it.
pub(crate) fn is_unchanged(path: &str, seen: &Stamp) -> Result<bool> {
    let now = match archive_of(path, seen) {
        Some(archive) => Stamp::of_member(seen.bytes, stamp(archive)?.as_ref()),
        None => stamp(path)?,
    };
    Ok(now.as_ref() == Some(seen))
}
