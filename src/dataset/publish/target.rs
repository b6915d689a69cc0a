//! The output folder: where it really is, and whether what it holds may be replaced.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::{self, Path, PathBuf};

use serde::de::IgnoredAny;

use super::workspace;
use crate::dataset::layout::{ENTRIES, FolderLayout, MANIFEST};
use crate::error::{AtPath, Error, Result};
use crate::storage::fs::{self as disk, Lock};
use crate::storage::is_handed_over;

/// What systems put in a folder unasked. It does not count as content, and is left where it is.
const BYSTANDERS: [&str; 2] = ["lost+found", ".DS_Store"];

pub(super) enum TargetContent {
    Absent,
    Empty,
    /// A dataset that may be replaced; `alone` if the folder holds no bystander.
    Dataset {
        alone: bool,
    },
}

pub(super) struct Target {
    /// Absolute and free of links, so that every spelling of a folder takes the same lock.
    pub path: PathBuf,
    /// As the user wrote it, for messages.
    pub given: PathBuf,
    overwrite: bool,
    inputs: Vec<String>,
    /// Whether what it holds is to be part of what is published.
    is_kept: bool,
}

impl Target {
    /// Finds the folder that `out` names, and creates its parents.
    pub fn resolve(out: &Path, overwrite: bool, inputs: &[String]) -> Result<Self> {
        if out.as_os_str().is_empty() {
            return Err(Error::usage("--out is empty; name a folder"));
        }
        let path = real_path(&path::absolute(out).at(out)?, false).at(out)?;
        let target = Self { path, given: out.to_owned(), overwrite, inputs: inputs.to_vec(), is_kept: false };
        if disk::exists(&target.path)? {
            if !target.path.is_dir() {
                return Err(target.refusal("is a file, not a folder; choose another --out"));
            }
            disk::require_writable(&target.path).at(out)?;
        }
        Ok(target)
    }

    pub fn for_append(self) -> Self {
        Self { is_kept: true, ..self }
    }

    /// For an append, gives the staged folder every file that it lacks, the user's own among them.
    pub fn lend_content(&self, staged: &Path) -> Result<()> {
        let is_content = |name: &OsStr| name != workspace::NAME && BYSTANDERS.iter().all(|it| name != *it);
        if self.is_kept { disk::link_missing(&self.path, staged, &is_content) } else { Ok(()) }
    }

    /// Locks the folder itself, for two runs that stage in different places, as when only one sees a mount.
    pub fn lock(&self) -> Result<Option<File>> {
        let Ok(folder) = File::open(&self.path) else { return Ok(None) };
        match disk::try_lock(&folder) {
            Lock::HeldByAnother => Err(self.busy()),
            // Not every file system locks folders. The workspace has a lock too.
            _ => Ok(Some(folder)),
        }
    }

    pub fn busy(&self) -> Error {
        self.refusal("another run is writing here; wait for it to end, or choose another folder")
    }

    /// What the folder holds, or the reason it must be left alone.
    pub fn check(&self) -> Result<TargetContent> {
        if !disk::exists(&self.path)? {
            return Ok(TargetContent::Absent);
        }
        let is_in = |list: &[&str], name: &OsStr| list.iter().any(|listed| name == *listed);
        let mut names = disk::names(&self.path)?;
        let total = names.len();
        names.retain(|name| !is_in(&BYSTANDERS, name) && name != workspace::NAME);
        if names.is_empty() {
            return Ok(TargetContent::Empty);
        }
        if !self.has_manifest() {
            return Err(self.refusal(
                "is not empty and is not a Shardwright dataset, so even --overwrite does not replace it; \
                 choose another --out",
            ));
        }
        let dataset = TargetContent::Dataset { alone: names.len() == total };
        if self.is_kept {
            return Ok(dataset);
        }
        if !self.overwrite {
            return Err(self.refusal(
                "already holds a dataset; pass --overwrite to replace it, or add to it with `compile --append`",
            ));
        }
        if let Some(input) = self.input_inside() {
            return Err(self.refusal(format!(
                "holds the input {input}, which --overwrite would delete; choose another --out"
            )));
        }
        if let Some(name) = names.iter().find(|name| !is_in(&ENTRIES, name)) {
            return Err(self.refusal(format!(
                "holds {}, which is no part of a Shardwright dataset and which --overwrite would delete; \
                 move it away or choose another --out",
                name.display()
            )));
        }
        Ok(dataset)
    }

    /// Replacing such a folder would leave the user's shell in a deleted one.
    pub fn holds_current_folder(&self) -> bool {
        std::env::current_dir().is_ok_and(|current| current.starts_with(&self.path))
    }

    fn has_manifest(&self) -> bool {
        let Ok(file) = File::open(self.path.join(FolderLayout::Partitioned.meta(MANIFEST))) else {
            return false;
        };
        serde_json::from_reader::<_, BTreeMap<String, IgnoredAny>>(BufReader::new(file))
            .is_ok_and(|keys| keys.contains_key("format_version"))
    }

    /// The first input that is in the folder, or is reached through it.
    fn input_inside(&self) -> Option<&String> {
        let is_inside = |path: &Path| disk::canonical(path).is_ok_and(|real| real.starts_with(&self.path));
        // Resolving a path is slow, and many thousands of inputs may share a folder.
        let mut seen = HashSet::new();
        self.inputs.iter().filter(|input| !is_handed_over(input) && !input.contains("://")).find(|input| {
            let Ok(input) = path::absolute(input) else { return false };
            let is_plain_file = input.symlink_metadata().is_ok_and(|file| file.is_file());
            // Folders above a `..` are only passed through.
            let above = input.ancestors().take_while(|path| path.file_name().is_some()).count();
            let folders = input.ancestors().skip(1).take(above.saturating_sub(1).max(1));
            !is_plain_file && is_inside(&input)
                || folders.take_while(|it| seen.insert(it.to_path_buf())).any(is_inside)
        })
    }

    fn refusal(&self, message: impl ToString) -> Error {
        Error::dataset(&self.given, message)
    }
}

/// Resolves links, even one whose target is yet to be made. Missing parents are created.
fn real_path(path: &Path, create: bool) -> std::io::Result<PathBuf> {
    let missing = match disk::canonical(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.components().next_back()) else {
        return Err(missing);
    };
    let parent = real_path(parent, true)?;
    let path = parent.join(name);
    if let Ok(link) = fs::read_link(&path) {
        return real_path(&parent.join(link), create);
    }
    if create && !path.is_dir() {
        fs::create_dir_all(&path)?;
        // A dataset is only as durable as the folders above it; where these cannot be synced, nothing helps.
        let _ = disk::sync(&parent);
    }
    Ok(disk::canonical(&path).unwrap_or(path))
}
