//! Files that must stay as they are for as long as a job reads them.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dataset::{FolderLayout, MANIFEST};
use crate::read::{Stamp, stamp};
use crate::recipe::Recipe;
use crate::storage::fs::{STDIN_PATH, with_slashes};
use crate::storage::{Concurrency, archive_of, is_unchanged, is_url};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WatchedFile {
    /// As it was given.
    pub path: String,
    pub stamp: Stamp,
}

impl WatchedFile {
    /// None for a stream.
    pub fn new(path: &str) -> Result<Option<Self>> {
        Ok(stamp(path)?.map(|stamp| Self { path: path.to_owned(), stamp }))
    }
}

/// Fails with this message for the first file that has changed. A relative path starts from `folder`.
pub(crate) fn require_unchanged<'a>(
    files: impl IntoIterator<Item = &'a WatchedFile>,
    folder: &Path,
    message: &str,
) -> Result<()> {
    let (mut located, mut archive) = (Vec::new(), None::<String>);
    for file in files {
        let path = locate(folder, &file.path);
        // One look serves for all members of an archive that follow each other.
        let is_covered = archive.as_ref().is_some_and(|archive| path.starts_with(archive));
        if !is_covered {
            archive = archive_of(&path, &file.stamp).map(|archive| format!("{archive}/"));
            located.push((path, file));
        }
    }
    let check = |(path, file): &(String, &WatchedFile)| match is_unchanged(path, &file.stamp)? {
        true => Ok(()),
        false => Err(Error::input(&file.path, None, message)),
    };
    Concurrency::of(located.iter().map(|(path, _)| path.as_str())).map(&located, check).map(drop)
}

/// A path as any worker can open it, whatever its current folder.
pub(crate) fn locate(folder: &Path, path: &str) -> String {
    if is_url(path) {
        path.to_owned()
    } else {
        with_slashes(&folder.join(path).to_string_lossy()).into_owned()
    }
}

/// The files that a job reads beside its inputs: the reused dataset's manifest, benchmarks and the vector file.
pub(crate) fn side_files(recipe: &Recipe) -> impl Iterator<Item = String> {
    let manifest = FolderLayout::Partitioned.meta(MANIFEST);
    let base =
        recipe.reuse.iter().map(move |reuse| format!("{}/{manifest}", reuse.dataset.trim_end_matches('/')));
    let vectors = recipe.vocabularies().filter_map(|spec| Some(spec.vectors.as_ref()?.source.clone()));
    // A source is a file, a path within an archive, or else an alias, whose content is fixed.
    base.chain(recipe.select.decontaminate.iter().cloned()).chain(vectors.filter_map(|source| {
        Some(Path::new(&source).ancestors().find(|path| path.is_file())?.to_str()?.to_owned())
    }))
}

/// The local files of a plain compile. A server gives one version of a remote file, or fails the read.
pub(crate) struct LocalFiles(Vec<WatchedFile>);

impl LocalFiles {
    pub fn watch(recipe: &Recipe, inputs: Vec<String>) -> Result<Self> {
        // Standard input may be a file too.
        let inputs =
            inputs.into_iter().map(|path| STDIN_PATH.filter(|_| path == "-").map_or(path, str::to_owned));
        let paths = inputs.chain(side_files(recipe)).filter(|path| !is_url(path));
        paths.filter_map(|path| WatchedFile::new(&path).transpose()).collect::<Result<_>>().map(Self)
    }

    /// Watches these too.
    pub fn and(mut self, files: impl Iterator<Item = WatchedFile>) -> Self {
        self.0.extend(files);
        self
    }

    pub fn stamps(&self) -> HashMap<&str, &Stamp> {
        self.0.iter().map(|file| (&*file.path, &file.stamp)).collect()
    }

    /// A file that has changed takes the place of the outcome, since it explains whatever else went wrong.
    pub fn vouch_for<T>(&self, outcome: Result<T>) -> Result<T> {
        let message =
            "the file has changed since the compile began; run it again once nothing writes to the file";
        require_unchanged(&self.0, Path::new(""), message).and(outcome)
    }
}
