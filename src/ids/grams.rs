//! The n-grams of a vocabulary, in a table that many threads read while one adds to it.
//!
//! A reader may miss an entry that is being added. That is harmless: whoever links the block looks
//! again, in order, for everything that was missed. Readers also build the larger partitions that the table
//! is about to need, which leaves little to the one thread that adds.

use std::hint::select_unpredictable;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use super::pages::Pages;
use super::parts::Parts;
use crate::hot_loop::AHEAD;
use crate::sync::{AtomicU32, AtomicU64, Mutex};

/// What `find` gives for an n-gram that has no id.
pub(super) const MISSING: u32 = u32::MAX;
/// Partitions grow one at a time, so growing never holds two copies of the whole table.
const PARTITION_BITS: u32 = 4;
const PARTITIONS: usize = 1 << PARTITION_BITS;
const SLOTS: usize = 5;
/// The share of its slots, in percent, at which a reader builds a partition's successor.
const CROWDED: usize = 65;
/// The share at which the thread that adds waits no longer for one.
const FULL: usize = 80;
/// A smaller partition doubles; a larger one grows by half, to stay near 24 bytes an entry.
const SMALL_LINES: usize = 1 << 16;
/// No n-gram whose parts have ids has this key.
const EMPTY: u64 = u64::MAX;

/// One line of the processor's cache, filled in order. A full one overflows into the next.
#[repr(align(64))]
struct GramLine {
    /// Each is stored after its id.
    keys: [AtomicU64; SLOTS],
    ids: [AtomicU32; SLOTS],
    used: AtomicU32,
}

impl GramLine {
    #[inline(always)]
    fn empty() -> Self {
        Self { keys: [EMPTY; SLOTS].map(Into::into), ids: [MISSING; SLOTS].map(Into::into), used: 0.into() }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.used.load(Relaxed) == SLOTS as u32
    }

    #[inline(always)]
    fn find(&self, key: u64) -> u32 {
        self.keys.iter().zip(&self.ids).fold(MISSING, |found, (held, id)| {
            select_unpredictable(held.load(Acquire) == key, id.load(Relaxed), found)
        })
    }
}

#[derive(Clone)]
struct GramPartition {
    /// A vector is filled in place. Collecting into `Arc<[_]>` may copy each line through the stack, ten times slower.
    lines: Arc<Vec<GramLine>>,
    used: usize,
}

impl GramPartition {
    fn with_lines(count: usize) -> Self {
        Self { lines: Arc::new((0..count).map(|_| GramLine::empty()).collect()), used: 0 }
    }

    /// Lines follow the order of hashes, so growing reads and writes memory in sequence.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << PARTITION_BITS) * self.lines.len() as u128) >> 64) as usize
    }

    /// The id or `MISSING`, and the line where the search ended.
    #[inline(always)]
    fn probe(&self, key: u64, hash: u64) -> (u32, &GramLine) {
        let mut at = self.home(hash);
        loop {
            let line = &self.lines[at];
            let id = line.find(key);
            if (id != MISSING) | !line.is_full() {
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
        line.used.store(slot + 1, Release);
        self.used += 1;
        id
    }

    /// A copy that `more` entries leave uncrowded.
    #[cold]
    fn grown(&self, more: usize) -> Self {
        let step = |lines: usize| lines + if lines < SMALL_LINES { lines } else { lines / 2 };
        let mut lines = step(self.lines.len());
        while is_past(CROWDED, self.used + more, lines) {
            lines = step(lines);
        }
        let mut larger = Self::with_lines(lines);
        for line in self.lines.iter() {
            for (key, id) in line.keys.iter().zip(&line.ids).take(line.used.load(Acquire) as usize) {
                let key = key.load(Relaxed);
                larger.add(key, Parts::hash_of(key), id.load(Relaxed));
            }
        }
        larger
    }
}

#[inline(always)]
fn is_past(percent: usize, entries: usize, lines: usize) -> bool {
    entries * 100 >= lines * SLOTS * percent
}

/// A larger partition that a reader has built.
#[derive(Default)]
struct Successor {
    /// The size of the partition that it is for, which tells that one from earlier and later ones.
    old_lines: usize,
    larger: Option<GramPartition>,
    /// It may lack the n-grams from this id on.
    whole_below: usize,
}

/// Where readers leave larger partitions. Whoever finds one locked goes on without it.
#[derive(Default)]
pub(super) struct Successors([Mutex<Successor>; PARTITIONS]);

impl Successors {
    pub fn clear(&self) {
        for mut successor in self.0.iter().filter_map(|it| it.try_lock().ok()) {
            *successor = Successor::default();
        }
    }
}

/// Ids by their parts. A clone is a cheap view for reading; only the original may be added to.
#[derive(Clone)]
pub(super) struct Grams {
    partitions: [GramPartition; PARTITIONS],
}

impl Default for Grams {
    fn default() -> Self {
        Self::with_room(0)
    }
}

impl Grams {
    /// A table that so many n-grams leave uncrowded.
    pub fn with_room(grams: usize) -> Self {
        let lines = (grams / PARTITIONS * 100).div_ceil(SLOTS * CROWDED);
        // Unequal sizes make them take turns to grow.
        let partition = |at: usize| GramPartition::with_lines(lines + (PARTITIONS + at) / 2);
        Self { partitions: std::array::from_fn(partition) }
    }

    pub fn len(&self) -> usize {
        self.partitions.iter().map(|partition| partition.used).sum()
    }

    #[inline(always)]
    fn partition(hash: u64) -> usize {
        (hash >> (64 - PARTITION_BITS)) as usize
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> (&[GramLine], usize) {
        let partition = &self.partitions[Self::partition(hash)];
        (&partition.lines, partition.home(hash))
    }

    /// Starts to pull into the cache what the n-grams with later hashes than the one `at` will need.
    #[inline(always)]
    pub fn fetch_ahead(&self, hashes: &[u64], at: usize) {
        let home = |distance: usize| self.home(hashes[(at + distance).min(hashes.len() - 1)]);
        let (lines, far) = home(AHEAD + AHEAD / 2);
        prefetch_index(lines, far);
        // This line has arrived, and tells whether the search may go on to the next.
        let (lines, near) = home(AHEAD / 2);
        prefetch_index(lines, near + usize::from(lines[near].is_full()));
    }

    /// The n-gram's id, or `MISSING`. Its parts must have ids.
    #[inline]
    pub fn find(&self, parts: Parts) -> u32 {
        let hash = parts.hash();
        self.partitions[Self::partition(hash)].probe(parts.key(), hash).0
    }

    /// Tells `found` what `find` gives for each of `keys`, with its place among them.
    #[inline]
    pub fn find_all(&self, keys: &[Parts], mut found: impl FnMut(usize, u32)) {
        const RING: usize = 32;
        let (mut homes, mut overflowed) =
            ([&self.partitions[0].lines[0]; RING], Vec::with_capacity(keys.len()));
        for turn in 0..keys.len() + RING {
            if let Some(at) = turn.checked_sub(RING) {
                let line = homes[turn % RING];
                let id = line.find(keys[at].key());
                found(at, id);
                overflowed.push(at);
                overflowed.truncate(overflowed.len() - usize::from((id != MISSING) | !line.is_full()));
            }
            if let Some(parts) = keys.get(turn) {
                let (lines, home) = self.home(parts.hash());
                prefetch_index(lines, home);
                homes[turn % RING] = &lines[home];
            }
        }
        for at in &overflowed {
            let (lines, home) = self.home(keys[*at].hash());
            prefetch_index(lines, home + 1);
        }
        overflowed.into_iter().for_each(|at| found(at, self.find(keys[at])));
    }

    /// The n-gram's id, which is `id` if it is new.
    #[inline(always)]
    pub fn add(&mut self, parts: Parts, id: u32) -> u32 {
        let hash = parts.hash();
        let partition = &mut self.partitions[Self::partition(hash)];
        if is_past(FULL, partition.used, partition.lines.len()) {
            *partition = partition.grown(0);
        }
        partition.add(parts.key(), hash, id)
    }

    /// Adds the n-grams that have these ids.
    pub fn add_all(&mut self, ids: &[u32], parts: &Pages<Parts>) {
        let hashes: Vec<u64> = ids.iter().map(|id| parts[*id as usize].hash()).collect();
        for (at, id) in ids.iter().enumerate() {
            self.fetch_ahead(&hashes, at);
            self.add(parts[*id as usize], *id);
        }
    }

    /// Adds the n-grams among the entries from `first` on, each partition on a thread of the current rayon pool.
    pub fn add_from(&mut self, first: usize, parts: &Pages<Parts>) {
        let mut shares = vec![Vec::new(); PARTITIONS];
        for id in (first..parts.len()).filter(|id| !parts[*id].is_word()) {
            shares[Self::partition(parts[id].hash())].push(id as u32);
        }
        self.partitions.par_iter_mut().zip(shares).for_each(|(partition, ids)| {
            if is_past(CROWDED, partition.used + ids.len(), partition.lines.len()) {
                *partition = partition.grown(ids.len());
            }
            let keys: Vec<u64> = ids.iter().map(|id| parts[*id as usize].key()).collect();
            for (at, (key, id)) in keys.iter().zip(ids).enumerate() {
                let later = Parts::hash_of(keys[(at + AHEAD).min(keys.len() - 1)]);
                prefetch_index(&partition.lines[..], partition.home(later));
                partition.add(*key, Parts::hash_of(*key), id);
            }
        });
    }

    /// Builds successors for the partitions that `coming` more n-grams would crowd. This view must hold
    /// every n-gram whose id is below `size`.
    pub fn prepare(&self, coming: usize, size: usize, successors: &Successors) {
        let more = coming / PARTITIONS;
        for (partition, successor) in self.partitions.iter().zip(&successors.0) {
            let old_lines = partition.lines.len();
            if is_past(CROWDED, partition.used + more, old_lines)
                && let Ok(mut successor) = successor.try_lock()
                && successor.old_lines < old_lines
            {
                *successor = Successor { old_lines, larger: Some(partition.grown(more)), whole_below: size };
            }
        }
    }

    /// Takes over the successors that are ready, and adds to them what they lack of these entries.
    pub fn adopt(&mut self, successors: &Successors, parts: &Pages<Parts>) {
        let (mut adopted, mut whole_below) = ([false; PARTITIONS], parts.len());
        for (at, (partition, successor)) in self.partitions.iter_mut().zip(&successors.0).enumerate() {
            if let Ok(mut successor) = successor.try_lock()
                && let Some(larger) = successor.larger.take()
                && successor.old_lines == partition.lines.len()
            {
                (*partition, adopted[at]) = (larger, true);
                whole_below = whole_below.min(successor.whole_below);
            }
        }
        let may_lack = |id: &u32| {
            let parts = parts[*id as usize];
            adopted[Self::partition(parts.hash())] && !parts.is_word()
        };
        self.add_all(&(whole_below as u32..parts.len() as u32).filter(may_lack).collect::<Vec<_>>(), parts);
    }

    pub fn memory(&self) -> usize {
        self.partitions.iter().map(|partition| size_of_val(&partition.lines[..])).sum()
    }
}
