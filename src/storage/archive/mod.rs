//! Zip and tar archives as folders: `corpus.zip/train/a.txt` names a member.
//!
//! A member's name is only ever a key of an index. It never becomes a path on disk.

mod cache;
mod spool;
mod tar;
#[cfg(test)]
mod tests;
mod zip;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

pub(super) use cache::find_member;
pub(crate) use cache::{ArchiveScope, open_archive, unpacked_with};
use spool::{Spooled, UnpackedWriter};

use super::{Codec, Decompressed, Ranges, Stamp, StoredFile, Window, file_name, is_url, read_failure};
use crate::error::{Error, Result};
use crate::progress::Monitor;

const MOST_MEMBERS: usize = 10_000_000;

/// Whether a file's name says that it is an archive. Other files are not opened to find out.
pub(crate) fn has_archive_name(path: &str) -> bool {
    let mut endings = file_name(path).rsplit('.').map(str::to_ascii_lowercase);
    match (endings.next().as_deref(), endings.next()) {
        (Some("zip" | "tar" | "tgz" | "tbz" | "tbz2" | "txz" | "tzst"), Some(_)) => true,
        (Some(last), Some(before)) => before == "tar" && Codec::EXTENSIONS.contains(&last),
        _ => false,
    }
}

/// Cuts a path in two where it enters what may be an archive: a local file, or else a part named like one.
pub(crate) fn split_at_archive(path: &str) -> Option<(&str, &str)> {
    let host_end = if is_url(path) { path.match_indices('/').nth(2)?.0 + 1 } else { 0 };
    let slashes = path.match_indices('/').filter(|(at, _)| *at >= host_end);
    let cuts = slashes.map(|(at, _)| (&path[..at], &path[at + 1..]));
    let is_file = |outer: &str| host_end == 0 && std::path::Path::new(outer).is_file();
    cuts.clone()
        .find(|(outer, _)| is_file(outer))
        .or_else(|| cuts.clone().find(|(outer, _)| has_archive_name(outer)))
}

#[derive(Clone)]
struct Member {
    /// The size after unpacking.
    size: u64,
    content: MemberContent,
}

#[derive(Clone)]
enum MemberContent {
    /// A part of the archive, byte for byte.
    InPlace(Range<u64>),
    Zipped(zip::ZipEntry),
    Spooled(Arc<Spooled>),
    /// Why it cannot be read. That is an error only if it is among the inputs.
    Unreadable(&'static str),
}

/// The members by name. Of two with one name the later counts, as it would after unpacking.
#[derive(Default)]
struct MemberIndex(BTreeMap<String, Member>);

impl MemberIndex {
    fn insert(&mut self, name: String, member: Member) -> io::Result<()> {
        if self.0.len() >= MOST_MEMBERS {
            let message = format!("the archive is past the limit of {MOST_MEMBERS} files");
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        self.0.insert(name, member);
        Ok(())
    }
}

/// A member's name without empty and `.` parts. A byte that is not UTF-8 is spelled `%FF`.
fn member_name(stored: &[u8]) -> String {
    let mut name = String::new();
    for chunk in stored.utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    name.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

/// One version of an archive, with its index.
pub(crate) struct Archive {
    path: String,
    stamp: Option<Stamp>,
    index: MemberIndex,
    /// The bytes of a zip archive that is remote or spooled. A local file is opened anew for each member, since a
    /// job may have more archives than a process may have open files.
    held: Option<Arc<dyn Ranges>>,
    /// Whether opening it meant reading all of it.
    is_spooled: bool,
}

impl Archive {
    /// Reads the index, which for a compressed tar archive means all of it. None if the file is no archive.
    pub fn open(path: &str, monitor: &Monitor) -> Result<Option<Self>> {
        Self::of(path, StoredFile::open_outside_archives(path)?, monitor)
    }

    fn of(path: &str, file: StoredFile, monitor: &Monitor) -> Result<Option<Self>> {
        let archive = Self::read_index(path, file, monitor);
        monitor.check()?;
        archive.map_err(|error| Error::input(path, None, read_failure(&error)))
    }

    fn read_index(path: &str, file: StoredFile, monitor: &Monitor) -> io::Result<Option<Self>> {
        let StoredFile { stream, ranges, stamp } = file;
        let stream =
            monitor.follow(stream, format!("reading {path}"), stamp.as_ref().map(|stamp| stamp.bytes));
        let content = Decompressed::new(Box::new(stream))?;
        let (is_zip, is_tar) = (zip::is_zip(&content.start), tar::is_tar(&content.start));
        let (ranges, stream) = (ranges.filter(|_| content.codec.is_none()), content.into_stream());
        let (index, held, is_spooled) = match ranges {
            Some(ranges) if is_zip && !is_url(path) => (zip::index(ranges)?, None, false),
            Some(ranges) if is_tar && !is_url(path) => (tar::index_in_place(ranges)?, None, false),
            ranges if is_zip => match ranges.clone().map(zip::index_if_large).transpose()?.flatten() {
                Some(index) => (index, ranges, false),
                None => {
                    let copy = UnpackedWriter::new()?.store(stream)?.reader();
                    (zip::index(copy.clone())?, Some(copy), true)
                }
            },
            _ if is_tar => (tar::unpack(stream)?, None, true),
            _ => return Ok(None),
        };
        Ok(Some(Self { path: path.to_owned(), stamp, index, held, is_spooled }))
    }

    /// The names and sizes of the members that start with `prefix`, in sorted order.
    pub fn members<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        let from = self.index.0.range(prefix.to_owned()..);
        from.map(|(name, member)| (name.as_str(), member.size))
            .take_while(move |(name, _)| name.starts_with(prefix))
    }

    pub fn open_member(&self, name: &str) -> io::Result<StoredFile> {
        let (member, stamp) = (self.member(name)?, self.member_stamp(name)?);
        Ok(match &member.content {
            MemberContent::InPlace(part) => {
                StoredFile::of_window(Window::new(self.bytes()?, part.clone()), stamp)
            }
            MemberContent::Spooled(bytes) => {
                StoredFile::of_window(Window::new(bytes.reader(), 0..member.size), stamp)
            }
            MemberContent::Zipped(entry) => entry.open(self.bytes()?, member.size, stamp)?,
            MemberContent::Unreadable(why) => return Err(io::Error::new(ErrorKind::Unsupported, *why)),
        })
    }

    pub(super) fn member_stamp(&self, name: &str) -> io::Result<Option<Stamp>> {
        Ok(Stamp::of_member(self.member(name)?.size, self.stamp.as_ref()))
    }

    fn member(&self, name: &str) -> io::Result<&Member> {
        self.index
            .0
            .get(name)
            .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the archive holds no such file"))
    }

    fn bytes(&self) -> io::Result<Arc<dyn Ranges>> {
        if let Some(held) = &self.held {
            return Ok(held.clone());
        }
        let file = File::open(&self.path)?;
        if Stamp::of_file(&file.metadata()?) != self.stamp {
            return Err(io::Error::other("the archive changed while it was being read"));
        }
        Ok(Arc::new(file))
    }
}
