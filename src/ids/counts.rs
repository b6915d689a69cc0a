//! How often each id of a vocabulary occurs. Sums do not depend on order, so all threads add at once.

use std::sync::RwLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use prefetch_index::prefetch_index;

use crate::sync::{read, write};

const AHEAD: usize = 24;

#[derive(Default)]
pub(super) struct Counts(RwLock<Vec<AtomicU64>>);

impl Counts {
    pub fn new(counts: Vec<u64>) -> Self {
        Self(RwLock::new(counts.into_iter().map(AtomicU64::new).collect()))
    }

    /// Makes room for the ids below `size`. It takes some to spare, since growing holds up every thread.
    pub fn reach(&self, size: usize) {
        if read(&self.0).len() < size {
            write(&self.0).resize_with(size + size / 8, AtomicU64::default);
        }
    }

    /// Passes over ids for which there is no room, such as that of a missing entry.
    pub fn add(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        let totals = read(&self.0);
        for (at, (id, count)) in ids.iter().zip(counts).enumerate() {
            prefetch_index(&totals[..], ids[(at + AHEAD).min(ids.len() - 1)] as usize);
            if let Some(total) = totals.get(*id as usize) {
                total.fetch_add(count, Relaxed);
            }
        }
    }

    pub fn view<T>(&self, visit: impl FnOnce(&[AtomicU64]) -> T) -> T {
        visit(&read(&self.0))
    }
}
