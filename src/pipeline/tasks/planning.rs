//! `plan`: from a recipe to a work folder that workers can start on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::mem::take;
use std::path::{Path, PathBuf};

use super::earlier_scans::keep_earlier_scans;
use super::fingerprints::list_tasks;
use super::graph::{GRAPH, Graph, GraphSummary, Stage, Task};
use super::schedule::{PlanHeading, Schedule, TOKENIZERS, release};
use super::slices::{InputNotes, slices, task_size, watch, watch_all};
use super::store::TASKS;
use super::{MARK, Tasks, direct};
use crate::dataset::publish::Staging;
use crate::dataset::{FolderLayout, MANIFEST};
use crate::engine::Plan;
use crate::error::AtPath;
use crate::pipeline::RunOptions;
use crate::pipeline::resolve::{Resolved, resolve_job};
use crate::pipeline::watched::{locate, side_files};
use crate::recipe::Recipe;
use crate::storage::Folder;
use crate::storage::fs::canonical_or_absolute;
use crate::{Error, Result};

/// The files that a plan saves beside `plan.json`, by their paths in the work folder.
type PlanFiles = BTreeMap<String, Vec<u8>>;

impl Tasks {
    /// Also returns the staging folder of the output, unless workers upload the dataset's files themselves.
    pub(super) fn plan_and_stage(
        recipe: &Recipe,
        out: &Path,
        options: &RunOptions,
    ) -> Result<(Self, Option<Staging>)> {
        if options.append {
            return Err(Error::usage("an append does not run as tasks; use compile --append"));
        }
        let work = options.work.clone().map_or_else(|| beside(out), Ok)?;
        let work = match Folder::at(&work)? {
            Folder::Local(path) => std::path::absolute(&path).at(path)?,
            Folder::Remote(prefix) => prefix.url().into(),
        };
        let (mut tasks, files) = Self::lay_out(recipe, out, work, options)?;
        tasks.check_work_folder()?;
        let is_published = tasks.has_published()?;
        tasks.schedule.uploads = tasks.can_upload(is_published)?;
        let staging = tasks.stage_output(out, options)?;
        if let Some(claim) = tasks.claim().filter(|_| !is_published) {
            claim.take()?;
        }
        tasks.schedule.published =
            PlanHeading::read(&tasks.work)?.and_then(|heading| heading.published).filter(|_| is_published);
        tasks.save(&files)?;
        Ok((tasks, staging))
    }

    /// Resolves the recipe, divides its inputs and lists its tasks. It writes nothing.
    fn lay_out(
        recipe: &Recipe,
        out: &Path,
        path: PathBuf,
        options: &RunOptions,
    ) -> Result<(Self, PlanFiles)> {
        let (Resolved { plan, sources, remarks, .. }, inputs) =
            options.monitor(|monitor| resolve_job(recipe, monitor, |_, sources| watch_all(sources)))?;
        options.warn_early(&remarks.warnings)?;
        let task_size = task_size(&inputs, options.task_size)?;
        // Only a task that reads a split from its start knows where the limit falls.
        let slices =
            slices(&sources, inputs, if plan.recipe.select.limit.is_some() { u64::MAX } else { task_size })?;
        let (is_direct, (tokenizers, mut files)) = (direct::suits(&plan), copy_tokenizers(&plan)?);
        let mut recipe = plan.recipe;
        let patterns = recipe.inputs.splits.iter_mut().map(|(name, patterns)| (name.clone(), take(patterns)));
        let notes = InputNotes { patterns: patterns.collect(), remarks };
        let folder = std::env::current_dir().at("the current folder")?;
        let mut schedule = Schedule {
            release: release(),
            out: locate(&folder, out.to_str().ok_or_else(|| Error::usage("--out is not UTF-8; rename it"))?),
            folder,
            uploads: false,
            overwrite: options.overwrite,
            strict: options.strict,
            task_size,
            thresholds: options.thresholds,
            side_files: side_files(&recipe).map(|path| watch(&path)).collect::<Result<_>>()?,
            recipe,
            requested: sources.requested,
            tokenizers,
            graph: GraphSummary::default(),
            published: None,
        };
        let (work, mut tasks) = (Folder::at(&path)?, list_tasks(&schedule, &notes, &slices, is_direct)?);
        // A plan that is missing, damaged or of another build has nothing to keep.
        let earlier = Self::open(&path).ok();
        if let Some(earlier) = earlier.as_ref().filter(|_| is_direct) {
            keep_earlier_scans(&mut tasks, earlier, may_upload(&work, &schedule)?.then_some(&schedule.out))?;
        }
        let notices = earlier.map(|earlier| notices(&earlier, &tasks, &schedule)).unwrap_or_default();
        let (graph, content) = Graph::new(&work, &notes, slices, tasks, is_direct)?;
        files.insert(format!("{GRAPH}/{}", graph.file_name()), content);
        schedule.graph = graph.summary.clone();
        Ok((Self { path, work, schedule, graph, notices }, files))
    }

    fn check_work_folder(&self) -> Result<()> {
        let (work, out) = (&self.path, Path::new(&self.schedule.out));
        if work.starts_with(out) || out.starts_with(work) {
            return Err(Error::usage("--work and --out must not lie one inside the other"));
        }
        if let Some(input) = self.locations()?.iter().find(|input| Path::new(input).starts_with(work)) {
            return Err(Error::usage(format!("--work holds the input {input}; choose another folder")));
        }
        // A listing comes first, since only its answer says why a bucket cannot be used.
        if self.work.is_empty()?
            || self.work.version(MARK)?.is_some()
            || PlanHeading::read(&self.work)?.is_some()
        {
            return Ok(());
        }
        Err(Error::dataset(work, "is not empty and holds no plan; choose another --work"))
    }

    /// An output that holds another job's dataset is left to staging, which refuses it or compares with it.
    fn can_upload(&self, is_published: bool) -> Result<bool> {
        let out = Folder::at(self.schedule.out.as_ref())?;
        Ok(may_upload(&self.work, &self.schedule)?
            && (is_published || out.version(&FolderLayout::Partitioned.meta(MANIFEST))?.is_none()))
    }

    /// Saves the plan, and removes what an earlier one has left that this one has no use for.
    fn save(&self, files: &PlanFiles) -> Result<()> {
        self.work.mark(MARK)?;
        files.iter().try_for_each(|(name, content)| self.work.write(name, content, TASKS))?;
        self.schedule.save(&self.work)?;
        let keys = keys(self.graph.all()?);
        self.work.inner(TASKS).retain(|name| keys.contains(name))?;
        self.work.inner(GRAPH).retain(|name| name == self.graph.file_name())
    }
}

fn keys<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> HashSet<&'a str> {
    tasks.into_iter().map(|task| task.key.as_str()).collect()
}

/// What a new plan means for the work of the `earlier` one.
fn notices(earlier: &Tasks, tasks: &[Task], schedule: &Schedule) -> Vec<String> {
    let keys = keys(tasks);
    let mut dropped = earlier.graph.tasks(Stage::Scan).unwrap_or_default();
    dropped.retain(|scan| !keys.contains(scan.key.as_str()));
    let receipts = earlier.work.concurrency().map(&dropped, |scan| earlier.folder(scan).receipt());
    let done = receipts.unwrap_or_default().iter().flatten().count();
    let deleted =
        format!("this plan has no use for {done} of the finished scan tasks, and deleted their results");
    let mut notices = Vec::from_iter((done > 0).then_some(deleted));
    let is_due =
        |task: &&Task| task.stage == Stage::Copy && !matches!(earlier.folder(task).receipt(), Ok(Some(_)));
    let outputs: BTreeSet<&str> = tasks.iter().filter(is_due).filter_map(Task::earlier_output).collect();
    for output in outputs.into_iter().filter(|output| *output != schedule.out) {
        notices.push(format!("the copy stage reads {output}; keep that until the stage is done"));
    }
    let is_abandoned = |output: &&str| *output != schedule.out && earlier.schedule.published.is_none();
    if let Some(output) = earlier.upload_to().filter(is_abandoned) {
        notices.push(format!("the earlier plan left {output} unfinished; delete it once this job is linked"));
    }
    notices
}

/// Whether work and output are both in object storage, and no dataset there is to be replaced.
fn may_upload(work: &Folder, schedule: &Schedule) -> Result<bool> {
    let out = Folder::at(schedule.out.as_ref())?;
    Ok(matches!((work, out), (Folder::Remote(_), Folder::Remote(_))) && !schedule.overwrite)
}

/// The checksum of each tokenizer that is not built in, and the copies that those checksums name.
fn copy_tokenizers(plan: &Plan) -> Result<(BTreeMap<String, String>, PlanFiles)> {
    let (mut checksums, mut copies) = (BTreeMap::new(), PlanFiles::new());
    for (name, files) in &plan.tokenizers.files {
        let copy = postcard::to_stdvec(&**files).map_err(|error| Error::Internal(error.to_string()))?;
        let checksum = blake3::hash(&copy).to_hex().to_string();
        copies.insert(format!("{TOKENIZERS}/{checksum}"), copy);
        checksums.insert(name.clone(), checksum);
    }
    Ok((checksums, copies))
}

/// The work folder of a run that names none.
fn beside(out: &Path) -> Result<PathBuf> {
    let path = match Folder::at(out)? {
        Folder::Local(_) => Some(canonical_or_absolute(out).at(out)?),
        Folder::Remote(prefix) => (!prefix.name().is_empty()).then(|| prefix.url().into()),
    };
    let beside = path.and_then(|path| {
        let hidden: OsString = [".".as_ref(), path.file_name()?, MARK.as_ref()].into_iter().collect();
        Some(path.with_file_name(hidden))
    });
    beside.ok_or_else(|| {
        Error::usage("there is no folder beside this --out to keep tasks in; name one with --work")
    })
}
