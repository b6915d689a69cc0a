//! The n-grams of a vocabulary, in a table that many threads read while one adds to it.
//!
//! A reader may miss an entry that is being added. That is harmless: whoever links the block looks
//! again, in order, for everything that was missed.

use std::hint::select_unpredictable;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use prefetch_index::prefetch_index;

use super::entries::Parts;

/// What `find` gives for an n-gram that has no id.
pub(super) const MISSING: u32 = u32::MAX;
/// Partitions grow one at a time, so growing never holds two copies of the whole table.
const PARTITION_BITS: u32 = 4;
const SLOTS: usize = 5;
/// A smaller partition doubles; a larger one grows by half, to stay near 22 bytes an entry.
const SMALL_LINES: usize = 1 << 16;
/// Also the key of an n-gram whose parts are both missing.
const EMPTY: u64 = u64::MAX;

/// One line of the processor's cache, filled in order. A full one overflows into the next.
#[repr(align(64))]
struct Line {
    /// Each is stored after its id.
    keys: [AtomicU64; SLOTS],
    ids: [AtomicU32; SLOTS],
    used: AtomicU32,
}

impl Line {
    fn empty() -> Self {
        Self { keys: [EMPTY; SLOTS].map(Into::into), ids: [MISSING; SLOTS].map(Into::into), used: 0.into() }
    }

    #[inline(always)]
    fn find(&self, key: u64) -> u32 {
        self.keys.iter().zip(&self.ids).fold(MISSING, |found, (held, id)| {
            select_unpredictable(held.load(Acquire) == key, id.load(Relaxed), found)
        })
    }
}

#[derive(Clone)]
struct Partition {
    lines: Arc<[Line]>,
    used: usize,
}

impl Partition {
    fn with_lines(count: usize) -> Self {
        Self { lines: (0..count).map(|_| Line::empty()).collect(), used: 0 }
    }

    /// Lines follow the order of hashes, so growing reads and writes memory in sequence.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << PARTITION_BITS) * self.lines.len() as u128) >> 64) as usize
    }

    /// The id or `MISSING`, and the line where the search ended.
    #[inline(always)]
    fn probe(&self, key: u64, hash: u64) -> (u32, &Line) {
        let mut at = self.home(hash);
        loop {
            let line = &self.lines[at];
            let id = line.find(key);
            if (id != MISSING) | (line.used.load(Relaxed) < SLOTS as u32) {
                return (id, line);
            }
            at = if at + 1 == self.lines.len() { 0 } else { at + 1 };
        }
    }

    #[inline(always)]
    fn add(&mut self, key: u64, hash: u64, id: u32) -> u32 {
        let (known, line) = self.probe(key, hash);
        if known != MISSING {
            return known;
        }
        let slot = line.used.load(Relaxed);
        line.ids[slot as usize].store(id, Relaxed);
        line.keys[slot as usize].store(key, Release);
        line.used.store(slot + 1, Relaxed);
        self.used += 1;
        id
    }

    #[cold]
    fn grow(&mut self) {
        let lines = self.lines.len();
        let mut larger = Self::with_lines(lines + if lines < SMALL_LINES { lines } else { lines / 2 });
        for line in self.lines.iter() {
            for (key, id) in line.keys.iter().zip(&line.ids).take(line.used.load(Relaxed) as usize) {
                let key = key.load(Relaxed);
                larger.add(key, Parts::hash_of(key), id.load(Relaxed));
            }
        }
        *self = larger;
    }
}

/// Ids by their parts. A clone is a cheap view for reading; only the original may be added to.
#[derive(Clone)]
pub(super) struct Grams {
    partitions: [Partition; 1 << PARTITION_BITS],
}

impl Default for Grams {
    fn default() -> Self {
        Self { partitions: std::array::from_fn(|_| Partition::with_lines(4)) }
    }
}

impl Grams {
    #[inline(always)]
    fn partition(hash: u64) -> usize {
        (hash >> (64 - PARTITION_BITS)) as usize
    }

    /// Starts to pull the n-gram's line into the cache.
    #[inline(always)]
    pub fn prefetch(&self, parts: Parts) {
        let hash = parts.hash();
        let partition = &self.partitions[Self::partition(hash)];
        prefetch_index(&partition.lines, partition.home(hash));
    }

    /// The n-gram's id, or `MISSING`.
    #[inline(always)]
    pub fn find(&self, parts: Parts) -> u32 {
        let hash = parts.hash();
        let id = self.partitions[Self::partition(hash)].probe(parts.key(), hash).0;
        // A slot that is being filled has its id before it loses the empty key.
        select_unpredictable(parts.key() == EMPTY, MISSING, id)
    }

    /// The n-gram's id, which is `id` if it is new.
    #[inline(always)]
    pub fn add(&mut self, parts: Parts, id: u32) -> u32 {
        let hash = parts.hash();
        let partition = &mut self.partitions[Self::partition(hash)];
        if partition.used * 10 >= partition.lines.len() * SLOTS * 7 {
            partition.grow();
        }
        partition.add(parts.key(), hash, id)
    }

    pub fn memory(&self) -> usize {
        self.partitions.iter().map(|partition| size_of_val(&*partition.lines)).sum()
    }
}
