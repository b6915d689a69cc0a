//! Packed rows that have been chosen, and the copy that joins and pads their pieces.

use std::iter::repeat_n;
use std::sync::Arc;

use super::PackShape;
use crate::account::BucketRecord;
use crate::arrange::{RowShape, Rows};
use crate::batch::{Batch, Column, Ragged};
use crate::recipe::Pad;
use crate::{Error, Result};

/// A run of a document's tokens.
#[derive(Clone)]
pub(super) struct Piece {
    pub documents: Arc<Rows>,
    pub document: u32,
    pub start: u32,
    pub length: u32,
}

impl Piece {
    /// Its share of a column that has a value for each token.
    fn values(&self, column: usize) -> &[i32] {
        let whole = self.documents.batch.columns[column].list(self.document as usize);
        &whole[self.start as usize..][..self.length as usize]
    }

    /// Its document's `source` or `row`.
    fn origin(&self, column: usize) -> Result<i32> {
        let number = match &self.documents.batch.columns[column] {
            Column::Int32(values) => Some(values[self.document as usize]),
            Column::Int64(values) => i32::try_from(values[self.document as usize]).ok(),
            _ => None,
        };
        number.ok_or_else(|| {
            Error::Data(format!("--pack takes {} records from one file at most; split the file", i32::MAX))
        })
    }
}

/// The pieces of each row of a row group.
pub(in crate::arrange) struct PackedRows {
    shape: PackShape,
    rows: Vec<Vec<Piece>>,
    pieces: usize,
}

impl PackedRows {
    pub(super) fn new(shape: PackShape) -> Self {
        Self { shape, rows: Vec::new(), pieces: 0 }
    }

    pub(super) fn push(&mut self, row: Vec<Piece>) {
        self.pieces += row.len();
        self.rows.push(row);
    }

    pub(super) fn rows(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn pieces(&self) -> usize {
        self.pieces
    }

    /// The columns that have a value for each token, then `length`, then [`super::PIECE_COLUMNS`].
    pub fn build(&self, shape: &RowShape) -> Result<(Batch, BucketRecord)> {
        let width = shape.width(self.shape.length);
        let lengths: Vec<usize> =
            self.rows.iter().map(|row| row.iter().map(|piece| piece.length as usize).sum()).collect();
        let ids: usize = lengths.iter().sum();
        let positions = ids.max(width * self.rows());
        let mut columns = Vec::new();
        for (column, padding) in shape.padded_columns() {
            let mut out =
                Ragged { values: Vec::with_capacity(positions), ends: Vec::with_capacity(self.rows()) };
            for (row, length) in self.rows.iter().zip(&lengths) {
                let lacking = width.saturating_sub(*length);
                let before = if shape.pad == Pad::Left { lacking } else { 0 };
                out.values.extend(repeat_n(padding.filler, before));
                row.iter().for_each(|piece| out.values.extend_from_slice(piece.values(column)));
                out.values.extend(repeat_n(padding.filler, lacking - before));
                out.end_row();
            }
            columns.push(Column::Int32List(out));
        }
        columns.extend([
            Column::Int32(lengths.iter().map(|length| *length as i32).collect()),
            self.for_each_piece(|piece| Ok(piece.length as i32))?,
            self.for_each_piece(|piece| piece.origin(self.shape.source))?,
            self.for_each_piece(|piece| piece.origin(self.shape.row))?,
        ]);
        let figures = BucketRecord {
            bucket: self.shape.length,
            rows: self.rows() as u64,
            ids: ids as u64,
            padding: (positions - ids) as u64,
        };
        Ok((Batch { columns }, figures))
    }

    fn for_each_piece(&self, value: impl Fn(&Piece) -> Result<i32>) -> Result<Column> {
        let mut lists =
            Ragged { values: Vec::with_capacity(self.pieces), ends: Vec::with_capacity(self.rows()) };
        for row in &self.rows {
            for piece in row {
                lists.values.push(value(piece)?);
            }
            lists.end_row();
        }
        Ok(Column::Int32List(lists))
    }
}
