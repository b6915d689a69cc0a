//! The one step of building a vocabulary that is serial: numbering a block's new entries.

use super::entries::Entries;
use super::grams::{Grams, MISSING};
use super::pages::Pages;
use super::parts::Parts;
use super::vocabulary::IdMap;
use crate::hot_loop::positions;
use crate::{Error, Result};

/// Stands for an n-gram with a part that has no id yet.
const UNRESOLVED: Parts = Parts { prefix: 0, last: MISSING };

/// A block's entries that want ids, laid out beforehand so that numbering reads them in sequence.
#[derive(Debug, Default)]
pub(super) struct NewEntries {
    entries: Vec<u32>,
    /// For each: a word as the block numbers it, an n-gram by its parts' ids, or `UNRESOLVED`.
    keys: Vec<Parts>,
    /// Zero where there is nothing to fetch.
    hashes: Vec<u64>,
    /// The places of the words among `entries`.
    words: Vec<u32>,
}

impl NewEntries {
    pub fn new(block: &Entries, entries: Vec<u32>, map: &IdMap) -> Self {
        let key = |entry: &u32| match block.parts()[*entry as usize] {
            word if word.is_word() => word,
            local => Some(map.global(local)).filter(|key| key.has_ids()).unwrap_or(UNRESOLVED),
        };
        let (keys, mut words): (Vec<Parts>, _) = (entries.iter().map(key).collect(), Vec::new());
        positions(keys.iter().map(|key| key.is_word()), &mut words);
        let hash = |key: &Parts| if key.has_ids() { key.hash() } else { 0 };
        let hashes = if words.len() < keys.len() { keys.iter().map(hash).collect() } else { Vec::new() };
        Self { entries, keys, hashes, words }
    }

    pub fn grams(&self) -> usize {
        self.entries.len() - self.words.len()
    }

    /// Each word's entry, and its number among the block's words.
    pub fn words(&self) -> impl Iterator<Item = (u32, u32)> {
        self.words.iter().map(|at| (self.entries[*at as usize], self.keys[*at as usize].last))
    }
}

/// What only the linker changes.
#[derive(Default)]
pub(super) struct Numberer {
    pub grams: Grams,
    pub parts: Pages<Parts>,
}

impl Numberer {
    /// Fails unless so many more entries can have ids.
    pub fn check_room(&self, more: usize) -> Result<()> {
        if self.parts.len() + more <= i32::MAX as usize {
            return Ok(());
        }
        Err(Error::Data(format!(
            "the vocabulary has outgrown int32 ids ({} entries); use --min-count, --max-vocab or --hash",
            i32::MAX
        )))
    }

    /// Gives the pending entries ids in their order, and returns those of the new words.
    ///
    /// `words` holds each pending word's number among the vocabulary's. Those below `first_new` came with an
    /// earlier block, and `map` has their ids.
    pub fn number(
        &mut self,
        block: &Entries,
        pending: &NewEntries,
        words: &[u32],
        first_new: u32,
        map: &mut IdMap,
    ) -> Vec<u32> {
        let first_id = self.parts.len() as u32;
        let (mut words, mut word_ids, mut unindexed) = (words.iter(), Vec::new(), Vec::new());
        for (at, (entry, mut parts)) in pending.entries.iter().zip(pending.keys.iter().copied()).enumerate() {
            if !pending.hashes.is_empty() {
                self.grams.fetch_ahead(&pending.hashes, at);
            }
            let next = self.parts.len() as u32;
            let id = if parts.has_ids() {
                self.grams.add(parts, next)
            } else if parts.is_word() {
                parts = Parts::word(words.next().copied().unwrap_or_default());
                let Some(new) = parts.last.checked_sub(first_new) else { continue };
                word_ids.extend((new as usize == word_ids.len()).then_some(next));
                word_ids[new as usize]
            } else {
                parts = map.global(block.parts()[*entry as usize]);
                // With a new part it is new too. Its place could not be fetched ahead, so it waits.
                let is_new = parts.prefix.max(parts.last) >= first_id;
                unindexed.extend(is_new.then_some(next));
                if is_new { next } else { self.grams.add(parts, next) }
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
