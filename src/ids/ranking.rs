//! The numbers of a census by falling count.

use std::cmp::Reverse;

/// Nearly all entries occur at most this often. They go in a list for each count, which needs no sort.
const RARE: usize = 32;

/// Some of the numbers. Equal counts keep the order in which they were pushed.
#[derive(Default)]
pub(super) struct Ranking {
    frequent: Vec<(Reverse<u64>, u32)>,
    rare: [Vec<u32>; RARE],
}

impl Ranking {
    /// A count of 0 ranks as 1.
    #[inline]
    pub fn push(&mut self, number: u32, count: u64) {
        match usize::try_from(count.saturating_sub(1)).ok().and_then(|at| self.rare.get_mut(at)) {
            Some(numbers) => numbers.push(number),
            None => self.frequent.push((Reverse(count), number)),
        }
    }

    /// The `most` first numbers of all these rankings. Between equal counts, an earlier ranking goes first.
    pub fn first(rankings: Vec<Self>, most: usize) -> Vec<u32> {
        let mut frequent: Vec<_> = rankings.iter().flat_map(|ranking| &ranking.frequent).copied().collect();
        frequent.sort_by_key(|(count, _)| *count);
        let mut first: Vec<u32> = frequent.into_iter().map(|(_, number)| number).take(most).collect();
        let rare = (0..RARE).rev().flat_map(|at| rankings.iter().map(move |ranking| &ranking.rare[at]));
        first.reserve_exact(rare.clone().map(Vec::len).sum::<usize>().min(most - first.len()));
        rare.for_each(|numbers| first.extend(&numbers[..numbers.len().min(most - first.len())]));
        first
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn rankings_merge_as_one_stable_sort(
            counts in prop::collection::vec(1..2 * RARE as u64, 0..300),
            share in 1..100usize,
            most in 0..400usize,
        ) {
            let mut numbers: Vec<u32> = (0..counts.len() as u32).collect();
            let rank = |numbers: &[u32]| {
                let mut ranking = Ranking::default();
                numbers.iter().for_each(|number| ranking.push(*number, counts[*number as usize]));
                ranking
            };
            let first = Ranking::first(numbers.chunks(share).map(rank).collect(), most);
            numbers.sort_by_key(|number| Reverse(counts[*number as usize]));
            numbers.truncate(most);
            prop_assert_eq!(first, numbers);
        }
    }
}
