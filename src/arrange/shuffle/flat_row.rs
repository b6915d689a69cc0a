//! One row with all its columns, as bytes that can be sorted and saved.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::RowKey;
use crate::arrange::{RowShape, Rows, Storage};
use crate::batch::{Column, ColumnType};
use crate::{Error, Result};

/// A cell starts with the position of its kind in this list.
const KINDS: [ColumnType; 5] =
    [ColumnType::Int32, ColumnType::Int64, ColumnType::Float32, ColumnType::Text, ColumnType::Int32List];
/// What a row takes beside its cells, in a vector that doubles as it grows.
const OVERHEAD: usize = 3 * size_of::<FlatRow>();

/// Rows compare by their keys, which no two share.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FlatRow {
    pub key: RowKey,
    pub(super) bucket: u32,
    pub(super) length: u32,
    /// For each column: its kind, the size of its value, and the value in the machine's byte order.
    pub(super) cells: Vec<u8>,
}

fn cell(column: &Column, row: usize) -> &[u8] {
    match column {
        Column::Int32(values) => cast_slice(&values[row..=row]),
        Column::Int64(values) => cast_slice(&values[row..=row]),
        Column::Float32(values) => cast_slice(&values[row..=row]),
        Column::Text(texts) => texts.row(row),
        Column::Int32List(lists) => cast_slice(lists.row(row)),
    }
}

fn extend<T: Pod>(values: &mut Vec<T>, bytes: &[u8]) {
    values.extend(bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>));
}

/// The kind and the value of the first cell, and the cells after it.
fn first_cell(cells: &[u8]) -> Result<(ColumnType, &[u8], &[u8])> {
    let parse = || {
        let (kind, rest) = cells.split_first()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u64::from_ne_bytes(*size) as usize)?;
        Some((*KINDS.get(usize::from(*kind))?, value, rest))
    };
    parse().ok_or_else(damaged)
}

fn damaged() -> Error {
    Error::Data("a row was damaged on disk while it was being shuffled".into())
}

impl FlatRow {
    pub(super) fn new(key: RowKey, rows: &Rows, row: usize, shape: &RowShape) -> Self {
        let values = rows.batch.columns.iter().enumerate().map(|(at, column)| {
            let is_per_record = matches!(shape.columns.get(at), Some(Storage::RepeatedForParts));
            (column.kind(), cell(column, if is_per_record { rows.record_of_row[row] as usize } else { row }))
        });
        let mut cells = Vec::with_capacity(values.clone().map(|(_, value)| 1 + 8 + value.len()).sum());
        for (kind, value) in values {
            cells.push(KINDS.iter().take_while(|other| **other != kind).count() as u8);
            cells.extend((value.len() as u64).to_ne_bytes());
            cells.extend_from_slice(value);
        }
        Self { key, bucket: rows.bucket, length: rows.lengths[row], cells }
    }

    /// About the bytes that it occupies, with what the allocator rounds up.
    pub(super) fn memory(&self) -> usize {
        OVERHEAD + self.cells.len() + self.cells.len() / 8
    }

    /// Adds it to `rows` as a record of its own. The first row gives `rows` their columns.
    pub fn append_to(&self, rows: &mut Rows) -> Result<()> {
        let (columns, mut left, mut at) = (&mut rows.batch.columns, &self.cells[..], 0);
        while !left.is_empty() {
            let (kind, value, rest) = first_cell(left)?;
            if at == columns.len() {
                columns.push(Column::empty(kind));
            }
            match &mut columns[at] {
                Column::Int32(values) => extend(values, value),
                Column::Int64(values) => extend(values, value),
                Column::Float32(values) => extend(values, value),
                Column::Text(texts) => texts.push(value),
                Column::Int32List(lists) => {
                    extend(&mut lists.values, value);
                    lists.end_row();
                }
            }
            (left, at) = (rest, at + 1);
        }
        rows.record_of_row.push(rows.lengths.len() as u32);
        rows.lengths.push(self.length);
        Ok(())
    }

    /// Replaces the value of a column of 32-bit integers.
    pub(super) fn set_number(&mut self, column: usize, number: i32) -> Result<()> {
        let cells =
            (0..column).try_fold(&self.cells[..], |cells, _| first_cell(cells).map(|(.., rest)| rest))?;
        let (ColumnType::Int32, [_, _, _, _], rest) = first_cell(cells)? else { return Err(damaged()) };
        let end = self.cells.len() - rest.len();
        self.cells[end - size_of::<i32>()..end].copy_from_slice(&number.to_ne_bytes());
        Ok(())
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let RowKey { draw, source, row, part } = self.key;
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let heading =
            [draw, row, pair(source, part), pair(self.bucket, self.length), self.cells.len() as u64];
        out.write_all(cast_slice(&heading)).and_then(|()| out.write_all(&self.cells))
    }

    /// None at the end of the input.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut heading = [0u64; 5];
        input.read_exact(bytemuck::cast_slice_mut(&mut heading))?;
        let [draw, row, origin, lengths, size] = heading;
        // A damaged size must not be allocated.
        let mut cells = Vec::with_capacity(size.min(1 << 24) as usize);
        if input.take(size).read_to_end(&mut cells)? as u64 != size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let key = RowKey { draw, source: (origin >> 32) as u32, row, part: origin as u32 };
        Ok(Some(Self { key, bucket: (lengths >> 32) as u32, length: lengths as u32, cells }))
    }
}
