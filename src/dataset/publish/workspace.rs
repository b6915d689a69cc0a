//! The hidden folder of one run: its lock, the renames that publish from it, and their undoing.
//!
//! A failed run and a killed one are cleared by the same code, which reads what happened from the disk alone
//! and may itself be interrupted at any point.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Published;
use super::target::Target;
use crate::error::{AtPath, Error, Result};
use crate::storage::fs::{self as disk, Lock};
use crate::storage::is_url;

/// The workspace's name inside the target, and the end of its name beside it.
pub(super) const NAME: &str = ".shardwright-staging";

const LOCK: &str = "lock";
const STAGED: &str = "new";
const SCRATCH: &str = "scratch";
/// The whole old folder, between the two renames that stand in for an exchange.
const OLD_FOLDER: &str = "old-folder";
/// The old entries, during a swap.
const OLD_ENTRIES: &str = "old-entries";
/// The staged names of a swap, in the order they move in, with NUL between them.
const PLAN: &str = "plan";
const DRAFT_PLAN: &str = "plan-draft";
/// Holds a folder for each run that has no lock.
const UNLOCKED: &str = "unlocked";
/// Shows that a run without a lock still owns the workspace.
const OWNER: &str = "owner";

pub(super) struct Workspace {
    path: PathBuf,
    target: PathBuf,
    lock: Option<File>,
    /// Set where the file system has no locks.
    unlocked: Option<Unlocked>,
}

/// Without locks, a later run takes the workspace over, as it must after a kill. Each run therefore writes to a
/// folder of its own, and one whose owner file is gone has been displaced.
struct Unlocked {
    cause: std::io::Error,
    folder: PathBuf,
}

impl Workspace {
    /// Beside the target where that works, so that a killed run leaves nothing in it.
    pub fn near(target: &Target) -> Result<Self> {
        let Some((parent, beside)) = target.path.parent().zip(beside(&target.path)) else {
            return Self::inside(target);
        };
        let exists = disk::exists(&target.path)?;
        if exists && (disk::exists(&target.path.join(NAME))? || !disk::same_mount(parent, &target.path)) {
            return Self::inside(target);
        }
        // Files must then be made in the target to get its permissions. A workspace beside it may still be in use.
        if exists && !disk::CAN_COPY_ACCESS && !disk::exists(&beside)? {
            return Self::inside(target);
        }
        match Self::claim(beside, target) {
            Err(Error::Io { error, .. })
                if exists
                    && matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                    ) =>
            {
                Self::inside(target)
            }
            claimed => claimed,
        }
    }

    pub fn inside(target: &Target) -> Result<Self> {
        Self::claim(target.path.join(NAME), target)
    }

    fn claim(path: PathBuf, target: &Target) -> Result<Self> {
        let (file, cause) = lock(&path, target)?;
        let mut workspace = Self { path, target: target.path.clone(), lock: Some(file), unlocked: None };
        workspace.clear()?;
        if let Some(cause) = cause {
            let runs = workspace.path.join(UNLOCKED);
            let folder = fs::create_dir(&runs).and_then(|()| tempfile::tempdir_in(&runs)).at(&runs)?.keep();
            disk::write(&folder.join(OWNER), b"")?;
            workspace.unlocked = Some(Unlocked { cause, folder });
        }
        Ok(workspace)
    }

    /// Why the workspace is not locked, if it is not.
    pub fn lack_of_lock(&self) -> Option<&std::io::Error> {
        self.unlocked.as_ref().map(|unlocked| &unlocked.cause)
    }

    pub fn is_displaced(&self) -> bool {
        self.unlocked.as_ref().is_some_and(|unlocked| !unlocked.folder.join(OWNER).exists())
    }

    fn own_folder(&self) -> &Path {
        self.unlocked.as_ref().map_or(&self.path, |unlocked| &unlocked.folder)
    }

    /// Where the run writes what it is to publish.
    pub fn draft(&self) -> PathBuf {
        self.own_folder().join(STAGED)
    }

    /// Makes what the run has written durable, in the place from which it is published.
    pub fn stage_draft(&self) -> Result<()> {
        disk::sync_tree(&self.draft())?;
        if self.unlocked.is_some() { disk::rename(&self.draft(), &self.staged()) } else { Ok(()) }
    }

    pub fn is_inside(&self) -> bool {
        self.path.starts_with(&self.target)
    }

    pub fn staged(&self) -> PathBuf {
        self.path.join(STAGED)
    }

    pub fn scratch(&self) -> PathBuf {
        self.own_folder().join(SCRATCH)
    }

    /// Publishes where there is no folder yet.
    pub fn move_whole(&self) -> Result<Published> {
        disk::rename(&self.staged(), &self.target)?;
        Ok(Published::synced(self.sync_parent()))
    }

    /// Publishes in place of the whole folder.
    pub fn exchange_whole(&self) -> Result<Published> {
        if disk::exchange(&self.staged(), &self.target)? {
            return Ok(Published::synced(self.sync_parent()));
        }
        disk::rename(&self.target, &self.path.join(OLD_FOLDER))?;
        self.move_whole()
    }

    /// Publishes into the folder, replacing the staged names and `also_remove`. The move of `last` commits.
    pub fn swap_entries(&self, also_remove: &[&str], last: &str) -> Result<Published> {
        let (staged, old) = (self.staged(), self.path.join(OLD_ENTRIES));
        let mut incoming = disk::names(&staged)?;
        incoming.sort_by_key(|name| name == last);
        let Some((commit, others)) = incoming.split_last().filter(|(commit, _)| *commit == last) else {
            return Err(Error::Internal(format!("{last} was not staged")));
        };
        fs::create_dir(&old).at(&old)?;
        disk::write(&self.path.join(DRAFT_PLAN), incoming.join("\0".as_ref()).as_encoded_bytes())?;
        disk::rename(&self.path.join(DRAFT_PLAN), &self.path.join(PLAN))?;
        disk::sync(&self.path)?;
        self.sync_parent()?;

        for name in incoming.iter().rev().cloned().chain(also_remove.iter().map(OsString::from)) {
            move_if_free(&self.target, &old, &name)?;
        }
        disk::sync(&self.target)?;
        for name in others {
            disk::rename(&staged.join(name), &self.target.join(name))?;
        }
        // A power cut must not keep the commit and lose what came before it.
        disk::sync(&self.target)?;
        disk::rename(&staged.join(commit), &self.target.join(commit))?;
        Ok(Published::synced(disk::sync(&self.target)))
    }

    /// Undoes an unfinished publication, and removes everything but the lock.
    fn clear(&self) -> Result<()> {
        let (old_folder, plan) = (self.path.join(OLD_FOLDER), self.path.join(PLAN));
        if disk::exists(&old_folder)? && disk::exists(&self.staged())? && !disk::exists(&self.target)? {
            disk::rename(&old_folder, &self.target)?;
            self.sync_parent()?;
        }
        if disk::exists(&plan)? {
            let names = fs::read(&plan).at(&plan)?;
            let names = names.split(|&byte| byte == 0).map(disk::name_from_bytes);
            self.undo_swap(&names.collect::<Vec<_>>())?;
            // The plan reads missing staged entries as moved, so it must be gone before they are.
            disk::remove(&plan)?;
            disk::sync(&self.path)?;
        }
        [STAGED, OLD_FOLDER, OLD_ENTRIES, DRAFT_PLAN, SCRATCH, UNLOCKED]
            .iter()
            .try_for_each(|name| disk::remove(&self.path.join(name)))
    }

    fn undo_swap(&self, incoming: &[OsString]) -> Result<()> {
        let (staged, old) = (self.staged(), self.path.join(OLD_ENTRIES));
        let Some(commit) = incoming.last() else { return Ok(()) };
        if !disk::exists(&staged.join(commit))? || !disk::exists(&self.target)? {
            return Ok(());
        }
        for name in incoming {
            move_if_free(&self.target, &staged, name)?;
        }
        let mut outgoing = disk::names(&old)?;
        outgoing.sort_by_key(|name| name == commit);
        for name in &outgoing {
            move_if_free(&old, &self.target, name)?;
        }
        disk::sync(&self.target)
    }

    fn sync_parent(&self) -> Result<()> {
        self.path.parent().map_or(Ok(()), disk::sync)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.is_displaced() {
            let _ = disk::remove(self.own_folder());
            return;
        }
        // What cannot be cleared now is cleared by the next run.
        if self.clear().is_ok() && disk::remove(&self.path.join(LOCK)).is_ok() {
            // NFS keeps a stand-in for a deleted file while it is open.
            self.lock = None;
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// The workspace beside a folder, which the root of a file system cannot have.
fn beside(folder: &Path) -> Option<PathBuf> {
    let (name, mut hidden) = (folder.file_name()?, OsString::from("."));
    // File names end at 255 bytes.
    if name.len() > 200 {
        hidden.push(blake3::hash(name.as_encoded_bytes()).to_hex().as_str());
    } else {
        hidden.push(name);
    }
    hidden.push(NAME);
    Some(folder.with_file_name(hidden))
}

/// Reads from an open dataset. Where no exchange can publish an append, the files are away for a moment, so a
/// failed read waits for the renames to end and is repeated.
pub(crate) fn outlasting_swap<T>(folder: &Path, read: impl Fn() -> Result<T>) -> Result<T> {
    const PAUSE: Duration = Duration::from_millis(10);
    const MOST_PAUSES: usize = 500;
    let outcome = read();
    if outcome.is_ok() || is_url(folder) {
        return outcome;
    }
    let real = disk::canonical(folder).unwrap_or_else(|_| folder.to_owned());
    let workspaces = [Some(real.join(NAME)), beside(&real)];
    let is_swapping =
        || workspaces.iter().flatten().any(|it| it.join(PLAN).exists() || it.join(OLD_FOLDER).exists());
    (0..MOST_PAUSES).take_while(|_| is_swapping()).for_each(|_| std::thread::sleep(PAUSE));
    read()
}

/// Moves `name` from one folder to another, if the first has it and the second does not.
fn move_if_free(from: &Path, to: &Path, name: &OsString) -> Result<()> {
    let (from, to) = (from.join(name), to.join(name));
    if disk::exists(&from)? && !disk::exists(&to)? { disk::rename(&from, &to) } else { Ok(()) }
}

/// Creates the workspace and takes its lock, which the system releases when the process ends.
/// Where there are no locks, the cause comes with the file.
fn lock(workspace: &Path, target: &Target) -> Result<(File, Option<std::io::Error>)> {
    let path = workspace.join(LOCK);
    // A run that is ending removes the file and its folder, perhaps between any two of these calls.
    for _ in 0..100 {
        match fs::create_dir(workspace) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).at(&target.given),
            _ if workspace.is_symlink() => {
                return Err(Error::dataset(workspace, "is a link, where output is staged; remove it"));
            }
            _ => {}
        }
        let file = match disk::open_lock_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened.at(&path)?,
        };
        match disk::try_lock(&file) {
            Lock::HeldByAnother => break,
            Lock::Unavailable(cause) => return Ok((file, Some(cause))),
            Lock::Taken => {}
        }
        if disk::is_same_file(&file, &path).at(&path)? {
            return Ok((file, None));
        }
    }
    Err(target.busy())
}
