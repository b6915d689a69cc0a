//! A cache of answers about short strings. Tags and common words repeat, so most are found by comparing
//! a few integers, with no branch on their length.

use std::hint::select_unpredictable;

use crate::annotate::Span;

const LANE: usize = size_of::<u64>();
const MAX_BYTES: usize = 64;
/// Zeros, then 0xff. ORed into a key, a window of it keeps the string's bytes and sets the rest to 0xff, which
/// UTF-8 never holds.
static FILLERS: [[u8; MAX_BYTES]; 2] = [[0; MAX_BYTES], [0xff; MAX_BYTES]];

/// Holds strings of up to `LANES` times eight bytes.
#[derive(Clone, Default)]
pub(super) struct Recent<const LANES: usize>(Vec<([u64; LANES], i32)>);

/// For words and plain tags.
pub(super) type ShortRecent = Recent<2>;
/// For lists of features.
pub(super) type LongRecent = Recent<8>;

impl<const LANES: usize> Recent<LANES> {
    const BYTES: usize = LANES * LANE;
    const SLOTS: usize = (1 << 13) / LANES;

    /// Fills `answers` with the answer for each of these parts of `strings`. `answer` is called for those that
    /// are not cached.
    #[inline(never)]
    pub fn get_all(
        &mut self,
        strings: &str,
        parts: &[Span],
        answers: &mut Vec<i32>,
        answer: &mut dyn FnMut(&str) -> i32,
    ) {
        self.0.resize(Self::SLOTS, ([u64::MAX - 1; LANES], 0));
        answers.resize(parts.len(), 0);
        let (slots, answers) = (&mut self.0[..Self::SLOTS], &mut answers[..parts.len()]);
        // Keys are read at their full width, so those near the end are read from a padded copy of it.
        let tail_start = strings.len().saturating_sub(Self::BYTES);
        let mut tail = [0; 2 * MAX_BYTES];
        tail[..strings.len() - tail_start].copy_from_slice(&strings.as_bytes()[tail_start..]);
        for (at, part) in parts.iter().enumerate() {
            let mut ask = || answer(strings.get(part.range()).unwrap_or_default());
            if part.len() > Self::BYTES || part.end as usize > strings.len() {
                answers[at] = if at > 0 && parts[at - 1] == *part { answers[at - 1] } else { ask() };
                continue;
            }
            let start = part.start as usize;
            let bytes = select_unpredictable(
                start < tail_start,
                &strings.as_bytes()[start..],
                &tail[start.saturating_sub(tail_start)..],
            );
            let (key, hash) = Self::key(&bytes[..Self::BYTES], part.len());
            let slot = &mut slots[hash % Self::SLOTS];
            if slot.0.iter().zip(key).fold(0, |differences, (held, lane)| differences | held ^ lane) != 0 {
                *slot = (key, ask());
            }
            answers[at] = slot.1;
        }
    }

    /// The first `length` bytes, filled up, and their hash.
    #[inline(always)]
    fn key(bytes: &[u8], length: usize) -> ([u64; LANES], usize) {
        let fillers = &FILLERS.as_flattened()[MAX_BYTES - length..][..Self::BYTES];
        let lane = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let key: [u64; LANES] = std::array::from_fn(|at| lane(bytes, at) | lane(fillers, at));
        let mixed = (0..).zip(key).fold(0, |mixed, (at, lane)| mixed ^ lane.rotate_left(at * 7));
        (key, ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ids::Words;

    proptest! {
        #![proptest_config(crate::testing::seeded(50))]

        #[test]
        fn it_gives_the_answer_for_the_same_string(
            text in "(a{0,70}[b\\x00]){20}",
            parts in prop::collection::vec((0..700usize, 0..70usize), 400),
        ) {
            let (mut short, mut long, mut words) = (ShortRecent::default(), LongRecent::default(), Words::default());
            let mut number = |key: &str| words.add(key.as_bytes()) as i32;
            let part = |(start, length): (usize, usize)| Span::new(start.min(text.len()), text.len().min(start + length));
            let parts: Vec<Span> = parts.into_iter().map(part).collect();
            let expected: Vec<i32> = parts.iter().map(|part| number(&text[part.range()])).collect();
            let mut answers = Vec::new();
            short.get_all(&text, &parts, &mut answers, &mut number);
            prop_assert_eq!(&answers, &expected);
            long.get_all(&text, &parts, &mut answers, &mut number);
            prop_assert_eq!(&answers, &expected);
        }
    }
}
