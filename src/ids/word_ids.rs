//! The ids of a vocabulary's words, which ascend with the words' numbers.

use super::grams::MISSING;

/// Which of 32 ids are words, and how many words come before them.
#[derive(Clone, Copy)]
struct WordBits {
    words: u32,
    before: u32,
}

#[derive(Default)]
pub(super) struct WordIds {
    ids: Vec<u32>,
    /// Maps ids back to numbers, and is small enough to stay in the processor's cache.
    runs: Vec<WordBits>,
}

impl WordIds {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Gives the next word an id above all earlier ones.
    pub fn push(&mut self, id: u32) {
        let run = (id / u32::BITS) as usize;
        self.runs.resize(run + 1, WordBits { words: 0, before: self.ids.len() as u32 });
        self.runs[run].words |= 1 << (id % u32::BITS);
        self.ids.push(id);
    }

    /// The word's id, or `MISSING`.
    #[inline]
    pub fn id(&self, number: u32) -> u32 {
        self.ids.get(number as usize).copied().unwrap_or(MISSING)
    }

    /// The number of the word with this id, if it is a word's.
    #[inline]
    pub fn number(&self, id: u32) -> Option<u32> {
        let (run, bit) = (self.runs.get((id / u32::BITS) as usize)?, 1 << (id % u32::BITS));
        (run.words & bit != 0).then(|| run.before + (run.words & (bit - 1)).count_ones())
    }
}
