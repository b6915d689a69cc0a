//! The count of the training split that pruning and frequency order need, and the segments that it keeps.

use super::job::{Corpus, Job};
use super::packet::{Packet, PacketReader};
use super::splits::Split;
use super::timings::Step;
use crate::engine::{CensusNumbers, Growth, Segment, Table};
use crate::fields::TablePlan;
use crate::ids::{Census, Entries, IdMap, Pruner, Usage};
use crate::storage::{Stash, Stashed};
use crate::{Error, Result};

/// For each table, the numbers that its census has given to a segment's entries, if it has.
pub(crate) type CensusMaps = Vec<Option<IdMap>>;

/// A census for each table that needs one. Each segment goes through `look_up`, `admit` and `count`.
pub(crate) struct Censuses {
    by_table: Vec<Option<Census>>,
    /// For each table, whether the numbers of its census are all that it needs to give a segment's entries their ids.
    can_renumber: Vec<bool>,
}

impl Censuses {
    /// On any thread.
    pub fn look_up(&self, segment: &Segment) -> CensusMaps {
        self.by_table
            .iter()
            .zip(&segment.tables)
            .map(|(census, entries)| census.as_ref()?.look_up(entries))
            .collect()
    }

    /// In input order.
    pub fn admit(&self, segment: &Segment, maps: &mut CensusMaps) -> Result<()> {
        let mut tables = self.by_table.iter().zip(&segment.tables).zip(maps);
        tables.try_for_each(|((census, entries), map)| {
            census.as_ref().map_or(Ok(()), |it| it.admit(entries, map))
        })
    }

    /// On any thread. `number` is the segment's in input order.
    pub fn count(&self, number: u64, segment: &Segment, maps: &CensusMaps) -> Result<()> {
        self.by_table.iter().zip(&segment.tables).zip(maps).try_for_each(|((census, entries), map)| {
            census.as_ref().map_or(Ok(()), |census| census.count(number, entries, map.as_ref()))
        })
    }
}

/// Counts the training split, and fills each vocabulary that is ordered or pruned by its counts. Returns, for each
/// table, how it serves the segments that were kept without their own tables.
pub(crate) fn take_census(job: &Job<'_>, corpus: &mut impl Corpus, splits: &[Split]) -> Result<Vec<Usage>> {
    let Job { plan, run, linker, scratch, .. } = job;
    let counted = linker.tables.iter().filter(|table| table.growth == Growth::Counts).count();
    if counted == 0 {
        return Ok(Vec::new());
    }
    let census = || Census::new(run.budget.census / counted, scratch);
    let by_table = linker.tables.iter().map(|it| (it.growth == Growth::Counts).then(census)).collect();
    let can_renumber = |table: &TablePlan| table.composite.is_none() && !table.extends_from_vectors();
    let censuses = Censuses { by_table, can_renumber: plan.tables.iter().map(can_renumber).collect() };
    let has_kept_segments = corpus.count(&splits[0], &censuses)?;
    let prune = |((table, planned), census): ((&Table, &TablePlan), Option<Census>)| {
        let (Some(spec), Some(census)) = (&planned.vocabulary, census) else { return Ok(Usage::default()) };
        let (extending, cancel) = (plan.recipe.reuse.is_some() || plan.is_append, &*run.options.cancel);
        let is_renumbered = has_kept_segments && can_renumber(planned);
        let is_looked_up = !is_renumbered || census.is_full() || splits.len() > 1;
        let pruner = Pruner { name: &table.name, spec, extending, memory: table.memory, cancel };
        let mut usage = Usage::default();
        if let Some(pruned) = Some(pruner.fill(&table.vocabulary, census)?).filter(|_| is_renumbered) {
            let renumbering;
            (renumbering, usage) = pruned.count_numbered_blocks(&table.vocabulary);
            table.renumbering.get_or_init(|| renumbering);
        }
        if is_looked_up {
            table.vocabulary.index_copies();
        }
        Ok(usage)
    };
    let tables = linker.tables.iter().zip(&plan.tables).zip(censuses.by_table);
    run.options.timings.time(Step::Prune, || run.threads.install(|| tables.map(prune).collect()))
}

/// A counted segment, which spares the pass that writes a second scan of its block.
pub(crate) struct KeptSegment(Stashed);

impl KeptSegment {
    /// None if the stash has no room for it.
    pub fn new(
        segment: &Segment,
        maps: &CensusMaps,
        censuses: &Censuses,
        stash: &Stash,
    ) -> Result<Option<Self>> {
        let mut packet = Packet::from(Vec::with_capacity(segment.memory()));
        packet.segment(segment)?;
        for ((entries, map), can_renumber) in segment.tables.iter().zip(maps).zip(&censuses.can_renumber) {
            let map = map.as_ref().filter(|_| *can_renumber);
            packet.value(&map.is_some())?;
            match map {
                Some(map) => packet.integers(bytemuck::cast_slice(&map.ids)),
                None => packet.entries(entries),
            }
        }
        Ok(stash.keep(packet.into_bytes()).ok().map(Self))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn restore(self) -> Result<(Segment, CensusNumbers)> {
        let bytes = self.0.read().map_err(|error| Error::Data(error.to_string()))?;
        let parse = |mut fields: PacketReader<'_>| {
            let (mut segment, mut numbers) = (fields.segment_without_tables()?, Vec::new());
            while !fields.0.is_empty() {
                let is_numbered: bool = fields.value()?;
                numbers.push(if is_numbered { Some(fields.integers()?) } else { None });
                segment.tables.push(if is_numbered { Entries::default() } else { fields.table()? });
            }
            Some((segment, numbers))
        };
        parse(PacketReader(&bytes))
            .ok_or_else(|| Error::Data("a temporary file of the run was damaged".into()))
    }
}
