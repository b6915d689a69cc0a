//! Many small reads side by side. They wait for storage rather than compute, so they do not count as `--threads`.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::fs::share_of_open_files;
use crate::{Error, Result};

/// How many small reads a kind of storage is asked for at once.
#[derive(Clone, Copy)]
pub(crate) struct Concurrency {
    pub at_once: usize,
    /// A thread is started only for this many reads.
    reads_per_thread: usize,
}

impl Concurrency {
    pub(super) const FILE_SYSTEM: Self = Self { at_once: 16, reads_per_thread: 64 };

    /// Each read takes a socket, which stays open for the next.
    pub(super) fn object_storage() -> Self {
        Self { at_once: share_of_open_files().min(128), reads_per_thread: 1 }
    }

    /// For the storage that holds the first of these files.
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let is_remote = paths.into_iter().next().is_some_and(|path| path.starts_with("s3://"));
        if is_remote { Self::object_storage() } else { Self::FILE_SYSTEM }
    }

    /// The results in the order of `items`, or the error of the first that failed.
    pub fn map<'a, T: Sync, U: Send>(
        self,
        items: &'a [T],
        read: impl Fn(&'a T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let threads = (items.len() / self.reads_per_thread).min(self.at_once);
        if threads <= 1 {
            return items.iter().map(read).collect();
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Data(format!("cannot start {threads} threads ({error})")))?;
        let mut results = Vec::with_capacity(items.len());
        // In rounds, so that storage which has stopped answering is not asked for every item.
        for round in items.chunks(threads * 16) {
            let outcomes: Vec<Result<U>> =
                pool.install(|| round.par_iter().with_max_len(1).map(&read).collect());
            outcomes.into_iter().try_for_each(|outcome| outcome.map(|result| results.push(result)))?;
        }
        Ok(results)
    }
}
