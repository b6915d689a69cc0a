//! Work that a serial step sets aside for other threads, and does itself if none has got to it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use crate::sync::lock;

pub(crate) type Chore = Box<dyn FnOnce() + Send>;

type Work<T> = Box<dyn FnOnce() -> Mutex<Option<T>> + Send>;

/// A value that is computed by the first thread to ask for it.
pub(crate) struct Deferred<T>(Arc<LazyLock<Mutex<Option<T>>, Work<T>>>);

impl<T> Deferred<T> {
    /// Waits for the value, or computes it. It is never None, since this consumes the only handle.
    pub fn take(self) -> Option<T> {
        lock(&self.0).take()
    }
}

/// How far a reader may unpack ahead of what it is asked for, and the chores that this gives. Clones share both.
#[derive(Clone, Default)]
pub(crate) struct Lookahead {
    depth: Arc<AtomicUsize>,
    chores: Arc<Mutex<Vec<Chore>>>,
}

impl Lookahead {
    /// How many extents, frames or pages may be made ready before they are needed. It starts at 0.
    pub fn depth(&self) -> usize {
        self.depth.load(Relaxed)
    }

    pub fn set_depth(&self, depth: usize) {
        self.depth.store(depth, Relaxed);
    }

    pub fn defer<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Deferred<T> {
        let value = Arc::new(LazyLock::new(Box::new(|| Mutex::new(Some(work()))) as Work<T>));
        let wanted = Arc::downgrade(&value);
        if self.depth() > 0 {
            lock(&self.chores).push(Box::new(move || {
                wanted.upgrade().inspect(|value| _ = LazyLock::force(value));
            }));
        }
        Deferred(value)
    }

    /// The chores that have come up since the last call.
    pub fn chores(&self) -> Vec<Chore> {
        std::mem::take(&mut lock(&self.chores))
    }
}
