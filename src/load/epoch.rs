//! Makes the batches of one epoch, in order.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use super::assemble::assemble;
use super::catalog::{self, Bucket, GroupInfo};
use super::loader::BatchSource;
use super::random::Random;
use super::schedule::{self, StepDivision};
use super::schema::BatchSchema;
use super::stream::{BucketStream, GroupReader, StepRows};
use super::threads::{LoaderThreads, cores};
use super::{Batch, LoaderOptions, windows};
use crate::{Dataset, Result};

const LARGE_BATCH_IDS: u64 = 1 << 16;
const MAX_ASSEMBLERS: usize = 4;

/// Reads any epoch of one split, with one set of options.
pub(super) struct EpochReader {
    pub dataset: Dataset,
    pub options: LoaderOptions,
    pub schema: BatchSchema,
    pub buckets: Vec<Bucket>,
    /// Each bucket's row groups, once they have been listed.
    groups: OnceLock<Vec<Vec<GroupInfo>>>,
}

/// The rows of each step, with the edge of their bucket.
type TakenSteps<'a> = &'a mut dyn Iterator<Item = Result<(u32, StepRows)>>;

impl EpochReader {
    pub fn new(dataset: &Dataset, split: &str, options: &LoaderOptions, schema: BatchSchema) -> Result<Self> {
        let buckets = catalog::buckets(dataset, split)?;
        Ok(Self {
            dataset: dataset.clone(),
            options: options.clone(),
            schema,
            buckets,
            groups: OnceLock::new(),
        })
    }

    fn groups(&self, threads: &LoaderThreads) -> Result<&[Vec<GroupInfo>]> {
        if let Some(groups) = self.groups.get() {
            return Ok(groups);
        }
        let groups =
            self.buckets.iter().map(|bucket| bucket.groups(&self.dataset, threads)).collect::<Result<_>>()?;
        Ok(self.groups.get_or_init(|| groups))
    }

    /// Gives `consume` the rows of the steps that `own_steps` lists, in the order that `random` decides.
    pub fn read_steps<T, Steps: Iterator<Item = (usize, u64)>>(
        &self,
        divisions: &[StepDivision],
        random: Option<Random>,
        own_steps: impl Fn() -> Steps,
        cancel: &AtomicBool,
        consume: impl FnOnce(TakenSteps<'_>, &LoaderThreads) -> Result<T>,
    ) -> Result<T> {
        let Self { dataset, options, schema, buckets, .. } = self;
        let threads = &LoaderThreads::start(dataset)?;
        // This checks the shards' row counts, so it comes before anything is allocated by them.
        let groups = self.groups(threads)?;
        let mut wanted: Vec<_> =
            divisions.iter().map(|division| vec![false; division.steps as usize]).collect();
        own_steps().for_each(|(bucket, step)| wanted[bucket][step as usize] = true);
        let last_steps: Vec<_> =
            wanted.iter().map(|steps| steps.iter().rposition(|wanted| *wanted)).collect();

        let sizes = buckets.iter().zip(groups).map(|(it, groups)| it.bytes(dataset.manifest(), groups.len()));
        let counts = windows::window_counts(&sizes.collect::<Vec<_>>(), options.shuffle_buffer as u64);
        let reading = GroupReader {
            dataset,
            schema,
            threads,
            rank: options.rank,
            world_size: options.world_size,
            cancel,
            manifest_stamp: Mutex::default(),
        };
        let stream = |(at, wanted): (usize, Vec<bool>)| {
            let windows = match random {
                Some(random) => windows::shuffled(&groups[at], counts[at], random.keyed(!(at as u64))),
                None => windows::in_order(&groups[at]),
            };
            BucketStream::new(&reading, divisions[at], wanted, windows)
        };
        let mut streams: Vec<_> = wanted.into_iter().enumerate().map(stream).collect();

        let mut taken = own_steps().map(|(bucket, step)| {
            let rows = streams[bucket].take(step)?;
            if last_steps[bucket] == Some(step as usize) {
                streams[bucket].release();
            }
            Ok((buckets[bucket].edge, rows))
        });
        consume(&mut taken, threads)
    }

    /// How many batches to assemble on other threads at once. It is 0 for small batches, which take longer to
    /// pass on than to make, and with several workers, which are parallel already.
    fn batches_ahead(&self, divisions: &[StepDivision]) -> usize {
        let ids = self.buckets.iter().fold(0, |ids: u64, bucket| ids.saturating_add(bucket.ids));
        let steps: u64 = divisions.iter().map(|division| division.steps).sum();
        let batch_ids = ids / steps.max(1) / self.options.world_size as u64;
        let is_worth_it = batch_ids >= LARGE_BATCH_IDS && self.options.workers == 1 && cores() > 1;
        if is_worth_it { 2 * cores().min(MAX_ASSEMBLERS) } else { 0 }
    }
}

impl BatchSource for EpochReader {
    fn options(&self) -> &LoaderOptions {
        &self.options
    }

    fn divide(&self, cut_for: u64) -> Result<Vec<StepDivision>> {
        schedule::divide(&self.buckets, &self.options, cut_for)
    }

    fn run(
        &self,
        divisions: &[StepDivision],
        epoch: u64,
        first: u64,
        cancel: &AtomicBool,
        deliver: &mut dyn FnMut(Batch) -> bool,
    ) -> Result<()> {
        let random = self.options.shuffle.then(|| Random::new(self.options.seed, epoch));
        let own_steps =
            || schedule::steps(divisions, random).skip(first as usize).step_by(self.options.workers);
        let make = |(edge, taken): (u32, StepRows)| assemble(&self.schema, edge, taken.rows());
        self.read_steps(divisions, random, own_steps, cancel, |taken, threads| {
            threads.stream(self.batches_ahead(divisions), taken, make, deliver)
        })
    }
}
