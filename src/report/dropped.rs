//! Examples of the records that were dropped, read again from the inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::{Map, Value};

use super::rejects::each_unwritten;
use super::rows::RowChoice;
use super::text::{clipped, labelled, one_line};
use crate::account::{DropCode, FILTERED_COLUMNS};
use crate::dataset::FILTERED;
use crate::pipeline::read_back;
use crate::read::{Cell, Input, Requested, Role, Wanted};
use crate::recipe::{ReadOptions, word_for};
use crate::{Dataset, Error, Result};

const SHOWN_CHARACTERS: usize = 600;

#[derive(Serialize)]
pub(super) struct InputRecord {
    pub source: i32,
    pub file: String,
    pub row: i64,
    /// None if the input cannot be read any more.
    cells: Option<Map<String, Value>>,
}

#[derive(Serialize)]
pub(crate) struct DroppedRecord {
    pub(super) code: DropCode,
    pub(super) detail: String,
    #[serde(flatten)]
    pub(super) record: InputRecord,
    /// The record that a duplicate or a leak repeats.
    pub(super) of: Option<InputRecord>,
}

impl InputRecord {
    fn new(dataset: &Dataset, source: i32, row: i64) -> Option<Self> {
        let file = dataset.manifest().sources.get(usize::try_from(source).ok()?)?.path.clone();
        Some(Self { source, file, row, cells: None })
    }

    pub fn place(&self) -> String {
        format!("{}, row {}", self.file, self.row)
    }

    fn text(&self, heading: &str) -> String {
        let cells = self.cells.iter().flatten();
        let cells = cells.map(|(column, value)| {
            (column.clone(), clipped(value.as_str().unwrap_or_default(), SHOWN_CHARACTERS))
        });
        format!("{}\n{}", one_line(heading), labelled(cells))
    }
}

impl DroppedRecord {
    pub fn text(&self) -> String {
        let heading = format!("{}: {}: {}", self.record.place(), word_for(self.code), self.detail);
        let original = self.of.as_ref().map(|of| of.text(&format!("repeats {}", of.place())));
        self.record.text(&heading) + &original.unwrap_or_default()
    }
}

/// Visits the rows of `filtered.parquet`, if the dataset has it.
pub(super) fn each_filtered(
    dataset: &Dataset,
    mut visit: impl FnMut(DroppedRecord) -> ControlFlow<()>,
) -> Result<()> {
    let name = dataset.layout().meta(FILTERED);
    if dataset.manifest().files.iter().all(|file| file.path != name) {
        return Ok(());
    }
    let path = dataset.checked(&name)?.to_string_lossy().into_owned();
    let mut input = Input::open(&path, &path, &ReadOptions::default(), &Requested::default().into())?;
    input.select(&FILTERED_COLUMNS.map(|it| Wanted {
        column: it.into(),
        required: true,
        role: Role::Other,
    }))?;
    input.for_each(|_, record| {
        let text = |index| if let Cell::Text(text) = record.cell(index) { Some(text) } else { None };
        let place =
            |index| InputRecord::new(dataset, text(index)?.parse().ok()?, text(index + 1)?.parse().ok()?);
        let parse = || {
            let (code, detail) = (text(2)?.parse().ok()?, text(3).unwrap_or_default().to_owned());
            Some(DroppedRecord { code, detail, record: place(0)?, of: place(4) })
        };
        parse().map(&mut visit).ok_or_else(|| Error::dataset(&path, "this is not a list of dropped rows"))
    })
}

impl RowChoice {
    /// The first chosen records that were dropped with this code, and notes on what could not be shown.
    pub fn dropped(&self, dataset: &Dataset, code: DropCode) -> Result<(Vec<DroppedRecord>, Vec<String>)> {
        let (sources, most, mut found) = (self.sources(dataset)?, self.limit.unwrap_or(u64::MAX), Vec::new());
        let mut consider = |it: DroppedRecord| {
            if found.len() as u64 >= most {
                return ControlFlow::Break(());
            }
            let is_chosen = (self.source.is_none() || sources.contains(&it.record.source))
                && (self.rows.is_empty() || self.rows.contains(&it.record.row));
            found.extend((it.code == code && is_chosen).then_some(it));
            ControlFlow::Continue(())
        };
        if code.filter_name().is_some() {
            each_filtered(dataset, consider)?;
        } else {
            each_unwritten(dataset, |it| {
                if let Some(record) = InputRecord::new(dataset, it.source, it.row) {
                    let _ = consider(DroppedRecord { code: it.code(), detail: it.reason, record, of: None });
                }
            })?;
        }
        let mut notes = add_cells(dataset, &mut found);
        notes.extend(found.is_empty().then(|| format!("no such row was dropped as {}", word_for(code))));
        Ok((found, notes))
    }
}

/// Reads each input once. Returns a note for each that cannot be read.
fn add_cells(dataset: &Dataset, found: &mut [DroppedRecord]) -> Vec<String> {
    let mut by_source = BTreeMap::<i32, Vec<&mut InputRecord>>::new();
    for record in found.iter_mut().flat_map(|it| [&mut it.record].into_iter().chain(&mut it.of)) {
        by_source.entry(record.source).or_default().push(record);
    }
    let mut notes = Vec::new();
    for (source, records) in by_source {
        let rows: BTreeSet<u64> = records.iter().map(|record| record.row as u64).collect();
        let (manifest, source) = (dataset.manifest(), source as usize);
        match read_back(&manifest.recipe_of_source(source), &manifest.sources[source], &rows) {
            Ok(read) => records.into_iter().for_each(|record| {
                let cells = read.get(&(record.row as u64)).cloned();
                record.cells =
                    cells.map(|it| it.into_iter().map(|(name, text)| (name, text.into())).collect());
            }),
            Err(error) => notes.push(format!("the text of some rows cannot be shown: {error}")),
        }
    }
    notes
}
