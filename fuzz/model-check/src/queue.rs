//! Stands in for crossbeam's unbounded channel, whose atomics loom cannot watch.
//!
//! A thread may see an old count of the items, so the checked code must bring its own fences.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use loom::sync::atomic::AtomicUsize;

pub struct Queue<T> {
    sent: AtomicUsize,
    received: AtomicUsize,
    /// Loom switches threads only before an atomic step, so a count and these change as one.
    items: Mutex<VecDeque<T>>,
}

pub type Sender<T> = Arc<Queue<T>>;
pub type Receiver<T> = Arc<Queue<T>>;

pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let queue = Arc::new(Queue { sent: 0.into(), received: 0.into(), items: Mutex::default() });
    (queue.clone(), queue)
}

impl<T> Queue<T> {
    pub fn send(&self, item: T) -> Result<(), T> {
        self.sent.fetch_add(1, Release);
        self.items.lock().unwrap().push_back(item);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.received.load(Acquire) >= self.sent.load(Acquire)
    }

    /// Only one thread at a time may call it.
    pub fn try_recv(&self) -> Result<T, ()> {
        if self.is_empty() {
            return Err(());
        }
        self.received.fetch_add(1, Release);
        Ok(self.items.lock().unwrap().pop_front().expect("two threads received at once"))
    }
}
