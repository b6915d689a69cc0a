//! The tokens and n-grams of one block, numbered locally in order of first appearance.

use prefetch_index::prefetch_index;

use super::parts::Parts;
use super::words::Words;
use crate::batch::Ragged;
use crate::hot_loop::positions;

/// Starts the key of a special or a tag. UTF-8 never holds this byte, so no text can spell one.
pub(crate) const RESERVED: u8 = 0xff;

pub(crate) fn reserved_key(name: &str) -> Vec<u8> {
    [&[RESERVED], name.as_bytes()].concat()
}

/// Distinct entries with their counts. An n-gram always comes after its parts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    words: Words,
    /// The entry of each word.
    word_entries: Vec<u32>,
    parts: Vec<Parts>,
    counts: Vec<u32>,
    /// Finds n-grams, by open addressing: an entry plus one, or zero.
    slots: Vec<u32>,
    /// The hashes of the n-grams being added.
    homes: Vec<u32>,
}

impl Entries {
    /// Saved entries, ready to be linked. No more are to be added.
    pub fn restore(keys: Ragged<u8>, parts: Vec<Parts>, counts: Vec<u32>) -> Self {
        let mut word_entries = Vec::new();
        positions(parts.iter().map(|parts| parts.is_word()), &mut word_entries);
        Self { words: Words::listed(keys), word_entries, parts, counts, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// The bytes that a finished block's entries occupy.
    pub fn memory(&self) -> usize {
        self.words.memory() + self.word_entries.len() * 4 + self.len() * (size_of::<Parts>() + 4)
    }

    pub fn parts(&self) -> &[Parts] {
        &self.parts
    }

    pub fn counts(&self) -> &[u32] {
        &self.counts
    }

    pub fn word_key(&self, number: u32) -> &[u8] {
        self.words.key(number)
    }

    /// Each word's entry and key.
    pub fn words(&self) -> impl Iterator<Item = (u32, &[u8])> {
        (0..).zip(&self.word_entries).map(|(number, entry)| (*entry, self.words.key(number)))
    }

    pub fn word_set(&self) -> &Words {
        &self.words
    }

    /// The entry of each word.
    pub fn word_entries(&self) -> &[u32] {
        &self.word_entries
    }

    /// Hands over the entries and starts afresh, keeping what only adding needs, and room for as many.
    pub fn take(&mut self) -> Self {
        let room = self.len() + self.len() / 8;
        let mut next = Self { slots: std::mem::take(&mut self.slots), ..Self::default() };
        next.slots.fill(0);
        next.words = self.words.successor();
        next.parts.reserve(room);
        next.counts.reserve(room);
        std::mem::replace(self, next)
    }

    /// The word's entry, made if it is new. It is not counted.
    pub fn word(&mut self, key: &[u8]) -> u32 {
        let number = self.words.add(key);
        self.word_entry(number)
    }

    /// An entry for the word that `spell` appends, with no search for an earlier one. Linking gives both
    /// the same id, but the n-grams made of them would not be told to be the same.
    #[inline]
    pub fn new_word(&mut self, spell: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let number = self.words.list(spell);
        self.word_entry(number)
    }

    #[inline]
    fn word_entry(&mut self, number: u32) -> u32 {
        if number as usize == self.word_entries.len() {
            let entry = self.push(Parts::word(number));
            self.word_entries.push(entry);
        }
        self.word_entries[number as usize]
    }

    /// The n-gram's entry, made if it is new. It is not counted.
    pub fn gram(&mut self, parts: Parts) -> u32 {
        let mut row = vec![parts.prefix as i32, parts.last as i32];
        self.extend_grams(&mut row, 0, 1, 1);
        row[2] as u32
    }

    /// Appends to `row` the entries of `count` n-grams, made of `row[prefixes + i]` and `row[lasts + i]`.
    pub fn extend_grams(&mut self, row: &mut Vec<i32>, prefixes: usize, lasts: usize, count: usize) {
        /// Room is made for this many at a time, so a long row that repeats itself takes little.
        const STRETCH: usize = 1024;
        const NEAR: usize = 16;
        let start = row.len();
        row.resize(start + count, 0);
        let (known, new) = row.split_at_mut(start);
        let stretches = known[prefixes..].chunks(STRETCH).zip(known[lasts..].chunks(STRETCH));
        for (out, (prefixes, lasts)) in new.chunks_mut(STRETCH).zip(stretches) {
            self.reserve_grams(out.len());
            let grams = prefixes
                .iter()
                .zip(lasts)
                .map(|(prefix, last)| Parts { prefix: *prefix as u32, last: *last as u32 });
            let (mask, mut next) = (self.slots.len() - 1, self.len());
            self.homes.clear();
            self.homes.extend(grams.clone().take(out.len()).map(|parts| (parts.hash() >> 32) as u32));
            self.homes.extend([0; 2 * NEAR]);
            self.parts.resize(next + out.len(), Parts::word(0));
            let (slots, all) = (&mut self.slots[..=mask], &mut self.parts[..]);
            self.homes[..2 * NEAR].iter().for_each(|home| prefetch_index(&*slots, *home as usize & mask));
            for ((out, parts), homes) in out.iter_mut().zip(grams).zip(self.homes.windows(2 * NEAR + 1)) {
                prefetch_index(&*slots, homes[2 * NEAR] as usize & mask);
                prefetch_index(&*all, slots[homes[NEAR] as usize & mask] as usize);
                // With the n-gram already written as the next entry, an empty slot and a slot that holds it
                // take the same path, and only a collision is a branch.
                all[next] = parts;
                let mut at = homes[0] as usize & mask;
                let entry = loop {
                    let entry = (slots[at].wrapping_sub(1) as usize).min(next);
                    if all[entry].key() == parts.key() {
                        break entry;
                    }
                    at = (at + 1) & mask;
                };
                slots[at] = entry as u32 + 1;
                next += usize::from(entry == next);
                *out = entry as i32;
                // It is about to be counted.
                prefetch_index(&self.counts, entry);
            }
            self.parts.truncate(next);
        }
        self.counts.resize(self.parts.len(), 0);
    }

    fn reserve_grams(&mut self, more: usize) {
        let wanted = (self.len() - self.words.len() + more) * 3;
        if wanted <= self.slots.len() {
            return;
        }
        self.slots = vec![0; wanted.next_power_of_two()];
        let mask = self.slots.len() - 1;
        for (held, parts) in (1..).zip(&self.parts).filter(|(_, parts)| !parts.is_word()) {
            let mut at = (parts.hash() >> 32) as usize & mask;
            while self.slots[at] != 0 {
                at = (at + 1) & mask;
            }
            self.slots[at] = held;
        }
    }

    fn push(&mut self, parts: Parts) -> u32 {
        self.parts.push(parts);
        self.counts.push(0);
        self.parts.len() as u32 - 1
    }

    /// Passes over negative values, which mark what is missing.
    pub fn count(&mut self, entries: &[i32]) {
        for entry in entries {
            if let Some(count) = self.counts.get_mut(*entry as usize) {
                *count += 1;
            }
        }
    }

    /// Appends the keys of the entry's words, with `separator` between them.
    pub fn spell(&self, entry: u32, separator: u8, out: &mut Vec<u8>) {
        let parts = self.parts[entry as usize];
        if parts.is_word() {
            out.extend_from_slice(self.words.key(parts.last));
        } else {
            self.spell(parts.prefix, separator, out);
            out.push(separator);
            self.spell(parts.last, separator, out);
        }
    }
}
