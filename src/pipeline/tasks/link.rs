//! Publishing the results of all tasks as one dataset, and `compile --resume`.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;

use super::Tasks;
use super::graph::{Stage, Task};
use super::merge::MergeRecord;
use super::repeats::MatchRecord;
use super::results::Results;
use super::scan::ScanRecord;
use super::schedule::{PlanHeading, Publication, Schedule};
use super::shards::RowsRecord;
use crate::dataset::manifest::Manifest;
use crate::dataset::publish::Staging;
use crate::dataset::{CARD, FolderLayout, MANIFEST, REJECTS, remote_contents};
use crate::error::AtPath;
use crate::pipeline::RunOptions;
use crate::pipeline::job::{check_rejects_path, publish};
use crate::pipeline::stream::repeats::Compared;
use crate::pipeline::write::bucket_writer::WrittenShards;
use crate::pipeline::write::meta::write_manifest;
use crate::recipe::Recipe;
use crate::shard::digest;
use crate::storage::{ArchiveScope, Folder, S3Path, SharedClaim};
use crate::{Dataset, Error, Result};

impl Tasks {
    /// Publishes the dataset, or names the tasks that are missing. Linking twice does no harm.
    pub fn link(&self, options: &RunOptions) -> Result<Dataset> {
        let out = Path::new(&self.schedule.out);
        let options = &RunOptions { strict: options.strict || self.schedule.strict, ..options.clone() };
        self.refuse_to_undo_appends(out)?;
        match self.left_by_clearing_up(out, options)? {
            Some(dataset) => Ok(dataset),
            None => self.publish(out, self.stage_output(out, options)?, options),
        }
    }

    /// A plan's `--overwrite` was meant for the dataset that came before it.
    fn refuse_to_undo_appends(&self, out: &Path) -> Result<()> {
        let was_linked = PlanHeading::read(&self.work)?.is_some_and(|heading| heading.published.is_some());
        if was_linked && Dataset::open(out).is_ok_and(|dataset| !dataset.manifest().appends.is_empty()) {
            let fault =
                "it was appended to after this job was linked; to replace it, run `plan --overwrite` again";
            return Err(Error::dataset(out, fault));
        }
        Ok(())
    }

    /// The claim under which workers upload the dataset's files, if they do.
    pub(super) fn claim(&self) -> Option<SharedClaim> {
        let Folder::Remote(work) = &self.work else { return None };
        let out = S3Path::parse(&self.schedule.out).ok().filter(|_| self.schedule.uploads)?;
        Some(SharedClaim::new(out, remote_contents(), work, &self.graph.summary.job))
    }

    /// None if workers upload the dataset's files, since then there is nothing to stage.
    pub(super) fn stage_output(&self, out: &Path, options: &RunOptions) -> Result<Option<Staging>> {
        let inputs = self.locations()?;
        check_rejects_path(out, &inputs, options)?;
        if self.schedule.uploads {
            return Ok(None);
        }
        let overwrite = options.overwrite || self.schedule.overwrite;
        // A run can be killed between publishing and ending, and is then run again.
        let staging = if self.has_published()? {
            Staging::begin_again(out, &inputs)
        } else if options.resume && !overwrite && self.may_have_made(out)? {
            Staging::begin_comparing(out, &inputs)
        } else {
            Staging::begin(out, overwrite, &inputs)
        }?;
        options.warn_early(staging.warning().as_slice())?;
        Ok(Some(staging))
    }

    fn publication(&self, dataset: &Path) -> Result<Publication> {
        let manifest = digest(&dataset.join(FolderLayout::Partitioned.meta(MANIFEST)))?.checksum;
        Ok(Publication { job: self.graph.summary.job.clone(), manifest })
    }

    /// Whether the plan notes that this job has published the dataset that is in its output.
    pub(super) fn has_published(&self) -> Result<bool> {
        let noted = PlanHeading::read(&self.work)?.and_then(|heading| heading.published);
        Ok(noted.is_some_and(|noted| {
            self.publication(self.schedule.out.as_ref()).is_ok_and(|found| found == noted)
        }))
    }

    /// Whether `out` holds a whole dataset of this recipe and of inputs of these sizes, as it does when a run
    /// was killed after it had cleared its plan away.
    fn may_have_made(&self, out: &Path) -> Result<bool> {
        let Ok(dataset) = Dataset::open(out) else { return Ok(false) };
        let planned =
            self.graph.sources()?.into_iter().map(|source| (&source.file.path, source.file.stamp.bytes));
        let mut recipe = dataset.recipe().clone();
        recipe.inputs.splits.values_mut().for_each(Vec::clear);
        Ok(recipe == self.schedule.recipe
            && dataset.manifest().sources.iter().map(|source| (&source.path, source.bytes)).eq(planned)
            && dataset.verify().is_ok())
    }

    /// The dataset, if this job has published it whole and its results have since been cleared away.
    fn left_by_clearing_up(&self, out: &Path, options: &RunOptions) -> Result<Option<Dataset>> {
        if !self.has_published()?
            || self.graph.is_saved()? && Results::of_whole_job(self)?.missing(self.graph.all()?)?.is_empty()
        {
            return Ok(None);
        }
        let dataset = Dataset::open(out)?;
        options.refuse_if_strict(&dataset.manifest().warnings)?;
        Ok(dataset.verify().is_ok().then_some(dataset))
    }

    fn publish(&self, out: &Path, staging: Option<Staging>, options: &RunOptions) -> Result<Dataset> {
        self.check_inputs()?;
        let results = &Results::of_whole_job(self)?;
        results.require("linking", results.missing(self.graph.all()?)?)?;
        let merge = self.graph.task(Stage::Merge, 0)?;
        let mut manifest = results.record::<MergeRecord>(merge)?.manifest;
        options.refuse_if_strict(&manifest.warnings)?;
        let mut writers = self.graph.shard_writers()?;
        add_shards(&mut manifest, &writers, results)?;
        let matches = self.graph.tasks(Stage::Match)?;
        for MatchRecord { keys, .. } in results.map(&matches, |task| results.record(task))? {
            Compared::new(keys, &self.schedule.recipe).add_to(&mut manifest);
        }
        self.copy_rejects(merge, options)?;
        options.check()?;
        if let Some(staging) = staging {
            writers.extend(matches.into_iter().chain([merge]));
            results.map(&writers, |task| {
                let Some(receipt) = results.receipt(task)? else { return Ok(()) };
                receipt.copy_dataset_files(&self.folder(task).done, staging.root(), || options.check())
            })?;
            self.seal(staging.root(), &mut manifest)?;
            publish(staging, options)?;
        } else if let Some(claim) = self.claim() {
            let last_files = tempfile::tempdir().at(std::env::temp_dir())?;
            self.seal(last_files.path(), &mut manifest)?;
            claim.commit(
                last_files.path(),
                &strays(&manifest, results),
                &[CARD.to_owned()],
                &options.cancel,
            )?;
            options.warn_after_publishing("its claim was not removed", claim.release());
        }
        Ok(Dataset::new(out, options.layout, manifest))
    }

    /// Writes the manifest and the last files to `root`, and notes in the plan that they are this job's.
    fn seal(&self, root: &Path, manifest: &mut Manifest) -> Result<()> {
        write_manifest(root, FolderLayout::Partitioned, manifest)?;
        Schedule { published: Some(self.publication(root)?), ..self.schedule.clone() }.save(&self.work)
    }

    fn copy_rejects(&self, merge: &Task, options: &RunOptions) -> Result<()> {
        let Some(copy) = &options.rejects else { return Ok(()) };
        let folder = self.claim().map_or_else(|| self.folder(merge).done, |claim| claim.folder());
        let list = folder.open(&options.layout.meta(REJECTS))?;
        fs::File::create(copy)
            .and_then(|mut file| io::copy(&mut list.stream(0..list.size()), &mut file))
            .map(drop)
            .at(copy)
    }
}

/// Lists the shards of these tasks in the manifest, with the figures of their rows.
fn add_shards(manifest: &mut Manifest, writers: &[&Task], results: &Results<'_>) -> Result<()> {
    let records = results.map(writers, |task| match task.stage {
        Stage::Scan => Ok(results.record::<ScanRecord>(task)?.rows),
        _ => results.record::<RowsRecord>(task),
    })?;
    let splits = results.splits()?;
    let mut written: Vec<WrittenShards> = splits.iter().map(|_| WrittenShards::default()).collect();
    writers.iter().zip(records).for_each(|(task, record)| written[task.split].merge(record.written));
    for (split, WrittenShards { mut shards, rows, .. }) in splits.iter().zip(written) {
        shards.sort_by_key(|shard| shard.bucket);
        manifest.shards.extend(shards);
        manifest.splits.entry(split.name.clone()).or_default().buckets = rows.buckets();
    }
    Ok(())
}

/// What the tasks of earlier plans have uploaded, and this dataset has no use for.
fn strays(manifest: &Manifest, results: &Results<'_>) -> Vec<String> {
    let listed: HashSet<&String> = manifest.all_files().map(|file| &file.path).collect();
    let own_name = FolderLayout::Partitioned.meta(MANIFEST);
    let uploaded = results.uploaded.iter().flat_map(|versions| versions.keys());
    uploaded.filter(|name| !listed.contains(name) && **name != own_name).cloned().collect()
}

/// Compiles by way of tasks, taking over those that an earlier run has finished.
pub(in crate::pipeline) fn resume(recipe: &Recipe, out: &Path, options: &RunOptions) -> Result<Dataset> {
    // The tasks use the archives that the plan has unpacked.
    let _archives = ArchiveScope::default();
    let (tasks, staging) = Tasks::plan_and_stage(recipe, out, options)?;
    let dataset = match tasks.left_by_clearing_up(out, options)? {
        Some(dataset) => dataset,
        None => tasks.run_missing(None, options).and_then(|_| tasks.publish(out, staging, options))?,
    };
    tasks.clear_up(options);
    Ok(dataset)
}
