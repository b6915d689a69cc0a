//! The `merge` task: the job of `compile`, run over accounts instead of input.
//!
//! It gives final ids to the tables of every scan task, counts the rows, and writes the dataset's `_meta` folder.
//! Direct tasks have no tables, and leave it one summary each, with the records that they have dropped.

use serde::{Deserialize, Serialize};

use super::divide::DivideRecord;
use super::graph::{Stage, Task};
use super::scan::{ACCOUNTS, ScanRecord};
use super::spool::SpoolWriter;
use super::worker::{Attempt, Worker};
use crate::account::Origin;
use crate::dataset::manifest::{Manifest, SourceRecord};
use crate::engine::{Plan, Segment};
use crate::error::AtPath;
use crate::ordered::OrderedChannel;
use crate::pipeline::Run;
use crate::pipeline::budget::Demand;
use crate::pipeline::counting::Censuses;
use crate::pipeline::flow::Lease;
use crate::pipeline::job::{Corpus, Job};
use crate::pipeline::packet::Packet;
use crate::pipeline::splits::Split;
use crate::pipeline::stream::passes::Linking;
use crate::pipeline::tables::{linker, locate_vectors};
use crate::pipeline::watched::locate;
use crate::pipeline::write::bucket_writer::WrittenShards;
use crate::pipeline::write::meta::list_ledger_files;
use crate::{Dataset, Result};

/// For `encode`, a section for each scan task: the digest of its blocks, then the final ids of each stretch.
pub(super) const IDS: &str = "ids";

/// The result of `merge`.
#[derive(Serialize, Deserialize)]
pub(super) struct MergeRecord {
    /// It still lacks the shards, and the figures of their rows.
    pub manifest: Manifest,
    /// The digest of the file of ids, unless tasks are direct.
    ids: Option<String>,
}

struct SavedAccounts<'a> {
    attempt: Attempt<'a>,
    splits: &'a [Split],
    run: &'a Run,
    scans: &'a [&'a Task],
    /// What each scan task returned.
    records: &'a [ScanRecord],
    ids: Option<SpoolWriter>,
}

impl SavedAccounts<'_> {
    /// Gives a split's accounts to `prepare` on any thread, then to `consume` in order.
    fn read<T: Send>(
        &self,
        split: &Split,
        prepare: impl Fn(u64, &Segment) -> Result<T> + Sync,
        consume: impl FnMut(&Task, Origin, Segment, T) -> Result<()> + Send,
    ) -> Result<()> {
        let (results, records) = (self.attempt.results, self.records);
        let scans: Vec<&Task> =
            self.scans.iter().copied().filter(|scan| self.splits[scan.split].name == split.name).collect();
        let packets = results
            .packets(&scans, |scan| results.open(scan, ACCOUNTS)?.whole(&records[scan.index].accounts));
        let (mut packets, ordered) = ((0..).zip(packets), OrderedChannel::new(consume));
        let start = |mut lease: Lease| {
            let (number, (scan, packet)) = packets.next()?;
            // Parsing a table and looking it up takes about this much.
            lease.grow_to(packet.as_ref().map_or(0, |packet| 4 * packet.bytes()));
            Some((number, scan, packet, lease))
        };
        self.run.flow(&mut self.run.stateless_workers(), start, |(number, scan, packet, lease), (), _| {
            let (origin, segment) = packet?.parse(|fields| Some((fields.value()?, fields.segment()?)))?;
            let prepared = prepare(number, &segment)?;
            ordered.send(number, (scan, origin, segment, prepared, lease), |consume, _, item| {
                let (scan, origin, segment, prepared, _lease) = item;
                consume(scan, origin, segment, prepared)
            })
        })
    }
}

impl Corpus for SavedAccounts<'_> {
    fn count(&mut self, split: &Split, censuses: &Censuses) -> Result<bool> {
        let look_up = |number, segment: &Segment| Ok((number, censuses.look_up(segment)));
        self.read(split, look_up, |_, _, segment, (number, mut maps)| {
            censuses.admit(&segment, &mut maps)?;
            censuses.count(number, &segment, &maps)
        })?;
        Ok(false)
    }

    fn write(&mut self, linking: &mut Linking<'_>) -> Result<WrittenShards> {
        let (graph, records, split, linker) =
            (&self.attempt.tasks.graph, self.records, linking.split, linking.linker);
        let (mut ids, mut last_scan) = (self.ids.take(), None);
        let look_up = |_, segment: &Segment| Ok(linker.look_up(segment, split.is_training));
        self.read(split, look_up, |scan, within, segment, mut maps| {
            let (slice, record) = (graph.slice(scan)?, &records[scan.index]);
            let origin =
                within.counted_from(Origin { source: slice.first_source, row: record.first_row, line: 0 });
            linking.link(&segment, &mut maps, origin, &slice.sources[within.source].file.path)?;
            linker.count(&segment, &maps, split.is_training);
            let Some(ids) = &mut ids else { return Ok(()) };
            if last_scan.replace(scan.index) != Some(scan.index) {
                ids.move_to_section(scan.index).and_then(|()| ids.write_value(&record.blocks))?;
            }
            let mut packet = Packet::default();
            maps.iter().for_each(|map| packet.id_map(map));
            if maps.is_empty() { Ok(()) } else { ids.write(&packet.seal()) }
        })?;
        self.ids = ids;
        Ok(WrittenShards::default())
    }

    fn finish(&mut self) -> Result<Vec<SourceRecord>> {
        let Attempt { tasks, results, .. } = self.attempt;
        let divided =
            |divide: &Task| Ok((divide.slice, vec![results.record::<DivideRecord>(divide)?.source]));
        let mut by_slice = results.map(&tasks.graph.tasks(Stage::Divide)?, divided)?;
        let whole = self.scans.iter().zip(self.records).filter(|(scan, _)| scan.divider.is_none());
        by_slice.extend(whole.map(|(scan, record)| (scan.slice, record.sources.clone())));
        by_slice.sort_by_key(|(slice, _)| *slice);
        // A holdout scans the training split's slices again.
        by_slice.dedup_by_key(|(slice, _)| *slice);
        Ok(by_slice.into_iter().flat_map(|(_, sources)| sources).collect())
    }
}

impl Worker<'_> {
    pub fn merge(&mut self, attempt: Attempt<'_>) -> Result<MergeRecord> {
        self.release_threads();
        let Attempt { tasks, results, folder, options, .. } = attempt;
        let (schedule, notes, splits) = (&tasks.schedule, tasks.graph.notes()?, &results.splits()?);
        let mut recipe = schedule.recipe.clone();
        recipe.inputs.splits = notes.patterns;
        let plan = &Plan::new(recipe, self.plan()?.tokenizers.clone())?;
        let reuse = plan.recipe.reuse.as_ref();
        let base = reuse.map(|reuse| Dataset::open(locate(&schedule.folder, &reuse.dataset))).transpose()?;
        let (linker, scratch) = (linker(plan, base.as_ref())?, tempfile::tempdir_in(folder).at(folder)?);
        // Nothing is tokenized or shuffled here, but each thread parses and looks up a stretch's tables.
        let fixed_block = Some(schedule.thresholds.block_bytes);
        let demand = Demand { per_thread: 0, fixed_block, shuffles: false, ..Demand::of(plan) };
        let run = &Run::start(options, demand.with_tables(linker.memory()))?;
        let vectors = options.monitor(|monitor| locate_vectors(plan, &schedule.folder, monitor))?;
        let job = Job { plan, run, linker, vectors, root: folder, scratch: scratch.path() };

        let scans = &tasks.graph.tasks(Stage::Scan)?;
        // Only `link` needs the lists of shards.
        let without_shards =
            |scan: &Task| Ok(ScanRecord { rows: Default::default(), ..results.record(scan)? });
        let records = &results.map(scans, without_shards)?;
        let ids = (!tasks.is_direct()).then(|| SpoolWriter::create(folder.join(IDS))).transpose()?;
        let mut accounts = SavedAccounts { attempt, splits, run, scans, records, ids };
        let mut manifest = job.run(&mut accounts, splits, notes.remarks)?;
        list_ledger_files(folder, options.layout, &mut manifest)?;
        run.review_memory(self.peak_memory())?;
        options.refuse_if_strict(&manifest.warnings)?;
        Ok(MergeRecord { manifest, ids: accounts.ids.map(SpoolWriter::finish).transpose()? })
    }
}
