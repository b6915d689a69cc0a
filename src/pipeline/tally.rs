//! The figures of one split: its blocks' summaries, and how its vocabularies served it.

use std::cmp::Reverse;

use crate::account::{DropCode, StoredRows, Summary};
use crate::dataset::manifest::{SplitRecord, VocabularyUse};
use crate::engine::{Growth, Linker, Segment, Table};
use crate::ids::{Entries, IdMap, RESERVED, Words};

/// Taking the first so many, not the commonest so far, keeps the result independent of block size.
const UNKNOWN_TRACKED: usize = 100_000;
const UNKNOWN_BYTES: usize = 100;

#[derive(Default)]
struct TableTally {
    used: VocabularyUse,
    unknown: Words,
    counts: Vec<u64>,
}

impl TableTally {
    fn add(&mut self, table: &Table, entries: &Entries, map: &IdMap) {
        let counts = entries.counts();
        self.used.ids += counts.iter().map(|count| u64::from(*count)).sum::<u64>();
        if table.known.is_some() {
            let added = map.ids.iter().zip(counts).filter(|(id, _)| **id as usize >= table.vectors_from);
            self.used.from_vectors += added.map(|(_, count)| u64::from(*count)).sum::<u64>();
        }
        for entry in &map.missing {
            let (count, parts) = (u64::from(counts[*entry as usize]), entries.parts()[*entry as usize]);
            self.used.unknown += count;
            if parts.is_word() {
                self.add_unknown(entries.word_key(parts.last), count);
            }
        }
    }

    fn add_unknown(&mut self, key: &[u8], count: u64) {
        if key.len() > UNKNOWN_BYTES || key.first() == Some(&RESERVED) {
            return;
        }
        let has_room = self.unknown.len() < UNKNOWN_TRACKED;
        if let Some(number) = if has_room { Some(self.unknown.add(key)) } else { self.unknown.find(key) } {
            self.counts.resize(self.unknown.len(), 0);
            self.counts[number as usize] += count;
        }
    }

    fn finish(self) -> VocabularyUse {
        let mut ranked: Vec<_> =
            (0..).zip(&self.counts).map(|(number, count)| (Reverse(*count), number)).collect();
        if ranked.len() > VocabularyUse::UNKNOWN_LISTED {
            ranked.select_nth_unstable(VocabularyUse::UNKNOWN_LISTED);
            ranked.truncate(VocabularyUse::UNKNOWN_LISTED);
        }
        ranked.sort_unstable();
        let text = |number| String::from_utf8_lossy(self.unknown.key(number)).into_owned();
        let commonest_unknown = ranked.into_iter().map(|(count, number)| (text(number), count.0)).collect();
        VocabularyUse { commonest_unknown, ..self.used }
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
    pub fn new(linker: &'a Linker) -> Self {
        let tables = linker.tables.iter().map(|_| TableTally::default()).collect();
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
