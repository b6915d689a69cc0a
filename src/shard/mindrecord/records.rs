//! Rows as MindRecord's blob and raw records.

use std::io;

use bytes::Bytes;
use rmp::encode as msgpack;

use super::header::{FieldType, Schema};
use super::{HEADER_SIZE, PAGE_SIZE, PREFIX, ints};
use crate::batch::{Batch, BatchSlice, Column, ColumnSpec, ColumnType, Ragged};
use crate::error::{Error, Result};
use crate::recipe::columns::{LENGTH, PART, SOURCE};

/// What MindSpore stores for a row with no arrays, and for one with no scalars.
const NO_ARRAYS: [u8; 4] = [0; 4];
const NO_SCALARS: &[u8] = b"\x81\xa2id\0";

/// Leaves most of the header to the list of pages.
const MAX_SCHEMA_BYTES: usize = HEADER_SIZE / 4;

/// MindSpore allows 100 index fields.
const MAX_INDEX_FIELDS: usize = 64;

/// The columns of a set of files.
pub(super) struct RecordSchema {
    pub(super) columns: Vec<ColumnSpec>,
    /// Positions in `columns`, in the order of their names, as records hold them.
    arrays: Vec<usize>,
    scalars: Vec<usize>,
    /// The labels and features that are whole numbers. `PKSampler` finds a class's rows by these.
    indexed: Vec<usize>,
}

/// Each row's two records, with their length prefixes.
#[derive(Default)]
pub(super) struct EncodedRecords {
    pub(super) blobs: Bytes,
    /// Where each row's blob record ends.
    pub(super) blob_ends: Vec<usize>,
    pub(super) raws: Ragged<u8>,
    /// The values of the index fields, row after row.
    pub(super) index_values: Vec<i32>,
}

impl EncodedRecords {
    pub fn bytes(&self) -> usize {
        self.blobs.len() + self.raws.values.len()
    }
}

impl RecordSchema {
    pub fn new(columns: &[ColumnSpec]) -> Result<Self> {
        let is_legal = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if let Some(ColumnSpec { name, .. }) = columns.iter().find(|column| !is_legal(&column.name)) {
            return Err(Error::usage(format!(
                "MindRecord cannot hold a column named {name:?}: its names are ASCII letters, digits and _; \
                 rename the column or use --format parquet"
            )));
        }
        let mut by_name: Vec<usize> = (0..columns.len()).collect();
        by_name.sort_by_key(|&column| &columns[column].name);
        let (arrays, scalars) =
            by_name.iter().partition(|&&column| columns[column].kind == ColumnType::Int32List);
        // MindSpore puts a field's name into its queries without quotes, so it cannot start with a digit.
        let is_indexed = |ColumnSpec { name, kind }: &ColumnSpec| {
            *kind == ColumnType::Int32
                && ![LENGTH, SOURCE, PART].contains(&name.as_str())
                && !name.starts_with(|letter: char| letter.is_ascii_digit())
        };
        let indexed =
            (0..columns.len()).filter(|at| is_indexed(&columns[*at])).take(MAX_INDEX_FIELDS).collect();
        let schema = Self { columns: columns.to_vec(), arrays, scalars, indexed };
        if schema.schema_bytes() > MAX_SCHEMA_BYTES {
            return Err(Error::usage(format!(
                "the names of these {} columns do not fit a MindRecord header; use --format parquet",
                columns.len()
            )));
        }
        Ok(schema)
    }

    pub(super) fn to_header(&self, description: &str) -> Schema {
        Schema {
            blob_fields: self.arrays.iter().map(|&column| self.columns[column].name.clone()).collect(),
            desc: description.to_owned(),
            schema: self
                .columns
                .iter()
                .map(|column| (column.name.clone(), FieldType::of(column.kind)))
                .collect(),
        }
    }

    pub(super) fn index_fields(&self) -> impl ExactSizeIterator<Item = &str> {
        self.indexed.iter().map(|&column| self.columns[column].name.as_str())
    }

    /// At most how much of the header the columns take. It names each up to three times.
    pub(super) fn schema_bytes(&self) -> usize {
        self.columns.iter().map(|column| 3 * column.name.len() + 40).sum::<usize>() + 40 * self.indexed.len()
    }

    pub fn encode_records(&self, rows: &[BatchSlice]) -> Result<EncodedRecords> {
        let (mut records, mut blobs) = (EncodedRecords::default(), Ragged::default());
        let arrays_of = |slice: &BatchSlice| -> usize {
            let positions = self.arrays(&slice.batch).map(|lists| lists.span(slice.rows.clone()).len());
            positions.map(ints::packed_bound).sum()
        };
        blobs.values.reserve(rows.iter().map(arrays_of).sum());
        for BatchSlice { batch, rows } in rows {
            for row in rows.clone() {
                let blob = put_record(&mut blobs, |out| {
                    self.put_arrays(batch, row, out);
                    Ok(())
                })?;
                let raw = put_record(&mut records.raws, |out| self.put_scalars(batch, row, out))?;
                records.index_values.extend(self.indexed.iter().filter_map(|&at| match &batch.columns[at] {
                    Column::Int32(values) => Some(values[row]),
                    _ => None,
                }));
                if blob > PAGE_SIZE {
                    return Err(self.too_long(
                        batch,
                        row,
                        blob,
                        "ids",
                        "shorten rows with --max-tokens or --buckets",
                    ));
                }
                if raw > PAGE_SIZE {
                    return Err(self.too_long(
                        batch,
                        row,
                        raw,
                        "text",
                        "leave the long column out of --keep",
                    ));
                }
            }
        }
        Ok(EncodedRecords { blobs: blobs.values.into(), blob_ends: blobs.ends, ..records })
    }

    fn arrays<'a>(&'a self, batch: &'a Batch) -> impl Iterator<Item = &'a Ragged<i32>> {
        self.arrays.iter().filter_map(|&column| match &batch.columns[column] {
            Column::Int32List(lists) => Some(lists),
            _ => None,
        })
    }

    fn put_arrays(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        if self.arrays.is_empty() {
            out.extend_from_slice(&NO_ARRAYS);
        }
        let prefix = if self.arrays.len() > 1 { PREFIX } else { 0 };
        for values in self.arrays(batch).map(|lists| lists.row(row)) {
            let start = out.len();
            out.resize(start + prefix + ints::packed_bound(values.len()), 0);
            let (length, packed) = out[start..].split_at_mut(prefix);
            let used = ints::pack(values, packed);
            length.copy_from_slice(&(used as u64).to_be_bytes()[..prefix]);
            out.truncate(start + prefix + used);
        }
    }

    fn put_scalars(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) -> io::Result<()> {
        if self.scalars.is_empty() {
            out.extend_from_slice(NO_SCALARS);
            return Ok(());
        }
        msgpack::write_map_len(out, self.scalars.len() as u32)?;
        for &column in &self.scalars {
            msgpack::write_str(out, &self.columns[column].name)?;
            match &batch.columns[column] {
                Column::Int32(values) => _ = msgpack::write_sint(out, values[row].into())?,
                Column::Int64(values) => _ = msgpack::write_sint(out, values[row])?,
                Column::Float32(values) => msgpack::write_f32(out, values[row])?,
                Column::Text(texts) => {
                    msgpack::write_str_len(out, texts.row(row).len() as u32)?;
                    out.extend_from_slice(texts.row(row));
                }
                Column::Int32List(_) => {}
            }
        }
        Ok(())
    }

    fn too_long(&self, batch: &Batch, row: usize, bytes: usize, content: &str, remedy: &str) -> Error {
        let named =
            |name| self.columns.iter().position(|column| column.name == name).map(|at| &batch.columns[at]);
        let which = match (named("source"), named("row")) {
            (Some(Column::Int32(sources)), Some(Column::Int64(rows))) => {
                format!("row {} of source {} (both counted from 0)", rows[row], sources[row])
            }
            _ => "a row".into(),
        };
        Error::Data(format!(
            "{which} has {bytes} bytes of {content}, and a MindRecord page holds {PAGE_SIZE}; \
             {remedy}, or use --format parquet"
        ))
    }
}

/// Returns the size of the record, prefix included.
fn put_record(
    records: &mut Ragged<u8>,
    put_payload: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
) -> Result<usize> {
    let start = records.values.len();
    records.values.extend_from_slice(&[0; PREFIX]);
    put_payload(&mut records.values).map_err(|error| Error::Internal(error.to_string()))?;
    let size = records.values.len() - start;
    records.values[start..start + PREFIX].copy_from_slice(&((size - PREFIX) as u64).to_le_bytes());
    records.end_row();
    Ok(size)
}
