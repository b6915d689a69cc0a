//! Keeps the work of direct tasks when a file is added, or the output moves.
//!
//! Rows hold the number of their file, and shards are named after the number of their slice. A new file raises
//! both for all that follows it. Such a slice is not scanned again: the plan keeps its earlier `scan` task, and adds
//! an `encode` task that renumbers the rows. Shards that were uploaded lie under names that others may now take,
//! so a `copy` task first brings them into the work folder.

use std::collections::HashMap;
use std::fs;
use std::mem::replace;
use std::path::Path;

use super::Tasks;
use super::fingerprints::without_numbering;
use super::graph::{KeptShards, Stage, Task};
use super::store::Receipt;
use super::worker::Attempt;
use crate::error::AtPath;
use crate::storage::Folder;
use crate::{Error, Result};

/// Where the plan in `work` has scanned a slice of `tasks` under other numbers or for another output, takes that
/// task and adds those that bring its shards up to date. `upload_to` is the new output, if workers upload to it.
pub(super) fn keep_earlier_scans(tasks: &mut Vec<Task>, work: &Path, upload_to: Option<&str>) -> Result<()> {
    // A plan that is missing, damaged or of another build has nothing to keep.
    let Ok(earlier) = Tasks::open(work) else { return Ok(()) };
    let scans = earlier.graph.tasks(Stage::Scan).unwrap_or_default();
    let scans: HashMap<&str, &Task> =
        scans.into_iter().map(|scan| (without_numbering(&scan.key), scan)).collect();
    let found = earlier.work.concurrency().map(tasks, |task| {
        let Some(&scan) = scans.get(without_numbering(&task.key)) else { return Ok(None) };
        let is_in_place = |output: Option<&str>| scan.key == task.key && output == upload_to;
        if scan.kept.is_none() && is_in_place(earlier.upload_to()) {
            return Ok(None);
        }
        Ok(match earlier.find_shards(scan)? {
            Some(KeptShards::InWorkFolder) if is_in_place(None) => None,
            shards => shards.map(|shards| (scan, shards)),
        })
    })?;
    let (mut copies, mut encodes) = (Vec::new(), Vec::new());
    for (task, found) in tasks.iter_mut().zip(found) {
        let Some((scan, mut shards)) = found else { continue };
        let added = |stage: Stage, index: usize, key: &str, task: &Task| Task {
            stage,
            index,
            key: format!("{}-{key}", stage.name()),
            scan: task.index,
            divider: None,
            ..task.clone()
        };
        if let KeptShards::Uploaded { copy, .. } = &mut shards {
            *copy = copies.len();
        }
        task.kept = Some(shards);
        let Task { key, first_source, shard_prefix, .. } = scan.clone();
        let wanted = replace(task, Task { key, first_source, shard_prefix, ..task.clone() });
        if task.copy().is_some() {
            copies.push(added(Stage::Copy, copies.len(), &scan.key, task));
        }
        encodes.push(added(Stage::Encode, encodes.len(), &wanted.key, &wanted));
    }
    tasks.extend(copies.into_iter().chain(encodes));
    tasks.sort_by_key(|task| task.stage);
    Ok(())
}

/// Whether the shards that a receipt lists are in `output` as their task left them.
fn are_uploaded(receipt: &Receipt, output: &Folder) -> Result<bool> {
    for (name, seen) in receipt.dataset_files() {
        if output.version(name)?.as_ref() != Some(seen) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Tasks {
    /// The output, if workers upload their shards to it.
    fn upload_to(&self) -> Option<&str> {
        self.schedule.uploads.then_some(&self.schedule.out)
    }

    /// Where the shards of one of its `scan` tasks lie. None if they are not whole.
    fn find_shards(&self, scan: &Task) -> Result<Option<KeptShards>> {
        let folder = self.folder(scan);
        let Some(receipt) = folder.receipt()? else { return Ok(None) };
        let output = match &scan.kept {
            None => self.upload_to().filter(|_| receipt.dataset_files().next().is_some()),
            Some(KeptShards::InWorkFolder) => None,
            Some(KeptShards::Uploaded { output, .. }) => Some(output.as_str()),
        };
        let Some(output) = output else { return Ok(folder.is_intact()?.then_some(KeptShards::InWorkFolder)) };
        let is_copied = scan.copy().is_some() && self.folder(self.graph.shard_holder(scan)?).is_intact()?;
        let is_whole = is_copied || are_uploaded(&receipt, &Folder::at(output.as_ref())?)?;
        Ok(is_whole.then(|| KeptShards::Uploaded { output: output.to_owned(), copy: 0 }))
    }
}

impl Attempt<'_> {
    /// The `copy` task. Returns the digest of the result whose shards it holds.
    pub fn copy_uploaded_shards(&self) -> Result<String> {
        let Some(KeptShards::Uploaded { output, .. }) = &self.task.kept else {
            return Err(Error::Internal("a copy task was planned for shards that were not uploaded".into()));
        };
        let (scan, uploads) =
            (self.tasks.graph.task(Stage::Scan, self.task.scan)?, Folder::at(output.as_ref())?);
        let lost = || {
            let fault = "have been deleted or replaced; run `plan` again, which scans that slice anew";
            Error::dataset(output, format!("the shards that {} uploaded here {fault}", scan.name()))
        };
        let receipt = self.results.receipt(scan)?.ok_or_else(lost)?;
        let copied = receipt.dataset_files().try_for_each(|(name, _)| {
            let to = self.folder.join(name);
            fs::create_dir_all(to.parent().unwrap_or(self.folder)).at(&to)?;
            self.options.check().and_then(|()| uploads.link_or_copy(name, &to))
        });
        // A change under the copy explains whatever else went wrong.
        if are_uploaded(&receipt, &uploads)? { copied.map(|()| receipt.digest.clone()) } else { Err(lost()) }
    }
}
