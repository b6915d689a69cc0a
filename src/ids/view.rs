//! Reading a vocabulary by id.

use std::ops::Range;

use prefetch_index::prefetch_index;

use super::counts::Counts;
use super::entries::RESERVED;
use super::pages::Pages;
use super::parts::Parts;
use super::word_ids::WordIds;
use super::words::Words;
use crate::batch::Ragged;
use crate::hot_loop::append_start;

/// A vocabulary's entries by id.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) parts: &'a Pages<Parts>,
    pub(super) counts: &'a Counts,
    pub(super) word_ids: &'a WordIds,
    pub(super) words: &'a Words,
}

impl View<'_> {
    pub fn ids(&self) -> Range<u32> {
        0..self.parts.len() as u32
    }

    #[inline]
    pub fn parts(&self, id: u32) -> Parts {
        self.parts[id as usize]
    }

    pub fn counts(&self, ids: Range<u32>) -> Vec<u64> {
        self.counts.of(ids)
    }

    /// The keys of its words, by their number among the words.
    pub fn word_keys(&self) -> &Ragged<u8> {
        self.words.keys()
    }

    /// Whether the entry is a special or a sentence tag rather than text.
    #[inline]
    pub fn is_reserved(&self, id: u32) -> bool {
        let parts = self.parts(id);
        parts.is_word() && self.words.key(parts.last).first() == Some(&RESERVED)
    }

    /// Appends the keys of the entry's words, with `separator` between them.
    pub(super) fn spell(&self, id: u32, separator: u8, out: &mut Vec<u8>) {
        let mut words = Vec::new();
        self.push_words(id, &mut words);
        out.extend(words.iter().map(|word| self.words.key(*word)).collect::<Vec<_>>().join(&separator));
    }

    /// The texts of these entries, words joined by spaces.
    ///
    /// Each step is a loop of its own, so that its cache misses overlap.
    pub fn spell_all(&self, ids: Range<u32>) -> Ragged<u8> {
        const STRETCH: u32 = 256;
        let (keys, mut texts, mut words, mut spans) =
            (self.words.keys(), Ragged::default(), Ragged::default(), Vec::new());
        texts.ends.reserve(ids.len());
        texts.values.reserve(ids.len() * 16);
        for start in ids.clone().step_by(STRETCH as usize) {
            words.values.clear();
            words.ends.clear();
            for id in start..ids.end.min(start + STRETCH) {
                self.push_words(id, &mut words.values);
                words.end_row();
            }
            spans.clear();
            spans.extend(words.values.iter().map(|word| keys.span(*word as usize..*word as usize + 1)));
            spans.iter().for_each(|span| prefetch_index(&keys.values, span.start));
            for row in 0..words.len() {
                for span in &spans[words.span(row..row + 1)] {
                    let key = &keys.values[span.clone()];
                    let length = key.strip_prefix(&[RESERVED]).unwrap_or(key).len();
                    append_start(&mut texts.values, &keys.values[span.end - length..], length);
                    texts.values.push(b' ');
                }
                texts.values.pop();
                texts.end_row();
            }
        }
        texts
    }

    /// Appends the numbers of the entry's words.
    #[inline(always)]
    fn push_words(&self, id: u32, out: &mut Vec<u32>) {
        let parts = self.parts(id);
        if parts.is_word() {
            return out.push(parts.last);
        }
        for part in [parts.prefix, parts.last] {
            match self.word_ids.number(part) {
                Some(number) => out.push(number),
                None => self.push_prefix(part, out),
            }
        }
    }

    /// Kept apart, so that a 2-gram takes no call.
    #[inline(never)]
    fn push_prefix(&self, id: u32, out: &mut Vec<u32>) {
        self.push_words(id, out);
    }

    pub fn text(&self, id: u32) -> Option<String> {
        self.parts.get(id as usize)?;
        String::from_utf8(self.spell_all(id..id + 1).values).ok()
    }
}
