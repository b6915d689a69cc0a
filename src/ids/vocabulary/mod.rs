//! Final ids for tokens, n-grams and class names.
//!
//! Blocks are looked up in parallel. Only the numbering of new entries happens in input order, which
//! is what makes ids independent of timing.

mod from_census;
mod restorer;

use std::sync::{RwLock, RwLockReadGuard};

pub(crate) use restorer::Restorer;

use super::counts::Counts;
use super::entries::{Entries, reserved_key};
use super::grams::{Grams, MISSING, Successors};
use super::numberer::{NewEntries, Numberer};
use super::parts::Parts;
use super::view::View;
use super::word_ids::WordIds;
use super::words::Words;
use crate::Result;
use crate::hot_loop::positions;
use crate::sync::{read, write};

/// The id of the unknown token.
pub(crate) const UNKNOWN: u32 = 1;
/// What an entry costs once it is in a vocabulary, at worst.
pub(super) const BYTES_AN_ENTRY: usize = 48;

/// The final id of each entry of a block.
#[derive(Debug, Default)]
pub(crate) struct IdMap {
    pub ids: Vec<u32>,
    /// The entries that have no id yet, ascending.
    pub missing: Vec<u32>,
    /// For a composite table: `width` ids for each entry.
    pub parts: Vec<i32>,
    pub width: usize,
    /// The hash that the vocabulary has for each of the block's words.
    word_hashes: Vec<u32>,
    /// What is missing, if it has been made ready for `admit`.
    pending: Option<NewEntries>,
}

impl IdMap {
    /// A map that misses nothing.
    pub fn whole(ids: Vec<u32>, parts: Vec<i32>, width: usize) -> Self {
        Self { ids, parts, width, ..Self::default() }
    }

    /// Maps what is still missing to the unknown token.
    pub fn mark_unknown(&mut self) {
        self.missing.iter().for_each(|entry| self.ids[*entry as usize] = UNKNOWN);
    }

    #[inline]
    pub(super) fn global(&self, local: Parts) -> Parts {
        Parts { prefix: self.ids[local.prefix as usize], last: self.ids[local.last as usize] }
    }

    /// Looks up, and takes from `waiting`, the n-grams whose parts have ids. Tells whether there were any.
    fn seek(&mut self, grams: &Grams, parts: &[Parts], waiting: &mut Vec<u32>) -> bool {
        /// Few enough to stay in the processor's nearest cache.
        const STRETCH: usize = 512;
        let (mut entries, mut keys, mut left) = ([0; STRETCH], [Parts::default(); STRETCH], 0);
        for start in (0..waiting.len()).step_by(STRETCH) {
            let mut ready = 0;
            for at in start..waiting.len().min(start + STRETCH) {
                let entry = waiting[at];
                let key = self.global(parts[entry as usize]);
                (entries[ready], keys[ready], waiting[left]) = (entry, key, entry);
                ready += usize::from(key.has_ids());
                left += usize::from(!key.has_ids());
            }
            grams.find_all(&keys[..ready], |at, id| self.ids[entries[at] as usize] = id);
        }
        let any = left < waiting.len();
        waiting.truncate(left);
        any
    }
}

/// Which missing entries get an id.
#[derive(Clone, Copy)]
pub(crate) enum Admit<'a> {
    All,
    /// Only the words that pass this test.
    Words(&'a dyn Fn(&[u8]) -> bool),
}

/// What look-ups read.
#[derive(Default)]
struct LookUpTables {
    words: Words,
    /// Words that are being added have no id here yet.
    word_ids: WordIds,
    grams: Grams,
    /// The entries that there were when `grams` was taken.
    size: usize,
    /// Set while `grams` lacks the n-grams from this id on.
    unindexed_from: Option<usize>,
}

/// Entries numbered densely from 0. An n-gram's parts are always entries too, with lower ids.
#[derive(Default)]
pub(crate) struct Vocabulary {
    numberer: RwLock<Numberer>,
    index: RwLock<LookUpTables>,
    counts: Counts,
    successors: Successors,
}

impl Vocabulary {
    /// A vocabulary that starts with these words.
    pub fn starting_with(keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self> {
        let (vocabulary, mut entries) = (Self::default(), Entries::default());
        for key in keys {
            entries.word(key.as_ref());
        }
        vocabulary.admit(&entries, &mut vocabulary.look_up(&entries), Admit::All)?;
        Ok(vocabulary)
    }

    /// An empty vocabulary that need not grow until it has somewhat more n-grams than this one, or than `most`.
    /// This one makes way for it, and from then on can only be viewed.
    pub fn successor(&self, most: usize) -> Self {
        let (next, count) = (Self::default(), read(&self.numberer).grams.len());
        self.forget_grams_index();
        let grams = Grams::with_room(count.min(most) / 8 * 9);
        (write(&next.index).grams, write(&next.numberer).grams) = (grams.clone(), grams);
        next
    }

    /// The id of a token, or of an n-gram written with single spaces. A special or tag wins over text
    /// that spells it.
    pub fn id_of(&self, text: &str) -> Option<u32> {
        let index = self.whole_index();
        let word = |text: &str| index.word(&reserved_key(text)).or_else(|| index.word(text.as_bytes()));
        word(text).or_else(|| {
            let mut words = text.split(' ').map(word);
            let first = words.next()??;
            words.try_fold(first, |prefix, last| index.gram(Parts { prefix, last: last? }))
        })
    }

    pub fn len(&self) -> usize {
        read(&self.numberer).parts.len()
    }

    /// The bytes it occupies.
    pub fn memory(&self) -> usize {
        let (numberer, index) = (read(&self.numberer), read(&self.index));
        numberer.grams.memory() + numberer.parts.len() * 12 + index.words.memory() + index.word_ids.len() * 4
    }

    /// Finds the ids that a block's entries already have. Any number of threads may do so at once.
    pub fn look_up(&self, entries: &Entries) -> IdMap {
        let mut map = IdMap { ids: vec![MISSING; entries.len()], ..IdMap::default() };
        let grams = {
            let index = self.whole_index();
            map.word_hashes = index.words.hash_all(entries.word_set());
            let numbers = index.words.find_all(entries.word_set(), &map.word_hashes);
            for (entry, number) in entries.word_entries().iter().zip(numbers) {
                map.ids[*entry as usize] = index.word_ids.id(number);
            }
            index.grams.clone()
        };
        let (parts, mut waiting) = (entries.parts(), Vec::new());
        positions(parts.iter().map(|local| !local.is_word()), &mut waiting);
        // Each round seeks the n-grams whose parts have been found, so 2-grams come first.
        while map.seek(&grams, parts, &mut waiting) {}
        positions(map.ids.iter().map(|id| *id == MISSING), &mut waiting);
        IdMap { missing: waiting, ..map }
    }

    /// Does all it can of admitting what `map` misses. Any number of threads may do so at once.
    pub fn prepare(&self, entries: &Entries, map: &mut IdMap) {
        let pending = NewEntries::new(entries, map.missing.clone(), map);
        let coming = map.pending.insert(pending).grams();
        let index = read(&self.index);
        let (grams, size) = (index.grams.clone(), index.size);
        drop(index);
        grams.prepare(coming, size, &self.successors);
    }

    /// Gives ids to the entries that `look_up` missed. Blocks must take their turns in input order.
    pub fn admit(&self, entries: &Entries, map: &mut IdMap, admit: Admit<'_>) -> Result<()> {
        let numberer = &mut *write(&self.numberer);
        numberer.check_room(map.missing.len())?;
        let mut wanted = std::mem::take(&mut map.missing);
        if let Admit::Words(is_welcome) = admit {
            (wanted, map.missing) = wanted.iter().partition(|entry| {
                let local = entries.parts()[**entry as usize];
                local.is_word() && is_welcome(entries.word_key(local.last))
            });
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let prepared = map.pending.take().filter(|_| map.missing.is_empty());
        let pending = prepared.unwrap_or_else(|| NewEntries::new(entries, wanted, map));
        let mut index = write(&self.index);
        let (first_new, words) = (index.words.len() as u32, index.add_words(entries, &pending, map));
        drop(index);
        numberer.grams.adopt(&self.successors, &numberer.parts);
        let word_ids = numberer.number(entries, &pending, &words, first_new, map);

        let mut index = write(&self.index);
        word_ids.into_iter().for_each(|id| index.word_ids.push(id));
        (index.grams, index.size) = (numberer.grams.clone(), numberer.parts.len());
        Ok(())
    }

    /// Counts a block's entries, on any thread. `map` must have an id for each.
    pub fn count(&self, entries: &Entries, map: &IdMap) {
        self.add_counts(&map.ids, entries.counts().iter().map(|count| u64::from(*count)));
    }

    pub(super) fn add_counts(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        self.counts.add(ids, counts);
    }

    /// Frees most of its memory. From then on it can only be viewed.
    pub(super) fn forget_grams_index(&self) {
        (write(&self.numberer).grams, write(&self.index).grams) = Default::default();
        self.successors.clear();
    }

    fn whole_index(&self) -> RwLockReadGuard<'_, LookUpTables> {
        if read(&self.index).unindexed_from.is_some() {
            self.index_copies();
        }
        read(&self.index)
    }

    /// The id of the word or n-gram made of these keys.
    pub fn find<'k>(&self, mut keys: impl Iterator<Item = &'k [u8]>) -> Option<u32> {
        let index = self.whole_index();
        let first = index.word(keys.next()?)?;
        keys.try_fold(first, |prefix, key| index.gram(Parts { prefix, last: index.word(key)? }))
    }

    /// Runs `visit` with a view of the entries by id.
    pub fn view<T>(&self, visit: impl FnOnce(View<'_>) -> T) -> T {
        let (numberer, index) = (read(&self.numberer), read(&self.index));
        let LookUpTables { words, word_ids, .. } = &*index;
        visit(View { parts: &numberer.parts, counts: &self.counts, words, word_ids })
    }
}

impl LookUpTables {
    /// Adds the pending words and returns their numbers. `map` gets the ids of those that are not new.
    fn add_words(&mut self, entries: &Entries, pending: &NewEntries, map: &mut IdMap) -> Vec<u32> {
        let mut numbers: Vec<u32> = pending.words().map(|(_, number)| number).collect();
        self.words.add_all(entries.word_set(), &map.word_hashes, &mut numbers);
        for ((entry, _), number) in pending.words().zip(&numbers) {
            map.ids[entry as usize] = self.word_ids.id(*number);
        }
        numbers
    }

    fn gram(&self, parts: Parts) -> Option<u32> {
        Some(self.grams.find(parts)).filter(|id| *id != MISSING)
    }

    fn word(&self, key: &[u8]) -> Option<u32> {
        self.words.find(key).map(|number| self.word_ids.id(number)).filter(|id| *id != MISSING)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, VecDeque};

    use proptest::prelude::*;

    use super::*;

    /// The words, 2-grams and 3-grams of a row, with the text of each.
    fn block(row: &[u16]) -> (Entries, Vec<(i32, Vec<u16>)>) {
        let mut entries = Entries::default();
        let mut items: Vec<i32> = row.iter().map(|word| entries.word(&word.to_be_bytes()) as i32).collect();
        entries.extend_grams(&mut items, 0, 1, row.len() - 1);
        entries.extend_grams(&mut items, row.len(), 2, row.len() - 2);
        let texts = (1..=3).flat_map(|order| row.windows(order).map(<[u16]>::to_vec));
        (entries, items.into_iter().zip(texts).collect())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(24))]

        /// Look-ups and larger partitions that are `lag` blocks old stand for other threads.
        #[test]
        fn ids_are_first_seen_however_stale_the_look_ups(
            rows in prop::collection::vec(prop::collection::vec(prop_oneof![0..12u16, 0..900u16], 3..200), 1..30),
            lag in 0..6usize,
        ) {
            let (vocabulary, mut expected, mut in_flight) = (Vocabulary::default(), HashMap::new(), VecDeque::new());
            for turn in 0..rows.len() + lag {
                if let Some((entries, items)) = rows.get(turn).map(|row| block(row)) {
                    let mut map = vocabulary.look_up(&entries);
                    vocabulary.prepare(&entries, &mut map);
                    in_flight.push_back((entries, items, map));
                }
                let Some((entries, items, mut map)) = in_flight.pop_front_if(|_| turn >= lag) else { continue };
                vocabulary.admit(&entries, &mut map, Admit::All).unwrap();
                for (entry, text) in items {
                    let next = expected.len() as u32;
                    prop_assert_eq!(map.ids[entry as usize], *expected.entry(text).or_insert(next));
                }
            }
            prop_assert_eq!(vocabulary.len(), expected.len());
            prop_assert!(rows.iter().all(|row| vocabulary.look_up(&block(row).0).missing.is_empty()));
        }
    }
}
