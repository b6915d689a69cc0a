//! Which tasks are done, and what they have saved.
//!
//! A result counts while its files are as its task left them, and while the results that it was made from have
//! the digests that they had then. So a task that comes out otherwise when it is redone makes its readers stale.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;

use super::Tasks;
use super::graph::{Need, Stage, Task};
use super::spool::{RawPacket, Section, SpoolFile, SpoolReader};
use super::store::{Digests, RECORD, Receipt, are_unchanged, damaged};
use crate::bucket::Lengths;
use crate::dataset::is_dataset_file;
use crate::pipeline::splits::{Split, splits};
use crate::storage::Versions;
use crate::sync::lock;
use crate::{Error, Result};

const TASKS_NAMED: usize = 10;

/// A stage, and an index within it.
type TaskPlace = (Stage, usize);

/// One look at the results. Each receipt is read once, so a later look needs a new one of these.
pub(super) struct Results<'a> {
    pub tasks: &'a Tasks,
    receipts: Mutex<HashMap<TaskPlace, Option<Arc<Receipt>>>>,
    stage_digests: Mutex<BTreeMap<Stage, Option<String>>>,
    /// The files that workers have put in the output, if those were listed.
    pub uploaded: Option<Versions>,
}

impl<'a> Results<'a> {
    /// For a look at one task, and those that it needs.
    pub fn new(tasks: &'a Tasks) -> Self {
        Self { tasks, receipts: Mutex::default(), stage_digests: Mutex::default(), uploaded: None }
    }

    /// For a look at all tasks. One listing of the output saves a request for each shard.
    pub fn of_whole_job(tasks: &'a Tasks) -> Result<Self> {
        Ok(Self { uploaded: tasks.claim().map(|claim| claim.uploaded()).transpose()?, ..Self::new(tasks) })
    }

    /// Reads something of each task, side by side.
    pub fn map<T: Send>(&self, tasks: &[&Task], read: impl Fn(&Task) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.tasks.work.concurrency().map(tasks, |task| read(task))
    }

    pub fn receipt(&self, task: &Task) -> Result<Option<Arc<Receipt>>> {
        let place = (task.stage, task.index);
        if let Some(known) = lock(&self.receipts).get(&place) {
            return Ok(known.clone());
        }
        let receipt = self.tasks.folder(task).receipt()?.map(Arc::new);
        Ok(lock(&self.receipts).entry(place).or_insert(receipt).clone())
    }

    fn digest(&self, task: &Task) -> Result<Option<String>> {
        Ok(self.receipt(task)?.map(|receipt| receipt.digest.clone()))
    }

    /// One digest of all results of a stage. None while any is missing.
    fn stage_digest(&self, stage: Stage) -> Result<Option<String>> {
        if let Some(known) = lock(&self.stage_digests).get(&stage) {
            return Ok(known.clone());
        }
        let digests = self.map(&self.tasks.graph.tasks(stage)?, |task| self.digest(task))?;
        let digest = digests
            .into_iter()
            .collect::<Option<String>>()
            .map(|all| blake3::hash(all.as_bytes()).to_string());
        Ok(lock(&self.stage_digests).entry(stage).or_insert(digest).clone())
    }

    /// The digests of what `task` reads.
    pub fn digests_for(&self, task: &Task) -> Result<Digests> {
        let digest = |need| match need {
            Need::One(stage, index) => self.digest(self.tasks.graph.task(stage, index)?),
            Need::All(stage) => self.stage_digest(stage),
        };
        self.tasks.graph.needs(task).into_iter().map(digest).collect()
    }

    pub fn is_done(&self, task: &Task) -> Result<bool> {
        let Some(receipt) = self.receipt(task)? else { return Ok(false) };
        let folder = self.tasks.folder(task);
        // The `copy` task answers for the shards that it holds.
        let is_held_by_copy = task.stage == Stage::Scan && task.copy().is_some();
        let files = receipt.files.iter().filter(|(name, _)| !(is_held_by_copy && is_dataset_file(name)));
        let version = |name: &str| match folder.output_for(name).and(self.uploaded.as_ref()) {
            Some(listed) => Ok(listed.get(name).cloned()),
            None => folder.version(name),
        };
        Ok(are_unchanged(files, version)? && receipt.is_made_from(&self.digests_for(task)?))
    }

    /// Those of `tasks` that are not done.
    pub fn missing(&self, tasks: Vec<&'a Task>) -> Result<Vec<&'a Task>> {
        // Taken first, or each thread below would read these stages for itself.
        let needs = tasks.iter().flat_map(|task| self.tasks.graph.needs(task));
        let shared: BTreeSet<Stage> =
            needs.filter_map(|need| if let Need::All(stage) = need { Some(stage) } else { None }).collect();
        shared.into_iter().try_for_each(|stage| self.stage_digest(stage).map(drop))?;
        self.failing(tasks, |task| self.is_done(task))
    }

    fn failing(
        &self,
        tasks: Vec<&'a Task>,
        test: impl Fn(&Task) -> Result<bool> + Sync,
    ) -> Result<Vec<&'a Task>> {
        let passed = self.map(&tasks, test)?;
        Ok(tasks.into_iter().zip(passed).filter(|(_, passed)| !passed).map(|(task, _)| task).collect())
    }

    /// Refuses to start a task before those that it needs are done.
    pub fn require_needs(&self, task: &Task) -> Result<()> {
        let (graph, mut missing) = (&self.tasks.graph, Vec::new());
        let copies = task.waits_for_copies.iter().map(|copy| Need::One(Stage::Copy, *copy));
        for need in graph.needs(task).into_iter().chain(copies) {
            let (stage, needed) = match need {
                Need::One(stage, index) => (stage, vec![graph.task(stage, index)?]),
                Need::All(stage) => (stage, graph.tasks(stage)?),
            };
            // Where each of many tasks would check every slice, a receipt is enough. What they read has
            // checksums, and `link` checks all.
            let is_shallow = stage.gathers() || needed.len() > 1 && graph.count(task.stage) > 1;
            missing.extend(match is_shallow {
                true => self.failing(needed, |need| Ok(self.receipt(need)?.is_some()))?,
                false => self.missing(needed)?,
            });
        }
        missing.sort_by_key(|task| (task.stage, task.index));
        missing.dedup_by_key(|task| (task.stage, task.index));
        self.require(&task.name(), missing)
    }

    /// Refuses to go on with `what` while any task is `missing`.
    pub fn require(&self, what: &str, missing: Vec<&Task>) -> Result<()> {
        let names: Vec<String> = missing.iter().take(TASKS_NAMED).map(|task| task.name()).collect();
        let list = match missing.len() {
            0 => return Ok(()),
            1 => format!("task {} is", names[0]),
            2..=TASKS_NAMED => format!("tasks {} are", names.join(", ")),
            all => format!("tasks {} and {} more are", names.join(", "), all - TASKS_NAMED),
        };
        let work = self.tasks.path.display();
        Err(Error::Data(format!(
            "{what} must wait, since {list} not done; see `shardwright run {work} --list`"
        )))
    }

    /// What a finished task returned.
    pub fn record<T: DeserializeOwned>(&self, task: &Task) -> Result<T> {
        let (done, digest) = (self.tasks.folder(task).done, self.digest(task)?);
        let json = done.read(RECORD)?.filter(|json| Some(blake3::hash(json).to_string()) == digest);
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| damaged(&done.path(RECORD)))
    }

    pub fn open(&self, task: &Task, name: &str) -> Result<SpoolFile> {
        SpoolFile::open(&self.tasks.folder(task).done, name)
    }

    /// The packets that `open` gives of each task, in order. A few tasks at a time are opened side by side.
    pub fn packets<'b>(
        &'b self,
        tasks: &'b [&'b Task],
        open: impl Fn(&Task) -> Result<SpoolReader> + Send + Sync + 'b,
    ) -> impl Iterator<Item = (&'b Task, Result<RawPacket>)> + Send + 'b {
        let readers = tasks.chunks(self.tasks.work.concurrency().at_once).flat_map(move |tasks| {
            let opened = self.map(tasks, |task| Ok(open(task))).unwrap_or_else(|error| vec![Err(error)]);
            tasks.iter().copied().zip(opened)
        });
        readers.flat_map(|(task, opened)| SpoolReader::packets(opened).map(move |packet| (task, packet)))
    }

    /// Visits the plain bytes that each of `tasks` has saved in one section of its file `name`.
    pub fn gather(
        &self,
        tasks: &[&Task],
        name: &str,
        section: Section,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.packets(tasks, |task| self.open(task, name)?.section(section))
            .try_for_each(|(_, packet)| visit(&packet?.into_bytes()?))
    }

    /// The splits in order, with their bucket edges.
    pub fn splits(&self) -> Result<Vec<Split>> {
        let fit = self.tasks.graph.tasks(Stage::Fit)?.pop();
        let lengths: Option<Lengths> = fit.map(|fit| self.record(fit)).transpose()?;
        Ok(splits(&self.tasks.schedule.recipe, &lengths.unwrap_or_default()))
    }
}
