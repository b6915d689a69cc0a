//! Keeps the work of direct tasks when a file is added, or the output moves.
//!
//! Rows hold the number of their file, and shards are named after the number of their slice. A new file raises
//! both for all that follows it. Such a slice is not scanned again: the plan keeps its earlier `scan` task, and adds
//! an `encode` task that renumbers the rows. Shards that were uploaded lie under names that others may now take,
//! so a `copy` task first brings them into the work folder.

use std::collections::HashMap;
use std::mem::replace;

use super::Tasks;
use super::fingerprints::without_numbering;
use super::graph::{KeptShards, Stage, Task};
use super::store::{Receipt, are_unchanged};
use super::worker::Attempt;
use crate::storage::Folder;
use crate::{Error, Result};

/// The output that shards were uploaded to, or none for the work folder.
type ShardPlace<'a> = Option<&'a str>;

/// Where the `earlier` plan has scanned a slice of `tasks` under other numbers or for another output, takes that
/// task and adds those that bring its shards up to date. `upload_to` is the new output, if workers upload to it.
pub(super) fn keep_earlier_scans(
    tasks: &mut Vec<Task>,
    earlier: &Tasks,
    upload_to: Option<&str>,
) -> Result<()> {
    let scans = earlier.graph.tasks(Stage::Scan).unwrap_or_default();
    let scans: HashMap<&str, &Task> =
        scans.into_iter().map(|scan| (without_numbering(&scan.key), scan)).collect();
    let found = earlier.work.concurrency().map(tasks, |task| {
        let Some(&scan) = scans.get(without_numbering(&task.key)) else { return Ok(None) };
        let is_in_place = |output: ShardPlace<'_>| scan.key == task.key && output == upload_to;
        Ok(earlier.shards_to_move(scan, is_in_place)?.map(|output| (scan, output)))
    })?;
    let (mut copies, mut encodes) = (Vec::new(), Vec::new());
    for (task, found) in tasks.iter_mut().zip(found) {
        let Some((scan, output)) = found else { continue };
        let added = |stage: Stage, index: usize, key: &str, task: &Task| Task {
            stage,
            index,
            key: format!("{}-{key}", stage.name()),
            scan: task.index,
            divider: None,
            ..task.clone()
        };
        let uploaded = |output: &str| KeptShards::Uploaded { output: output.into(), copy: copies.len() };
        task.kept = Some(output.map_or(KeptShards::InWorkFolder, uploaded));
        let Task { key, first_source, shard_prefix, .. } = scan.clone();
        let wanted = replace(task, Task { key, first_source, shard_prefix, ..task.clone() });
        if task.copy().is_some() {
            copies.push(added(Stage::Copy, copies.len(), &scan.key, task));
        }
        encodes.push(added(Stage::Encode, encodes.len(), &wanted.key, &wanted));
    }
    let mut copies_by_prefix = HashMap::<&str, Vec<usize>>::new();
    for copy in copies.iter().filter(|copy| copy.earlier_output() == upload_to) {
        copies_by_prefix.entry(&copy.shard_prefix).or_default().push(copy.index);
    }
    let uploaders = tasks.iter_mut().filter(|task| task.stage == Stage::Scan && task.kept.is_none());
    for task in uploaders.chain(&mut encodes) {
        task.waits_for_copies = copies_by_prefix.get(&*task.shard_prefix).cloned().unwrap_or_default();
    }
    tasks.extend(copies.into_iter().chain(encodes));
    tasks.sort_by_key(|task| task.stage);
    Ok(())
}

/// Whether the shards that a receipt lists are in `output` as their task left them.
fn are_uploaded(receipt: &Receipt, output: &str) -> Result<bool> {
    let unreadable = |error| {
        let advice = "to do without them, plan with another --work";
        Error::dataset(output, format!("cannot read the shards of an earlier plan ({error}); {advice}"))
    };
    let folder = Folder::at(output.as_ref())?;
    are_unchanged(receipt.dataset_files(), |name| folder.version(name).map_err(unreadable))
}

impl Tasks {
    /// The output, if workers upload their shards to it.
    pub(super) fn upload_to(&self) -> Option<&str> {
        self.schedule.uploads.then_some(&self.schedule.out)
    }

    /// Where the shards of one of its `scan` tasks lie. None if they are not whole, or can stay as they are, which
    /// `is_in_place` tells.
    fn shards_to_move<'a>(
        &'a self,
        scan: &'a Task,
        is_in_place: impl Fn(ShardPlace<'_>) -> bool,
    ) -> Result<Option<ShardPlace<'a>>> {
        let output = if scan.kept.is_some() { scan.earlier_output() } else { self.upload_to() };
        if is_in_place(output) && scan.copy().is_none() {
            return Ok(None);
        }
        let folder = self.folder(scan);
        let Some(receipt) = folder.receipt()? else { return Ok(None) };
        let Some(output) = output.filter(|_| receipt.dataset_files().next().is_some()) else {
            return Ok(folder.is_intact()?.then_some(None));
        };
        let is_copied = scan.copy().is_some() && self.folder(self.graph.shard_holder(scan)?).is_intact()?;
        let is_moved = is_copied || are_uploaded(&receipt, output)? && !is_in_place(Some(output));
        Ok(is_moved.then_some(Some(output)))
    }
}

impl Attempt<'_> {
    /// The `copy` task. Returns the digest of the result whose shards it holds.
    pub fn copy_uploaded_shards(&self) -> Result<String> {
        let Some(output) = self.task.earlier_output() else {
            return Err(Error::Internal("a copy task was planned for shards that were not uploaded".into()));
        };
        let (scan, uploads) =
            (self.tasks.graph.task(Stage::Scan, self.task.scan)?, Folder::at(output.as_ref())?);
        let lost = || {
            let fault = "have been deleted or replaced; run `plan` again, which scans that slice anew";
            Error::dataset(output, format!("the shards that {} uploaded here {fault}", scan.name()))
        };
        let receipt = self.results.receipt(scan)?.ok_or_else(lost)?;
        let copied = receipt.copy_dataset_files(&uploads, self.folder, || self.options.check());
        // A change under the copy explains whatever else went wrong.
        if are_uploaded(&receipt, output)? { copied.map(|()| receipt.digest.clone()) } else { Err(lost()) }
    }
}
