//! The rows of one bucket that one loader yields, read a window at a time and held without padding.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::catalog::GroupInfo;
use super::schedule::StepDivision;
use super::schema::BatchSchema;
use super::threads::LoaderThreads;
use super::windows::ShuffleWindow;
use crate::batch::{Batch, Column};
use crate::dataset::OpenShard;
use crate::read::Stamp;
use crate::sync::lock;
use crate::{Dataset, Error, Result};

/// Rows that lie scattered over several batches.
#[derive(Clone, Copy)]
pub(super) struct ScatteredRows<'a> {
    pub batches: &'a [Batch],
    /// For each row, a batch and a row of it.
    pub places: &'a [(u32, u32)],
}

impl<'a> ScatteredRows<'a> {
    /// For each row, this column of its batch and its index there.
    pub fn cells(self, column: usize) -> impl Iterator<Item = (&'a Column, usize)> + Clone {
        self.places
            .iter()
            .map(move |&(batch, row)| (&self.batches[batch as usize].columns[column], row as usize))
    }
}

/// The rows of a step, for another thread. They keep their window in memory.
pub(super) struct StepRows {
    batches: Arc<Vec<Batch>>,
    places: Vec<(u32, u32)>,
}

impl StepRows {
    pub fn rows(&self) -> ScatteredRows<'_> {
        ScatteredRows { batches: &self.batches, places: &self.places }
    }
}

/// Reads row groups for all the streams of a loader.
pub(super) struct GroupReader<'a> {
    pub dataset: &'a Dataset,
    pub schema: &'a BatchSchema,
    pub threads: &'a LoaderThreads,
    pub rank: usize,
    pub world_size: usize,
    pub cancel: &'a AtomicBool,
    /// The manifest's stamp when it was last checked for having been replaced.
    pub manifest_stamp: Mutex<Option<Stamp>>,
}

pub(super) struct BucketStream<'a> {
    reader: &'a GroupReader<'a>,
    division: StepDivision,
    /// For each of the bucket's steps, whether this loader yields it.
    wanted: Vec<bool>,
    windows: std::vec::IntoIter<ShuffleWindow>,
    batches: Arc<Vec<Batch>>,
    places: Vec<(u32, u32)>,
    /// How many of `places` have been handed out.
    taken: usize,
}

impl<'a> BucketStream<'a> {
    pub fn new(
        reader: &'a GroupReader<'a>,
        division: StepDivision,
        wanted: Vec<bool>,
        windows: Vec<ShuffleWindow>,
    ) -> Self {
        let windows = windows.into_iter();
        Self { reader, division, wanted, windows, batches: Arc::default(), places: Vec::new(), taken: 0 }
    }

    /// This rank's rows of a step. Every wanted step must be taken, in order.
    pub fn take(&mut self, step: u64) -> Result<StepRows> {
        let share = self.share(step);
        let count = (share.end - share.start) as usize;
        if self.places.len() - self.taken < count {
            self.release();
        }
        while self.places.len() - self.taken < count {
            let window = self.windows.next();
            self.load(&window.ok_or_else(|| Error::Internal("a bucket ran out of rows".into()))?)?;
        }
        self.taken += count;
        Ok(StepRows {
            batches: self.batches.clone(),
            places: self.places[self.taken - count..self.taken].to_vec(),
        })
    }

    /// Frees the rows that were handed out, so that two windows are never held at once.
    pub fn release(&mut self) {
        let left = ScatteredRows { batches: &self.batches, places: &self.places[self.taken..] };
        let columns = self.reader.schema.columns.iter().enumerate();
        let columns = columns.map(|(at, column)| Column::gather(column.kind, left.cells(at))).collect();
        self.places = (0..left.places.len() as u32).map(|row| (0, row)).collect();
        self.batches = Arc::new(vec![Batch { columns }]);
        self.taken = 0;
    }

    fn share(&self, step: u64) -> Range<u64> {
        self.division.share(step, self.reader.rank, self.reader.world_size)
    }

    /// The positions that this loader yields, counted from the start of the window.
    fn wanted_in(&self, window: &ShuffleWindow) -> Vec<Range<usize>> {
        let Range { start, end } = window.positions;
        let steps =
            start / self.division.step_rows..end.div_ceil(self.division.step_rows).min(self.division.steps);
        let within = |position: u64| (position.clamp(start, end) - start) as usize;
        let shares = steps.filter(|step| self.wanted[*step as usize]).map(|step| self.share(step));
        shares.map(|share| within(share.start)..within(share.end)).filter(|span| !span.is_empty()).collect()
    }

    fn load(&mut self, window: &ShuffleWindow) -> Result<()> {
        let spans = self.wanted_in(window);
        if spans.is_empty() {
            return Ok(());
        }
        let order = window.order();
        let wanted = || spans.iter().flat_map(|span| &order[span.clone()]);
        // Rows are read in the order they are stored. First each is marked, then given its place.
        let mut places: Vec<_> = window.parts.iter().map(|part| vec![None; part.group.rows]).collect();
        wanted().for_each(|&(part, row)| places[part as usize][row as usize] = Some(0));
        let mut picks: Vec<_> = window.parts.iter().map(|part| (part.group, Vec::new())).collect();
        for ((_, rows), places) in picks.iter_mut().zip(&mut places) {
            for (row, place) in (0..).zip(places).filter(|(_, place)| place.is_some()) {
                *place = Some(rows.len() as u32);
                rows.push(row);
            }
        }
        let first = self.batches.len() as u32;
        let place = |&(part, row): &(u32, u32)| Some((first + part, places[part as usize][row as usize]?));
        self.places.extend(wanted().filter_map(place));
        drop(places);
        drop(order);
        let reader = self.reader;
        let batches = reader.threads.map(&picks, |open, (group, rows)| reader.read(open, group, rows));
        // This comes first, because the shards of a dataset that was replaced look damaged.
        reader.dataset.confirm_unchanged(&mut lock(&reader.manifest_stamp))?;
        // `release` came just before, so nothing shares these and nothing is copied.
        Arc::make_mut(&mut self.batches).extend(batches?);
        Ok(())
    }
}

impl<'a> GroupReader<'a> {
    /// Reads these rows of a group. `open` is the shard that this thread read last, so that it has only one
    /// file open however many there are.
    fn read(
        &self,
        open: &mut Option<(usize, OpenShard<'a>)>,
        group: &GroupInfo,
        rows: &[u32],
    ) -> Result<Batch> {
        if self.cancel.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        if rows.is_empty() {
            return Ok(Batch { columns: Vec::new() });
        }
        let shard = match open.take().filter(|(shard, _)| *shard == group.shard) {
            Some((_, shard)) => shard,
            None => self.dataset.open_shard(&self.dataset.manifest().shards[group.shard])?,
        };
        let (_, shard) = open.insert((group.shard, shard));
        if shard.group_rows().get(group.number) != Some(&group.rows) {
            return Err(shard.fault("it changed while it was being loaded"));
        }
        shard.read(group.number, self.schema.columns.iter(), rows)
    }
}
