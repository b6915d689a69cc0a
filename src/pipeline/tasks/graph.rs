//! The tasks of a job, their slices of input, and what each needs of the others.
//!
//! They are saved in pages, and a worker reads only the pages that it asks for. Starting a task therefore takes
//! as long in a job of a million as in one of ten.

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::slices::{InputNotes, PlannedSource, Slice};
use super::spool::{Section, SpoolFile, SpoolWriter};
use crate::storage::Folder;
use crate::{Error, Result};

/// The folder of the work folder that holds the graph, under its digest.
pub(super) const GRAPH: &str = "graph";
const TASKS_IN_PAGE: usize = 256;
/// Fewer, since a slice may list thousands of files.
const SLICES_IN_PAGE: usize = 16;

/// In the order they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Stage {
    Divide,
    Sketch,
    Match,
    Measure,
    Fit,
    Copy,
    Scan,
    Merge,
    Encode,
    Shuffle,
}

impl Stage {
    pub const ALL: [Self; 10] = [
        Self::Divide,
        Self::Sketch,
        Self::Match,
        Self::Measure,
        Self::Fit,
        Self::Copy,
        Self::Scan,
        Self::Merge,
        Self::Encode,
        Self::Shuffle,
    ];

    pub fn name(self) -> &'static str {
        ["divide", "sketch", "match", "measure", "fit", "copy", "scan", "merge", "encode", "shuffle"]
            [self as usize]
    }

    /// Whether each of its tasks reads the results of all slices.
    pub fn gathers(self) -> bool {
        matches!(self, Self::Match | Self::Fit | Self::Merge | Self::Shuffle)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub stage: Stage,
    /// Its number within the stage.
    pub index: usize,
    /// Its stage and its fingerprint, which name its folder.
    pub key: String,
    /// The slice that it works on; for `divide`, the first of the file's.
    pub slice: Option<usize>,
    /// The `divide` task that tells where its slice is, if that is a part of a file.
    pub divider: Option<usize>,
    /// Its split's place in the order of splits.
    pub split: usize,
    /// Starts the numbers of the shards that it writes, so that their names sort in the order of rows.
    pub shard_prefix: String,
    /// The number that its rows give the first file of its slice.
    pub first_source: usize,
    /// For `copy` and `encode`: the `scan` task whose rows it takes.
    pub scan: usize,
    /// Set for a `scan` task that is kept from an earlier plan, and for the tasks that take its rows.
    pub kept: Option<KeptShards>,
    /// The `copy` tasks whose shards it may replace when it uploads its own. Its result does not depend on them.
    pub waits_for_copies: Vec<usize>,
}

/// Where the shards of an earlier plan's `scan` task lie.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum KeptShards {
    InWorkFolder,
    /// In that plan's output, until the `copy` task of this number has brought them into the work folder.
    Uploaded {
        output: String,
        copy: usize,
    },
}

impl Task {
    pub fn name(&self) -> String {
        format!("{}-{}", self.stage.name(), self.index)
    }

    /// The number of the `copy` task that holds the shards of its slice, if one does.
    pub fn copy(&self) -> Option<usize> {
        if let Some(KeptShards::Uploaded { copy, .. }) = self.kept { Some(copy) } else { None }
    }

    /// The output that an earlier plan has uploaded the shards of its slice to, if one has.
    pub fn earlier_output(&self) -> Option<&str> {
        if let Some(KeptShards::Uploaded { output, .. }) = &self.kept { Some(output) } else { None }
    }

    /// Whether the dataset gets the files that it writes. Those that are yet to be renumbered stay out of it.
    pub fn writes_final_files(&self) -> bool {
        self.kept.is_none() || self.stage == Stage::Encode
    }
}

/// Results that a task reads.
#[derive(Clone, Copy)]
pub(super) enum Need {
    One(Stage, usize),
    All(Stage),
}

/// What `plan.json` says of the graph.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct GraphSummary {
    /// Names its file.
    digest: String,
    /// The fingerprint of `merge`, which covers the whole job.
    pub job: String,
    /// The tasks of each stage.
    tasks: [usize; Stage::ALL.len()],
    slices: usize,
    /// The first so many tasks of `sketch`, `measure`, `scan` and `encode` are the training split's.
    pub training_slices: usize,
    /// Whether `scan` tasks write the shards. `encode` tasks then only renumber some of them.
    pub is_direct: bool,
}

/// A list whose pages are sections of the graph's file.
struct Pages<T> {
    first_section: usize,
    page_length: usize,
    pages: Vec<OnceLock<Vec<T>>>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Pages<T> {
    fn unread(first_section: usize, page_length: usize, items: usize) -> Self {
        let pages = (0..items.div_ceil(page_length)).map(|_| OnceLock::new()).collect();
        Self { first_section, page_length, pages }
    }

    fn end_section(&self) -> usize {
        self.first_section + self.pages.len()
    }

    fn fill(&self, items: Vec<T>, spool: &mut SpoolWriter<&mut Vec<u8>>) -> Result<()> {
        let mut items = items.into_iter();
        self.pages.iter().zip(self.first_section..).try_for_each(|(page, section)| {
            spool.move_to_section(section)?;
            spool.write_value(page.get_or_init(|| items.by_ref().take(self.page_length).collect()))
        })
    }

    fn get(&self, at: usize, graph: &Graph) -> Result<&T> {
        let number = at / self.page_length;
        let page = self.pages.get(number).ok_or_else(|| graph.damaged())?;
        if page.get().is_none() {
            let _ = page.set(graph.read(self.first_section + number)?);
        }
        page.get().and_then(|items| items.get(at % self.page_length)).ok_or_else(|| graph.damaged())
    }

    fn range(&self, range: Range<usize>, graph: &Graph) -> Result<Vec<&T>> {
        let is_unread =
            |at: &usize| self.pages.get(at / self.page_length).is_some_and(|it| it.get().is_none());
        let unread: Vec<usize> = range.clone().step_by(self.page_length).filter(is_unread).collect();
        graph.folder.concurrency().map(&unread, |at| self.get(*at, graph))?;
        range.map(|at| self.get(at, graph)).collect()
    }
}

pub(super) struct Graph {
    pub summary: GraphSummary,
    folder: Folder,
    file: OnceLock<SpoolFile>,
    slices: Pages<Slice>,
    /// Stage after stage.
    tasks: Pages<Task>,
}

impl Graph {
    /// Reads nothing yet.
    pub fn open(work: &Folder, summary: GraphSummary) -> Self {
        // The first section holds the notes on the inputs.
        let slices = Pages::unread(1, SLICES_IN_PAGE, summary.slices);
        let tasks = Pages::unread(slices.end_section(), TASKS_IN_PAGE, summary.tasks.iter().sum());
        Self { summary, folder: work.inner(GRAPH), file: OnceLock::new(), slices, tasks }
    }

    /// A new graph, and the content of its file. `tasks` come stage after stage.
    pub fn new(
        work: &Folder,
        notes: &InputNotes,
        slices: Vec<Slice>,
        tasks: Vec<Task>,
        is_direct: bool,
    ) -> Result<(Self, Vec<u8>)> {
        let of_stage = |stage| tasks.iter().filter(move |task: &&Task| task.stage == stage);
        let summary = GraphSummary {
            digest: String::new(),
            job: of_stage(Stage::Merge).map(|merge| merge.key.as_str()).collect(),
            tasks: Stage::ALL.map(|stage| of_stage(stage).count()),
            slices: slices.len(),
            training_slices: of_stage(Stage::Scan).filter(|scan| scan.split == 0).count(),
            is_direct,
        };
        let (mut graph, mut content) = (Self::open(work, summary), Vec::new());
        let mut spool = SpoolWriter::new(work.path(GRAPH), &mut content);
        spool.write_value(notes)?;
        graph.slices.fill(slices, &mut spool)?;
        graph.tasks.fill(tasks, &mut spool)?;
        graph.summary.digest = spool.finish()?;
        Ok((graph, content))
    }

    /// The name of its file in the folder [`GRAPH`].
    pub fn file_name(&self) -> &str {
        &self.summary.digest
    }

    pub fn is_saved(&self) -> Result<bool> {
        Ok(self.folder.version(self.file_name())?.is_some())
    }

    fn read<T: DeserializeOwned>(&self, number: usize) -> Result<T> {
        let read = || {
            if self.file.get().is_none() {
                let _ = self.file.set(SpoolFile::open(&self.folder, self.file_name())?);
            }
            let file = self.file.get().ok_or_else(|| self.damaged())?;
            file.section(Section { number, of: self.tasks.end_section() })?.only_value()
        };
        read().map_err(|error| match error {
            Error::Io { error, .. } if error.kind() == ErrorKind::NotFound => self.damaged(),
            Error::Dataset { .. } => self.damaged(),
            other => other,
        })
    }

    fn damaged(&self) -> Error {
        Error::dataset(self.folder.path(self.file_name()), "the file is lost or damaged; plan the job again")
    }

    pub fn notes(&self) -> Result<InputNotes> {
        self.read(0)
    }

    /// All input files. A row's `source` is a position in this list.
    pub fn sources(&self) -> Result<Vec<&PlannedSource>> {
        let slices = self.slices.range(0..self.summary.slices, self)?.into_iter();
        Ok(slices.filter(|slice| slice.part.unwrap_or(0) == 0).flat_map(|slice| &slice.sources).collect())
    }

    pub fn slice(&self, task: &Task) -> Result<&Slice> {
        let slice = task.slice.ok_or_else(|| Error::Internal(format!("{} reads no input", task.name())))?;
        self.slices.get(slice, self)
    }

    /// The stages that have tasks.
    pub fn stages(&self) -> impl Iterator<Item = Stage> + Clone {
        Stage::ALL.into_iter().filter(|stage| self.count(*stage) > 0)
    }

    pub fn count(&self, stage: Stage) -> usize {
        self.summary.tasks[stage as usize]
    }

    fn start_of(&self, stage: Stage) -> usize {
        self.summary.tasks[..stage as usize].iter().sum()
    }

    /// `index` must be below the stage's count.
    pub fn task(&self, stage: Stage, index: usize) -> Result<&Task> {
        self.tasks.get(self.start_of(stage) + index, self)
    }

    pub fn tasks(&self, stage: Stage) -> Result<Vec<&Task>> {
        let start = self.start_of(stage);
        self.tasks.range(start..start + self.count(stage), self)
    }

    pub fn all(&self) -> Result<Vec<&Task>> {
        self.tasks.range(0..self.summary.tasks.iter().sum(), self)
    }

    /// For each `scan` task, the one that gives its rows their final ids and numbers. That may be itself.
    pub fn emitters(&self) -> Result<Vec<&Task>> {
        let mut emitters = self.tasks(Stage::Scan)?;
        for encode in self.tasks(Stage::Encode)? {
            *emitters.get_mut(encode.scan).ok_or_else(|| self.damaged())? = encode;
        }
        Ok(emitters)
    }

    /// The tasks whose shards the dataset gets, in the order of their rows.
    pub fn shard_writers(&self) -> Result<Vec<&Task>> {
        Ok([self.emitters()?, self.tasks(Stage::Shuffle)?].concat())
    }

    /// The task in whose folder the shards of a kept `scan` task lie.
    pub fn shard_holder<'a>(&'a self, scan: &'a Task) -> Result<&'a Task> {
        scan.copy().map_or(Ok(scan), |copy| self.task(Stage::Copy, copy))
    }

    /// Whether the task leaves out the duplicates and leaks that `match` has marked.
    pub fn reads_marks(&self, task: &Task) -> bool {
        matches!(task.stage, Stage::Measure | Stage::Scan) && task.split == 0 && self.count(Stage::Match) > 0
    }

    pub fn needs(&self, task: &Task) -> Vec<Need> {
        use Need::{All, One};
        let mut needs = match task.stage {
            Stage::Divide | Stage::Sketch | Stage::Measure | Stage::Copy => vec![],
            Stage::Match => vec![All(Stage::Sketch)],
            Stage::Fit => vec![All(Stage::Measure)],
            Stage::Scan => vec![All(Stage::Fit)],
            Stage::Merge => vec![All(Stage::Divide), All(Stage::Fit), All(Stage::Scan)],
            Stage::Encode if self.summary.is_direct => vec![One(Stage::Scan, task.scan), All(Stage::Fit)],
            Stage::Encode => vec![One(Stage::Scan, task.scan), All(Stage::Fit), All(Stage::Merge)],
            Stage::Shuffle if self.summary.is_direct => {
                vec![All(Stage::Fit), All(Stage::Merge), All(Stage::Scan), All(Stage::Encode)]
            }
            Stage::Shuffle => vec![All(Stage::Fit), All(Stage::Merge), All(Stage::Encode)],
        };
        needs.extend(task.copy().filter(|_| task.stage == Stage::Encode).map(|copy| One(Stage::Copy, copy)));
        needs.extend(task.divider.map(|divider| One(Stage::Divide, divider)));
        if self.reads_marks(task) {
            needs.extend([One(Stage::Sketch, task.index), All(Stage::Match)]);
        }
        needs
    }
}
