//! Which rows of which dataset a rank gets at each step of a mixture. It takes no time to start at any step.

use crate::{Error, Result};

/// Weights are scaled to whole numbers that add up to about this.
const SCALE: f64 = (1u64 << 40) as f64;

#[derive(Clone)]
pub(super) struct Shares {
    pub weights: Vec<u64>,
}

/// A step's rows on all ranks together, and one rank's part in them.
#[derive(Clone, Copy)]
pub(super) struct Deal {
    pub step_rows: u64,
    pub rank: u64,
    pub world_size: u64,
}

impl Shares {
    pub fn new(weights: &[f64]) -> Result<Self> {
        let sum: f64 = weights.iter().sum();
        if !(sum.is_finite() && sum > 0.0) || weights.iter().any(|weight| *weight < 0.0) {
            return Err(Error::usage(
                "a mixture needs weights that are finite and not negative, and not all 0",
            ));
        }
        Ok(Self { weights: weights.iter().map(|weight| (weight / sum * SCALE).round() as u64).collect() })
    }

    /// How many of a mixture's first `rows` rows each dataset gives. No count falls as `rows` grows.
    pub fn counts(&self, mut rows: u64) -> impl Iterator<Item = u64> {
        let mut left: u64 = self.weights.iter().sum();
        self.weights.iter().map(move |weight| {
            let twice_own = 2 * u128::from(rows) * u128::from(*weight);
            let own = (twice_own + u128::from(left)).checked_div(2 * u128::from(left)).unwrap_or(0) as u64;
            (rows, left) = (rows - own, left - weight);
            own
        })
    }

    /// For each dataset, the rank's rows of a step, numbered among all that the dataset gives to the mixture.
    ///
    /// The step's rows stand dataset by dataset, and are dealt to the ranks in turn.
    pub fn dealt(&self, deal: Deal, step: u64) -> impl Iterator<Item = impl Iterator<Item = u64> + use<>> {
        let Deal { step_rows, rank, world_size } = deal;
        // Each step starts with another rank, so that all ranks see the same shares.
        let mut turn = step % world_size;
        self.counts(step * step_rows).zip(self.counts((step + 1) * step_rows)).map(move |(start, end)| {
            let first = start + (rank + world_size - turn) % world_size;
            turn = (turn + end - start) % world_size;
            (first..end).step_by(world_size as usize)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]
        #[test]
        fn ranks_share_each_row_once_and_counts_follow_the_weights(
            weights in prop::collection::vec(0u8..9, 1..6),
            batch_size in 1u64..5,
            world_size in 1u64..5,
        ) {
            let weights: Vec<f64> = weights.into_iter().map(f64::from).chain([0.5]).collect();
            let (shares, step_rows) = (Shares::new(&weights).unwrap(), batch_size * world_size);
            let mut drawn = vec![Vec::new(); weights.len()];
            for (step, rank) in (0..40).flat_map(|step| (0..world_size).map(move |rank| (step, rank))) {
                let own: Vec<Vec<u64>> = shares.dealt(Deal { step_rows, rank, world_size }, step).map(Vec::from_iter).collect();
                prop_assert_eq!(own.concat().len() as u64, batch_size);
                drawn.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
            }
            for (rows, weight) in drawn.iter_mut().zip(&weights) {
                rows.sort_unstable();
                prop_assert!(rows.iter().copied().eq(0..rows.len() as u64));
                let due = weight / weights.iter().sum::<f64>() * (40 * step_rows) as f64;
                prop_assert!((rows.len() as f64 - due).abs() <= weights.len() as f64 / 2.0);
            }
        }
    }
}
