//! Which bucket a row of a given length belongs to.

mod fit;

pub(crate) use fit::Lengths;

use crate::recipe::{Edges, MAX_EDGE};

/// The buckets of one split.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ladder {
    /// 16, 24, 32, 48, 64, 96, ... without end.
    Endless,
    /// Ascending lengths.
    Fixed(Vec<u32>),
    /// Lengths in the order given to the MindSpore script, which does not sort them.
    AsListed(Vec<u32>),
    /// One bucket, numbered 0, of unpadded rows.
    Unbucketed,
}

impl Ladder {
    /// `training` holds the lengths of the training rows where the edges are fitted to them.
    pub fn new(edges: &Edges, training: &Lengths) -> Self {
        match edges {
            Edges::Ladder => Self::Endless,
            Edges::None => Self::Unbucketed,
            Edges::Listed(lengths) => Self::fixed(lengths),
            Edges::Auto(count) => Self::fixed(&training.least_padding(*count as usize)),
            Edges::MeanStd => Self::fixed(&[training.mean_plus_deviation()]),
        }
    }

    pub fn fixed(lengths: &[u32]) -> Self {
        let mut lengths: Vec<u32> = lengths.iter().map(|length| (*length).clamp(1, MAX_EDGE)).collect();
        lengths.sort_unstable();
        lengths.dedup();
        Self::Fixed(lengths)
    }

    /// The bucket of a row, or none if it overflows.
    pub fn bucket(&self, length: usize) -> Option<u32> {
        let length = i32::try_from(length).ok()? as u32;
        match self {
            Self::Unbucketed => Some(0),
            Self::Endless => {
                let power = length.max(16).next_power_of_two();
                let between = power / 4 * 3;
                Some(if length.max(16) <= between { between } else { power.min(i32::MAX as u32) })
            }
            Self::Fixed(edges) => edges.get(edges.partition_point(|edge| *edge < length)).copied(),
            Self::AsListed(edges) => edges
                .windows(2)
                .find(|pair| pair[0] < length && length <= pair[1])
                .map(|pair| pair[1])
                .or(edges.first().copied().filter(|first| length <= *first)),
        }
    }

    /// The longest row that any bucket holds.
    pub fn longest(&self) -> usize {
        self.edges().iter().max().map_or(i32::MAX as usize, |edge| *edge as usize)
    }

    /// The edges, where there is a last one.
    pub fn edges(&self) -> &[u32] {
        match self {
            Self::Fixed(edges) | Self::AsListed(edges) => edges,
            Self::Endless | Self::Unbucketed => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endless_ladder_picks_the_first_step_that_holds_the_row() {
        let steps: Vec<u32> = (4..16).flat_map(|power| [1 << power, 3 << (power - 1)]).collect();
        for length in 0..40_000 {
            let expected = steps.iter().find(|step| **step as usize >= length);
            assert_eq!(Ladder::Endless.bucket(length).as_ref(), expected, "{length}");
        }
    }

    #[test]
    fn fixed_edges_are_sorted_and_end() {
        let ladder = Ladder::fixed(&[128, 64, 64]);
        assert_eq!(
            [0, 64, 65, 128, 129].map(|n| ladder.bucket(n)),
            [Some(64), Some(64), Some(128), Some(128), None]
        );
    }

    #[test]
    fn the_scripts_edges_are_taken_in_their_order() {
        let ladder = Ladder::AsListed(vec![64, 467, 128]);
        assert_eq!([0, 100, 467, 468].map(|n| ladder.bucket(n)), [Some(64), Some(467), Some(467), None]);
        assert_eq!(Ladder::AsListed(vec![128, 64]).bucket(10), Some(128));
    }
}
