//! Exact counts of every token and n-gram, in bounded memory.
//!
//! Entries are numbered as they are first seen, and counted by number. Once that table has used up its memory it
//! takes no more, and the entries that it lacks are counted by their text, which is slower but can spill to disk.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::counts::Counts;
use super::entries::Entries;
use super::spelled_counts::SpelledCounts;
use super::vocabulary::{Admit, BYTES_AN_ENTRY, IdMap, Vocabulary};
use crate::Result;

/// Leaves room within int32 for the entries that were counted by their text.
const MOST_NUMBERED: usize = 1 << 30;

/// Each block goes through `look_up`, `admit` and `count`.
pub(crate) struct Census {
    /// Its own counts are those of the blocks that it has numbered, which are the first of the input.
    pub(super) seen: Vocabulary,
    /// How often the entries of `seen` occur in the other blocks.
    pub(super) later_counts: Counts,
    pub(super) overflow: SpelledCounts,
    /// The bytes that `seen` may take.
    room: usize,
    is_full: AtomicBool,
}

impl Census {
    pub fn new(budget: usize, scratch: &Path) -> Self {
        let (room, overflow) = (budget / 2, SpelledCounts::new(budget / 2, scratch));
        let (seen, later_counts) = Default::default();
        Self { seen, later_counts, overflow, room, is_full: AtomicBool::new(false) }
    }

    /// Whether some blocks have gone without numbers.
    pub fn is_full(&self) -> bool {
        self.is_full.load(Acquire)
    }

    /// The numbers that a block's entries have so far, unless the table is full. Any thread may ask.
    pub fn look_up(&self, entries: &Entries) -> Option<IdMap> {
        (!self.is_full()).then(|| {
            let mut map = self.seen.look_up(entries);
            self.seen.prepare(entries, &mut map);
            map
        })
    }

    /// Numbers all of a block's entries, or none if they do not fit. Blocks must take their turns in input order.
    pub fn admit(&self, entries: &Entries, map: &mut Option<IdMap>) -> Result<()> {
        let fits = |map: &IdMap| {
            self.seen.memory() + map.missing.len() * BYTES_AN_ENTRY <= self.room
                && self.seen.len() + map.missing.len() <= MOST_NUMBERED
        };
        match map {
            Some(map) if !self.is_full() && fits(map) => self.seen.admit(entries, map, Admit::All),
            _ => {
                *map = None;
                self.is_full.store(true, Release);
                Ok(())
            }
        }
    }

    /// Counts the block with this number in input order, on any thread.
    pub fn count(&self, block: u64, entries: &Entries, map: Option<&IdMap>) -> Result<()> {
        if let Some(map) = map {
            self.seen.count(entries, map);
            return Ok(());
        }
        let mut map = self.seen.look_up(entries);
        let mut counts = entries.counts().to_vec();
        for entry in &map.missing {
            (map.ids[*entry as usize], counts[*entry as usize]) = (0, 0);
        }
        self.later_counts.add(&map.ids, counts.into_iter().map(u64::from));
        self.overflow.add(block, entries, &map.missing)
    }
}
