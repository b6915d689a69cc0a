//! The `encode` task: a scan task's segments, with their final ids, to shard files.

use std::sync::Arc;

use super::graph::Stage;
use super::merge::IDS;
use super::scan::{BLOCKS, ScanRecord};
use super::shards::RowsRecord;
use super::spool::{RawPacket, Section, SpoolReader};
use super::worker::Attempt;
use crate::account::Origin;
use crate::engine::Plan;
use crate::ids::IdMap;
use crate::pipeline::Run;
use crate::pipeline::flow::Lease;
use crate::pipeline::write::bucket_writer::Destination;
use crate::pipeline::write::sharding::{Linked, Upstream, write_shards};
use crate::{Error, Result};

struct SavedBlock {
    /// Counted from the start of the slice.
    origin: Origin,
    in_stretch: Vec<IdMap>,
    stretch_ids: Arc<Vec<IdMap>>,
    rows: RawPacket,
}

struct SavedBlocks {
    blocks: SpoolReader,
    ids: SpoolReader,
    stretch: Option<u64>,
    stretch_ids: Arc<Vec<IdMap>>,
}

impl SavedBlocks {
    fn next(&mut self) -> Result<Option<SavedBlock>> {
        let Some(place) = self.blocks.next()? else { return Ok(None) };
        let ((origin, stretch), in_stretch) =
            place.parse(|fields| Some((fields.value()?, fields.id_maps()?)))?;
        if !in_stretch.is_empty() && self.stretch.replace(stretch) != Some(stretch) {
            self.stretch_ids = Arc::new(self.ids.expect()?.parse(|fields| fields.id_maps())?);
        }
        Ok(Some(SavedBlock {
            origin,
            in_stretch,
            stretch_ids: self.stretch_ids.clone(),
            rows: self.blocks.expect()?,
        }))
    }
}

/// Turns the numbers that entries have in their stretch into their final ids.
fn final_ids(mut ids: Vec<u32>, stretch: &IdMap) -> Result<IdMap> {
    if ids.iter().max().is_some_and(|last| *last as usize >= stretch.ids.len()) {
        return Err(Error::Internal("the results of scan and merge do not match".into()));
    }
    let of_entry = |entry: &u32| &stretch.parts[*entry as usize * stretch.width..][..stretch.width];
    let parts =
        if stretch.width == 0 { Vec::new() } else { ids.iter().flat_map(of_entry).copied().collect() };
    ids.iter_mut().for_each(|id| *id = stretch.ids[*id as usize]);
    Ok(IdMap::whole(ids, parts, stretch.width))
}

impl Attempt<'_> {
    pub fn encode(&self, plan: &Plan, run: &Run) -> Result<RowsRecord> {
        let (graph, results, split) = (&self.tasks.graph, self.results, &self.split()?);
        let (scan, merge) = (graph.task(Stage::Scan, self.task.scan)?, graph.task(Stage::Merge, 0)?);
        let ScanRecord { blocks, first_row, .. } = results.record(scan)?;
        let mut ids = results
            .open(merge, IDS)?
            .section(Section { number: scan.index, of: graph.count(Stage::Scan) })?;
        if ids.expect()?.parse(|fields| fields.value::<String>())? != blocks {
            results.require(&self.task.name(), vec![merge])?;
        }
        let blocks = results.open(scan, BLOCKS)?.whole(&blocks)?;
        let mut saved = SavedBlocks { blocks, ids, stretch: None, stretch_ids: Arc::default() };
        let mut blocks = (0..).zip(std::iter::from_fn(|| saved.next().transpose()));
        let start = |mut lease: Lease| {
            let (number, block) = blocks.next()?;
            lease.grow_to(block.as_ref().map_or(0, |block| 4 * block.rows.bytes()));
            Some(((number, block), lease))
        };
        let threads = &mut run.stateless_workers();
        let link = |(number, block): (u64, Result<SavedBlock>),
                    lease: Lease,
                    (): &mut (),
                    ready: &dyn Fn(Linked)| {
            let SavedBlock { origin, in_stretch, stretch_ids, rows } = block?;
            let maps = in_stretch
                .into_iter()
                .zip(&*stretch_ids)
                .map(|(local, stretch)| final_ids(local.ids, stretch));
            ready(Linked {
                number,
                lease,
                segment: rows.parse(|fields| fields.segment())?,
                maps: maps.collect::<Result<_>>()?,
                origin,
            });
            Ok(())
        };
        let upstream = Upstream { start, link, linker: None };
        let write = |to: Destination<'_>| write_shards(plan, split, to, run, threads, upstream);
        self.write_rows(plan, split, Origin { row: first_row, ..self.start() }, run, write)
    }
}
