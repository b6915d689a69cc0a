//! Running tasks in this process.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Tasks;
use super::graph::{Stage, Task};
use super::results::Results;
use super::scan::STRETCH_MEMORY;
use super::slices::PlannedSource;
use crate::bucket::Lengths;
use crate::engine::{Plan, Scanner};
use crate::pipeline::budget::Demand;
use crate::pipeline::memory_monitor::MemoryMonitor;
use crate::pipeline::splits::Split;
use crate::pipeline::stream::passes::{Excluded, Passes};
use crate::pipeline::stream::sources::{InputFile, Sources};
use crate::pipeline::watched::locate;
use crate::pipeline::{Run, RunOptions};
use crate::read::FileSpan;
use crate::select::Benchmarks;
use crate::storage::ArchiveScope;
use crate::{Error, Result};

/// One run of one task.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub tasks: &'a Tasks,
    pub task: &'a Task,
    /// What it reads.
    pub results: &'a Results<'a>,
    /// Where it writes. It is on this machine.
    pub folder: &'a Path,
    /// Its part of a divided file.
    pub span: Option<FileSpan>,
    pub options: &'a RunOptions,
}

impl Attempt<'_> {
    pub fn split(&self) -> Result<Split> {
        Ok(self.results.splits()?.swap_remove(self.task.split))
    }

    /// The files of its slice, numbered from 0.
    pub fn sources(&self) -> Result<Sources> {
        let schedule = &self.tasks.schedule;
        let source = |PlannedSource { file, split, .. }: &PlannedSource| {
            let location = locate(&schedule.folder, &file.path);
            InputFile::new(file.path.clone(), split, location, Some(file.stamp.bytes), self.span)
        };
        let list = self.tasks.graph.slice(self.task)?.sources.iter().map(source).collect();
        Sources::of(&schedule.recipe, schedule.requested.clone(), list)
    }
}

/// Keeps the threads, the tokenizers and their caches from one task to the next.
pub(super) struct Worker<'a> {
    tasks: &'a Tasks,
    plan: Option<Arc<Plan>>,
    benchmarks: Option<Arc<Benchmarks>>,
    run: Option<Run>,
    /// Started with the first task that runs.
    memory: Option<MemoryMonitor>,
    scanners: Vec<Option<Scanner>>,
    _archives: ArchiveScope,
}

impl<'a> Worker<'a> {
    pub fn new(tasks: &'a Tasks) -> Self {
        let (plan, benchmarks, run, memory, scanners, _archives) = Default::default();
        Self { tasks, plan, benchmarks, run, memory, scanners, _archives }
    }

    /// Says whether the task had to be run.
    pub fn run(&mut self, task: &Task, options: &RunOptions) -> Result<bool> {
        let tasks = self.tasks;
        tasks.check_inputs_of(task)?;
        let results = &Results::new(tasks);
        // The shards of a published dataset are never uploaded again.
        if results.is_done(task)? || tasks.schedule.uploads && tasks.has_published()? {
            return Ok(false);
        }
        results.require_needs(task)?;
        let options = &RunOptions { strict: options.strict || tasks.schedule.strict, ..options.clone() };
        if self.memory.is_none() {
            self.memory = Some(MemoryMonitor::start(options)?);
        }
        if task.split == 0 && matches!(task.stage, Stage::Sketch | Stage::Measure | Stage::Scan) {
            self.load_benchmarks(options)?;
        }
        let attempt =
            Attempt { tasks, task, results, folder: Path::new(""), span: results.span(task)?, options };
        match task.stage {
            Stage::Divide => commit(attempt, |it| it.divide()),
            Stage::Sketch => self.on_threads(attempt, Self::sketch),
            Stage::Match => self.on_threads(attempt, |_, it, run| it.match_keys(run)),
            Stage::Measure => {
                self.on_threads(attempt, |worker, it, run| worker.pass(it, run, |passes| passes.measure()))
            }
            Stage::Fit => commit(attempt, fit),
            Stage::Copy => commit(attempt, |it| it.copy_uploaded_shards()),
            Stage::Scan if tasks.is_direct() => self.on_threads(attempt, Self::scan_to_shards),
            Stage::Scan => self.on_threads(attempt, Self::scan),
            Stage::Merge => commit(attempt, |it| self.merge(it)),
            Stage::Encode if tasks.is_direct() => {
                self.on_threads(attempt, |worker, it, run| it.renumber(&*worker.plan()?, run))
            }
            Stage::Encode => self.on_threads(attempt, |worker, it, run| it.encode(&*worker.plan()?, run)),
            Stage::Shuffle => self.on_threads(attempt, |worker, it, run| it.shuffle(&*worker.plan()?, run)),
        }?;
        Ok(true)
    }

    fn load_benchmarks(&mut self, options: &RunOptions) -> Result<()> {
        let schedule = &self.tasks.schedule;
        if self.benchmarks.is_none() {
            let find = |path: &str| options.check().map(|()| locate(&schedule.folder, path));
            let loaded = Benchmarks::load(&schedule.recipe, find);
            self.benchmarks = schedule.check(&schedule.benchmarks()).and(loaded)?.map(Arc::new);
        }
        Ok(())
    }

    /// Does and commits a task that works on rows. All such tasks share one set of threads.
    fn on_threads<T: Serialize>(
        &mut self,
        attempt: Attempt<'_>,
        work: impl FnOnce(&mut Self, Attempt<'_>, &Run) -> Result<T>,
    ) -> Result<()> {
        commit(attempt, |attempt| {
            let run = match self.run.take() {
                Some(run) => run.with_options(attempt.options),
                None => Run::start(attempt.options, self.demand()?)?,
            };
            let record = work(self, attempt, &run)?;
            let peak = self.peak_memory();
            self.run.insert(run).review_memory(peak).map(|()| record)
        })
    }

    fn demand(&mut self) -> Result<Demand> {
        let (plan, block) = (self.plan()?, self.tasks.schedule.thresholds.block_bytes);
        let stretch =
            if plan.tables.iter().any(|table| table.vocabulary.is_some()) { STRETCH_MEMORY } else { 0 };
        let benchmarks = self.benchmarks.as_deref().map_or(0, Benchmarks::memory);
        Ok(Demand { fixed_block: Some(block), ..Demand::of(&plan) }.with_tables(stretch + benchmarks))
    }

    pub fn peak_memory(&self) -> usize {
        self.memory.as_ref().map_or(0, MemoryMonitor::peak)
    }

    /// Frees the threads and their caches, for a task that needs the memory.
    pub fn release_threads(&mut self) {
        (self.run, self.scanners) = (None, Vec::new());
    }

    pub fn plan(&mut self) -> Result<Arc<Plan>> {
        if let Some(plan) = &self.plan {
            return Ok(plan.clone());
        }
        let Tasks { schedule, work, .. } = self.tasks;
        let plan = Plan::new(schedule.recipe.clone(), schedule.load_tokenizers(work)?)?;
        Ok(self.plan.insert(Arc::new(plan)).clone())
    }

    /// Runs a pass over the task's slice.
    pub fn pass<T>(
        &mut self,
        attempt: Attempt<'_>,
        run: &Run,
        pass: impl FnOnce(&mut Passes<'_>) -> Result<T>,
    ) -> Result<T> {
        let (plan, sources) = (self.plan()?, attempt.sources()?);
        let excluded = Excluded { benchmarks: self.benchmarks.clone(), repeats: attempt.repeats(run)? };
        self.scanners.resize_with(run.budget.threads, || None);
        let scanners = std::mem::take(&mut self.scanners);
        let mut passes = Passes { plan: &plan, sources: &sources, run, scanners, scratch: None, excluded };
        let outcome = pass(&mut passes);
        self.scanners = passes.scanners;
        outcome
    }
}

/// Gives `work` a folder, and commits what it leaves there if nothing that it read has changed meanwhile.
fn commit<T: Serialize>(attempt: Attempt<'_>, work: impl FnOnce(Attempt<'_>) -> Result<T>) -> Result<()> {
    let Attempt { tasks, task, results, options, .. } = attempt;
    let digests = results.digests_for(task)?;
    tasks.folder(task).fill(&digests, &options.cancel, |folder| {
        let outcome = work(Attempt { folder, ..attempt });
        // A change under a task explains whatever else went wrong.
        tasks.check_inputs_of(task)?;
        if Results::new(tasks).digests_for(task)? == digests {
            return outcome;
        }
        Err(Error::Data(format!(
            "a result that {} reads was replaced while it ran; run it again",
            task.name()
        )))
    })
}

/// Adds up the lengths that `measure` has found, so that each later task reads one record rather than all.
fn fit(Attempt { tasks, results, .. }: Attempt<'_>) -> Result<Lengths> {
    let mut all = Lengths::default();
    for measures in tasks.graph.tasks(Stage::Measure)?.chunks(tasks.work.concurrency().at_once) {
        results
            .map(measures, |measure| results.record(measure))?
            .iter()
            .for_each(|lengths| all.merge(lengths));
    }
    Ok(all)
}
