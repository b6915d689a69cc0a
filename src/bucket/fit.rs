//! Bucket edges fitted to the lengths of the training rows.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// How many rows have each length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lengths(BTreeMap<u32, u64>);

impl FromIterator<u32> for Lengths {
    /// Sorting once is quicker than a search for each row.
    fn from_iter<I: IntoIterator<Item = u32>>(lengths: I) -> Self {
        let mut lengths: Vec<u32> = lengths.into_iter().collect();
        lengths.sort_unstable();
        Self(lengths.chunk_by(u32::eq).map(|run| (run[0], run.len() as u64)).collect())
    }
}

impl Lengths {
    pub fn add(&mut self, length: u32, rows: u64) {
        *self.0.entry(length).or_default() += rows;
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(length, rows)| self.add(length, rows));
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + '_ {
        self.0.iter().map(|(length, rows)| (*length, *rows))
    }

    /// The mean plus one population standard deviation, rounded down.
    pub fn mean_plus_deviation(&self) -> u32 {
        let rows = self.0.values().sum::<u64>().max(1) as f64;
        let average = |of: &dyn Fn(f64) -> f64| {
            self.iter().map(|(length, count)| of(f64::from(length)) * count as f64).sum::<f64>() / rows
        };
        let mean = average(&|length| length);
        (mean + average(&|length| (length - mean).powi(2)).sqrt()) as u32
    }

    /// At most `buckets` edges that hold every row with the least padding.
    ///
    /// Some best choice puts each edge on a length that occurs, so this splits the sorted lengths into
    /// runs by dynamic programming. A run's cost obeys the quadrangle inequality, so the best start of
    /// the last run never moves left as its end moves right, and each layer takes O(n log n).
    pub fn least_padding(&self, buckets: usize) -> Vec<u32> {
        let lengths: Vec<u32> = self.0.keys().copied().collect();
        let mut rows_before = vec![0];
        rows_before.extend(self.0.values().scan(0, |sum, rows| {
            *sum += u128::from(*rows);
            Some(*sum)
        }));
        let runs = Runs { lengths: &lengths, rows_before: &rows_before };
        let mut positions: Vec<u128> = (0..=lengths.len()).map(|end| runs.positions(0..end)).collect();
        let mut layers = Vec::new();
        for _ in 1..buckets.min(lengths.len()) {
            let mut best = vec![(0, 0); positions.len()];
            runs.add_one(&positions, 1..positions.len(), 0..lengths.len(), &mut best);
            let starts: Vec<usize>;
            (positions, starts) = best.into_iter().unzip();
            layers.push(starts);
        }
        let mut end = lengths.len();
        let mut edges: Vec<u32> = lengths.last().copied().into_iter().collect();
        for starts in layers.iter().rev() {
            end = starts[end];
            edges.extend(lengths[..end].last());
        }
        edges.reverse();
        edges
    }
}

struct Runs<'a> {
    lengths: &'a [u32],
    rows_before: &'a [u128],
}

impl Runs<'_> {
    /// The positions of one bucket that holds this run of lengths.
    fn positions(&self, run: Range<usize>) -> u128 {
        let edge = self.lengths[..run.end].last().copied().unwrap_or(0);
        (self.rows_before[run.end] - self.rows_before[run.start]) * u128::from(edge)
    }

    /// For each end, the fewest positions with one bucket more than `fewer`, and where that bucket starts.
    fn add_one(&self, fewer: &[u128], ends: Range<usize>, starts: Range<usize>, best: &mut [(u128, usize)]) {
        let end = ends.start + ends.len() / 2;
        let choices = (starts.start..starts.end.min(end))
            .map(|start| (fewer[start] + self.positions(start..end), start));
        if !ends.is_empty()
            && let Some(choice) = choices.min()
        {
            best[end] = choice;
            self.add_one(fewer, ends.start..end, starts.start..choice.1 + 1, best);
            self.add_one(fewer, end + 1..ends.end, choice.1..starts.end, best);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn padding(lengths: &Lengths, edges: &[u32]) -> Option<u64> {
        lengths
            .iter()
            .map(|(n, rows)| Some(u64::from(edges.iter().find(|edge| **edge >= n)? - n) * rows))
            .sum()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn auto_edges_pad_as_little_as_brute_force(
            rows in prop::collection::vec((1..=11u32, 1..50u64), 1..14),
            buckets in 1..6usize,
        ) {
            let mut lengths = Lengths::default();
            rows.iter().for_each(|(length, count)| lengths.add(*length, *count));
            let least = (0..1u32 << 11)
                .filter(|set| set.count_ones() as usize <= buckets)
                .filter_map(|set| padding(&lengths, &(1..=11).filter(|n| set >> (n - 1) & 1 == 1).collect::<Vec<_>>()))
                .min();
            let edges = lengths.least_padding(buckets);
            prop_assert!(edges.len() <= buckets && edges.is_sorted());
            prop_assert_eq!(padding(&lengths, &edges), least);
        }
    }

    #[test]
    fn the_deviation_is_the_populations() {
        let mut lengths = Lengths::default();
        [2, 4, 4, 4, 5, 5, 7, 9].into_iter().for_each(|length| lengths.add(length, 1));
        assert_eq!(lengths.mean_plus_deviation(), 7);
    }
}
