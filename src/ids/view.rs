//! Reading a vocabulary by id.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use prefetch_index::prefetch_index;

use super::entries::{Parts, RESERVED};
use super::pages::Pages;
use super::words::Words;
use crate::fast::{AHEAD, append_start};
use crate::shard::Ragged;

/// A vocabulary's entries by id.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) parts: &'a Pages<Parts>,
    pub(super) counts: &'a Pages<AtomicU64>,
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

    #[inline]
    pub fn count(&self, id: u32) -> u64 {
        self.counts.get(id as usize).map_or(0, |count| count.load(Relaxed))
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

    /// The texts of these entries, words joined by spaces.
    ///
    /// Each step is a loop of its own, so that its cache misses overlap.
    pub fn spell_all(&self, ids: Range<u32>) -> Ragged<u8> {
        let mut words = Ragged::default();
        for id in ids {
            self.push_words(id, &mut words.values);
            words.end_row();
        }
        words.values.iter_mut().for_each(|word| *word = self.parts(*word).last);
        let keys = self.words.keys();
        let spans: Vec<_> =
            words.values.iter().map(|word| keys.span(*word as usize..*word as usize + 1)).collect();
        let mut texts = Ragged::default();
        texts.values.reserve(spans.iter().map(|span| span.len() + 1).sum());
        for row in 0..words.len() {
            for at in words.span(row..row + 1) {
                prefetch_index(&keys.values, spans[(at + AHEAD).min(spans.len() - 1)].start);
                let key = &keys.values[spans[at].clone()];
                let length = key.strip_prefix(&[RESERVED]).unwrap_or(key).len();
                append_start(&mut texts.values, &keys.values[spans[at].end - length..], length);
                texts.values.push(b' ');
            }
            texts.values.pop();
            texts.end_row();
        }
        texts
    }

    /// Appends the ids of the entry's words.
    fn push_words(&self, id: u32, out: &mut Vec<u32>) {
        let (first, mut id) = (out.len(), id);
        if let Some(later) = self.parts.get(id as usize + AHEAD) {
            self.parts.prefetch(later.prefix as usize);
        }
        while !self.parts(id).is_word() {
            out.push(self.parts(id).last);
            id = self.parts(id).prefix;
        }
        out.push(id);
        out[first..].reverse();
    }

    pub fn text(&self, id: u32) -> Option<String> {
        self.parts.get(id as usize)?;
        String::from_utf8(self.spell_all(id..id + 1).values).ok()
    }
}
