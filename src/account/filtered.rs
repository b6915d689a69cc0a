//! The list of records that selecting drops. It holds none of their text.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Int32Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::Verdict;
use crate::error::AtPath;
use crate::{Error, Result};

pub(crate) const FILTERED_COLUMNS: [&str; 6] = ["source", "row", "code", "detail", "of_source", "of_row"];
const GROUP_ROWS: usize = 1 << 15;

/// Writes `filtered.parquet`. Unlike a shard it holds nulls, so it goes through the `parquet` crate's own writer.
#[derive(Default)]
pub(super) struct FilteredList {
    path: PathBuf,
    /// Made when the first group is written.
    writer: Option<ArrowWriter<File>>,
    source: Int32Builder,
    row: Int64Builder,
    code: StringBuilder,
    detail: StringBuilder,
    of_source: Int32Builder,
    of_row: Int64Builder,
}

impl FilteredList {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn record(&mut self, source: usize, row: u64, verdict: &Verdict) -> Result<()> {
        self.source.append_value(source as i32);
        self.row.append_value(row as i64);
        self.code.append_value(verdict.code.filter_name().unwrap_or_default());
        self.detail.append_value(&verdict.reason);
        self.of_source.append_option(verdict.of.map(|of| of.source as i32));
        self.of_row.append_option(verdict.of.map(|of| of.row as i64));
        if self.row.len() == GROUP_ROWS { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let arrays: [ArrayRef; 6] = [
            Arc::new(self.source.finish()),
            Arc::new(self.row.finish()),
            Arc::new(self.code.finish()),
            Arc::new(self.detail.finish()),
            Arc::new(self.of_source.finish()),
            Arc::new(self.of_row.finish()),
        ];
        let columns =
            FILTERED_COLUMNS.into_iter().zip(arrays).map(|(name, it)| (name, it, name.starts_with("of_")));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)
            .map_err(|error| Error::Internal(error.to_string()))?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
                // Row numbers seldom repeat, so a dictionary of them only costs time.
                for name in ["row", "of_row"] {
                    properties = properties
                        .set_column_dictionary_enabled(name.into(), false)
                        .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
                }
                let file = File::create(&self.path).at(&self.path)?;
                let writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build()));
                none.insert(writer.map_err(Into::into).at(&self.path)?)
            }
        };
        writer.write(&batch).and_then(|()| writer.flush()).map_err(Into::into).at(&self.path)
    }

    /// With no record to list, the file is made only if it is `expected`.
    pub fn finish(&mut self, expected: bool) -> Result<()> {
        if expected || !self.row.is_empty() {
            self.write_group()?;
        }
        self.writer
            .take()
            .map_or(Ok(()), |writer| writer.close().map(drop).map_err(Into::into).at(&self.path))
    }
}

/// Writes one list with the row groups of two, which are copied without being decoded.
pub(crate) fn join_filtered(lists: [&Path; 2], joined: &Path) -> Result<()> {
    let join = || {
        let footer = |file: &File| ParquetMetaDataReader::new().parse_and_finish(file);
        let schema = footer(&File::open(lists[0])?)?.file_metadata().schema_descr().root_schema_ptr();
        let mut writer = SerializedFileWriter::new(File::create(joined)?, schema, Arc::default())?;
        for list in lists {
            let file = File::open(list)?;
            for group in footer(&file)?.row_groups().iter().filter(|group| group.num_rows() > 0) {
                let mut copy = writer.next_row_group()?;
                for column in group.columns() {
                    let chunk = ColumnCloseResult {
                        bytes_written: column.compressed_size() as u64,
                        rows_written: group.num_rows() as u64,
                        metadata: column.clone(),
                        bloom_filter: None,
                        column_index: None,
                        offset_index: None,
                    };
                    copy.append_column(&file, chunk)?;
                }
                copy.close()?;
            }
        }
        writer.close().map(drop)
    };
    join().map_err(Into::into).at(joined)
}
