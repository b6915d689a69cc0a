//! All-or-nothing publishing: a run writes to a hidden folder, and renames make the result visible.
//!
//! A new dataset appears by one rename and replaces an old one by one exchange. Where the folder itself must
//! stay, as a mount point must, its entries are swapped one by one under a plan that the next run can undo.
//! Object storage has no rename: there the hidden folder only holds files until a [`Claim`] has sent them.

mod append;
mod target;
#[cfg(test)]
mod tests;
mod workspace;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::layout::{DATA, ENTRIES, FolderLayout, MANIFEST, remote_contents};
use crate::error::{AtPath, Error, Result};
use crate::storage::fs as disk;
use crate::storage::{Claim, Location, S3Path, staging_folder};
pub(crate) use append::AppendStaging;
use target::{Target, TargetContent};
use workspace::Workspace;
pub(super) use workspace::outlasting_swap;

/// A dataset is in place.
#[derive(Debug, Default)]
pub(crate) struct Published {
    /// Why its arrival could not be made durable, if it could not.
    pub unsynced: Option<Error>,
    /// Why an append's files in a bucket could not all be moved into place, if they could not.
    pub untidy: Option<Error>,
}

impl Published {
    fn synced(outcome: Result<()>) -> Self {
        Self { unsynced: outcome.err(), untidy: None }
    }
}

/// Output that nobody sees yet. Dropping it unpublished removes it.
pub(crate) struct Staging {
    /// For object storage. It comes first so that it is dropped while the workspace is still locked.
    claim: Option<Claim>,
    /// The target holds the dataset already, and what is staged is only compared with it.
    is_repeat: bool,
    target: Target,
    workspace: Workspace,
    root: PathBuf,
    scratch: PathBuf,
    /// Whether the staged folder has the target's owner and mode, and so can take its place.
    can_stand_in: bool,
    _folder_lock: Option<File>,
}

impl Staging {
    /// Claims `out` for this run, clears what a killed run left, and checks that `out` may be written.
    pub fn begin(out: &Path, overwrite: bool, inputs: &[String]) -> Result<Self> {
        if let Location::Remote(prefix) = Location::of(out)? {
            return Self::begin_remote(out, prefix, overwrite);
        }
        let target = Target::resolve(out, overwrite, inputs)?;
        let folder_lock = target.lock()?;
        let workspace = Workspace::near(&target)?;
        target.check()?;
        Self::new(target, workspace, folder_lock)
    }

    fn begin_remote(out: &Path, prefix: S3Path, overwrite: bool) -> Result<Self> {
        if overwrite {
            return Err(Error::usage(
                "--overwrite cannot replace a dataset in object storage all at once; write to a new prefix",
            ));
        }
        let mut staging = Self::for_prefix(out, &prefix)?;
        staging.claim = Some(Claim::take(prefix, &staging.root, staging.receipt(), remote_contents())?);
        Ok(staging)
    }

    /// The local file that keeps the token of this run's claim.
    fn receipt(&self) -> PathBuf {
        self.target.path.with_extension("claim")
    }

    /// As `begin`, for a job that has published to `out` before.
    pub fn begin_again(out: &Path, inputs: &[String]) -> Result<Self> {
        match Location::of(out)? {
            Location::Local(_) => Self::begin(out, true, inputs),
            Location::Remote(_) => Self::begin_comparing(out, inputs),
        }
    }

    /// For a job that may have made the dataset in `out`. Publishing changes nothing, and fails if it has not.
    pub fn begin_comparing(out: &Path, inputs: &[String]) -> Result<Self> {
        let staging = match Location::of(out)? {
            Location::Local(_) => Self::begin(out, true, inputs)?,
            Location::Remote(prefix) => Self::for_prefix(out, &prefix)?,
        };
        Ok(Self { is_repeat: true, ..staging })
    }

    fn for_prefix(out: &Path, prefix: &S3Path) -> Result<Self> {
        let mut target = Target::resolve(&staging_folder(prefix)?, false, &[])?;
        out.clone_into(&mut target.given);
        let workspace = Workspace::near(&target)?;
        Self::new(target, workspace, None)
    }

    /// Claims `folder` for a run that adds files to whatever it holds.
    pub fn begin_files(folder: &Path) -> Result<Self> {
        if let Location::Remote(_) = Location::of(folder)? {
            return Err(Error::usage(
                "the script's layout is for local folders; for s3://, use compile --preset mindspore-fasttext",
            ));
        }
        let target = Target::resolve(folder, false, &[])?;
        fs::create_dir_all(&target.path).at(folder)?;
        let workspace = Workspace::inside(&target)?;
        Self::new(target, workspace, None)
    }

    fn new(target: Target, workspace: Workspace, folder_lock: Option<File>) -> Result<Self> {
        let (root, scratch) = (workspace.draft(), workspace.scratch());
        fs::create_dir(&root).at(&root)?;
        fs::create_dir(&scratch).at(&scratch)?;
        // Done now, so that files inherit the group and a private folder's content is never exposed.
        let can_stand_in = !workspace.is_inside() && disk::copy_access(&target.path, &root).is_ok();
        Ok(Self {
            claim: None,
            is_repeat: false,
            target,
            workspace,
            root,
            scratch,
            can_stand_in,
            _folder_lock: folder_lock,
        })
    }

    /// What the user should know of this output folder.
    pub fn warning(&self) -> Option<String> {
        let (out, cause) = (self.target.given.display(), self.workspace.lack_of_lock()?);
        Some(format!("{out} cannot be locked ({cause}), so a second run on it would displace this one"))
    }

    /// Where to write what is to be published.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where to write temporary files.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Says that a file under `root` is whole and will not be read again, so it may leave for object storage.
    pub fn hand_over(&self, name: &str, cancel: &AtomicBool) -> Result<()> {
        self.claim.as_ref().map_or(Ok(()), |claim| claim.send(name, cancel))
    }

    /// Hands over all files and waits for them, as `publish` would, but can be cancelled.
    pub fn flush(&self, cancel: &AtomicBool) -> Result<()> {
        self.claim.as_ref().map_or(Ok(()), |claim| claim.flush(cancel))
    }

    /// Makes the staged dataset durable, then visible.
    pub fn publish(mut self) -> Result<Published> {
        self.require_workspace()?;
        if let Some(claim) = self.claim.take() {
            return claim.commit().map(|()| Published::default());
        }
        if self.is_repeat {
            let manifest = |root: &Path| {
                Location::of(disk::join(root, FolderLayout::Partitioned.meta(MANIFEST)))?.read()
            };
            let is_same = manifest(&self.root)? == manifest(&self.target.given)?;
            let refusal = || {
                Error::dataset(
                    &self.target.given,
                    "already holds another dataset; pass --overwrite, or choose another --out",
                )
            };
            return is_same.then(Published::default).ok_or_else(refusal);
        }
        self.workspace.stage_draft()?;
        self.target.lend_content(&self.workspace.staged())?;
        match self.target.check()? {
            TargetContent::Absent => self.workspace.move_whole(),
            TargetContent::Dataset { alone: true }
                if self.can_stand_in && !self.target.holds_current_folder() =>
            {
                self.workspace.exchange_whole()
            }
            TargetContent::Dataset { .. } | TargetContent::Empty => {
                self.workspace.swap_entries(&ENTRIES, DATA)
            }
        }
    }

    /// Moves the staged entries into the folder, over those of the same names. The old `last` goes first and
    /// the new one comes last, so a folder that has it has a whole set.
    pub fn publish_files(self, last: &str) -> Result<Published> {
        self.require_workspace()?;
        for name in disk::names(&self.root)? {
            let old = self.target.path.join(&name);
            if disk::is_folder(&old) && !disk::is_folder(&self.root.join(&name)) {
                return Err(Error::dataset(old, "is a folder, where a file is to be written; move it away"));
            }
        }
        self.workspace.stage_draft()?;
        self.workspace.swap_entries(&[], last)
    }

    fn require_workspace(&self) -> Result<()> {
        if self.workspace.is_displaced() { Err(self.target.busy()) } else { Ok(()) }
    }
}
