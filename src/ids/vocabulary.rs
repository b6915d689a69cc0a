//! Final ids for tokens, n-grams and class names.
//!
//! Blocks are looked up in parallel. Only the numbering of new entries happens in input order, which
//! is what makes ids independent of timing.

use std::sync::RwLock;

use super::entries::{Entries, Parts, RESERVED, reserved_key};
use super::grams::Grams;
use super::words::Words;
use crate::shard::Ragged;
use crate::sync::{read, write};
use crate::{Error, Result};

/// The id of the unknown token.
pub(crate) const UNKNOWN: u32 = 1;
const MISSING: u32 = u32::MAX;
/// About as many cache misses as a core keeps in flight.
const WARM_BATCH: usize = 32;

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
    counts: Vec<u64>,
}

/// Entries numbered densely from 0. An n-gram's parts are always entries too, with lower ids.
#[derive(Default)]
pub(crate) struct Vocabulary {
    register: RwLock<Register>,
    index: RwLock<Index>,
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
            words.try_fold(first, |prefix, last| index.grams.find(Parts { prefix, last: last? }))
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
            for (entry, key) in entries.words() {
                map.ids[entry as usize] = index.word(key).unwrap_or(MISSING);
            }
            index.grams.clone()
        };
        for (batch, parts) in entries.parts().chunks(WARM_BATCH).enumerate() {
            grams.warm(parts.iter().filter(|local| !local.is_word()).map(|local| map.global(*local)));
            for (entry, local) in (batch * WARM_BATCH..).zip(parts).filter(|(_, local)| !local.is_word()) {
                map.ids[entry] = grams.find(map.global(*local)).unwrap_or(MISSING);
            }
        }
        map.missing = vec![0; entries.len() + 1];
        let mut found = 0;
        for (entry, id) in (0..).zip(&map.ids) {
            map.missing[found] = entry;
            found += usize::from(*id == MISSING);
        }
        map.missing.truncate(found);
        map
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
        let index = read(&self.index);
        let mut new_words = Vec::new();
        let missing = std::mem::take(&mut map.missing);
        for batch in missing.chunks(WARM_BATCH) {
            let locals = batch.iter().map(|entry| entries.parts()[*entry as usize]);
            register
                .grams
                .warm(locals.clone().filter(|local| !local.is_word()).map(|local| map.global(local)));
            for (entry, local) in batch.iter().zip(locals) {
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
        }
        register.counts.resize(register.parts.len(), 0);
        drop(index);
        let mut index = write(&self.index);
        index.grams = register.grams.clone();
        for (key, id) in new_words {
            index.words.add(key);
            index.word_ids.push(id);
        }
        Ok(())
    }

    /// Adds to the counts of these ids.
    pub fn count(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        let totals = &mut write(&self.register).counts;
        for (id, count) in ids.iter().zip(counts) {
            if let Some(total) = totals.get_mut(*id as usize) {
                *total = total.saturating_add(count);
            }
        }
    }

    /// The id of the word or n-gram made of these keys.
    pub fn find<'k>(&self, mut keys: impl Iterator<Item = &'k [u8]>) -> Option<u32> {
        let index = read(&self.index);
        let first = index.word(keys.next()?)?;
        keys.try_fold(first, |prefix, key| index.grams.find(Parts { prefix, last: index.word(key)? }))
    }

    /// Runs `visit` with a view of the entries by id.
    pub fn view<T>(&self, visit: impl FnOnce(View<'_>) -> T) -> T {
        let (register, index) = (read(&self.register), read(&self.index));
        visit(View { parts: &register.parts, counts: &register.counts, words: &index.words })
    }
}

impl Index {
    fn word(&self, key: &[u8]) -> Option<u32> {
        self.words.find(key).map(|number| self.word_ids[number as usize])
    }
}

/// Rebuilds a saved vocabulary, entry by entry. Each step gives none if the entry cannot be right.
#[derive(Default)]
pub(crate) struct Restorer {
    register: Register,
    index: Index,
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
        self.register.counts.push(count);
        self.orders.push(order);
        (self.orders.len() <= i32::MAX as usize).then_some(())
    }

    pub fn finish(mut self) -> Vocabulary {
        self.index.grams = self.register.grams.clone();
        Vocabulary { register: RwLock::new(self.register), index: RwLock::new(self.index) }
    }
}

/// A vocabulary's entries by id.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub parts: &'a [Parts],
    pub counts: &'a [u64],
    words: &'a Words,
}

impl View<'_> {
    /// The keys of its words, by their number among the words.
    pub fn word_keys(&self) -> &Ragged<u8> {
        self.words.keys()
    }

    /// Whether the entry is a special or a sentence tag rather than text.
    pub fn is_reserved(&self, id: u32) -> bool {
        let parts = self.parts[id as usize];
        parts.is_word() && self.words.key(parts.last).first() == Some(&RESERVED)
    }

    /// Appends the entry's text: its words joined by spaces.
    pub fn spell(&self, id: u32, out: &mut Vec<u8>) {
        let parts = self.parts[id as usize];
        if parts.is_word() {
            let key = self.words.key(parts.last);
            out.extend_from_slice(key.strip_prefix(&[RESERVED]).unwrap_or(key));
        } else {
            self.spell(parts.prefix, out);
            out.push(b' ');
            self.spell(parts.last, out);
        }
    }

    pub fn text(&self, id: u32) -> Option<String> {
        self.parts.get(id as usize)?;
        let mut bytes = Vec::new();
        self.spell(id, &mut bytes);
        String::from_utf8(bytes).ok()
    }
}
