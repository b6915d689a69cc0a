//! The n-grams of a vocabulary, in a table that many threads read while one adds to it.
//!
//! A reader may miss an entry that is being added. That is harmless: whoever links the block looks
//! again, in order, for everything that was missed.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use prefetch_index::prefetch_index;

use super::entries::Parts;

/// Partitions grow one at a time, so growing never holds two copies of the whole table.
const PARTITION_BITS: u32 = 4;

#[derive(Default)]
struct Slot {
    prefix: AtomicU32,
    last: AtomicU32,
    /// The id plus one, stored last; zero while the slot is empty.
    held: AtomicU32,
}

#[derive(Clone)]
struct Partition {
    slots: Arc<[Slot]>,
    used: usize,
}

impl Partition {
    fn with_slots(count: usize) -> Self {
        Self { slots: (0..count).map(|_| Slot::default()).collect(), used: 0 }
    }

    /// Slots follow the order of hashes, so growing reads and writes memory in sequence.
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << PARTITION_BITS) * self.slots.len() as u128) >> 64) as usize
    }

    /// The id, or else the empty slot where it belongs.
    #[inline]
    fn probe(&self, parts: Parts, hash: u64) -> Result<u32, &Slot> {
        let mut at = self.home(hash);
        loop {
            let slot = &self.slots[at];
            match slot.held.load(Acquire) {
                0 => return Err(slot),
                held if (slot.prefix.load(Relaxed), slot.last.load(Relaxed))
                    == (parts.prefix, parts.last) =>
                {
                    return Ok(held - 1);
                }
                _ => at = (at + 1) & (self.slots.len() - 1),
            }
        }
    }

    #[inline]
    fn add(&mut self, parts: Parts, hash: u64, id: u32) -> u32 {
        match self.probe(parts, hash) {
            Ok(known) => known,
            Err(slot) => {
                slot.prefix.store(parts.prefix, Relaxed);
                slot.last.store(parts.last, Relaxed);
                slot.held.store(id + 1, Release);
                self.used += 1;
                id
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Self::with_slots(self.slots.len() * 2);
        for slot in self.slots.iter().filter(|slot| slot.held.load(Relaxed) != 0) {
            let parts = Parts { prefix: slot.prefix.load(Relaxed), last: slot.last.load(Relaxed) };
            larger.add(parts, parts.hash(), slot.held.load(Relaxed) - 1);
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
        Self { partitions: std::array::from_fn(|_| Partition::with_slots(16)) }
    }
}

impl Grams {
    fn partition(hash: u64) -> usize {
        (hash >> (64 - PARTITION_BITS)) as usize
    }

    /// Pulls the slots of these n-grams into the cache together, so that their misses overlap.
    #[inline]
    pub fn warm(&self, grams: impl Iterator<Item = Parts>) {
        for hash in grams.map(Parts::hash) {
            let partition = &self.partitions[Self::partition(hash)];
            prefetch_index(&partition.slots, partition.home(hash));
        }
    }

    #[inline]
    pub fn find(&self, parts: Parts) -> Option<u32> {
        let hash = parts.hash();
        self.partitions[Self::partition(hash)].probe(parts, hash).ok()
    }

    /// The n-gram's id, which is `id` if it is new.
    #[inline]
    pub fn add(&mut self, parts: Parts, id: u32) -> u32 {
        let hash = parts.hash();
        let partition = &mut self.partitions[Self::partition(hash)];
        if partition.used * 4 >= partition.slots.len() * 3 {
            partition.grow();
        }
        partition.add(parts, hash, id)
    }

    pub fn memory(&self) -> usize {
        self.partitions.iter().map(|partition| size_of_val(&*partition.slots)).sum()
    }
}
