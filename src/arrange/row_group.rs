//! A row group that has been chosen, and the copy that pads it.

use std::iter::repeat_n;

use super::packing::PackedRows;
use super::{Derivation, Padding, RowRun, RowShape, Rows, Storage};
use crate::Result;
use crate::account::BucketRecord;
use crate::batch::{Batch, Column, Ragged};
use crate::recipe::Pad;

/// The rows of one row group, still unpadded and shared with other groups.
pub(crate) struct PendingRowGroup {
    pub bucket: u32,
    pub(super) rows: GroupRows,
}

pub(super) enum GroupRows {
    Whole(Vec<RowRun>),
    Packed(PackedRows),
}

impl PendingRowGroup {
    /// The rows as they are stored, and their figures.
    pub fn build(self, shape: &RowShape) -> Result<(Batch, BucketRecord)> {
        let runs = match &self.rows {
            GroupRows::Whole(runs) => runs,
            GroupRows::Packed(rows) => return rows.build(shape),
        };
        let width = shape.width(self.bucket);
        let rows: Vec<(&Rows, usize)> =
            runs.iter().flat_map(|run| run.range.clone().map(|row| (&*run.rows, row))).collect();
        let column = |(at, storage): (usize, &Storage)| {
            let cells = rows.iter().map(|(rows, row)| match storage {
                Storage::RepeatedForParts => (&rows.batch.columns[at], rows.record_of_row[*row] as usize),
                Storage::AsGiven | Storage::Padded(_) => (&rows.batch.columns[at], *row),
            });
            match storage {
                Storage::Padded(padding) => Column::Int32List(pad(
                    cells.map(|(column, row)| column.list(row)),
                    width,
                    shape.pad,
                    *padding,
                )),
                _ => Column::gather(runs[0].rows.batch.columns[at].kind(), cells),
            }
        };
        let lengths = rows.iter().map(|(rows, row)| u64::from(rows.lengths[*row]));
        let figures = BucketRecord {
            bucket: self.bucket,
            rows: rows.len() as u64,
            ids: lengths.clone().sum(),
            padding: lengths.map(|length| (width as u64).saturating_sub(length)).sum(),
        };
        let mut columns: Vec<Column> = shape.columns.iter().enumerate().map(column).collect();
        for derivation in &shape.derived {
            columns.push(match derivation {
                Derivation::Mask => {
                    mask(rows.iter().map(|(rows, row)| rows.lengths[*row] as usize), width, shape.pad)
                }
                Derivation::Copy(of) => columns[*of].clone(),
            });
        }
        Ok((Batch { columns }, figures))
    }
}

fn mask(lengths: impl Iterator<Item = usize> + Clone, width: usize, side: Pad) -> Column {
    let ones = vec![1; lengths.clone().max().unwrap_or(0)];
    let padding = Padding { filler: 0, holds_positions: false };
    Column::Int32List(pad(lengths.map(|length| &ones[..length]), width, side, padding))
}

fn pad<'a>(
    rows: impl Iterator<Item = &'a [i32]> + Clone,
    width: usize,
    side: Pad,
    padding: Padding,
) -> Ragged<i32> {
    let positions = rows.clone().map(|row| row.len().max(width)).sum();
    let mut out =
        Ragged { values: Vec::with_capacity(positions), ends: Vec::with_capacity(rows.size_hint().0) };
    for row in rows {
        let lacking = width.saturating_sub(row.len());
        let before = if side == Pad::Left { lacking } else { 0 };
        out.values.extend(repeat_n(padding.filler, before));
        if padding.holds_positions {
            // A negative value marks a position that is missing.
            out.values
                .extend(row.iter().map(|place| if *place < 0 { *place } else { place + before as i32 }));
        } else {
            out.values.extend_from_slice(row);
        }
        out.values.extend(repeat_n(padding.filler, lacking - before));
        out.end_row();
    }
    out
}
