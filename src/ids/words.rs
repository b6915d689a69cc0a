//! Distinct byte strings, numbered as they are added.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;

use crate::batch::Ragged;
use crate::hot_loop::{AHEAD, append_start, positions};

#[derive(Clone, Copy, Debug, Default)]
struct WordSlot {
    hash: u32,
    /// The key's number plus one, or zero in an empty slot.
    held: u32,
}

/// A set of keys in one arena. The hash table is written here so that look-ups can be prefetched in stages.
#[derive(Clone, Debug)]
pub(crate) struct Words {
    keys: Ragged<u8>,
    /// Open addressing, never more than three quarters full.
    slots: Vec<WordSlot>,
    hasher: RandomState,
}

impl Default for Words {
    fn default() -> Self {
        Self { keys: Ragged::default(), slots: vec![WordSlot::default(); 4], hasher: RandomState::default() }
    }
}

impl Words {
    /// Keys that are only to be listed, not searched.
    pub fn listed(keys: Ragged<u8>) -> Self {
        Self { keys, ..Self::default() }
    }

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

    /// The hash here of each of `other`'s keys.
    pub fn hash_all(&self, other: &Self) -> Vec<u32> {
        other.keys.rows().map(|key| self.hash(key)).collect()
    }

    /// The number here of each of `other`'s keys, in order, or `u32::MAX`.
    pub fn find_all(&self, other: &Self, hashes: &[u32]) -> Vec<u32> {
        let likely = |at: usize| {
            prefetch_index(&self.slots, self.home(hashes[(at + AHEAD).min(hashes.len() - 1)]));
            self.slots[self.probe(hashes[at], |_| true)].held.wrapping_sub(1)
        };
        let (mut numbers, mut hits): (Vec<u32>, _) = ((0..hashes.len()).map(likely).collect(), Vec::new());
        positions(numbers.iter().map(|number| *number != u32::MAX), &mut hits);
        for (turn, at) in hits.iter().map(|at| *at as usize).enumerate() {
            let later =
                |distance: usize| numbers[hits[(turn + distance).min(hits.len() - 1)] as usize] as usize;
            prefetch_index(&self.keys.ends, later(AHEAD).saturating_sub(1));
            prefetch_index(&self.keys.values, self.keys.ends[later(AHEAD / 2).saturating_sub(1)]);
            if self.key(numbers[at]) != other.keys.row(at) {
                numbers[at] = self.find_hashed(other.keys.row(at), hashes[at]).unwrap_or(u32::MAX);
            }
        }
        numbers
    }

    /// The key's number. A new key gets `len()`.
    #[inline]
    pub fn add(&mut self, key: &[u8]) -> u32 {
        self.add_hashed(key, key.len(), self.hash(key))
    }

    /// Adds these of `other`'s keys, and replaces each number with the one it has here.
    pub fn add_all(&mut self, other: &Self, hashes: &[u32], numbers: &mut [u32]) {
        let hashes: Vec<u32> = numbers.iter().map(|number| hashes[*number as usize]).collect();
        let slots = ((self.len() + numbers.len()) / 3 * 4).next_power_of_two();
        if slots > self.slots.len() {
            self.resize(slots);
        }
        for (at, number) in numbers.iter_mut().enumerate() {
            prefetch_index(&self.slots, self.home(hashes[(at + AHEAD).min(hashes.len() - 1)]));
            let span = other.keys.span(*number as usize..*number as usize + 1);
            *number = self.add_hashed(&other.keys.values[span.start..], span.len(), hashes[at]);
        }
    }

    /// The key is the first `length` bytes of `from`.
    #[inline(always)]
    fn add_hashed(&mut self, from: &[u8], length: usize, hash: u32) -> u32 {
        if (self.len() + 1) * 4 > self.slots.len() * 3 {
            self.resize(self.slots.len() * 2);
        }
        let at = self.probe(hash, |number| self.key(number) == &from[..length]);
        if self.slots[at].held == 0 {
            self.slots[at] = WordSlot { hash, held: self.list(|out| append_start(out, from, length)) + 1 };
        }
        self.slots[at].held - 1
    }

    /// Adds the key that `spell` appends, without indexing it: it is only to be listed.
    #[inline(always)]
    pub fn list(&mut self, spell: impl FnOnce(&mut Vec<u8>)) -> u32 {
        spell(&mut self.keys.values);
        self.keys.end_row();
        self.len() as u32 - 1
    }

    #[cold]
    fn resize(&mut self, slots: usize) {
        for slot in std::mem::replace(&mut self.slots, vec![WordSlot::default(); slots]) {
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
        next.keys.values.reserve(self.keys.values.len() / 8 * 9);
        next.keys.ends.reserve(self.len() / 8 * 9);
        next
    }

    /// The bytes it occupies.
    pub fn memory(&self) -> usize {
        self.keys.values.capacity()
            + self.keys.ends.capacity() * size_of::<usize>()
            + size_of_val(&self.slots[..])
    }
}
