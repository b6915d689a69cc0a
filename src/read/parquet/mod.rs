//! Parquet inputs. Rows stand for lines.
//!
//! A small row group is a block, decoded by whoever parses it. A large one is decoded here a batch at a time.

mod values;

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Fields};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::block::{Block, BlockError, Content, Visit};
use super::columns::Columns;
use super::record::Record;
use super::source::Ranges;
use super::span::{Span, share};
use crate::error::{Error, Result};
use crate::storage::storage_failure;

/// A row group of up to this many times the target size is one block.
const GROUP_SLACK: usize = 8;
/// The least a row is taken to weigh, since dictionaries hide the size of repeated texts.
const MIN_ROW_BYTES: usize = 64;
const MAX_BATCH_ROWS: usize = 8192;
const SMALL_BATCH_ROWS: usize = 256;

/// The file as the Parquet library reads it: from `offset` on, or by range.
#[derive(Clone)]
struct Window {
    ranges: Arc<dyn Ranges>,
    size: u64,
    offset: u64,
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        self.ranges.read_at(self.offset, &mut buffer[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Window {
    type T = BufReader<Self>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Self { offset, ..self.clone() }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        if offset.saturating_add(length as u64) > self.size {
            return Err(ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut buffer = vec![0; length];
        self.ranges.read_at(offset, &mut buffer)?;
        Ok(buffer.into())
    }
}

/// Runs a call into the Parquet library, which panics on some damaged files.
fn guarded<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let result = catch_unwind(AssertUnwindSafe(|| call().map_err(|error| error.to_string())));
    result.unwrap_or_else(|_| Err("its pages cannot be decoded".into())).map_err(
        |cause| match storage_failure(&cause) {
            Some(failure) => failure.to_owned(),
            None => format!("the Parquet file is cut short, damaged or uses an unsupported feature: {cause}"),
        },
    )
}

/// A file with the columns selected from it.
#[derive(Clone)]
struct Selection {
    file: Window,
    metadata: ArrowReaderMetadata,
    /// For each cell, the names that lead to its column through structs.
    paths: Vec<Option<Vec<String>>>,
    leaves: Vec<usize>,
    max_record_bytes: usize,
}

impl Selection {
    fn groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// The rows of a group, and about how many bytes their selected cells take.
    fn group_size(&self, group: usize) -> (usize, usize) {
        let group = self.metadata.metadata().row_group(group);
        let size = |number: i64| usize::try_from(number).unwrap_or(0);
        let bytes = self.leaves.iter().filter_map(|&leaf| group.columns().get(leaf)).map(|column| {
            size(column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size()))
        });
        let rows = size(group.num_rows());
        (rows, bytes.fold(0, usize::saturating_add).max(rows.saturating_mul(MIN_ROW_BYTES)))
    }

    fn batches(&self, group: usize, rows: usize) -> Result<Batches, String> {
        self.batches_of(group, 0..self.group_size(group).0, rows)
    }

    /// The batches of some of a group's rows.
    fn batches_of(&self, group: usize, wanted: Range<usize>, rows: usize) -> Result<Batches, String> {
        let reader = guarded(|| {
            let whole =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
                    .with_projection(ProjectionMask::leaves(
                        self.metadata.parquet_schema(),
                        self.leaves.clone(),
                    ))
                    .with_row_groups(vec![group])
                    .with_batch_size(rows);
            let is_whole = wanted.len() == self.group_size(group).0;
            if is_whole { whole } else { whole.with_offset(wanted.start).with_limit(wanted.len()) }.build()
        })?;
        Ok(Batches { reader, rows_left: wanted.len() })
    }

    /// Visits the rows of a batch, the first of them as `line`.
    fn visit(&self, batch: &RecordBatch, line: u64, visit: Visit) -> Result<u64, BlockError> {
        values::records(batch, &self.paths, line, self.max_record_bytes, visit)?;
        Ok(batch.num_rows() as u64)
    }
}

/// The batches of one row group.
struct Batches {
    reader: ParquetRecordBatchReader,
    rows_left: usize,
}

impl Batches {
    fn next(&mut self) -> Result<Option<RecordBatch>, String> {
        guarded(|| {
            let batch = self.reader.next().transpose().map_err(|error| error.to_string())?;
            match batch.as_ref().map(|batch| self.rows_left.checked_sub(batch.num_rows())) {
                Some(Some(left)) => self.rows_left = left,
                None if self.rows_left == 0 => {}
                _ => return Err("a row group does not hold the rows that the footer counts".to_owned()),
            }
            Ok(batch)
        })
    }
}

/// The content of a block.
pub(super) struct Rows {
    selection: Arc<Selection>,
    part: Part,
}

enum Part {
    Group(usize),
    Batch(RecordBatch),
}

impl Rows {
    pub fn records(&self, visit: Visit) -> Result<u64, BlockError> {
        let group = match &self.part {
            Part::Group(group) => *group,
            Part::Batch(batch) => return self.selection.visit(batch, 0, visit),
        };
        let mut line = 0;
        let batches = self.selection.batches(group, SMALL_BATCH_ROWS);
        let mut batches = batches.map_err(|message| BlockError::At { line, message })?;
        while let Some(batch) = batches.next().map_err(|message| BlockError::At { line, message })? {
            line += self.selection.visit(&batch, line, visit)?;
        }
        Ok(line)
    }
}

pub(super) struct ParquetFile {
    path: String,
    selection: Arc<Selection>,
    /// The path of each of the file's [`Columns`], by index.
    column_paths: Vec<Vec<String>>,
    next_group: usize,
    streaming: Option<Batches>,
    /// The rows of the groups before `next_group`.
    rows_passed: u64,
    /// The number of the next row to hand out.
    rows_taken: u64,
    wanted: Range<u64>,
}

impl ParquetFile {
    pub fn open(path: &str, ranges: Arc<dyn Ranges>, max_record_bytes: usize) -> Result<(Self, Columns)> {
        let failed = |message| Error::input(path, None, message);
        let file = Window { size: guarded(|| ranges.size()).map_err(failed)?, ranges, offset: 0 };
        // Without the writer's Arrow schema, each Parquet type has one Arrow type: no dictionaries or views.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guarded(|| ArrowReaderMetadata::load(&file, options)).map_err(failed)?;
        let mut column_paths = Vec::new();
        list_paths(metadata.schema().fields(), &[], &mut column_paths);
        column_paths.sort_by_key(|path| path.len() > 1);
        let mut names: Vec<_> = column_paths.iter().map(|path| path.join(".")).collect();
        let nested = names.split_off(metadata.schema().fields().len());
        let selection = Selection { file, metadata, paths: Vec::new(), leaves: Vec::new(), max_record_bytes };
        if (0..selection.groups()).all(|group| selection.group_size(group).0 == 0) {
            return Err(failed("the file is empty: it has columns but no records".into()));
        }
        let selection = Arc::new(selection);
        let file = Self {
            path: path.to_owned(),
            selection,
            column_paths,
            next_group: 0,
            streaming: None,
            rows_passed: 0,
            rows_taken: 0,
            wanted: 0..u64::MAX,
        };
        Ok((file, Columns { names, nested, ..Columns::default() }))
    }

    pub fn select(&mut self, indexes: &[Option<usize>]) {
        let selection = Arc::make_mut(&mut self.selection);
        selection.paths =
            indexes.iter().map(|index| index.map(|index| self.column_paths[index].clone())).collect();
        let leaves = selection.metadata.parquet_schema().columns().iter().enumerate();
        selection.leaves = leaves
            .filter(|(_, leaf)| {
                selection.paths.iter().flatten().any(|path| leaf.path().parts().starts_with(path))
            })
            .map(|(index, _)| index)
            .collect();
    }

    pub fn sample(&self, records: usize, visit: &mut dyn FnMut(&Record)) -> Result<()> {
        let mut seen = 0;
        let failed = |message| Error::input(&self.path, None, message);
        for group in 0..self.selection.groups() {
            let mut batches = self.selection.batches(group, SMALL_BATCH_ROWS).map_err(failed)?;
            while let Some(batch) = batches.next().map_err(failed)? {
                let batch = batch.slice(0, batch.num_rows().min(records - seen));
                let visited = self.selection.visit(&batch, seen as u64, &mut |record| {
                    visit(record);
                    Ok(())
                });
                seen += visited.map_err(|error| error.locate(&self.path, 1))? as usize;
                if seen == records {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn divide(&self, parts: usize) -> Vec<Span> {
        let sizes = (0..self.selection.groups()).map(|group| self.selection.group_size(group).0 as u64);
        let rows = sizes.fold(0, u64::saturating_add);
        let span = |part| {
            let (start, end) = (share(rows, part, parts), share(rows, part + 1, parts));
            Span { start, end, line: start + 1, last: part + 1 == parts }
        };
        (0..parts).map(span).collect()
    }

    pub fn narrow(&mut self, span: Span) {
        (self.rows_taken, self.wanted) = (span.start, span.start..span.end);
    }

    pub fn next_block(&mut self, target_bytes: usize) -> Result<Option<Block>> {
        let first_line = (self.rows_taken == self.wanted.start).then_some(self.rows_taken + 1);
        let part = self.next_part(target_bytes);
        let part = part.map_err(|message| Error::input(&self.path, Some(self.rows_taken + 1), message))?;
        let rows = part.map(|part| Rows { selection: self.selection.clone(), part });
        Ok(rows.map(|rows| Block { content: Content::Parquet(rows), first_line }))
    }

    fn next_part(&mut self, target_bytes: usize) -> Result<Option<Part>, String> {
        loop {
            if let Some(batch) = self.streaming.as_mut().map(Batches::next).transpose()?.flatten() {
                self.rows_taken += batch.num_rows() as u64;
                return Ok(Some(Part::Batch(batch)));
            }
            self.streaming = None;
            let group = self.next_group;
            if group == self.selection.groups() {
                return Ok(None);
            }
            self.next_group += 1;
            let (first, size) = (self.rows_passed, self.selection.group_size(group));
            self.rows_passed = first.saturating_add(size.0 as u64);
            let within = |row: u64| (row.clamp(first, self.rows_passed) - first) as usize;
            let wanted = within(self.wanted.start)..within(self.wanted.end);
            match size {
                _ if wanted.is_empty() => {}
                (rows, bytes)
                    if rows == wanted.len() && bytes <= target_bytes.saturating_mul(GROUP_SLACK) =>
                {
                    self.rows_taken += rows as u64;
                    return Ok(Some(Part::Group(group)));
                }
                (rows, bytes) => {
                    let batch_rows = (target_bytes / bytes.div_ceil(rows)).clamp(1, MAX_BATCH_ROWS);
                    self.streaming = Some(self.selection.batches_of(group, wanted, batch_rows)?);
                }
            }
        }
    }

    /// The share of the file's size that the rows handed out stand for.
    pub fn position(&self) -> u64 {
        let rows = self.selection.metadata.metadata().file_metadata().num_rows().max(1) as u64;
        (u128::from(self.selection.file.size) * u128::from(self.rows_taken.min(rows)) / u128::from(rows))
            as u64
    }
}

fn list_paths(fields: &Fields, parents: &[String], paths: &mut Vec<Vec<String>>) {
    for field in fields {
        let path = [parents, std::slice::from_ref(field.name())].concat();
        paths.push(path.clone());
        if let DataType::Struct(children) = field.data_type() {
            list_paths(children, &path, paths);
        }
    }
}
