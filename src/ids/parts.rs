//! The pair of numbers that stands for a word or an n-gram.

use super::grams::MISSING;

/// What an entry is made of: one word, or an n-gram as a shorter entry and one more word's entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parts {
    pub prefix: u32,
    /// The last word's entry, or for a word its number among the words.
    pub last: u32,
}

impl Parts {
    const NO_PREFIX: u32 = MISSING;

    pub fn word(number: u32) -> Self {
        Self { prefix: Self::NO_PREFIX, last: number }
    }

    pub fn is_word(self) -> bool {
        self.prefix == Self::NO_PREFIX
    }

    /// Whether it is an n-gram whose parts both have ids.
    #[inline(always)]
    pub fn has_ids(self) -> bool {
        self.prefix.max(self.last) != MISSING
    }

    #[inline(always)]
    pub fn key(self) -> u64 {
        u64::from(self.prefix) | u64::from(self.last) << 32
    }

    #[inline(always)]
    pub fn hash(self) -> u64 {
        Self::hash_of(self.key())
    }

    /// Mixes both halves of a key into the top bits, which are the ones that tables use.
    #[inline(always)]
    pub fn hash_of(key: u64) -> u64 {
        let product = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (product ^ product >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
    }
}
