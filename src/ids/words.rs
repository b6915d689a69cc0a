//! Distinct byte strings, numbered as they are added.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;

use crate::shard::Ragged;

/// Keys whose misses in the processor's cache are made to overlap.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: u32,
    /// The key's number plus one, or zero in an empty slot.
    held: u32,
}

/// A set of keys in one arena. The table is its own so that a look-up can be fetched ahead in stages.
#[derive(Clone, Debug)]
pub(crate) struct Words {
    keys: Ragged<u8>,
    /// Open addressing, never more than three quarters full.
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl Default for Words {
    fn default() -> Self {
        Self { keys: Ragged::default(), slots: vec![Slot::default(); 4], hasher: RandomState::default() }
    }
}

impl Words {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn key(&self, number: u32) -> &[u8] {
        self.keys.row(number as usize)
    }

    pub fn keys(&self) -> &Ragged<u8> {
        &self.keys
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        std::hash::Hasher::write(&mut hasher, key);
        (std::hash::Hasher::finish(&hasher).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// The first slot from the hash's home that is empty or passes the test.
    #[inline]
    fn probe(&self, hash: u32, test: impl Fn(u32) -> bool) -> usize {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot.held == 0 || slot.hash == hash && test(slot.held - 1) {
                return at;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline]
    fn find_hashed(&self, key: &[u8], hash: u32) -> Option<u32> {
        self.slots[self.probe(hash, |number| self.key(number) == key)].held.checked_sub(1)
    }

    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.find_hashed(key, self.hash(key))
    }

    /// The number here of each of `other`'s keys, in order, or `u32::MAX`.
    pub fn find_all(&self, other: &Self) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(other.len());
        for first in (0..other.len()).step_by(BATCH) {
            let batch = first as u32..other.len().min(first + BATCH) as u32;
            let (mut hashes, mut likely) = ([0; BATCH], [0; BATCH]);
            for (hash, number) in hashes.iter_mut().zip(batch.clone()) {
                *hash = self.hash(other.key(number));
                prefetch_index(&self.slots, self.home(*hash));
            }
            for (before, hash) in likely.iter_mut().zip(hashes).take(batch.len()) {
                *before = self.slots[self.probe(hash, |_| true)].held.saturating_sub(2) as usize;
                prefetch_index(&self.keys.ends, *before);
            }
            for start in likely.iter().take(batch.len()).filter_map(|before| self.keys.ends.get(*before)) {
                prefetch_index(&self.keys.values, *start);
            }
            numbers.extend(
                batch
                    .zip(hashes)
                    .map(|(number, hash)| self.find_hashed(other.key(number), hash).unwrap_or(u32::MAX)),
            );
        }
        numbers
    }

    /// The key's number. A new key gets `len()`.
    #[inline]
    pub fn add(&mut self, key: &[u8]) -> u32 {
        if (self.len() + 1) * 4 > self.slots.len() * 3 {
            self.resize(self.slots.len() * 2);
        }
        let hash = self.hash(key);
        let at = self.probe(hash, |number| self.key(number) == key);
        if self.slots[at].held == 0 {
            self.keys.push(key);
            self.slots[at] = Slot { hash, held: self.len() as u32 };
        }
        self.slots[at].held - 1
    }

    /// Adds a key that the caller knows to be new, without indexing it: it is only to be listed.
    #[inline]
    pub fn list(&mut self, key: &[u8]) -> u32 {
        self.keys.push(key);
        self.len() as u32 - 1
    }

    #[cold]
    fn resize(&mut self, slots: usize) {
        for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); slots]) {
            if slot.held != 0 {
                let at = self.probe(slot.hash, |_| false);
                self.slots[at] = slot;
            }
        }
    }

    /// An empty set with room for somewhat more than this one holds.
    pub fn successor(&self) -> Self {
        let mut next = Self::default();
        next.resize(self.slots.len().min(self.len() * 3 + 4));
        next.reserve_text(self.keys.values.len());
        next.keys.ends.reserve(self.len());
        next
    }

    pub fn reserve_text(&mut self, bytes: usize) {
        self.keys.values.reserve(bytes);
    }

    /// The bytes it occupies.
    pub fn memory(&self) -> usize {
        self.keys.values.capacity()
            + self.keys.ends.capacity() * size_of::<usize>()
            + size_of_val(&self.slots[..])
    }
}
