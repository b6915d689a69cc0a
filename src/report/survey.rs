//! What only the shards can tell: lengths, the balance of labels, and how many distinct ids are in use.
//!
//! Memory does not grow with the rows: it is a row group for each bucket, two bits for each possible id, and sorts
//! that spill to disk.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use super::rejects::{DropGroup, reasons};
use super::repeats::RepeatCounts;
use super::rows::IdNames;
use super::sources::{SourceTokens, tokens_by_source};
use crate::bucket::Lengths;
use crate::dataset::manifest::{ColumnRecord, Manifest};
use crate::dataset::rows::{RowQuery, StoredRow, StoredValue};
use crate::fields::IGNORED;
use crate::recipe::Ids;
use crate::shard::ColumnRole;
use crate::{Dataset, Result};

/// The most distinct values of a label that are counted separately.
const MOST_CLASSES: usize = 100_000;
/// Reports name this many values of a label.
pub(super) const CLASSES_SHOWN: usize = 12;
const GROWTH_POINTS: u64 = 100;

#[derive(Default, Serialize)]
pub(super) struct Survey {
    /// For each split.
    pub lengths: BTreeMap<String, Lengths>,
    pub labels: Vec<Label>,
    /// How the training split uses the ids of the column that rows are bucketed by.
    pub ids: Option<IdUse>,
    pub reasons: Vec<DropGroup>,
    pub repeats: RepeatCounts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceTokens>,
}

#[derive(Serialize)]
pub(super) struct Label {
    pub column: String,
    /// Whether a row has one value of it, rather than a list.
    pub single: bool,
    /// Whether it says something of rows, rather than of tokens or spans.
    #[serde(skip)]
    pub of_rows: bool,
    pub names: BTreeMap<i64, String>,
    pub splits: BTreeMap<String, Balance>,
}

#[derive(Default, Serialize)]
pub(super) struct Balance {
    pub counts: BTreeMap<i64, u64>,
    /// Occurrences of the values past `MOST_CLASSES`.
    pub others: u64,
    pub missing: u64,
    /// For a label that is a real number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    /// The runs of equal values, in input order.
    #[serde(skip)]
    pub runs: u64,
    #[serde(skip)]
    rows: u64,
    #[serde(skip)]
    last: Option<i64>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Spread {
    pub least: f32,
    pub greatest: f32,
    pub mean: f64,
    pub values: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum IdKind {
    Vocabulary,
    Hashed,
    Subwords,
}

#[derive(Serialize)]
pub(super) struct IdUse {
    pub column: String,
    pub kind: IdKind,
    pub possible: u64,
    pub used: u64,
    pub used_once: u64,
    /// Rows read, and the distinct ids in them.
    pub growth: Vec<(u64, u64)>,
    /// Two bits for each id: whether it was seen, and whether more than once.
    #[serde(skip)]
    seen: Vec<[u64; 2]>,
}

impl Survey {
    pub fn take(dataset: &Dataset) -> Result<Self> {
        let manifest = dataset.manifest();
        let by = manifest.columns.iter().find(|column| column.bucketed);
        let labels: Vec<_> = manifest.primary_columns().filter(|column| is_label(manifest, column)).collect();
        let mut survey = Self {
            labels: labels.iter().map(|column| Label::new(column)).collect(),
            ids: by.and_then(|column| IdUse::new(manifest, column)),
            reasons: reasons(dataset)?,
            repeats: RepeatCounts::take(dataset)?,
            sources: tokens_by_source(dataset)?,
            ..Self::default()
        };
        for (number, split) in dataset.splits().into_iter().enumerate() {
            let mut ids = survey.ids.as_mut().filter(|_| number == 0);
            // The ids are most of a shard, so they are left unread where the length is all that is needed.
            let length = manifest.column_with(ColumnRole::Length).filter(|_| ids.is_none());
            let columns: Vec<_> = labels.iter().copied().chain(length.or(by)).collect();
            let (mut lengths, mut read) = (Lengths::default(), 0);
            let mut balances: Vec<_> = labels.iter().map(|_| Balance::default()).collect();
            let rows = dataset.rows(split).unwrap_or_default();
            RowQuery { dataset, split, bucket: None, columns: &columns, filter: &|_| true }.for_each(
                |row| {
                    read += 1;
                    balances.iter_mut().enumerate().for_each(|(column, balance)| balance.add(row, column));
                    match (columns.len() > labels.len()).then(|| row.get(labels.len())) {
                        Some(StoredValue::Int(length)) => {
                            lengths.add(length.try_into().unwrap_or_default(), 1)
                        }
                        Some(StoredValue::List(list)) => {
                            lengths.add(list.len() as u32, 1);
                            ids.iter_mut().for_each(|ids| ids.add(list, read, rows));
                        }
                        _ => {}
                    }
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            survey.lengths.insert(split.to_owned(), lengths);
            for (label, balance) in survey.labels.iter_mut().zip(balances) {
                label.splits.insert(split.to_owned(), balance);
            }
        }
        for (label, column) in survey.labels.iter_mut().zip(labels) {
            let Some(names) = IdNames::of(dataset, column)? else { continue };
            let ids = label.splits.values().flat_map(|balance| balance.counts.keys());
            label.names = ids.filter_map(|id| Some((*id, names.name(*id)?))).collect();
        }
        Ok(survey)
    }
}

/// Whether the column holds a label, or a tag for each token.
fn is_label(manifest: &Manifest, column: &ColumnRecord) -> bool {
    column.ids.as_ref().is_some_and(|name| manifest.classes.contains_key(name))
        || matches!(column.role, ColumnRole::Label | ColumnRole::MultiLabel)
}

impl Label {
    fn new(column: &ColumnRecord) -> Self {
        let single = column.role == ColumnRole::Label;
        let of_rows = single || column.role == ColumnRole::MultiLabel;
        Self { column: column.name.clone(), single, of_rows, names: BTreeMap::new(), splits: BTreeMap::new() }
    }

    pub fn name(&self, id: i64) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    /// Every value that some split has, the commonest in this split first.
    pub fn commonest(&self, split: &str) -> Vec<i64> {
        let mut ids: Vec<i64> =
            self.splits.values().flat_map(|balance| balance.counts.keys()).copied().collect();
        ids.sort_unstable_by_key(|id| (std::cmp::Reverse(self.count(split, *id)), *id));
        ids.dedup();
        ids
    }

    /// Its values in order if all can be shown, and the commonest first if not.
    pub fn ranked(&self, split: &str) -> Vec<i64> {
        let mut ids = self.commonest(split);
        if ids.len() <= CLASSES_SHOWN {
            ids.sort_unstable();
        }
        ids
    }

    pub fn count(&self, split: &str, id: i64) -> u64 {
        self.splits.get(split).and_then(|balance| balance.counts.get(&id)).copied().unwrap_or_default()
    }

    /// The denominator of a value's share: the rows if each has several labels, or else all values.
    pub fn whole(&self, split: &str) -> u64 {
        let rows =
            self.splits.get(split).filter(|_| self.of_rows && !self.single).map(|balance| balance.rows);
        rows.unwrap_or_else(|| self.total(split))
    }

    pub fn total(&self, split: &str) -> u64 {
        self.splits.get(split).map_or(0, |balance| balance.counts.values().sum::<u64>() + balance.others)
    }
}

impl Balance {
    fn add(&mut self, row: &StoredRow<'_>, column: usize) {
        self.rows += 1;
        match row.get(column) {
            StoredValue::Int(id) => self.count(id),
            StoredValue::List(ids) => ids.iter().for_each(|id| self.count((*id).into())),
            StoredValue::Float(value) if value.is_finite() => {
                let it =
                    self.spread.get_or_insert(Spread { least: value, greatest: value, mean: 0.0, values: 0 });
                (it.least, it.greatest, it.values) =
                    (it.least.min(value), it.greatest.max(value), it.values + 1);
                it.mean += (f64::from(value) - it.mean) / it.values as f64;
            }
            StoredValue::Float(_) | StoredValue::Text(_) => self.missing += 1,
        }
    }

    fn count(&mut self, id: i64) {
        if id == i64::from(IGNORED) {
            self.missing += 1;
            return;
        }
        self.runs += u64::from(self.last.replace(id) != Some(id));
        if self.counts.len() < MOST_CLASSES || self.counts.contains_key(&id) {
            *self.counts.entry(id).or_default() += 1;
        } else {
            self.others += 1;
        }
    }
}

impl IdUse {
    fn new(manifest: &Manifest, column: &ColumnRecord) -> Option<Self> {
        let text = manifest.recipe.text_fields().find(|text| text.name == column.name);
        let (kind, possible) = match (text.and_then(|text| text.ids.as_ref()), &column.ids) {
            (Some(Ids::Hash(slots)), _) => (IdKind::Hashed, u64::from(*slots)),
            (_, Some(name)) => (IdKind::Vocabulary, manifest.vocabularies.get(name)?.size),
            _ => (
                IdKind::Subwords,
                manifest.tokenizers.get(manifest.recipe.tokenizer_of(&column.name)?)?.size?,
            ),
        };
        let seen = vec![[0; 2]; possible.min(i32::MAX as u64) as usize / 64 + 1];
        Some(Self {
            column: column.name.clone(),
            kind,
            possible,
            used: 0,
            used_once: 0,
            growth: vec![(0, 0)],
            seen,
        })
    }

    /// Counts the ids of row number `read` of `rows`.
    fn add(&mut self, ids: &[i32], read: u64, rows: u64) {
        for id in ids {
            let Some([seen, again]) = self.seen.get_mut(*id as u32 as usize / 64) else { continue };
            let bit = 1 << (id & 63);
            let (first, second) = (u64::from(*seen & bit == 0), u64::from(*seen & !*again & bit != 0));
            *again |= *seen & bit;
            *seen |= bit;
            self.used += first;
            self.used_once = self.used_once + first - second;
        }
        if read == rows || read.is_multiple_of(rows.div_ceil(GROWTH_POINTS)) {
            self.growth.push((read, self.used));
        }
    }

    /// How many distinct tokens and n-grams would fill this many hash slots, unless nearly all are full.
    pub fn features(&self) -> Option<u64> {
        let load = self.used as f64 / self.possible as f64;
        (load < 0.99).then(|| (-(self.possible as f64) * (-load).ln_1p()).round() as u64)
    }
}
