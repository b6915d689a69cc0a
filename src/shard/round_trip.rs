//! Writes rows and reads them back, for tests and fuzzers. The `parquet` crate is a second reader.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use ::parquet::file::reader::SerializedFileReader;
use ::parquet::record::Field;

use super::{FinishedShard, ShardCodec, ShardReader, digest};
use crate::batch::{Batch, BatchSlice, Column, ColumnSpec, ColumnType};
use crate::recipe::{Compression, ShardFormat};

pub(super) fn every_type() -> Vec<ColumnSpec> {
    vec![
        ColumnSpec::new("input_ids", ColumnType::Int32List),
        ColumnSpec::new("source", ColumnType::Int32),
        ColumnSpec::new("row", ColumnType::Int64),
        ColumnSpec::new("Tags", ColumnType::Int32List),
        ColumnSpec::new("score", ColumnType::Float32),
        ColumnSpec::new("text", ColumnType::Text),
    ]
}

/// Writes the batch as three groups, each of slices of `step` rows.
pub(super) fn write(codec: &ShardCodec, path: &Path, batch: &Arc<Batch>, step: usize) -> FinishedShard {
    let slice =
        |start: usize| BatchSlice { batch: batch.clone(), rows: start..batch.rows().min(start + step) };
    let slices: Vec<_> = (0..batch.rows()).step_by(step).map(slice).collect();
    let mut writer = codec.create(path).unwrap();
    writer.append(codec.encode(&[]).unwrap()).unwrap();
    for group in slices.chunks(slices.len() / 3 + 1) {
        writer.append(codec.encode(group).unwrap()).unwrap();
    }
    writer.finish().unwrap()
}

#[derive(Debug, PartialEq)]
pub(super) enum Cell {
    Int(i64),
    /// As bits, so that a NaN equals itself.
    Float(u32),
    Text(Vec<u8>),
    List(Vec<Cell>),
}

pub(super) fn cells(batch: &Batch) -> Vec<Vec<Cell>> {
    let cell = |column: &Column, row: usize| match column {
        Column::Int32(values) => Cell::Int(values[row].into()),
        Column::Int64(values) => Cell::Int(values[row]),
        Column::Float32(values) => Cell::Float(values[row].to_bits()),
        Column::Text(texts) => Cell::Text(texts.row(row).to_vec()),
        Column::Int32List(lists) => {
            Cell::List(lists.row(row).iter().map(|&id| Cell::Int(id.into())).collect())
        }
    };
    (0..batch.rows()).map(|row| batch.columns.iter().map(|column| cell(column, row)).collect()).collect()
}

pub(super) fn read_all(reader: &ShardReader) -> crate::Result<Vec<Vec<Cell>>> {
    let all: Vec<_> = (0..reader.columns().len()).collect();
    let mut rows = Vec::new();
    for (group, &count) in reader.group_rows().iter().enumerate() {
        let batch = reader.read_group(group, &all)?;
        assert!(batch.columns.iter().all(|column| column.len() == count));
        rows.extend(cells(&batch));
    }
    Ok(rows)
}

pub(super) fn read_with_parquet_crate(path: &Path) -> Vec<Vec<Cell>> {
    fn cell(field: &Field) -> Cell {
        match field {
            Field::Int(value) => Cell::Int((*value).into()),
            Field::Long(value) => Cell::Int(*value),
            Field::Float(value) => Cell::Float(value.to_bits()),
            Field::Str(text) => Cell::Text(text.clone().into()),
            Field::ListInternal(list) => Cell::List(list.elements().iter().map(cell).collect()),
            other => panic!("unexpected {other:?}"),
        }
    }
    let rows = SerializedFileReader::new(File::open(path).unwrap()).unwrap().into_iter();
    rows.map(|row| row.unwrap().get_column_iter().map(|(_, field)| cell(field)).collect()).collect()
}

pub(super) fn check_round_trip(
    path: &Path,
    (format, compression): (ShardFormat, Compression),
    columns: &[ColumnSpec],
    batch: &Arc<Batch>,
    step: usize,
) {
    let file = write(&ShardCodec::new(format, compression, columns.to_vec()).unwrap(), path, batch, step);
    assert_eq!(file.data, digest(path).unwrap());
    let reader = ShardReader::open_checked(path, format, Some(file.checksums)).unwrap();
    assert_eq!((reader.columns(), reader.group_rows()), (columns, &file.group_rows[..]));
    assert_eq!(read_all(&reader).unwrap(), cells(batch), "{format:?} {compression:?}");
    if format == ShardFormat::Parquet {
        assert_eq!(read_with_parquet_crate(path), cells(batch), "{compression:?}");
    }
}
