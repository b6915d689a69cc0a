//! One compile as tasks that any scheduler can run, over a folder that its workers share.
//!
//! The steps are those of `compile`. Only the way that data travels between them differs.
//!
//! - The plan: `planning` makes it, from `slices`, `fingerprints` and `earlier_scans`. It is saved as a `schedule`
//!   and a `graph`.
//! - Results: `store` commits one, and `results` tells which still hold. Their data is in `spool` files of `packet`s.
//! - The stages, which a `worker` runs: `divide`, `repeats`, `scan` or `direct`, `merge`, `encode` or
//!   `renumber`, and `shards`.
//! - `link` publishes.

mod direct;
mod divide;
mod earlier_scans;
mod encode;
mod fingerprints;
mod graph;
mod link;
mod merge;
mod planning;
mod renumber;
mod repeats;
mod results;
mod scan;
mod schedule;
mod shards;
mod slices;
mod spool;
mod store;
#[cfg(test)]
mod tests;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use link::resume;
use serde::Serialize;

use super::watched::locate;
use super::{Progress, RunOptions};
use crate::recipe::Recipe;
use crate::storage::Folder;
use crate::{Error, Result};
use graph::{GRAPH, Graph, Stage, Task};
use results::Results;
use schedule::{PLAN, Schedule, TOKENIZERS};
use store::{TASKS, TaskFolder};
use worker::Worker;

/// Marks a work folder as ours to clear, before anything else is in it.
const MARK: &str = ".shardwright-tasks";

/// A compile that has been planned as tasks. They give the rows, ids and order that `compile` gives.
///
/// ```
/// use shardwright::{Recipe, RunOptions, Tasks};
///
/// # fn main() -> shardwright::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let out = folder.path().join("reviews");
/// let (recipe, options) = (Recipe::default().with_input("train", "examples/reviews_train.csv"), RunOptions::default());
/// let tasks = Tasks::plan(&recipe, &out, &options)?;
/// for stage in tasks.stages()? {
///     for index in stage.missing {
///         // On any machine, beside the other tasks of the stage.
///         Tasks::open(tasks.work())?.run(stage.name, index, &options)?;
///     }
/// }
/// assert_eq!(tasks.link(&options)?.splits(), ["train"]);
/// # Ok(())
/// # }
/// ```
pub struct Tasks {
    /// The path or URL of `work`.
    path: PathBuf,
    work: Folder,
    schedule: Schedule,
    graph: Graph,
    /// If it has just been planned: what the user should know of the plan that it replaces.
    pub(crate) notices: Vec<String>,
}

/// Tasks that can run side by side, once those of the stages before are done.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskStage {
    /// Such as `scan`.
    pub name: &'static str,
    /// How many tasks it has, numbered from 0.
    pub tasks: usize,
    /// The numbers of those that are not done.
    pub missing: Vec<usize>,
}

impl Tasks {
    /// Plans the job in `options.work`, a folder or `s3://` URL. Of an earlier plan there, results that still hold are kept.
    pub fn plan(recipe: &Recipe, out: impl AsRef<Path>, options: &RunOptions) -> Result<Self> {
        // Linking may be hours away, so whatever would stop it stops the plan.
        Self::plan_and_stage(recipe, out.as_ref(), options).map(|(tasks, _)| tasks)
    }

    /// Opens a job that has been planned. It takes as long for any number of tasks.
    pub fn open(work: impl AsRef<Path>) -> Result<Self> {
        let (path, work) = (work.as_ref().to_owned(), Folder::at(work.as_ref())?);
        let schedule = Schedule::load(&work, &path)?;
        Ok(Self {
            graph: Graph::open(&work, schedule.graph.clone()),
            path,
            work,
            schedule,
            notices: Vec::new(),
        })
    }

    /// The folder or URL that holds the plan and the results of its tasks.
    pub fn work(&self) -> &Path {
        &self.path
    }

    /// The stages that the job has, in order. It is an error if an input has changed since the plan.
    pub fn stages(&self) -> Result<Vec<TaskStage>> {
        self.check_inputs()?;
        let results = Results::of_whole_job(self)?;
        let describe = |stage: Stage| {
            let missing = results.missing(self.graph.tasks(stage)?)?.iter().map(|task| task.index).collect();
            Ok(TaskStage { name: stage.name(), tasks: self.graph.count(stage), missing })
        };
        self.graph.stages().map(describe).collect()
    }

    /// Runs one task unless it is done, and says whether it ran. Another worker may be running it too.
    pub fn run(&self, stage: &str, index: usize, options: &RunOptions) -> Result<bool> {
        let Some(found) = self.stage_named(stage)? else { return Ok(false) };
        let last = self.graph.count(found) - 1;
        if index > last {
            return Err(Error::usage(format!(
                "there is no task {stage}-{index}; the last is {stage}-{last}"
            )));
        }
        Worker::new(self).run(self.graph.task(found, index)?, options)
    }

    /// Runs here, one after another, the missing tasks of a stage or of all stages. Returns how many ran.
    pub fn run_missing(&self, stage: Option<&str>, options: &RunOptions) -> Result<usize> {
        let stages: Vec<Stage> = match stage {
            Some(name) => self.stage_named(name)?.into_iter().collect(),
            None => self.graph.stages().collect(),
        };
        let (mut worker, mut ran) = (Worker::new(self), 0);
        for stage in stages {
            let tasks = self.graph.tasks(stage)?;
            let weights = tasks.iter().map(|task| self.weight(task)).collect::<Result<Vec<_>>>()?;
            let (mut done, total) = (0, weights.iter().sum());
            for (task, weight) in tasks.into_iter().zip(weights) {
                let (outer, name) = (options.clone(), stage.name());
                outer.report(name, done, Some(total));
                let within =
                    move |at: Progress<'_>| outer.report(name, done + at.done.min(weight), Some(total));
                let options = RunOptions { progress: Some(Arc::new(within)), ..options.clone() };
                ran += usize::from(worker.run(task, &options)?);
                done += weight;
            }
        }
        Ok(ran)
    }

    /// None for `encode` where the job has no such tasks. Scripts may name that stage in any job.
    fn stage_named(&self, name: &str) -> Result<Option<Stage>> {
        let found = self.graph.stages().find(|stage| stage.name() == name);
        if found.is_some() || name == Stage::Encode.name() {
            return Ok(found);
        }
        let names: Vec<_> = self.graph.stages().map(Stage::name).collect();
        Err(Error::usage(format!("this job has no stage {name:?}; its stages are {}", names.join(", "))))
    }

    fn is_direct(&self) -> bool {
        self.graph.summary.is_direct
    }

    /// The bytes of input that a task stands for.
    fn weight(&self, task: &Task) -> Result<u64> {
        if task.slice.is_none() {
            return Ok(0);
        }
        let parts = |parts: usize| if task.stage == Stage::Divide { 1 } else { parts.max(1) as u64 };
        Ok(self
            .graph
            .slice(task)?
            .sources
            .iter()
            .map(|source| source.file.stamp.bytes / parts(source.parts))
            .sum())
    }

    fn folder(&self, task: &Task) -> TaskFolder {
        TaskFolder::new(&self.work, &task.key, self.claim().filter(|_| task.writes_final_files()))
    }

    fn locations(&self) -> Result<Vec<String>> {
        Ok(self
            .graph
            .sources()?
            .iter()
            .map(|source| locate(&self.schedule.folder, &source.file.path))
            .collect())
    }

    fn check_inputs(&self) -> Result<()> {
        let sources = self.graph.sources()?.into_iter().map(|source| &source.file);
        self.schedule.check(&sources.chain(&self.schedule.side_files).collect::<Vec<_>>())
    }

    /// Checks only the files that this task depends on directly.
    fn check_inputs_of(&self, task: &Task) -> Result<()> {
        match task.slice {
            Some(_) => self.schedule.check(&self.graph.slice(task)?.files()),
            None if task.stage == Stage::Merge => {
                self.schedule.check(&Vec::from_iter(&self.schedule.side_files))
            }
            None => Ok(()),
        }
    }

    /// Removes the work folder, and any shards that workers have uploaded for a dataset that was never published.
    pub fn remove(self) -> Result<()> {
        self.claim().map_or(Ok(()), |claim| claim.abandon())?;
        // On NFS and on Windows, a folder cannot be removed while a file in it is open.
        drop(self.graph);
        // Until the plan goes, it marks the folder as ours and tells what was published.
        [TASKS, GRAPH, TOKENIZERS, MARK, PLAN].into_iter().try_for_each(|name| self.work.remove(name))?;
        if let Folder::Local(path) = &self.work {
            // Whatever else it holds, such as a scheduler's logs, is the user's.
            let _ = std::fs::remove_dir(path);
        }
        Ok(())
    }

    /// Removes the work folder of a job that has been published, which a failure here does not undo.
    pub(crate) fn clear_up(self, options: &RunOptions) {
        options.warn_after_publishing("its work folder was not removed", self.remove());
    }
}
