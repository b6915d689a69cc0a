//! The threads that read row groups and assemble batches.

use std::collections::VecDeque;

use crossbeam_channel::{Receiver, bounded};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::storage::is_url;
use crate::{Dataset, Error, Result};

const MAX_READERS: usize = 8;
/// Readers of a remote dataset mostly wait for answers, so the number of cores says little.
const REMOTE_READERS: usize = 16;
/// The runs of row groups that each thread gets of a local window.
const RUNS_EACH: usize = 32;

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn no_thread(error: impl std::fmt::Display) -> Error {
    Error::Internal(format!("the loader cannot start a thread: {error}"))
}

pub(super) fn failed() -> Error {
    Error::Internal("a thread of the loader failed".into())
}

/// The pool of one epoch. It is not rayon's global one, which a forked worker would find without threads.
pub(super) struct LoaderThreads {
    pool: ThreadPool,
    runs_each: usize,
}

impl LoaderThreads {
    pub fn start(dataset: &Dataset) -> Result<Self> {
        if is_url(dataset.path()) {
            Self::new(REMOTE_READERS, 1)
        } else {
            Self::new(cores().min(MAX_READERS), RUNS_EACH)
        }
    }

    fn new(threads: usize, runs_each: usize) -> Result<Self> {
        Ok(Self {
            pool: ThreadPoolBuilder::new().num_threads(threads).build().map_err(no_thread)?,
            runs_each,
        })
    }

    /// What `work` makes of each item, in order. Neighbouring items share a state, such as an open file.
    pub fn map<T: Sync, U: Send, S: Default>(
        &self,
        items: &[T],
        work: impl Fn(&mut S, &T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let perform = |run: &[T]| {
            let mut state = S::default();
            run.iter().map(|item| work(&mut state, item)).collect::<Result<Vec<U>>>()
        };
        if items.len() < 2 {
            return perform(items);
        }
        // Short runs keep all threads busy to the end. Long ones open fewer shards.
        let run = items.len().div_ceil(self.pool.current_num_threads() * self.runs_each);
        let runs: Result<Vec<_>> =
            self.pool.install(|| items.par_chunks(run).with_max_len(1).map(perform).collect());
        Ok(runs?.into_iter().flatten().collect())
    }

    /// Hands `deliver` what `work` makes of each job, in order, until the first error or until it returns false.
    ///
    /// At most `ahead` jobs are under way at once. With 0, the caller does the work.
    pub fn stream<T: Send, U: Send>(
        &self,
        ahead: usize,
        jobs: impl Iterator<Item = Result<T>>,
        work: impl Fn(T) -> Result<U> + Sync,
        mut deliver: impl FnMut(U) -> bool,
    ) -> Result<()> {
        let (work, mut jobs) = (&work, jobs.fuse());
        self.pool.in_place_scope(|scope| {
            let (mut due, mut failure) = (VecDeque::<Receiver<Result<U>>>::new(), None);
            loop {
                while due.len() < ahead && failure.is_none() {
                    match jobs.next() {
                        Some(Ok(job)) => {
                            let (sender, result) = bounded(1);
                            scope.spawn(move |_| drop(sender.send(work(job))));
                            due.push_back(result);
                        }
                        Some(Err(error)) => failure = Some(error),
                        None => break,
                    }
                }
                let made = match due.pop_front() {
                    Some(result) => result.recv().map_err(|_| failed())?,
                    None => match failure.take().map(Err).or_else(|| jobs.next()) {
                        Some(job) => job.and_then(work),
                        None => return Ok(()),
                    },
                };
                if !deliver(made?) {
                    return Ok(());
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_up_to_the_first_error() {
        let fail_at = |bad| move |number| if number == bad { Err(Error::usage("no")) } else { Ok(number) };
        let threads = LoaderThreads::new(3, 1).unwrap();
        for ahead in [0, 2, 9] {
            for (bad_job, bad_work, last, expected) in [
                (99, 99, 99, (50, true)),
                (20, 99, 99, (20, false)),
                (22, 20, 99, (20, false)),
                (99, 99, 7, (8, true)),
            ] {
                let mut seen = Vec::new();
                let outcome =
                    threads.stream(ahead, (0..50).map(fail_at(bad_job)), fail_at(bad_work), |number| {
                        seen.push(number);
                        number != last
                    });
                assert_eq!((seen, outcome.is_ok()), ((0..expected.0).collect(), expected.1));
            }
        }
    }
}
