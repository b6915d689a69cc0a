//! How well a vocabulary served some text: how many of its tokens were unknown, and which.

use std::cmp::Reverse;

use super::entries::{Entries, RESERVED};
use super::vocabulary::IdMap;
use super::words::Words;

/// Taking the first so many, not the commonest so far, keeps the result independent of block size.
const UNKNOWN_TRACKED: usize = 100_000;
const UNKNOWN_BYTES: usize = 100;

#[derive(Default)]
pub(crate) struct Usage {
    /// Occurrences of tokens and n-grams.
    pub ids: u64,
    /// Those that have no id.
    pub unknown: u64,
    pub(super) unknown_words: UnknownWords,
}

impl Usage {
    /// Adds a linked block. Blocks must come in input order.
    pub fn add(&mut self, entries: &Entries, map: &IdMap) {
        let counts = entries.counts();
        self.ids += counts.iter().map(|count| u64::from(*count)).sum::<u64>();
        for entry in &map.missing {
            let (count, parts) = (u64::from(counts[*entry as usize]), entries.parts()[*entry as usize]);
            self.unknown += count;
            if parts.is_word() {
                self.unknown_words.add(entries.word_key(parts.last), count);
            }
        }
    }

    /// The `most` commonest unknown words, with their counts.
    pub fn commonest_unknown(&self, most: usize) -> Vec<(String, u64)> {
        let UnknownWords { words, counts } = &self.unknown_words;
        let mut ranked: Vec<_> = (0..).zip(counts).map(|(number, count)| (Reverse(*count), number)).collect();
        if ranked.len() > most {
            ranked.select_nth_unstable(most);
            ranked.truncate(most);
        }
        ranked.sort_unstable();
        let text = |number| String::from_utf8_lossy(words.key(number)).into_owned();
        ranked.into_iter().map(|(count, number)| (text(number), count.0)).collect()
    }
}

/// The first unknown words, with their counts.
#[derive(Default)]
pub(super) struct UnknownWords {
    words: Words,
    counts: Vec<u64>,
}

impl UnknownWords {
    pub fn has_room(&self) -> bool {
        self.words.len() < UNKNOWN_TRACKED
    }

    pub fn add(&mut self, key: &[u8], count: u64) {
        if key.len() > UNKNOWN_BYTES || key.first() == Some(&RESERVED) {
            return;
        }
        if let Some(number) = if self.has_room() { Some(self.words.add(key)) } else { self.words.find(key) } {
            self.counts.resize(self.words.len(), 0);
            self.counts[number as usize] += count;
        }
    }
}
