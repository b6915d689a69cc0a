//! The rows that were not written, read back from their list.

use std::io::BufReader;

use serde::{Deserialize, Serialize};

use crate::dataset::REJECTS;
use crate::engine::Outcome;
use crate::storage::Location;
use crate::{Dataset, Error, Result};

const MOST_REASONS: usize = 50;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Unwritten {
    pub source: i32,
    pub file: String,
    pub split: String,
    pub line: u64,
    pub row: i64,
    pub outcome: Outcome,
    pub reason: String,
    pub raw: String,
}

/// The rows left out for one kind of reason.
#[derive(Serialize)]
pub(super) struct Reason {
    pub rows: u64,
    pub first: Unwritten,
    #[serde(skip)]
    kind: String,
}

pub(super) fn each_unwritten(dataset: &Dataset, mut visit: impl FnMut(Unwritten)) -> Result<()> {
    let path = dataset.checked(&dataset.layout().meta(REJECTS))?;
    let list = serde_json::Deserializer::from_reader(BufReader::new(Location::of(&path)?.stream()?));
    list.into_iter().try_for_each(|row| row.map(&mut visit)).map_err(|error| Error::dataset(&path, error))
}

/// The commonest first.
pub(super) fn reasons(dataset: &Dataset) -> Result<Vec<Reason>> {
    let mut reasons: Vec<Reason> = Vec::new();
    each_unwritten(dataset, |row| {
        let kind = kind_of(&row.reason);
        match reasons.iter().position(|known| known.kind == kind && known.first.outcome == row.outcome) {
            Some(at) => reasons[at].rows += 1,
            None if reasons.len() < MOST_REASONS => reasons.push(Reason { rows: 1, first: row, kind }),
            None => {}
        }
    })?;
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.rows));
    Ok(reasons)
}

/// A reason without what differs from row to row: its numbers and whatever it quotes.
fn kind_of(reason: &str) -> String {
    let (before, quoted) = reason.split_once('"').unwrap_or((reason, ""));
    let after = quoted.rsplit('"').next().unwrap_or_default();
    before.chars().chain(after.chars()).filter(|letter| !letter.is_ascii_digit()).collect()
}
