//! How the memory of a run is shared out. All sizes are in bytes.
//!
//! From `--memory` come first the costs that are known at the start: the process itself, tokenizers and reused
//! vocabularies. Threads and their work in flight take at most half of the rest. What is left is the reserve,
//! for what the data decides: counting, growing vocabularies, and records much larger than a block.

use super::RunOptions;
use crate::arrange::{Bucketing, Packer};
use crate::engine::Plan;
use crate::fields::AnyTokenizer;
use crate::recipe::Edges;

const MAX_THREADS: usize = 1024;
/// The program's code and stacks, and what the allocator keeps back.
pub(super) const PROCESS: usize = 24_000_000;
/// For each thread, a word tokenizer's cache and its table of spellings.
const WORD_TOKENIZER: usize = 24_000_000;
/// For each thread, the buffers of reading and encoding.
const THREAD_BUFFERS: usize = 2_000_000;
/// The buckets of the endless ladder that are usually in use at once.
const LADDER_BUCKETS: usize = 16;
/// What a byte of input usually takes on its way to a shard, as text, tokens, ids and encoded pages.
pub(super) const EXPANSION: usize = 16;
/// The rows that a shuffle may hold before it spills, when no limit is given. With one, it takes an eighth.
const SHUFFLE_MEMORY: usize = 256 << 20;

/// What a job is known to hold from its start to its end.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    pub shared: usize,
    pub per_thread: usize,
    /// The size of every block, where results depend on the blocks and so must not depend on the run.
    pub fixed_block: Option<usize>,
    pub shuffles: bool,
}

impl Demand {
    /// Its tokenizers, and the rows that wait for their row groups to fill.
    pub fn of(plan: &Plan) -> Self {
        let buckets = match &plan.recipe.buckets.edges {
            Edges::Ladder => LADDER_BUCKETS,
            Edges::Listed(edges) => edges.len(),
            Edges::Auto(count) => *count as usize,
            Edges::None | Edges::MeanStd => 1,
        };
        let (shared, shuffles) = (Bucketing::memory(buckets), plan.recipe.output.shuffle);
        let mut demand = Self { shared, per_thread: THREAD_BUFFERS, fixed_block: None, shuffles };
        demand.shared += Packer::memory(&plan.row_shape());
        demand.per_thread += if plan.recipe.select.quality.is_empty() { 0 } else { WORD_TOKENIZER };
        let mut counted = Vec::new();
        for field in plan.recipe.text_fields() {
            let (name, is_annotated) =
                (field.tokenizer.as_deref().unwrap_or_default(), field.annotations.is_some());
            let Ok(AnyTokenizer::Subwords(tokenizer)) = plan.tokenizers.get(name) else {
                demand.per_thread += WORD_TOKENIZER;
                continue;
            };
            let memory = tokenizer.memory(is_annotated);
            demand.per_thread += memory.per_thread + if is_annotated { WORD_TOKENIZER } else { 0 };
            demand.shared += if counted.contains(&name) { 0 } else { memory.shared };
            counted.push(name);
        }
        demand
    }

    /// The same for `convert`, which sorts every split and tokenizes nothing.
    pub fn of_conversion(plan: &Plan) -> Self {
        Self { per_thread: THREAD_BUFFERS, shuffles: true, ..Self::of(plan) }
    }

    /// With the vocabularies or benchmarks that the job starts from.
    pub fn with_tables(self, bytes: usize) -> Self {
        Self { shared: self.shared + bytes, ..self }
    }
}

/// How much input may be read before its turn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReadAhead {
    pub small_files: usize,
    pub compressed_files: usize,
    /// The blocks of those wait in so much memory, and then on so much disk.
    pub memory: usize,
    pub disk: u64,
    /// How many extents, frames or pages of the file that is due.
    pub depth: usize,
}

impl ReadAhead {
    /// Under `--memory` it is little, since no file says what its decoder will take.
    fn new(threads: usize, block: usize, is_limited: bool) -> Self {
        match threads {
            1 => Self::default(),
            _ if is_limited => Self { small_files: 4, ..Self::default() },
            // Unpacking is about a fifth of the work, so few threads seldom wait for it.
            _ => Self {
                small_files: threads.clamp(16, 64),
                compressed_files: (threads / 2).min(64),
                memory: threads * block,
                disk: (threads as u64 / 4) << 30,
                depth: 4 + threads / 4,
            },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub threads: usize,
    /// The input in one block.
    pub block: usize,
    /// What the blocks and row groups under way may hold before no more are started.
    pub in_flight: usize,
    /// The least that one of those counts as.
    pub lease: usize,
    /// How many row groups may be between padding and their file. A count, not bytes.
    pub row_groups: usize,
    /// How far all vocabularies together may grow before the run fails.
    pub tables: usize,
    /// What counting, or one sort of keys, may hold before it spills.
    pub census: usize,
    /// The rows that a shuffle may hold before it spills.
    pub shuffle: usize,
    /// The segments that counting may keep in memory, to spare a second scan.
    pub kept: usize,
    pub ahead: ReadAhead,
    /// What the threads and their work in flight may take together.
    pub for_threads: usize,
    /// Whether the limit covers what is known at the start.
    pub covers_demand: bool,
}

impl Budget {
    pub fn new(options: &RunOptions, demand: Demand) -> Self {
        Self::within(
            options.memory.map(|memory| usize::try_from(memory).unwrap_or(usize::MAX)),
            options,
            demand,
        )
    }

    fn within(memory: Option<usize>, options: &RunOptions, demand: Demand) -> Self {
        let usual_block = options.thresholds.block_bytes.div_ceil(if memory.is_some() { 4 } else { 1 });
        let block = demand.fixed_block.unwrap_or(usual_block);
        // However small the blocks, a row group takes this much.
        let lease = (block * EXPANSION).max(2 << 20);
        let shuffle = if demand.shuffles { memory.map_or(SHUFFLE_MEMORY, |memory| memory / 8) } else { 0 };
        let free = memory.unwrap_or(usize::MAX).saturating_sub(PROCESS + demand.shared + shuffle);
        let asked =
            options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let threads = asked.min(free / 2 / (demand.per_thread + 2 * lease)).clamp(1, MAX_THREADS);
        let leases = if threads == 1 { 2 } else { 2 * threads + 2 };
        let for_threads = threads * demand.per_thread + leases * lease;
        let reserve = free.checked_sub(for_threads);
        Self {
            threads,
            block,
            in_flight: leases * lease,
            lease,
            row_groups: leases,
            // Between the reserve and this, the run may pass its limit, and then warns.
            tables: reserve.unwrap_or(0).max(memory.unwrap_or(0) / 2),
            census: memory
                .map_or(options.thresholds.census_memory, |memory| reserve.unwrap_or(0).max(memory / 4) / 3),
            kept: memory.map_or(options.thresholds.kept_in_memory, |_| 0),
            ahead: ReadAhead::new(threads, block, memory.is_some()),
            shuffle,
            for_threads,
            covers_demand: reserve.is_some(),
        }
    }

    /// The least `--memory`, in whole megabytes, that `fits` with the budget that it gives.
    pub fn least_megabytes(
        options: &RunOptions,
        demand: Demand,
        fits: impl Fn(usize, &Self) -> bool,
    ) -> usize {
        let mut megabytes = PROCESS / 1_000_000;
        while !fits(megabytes * 1_000_000, &Self::within(Some(megabytes * 1_000_000), options, demand)) {
            megabytes += 1 + megabytes / 100;
        }
        megabytes
    }
}
