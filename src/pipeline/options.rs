//! Options of a run. None of them changes a row of the dataset, and only tasks cut its shards elsewhere.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::timings::Timings;
use crate::dataset::FolderLayout;
use crate::progress::Monitor;
use crate::read::Frame;
use crate::{Error, Result};

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as `compiling train`.
    pub task: &'a str,
    /// Bytes of that task's input that have been read.
    pub done: u64,
    /// All its bytes, where that is known.
    pub total: Option<u64>,
}

/// Told of progress from time to time, on any of the run's threads.
pub type OnProgress = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// Told of each warning about the run itself, on any of its threads. Those about the data are in the manifest,
/// and those of them that the first records give are told here too.
pub type OnWarning = Arc<dyn Fn(&str) + Send + Sync>;

/// Sizes at which work is cut up. Tests lower them, so that small inputs take the paths of large ones.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Thresholds {
    /// The input in one block.
    pub block_bytes: usize,
    /// A scan task saves its tables and starts new ones when they hold this many entries.
    pub flush_entries: usize,
    /// Or this many bytes of words.
    pub flush_word_bytes: usize,
    /// Or have numbered this many ids, which keeps each count within 32 bits.
    pub flush_ids: usize,
    /// What counting may hold before it spills, when no limit is given.
    pub census_memory: usize,
    /// The segments that counting may keep for the pass that writes: in memory, when no limit is given.
    pub kept_in_memory: usize,
    /// And then on disk.
    pub kept_on_disk: u64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            block_bytes: 1 << 20,
            flush_entries: 1 << 19,
            flush_word_bytes: 8 << 20,
            flush_ids: 1 << 29,
            census_memory: 1 << 30,
            kept_in_memory: 96 << 20,
            kept_on_disk: 1 << 40,
        }
    }
}

/// How to run a recipe. Start from `RunOptions::default()` and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The most threads that are busy at once. All cores by default.
    pub threads: Option<usize>,
    /// The bytes of memory to stay within. Counting spills to disk; a vocabulary that cannot fit is an error.
    pub memory: Option<u64>,
    /// Replace the Shardwright dataset that is in the output folder.
    pub overwrite: bool,
    /// Add to the dataset in the output folder the files that it does not hold yet, by its own recipe. The
    /// manifest keeps the warnings of all runs, so `on_warning` hears those of this one.
    pub append: bool,
    /// Fail, and publish nothing, if there is any warning.
    pub strict: bool,
    /// Also list the rows that are not written in this file, which is kept even if the run fails.
    pub rejects: Option<PathBuf>,
    /// Compile by way of tasks that are saved as they end, and take over those of an earlier such run.
    pub resume: bool,
    /// Where `resume` keeps its tasks: a folder or `s3://` URL. A hidden folder beside the output by default.
    pub work: Option<PathBuf>,
    /// The bytes of input in a task. From 32 MiB to 1 GiB by default, as the input's size suggests.
    pub task_size: Option<u64>,
    /// Set it from any thread to end the run with `Error::Interrupted`.
    pub cancel: Arc<AtomicBool>,
    /// Follows the run.
    pub progress: Option<OnProgress>,
    /// Hears of trouble with the run, such as a memory limit that cannot be kept.
    pub on_warning: Option<OnWarning>,
    /// The frames that the recipe's inputs name.
    pub(crate) frames: HashMap<String, Frame>,
    pub(crate) layout: FolderLayout,
    pub(crate) thresholds: Thresholds,
    pub(crate) timings: Arc<Timings>,
}

impl RunOptions {
    /// Tells of trouble with the run rather than with its data. A strict run fails instead.
    pub(crate) fn warn(&self, warning: String) -> Result<()> {
        self.warn_early(&[warning])
    }

    /// Tells of warnings at once, even if the manifest will repeat them, so that a long run can be stopped.
    pub(crate) fn warn_early(&self, warnings: &[String]) -> Result<()> {
        self.refuse_if_strict(warnings)?;
        warnings.iter().for_each(|warning| self.tell(warning));
        Ok(())
    }

    /// Tells of a failure that came after the dataset was published, and so does not undo the run.
    pub(crate) fn warn_after_publishing(&self, what: &str, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.tell(&format!("the dataset is published, but {what}: {error}"));
        }
    }

    fn tell(&self, warning: &str) {
        if let Some(on_warning) = &self.on_warning {
            on_warning(warning);
        }
    }

    pub(crate) fn refuse_if_strict(&self, warnings: &[String]) -> Result<()> {
        if !self.strict || warnings.is_empty() {
            return Ok(());
        }
        let list: String = warnings.iter().map(|warning| format!("\n  {warning}")).collect();
        Err(Error::Data(format!("--strict allows no warning, so nothing was published:{list}")))
    }

    /// Fails once the run is cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs a step that follows the run through a [`Monitor`].
    pub(crate) fn monitor<T>(&self, step: impl FnOnce(&Monitor<'_>) -> T) -> T {
        step(&Monitor { cancel: &self.cancel, progress: &|task, done, total| self.report(task, done, total) })
    }

    pub(crate) fn report(&self, task: &str, done: u64, total: Option<u64>) {
        if let Some(progress) = &self.progress {
            progress(Progress { task, done, total });
        }
    }
}
