//! The bytes of a vector file, which may be compressed, or a member of a zip or tar archive.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use crate::error::{Error, Result};
use crate::progress::Monitor;
use crate::storage::fs::with_slashes;
use crate::storage::{Archive, Decompressed, StoredFile};

const BUFFER: usize = 1 << 18;

pub(super) struct Container {
    /// The source as the user gave it.
    name: String,
    path: String,
    /// The archive at `path`, if it is one, and the name of the vector file in it.
    member: Option<(Archive, String)>,
}

impl Container {
    /// Reads `source` as `FILE` or `ARCHIVE/MEMBER`. `None` if there is no such file.
    pub fn find(folder: &Path, source: &str, monitor: &Monitor) -> Result<Option<Self>> {
        let whole = folder.join(source);
        let Some(path) = whole.ancestors().find(|path| path.exists() && !path.is_dir()) else {
            return Ok(None);
        };
        if !path.is_file() {
            return Err(Error::input(source, None, "vectors are read more than once; save them to a file"));
        }
        let member = whole.strip_prefix(path).ok().and_then(Path::to_str).filter(|rest| !rest.is_empty());
        Self::at(source, path, member.map(with_slashes).as_deref(), monitor).map(Some)
    }

    pub fn at(name: &str, path: &Path, member: Option<&str>, monitor: &Monitor) -> Result<Self> {
        let refused = |message| Error::input(name, None, message);
        let path = path.to_str().ok_or_else(|| refused("the path is not UTF-8".to_owned()))?.to_owned();
        let member = match Archive::open(&path, monitor)? {
            Some(archive) => {
                let chosen = choose_member(&archive, member, name).map_err(refused)?;
                Some((archive, chosen))
            }
            None if member.is_some() => {
                return Err(refused("expected a zip or tar archive, but found another file".to_owned()));
            }
            None => None,
        };
        Ok(Self { name: name.to_owned(), path, member })
    }

    /// Hands the uncompressed bytes to `consume`.
    pub fn read<T>(
        &self,
        monitor: &Monitor,
        consume: impl FnOnce(&mut dyn BufRead) -> Result<T>,
    ) -> Result<T> {
        let broken = |error| unreadable(&self.name, error);
        let StoredFile { stream, stamp, .. } = match &self.member {
            Some((archive, member)) => archive.open_member(member).map_err(broken)?,
            None => StoredFile::open(&self.path)?,
        };
        let stream = monitor.follow(stream, format!("reading {}", self.name), stamp.map(|stamp| stamp.bytes));
        let content = Decompressed::new(Box::new(stream)).map_err(broken);
        let result = content.and_then(|it| consume(&mut BufReader::with_capacity(BUFFER, it.into_stream())));
        monitor.check()?;
        result
    }
}

pub(super) fn unreadable(name: &str, error: io::Error) -> Error {
    Error::input(name, None, format!("cannot be read: {error}"))
}

/// The member that is `wanted`, which may be named without the folders above it, or else the only one.
fn choose_member(archive: &Archive, wanted: Option<&str>, source: &str) -> Result<String, String> {
    let names = archive.members("").map(|(name, _)| name);
    if let Some(wanted) = wanted {
        let found = names.filter(|name| Path::new(name).ends_with(wanted)).min_by_key(|name| name.len());
        return found.map(str::to_owned).ok_or_else(|| format!("the archive holds no {wanted}"));
    }
    let names: Vec<_> = names.filter(|name| may_hold_vectors(name)).collect();
    match names[..] {
        [only] => Ok(only.to_owned()),
        [] => Err("the archive holds no vector file".to_owned()),
        [first, ..] => Err(format!(
            "the archive holds {} files ({}); choose one, as in --vectors {source}/{first}",
            names.len(),
            names[..names.len().min(10)].join(", "),
        )),
    }
}

fn may_hold_vectors(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    ![".", "readme", "license", "licence"].iter().any(|start| file.starts_with(start))
        && ![".md", ".json"].iter().any(|end| file.ends_with(end))
}
