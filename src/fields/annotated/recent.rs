//! A cache in front of a block's tables. Tags and common words are short and repeat, so most are found
//! by comparing two integers.

use crate::ids::Entries;

const SLOT_BITS: u32 = 13;

/// A key of at most 16 bytes, with its length and its table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Key {
    ends: [u64; 2],
    length: u16,
    table: u16,
}

/// The first and last bytes, which with the length say what all of them are.
fn ends(key: &[u8]) -> Option<[u64; 2]> {
    Some(match key.len() {
        1..4 => [u64::from(key[0]) << 8 | u64::from(key[key.len() / 2]), u64::from(key[key.len() - 1])],
        4..8 => [key.first_chunk()?, key.last_chunk()?].map(|end| u32::from_le_bytes(*end).into()),
        8..=16 => [key.first_chunk()?, key.last_chunk()?].map(|end| u64::from_le_bytes(*end)),
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct Recent(Vec<(Key, i32)>);

impl Recent {
    /// The entry of `text` in `tables[table]`, made if it is new.
    #[inline]
    pub fn entry(&mut self, tables: &mut [Entries], table: usize, text: &str) -> i32 {
        let mut look_up = || tables[table].word(text.as_bytes()) as i32;
        let (Some(ends), Ok(table)) = (ends(text.as_bytes()), u16::try_from(table)) else { return look_up() };
        if self.0.is_empty() {
            self.0.resize(1 << SLOT_BITS, Default::default());
        }
        let key = Key { ends, length: text.len() as u16, table };
        let mixed =
            (ends[0] ^ ends[1].rotate_left(29) ^ u64::from(table) << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.0[(mixed >> (64 - SLOT_BITS)) as usize];
        if slot.0 != key {
            *slot = (key, look_up());
        }
        slot.1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(50))]

        #[test]
        fn it_gives_what_the_tables_give(keys in prop::collection::vec((0..2usize, "a{0,9}b?a{0,9}"), 200)) {
            let (mut recent, mut tables) = (Recent::default(), vec![Entries::default(); 2]);
            for (table, key) in keys {
                prop_assert_eq!(recent.entry(&mut tables, table, &key), tables[table].word(key.as_bytes()) as i32);
            }
        }
    }
}
