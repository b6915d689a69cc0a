//! Where a task's finished rows go: to its own shards or, under `--shuffle`, on to the `shuffle` tasks.
//!
//! Rows that are to be shuffled are saved in a section for each `shuffle` task. Each of those takes one range of
//! the rows' keys from all slices and sorts it, so their shards hold, one after another, the order of `compile`.

use serde::{Deserialize, Serialize};

use super::graph::{Stage, Task};
use super::spool::{Section, SectionWriter, SpoolReader};
use super::worker::Attempt;
use crate::Result;
use crate::account::Origin;
use crate::arrange::{FlatRow, Shuffle, Shuffling};
use crate::engine::Plan;
use crate::error::AtPath;
use crate::pipeline::Run;
use crate::pipeline::job::codec;
use crate::pipeline::splits::Split;
use crate::pipeline::write::bucket_writer::{Destination, WrittenShards};
use crate::pipeline::write::sharding::write_sorted;

const UNSHUFFLED: &str = "rows";

/// The result of `encode` and `shuffle`, and a part of that of a direct `scan`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RowsRecord {
    pub written: WrittenShards,
    pub unshuffled: Option<UnshuffledRows>,
}

/// The rows that were saved for the `shuffle` tasks.
#[derive(Serialize, Deserialize)]
pub(super) struct UnshuffledRows {
    digest: String,
    /// How many ranges of keys they were divided into.
    ranges: usize,
}

impl Attempt<'_> {
    /// Gives `write` the destination of the slice's rows, whose sources and numbers count from `start`.
    pub fn write_rows(
        &self,
        plan: &Plan,
        split: &Split,
        start: Origin,
        run: &Run,
        write: impl FnOnce(Destination<'_>) -> Result<WrittenShards>,
    ) -> Result<RowsRecord> {
        let shuffle = run.shuffle(plan, &split.name, self.folder);
        let shuffling = shuffle.as_ref().map_or(Shuffling::Off, Shuffling::Into);
        let written = self.with_destination(plan, split, start, shuffling, write)?;
        Ok(RowsRecord {
            written,
            unshuffled: shuffle.map(|shuffle| self.save_by_range(&shuffle)).transpose()?,
        })
    }

    fn with_destination(
        &self,
        plan: &Plan,
        split: &Split,
        start: Origin,
        shuffling: Shuffling<'_>,
        write: impl FnOnce(Destination<'_>) -> Result<WrittenShards>,
    ) -> Result<WrittenShards> {
        write(Destination {
            root: self.folder,
            layout: self.options.layout,
            codec: &codec(plan)?,
            split: &split.name,
            prefix: &self.task.shard_prefix,
            shard_size: plan.recipe.output.shard_size.0,
            start,
            shuffling,
            hand_over: &|_| Ok(()),
        })
    }

    fn save_by_range(&self, shuffle: &Shuffle) -> Result<UnshuffledRows> {
        let (path, ranges) = (self.folder.join(UNSHUFFLED), self.tasks.graph.count(Stage::Shuffle));
        let (mut file, mut rows) = (SectionWriter::create(path.clone())?, shuffle.sorted()?);
        while let Some(row) = rows.next()? {
            self.options.check()?;
            let range = (u128::from(row.key.draw) * ranges as u128) >> 64;
            row.write(file.buffer(range as usize)?).at(&path)?;
        }
        Ok(UnshuffledRows { digest: file.finish(ranges)?, ranges })
    }

    /// Visits the rows in some saved bytes.
    fn read_rows(&self, mut bytes: &[u8], visit: impl Fn(FlatRow) -> Result<()>) -> Result<()> {
        while let Some(row) = FlatRow::read(&mut bytes).at(self.folder)? {
            visit(row)?;
        }
        self.options.check()
    }

    /// Visits all the rows that one task has saved.
    pub fn read_unshuffled(
        &self,
        task: &Task,
        saved: &UnshuffledRows,
        visit: impl Fn(FlatRow) -> Result<()>,
    ) -> Result<()> {
        let (file, of) = (self.results.open(task, UNSHUFFLED)?, saved.ranges);
        let mut packets =
            (0..of).flat_map(|number| SpoolReader::packets(file.section(Section { number, of })));
        packets.try_for_each(|packet| self.read_rows(&packet?.into_bytes()?, &visit))
    }

    /// The `shuffle` task.
    pub fn shuffle(&self, plan: &Plan, run: &Run) -> Result<RowsRecord> {
        let (graph, split) = (&self.tasks.graph, &self.split()?);
        let Some(shuffle) = &run.shuffle(plan, &split.name, self.folder) else {
            return Err(crate::Error::Internal(
                "a shuffle task was planned for rows that are not shuffled".into(),
            ));
        };
        let training = &graph.emitters()?[..graph.summary.training_slices];
        let range = Section { number: self.task.index, of: graph.count(Stage::Shuffle) };
        self.results
            .gather(training, UNSHUFFLED, range, |bytes| self.read_rows(bytes, |row| shuffle.add(row)))?;
        let write = |to: Destination<'_>| write_sorted(plan, split, to, run);
        let written =
            self.with_destination(plan, split, Origin::default(), Shuffling::Through(shuffle), write)?;
        Ok(RowsRecord { written, unshuffled: None })
    }
}
