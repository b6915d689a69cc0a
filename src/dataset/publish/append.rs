//! Publishing an append. Only what it adds or replaces is staged.
//!
//! On a file system the staged folder gets a hard link to every other file, and takes the dataset's place.
//!
//! In a bucket a conditional put of the manifest commits. Shards go up just before it, under names of their own. A
//! file that replaces another waits under its checksum until after the commit, and readers look for it there.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::target::{Target, TargetContent};
use super::workspace::Workspace;
use super::{Published, Staging, remote_contents};
use crate::dataset::appended::has_append_prefix;
use crate::dataset::layout::{CARD, FolderLayout, INCOMING, MANIFEST, SUCCESS, incoming};
use crate::dataset::manifest::{FileRecord, Manifest};
use crate::error::AtPath;
use crate::shard::digest;
use crate::storage::{Claim, Location, S3Path, fs as disk};
use crate::{Dataset, Error, Result};

/// The sole right to append to a dataset. Dropping it unpublished leaves the dataset as it was.
pub(crate) struct AppendStaging {
    /// It comes first so that it is dropped while the workspace is still locked.
    bucket: Option<BucketAppend>,
    pub staging: Staging,
    /// The dataset as it is before the append.
    pub previous: Dataset,
}

impl AppendStaging {
    /// Claims `out` and clears what a killed run left. None if `out` holds no dataset yet.
    pub fn begin(out: &Path) -> Result<Option<Self>> {
        if let Location::Remote(prefix) = Location::of(out)? {
            return Self::begin_remote(out, prefix);
        }
        let target = Target::resolve(out, false, &[])?.for_append();
        let (folder_lock, workspace) = (target.lock()?, Workspace::near(&target)?);
        if !matches!(target.check()?, TargetContent::Dataset { .. }) {
            return Ok(None);
        }
        let (staging, previous) = (Staging::new(target, workspace, folder_lock)?, Dataset::open(out)?);
        require_files(&previous, |name| Location::Local(out.join(name)).size())?;
        Ok(Some(Self { bucket: None, staging, previous }))
    }

    fn begin_remote(out: &Path, prefix: S3Path) -> Result<Option<Self>> {
        if Location::of(disk::join(out, FolderLayout::Partitioned.meta(MANIFEST)))?.size()?.is_none() {
            return Ok(None);
        }
        let staging = Staging::for_prefix(out, &prefix)?;
        let claim = Claim::take_beside_manifest(prefix, &staging.root, staging.receipt(), remote_contents())?;
        let (out, root) = (out.to_owned(), staging.root.clone());
        let bucket = BucketAppend { version: claim.manifest_version()?, claim, out, root, is_untidy: false };
        let previous = Dataset::open(&bucket.out)?;
        bucket.tidy(previous.manifest())?;
        let sizes = bucket.claim.sizes()?;
        require_files(&previous, |name| Ok(sizes.get(name).copied()))?;
        Ok(Some(Self { bucket: Some(bucket), staging, previous }))
    }

    /// Makes the staged files and their `manifest` visible.
    pub fn publish(mut self, manifest: &Manifest, cancel: &AtomicBool) -> Result<Published> {
        let Some(bucket) = &mut self.bucket else { return self.staging.publish() };
        self.staging.require_workspace()?;
        bucket.publish(self.previous.manifest(), manifest, cancel)
    }
}

/// Refuses a dataset that has lost a file, and one whose card was edited, since an append writes the card again.
fn require_files(dataset: &Dataset, size: impl Fn(&str) -> Result<Option<u64>>) -> Result<()> {
    for file in dataset.manifest().all_files() {
        if size(&file.path)? != Some(file.bytes) || file.path == CARD && dataset.checked(CARD).is_err() {
            let fault =
                "the file is missing or changed, so nothing was appended; restore it, or compile again";
            return Err(Error::dataset(dataset.file_path(&file.path), fault));
        }
    }
    Ok(())
}

struct BucketAppend {
    claim: Claim,
    out: PathBuf,
    /// The local folder that files are sent from.
    root: PathBuf,
    /// That of the manifest which the append continues.
    version: Option<String>,
    /// Whether the bucket may hold objects of this run that no manifest lists.
    is_untidy: bool,
}

impl BucketAppend {
    fn publish(
        &mut self,
        previous: &Manifest,
        manifest: &Manifest,
        cancel: &AtomicBool,
    ) -> Result<Published> {
        let kept: HashMap<_, _> = previous.all_files().map(|file| (&file.path, file)).collect();
        let (added, replacing): (Vec<_>, Vec<_>) = (manifest.all_files())
            .filter(|file| kept.get(&file.path) != Some(file))
            .partition(|file| has_append_prefix(&file.path));
        self.claim.require_held()?;
        self.is_untidy = true;
        let (folder, mut sent) = (self.root.join(INCOMING), HashSet::new());
        fs::create_dir_all(&folder).at(&folder)?;
        for file in replacing.into_iter().filter(|file| sent.insert(&file.checksum)) {
            disk::link_or_copy(&self.root.join(&file.path), &self.root.join(incoming(&file.checksum)))?;
            self.claim.send(&incoming(&file.checksum), cancel)?;
        }
        self.claim.finish_sending(cancel)?;
        self.claim.remove(&[SUCCESS.to_owned()])?;
        added.into_iter().try_for_each(|file| self.claim.send(&file.path, cancel))?;
        self.claim.finish_sending(cancel)?;
        self.claim.require_held()?;
        self.claim.mark_success()?;
        self.claim.replace_manifest(self.version.as_deref())?;
        self.is_untidy = false;
        Ok(Published { untidy: self.tidy(manifest).err(), ..Published::default() })
    }

    /// Makes the bucket hold what `manifest` lists: it finishes a committed append, and undoes any other.
    fn tidy(&self, manifest: &Manifest) -> Result<()> {
        let (found, never) = (self.claim.sizes()?, AtomicBool::new(false));
        for file in manifest.files.iter().filter(|file| found.contains_key(&incoming(&file.checksum))) {
            self.fetch(file)?;
            self.claim.send(&file.path, &never)?;
        }
        self.claim.finish_sending(&never)?;
        let listed: HashSet<_> = manifest.all_files().map(|file| &file.path).collect();
        let uncommitted = found.keys().filter(|name| has_append_prefix(name) && !listed.contains(name));
        let uncommitted: Vec<_> = uncommitted.cloned().collect();
        if !uncommitted.is_empty() {
            self.claim.remove(&[SUCCESS.to_owned()])?;
            self.claim.remove(&uncommitted)?;
        }
        if !uncommitted.is_empty() || !found.contains_key(SUCCESS) {
            self.claim.mark_success()?;
        }
        let waiting = found.into_keys().filter(|name| Path::new(name).starts_with(INCOMING));
        self.claim.remove(&Vec::from_iter(waiting))
    }

    /// Puts a waiting file in the local folder, unless it is there.
    fn fetch(&self, file: &FileRecord) -> Result<()> {
        let (local, waiting) = (self.root.join(&file.path), disk::join(&self.out, incoming(&file.checksum)));
        let is_whole = || digest(&local).is_ok_and(|found| found.checksum == file.checksum);
        if is_whole() {
            return Ok(());
        }
        fs::create_dir_all(local.parent().unwrap_or(&self.root)).at(&local)?;
        disk::remove(&local)?;
        let mut copy = File::create(&local).at(&local)?;
        std::io::copy(&mut Location::of(&waiting)?.stream()?, &mut copy).at(&waiting)?;
        if is_whole() { Ok(()) } else { Err(Error::dataset(waiting, "its checksum is not the manifest's")) }
    }
}

impl Drop for BucketAppend {
    fn drop(&mut self) {
        if self.is_untidy && !self.claim.is_in_doubt() && self.claim.require_held().is_ok() {
            self.claim.stop_sending();
            // What cannot be removed now is removed by the next append.
            let _ = Dataset::open(&self.out).and_then(|current| self.tidy(current.manifest()));
        }
    }
}
