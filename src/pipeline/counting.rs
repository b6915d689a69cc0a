//! The count of the training split that pruning and frequency order need, and the segments that it keeps.

use super::job::{Corpus, Job};
use super::packet::{Packet, PacketReader, unsigned};
use super::splits::Split;
use super::timings::Step;
use crate::engine::{Growth, Segment};
use crate::fields::TablePlan;
use crate::ids::{Census, IdMap, Pruner};
use crate::recipe::VocabSpec;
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

/// Counts the training split, and fills each vocabulary that is ordered or pruned by its counts.
pub(crate) fn take_census(job: &Job<'_>, corpus: &mut impl Corpus, training: &Split) -> Result<()> {
    let Job { plan, run, linker, scratch, .. } = job;
    let counted = linker.tables.iter().filter(|table| table.growth == Growth::Counts).count();
    if counted == 0 {
        return Ok(());
    }
    let census = || Census::new(run.budget.census / counted, scratch);
    let by_table = linker.tables.iter().map(|it| (it.growth == Growth::Counts).then(census)).collect();
    let can_renumber = |table: &TablePlan| {
        table.composite.is_none() && !table.vocabulary.as_ref().is_some_and(VocabSpec::extends_from_vectors)
    };
    let censuses = Censuses { by_table, can_renumber: plan.tables.iter().map(can_renumber).collect() };
    corpus.count(training, &censuses)?;
    for ((table, planned), census) in linker.tables.iter().zip(&plan.tables).zip(censuses.by_table) {
        let (Some(spec), Some(census)) = (&planned.vocabulary, census) else { continue };
        let (extending, cancel) = (plan.recipe.reuse.is_some() || plan.is_append, &*run.options.cancel);
        let pruner = Pruner { name: &table.name, spec, extending, memory: table.memory, cancel };
        let fill = || run.threads.install(|| pruner.fill(&table.vocabulary, census));
        let renumbering = run.options.timings.time(Step::Prune, fill)?;
        table.renumbering.get_or_init(|| renumbering);
    }
    Ok(())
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
                Some(map) => {
                    packet.integers(bytemuck::cast_slice(&map.ids));
                    packet.counted_words(entries);
                }
                None => packet.entries(entries),
            }
        }
        Ok(stash.keep(packet.into_bytes()).ok().map(Self))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The segment, and for each table the numbers of its entries in the census, or none at all.
    pub fn restore(self) -> Result<(Segment, Vec<Vec<u32>>)> {
        let bytes = self.0.read().map_err(|error| Error::Data(error.to_string()))?;
        let parse = |mut fields: PacketReader<'_>| {
            let (mut segment, mut numbers) = (fields.segment_without_tables()?, Vec::new());
            while !fields.0.is_empty() {
                let is_numbered: bool = fields.value()?;
                numbers.push(if is_numbered { unsigned(fields.integers()?) } else { Vec::new() });
                segment.tables.push(if is_numbered { fields.counted_words() } else { fields.table() }?);
            }
            Some((segment, numbers))
        };
        parse(PacketReader(&bytes))
            .ok_or_else(|| Error::Data("a temporary file of the run was damaged".into()))
    }
}
