//! How often each id of a vocabulary occurs. Sums do not depend on order, so all threads add at once.

use std::sync::RwLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use prefetch_index::prefetch_index;

use crate::sync::{read, write};

const AHEAD: usize = 24;
const PAGE_IDS: usize = 1 << 12;

/// Counts are kept in pages, so that growing copies none.
pub(super) type Page = Box<[AtomicU64; PAGE_IDS]>;

#[derive(Default)]
pub(super) struct Counts(RwLock<Vec<Page>>);

impl Counts {
    pub fn new(counts: &[u64]) -> Self {
        let page = |counts: &[u64]| {
            Box::new(std::array::from_fn(|at| counts.get(at).copied().unwrap_or_default().into()))
        };
        Self(RwLock::new(counts.chunks(PAGE_IDS).map(page).collect()))
    }

    /// Makes room for the ids below `size`. It takes some to spare, since growing holds up every thread.
    pub fn reach(&self, size: usize) {
        if read(&self.0).len() * PAGE_IDS < size {
            let pages = (size + (size / 8).min(1 << 19)).div_ceil(PAGE_IDS);
            write(&self.0).resize_with(pages, || Box::new([const { AtomicU64::new(0) }; PAGE_IDS]));
        }
    }

    /// Passes over ids for which there is no room, such as that of a missing entry.
    pub fn add(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        let pages = read(&self.0);
        let place = |id: u32| Some((pages.get(id as usize / PAGE_IDS)?, id as usize % PAGE_IDS));
        for (at, (id, count)) in ids.iter().zip(counts).enumerate() {
            if let Some((page, later)) = ids.get(at + AHEAD).and_then(|later| place(*later)) {
                prefetch_index(&page[..], later);
            }
            if let Some((page, at)) = place(*id) {
                page[at].fetch_add(count, Relaxed);
            }
        }
    }

    pub fn view<T>(&self, visit: impl FnOnce(&[Page]) -> T) -> T {
        visit(&read(&self.0))
    }
}

pub(super) fn count_in(pages: &[Page], id: u32) -> u64 {
    pages[id as usize / PAGE_IDS][id as usize % PAGE_IDS].load(Relaxed)
}
