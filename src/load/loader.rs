//! The loader: a position in an epoch, and a thread that works ahead of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{process, thread};

use super::catalog;
use super::epoch::Source;
use super::form::Form;
use super::schedule::{self, Cut};
use super::threads::{failed, no_thread};
use super::{Batch, LoaderOptions, LoaderState};
use crate::{Dataset, Result};

/// The batches of one split, an epoch at a time.
///
/// Over all ranks and workers, an epoch holds every row exactly once. Every rank takes the same number of
/// steps, and draws from the same bucket at each.
///
/// Nothing is read and no thread starts until the first batch is asked for. Dropping the loader ends its
/// threads. After an error it yields nothing more until it is moved, as by [`restart`](Self::restart).
/// Shards are checked for their structure, but only [`Dataset::verify`] reads their checksums.
///
/// ```no_run
/// # fn main() -> shardwright::Result<()> {
/// use shardwright::{Dataset, LoaderOptions};
///
/// let mut options = LoaderOptions::default();
/// options.batch_size = Some(512);
/// options.shuffle = true;
/// let mut loader = Dataset::open("out")?.loader("train", &options)?;
/// for epoch in 0..3 {
///     loader.set_epoch(epoch);
///     for batch in &mut loader {
///         println!("{:?}", batch?.get("input_ids").map(|ids| &ids.shape));
///     }
/// }
/// # Ok(())
/// # }
/// ```
pub struct Loader {
    source: Arc<Source>,
    cuts: Vec<Cut>,
    state: LoaderState,
    feed: Option<Feed>,
    /// What `wait` received and `next` has yet to yield.
    ready: Option<Result<Batch>>,
    failed: bool,
}

/// The near end of a background thread, which stops when this is dropped.
struct Feed {
    batches: Receiver<Result<Batch>>,
    cancel: Arc<AtomicBool>,
    process: u32,
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.cancel.store(true, Ordering::Relaxed);
    }
}

impl Dataset {
    /// A loader over one split, at the start of `options.epoch`.
    pub fn loader(&self, split: &str, options: &LoaderOptions) -> Result<Loader> {
        options.validate()?;
        let buckets = catalog::buckets(self, split)?;
        let form = Form::new(self.manifest(), options)?;
        let cuts = schedule::cuts(&buckets, options, options.world_size as u64)?;
        let state = LoaderState::start(self, split, options, &cuts);
        let source = Source {
            dataset: self.clone(),
            options: options.clone(),
            form,
            buckets,
            groups: OnceLock::new(),
        };
        Ok(Loader { source: Arc::new(source), cuts, state, feed: None, ready: None, failed: false })
    }
}

impl Loader {
    /// The steps in an epoch: the batches that each rank gets, from all its workers together.
    pub fn steps(&self) -> u64 {
        self.cuts.iter().map(|cut| cut.steps).sum()
    }

    /// Moves to the start of another epoch. Given the current one, it stays where it is, so that a training
    /// loop may call it after [`restore`](Self::restore).
    pub fn set_epoch(&mut self, epoch: u64) {
        if epoch != self.state.epoch {
            self.state.epoch = epoch;
            self.restart();
        }
    }

    /// Moves to the start of the current epoch.
    pub fn restart(&mut self) {
        self.seek(0);
    }

    /// Moves to where this many steps of the current epoch are done, without reading the rows before.
    pub fn seek(&mut self, step: u64) {
        self.stop();
        self.state.step = step.min(self.steps());
    }

    /// Where it stands: after the last batch it yielded, however many more it has made. A worker's state
    /// counts a whole round of `workers` steps for each batch.
    pub fn state(&self) -> LoaderState {
        self.state.clone()
    }

    /// Moves to a saved epoch and step, or fails and stays if the state is of another order of rows.
    ///
    /// With `batch_tokens`, steps keep the rows that they had under the saved `world_size`. Under another, a
    /// rank may then exceed its budget by part of a row.
    pub fn restore(&mut self, state: &LoaderState) -> Result<()> {
        let cuts = schedule::cuts(&self.source.buckets, &self.source.options, state.cut_for.max(1))?;
        self.state.admit(state, &cuts)?;
        (self.state, self.cuts) = (state.clone(), cuts);
        self.seek(state.step);
        Ok(())
    }

    /// Waits at most `timeout` for the next batch. Returns true once `next` would not block.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        if self.ready.is_some() || self.failed || self.next_step() >= self.steps() {
            return true;
        }
        if self.feed.as_ref().is_some_and(|feed| feed.process != process::id()) {
            self.stop();
        }
        let received = match self.feed.take().map_or_else(|| self.start(), Ok) {
            Ok(feed) => self.feed.insert(feed).batches.recv_timeout(timeout),
            Err(error) => Ok(Err(error)),
        };
        self.ready = match received {
            Ok(batch) => Some(batch),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(failed())),
        };
        self.ready.is_some()
    }

    fn next_step(&self) -> u64 {
        self.state.step.saturating_add(self.source.options.worker as u64)
    }

    fn start(&self) -> Result<Feed> {
        let (sender, batches) = sync_channel(self.source.options.prefetch);
        let feed = Feed { batches, cancel: Arc::default(), process: process::id() };
        let (source, cuts, cancel) = (self.source.clone(), self.cuts.clone(), feed.cancel.clone());
        let (epoch, first) = (self.state.epoch, self.next_step());
        let work = move || {
            if let Err(error) =
                source.run(&cuts, epoch, first, &cancel, |batch| sender.send(Ok(batch)).is_ok())
            {
                // Nobody may be listening any more.
                let _ = sender.send(Err(error));
            }
        };
        thread::Builder::new().name("shardwright-load".into()).spawn(work).map_err(no_thread)?;
        Ok(feed)
    }

    fn stop(&mut self) {
        // A forked process has no thread behind the channel, and may have inherited its lock shut.
        std::mem::forget(self.feed.take().filter(|feed| feed.process != process::id()));
        (self.ready, self.failed) = (None, false);
    }
}

impl Iterator for Loader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while !self.wait(Duration::MAX) {}
        let batch = self.ready.take()?;
        self.failed = batch.is_err();
        if !self.failed {
            self.state.step =
                self.state.step.saturating_add(self.source.options.workers as u64).min(self.steps());
        }
        Some(batch)
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.stop();
    }
}

impl std::fmt::Debug for Loader {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Loader").field("dataset", &self.source.dataset).field("state", &self.state).finish()
    }
}
