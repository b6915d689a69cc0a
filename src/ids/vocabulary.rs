//! Final ids for tokens, n-grams and class names.
//!
//! Blocks are looked up in parallel. Only the numbering of new entries happens in input order, which
//! is what makes ids independent of timing.

use std::ops::Range;
use std::sync::RwLock;

use prefetch_index::prefetch_index;

use super::counts::{Counts, Page, count_in};
use super::entries::{Entries, Parts, RESERVED, reserved_key};
use super::grams::{Grams, MISSING};
use super::words::Words;
use crate::fast::positions;
use crate::shard::Ragged;
use crate::sync::{read, write};
use crate::{Error, Result};

/// The id of the unknown token.
pub(crate) const UNKNOWN: u32 = 1;
/// How far ahead memory is fetched: about as many misses as a core keeps in flight.
const AHEAD: usize = 24;
const SHORT_KEY: usize = 16;

/// The final id of each entry of a block.
#[derive(Debug, Default)]
pub(crate) struct IdMap {
    pub ids: Vec<u32>,
    /// The entries that have no id yet, ascending.
    pub missing: Vec<u32>,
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
    word_ids: Vec<u32>,
    grams: Grams,
}

/// What only the linker changes.
#[derive(Default)]
struct Register {
    grams: Grams,
    parts: Vec<Parts>,
}

/// Entries numbered densely from 0. An n-gram's parts are always entries too, with lower ids.
#[derive(Default)]
pub(crate) struct Vocabulary {
    register: RwLock<Register>,
    index: RwLock<Index>,
    counts: Counts,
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
                map.ids[*entry as usize] = index.word_ids.get(number as usize).copied().unwrap_or(MISSING);
            }
            index.grams.clone()
        };
        let (parts, mut sought) = (entries.parts(), Vec::new());
        positions(parts.iter().map(|local| !local.is_word()), &mut sought);
        for (at, entry) in sought.iter().enumerate() {
            if let Some(later) = sought.get(at + AHEAD) {
                grams.prefetch(map.global(parts[*later as usize]));
            }
            map.ids[*entry as usize] = grams.find(map.global(parts[*entry as usize]));
        }
        positions(map.ids.iter().map(|id| *id == MISSING), &mut sought);
        IdMap { missing: sought, ..map }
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
        // Other threads may count an n-gram as soon as it has an id.
        self.counts.reach(register.parts.len() + map.missing.len());
        let index = read(&self.index);
        let mut new_words = Vec::new();
        let missing = std::mem::take(&mut map.missing);
        for (at, entry) in missing.iter().enumerate() {
            let later = missing.get(at + AHEAD).map(|later| entries.parts()[*later as usize]);
            if let Some(later) = later.filter(|later| !later.is_word()) {
                register.grams.prefetch(map.global(later));
            }
            let local = entries.parts()[*entry as usize];
            let next = register.parts.len() as u32;
            let (id, parts) = if local.is_word() {
                let key = entries.word_key(local.last);
                let welcome =
                    || matches!(admit, Admit::All) || matches!(admit, Admit::Words(test) if test(key));
                let id = index.word(key).unwrap_or_else(|| if welcome() { next } else { MISSING });
                let parts = Parts::word((index.words.len() + new_words.len()) as u32);
                new_words.extend((id == next).then_some((key, id)));
                (id, parts)
            } else if matches!(admit, Admit::All) {
                let parts = map.global(local);
                (register.grams.add(parts, next), parts)
            } else {
                (MISSING, local)
            };
            map.ids[*entry as usize] = id;
            if id == next {
                register.parts.push(parts);
            } else if id == MISSING {
                map.missing.push(*entry);
            }
        }

        drop(index);
        let mut index = write(&self.index);
        index.grams = register.grams.clone();
        for (key, id) in new_words {
            index.words.add(key);
            index.word_ids.push(id);
        }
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

impl Index {
    fn gram(&self, parts: Parts) -> Option<u32> {
        Some(self.grams.find(parts)).filter(|id| *id != MISSING)
    }

    fn word(&self, key: &[u8]) -> Option<u32> {
        self.words.find(key).map(|number| self.word_ids[number as usize])
    }
}

/// Rebuilds a saved vocabulary, entry by entry. Each step gives none if the entry cannot be right.
#[derive(Default)]
pub(crate) struct Restorer {
    register: Register,
    index: Index,
    counts: Vec<u64>,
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
        self.counts.push(count);
        self.orders.push(order);
        (self.orders.len() <= i32::MAX as usize).then_some(())
    }

    pub fn finish(mut self) -> Vocabulary {
        self.index.grams = self.register.grams.clone();
        let (register, index) = (RwLock::new(self.register), RwLock::new(self.index));
        Vocabulary { register, index, counts: Counts::new(&self.counts) }
    }
}

/// A vocabulary's entries by id.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub parts: &'a [Parts],
    counts: &'a [Page],
    words: &'a Words,
}

impl View<'_> {
    pub fn ids(&self) -> Range<u32> {
        0..self.parts.len() as u32
    }

    pub fn count(&self, id: u32) -> u64 {
        count_in(self.counts, id)
    }

    /// The keys of its words, by their number among the words.
    pub fn word_keys(&self) -> &Ragged<u8> {
        self.words.keys()
    }

    /// Whether the entry is a special or a sentence tag rather than text.
    pub fn is_reserved(&self, id: u32) -> bool {
        let parts = self.parts[id as usize];
        parts.is_word() && self.words.key(parts.last).first() == Some(&RESERVED)
    }

    /// The texts of these entries, words joined by spaces.
    ///
    /// Each step is a loop of its own, so that its cache misses overlap.
    pub fn spell_all(&self, ids: Range<u32>) -> Ragged<u8> {
        let mut words = Ragged::default();
        for id in ids {
            self.push_words(id, &mut words.values);
            words.end_row();
        }
        words.values.iter_mut().for_each(|word| *word = self.parts[*word as usize].last);
        let keys = self.words.keys();
        let spans: Vec<_> =
            words.values.iter().map(|word| keys.span(*word as usize..*word as usize + 1)).collect();
        let mut texts = Ragged::default();
        texts.values.resize(spans.iter().map(|span| span.len() + 1).sum::<usize>() + SHORT_KEY, 0);
        let mut end = 0;
        for row in 0..words.len() {
            for at in words.span(row..row + 1) {
                prefetch_index(&keys.values, spans[(at + AHEAD).min(spans.len() - 1)].start);
                let key = &keys.values[spans[at].clone()];
                let length = key.strip_prefix(&[RESERVED]).unwrap_or(key).len();
                let (from, to) = (&keys.values[spans[at].end - length..], &mut texts.values[end..]);
                // A copy of fixed size takes no call and no branch on the length. The next word overwrites the excess.
                match from.first_chunk::<SHORT_KEY>().filter(|_| length <= SHORT_KEY) {
                    Some(chunk) => to[..SHORT_KEY].copy_from_slice(chunk),
                    None => to[..length].copy_from_slice(&from[..length]),
                }
                to[length] = b' ';
                end += length + 1;
            }
            end -= 1;
            texts.ends.push(end);
        }
        texts.values.truncate(end);
        texts
    }

    /// Appends the ids of the entry's words.
    fn push_words(&self, id: u32, out: &mut Vec<u32>) {
        let (first, mut id) = (out.len(), id);
        if let Some(later) = self.parts.get(id as usize + AHEAD) {
            prefetch_index(self.parts, later.prefix as usize);
        }
        while !self.parts[id as usize].is_word() {
            out.push(self.parts[id as usize].last);
            id = self.parts[id as usize].prefix;
        }
        out.push(id);
        out[first..].reverse();
    }

    pub fn text(&self, id: u32) -> Option<String> {
        self.parts.get(id as usize)?;
        String::from_utf8(self.spell_all(id..id + 1).values).ok()
    }
}
