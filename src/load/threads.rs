//! The threads that read row groups and assemble batches.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::storage::is_url;
use crate::sync::lock;
use crate::{Dataset, Error, Result};

const MAX_READERS: usize = 8;
/// These mostly wait for answers, so the number of cores says little.
const REMOTE_READERS: usize = 16;
const RUNS_EACH: usize = 32;

pub(super) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// What `work` makes of each item, in order. A few threads share the items, each with a state of its own.
pub(super) fn in_parallel<T: Sync, U: Send, S: Default>(
    dataset: &Dataset,
    items: &[T],
    work: impl Fn(&mut S, &T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let is_remote = is_url(dataset.path());
    let threads = if is_remote { REMOTE_READERS } else { cores().min(MAX_READERS) }.min(items.len());
    // Short runs keep all threads busy to the end. Long ones open fewer shards.
    let run = items.len().div_ceil(threads.max(1) * if is_remote { 1 } else { RUNS_EACH }).max(1);
    let runs = Mutex::new(items.chunks(run).enumerate());
    let serve = || {
        let mut state = S::default();
        let next_run = || lock(&runs).next();
        let perform = |(number, run): (usize, &[T])| {
            let made: Result<Vec<U>> = run.iter().map(|item| work(&mut state, item)).collect();
            if made.is_err() {
                lock(&runs).by_ref().for_each(drop);
            }
            (number, made)
        };
        std::iter::from_fn(next_run).map(perform).collect::<Vec<_>>()
    };
    let mut done = thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).map(|_| thread::Builder::new().spawn_scoped(scope, serve)).collect();
        let mut done = serve();
        for other in others {
            done.extend(other.map_err(no_thread)?.join().map_err(|_| failed())?);
        }
        Ok::<_, Error>(done)
    })?;
    done.sort_unstable_by_key(|(number, _)| *number);
    let runs: Vec<Vec<U>> = done.into_iter().map(|(_, made)| made).collect::<Result<_>>()?;
    Ok(runs.into_iter().flatten().collect())
}

pub(super) fn no_thread(error: std::io::Error) -> Error {
    Error::Internal(format!("the loader cannot start a thread: {error}"))
}

pub(super) fn failed() -> Error {
    Error::Internal("a thread of the loader failed".into())
}

/// Hands `deliver` what `work` makes of each job, in order, until the first error or until it returns false.
///
/// The threads take turns, each with at most two jobs. With fewer than two, the caller does the work.
pub(super) fn map_in_order<T: Send, U: Send>(
    threads: usize,
    jobs: impl Iterator<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Sync,
    mut deliver: impl FnMut(U) -> bool,
) -> Result<()> {
    if threads < 2 {
        for job in jobs {
            if !deliver(work(job?)?) {
                break;
            }
        }
        return Ok(());
    }
    let work = &work;
    thread::scope(|scope| {
        let start = |_| {
            let ((to_thread, jobs), (done, results)) = (channel(), channel());
            let serve = move || jobs.iter().all(|job| done.send(work(job)).is_ok());
            thread::Builder::new().spawn_scoped(scope, serve).map_err(no_thread)?;
            Ok((to_thread, results))
        };
        let crew: Vec<(Sender<T>, Receiver<Result<U>>)> = (0..threads).map(start).collect::<Result<_>>()?;
        let (mut due, mut outcome) = (VecDeque::new(), Ok(()));
        let mut pass_on =
            |results: &Receiver<Result<U>>| results.recv().map_err(|_| failed())?.map(&mut deliver);
        for (job, (to_thread, results)) in jobs.zip(crew.iter().cycle()) {
            outcome = job.and_then(|job| to_thread.send(job).map_err(|_| failed()));
            if outcome.is_err() {
                break;
            }
            due.push_back(results);
            if due.len() == 2 * threads && !due.pop_front().map_or(Ok(true), &mut pass_on)? {
                return Ok(());
            }
        }
        for results in due {
            if !pass_on(results)? {
                return Ok(());
            }
        }
        outcome
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_up_to_the_first_error() {
        let fail_at = |bad| move |number| if number == bad { Err(Error::usage("no")) } else { Ok(number) };
        for threads in [1, 2, 5] {
            for (bad_job, bad_work, last, expected) in [
                (99, 99, 99, (50, true)),
                (20, 99, 99, (20, false)),
                (22, 20, 99, (20, false)),
                (99, 99, 7, (8, true)),
            ] {
                let mut seen = Vec::new();
                let outcome =
                    map_in_order(threads, (0..50).map(fail_at(bad_job)), fail_at(bad_work), |number| {
                        seen.push(number);
                        number != last
                    });
                assert_eq!((seen, outcome.is_ok()), ((0..expected.0).collect(), expected.1));
            }
        }
    }
}
