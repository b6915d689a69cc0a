//! Where a task keeps its result, and how it commits it.
//!
//! A task's folder is named by its fingerprint, so a result of another plan is never found. Each attempt works in
//! a local folder of its own. On a file system it commits with one rename. In object storage it uploads its files,
//! and last their receipt. All attempts make the same bytes, so any may win, and nothing is locked.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::dataset::is_dataset_file;
use crate::error::AtPath;
use crate::storage::{Folder, S3Path, SharedClaim, Versions, fs as disk};
use crate::{Error, Result};

pub(super) const TASKS: &str = "tasks";
const DONE: &str = "done";
const RECEIPT: &str = "receipt.json";
/// What the task returned, which includes the checksums of its other files.
pub(super) const RECORD: &str = "record.json";

/// A digest for each of a task's needs, in the order of `Graph::needs`. None where a result is missing.
pub(super) type Digests = Vec<Option<String>>;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The checksum of the record, and so of the whole result.
    pub digest: String,
    pub made_from: Digests,
    pub files: Versions,
}

impl Receipt {
    /// The files that are meant for the dataset, with their versions.
    pub fn dataset_files(&self) -> impl Iterator<Item = (&String, &String)> {
        self.files.iter().filter(|(name, _)| is_dataset_file(name))
    }

    /// Puts the files that are meant for the dataset in the local folder `root`. `check` comes before each.
    pub fn copy_dataset_files(
        &self,
        from: &Folder,
        root: &Path,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        self.dataset_files().try_for_each(|(name, _)| {
            let to = root.join(name);
            fs::create_dir_all(to.parent().unwrap_or(root)).at(&to)?;
            check().and_then(|()| from.link_or_copy(name, &to))
        })
    }

    /// Whether the task read the results that are there now. One that is missing may yet come back the same.
    pub fn is_made_from(&self, current: &Digests) -> bool {
        current.iter().zip(&self.made_from).all(|(now, then)| now.is_none() || now == then)
    }
}

/// Whether each of a receipt's files still has the version that was noted.
pub(super) fn are_unchanged<'a>(
    files: impl IntoIterator<Item = (&'a String, &'a String)>,
    version: impl Fn(&str) -> Result<Option<String>>,
) -> Result<bool> {
    for (name, noted) in files {
        if version(name)?.as_ref() != Some(noted) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn damaged(path: &Path) -> Error {
    Error::dataset(path, "the file is damaged; delete it, and its task is run again")
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::Internal(error.to_string()))
}

/// The folder of one task.
pub(super) struct TaskFolder {
    attempts: Folder,
    /// The result.
    pub done: Folder,
    /// Set if the dataset's own files go straight to the output.
    claim: Option<SharedClaim>,
}

impl TaskFolder {
    pub fn new(work: &Folder, key: &str, claim: Option<SharedClaim>) -> Self {
        let attempts = work.inner(TASKS).inner(key);
        Self { done: attempts.inner(DONE), attempts, claim }
    }

    /// The output, if this file of the result is kept there.
    pub fn output_for(&self, name: &str) -> Option<&SharedClaim> {
        self.claim.as_ref().filter(|_| is_dataset_file(name))
    }

    /// The version that a file of the result has now.
    pub fn version(&self, name: &str) -> Result<Option<String>> {
        self.output_for(name).map_or_else(|| self.done.version(name), |claim| claim.folder().version(name))
    }

    /// None if the task has no result.
    pub fn receipt(&self) -> Result<Option<Receipt>> {
        Ok(self.done.read(RECEIPT)?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Whether the task has a result, with its files as it left them.
    pub fn is_intact(&self) -> Result<bool> {
        self.is_filled(&Digests::new())
    }

    /// Whether another attempt has committed a result that this one need not replace.
    fn is_filled(&self, made_from: &Digests) -> Result<bool> {
        let Some(receipt) = self.receipt()? else { return Ok(false) };
        let files: Vec<_> = receipt.files.iter().collect();
        let are_intact =
            self.done.concurrency().map(&files, |file| are_unchanged([*file], |name| self.version(name)))?;
        Ok(!are_intact.contains(&false) && receipt.is_made_from(made_from))
    }

    /// Runs `task` in an empty local folder, and commits that folder with what it returns.
    pub fn fill<T: Serialize>(
        &self,
        made_from: &Digests,
        cancel: &AtomicBool,
        task: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<()> {
        match self.attempt(made_from, cancel, task) {
            // The attempt that won has taken this one's folder away, or the job has been published since.
            Err(error)
                if !matches!(error, Error::Interrupted) && self.is_filled(made_from).unwrap_or(false) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn attempt<T: Serialize>(
        &self,
        made_from: &Digests,
        cancel: &AtomicBool,
        task: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<()> {
        let attempt = match &self.attempts {
            Folder::Local(own) => {
                fs::create_dir_all(own).at(own)?;
                // Its mode is left to the umask, so that workers of another user can read the result.
                tempfile::TempDir::with_prefix_in("attempt-", own).at(own)?
            }
            Folder::Remote(_) => {
                tempfile::TempDir::with_prefix("shardwright-attempt-").at(std::env::temp_dir())?
            }
        };
        let folder = attempt.path();
        let record = to_json(&task(folder)?)?;
        fs::write(folder.join(RECORD), &record).at(folder)?;
        let digest = blake3::hash(&record).to_string();
        let receipt = Receipt { digest, made_from: made_from.clone(), files: Versions::new() };
        match &self.done {
            Folder::Local(done) => self.rename_into_place(folder, done, receipt),
            Folder::Remote(done) => self.upload(folder, done, receipt, cancel),
        }
    }

    fn rename_into_place(&self, folder: &Path, done: &Path, mut receipt: Receipt) -> Result<()> {
        // A network file system settles a file's time only when it is synced.
        disk::sync_tree(folder)?;
        let local = Folder::Local(folder.to_owned());
        for name in file_names(folder, "")? {
            let version = local.version(&name)?.unwrap_or_default();
            receipt.files.insert(name, version);
        }
        disk::replace(&folder.join(RECEIPT), &to_json(&receipt)?, folder)?;
        if disk::exists(done)? && !self.is_filled(&receipt.made_from)? {
            disk::remove(done)?;
        }
        disk::rename(folder, done)?;
        done.parent().map_or(Ok(()), disk::sync)?;
        // Attempts that were killed leave their folders. One that cannot be removed only takes up room.
        let _ = self.attempts.retain(|name| name == DONE);
        Ok(())
    }

    fn upload(&self, folder: &Path, done: &S3Path, mut receipt: Receipt, cancel: &AtomicBool) -> Result<()> {
        if self.receipt()?.is_some() {
            if self.is_filled(&receipt.made_from)? {
                return Ok(());
            }
            // Its files are about to be replaced one by one.
            done.delete(&[RECEIPT.to_owned()]).at(done.url())?;
        }
        let names = file_names(folder, "")?;
        let (for_output, for_work): (Vec<_>, Vec<_>) =
            names.iter().cloned().partition(|name| self.output_for(name).is_some());
        if let Some(claim) = self.claim.as_ref().filter(|_| !for_output.is_empty()) {
            claim.upload(folder, &for_output, cancel)?;
        }
        done.upload(folder, &for_work, cancel)?;
        let versions = self.done.concurrency().map(&names, |name| self.version(name))?;
        receipt.files = names.into_iter().zip(versions.into_iter().map(Option::unwrap_or_default)).collect();
        self.done.write(RECEIPT, &to_json(&receipt)?, "")
    }
}

/// The paths of the files under the inner folder `within`, which is empty or ends in a slash.
fn file_names(root: &Path, within: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for name in disk::names(&root.join(within))? {
        let name = format!("{within}{}", name.display());
        if disk::is_folder(&root.join(&name)) {
            found.extend(file_names(root, &(name + "/"))?);
        } else {
            found.push(name);
        }
    }
    Ok(found)
}
