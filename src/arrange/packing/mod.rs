//! Packing: several documents in each row of a fixed length.
//!
//! A *piece* is a document, or a run of its tokens. The pieces of a document are stored in their order, so a
//! reader joins them again by their source and row alone.

mod best_fit;
mod packed_rows;

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use best_fit::best_fit;
pub(super) use packed_rows::PackedRows;
use packed_rows::Piece;

use super::bucketing::{POSITION_BYTES, group_positions};
use super::row_group::GroupRows;
use super::{Arrangement, PendingRowGroup, RowShape, Rows};
use crate::Result;
use crate::recipe::Packing;
use crate::shard::ColumnRole;

/// The lists that a packed row has in place of `source` and `row`, each with a value for each piece.
pub(crate) const PIECE_COLUMNS: [(&str, ColumnRole); 3] = [
    ("seq_lengths", ColumnRole::SequenceLengths),
    ("seq_sources", ColumnRole::SequenceSources),
    ("seq_rows", ColumnRole::SequenceRows),
];

/// Best fit leaves about one row of each window empty, so a window holds many rows: 2,048 of 1,024 ids.
const WINDOW_POSITIONS: usize = 1 << 21;
/// A window grows to hold this many long rows, up to `MAX_WINDOW_POSITIONS`.
const WINDOW_ROWS: usize = 128;
const MAX_WINDOW_POSITIONS: usize = 1 << 25;
/// What a waiting piece takes beside its ids.
const PIECE_POSITIONS: usize = 16;

/// What packing needs to know of a job.
#[derive(Clone, Copy)]
pub(crate) struct PackShape {
    pub length: u32,
    pub method: Packing,
    /// Where `source` and `row` are among the columns of [`Rows`].
    pub source: usize,
    pub row: usize,
}

impl PackShape {
    fn window_positions(self) -> usize {
        match self.method {
            Packing::BestFit => {
                (self.length as usize * WINDOW_ROWS).clamp(WINDOW_POSITIONS, MAX_WINDOW_POSITIONS)
            }
            Packing::Concat => self.length as usize,
        }
    }
}

pub(crate) struct Packer {
    shape: PackShape,
    window_positions: usize,
    /// The pieces that have no row yet, in input order, and their size. In `concat` that is their ids alone.
    window: Vec<Piece>,
    waiting: usize,
    /// The size of a stored row without its pieces' lists, and of a row group.
    row_positions: usize,
    group_positions: usize,
    open: PackedRows,
    complete: VecDeque<PendingRowGroup>,
}

impl Packer {
    pub fn new(rows: &RowShape, shape: PackShape, shard_size: u64) -> Self {
        Self {
            shape,
            window_positions: shape.window_positions(),
            window: Vec::new(),
            waiting: 0,
            row_positions: shape.length as usize * rows.padded_columns().count(),
            group_positions: group_positions(1, shard_size),
            open: PackedRows::new(shape),
            complete: VecDeque::new(),
        }
    }

    /// The most bytes that it holds back: a window that is being written, and the start of the next.
    pub fn memory(rows: &RowShape) -> usize {
        let window = rows.packing.map_or(0, PackShape::window_positions);
        window * rows.padded_columns().count() * POSITION_BYTES * 3 / 2
    }

    /// Gives every piece of the window a row.
    fn close_window(&mut self) {
        let pieces = take(&mut self.window);
        self.waiting = 0;
        if self.shape.method == Packing::Concat {
            return self.add_row(pieces);
        }
        let lengths: Vec<u32> = pieces.iter().map(|piece| piece.length).collect();
        let row_of = best_fit(&lengths, self.shape.length);
        // A row stands where its longest piece came in, so that rows are not sorted by what they hold. With
        // the end of a cut document it stands no earlier than that, which keeps the document's pieces in order.
        let rows = row_of.iter().max().map_or(0, |last| *last as usize + 1);
        let (mut longest, mut place, mut members) = (vec![0; rows], vec![0; rows], vec![Vec::new(); rows]);
        for (at, (piece, row)) in pieces.into_iter().zip(row_of).enumerate() {
            let row = row as usize;
            if piece.length > longest[row] || piece.start > 0 {
                place[row] = at;
            }
            longest[row] = longest[row].max(piece.length);
            members[row].push(piece);
        }
        let mut placed: Vec<_> = place.into_iter().zip(members).collect();
        placed.sort_unstable_by_key(|(place, _)| *place);
        placed.into_iter().for_each(|(_, pieces)| self.add_row(pieces));
    }

    fn add_row(&mut self, pieces: Vec<Piece>) {
        if pieces.is_empty() {
            return;
        }
        self.open.push(pieces);
        if self.open.rows() * self.row_positions + self.open.pieces() * PIECE_COLUMNS.len()
            >= self.group_positions
        {
            self.close_group();
        }
    }

    fn close_group(&mut self) {
        let rows = std::mem::replace(&mut self.open, PackedRows::new(self.shape));
        if rows.rows() > 0 {
            self.complete
                .push_back(PendingRowGroup { bucket: self.shape.length, rows: GroupRows::Packed(rows) });
        }
    }
}

impl Arrangement for Packer {
    fn push(&mut self, rows: Rows) -> Result<()> {
        let documents = Arc::new(rows);
        for (document, &whole) in (0..).zip(&documents.lengths) {
            let mut start = 0;
            while start < whole {
                let (room, overhead) = match self.shape.method {
                    Packing::BestFit => (self.shape.length, PIECE_POSITIONS),
                    Packing::Concat => (self.shape.length - self.waiting as u32, 0),
                };
                let length = room.min(whole - start);
                self.window.push(Piece { documents: documents.clone(), document, start, length });
                start += length;
                self.waiting += length as usize + overhead;
                if self.waiting >= self.window_positions {
                    self.close_window();
                }
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.close_window();
        self.close_group();
        Ok(())
    }

    fn next_group(&mut self) -> Result<Option<PendingRowGroup>> {
        Ok(self.complete.pop_front())
    }
}

#[cfg(test)]
mod tests;
