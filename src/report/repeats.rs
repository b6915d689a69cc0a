//! Duplicates and leaks among the rows of any dataset. Shards hold no text, so records are compared by their ids.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::dataset::rows::{RowQuery, StoredValue};
use crate::select::{Sighting, Sorter, TRAINING, exact_key};
use crate::shard::ColumnRole;
use crate::{Dataset, Result};

/// Past this, a report's sort spills to the system's temporary folder.
const SORT_MEMORY: usize = 128 << 20;

#[derive(Default, Serialize)]
pub(super) struct RepeatCounts {
    /// Training records that have the ids of an earlier one.
    pub duplicates: u64,
    /// Those of them whose label is not the first one's.
    pub with_other_label: u64,
    /// For each other split, its records that have the ids of a training record.
    pub in_training: BTreeMap<String, u64>,
}

impl RepeatCounts {
    pub fn take(dataset: &Dataset) -> Result<Self> {
        let (splits, mut counts) = (dataset.splits(), Self::default());
        let mut sightings = sorter();
        for (number, split) in (0..).zip(&splits) {
            sight(dataset, (number, split), &mut sightings)?;
        }
        // Of one key: the records of each other split, which come first, and the first training record.
        let (mut key, mut elsewhere, mut first) = (None, BTreeMap::<u32, u64>::new(), None::<Sighting>);
        sightings.for_each(|entry| {
            let seen = Sighting::unpack(entry);
            if key.replace(seen.key) != Some(seen.key) {
                (elsewhere, first) = (BTreeMap::new(), None);
            }
            if seen.split != TRAINING {
                *elsewhere.entry(seen.split).or_default() += 1;
            } else if let Some(first) = first {
                counts.duplicates += 1;
                counts.with_other_label += u64::from(first.labels != seen.labels);
            } else {
                first = Some(seen);
                for (split, records) in &elsewhere {
                    *counts.in_training.entry(splits[*split as usize].to_owned()).or_default() += records;
                }
            }
            Ok(())
        })?;
        Ok(counts)
    }
}

/// Gives `sightings` a key for each record of a split, which covers all the rows that it became.
fn sight(dataset: &Dataset, (number, split): (u32, &str), sightings: &mut Sorter) -> Result<()> {
    let manifest = dataset.manifest();
    let mut columns: Vec<_> =
        manifest.recipe.text_fields().filter_map(|it| manifest.column(&it.name)).collect();
    let texts = columns.len();
    // Equal pieces of a packed dataset need not come from equal documents.
    if texts == 0 || manifest.recipe.is_packed() {
        return Ok(());
    }
    columns.extend(
        manifest.columns.iter().filter(|it| matches!(it.role, ColumnRole::Label | ColumnRole::MultiLabel)),
    );
    // A shuffle scatters the rows of a record, so they are sorted by record first.
    let (mut parts, mut rows) = (sorter(), 0);
    RowQuery { dataset, split, bucket: None, columns: &columns, filter: &|_| true }.for_each(|row| {
        let (mut key, mut labels) = (u128::from(row.part), 0);
        for column in 0..columns.len() {
            let mut add = |bytes: &[u8]| {
                if column < texts {
                    key = exact_key(bytes, &[key as u64, (key >> 64) as u64]);
                } else {
                    labels = xxh3_64_with_seed(bytes, labels) & u64::from(u32::MAX);
                }
            };
            match row.get(column) {
                StoredValue::List(ids) => add(bytemuck::cast_slice(ids)),
                StoredValue::Int(id) => add(&id.to_le_bytes()),
                StoredValue::Float(real) => add(&real.to_le_bytes()),
                StoredValue::Text(text) => add(text),
            }
        }
        let (source, record) = row.record.map_or((0, rows), |it| (it.source as u64, it.row as u64));
        rows += 1;
        parts.push([source << 32 | labels, record, (key >> 64) as u64, key as u64]).map(ControlFlow::Continue)
    })?;
    let mut open = None::<Sighting>;
    parts.for_each(|[lead, row, high, low]| {
        let (source, key) = ((lead >> 32) as u32, u128::from(high) << 64 | u128::from(low));
        if let Some(seen) = open.as_mut().filter(|seen| (seen.source, seen.row) == (source, row)) {
            seen.key = seen.key.wrapping_add(key);
            return Ok(());
        }
        let whole = open.replace(Sighting { key, split: number, source, row, labels: lead as u32 });
        whole.map_or(Ok(()), |seen| sightings.push(seen.pack()))
    })?;
    open.map_or(Ok(()), |seen| sightings.push(seen.pack()))
}

pub(super) fn sorter() -> Sorter {
    Sorter::new(SORT_MEMORY, &std::env::temp_dir(), &Default::default())
}
