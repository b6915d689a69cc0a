//! The hashed ids of a row's tokens and n-grams, worked out many at a time.

use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;

use super::hashing::{HashRange, Murmur, ShortBytes};
use crate::hot_loop::{AHEAD, rare_positions, with_wide_vectors};

/// What hashing needs of one token, in a quarter of a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(crate) struct HashedToken {
    /// The hash of the state after its text, which starts an n-gram. The rest of that state follows from the text.
    hash: u32,
    /// A space and as much of its text as fits, which continue an n-gram. Their length stands in for the space.
    spaced: [u32; 3],
}

impl HashedToken {
    pub fn new(text: &[u8]) -> Self {
        let ShortBytes { words: [first, second, third], length } = ShortBytes::spaced(text);
        Self { hash: Murmur::of(text).hash, spaced: [first & !0xff | length, second, third] }
    }

    /// The state after its text, and the bytes that continue an n-gram. The state of a long token is not whole.
    #[inline(always)]
    fn unpack(self) -> (Murmur, ShortBytes) {
        let [first, second, third] = self.spaced;
        let length = (first & 0xff).wrapping_sub(1);
        let tail = select_unpredictable(length < 4, first >> 8 | second << 24, second >> 8 | third << 24);
        let tail = select_unpredictable(length < 8, tail, third >> 8);
        let words = [first & !0xff | u32::from(b' '), second, third];
        (Murmur { hash: self.hash, tail, length }, ShortBytes { words, length: first & 0xff })
    }
}

/// A row's hashed tokens.
#[derive(Default)]
pub(crate) struct HashedRow {
    tokens: Vec<HashedToken>,
    /// The hash, tail and length of the n-gram that starts at each token, in a list each, as vector instructions
    /// want them.
    states: [Vec<u32>; 3],
    /// The three words and the length of each token's piece.
    pieces: [Vec<u32>; 4],
    /// The tokens that may be too long for a piece.
    long: Vec<usize>,
}

impl HashedRow {
    /// Takes the tokens that `row` picks.
    pub fn fill(&mut self, tokens: &[HashedToken], row: &[u32]) {
        row.iter().take(AHEAD).for_each(|item| prefetch_index(tokens, *item as usize));
        self.tokens.clear();
        self.tokens.extend(row.iter().enumerate().map(|(at, item)| {
            prefetch_index(tokens, row[(at + AHEAD).min(row.len() - 1)] as usize);
            tokens[*item as usize]
        }));
    }

    /// Fills the lists from the tokens.
    #[inline(always)]
    fn unpack<'a>(&mut self, text: impl Fn(usize) -> &'a [u8]) {
        let (tokens, count) = (&self.tokens[..], self.tokens.len());
        // The lists never shrink, since growing them again would fill them with zeros.
        self.states.iter_mut().chain(&mut self.pieces).for_each(|list| list.resize(count.max(list.len()), 0));
        let [hashes, tails, lengths] = &mut self.states;
        let (hashes, tails, lengths) = (&mut hashes[..count], &mut tails[..count], &mut lengths[..count]);
        for at in 0..count {
            let (alone, _) = tokens[at].unpack();
            (hashes[at], tails[at], lengths[at]) = (alone.hash, alone.tail, alone.length);
        }
        let [firsts, seconds, thirds, sizes] = &mut self.pieces;
        let (firsts, seconds) = (&mut firsts[..count], &mut seconds[..count]);
        let (thirds, sizes) = (&mut thirds[..count], &mut sizes[..count]);
        for at in 0..count {
            let (_, spaced) = tokens[at].unpack();
            ([firsts[at], seconds[at], thirds[at]], sizes[at]) = (spaced.words, spaced.length);
        }
        self.long.clear();
        self.long.extend(rare_positions(sizes, |size| size == ShortBytes::CAPACITY as u32));
        for &at in &self.long {
            let text = text(at);
            let last = text.last_chunk().map_or(0, |last| u32::from_le_bytes(*last));
            (tails[at], lengths[at]) = (last >> 8 >> (24 - text.len() % 4 * 8), text.len() as u32);
        }
    }

    /// Appends the ids of the tokens, then of the 2-grams, and so on. `text` gives the token at a position.
    pub fn write_ids<'a>(
        &mut self,
        orders: usize,
        slots: HashRange,
        text: impl Fn(usize) -> &'a [u8],
        out: &mut Vec<i32>,
    ) {
        with_wide_vectors(
            #[inline(always)]
            || self.write_ids_portably(orders, slots, text, out),
        );
    }

    #[inline(always)]
    fn write_ids_portably<'a>(
        &mut self,
        orders: usize,
        slots: HashRange,
        text: impl Fn(usize) -> &'a [u8],
        out: &mut Vec<i32>,
    ) {
        self.unpack(&text);
        let tokens = self.tokens.len();
        for shorter in 0..orders.min(tokens) {
            let count = tokens - shorter;
            let [hashes, tails, lengths] = &mut self.states;
            let (hashes, tails, lengths) = (&mut hashes[..count], &mut tails[..count], &mut lengths[..count]);
            if shorter > 0 {
                let [firsts, seconds, thirds, sizes] = &self.pieces;
                let (firsts, seconds) = (&firsts[shorter..][..count], &seconds[shorter..][..count]);
                let (thirds, sizes) = (&thirds[shorter..][..count], &sizes[shorter..][..count]);
                for at in 0..count {
                    let piece =
                        ShortBytes { words: [firsts[at], seconds[at], thirds[at]], length: sizes[at] };
                    let state = Murmur { hash: hashes[at], tail: tails[at], length: lengths[at] }.then(piece);
                    (hashes[at], tails[at], lengths[at]) = (state.hash, state.tail, state.length);
                }
                for at in self.long.iter().filter_map(|last| last.checked_sub(shorter)) {
                    let rest = &text(at + shorter)[ShortBytes::CAPACITY - 1..];
                    let state =
                        Murmur { hash: hashes[at], tail: tails[at], length: lengths[at] }.then_bytes(rest);
                    (hashes[at], tails[at], lengths[at]) = (state.hash, state.tail, state.length);
                }
            }
            let first = out.len();
            out.resize(first + count, 0);
            let ids = &mut out[first..][..count];
            for at in 0..count {
                ids[at] = slots.id(Murmur { hash: hashes[at], tail: tails[at], length: lengths[at] });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn wide_and_portable_ids_are_those_of_the_joined_text(
            words in prop::collection::vec("[a-zé]{0,5}|[a-z]{6,30}", 0..40),
            orders in 1..5usize,
        ) {
            let slots = HashRange::new(10_000_000);
            let grams = (1..=orders).flat_map(|order| words.windows(order));
            let expected: Vec<i32> = grams.map(|gram| slots.id(Murmur::of(gram.join(" ").as_bytes()))).collect();
            let tokens: Vec<HashedToken> = words.iter().map(|word| HashedToken::new(word.as_bytes())).collect();
            let picks: Vec<u32> = (0..words.len() as u32).collect();
            let (mut row, mut wide, mut portable) = (HashedRow::default(), Vec::new(), Vec::new());
            row.fill(&tokens, &picks);
            row.write_ids(orders, slots, |at| words[at].as_bytes(), &mut wide);
            row.fill(&tokens, &picks);
            row.write_ids_portably(orders, slots, |at| words[at].as_bytes(), &mut portable);
            prop_assert_eq!((&wide, &portable), (&expected, &expected));
        }
    }
}
