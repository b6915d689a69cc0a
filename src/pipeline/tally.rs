//! The figures of one split: its blocks' summaries, and how its vocabularies served it.

use std::iter::repeat_with;

use crate::account::{DropCode, StoredRows, Summary};
use crate::dataset::manifest::{SplitRecord, VocabularyUse};
use crate::engine::{Growth, Linker, Segment, Table};
use crate::ids::{Entries, IdMap, Usage};

struct TableTally {
    usage: Usage,
    from_vectors: u64,
}

impl TableTally {
    fn add(&mut self, table: &Table, entries: &Entries, map: &IdMap) {
        self.usage.add(entries, map);
        if table.known.is_some() {
            let added =
                map.ids.iter().zip(entries.counts()).filter(|(id, _)| **id as usize >= table.vectors_from);
            self.from_vectors += added.map(|(_, count)| u64::from(*count)).sum::<u64>();
        }
    }

    fn finish(self) -> VocabularyUse {
        let Self { usage, from_vectors } = self;
        let commonest_unknown = usage.commonest_unknown(VocabularyUse::UNKNOWN_LISTED);
        VocabularyUse { ids: usage.ids, unknown: usage.unknown, from_vectors, commonest_unknown }
    }
}

pub(crate) struct SplitTally<'a> {
    linker: &'a Linker,
    pub summary: Summary,
    /// All records that were read, with those that a holdout gives to another split.
    pub records: u64,
    tables: Vec<TableTally>,
}

impl<'a> SplitTally<'a> {
    /// `counted` is what each table starts from, if a census has already summed up some of the split.
    pub fn new(linker: &'a Linker, counted: Vec<Usage>) -> Self {
        let usages = counted.into_iter().chain(repeat_with(Usage::default)).take(linker.tables.len());
        let tables = usages.map(|usage| TableTally { usage, from_vectors: 0 }).collect();
        Self { linker, summary: Summary::default(), records: 0, tables }
    }

    pub fn add(&mut self, segment: &Segment, maps: &[IdMap]) {
        self.summary.merge(&segment.account.summary);
        self.records += segment.records;
        let tables = self.tables.iter_mut().zip(&self.linker.tables);
        for ((tally, table), (entries, map)) in tables.zip(segment.tables.iter().zip(maps)) {
            tally.add(table, entries, map);
        }
    }

    pub fn finish(self, edges: &[u32], stored: &StoredRows) -> SplitRecord {
        let tables =
            self.linker.tables.iter().zip(self.tables).filter(|(table, _)| table.growth != Growth::Always);
        let Summary {
            rows,
            dropped,
            dropped_details,
            label_conflicts,
            classes: _,
            mapped,
            spilled,
            chat_doubts,
            misaligned,
            cleaned,
            labels,
            lengths: _,
            class_counts,
        } = self.summary;
        SplitRecord {
            rows,
            overflowed: dropped.get(&DropCode::TooLong).copied().unwrap_or(0),
            dropped,
            dropped_details,
            label_conflicts,
            mapped,
            buckets: stored.buckets(),
            edges: edges.to_vec(),
            spilled,
            chat_doubts,
            misaligned,
            cleaned,
            vocabularies: tables.map(|(table, tally)| (table.name.clone(), tally.finish())).collect(),
            labels,
            class_counts: Some(class_counts),
        }
    }
}
