//! A cache of answers about short strings. Tags and common words repeat, so most are found by comparing
//! a few integers, with no branch on their length.

use crate::annotate::Span;

const LANE: usize = size_of::<u64>();
const MAX_BYTES: usize = 64;
/// From any place on, this leaves a key's bytes as they are and fills up with 0xff, which UTF-8 never holds.
static FILLERS: [[u8; MAX_BYTES]; 2] = [[0; MAX_BYTES], [0xff; MAX_BYTES]];

/// Holds strings of up to `LANES` times eight bytes.
#[derive(Clone, Default)]
pub(super) struct Recent<const LANES: usize>(Vec<([u64; LANES], i32)>);

/// For words and plain tags.
pub(super) type ShortRecent = Recent<2>;
/// For lists of features.
pub(super) type LongRecent = Recent<8>;

impl<const LANES: usize> Recent<LANES> {
    const SLOTS: usize = (1 << 14) / LANES;

    /// What `answer` gave for this part of `strings` before, or else gives now.
    #[inline(always)]
    pub fn get(&mut self, strings: &str, part: Span, answer: impl FnOnce(&str) -> i32) -> i32 {
        let bytes = strings.as_bytes().get(part.start as usize..).and_then(|rest| rest.get(..LANES * LANE));
        let Some(bytes) = bytes.filter(|_| part.len() <= LANES * LANE) else {
            return answer(&strings[part.range()]);
        };
        if self.0.is_empty() {
            self.0.resize(Self::SLOTS, ([u64::MAX - 1; LANES], 0));
        }
        let fillers = &FILLERS.as_flattened()[MAX_BYTES - part.len()..][..LANES * LANE];
        let lane = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let key: [u64; LANES] = std::array::from_fn(|at| lane(bytes, at) | lane(fillers, at));
        let mixed = (0..).zip(key).fold(0, |mixed, (at, lane)| mixed ^ lane.rotate_left(at * 7));
        let hash = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let slot = &mut self.0[hash as usize % Self::SLOTS];
        if slot.0.iter().zip(key).fold(0, |differences, (held, lane)| differences | held ^ lane) != 0 {
            *slot = (key, answer(&strings[part.range()]));
        }
        slot.1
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
            for (start, length) in parts {
                let part = Span::new(start.min(text.len()), text.len().min(start + length));
                let expected = number(&text[part.range()]);
                prop_assert_eq!(short.get(&text, part, &mut number), expected);
                prop_assert_eq!(long.get(&text, part, &mut number), expected);
            }
        }
    }
}
