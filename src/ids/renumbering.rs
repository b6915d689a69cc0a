//! From the numbers of a census to the ids of the vocabulary that was chosen from it.

use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;

use super::grams::MISSING;
use super::parts::Parts;
use super::vocabulary::{IdMap, UNKNOWN};
use crate::hot_loop::AHEAD;

/// The id for each number, or `MISSING` for an entry that was pruned.
#[derive(Default)]
pub(crate) struct Renumbering(pub(super) Vec<u32>);

impl Renumbering {
    /// For a census of `size` entries, from the number that each id has there.
    pub(super) fn inverse_of(numbers: Vec<u32>, size: usize) -> Self {
        let mut ids = vec![MISSING; size];
        (0..)
            .zip(numbers)
            .filter(|(_, it)| *it != MISSING)
            .for_each(|(id, number)| ids[number as usize] = id);
        Self(ids)
    }

    #[inline]
    pub(super) fn id(&self, number: u32) -> u32 {
        self.0.get(number as usize).copied().unwrap_or(MISSING)
    }

    #[inline]
    pub(super) fn parts(&self, gram: Parts) -> Parts {
        Parts { prefix: self.id(gram.prefix), last: self.id(gram.last) }
    }

    /// The final ids of the entries that have these numbers.
    pub fn map(&self, mut numbers: Vec<u32>) -> IdMap {
        for at in 0..numbers.len() {
            prefetch_index(&self.0, numbers[(at + 2 * AHEAD).min(numbers.len() - 1)] as usize);
            let id = self.id(numbers[at]);
            numbers[at] = select_unpredictable(id == MISSING, UNKNOWN, id);
        }
        IdMap::whole(numbers, Vec::new(), 0)
    }
}
