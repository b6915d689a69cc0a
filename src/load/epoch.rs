//! Makes the batches of one epoch, in order.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use super::assemble::assemble;
use super::catalog::{Bucket, Group};
use super::form::Form;
use super::random::Random;
use super::schedule::{self, Cut};
use super::stream::{Reading, Stream};
use super::{Batch, LoaderOptions, windows};
use crate::{Dataset, Result};

/// What stays the same from epoch to epoch.
pub(super) struct Source {
    pub dataset: Dataset,
    pub options: LoaderOptions,
    pub form: Form,
    pub buckets: Vec<Bucket>,
    /// Each bucket's row groups, once they have been listed.
    pub groups: OnceLock<Vec<Vec<Group>>>,
}

impl Source {
    fn groups(&self) -> Result<&[Vec<Group>]> {
        if let Some(groups) = self.groups.get() {
            return Ok(groups);
        }
        let groups = self.buckets.iter().map(|bucket| bucket.groups(&self.dataset)).collect::<Result<_>>()?;
        Ok(self.groups.get_or_init(|| groups))
    }

    /// Hands this worker's batches to `deliver`, from step `first` on, for as long as that returns true.
    pub fn run(
        &self,
        cuts: &[Cut],
        epoch: u64,
        first: u64,
        cancel: &AtomicBool,
        mut deliver: impl FnMut(Batch) -> bool,
    ) -> Result<()> {
        let Self { dataset, options, form, buckets, .. } = self;
        // First, so that no work is sized by a row count that the shards do not bear out.
        let groups = self.groups()?;
        let random = options.shuffle.then(|| Random::new(options.seed, epoch));
        let own_steps = || schedule::steps(cuts, random).skip(first as usize).step_by(options.workers);
        let mut wanted: Vec<_> = cuts.iter().map(|cut| vec![false; cut.steps as usize]).collect();
        own_steps().for_each(|(bucket, step)| wanted[bucket][step as usize] = true);
        let last_steps: Vec<_> =
            wanted.iter().map(|steps| steps.iter().rposition(|wanted| *wanted)).collect();

        let sizes = buckets.iter().zip(groups).map(|(it, groups)| it.bytes(dataset.manifest(), groups.len()));
        let counts = windows::window_counts(&sizes.collect::<Vec<_>>(), options.shuffle_buffer as u64);
        let reading = Reading { dataset, form, rank: options.rank, world_size: options.world_size, cancel };
        let stream = |(at, wanted): (usize, Vec<bool>)| {
            let windows = match random {
                Some(random) => windows::shuffled(&groups[at], counts[at], random.keyed(!(at as u64))),
                None => windows::in_order(&groups[at]),
            };
            Stream::new(&reading, cuts[at], wanted, windows)
        };
        let mut streams: Vec<_> = wanted.into_iter().enumerate().map(stream).collect();

        for (bucket, step) in own_steps() {
            if !deliver(assemble(form, buckets[bucket].edge, streams[bucket].take(step)?)?) {
                break;
            }
            if last_steps[bucket] == Some(step as usize) {
                streams[bucket].release();
            }
        }
        Ok(())
    }
}
