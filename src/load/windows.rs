//! The order of a bucket's rows: a series of windows, each of which fits in memory and is shuffled whole.
//!
//! The bucket is cut into stretches, and every window gets one part of each, so that it samples the bucket
//! evenly from end to end however the input was sorted. A part is a whole row group. Where that would leave a
//! window too few parts, it is a random share of one, and the group is decoded once for each part.

use std::ops::Range;

use super::catalog::GroupInfo;
use super::random::{Purpose, Random};

/// A window draws from at least this many stretches of its bucket.
const STRETCHES: usize = 32;
/// Without a shuffle, a window only has to keep the reading threads busy.
const ORDERED_GROUPS: usize = 8;

/// Some rows of a row group.
#[derive(Clone)]
pub(super) struct GroupPart {
    pub group: GroupInfo,
    /// Positions in the group's rows, after those are shuffled.
    span: Range<usize>,
}

pub(super) struct ShuffleWindow {
    /// In the order they are stored.
    pub parts: Vec<GroupPart>,
    /// Its positions in the bucket's order.
    pub positions: Range<u64>,
    random: Option<Random>,
}

/// Divides the buffer between buckets of these sizes, and returns how many windows each then needs.
///
/// Shares follow the square root of the size, which makes the fewest groups be decoded twice. What a small
/// bucket does not need goes to the larger ones.
pub(super) fn window_counts(bytes: &[u64], mut buffer: u64) -> Vec<u64> {
    let weight = |bucket: usize| u128::from(bytes[bucket].isqrt()) + 1;
    let mut ascending: Vec<usize> = (0..bytes.len()).collect();
    ascending.sort_by_key(|bucket| bytes[*bucket]);
    let mut weights: u128 = ascending.iter().copied().map(weight).sum();
    let mut counts = vec![1; bytes.len()];
    for bucket in ascending {
        let share = (u128::from(buffer) * weight(bucket) / weights) as u64;
        counts[bucket] = bytes[bucket].div_ceil(share.max(1)).max(1);
        buffer = buffer.saturating_sub(bytes[bucket] / counts[bucket]);
        weights -= weight(bucket);
    }
    counts
}

pub(super) fn in_order(groups: &[GroupInfo]) -> Vec<ShuffleWindow> {
    let whole = |&group: &GroupInfo| GroupPart { group, span: 0..group.rows };
    numbered(groups.chunks(ORDERED_GROUPS).map(|groups| groups.iter().map(whole).collect()).collect(), None)
}

/// Deals the groups into `count` windows, or into as many as there are groups.
pub(super) fn shuffled(groups: &[GroupInfo], count: u64, random: Random) -> Vec<ShuffleWindow> {
    let count = count.min(groups.len() as u64).max(1) as usize;
    let parts_each = (STRETCHES * count).div_ceil(groups.len().max(1)).min(count);
    let parts = groups.iter().flat_map(|&group| {
        let boundary = move |part: usize| group.rows * part / parts_each;
        (0..parts_each).map(move |part| GroupPart { group, span: boundary(part)..boundary(part + 1) })
    });
    let mut dealer = random.fork(Purpose::GroupParts);
    let mut deal_order: Vec<usize> = (0..count).collect();
    let mut windows = vec![Vec::new(); count];
    for (at, part) in parts.enumerate() {
        if at % count == 0 {
            dealer.shuffle(&mut deal_order);
        }
        windows[deal_order[at % count]].push(part);
    }
    numbered(windows, Some(random))
}

fn numbered(windows: Vec<Vec<GroupPart>>, random: Option<Random>) -> Vec<ShuffleWindow> {
    let mut end = 0;
    let window = |parts: Vec<GroupPart>| {
        let start = end;
        end += parts.iter().map(|part| part.span.len() as u64).sum::<u64>();
        ShuffleWindow { parts, positions: start..end, random }
    };
    windows.into_iter().map(window).collect()
}

impl ShuffleWindow {
    /// For each of its positions, a part and a row of that part's group.
    pub fn order(&self) -> Vec<(u32, u32)> {
        let mut order = Vec::with_capacity((self.positions.end - self.positions.start) as usize);
        let mut rows = Vec::new();
        for (at, GroupPart { group, span }) in (0..).zip(&self.parts) {
            rows.clear();
            rows.extend(0..group.rows as u32);
            if let Some(random) = self.random.filter(|_| span.len() < group.rows) {
                let random = random.fork(Purpose::GroupRows);
                random.keyed(group.shard as u64).keyed(group.number as u64).shuffle(&mut rows);
            }
            order.extend(rows[span.clone()].iter().map(|row| (at, *row)));
        }
        if let Some(random) = self.random {
            random.fork(Purpose::WindowRows).keyed(self.positions.start).shuffle(&mut order);
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::schedule::{divide, steps};
    use super::super::{LoaderOptions, catalog::Bucket};
    use super::*;

    fn groups(rows: &[usize]) -> Vec<GroupInfo> {
        rows.iter().enumerate().map(|(number, &rows)| GroupInfo { shard: 0, number, rows }).collect()
    }

    /// Each window's rows, as a group and a row of it.
    fn rows(windows: &[ShuffleWindow]) -> Vec<Vec<(usize, u32)>> {
        let of_window = |window: &ShuffleWindow| {
            let place = |(part, row): (u32, u32)| (window.parts[part as usize].group.number, row);
            window.order().into_iter().map(place).collect()
        };
        windows.iter().map(of_window).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn windows_hold_every_row_once(sizes in prop::collection::vec(0..40usize, 1..150), count in 1..200u64, seed: u64) {
            let groups = groups(&sizes);
            let mut dealt = rows(&shuffled(&groups, count, Random::new(seed, 0))).concat();
            dealt.sort_unstable();
            prop_assert_eq!(dealt, rows(&in_order(&groups)).concat());
        }

        #[test]
        fn one_window_of_each_bucket_fits_the_buffer(bytes in prop::collection::vec(0..1u64 << 40, 1..30), buffer in 1u64 << 24..1 << 42) {
            let counts = window_counts(&bytes, buffer);
            prop_assert!(bytes.iter().zip(counts).map(|(bytes, count)| bytes / count).sum::<u64>() <= buffer);
        }
    }

    #[test]
    fn each_window_samples_the_whole_bucket() {
        for window in rows(&shuffled(&groups(&[20; 1000]), 100, Random::new(0, 0))) {
            assert!((160..=240).contains(&window.len()));
            assert!((0..10).all(|tenth| window.iter().any(|(group, _)| group / 100 == tenth)));
        }
    }

    /// Saved states count on this order. To change it, raise `ORDER_VERSION`.
    #[test]
    fn the_order_never_changes() {
        let random = Random::new(1, 2);
        let mut buckets = [Bucket::default(), Bucket::default()];
        (buckets[0].rows, buckets[1].rows) = (100, 100);
        let divisions = divide(&buckets, &LoaderOptions::default(), 1).unwrap();
        let drawn: Vec<_> = steps(&divisions, Some(random)).map(|(bucket, _)| bucket).collect();
        let counts = window_counts(&[10, 4000, 90_000], 9000);
        let dealt = rows(&shuffled(&groups(&[50; 60]), 7, random));
        assert_eq!(
            format!("{drawn:?} {counts:?} {:?}", &dealt[3][..3]),
            "[1, 0, 0, 0, 0, 1, 1, 1] [1, 3, 12] [(36, 41), (58, 28), (33, 16)]"
        );
    }
}
