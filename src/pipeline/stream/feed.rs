//! The blocks that a pass reads from a split's files.
//!
//! One thread at a time asks for the next piece of work. That is a block if one can be had. While another thread
//! is reading the file that is due, it is a block of a later file, to be read ahead. So a folder of small or
//! compressed files is opened and unpacked by as many threads as it takes.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::shared_file::{FileState, SharedFile, is_compressed, is_small};
use super::sources::Sources;
use crate::Result;
use crate::checksum::PendingHashes;
use crate::engine::Plan;
use crate::pipeline::Run;
use crate::pipeline::timings::Step;
use crate::read::Block;
use crate::storage::Stash;

/// A block, numbered in input order. A failure to read takes a block's place, so that errors are met in
/// input order whatever the timing.
pub(crate) struct NumberedBlock {
    pub number: u64,
    pub source: usize,
    pub block: Result<Block>,
    pub pending_hashes: PendingHashes,
}

impl NumberedBlock {
    pub fn bytes(&self) -> usize {
        self.block.as_ref().map_or(0, Block::bytes)
    }
}

pub(crate) enum Fed<'a> {
    Block(NumberedBlock),
    /// Reading or unpacking that later blocks need.
    Chore(Box<dyn FnOnce() + Send + 'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct BlockSizes {
    pub most: usize,
    /// If set, blocks shrink toward the end of the input, so that this many threads finish together.
    pub shared_by: Option<u64>,
}

pub(crate) struct Feed<'a> {
    sources: &'a Sources,
    plan: &'a Plan,
    run: &'a Run,
    task: String,
    sizes: BlockSizes,
    total: Option<u64>,
    /// The bytes of the files before the one that is due.
    done: u64,
    /// The file that is due, and those after it that may be read ahead.
    window: VecDeque<Arc<SharedFile<'a>>>,
    /// The numbers of the files after those.
    waiting: VecDeque<usize>,
    /// Holds the blocks of compressed files that were read ahead.
    stash: Arc<Stash>,
    chores: VecDeque<Fed<'a>>,
    blocks: u64,
    /// The records that `--limit` still allows.
    allowed: Option<u64>,
}

impl<'a> Feed<'a> {
    /// The blocks of the sources that were given for `split`. Those read ahead may wait in `scratch`.
    pub fn new(
        (sources, split): (&'a Sources, &str),
        task: String,
        plan: &'a Plan,
        run: &'a Run,
        sizes: BlockSizes,
        scratch: Option<&Path>,
    ) -> Self {
        Self {
            sources,
            plan,
            run,
            task,
            sizes,
            total: sources.size_of_split(split),
            done: 0,
            window: VecDeque::new(),
            waiting: sources.of_split(split).map(|(number, _)| number).collect(),
            stash: Arc::new(Stash::new(run.budget.ahead.memory, run.budget.ahead.disk, scratch)),
            chores: VecDeque::new(),
            blocks: 0,
            allowed: plan.recipe.select.limit,
        }
    }

    fn block_size(&self, position: u64) -> usize {
        let most = self.sizes.most;
        let Some((total, threads)) = self.total.zip(self.sizes.shared_by) else { return most };
        let share = total.saturating_sub(self.done + position) / threads;
        share.clamp(most.div_ceil(4) as u64, most as u64) as usize
    }

    /// Plain files that are not small are read as fast as their blocks can be handed out, so they wait their turn.
    fn extend_window(&mut self) {
        let ahead = self.run.budget.ahead;
        while let Some(&number) = self.waiting.front() {
            let source = &self.sources.list[number];
            let most = match source {
                // What the manifest says of a file past the limit must not depend on timing.
                _ if self.allowed.is_some() => 0,
                source if is_small(source) => ahead.small_files,
                source if is_compressed(source) => ahead.compressed_files,
                _ => 0,
            };
            if self.window.len() > most {
                return;
            }
            self.waiting.pop_front();
            self.window.push_back(Arc::new(SharedFile::new(self.sources, number, &self.plan.recipe)));
        }
    }

    /// The chore of reading a block of a file that has been claimed.
    fn read_ahead(&self, file: &Arc<SharedFile<'a>>, bytes: usize, stash: Option<Arc<Stash>>) -> Fed<'a> {
        let (file, timings) = (file.clone(), &self.run.options.timings);
        Fed::Chore(Box::new(move || {
            let pending_hashes =
                timings.time(Step::ReadAhead(file.number), || file.read_ahead(bytes, stash.as_deref()));
            timings.time(Step::Checksum, || pending_hashes.hash());
        }))
    }

    fn read_later_file(&self) -> Option<Fed<'a>> {
        let has_room = self.stash.has_room(self.sizes.most);
        let file =
            self.window.iter().skip(1).find(|file| (has_room || is_small(file.source)) && file.claim())?;
        Some(self.read_ahead(file, self.sizes.most, Some(self.stash.clone())))
    }

    /// The next of the due file's blocks, which is read here if it is not ready. None at its end.
    fn take_block(&mut self, file: &SharedFile<'a>, state: &mut FileState<'a>) -> Option<NumberedBlock> {
        if state.ready.is_empty() {
            // A split of files was checked for records at the start, which a stream cannot be.
            let is_last = self.window.len() == 1 && self.waiting.is_empty();
            state.needs_records = self.total.is_none() && self.blocks == 0 && is_last;
            state.read_block(self.block_size(state.position));
        }
        let next = state.ready.pop_front();
        let within = next.as_ref().map_or(state.position, |(_, position)| *position);
        self.run.options.report(&self.task, self.done + within, self.total);
        let Some((mut block, _)) = next else {
            self.done += within;
            self.window.pop_front();
            return None;
        };
        if block.is_err() {
            self.waiting.clear();
            self.window.clear();
        }
        if let (Some(allowed), Ok(block)) = (&mut self.allowed, &mut block) {
            *allowed -= block.truncate(*allowed);
            if *allowed == 0 {
                state.abandon();
                self.waiting.drain(..).for_each(|number| self.sources.list[number].abandon(None));
            }
        }
        self.blocks += 1;
        let pending_hashes = state.pending_hashes();
        Some(NumberedBlock { number: self.blocks - 1, source: file.number, block, pending_hashes })
    }
}

impl<'a> Iterator for Feed<'a> {
    type Item = Fed<'a>;

    fn next(&mut self) -> Option<Fed<'a>> {
        let timings = &*self.run.options.timings;
        loop {
            if let Some(chore) = self.chores.pop_front() {
                return Some(chore);
            }
            self.extend_window();
            let due = self.window.front()?.clone();
            let is_being_read = |state: &FileState| {
                state.ready.is_empty() && !state.has_ended() && !due.is_free.load(Relaxed)
            };
            let state = due.try_lock();
            if state.as_deref().is_none_or(is_being_read)
                && let Some(chore) = self.read_later_file()
            {
                return Some(chore);
            }
            let mut state = state.unwrap_or_else(|| due.lock());
            let unpacking = state.look_ahead(self.run.budget.ahead.depth).into_iter();
            let timed = |chore| Fed::Chore(Box::new(move || timings.time(Step::Unpack, chore)));
            self.chores.extend(unpacking.map(timed));
            if !self.chores.is_empty() {
                continue;
            }
            // Reading here would keep the other threads from the later files.
            if self.window.len() > 1 && state.ready.is_empty() && !state.has_ended() && due.claim() {
                return Some(self.read_ahead(&due, self.block_size(state.position), None));
            }
            // With more threads, the last compressed file would have been read ahead like the others.
            let is_later_file = self.done > 0 && is_compressed(due.source) && state.ready.is_empty();
            let step = if is_later_file { Step::ReadAhead(due.number) } else { Step::Read };
            if let Some(block) = timings.time(step, || self.take_block(&due, &mut state)) {
                return Some(Fed::Block(block));
            }
        }
    }
}
