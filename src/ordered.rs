//! Delivery in order, which channels do not give: items are made on any thread, and taken by their numbers.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::Result;
use crate::sync::{Mutex, MutexGuard, fence, lock};

/// Holds items that have come early, until those before them have been taken. Numbers start at 0.
struct ReorderBuffer<T> {
    early: BTreeMap<u64, T>,
    next: u64,
}

impl<T> Default for ReorderBuffer<T> {
    fn default() -> Self {
        Self { early: BTreeMap::new(), next: 0 }
    }
}

impl<T> ReorderBuffer<T> {
    /// The item that is due, with its number. Until it is there, `receive` is asked for more; if that gives
    /// none, so does this.
    fn next(&mut self, mut receive: impl FnMut() -> Option<(u64, T)>) -> Option<(u64, T)> {
        loop {
            if let Some(due) = self.early.remove_entry(&self.next) {
                self.next += 1;
                return Some(due);
            }
            let (number, item) = receive()?;
            self.early.insert(number, item);
        }
    }
}

/// A channel to one consumer, which gets items in the order of their numbers however they arrive.
///
/// The consumer has no thread of its own: a sender that finds it idle runs it, on a warm cache.
pub(crate) struct OrderedChannel<T, C> {
    sender: Sender<(u64, T)>,
    receiver: Receiver<(u64, T)>,
    early: Mutex<ReorderBuffer<T>>,
    consumer: Mutex<C>,
}

impl<T, C> OrderedChannel<T, C> {
    pub fn new(consumer: C) -> Self {
        let (sender, receiver) = unbounded();
        Self { sender, receiver, early: Mutex::default(), consumer: Mutex::new(consumer) }
    }

    /// Never waits for another thread. `consume` may be called for other senders' items too.
    pub fn send(&self, number: u64, item: T, consume: impl Fn(&mut C, u64, T) -> Result<()>) -> Result<()> {
        // The receiver lives as long as the sender.
        let _ = self.sender.send((number, item));
        loop {
            // The fence keeps an item from being missed by both its sender and a thread that is just leaving.
            fence(Ordering::SeqCst);
            if self.receiver.is_empty() {
                return Ok(());
            }
            let Ok(mut early) = self.early.try_lock() else { return Ok(()) };
            while let Some((number, item)) = early.next(|| self.receiver.try_recv().ok()) {
                if let Err(error) = consume(&mut lock(&self.consumer), number, item) {
                    // Later items must not reach a consumer that has failed.
                    early.next = u64::MAX;
                    return Err(error);
                }
            }
        }
    }

    /// The consumer, for use while nothing is being sent.
    pub fn consumer(&self) -> MutexGuard<'_, C> {
        lock(&self.consumer)
    }
}
