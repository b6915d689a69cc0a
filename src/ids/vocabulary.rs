//! Final ids for tokens, n-grams and class names.
//!
//! Blocks are looked up in parallel. Only the numbering of new entries happens in input order, which
//! is what makes ids independent of timing.

use std::sync::RwLock;
use std::sync::atomic::AtomicU64;

use super::counts::Counts;
use super::entries::{Entries, Parts, reserved_key};
use super::grams::{Grams, MISSING, Successors};
use super::pages::Pages;
use super::view::View;
use super::words::Words;
use crate::fast::positions;
use crate::sync::{read, write};
use crate::{Error, Result};

/// The id of the unknown token.
pub(crate) const UNKNOWN: u32 = 1;

/// The final id of each entry of a block.
#[derive(Debug, Default)]
pub(crate) struct IdMap {
    pub ids: Vec<u32>,
    /// The entries that have no id yet, ascending.
    pub missing: Vec<u32>,
    /// The entries that are yet to be counted, since they had no id when the others were.
    pub uncounted: Vec<u32>,
    /// For a composite table: `width` ids for each entry.
    pub parts: Vec<i32>,
    pub width: usize,
}

impl IdMap {
    /// Maps what is still missing to the unknown token.
    pub fn settle(&mut self) {
        self.missing.iter().for_each(|entry| self.ids[*entry as usize] = UNKNOWN);
    }

    fn global(&self, local: Parts) -> Parts {
        Parts { prefix: self.ids[local.prefix as usize], last: self.ids[local.last as usize] }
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
struct Index {
    words: Words,
    /// Words that are being added have no id here yet.
    word_ids: Vec<u32>,
    grams: Grams,
    /// The entries that there were when `grams` was taken.
    size: usize,
}

/// What only the linker changes.
#[derive(Default)]
struct Register {
    grams: Grams,
    parts: Pages<Parts>,
}

/// Entries numbered densely from 0. An n-gram's parts are always entries too, with lower ids.
#[derive(Default)]
pub(crate) struct Vocabulary {
    register: RwLock<Register>,
    index: RwLock<Index>,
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

    /// The id of a token, or of an n-gram written with single spaces. A special or tag wins over text
    /// that spells it.
    pub fn id_of(&self, text: &str) -> Option<u32> {
        let index = read(&self.index);
        let word = |text: &str| index.word(&reserved_key(text)).or_else(|| index.word(text.as_bytes()));
        word(text).or_else(|| {
            let mut words = text.split(' ').map(word);
            let first = words.next()??;
            words.try_fold(first, |prefix, last| index.gram(Parts { prefix, last: last? }))
        })
    }

    pub fn len(&self) -> usize {
        read(&self.register).parts.len()
    }

    /// The bytes it occupies.
    pub fn memory(&self) -> usize {
        let (register, index) = (read(&self.register), read(&self.index));
        register.grams.memory() + register.parts.len() * 16 + index.words.memory() + index.word_ids.len() * 4
    }

    /// Finds the ids that a block's entries already have. Any number of threads may do so at once.
    pub fn look_up(&self, entries: &Entries) -> IdMap {
        let mut map = IdMap { ids: vec![MISSING; entries.len()], ..IdMap::default() };
        let grams = {
            let index = read(&self.index);
            for (entry, number) in entries.word_entries().iter().zip(index.words.find_all(entries.word_set()))
            {
                map.ids[*entry as usize] = index.word_id(number);
            }
            index.grams.clone()
        };
        let parts = entries.parts();
        let (mut waiting, mut ready) = (Vec::new(), Vec::new());
        positions(parts.iter().map(|local| !local.is_word()), &mut waiting);
        // Each round seeks the n-grams whose parts have been found, so 2-grams come first.
        loop {
            let mut keys: Vec<Parts> =
                waiting.iter().map(|entry| map.global(parts[*entry as usize])).collect();
            positions(keys.iter().map(|key| (key.prefix != MISSING) & (key.last != MISSING)), &mut ready);
            if ready.is_empty() {
                break;
            }
            let hashes: Vec<u64> = ready.iter().map(|at| keys[*at as usize].hash()).collect();
            for (turn, at) in ready.iter().map(|at| *at as usize).enumerate() {
                grams.fetch_ahead(&hashes, turn);
                map.ids[waiting[at] as usize] = grams.find(keys[at]);
                keys[at].last = MISSING;
            }
            positions(keys.iter().map(|key| key.last != MISSING), &mut ready);
            waiting = ready.iter().map(|at| waiting[*at as usize]).collect();
        }
        positions(map.ids.iter().map(|id| *id == MISSING), &mut waiting);
        IdMap { missing: waiting, ..map }
    }

    /// Spares `admit` the growing of tables for what `map` misses. Any number of threads may do so at once.
    pub fn make_room(&self, entries: &Entries, map: &IdMap) {
        let coming = map.missing.iter().filter(|entry| !entries.parts()[**entry as usize].is_word()).count();
        let index = read(&self.index);
        let (grams, size) = (index.grams.clone(), index.size);
        drop(index);
        grams.prepare(coming, size, &self.successors);
    }

    /// Gives ids to the entries that `look_up` missed. Blocks must take their turns in input order.
    pub fn admit(&self, entries: &Entries, map: &mut IdMap, admit: Admit<'_>) -> Result<()> {
        let register = &mut *write(&self.register);
        if register.parts.len() + map.missing.len() > i32::MAX as usize {
            return Err(Error::Data(format!(
                "the vocabulary has outgrown int32 ids ({} entries); use --min-count, --max-vocab or --hash",
                i32::MAX
            )));
        }
        let mut pending = std::mem::take(&mut map.missing);
        if let Admit::Words(is_welcome) = admit {
            (pending, map.missing) = pending.iter().partition(|entry| {
                let local = entries.parts()[**entry as usize];
                local.is_word() && is_welcome(entries.word_key(local.last))
            });
        }
        if pending.is_empty() {
            return Ok(());
        }
        let words = write(&self.index).add_words(entries, &pending, map);
        register.grams.adopt(&self.successors, &register.parts);
        let word_ids = register.number(entries, &pending, &words, map);

        let mut index = write(&self.index);
        index.word_ids.extend(word_ids);
        (index.grams, index.size) = (register.grams.clone(), register.parts.len());
        Ok(())
    }

    /// Adds to the counts of these ids, on any thread. Entries that are still missing are passed over.
    pub fn count(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        self.counts.add(ids, counts);
    }

    /// The id of the word or n-gram made of these keys.
    pub fn find<'k>(&self, mut keys: impl Iterator<Item = &'k [u8]>) -> Option<u32> {
        let index = read(&self.index);
        let first = index.word(keys.next()?)?;
        keys.try_fold(first, |prefix, key| index.gram(Parts { prefix, last: index.word(key)? }))
    }

    /// Runs `visit` with a view of the entries by id.
    pub fn view<T>(&self, visit: impl FnOnce(View<'_>) -> T) -> T {
        let (register, index) = (read(&self.register), read(&self.index));
        self.counts.view(|counts| visit(View { parts: &register.parts, counts, words: &index.words }))
    }
}

/// The words among a block's pending entries.
struct PendingWords {
    /// The number of each among the vocabulary's words.
    numbers: Vec<u32>,
    /// Words from this number on are new.
    first_new: u32,
}

impl Register {
    /// Gives the pending entries ids in their order, and returns those of the new words.
    fn number(
        &mut self,
        entries: &Entries,
        pending: &[u32],
        words: &PendingWords,
        map: &mut IdMap,
    ) -> Vec<u32> {
        let local = |entry: &u32| entries.parts()[*entry as usize];
        let key = |local: Parts| if local.is_word() { local } else { map.global(local) };
        let hashes: Vec<u64> = if words.numbers.len() == pending.len() {
            Vec::new()
        } else {
            pending.iter().map(|entry| key(local(entry)).hash()).collect()
        };
        let first_id = self.parts.len() as u32;
        let (mut numbers, mut word_ids, mut unindexed) = (words.numbers.iter(), Vec::new(), Vec::new());
        for (at, entry) in pending.iter().enumerate() {
            if !hashes.is_empty() {
                self.grams.fetch_ahead(&hashes, at);
            }
            let next = self.parts.len() as u32;
            let (id, parts) = if local(entry).is_word() {
                let number = numbers.next().copied().unwrap_or_default();
                let Some(new) = number.checked_sub(words.first_new) else { continue };
                word_ids.extend((new as usize == word_ids.len()).then_some(next));
                (word_ids[new as usize], Parts::word(number))
            } else {
                let parts = map.global(local(entry));
                // With a new part it is new too. Its place could not be fetched ahead, so it waits.
                let is_new = parts.prefix.max(parts.last) >= first_id;
                unindexed.extend(is_new.then_some(next));
                (if is_new { next } else { self.grams.add(parts, next) }, parts)
            };
            map.ids[*entry as usize] = id;
            if id == next {
                self.parts.push(parts);
            }
        }
        self.grams.add_all(&unindexed, &self.parts);
        word_ids
    }
}

impl Index {
    /// Adds the pending words, and gives `map` the ids of those that an earlier block has brought meanwhile.
    fn add_words(&mut self, entries: &Entries, pending: &[u32], map: &mut IdMap) -> PendingWords {
        let (first_new, mut places) = (self.words.len() as u32, Vec::new());
        positions(pending.iter().map(|entry| entries.parts()[*entry as usize].is_word()), &mut places);
        let word_entries = places.iter().map(|at| pending[*at as usize] as usize);
        let mut numbers: Vec<u32> = word_entries.clone().map(|entry| entries.parts()[entry].last).collect();
        self.words.add_all(entries.word_set(), &mut numbers);
        word_entries.zip(&numbers).for_each(|(entry, number)| map.ids[entry] = self.word_id(*number));
        PendingWords { numbers, first_new }
    }

    #[inline]
    fn word_id(&self, number: u32) -> u32 {
        self.word_ids.get(number as usize).copied().unwrap_or(MISSING)
    }

    fn gram(&self, parts: Parts) -> Option<u32> {
        Some(self.grams.find(parts)).filter(|id| *id != MISSING)
    }

    fn word(&self, key: &[u8]) -> Option<u32> {
        self.words.find(key).map(|number| self.word_id(number)).filter(|id| *id != MISSING)
    }
}

/// Rebuilds a saved vocabulary, entry by entry. Each step gives none if the entry cannot be right.
#[derive(Default)]
pub(crate) struct Restorer {
    register: Register,
    index: Index,
    counts: Pages<AtomicU64>,
    /// The words in each entry.
    orders: Vec<u8>,
}

impl Restorer {
    pub fn word(&mut self, key: &[u8], count: u64) -> Option<()> {
        let number = self.index.words.add(key);
        (number as usize == self.index.word_ids.len()).then_some(())?;
        self.index.word_ids.push(self.orders.len() as u32);
        self.push(Parts::word(number), 1, count)
    }

    pub fn gram(&mut self, parts: Parts, count: u64) -> Option<()> {
        let order = self.orders.get(parts.prefix as usize)?.checked_add(1)?;
        let id = self.orders.len() as u32;
        (self.orders.get(parts.last as usize) == Some(&1) && self.register.grams.add(parts, id) == id)
            .then_some(())?;
        self.push(parts, order, count)
    }

    fn push(&mut self, parts: Parts, order: u8, count: u64) -> Option<()> {
        self.register.parts.push(parts);
        self.counts.push(count.into());
        self.orders.push(order);
        (self.orders.len() <= i32::MAX as usize).then_some(())
    }

    pub fn finish(mut self) -> Vocabulary {
        (self.index.grams, self.index.size) = (self.register.grams.clone(), self.orders.len());
        let (register, index) = (RwLock::new(self.register), RwLock::new(self.index));
        Vocabulary { register, index, counts: Counts::new(self.counts), successors: Successors::default() }
    }
}
