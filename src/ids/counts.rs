//! How often each id of a vocabulary occurs. Sums do not depend on order, so all threads add at once.

use std::sync::RwLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::grams::MISSING;
use super::pages::Pages;
use crate::fast::AHEAD;
use crate::sync::{read, write};

/// It grows when an id past its end is counted, so an id that it lacks has not occurred.
#[derive(Default)]
pub(super) struct Counts(RwLock<Pages<AtomicU64>>);

impl Counts {
    pub fn new(counts: Pages<AtomicU64>) -> Self {
        Self(RwLock::new(counts))
    }

    /// Passes over missing entries.
    pub fn add(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        let (sums, mut past_the_end) = (read(&self.0), Vec::new());
        for (at, (id, count)) in ids.iter().zip(counts).enumerate() {
            if let Some(later) = ids.get(at + AHEAD) {
                sums.prefetch(*later as usize);
            }
            match sums.get(*id as usize) {
                Some(sum) => _ = sum.fetch_add(count, Relaxed),
                None if *id == MISSING => {}
                None => past_the_end.push((*id as usize, count)),
            }
        }
        drop(sums);
        if let Some(last) = past_the_end.iter().map(|(id, _)| *id).max() {
            let mut sums = write(&self.0);
            // With some to spare, since growing holds up every thread that counts.
            sums.reach(last + 1 + (last / 4).min(1 << 19));
            past_the_end.into_iter().for_each(|(id, count)| *sums[id].get_mut() += count);
        }
    }

    pub fn view<T>(&self, visit: impl FnOnce(&Pages<AtomicU64>) -> T) -> T {
        visit(&read(&self.0))
    }
}
