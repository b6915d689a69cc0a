//! How often each id of a vocabulary occurs. Sums do not depend on order, so threads add to whichever copy is free.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::RwLock;

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::hot_loop::AHEAD;
use crate::sync::{read, write};

/// Counting is about a hundredth of the work, so few copies serve many threads.
const COPIES: usize = 4;
/// Tests take short stretches, so that their small vocabularies have several.
pub(super) const STRETCH: u32 = if cfg!(test) { 50 } else { 1 << 14 };

/// The ids in stretches whose counts stay in the processor's cache, for the threads of the current rayon pool.
pub(super) fn stretches(ids: Range<u32>) -> impl IndexedParallelIterator<Item = Range<u32>> {
    ids.clone()
        .into_par_iter()
        .step_by(STRETCH as usize)
        .map(move |start| start..ids.end.min(start + STRETCH))
}

/// A byte for each id, so that the counts of millions stay in the processor's cache.
#[derive(Default)]
pub(super) struct Counter {
    /// An id past the end has not occurred.
    low: Vec<u8>,
    /// The rest of the few counts that outgrow a byte.
    high: BTreeMap<u32, u64>,
}

impl Counter {
    #[inline(always)]
    pub fn add(&mut self, id: u32, count: u64) {
        if id as usize >= self.low.len() {
            self.reach(id as usize);
        }
        let low = &mut self.low[id as usize];
        let sum = count.wrapping_add((*low).into());
        *low = sum as u8;
        if sum > u8::MAX.into() {
            self.carry(id, sum);
        }
    }

    #[cold]
    fn reach(&mut self, id: usize) {
        self.low.resize((id + 1).next_multiple_of(1 << 12), 0);
    }

    #[cold]
    fn carry(&mut self, id: u32, sum: u64) {
        *self.high.entry(id).or_default() += sum & !0xff;
    }

    fn add_to(&self, ids: Range<u32>, sums: &mut [u64]) {
        let low = self.low.get(ids.start as usize..).unwrap_or_default();
        sums.iter_mut().zip(low).for_each(|(sum, low)| *sum += u64::from(*low));
        self.high.range(ids.clone()).for_each(|(id, high)| sums[(id - ids.start) as usize] += high);
    }
}

#[derive(Default)]
pub(super) struct Counts([RwLock<Counter>; COPIES]);

impl Counts {
    pub fn new(counter: Counter) -> Self {
        let counts = Self::default();
        *write(&counts.0[0]) = counter;
        counts
    }

    pub fn add(&self, ids: &[u32], counts: impl Iterator<Item = u64>) {
        let free = self.0.iter().find_map(|copy| copy.try_write().ok());
        let counter = &mut *free.unwrap_or_else(|| write(&self.0[ids.len() % COPIES]));
        for (at, (id, count)) in ids.iter().zip(counts).enumerate() {
            prefetch_index(&counter.low, ids[(at + 2 * AHEAD).min(ids.len() - 1)] as usize);
            counter.add(*id, count);
        }
    }

    pub fn of(&self, ids: Range<u32>) -> Vec<u64> {
        let mut sums = vec![0; ids.len()];
        self.add_to(ids, &mut sums);
        sums
    }

    /// Adds the count of each of `ids` to its place in `sums`.
    pub fn add_to(&self, ids: Range<u32>, sums: &mut [u64]) {
        self.0.iter().for_each(|copy| read(copy).add_to(ids.clone(), sums));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        /// Locked copies stand for other threads.
        #[test]
        fn counts_add_up_whichever_copy_takes_them(
            additions in prop::collection::vec(
                (prop_oneof![0..4u32, 4090..4100u32], prop_oneof![0..300u64, 0..1u64 << 40], 0..COPIES),
                0..200,
            ),
        ) {
            let (counts, mut expected) = (Counts::default(), vec![0; 4200]);
            for (id, count, busy) in additions {
                let _held: Vec<_> = counts.0[..busy].iter().map(write).collect();
                counts.add(&[id], [count].into_iter());
                expected[id as usize] += count;
            }
            prop_assert_eq!(&counts.of(2..4095), &expected[2..4095]);
            prop_assert_eq!(counts.of(0..4200), expected);
        }
    }
}
