//! Distinct byte strings, numbered as they are added.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::shard::Ragged;

/// A set of keys in one arena.
#[derive(Clone, Debug, Default)]
pub(crate) struct Words {
    keys: Ragged<u8>,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl Words {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, number: u32) -> &[u8] {
        self.keys.row(number as usize)
    }

    pub fn keys(&self) -> &Ragged<u8> {
        &self.keys
    }

    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.index.find(self.hasher.hash_one(key), |number| self.key(*number) == key).copied()
    }

    /// The key's number. A new key gets `len()`.
    pub fn add(&mut self, key: &[u8]) -> u32 {
        let Self { keys, index, hasher } = self;
        let row = |number: &u32| keys.row(*number as usize);
        let next = keys.len() as u32;
        let entry = index.entry(
            hasher.hash_one(key),
            |number| row(number) == key,
            |number| hasher.hash_one(row(number)),
        );
        let number = *entry.or_insert(next).get();
        if number == next {
            keys.push(key);
        }
        number
    }

    pub fn reserve_like(&mut self, other: &Self) {
        let Self { keys, index, hasher } = self;
        index.reserve(other.len(), |number| hasher.hash_one(keys.row(*number as usize)));
        keys.values.reserve(other.keys.values.len());
        keys.ends.reserve(other.len());
    }

    /// The bytes it occupies.
    pub fn memory(&self) -> usize {
        self.keys.values.capacity()
            + self.keys.ends.capacity() * size_of::<usize>()
            + self.index.allocation_size()
    }
}
