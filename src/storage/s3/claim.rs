//! Publishing where there is no rename: a conditional put claims the prefix, and the manifest commits it.
//!
//! The claim holds a random token, which is also kept in a local receipt until the claim is gone. A later run
//! that holds the same local lock and finds the receipt's token in the claim knows that its owner is dead.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use object_store::{PutMode, UpdateVersion};

use super::settings::AwsSettings;
use super::upload::Uploads;
use super::{Object, S3Path};
use crate::error::{AtPath, Error, Result};
use crate::storage::fs::private_folder;
use crate::storage::if_found;

pub(super) const CLAIM: &str = ".shardwright-claim";

/// The local path at which every run of this user stages output for `prefix`.
pub(crate) fn staging_folder(prefix: &S3Path) -> Result<PathBuf> {
    let temporary = std::env::temp_dir();
    let (folder, is_own) = private_folder(&temporary).at(&temporary)?;
    if !is_own {
        return Err(Error::dataset(folder, "is not a folder of this user's; set TMPDIR to stage elsewhere"));
    }
    let name = format!("{} {}", AwsSettings::from_environment().endpoint().unwrap_or_default(), prefix.url());
    Ok(folder.join(&blake3::hash(name.as_bytes()).to_hex()[..32]))
}

/// What a run writes under its prefix.
pub(crate) struct Contents {
    /// The files and folders at the top.
    pub entries: &'static [&'static str],
    /// The `_SUCCESS` file, which is written just before the manifest.
    pub success: &'static str,
    /// The file that commits the run.
    pub manifest: String,
}

/// The sole right to write under a prefix. Dropping it uncommitted removes what was written.
pub(crate) struct Claim {
    prefix: S3Path,
    contents: Contents,
    /// The local folder that files come from.
    root: PathBuf,
    /// The local file that keeps `token`.
    receipt: PathBuf,
    token: Bytes,
    uploads: Uploads,
    on_drop: OnDrop,
}

#[derive(PartialEq)]
enum OnDrop {
    Release,
    ClearAndRelease,
    /// The manifest may yet arrive, so only a later run can tell what to do.
    Leave,
}

impl Claim {
    fn new(prefix: S3Path, root: &Path, receipt: PathBuf, contents: Contents) -> Result<Self> {
        prefix.writable().map_err(|error| Error::usage(format!("--out {:?}: {error}", prefix.url())))?;
        let kept = if_found(fs::read(&receipt)).at(&receipt)?.filter(|token| !token.is_empty());
        let random = || RandomState::new().hash_one(std::process::id());
        let token = kept.unwrap_or_else(|| format!("{:016x}{:016x}\n", random(), random()).into()).into();
        let (root, uploads) = (root.to_owned(), Uploads::new());
        Ok(Self { prefix, contents, root, receipt, token, uploads, on_drop: OnDrop::Leave })
    }

    /// The caller holds a local lock that every run with this `receipt` takes.
    pub fn take(prefix: S3Path, root: &Path, receipt: PathBuf, contents: Contents) -> Result<Self> {
        let (url, mut claim) = (prefix.url(), Self::new(prefix, root, receipt, contents)?);
        // A listing comes first, since only its answer says why a bucket cannot be used.
        let mut names = claim.prefix.first_files(2).at(&url)?;
        if !names.is_empty() && claim.is_held().at(&url)? {
            if claim.has(&claim.contents.manifest).at(&url)? {
                claim.on_drop = OnDrop::Release;
            } else {
                claim.clear().at(&url)?;
                names = claim.prefix.first_files(2).at(&url)?;
            }
        }
        claim.require_empty(&names)?;
        if !claim.acquire()? {
            return Err(claim.busy());
        }
        // Another run may have come and gone since the first look.
        claim.require_empty(&claim.prefix.first_files(2).at(&url)?)?;
        claim.on_drop = OnDrop::ClearAndRelease;
        Ok(claim)
    }

    /// As `take`, for a run that changes the dataset under `prefix`. Dropping this claim removes only the claim.
    pub fn take_beside_manifest(
        prefix: S3Path,
        root: &Path,
        receipt: PathBuf,
        contents: Contents,
    ) -> Result<Self> {
        let mut claim = Self::new(prefix, root, receipt, contents)?;
        if claim.acquire()? {
            return Ok(claim);
        }
        Err(claim.refusal(format!(
            "another run is writing here, or was killed on another machine, so nothing was appended; run again \
             once it has ended or, if it is dead, delete {}",
            claim.prefix.join(CLAIM).url()
        )))
    }

    /// False if another run holds the claim.
    fn acquire(&mut self) -> Result<bool> {
        fs::write(&self.receipt, &self.token).at(&self.receipt)?;
        let created = self.prefix.join(CLAIM).create(self.token.clone()).at(self.prefix.url())?;
        self.on_drop = OnDrop::Release;
        if created {
            self.prefix.join(CLAIM).require_conditional_puts(self.token.clone()).at(self.prefix.url())?;
        }
        Ok(created)
    }

    pub fn require_held(&self) -> Result<()> {
        if self.is_held().at(self.prefix.url())? {
            return Ok(());
        }
        Err(self.refusal("this run's claim was removed while it wrote; nothing was published"))
    }

    /// The size of each object under the prefix, by its name.
    pub fn sizes(&self) -> Result<BTreeMap<String, u64>> {
        self.prefix.files().map(BTreeMap::from_iter).at(self.prefix.url())
    }

    pub fn remove(&self, names: &[String]) -> Result<()> {
        self.prefix.delete(names).at(self.prefix.url())
    }

    pub fn mark_success(&self) -> Result<()> {
        self.prefix.join(self.contents.success).put(Bytes::new()).at(self.prefix.url())
    }

    /// The entity tag of the manifest that is there.
    pub fn manifest_version(&self) -> Result<Option<String>> {
        let manifest = Object::open(&self.prefix.join(&self.contents.manifest)).at(self.prefix.url())?;
        Ok(manifest.version().map(str::to_owned))
    }

    /// Commits the local folder's manifest, unless the one that is there no longer has this version.
    pub fn replace_manifest(&mut self, version: Option<&str>) -> Result<()> {
        let (url, name) = (self.prefix.url(), self.contents.manifest.clone());
        let manifest = Bytes::from(fs::read(self.root.join(&name)).at(self.root.join(&name))?);
        let condition = PutMode::Update(UpdateVersion { e_tag: version.map(str::to_owned), version: None });
        self.on_drop = OnDrop::Leave;
        // An attempt whose answer was lost may have put it there.
        if let Err(error) = self.prefix.join(&name).put_as(condition, manifest.clone())
            && !self.holds(&name, &manifest).at(&url)?
        {
            if self.manifest_version()?.as_deref() == version {
                return Err(error).at(url);
            }
            self.on_drop = OnDrop::Release;
            return Err(
                self.refusal("another run changed the dataset first, so nothing was appended; run again")
            );
        }
        self.on_drop = OnDrop::Release;
        Ok(())
    }

    /// Whether a manifest was sent that may yet arrive.
    pub fn is_in_doubt(&self) -> bool {
        self.on_drop == OnDrop::Leave
    }

    /// Waits for the files that are on their way.
    pub fn finish_sending(&self, cancel: &AtomicBool) -> Result<()> {
        self.uploads.finish(cancel)
    }

    /// Gives up the files that are on their way. Others can be sent afterwards.
    pub fn stop_sending(&mut self) {
        std::mem::replace(&mut self.uploads, Uploads::new()).stop();
    }

    /// Moves a finished file of the local folder to the prefix, in the background.
    pub fn send(&self, name: &str, cancel: &AtomicBool) -> Result<()> {
        self.uploads.start(self.root.join(name), self.prefix.join(name), cancel)
    }

    /// Moves all that is left in the local folder, but for the two files that `commit` writes.
    pub fn flush(&self, cancel: &AtomicBool) -> Result<()> {
        self.uploads.finish(cancel)?;
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            let path = self.root.join(&folder);
            for entry in fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>).at(&path)? {
                let name = format!("{folder}{}", entry.file_name().display());
                if entry.path().is_dir() {
                    folders.push(name + "/");
                } else if name != self.contents.success && name != self.contents.manifest {
                    self.send(&name, cancel)?;
                }
            }
        }
        self.uploads.finish(cancel)
    }

    pub fn commit(mut self) -> Result<()> {
        let (url, never, manifest) =
            (self.prefix.url(), AtomicBool::new(false), self.root.join(&self.contents.manifest));
        let manifest = fs::read(&manifest).at(&manifest)?;
        self.flush(&never)?;
        self.require_held()?;
        self.send(self.contents.success, &never)?;
        self.uploads.finish(&never)?;
        self.on_drop = OnDrop::Leave;
        if !self.prefix.join(&self.contents.manifest).create(manifest.into()).at(&url)? {
            return Err(self.refusal("another program wrote a manifest here during this run"));
        }
        self.on_drop = OnDrop::Release;
        Ok(())
    }

    fn require_empty(&self, names: &[(String, u64)]) -> Result<()> {
        let url = self.prefix.url();
        let Some((name, _)) = names.iter().find(|(name, _)| name != CLAIM) else { return Ok(()) };
        Err(if self.has(&self.contents.manifest).at(&url)? {
            self.refusal(
                "already holds a dataset, which object storage cannot replace at once; choose another --out",
            )
        } else if self.has(CLAIM).at(&url)? && !self.is_held().at(&url)? {
            self.busy()
        } else {
            self.refusal(format!("is not empty (it holds {name}); choose another --out"))
        })
    }

    fn busy(&self) -> Error {
        self.refusal(
            "another run is writing here, or was killed on another machine; wait for it, choose another --out \
             or, if it is dead, delete everything under this prefix",
        )
    }

    fn refusal(&self, message: impl ToString) -> Error {
        Error::dataset(self.prefix.url(), message)
    }

    fn has(&self, name: &str) -> io::Result<bool> {
        Ok(if_found(Object::open(&self.prefix.join(name)))?.is_some())
    }

    fn holds(&self, name: &str, content: &[u8]) -> io::Result<bool> {
        match if_found(Object::open(&self.prefix.join(name)))? {
            Some(object) if object.size() == content.len() as u64 => {
                Ok(object.read(0..object.size())? == content)
            }
            _ => Ok(false),
        }
    }

    fn is_held(&self) -> io::Result<bool> {
        self.holds(CLAIM, &self.token)
    }

    /// Removes what a run writes, the `_SUCCESS` file first.
    fn clear(&self) -> io::Result<()> {
        let is_ours =
            |name: &String| self.contents.entries.iter().any(|entry| Path::new(name).starts_with(entry));
        let names: Vec<_> = self.prefix.files()?.into_iter().map(|(name, _)| name).filter(is_ours).collect();
        let (first, rest): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| name == self.contents.success);
        self.prefix.delete(&first).and_then(|()| self.prefix.delete(&rest))
    }

    fn release(&self) -> io::Result<()> {
        if self.is_held()? {
            if self.on_drop == OnDrop::ClearAndRelease {
                self.clear()?;
            }
            self.prefix.delete(&[CLAIM.to_owned()])?;
        }
        fs::remove_file(&self.receipt)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.uploads.stop();
        if self.on_drop != OnDrop::Leave {
            // What cannot be removed now is removed by the next run, which finds the receipt.
            let _ = self.release();
        }
    }
}
