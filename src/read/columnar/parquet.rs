//! Parquet inputs.
//!
//! A small row group is a block, decoded by whoever parses it. A large one is decoded here, a few rows at a time,
//! from pages that other threads unpack.

use std::collections::HashSet;
use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Encoding, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::batches::{self, BatchSlicer, MIN_ROW_BYTES, RangeCursor, guarded};
use super::features::{HUGGING_FACE, class_names};
use super::footer::read_footer;
use super::pages::GroupAhead;
use super::projection::Projection;
use crate::chores::Lookahead;
use crate::error::{Error, Result};
use crate::read::block::{Block, BlockError};
use crate::read::columns::Columns;
use crate::read::format::{FormatReader, Opened, Records, Selected, Visit};
use crate::read::record::Record;
use crate::read::source::Ranges;
use crate::read::span::{FileSpan, share};

const PARQUET: &str = "Parquet";
/// A row group of up to this many times the target size is one block.
const GROUP_SLACK: usize = 8;
/// The rows in a batch of such a group, whose pages are small all together.
const SMALL_GROUP_BATCH_ROWS: usize = 256;
/// The most rows in a batch of a large group. A batch keeps its pages in memory, and the footer tells only
/// the average size of a row.
const STEP_ROWS: usize = 32;

impl Length for RangeCursor {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for RangeCursor {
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

pub(in crate::read) fn open(
    path: &str,
    ranges: Arc<dyn Ranges>,
    max_record_bytes: usize,
    lookahead: Lookahead,
) -> Result<Opened> {
    let failed = |message| Error::input(path, None, message);
    let file = guarded(PARQUET, || RangeCursor::new(ranges)).map_err(failed)?;
    let metadata = guarded(PARQUET, || read_footer(&file)).map_err(failed)?;
    let (projection, mut columns) = Projection::new(metadata.schema(), max_record_bytes);
    let entries = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let features = entries.filter(|entry| entry.key == HUGGING_FACE).find_map(|entry| entry.value.as_deref());
    columns.class_names = features.map(class_names).unwrap_or_default();
    let groups = RowGroups { file, metadata, projection: Arc::new(projection), leaves: Vec::new() };
    if (0..groups.count()).all(|group| groups.rows(group) == 0) {
        return Ok(Opened::Empty("the file is empty: it has columns but no records".into()));
    }
    let file = ParquetFile {
        path: path.to_owned(),
        groups: Arc::new(groups),
        lookahead,
        next_group: 0,
        streaming: None,
        slicer: BatchSlicer::default(),
        rows_passed: 0,
        rows_taken: 0,
        wanted: 0..u64::MAX,
    };
    Ok(Opened::Reader(Box::new(file), columns))
}

/// The row groups of a file, with the columns selected from them.
#[derive(Clone)]
struct RowGroups {
    file: RangeCursor,
    metadata: ArrowReaderMetadata,
    projection: Arc<Projection>,
    /// The column chunks that the projection needs.
    leaves: Vec<usize>,
}

fn size(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}

impl RowGroups {
    fn count(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    fn rows(&self, group: usize) -> usize {
        size(self.metadata.metadata().row_group(group).num_rows())
    }

    fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let chunks = self.metadata.metadata().row_group(group).columns();
        self.leaves.iter().filter_map(|&leaf| chunks.get(leaf))
    }

    /// The bytes of the selected cells as the footer gives them. Older writers count a repeated text once.
    fn bytes(&self, group: usize) -> usize {
        let bytes = self.chunks(group).map(|chunk| {
            size(chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size()))
        });
        bytes.fold(0, usize::saturating_add).max(self.rows(group).saturating_mul(MIN_ROW_BYTES))
    }

    /// Whether the selected cells surely take at most `limit` bytes, or not many times more.
    fn is_within(&self, group: usize, limit: usize) -> bool {
        let hides_size = |chunk: &&ColumnChunkMetaData| {
            chunk.column_type() == Type::BYTE_ARRAY
                && chunk.unencoded_byte_array_data_bytes().is_none()
                && chunk
                    .encodings()
                    .any(|it| matches!(it, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY))
        };
        // At worst, one text fills the dictionary and every row has it.
        let at_worst = |chunk: &ColumnChunkMetaData| {
            size(chunk.uncompressed_size()).saturating_mul(size(chunk.num_values()))
        };
        self.bytes(group) <= limit
            && self.chunks(group).filter(hides_size).all(|chunk| at_worst(chunk) / GROUP_SLACK <= limit)
    }

    /// The rows for a batch to have, so that one of average rows stays within `target_bytes`.
    fn step_rows(&self, group: usize, target_bytes: usize) -> usize {
        (target_bytes / self.bytes(group).div_ceil(self.rows(group).max(1)).max(1)).clamp(1, STEP_ROWS)
    }

    fn mask(&self) -> ProjectionMask {
        ProjectionMask::leaves(self.metadata.parquet_schema(), self.leaves.iter().copied())
    }

    /// The batches of a whole group, whose pages are unpacked ahead.
    fn batches_ahead(
        &self,
        group: usize,
        batch_rows: usize,
        lookahead: &Lookahead,
    ) -> Result<Batches, String> {
        let reader = guarded(PARQUET, || {
            let fields = Some(self.metadata.schema().fields());
            let levels = parquet_to_arrow_field_levels(self.metadata.parquet_schema(), self.mask(), fields)?;
            let pages = GroupAhead { file: &self.file, metadata: self.metadata.metadata(), group, lookahead };
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, batch_rows, None)
        })?;
        Ok(Batches { reader, rows_left: self.rows(group) })
    }

    /// The batches of some of a group's rows.
    fn batches(&self, group: usize, wanted: Range<usize>, batch_rows: usize) -> Result<Batches, String> {
        let reader = guarded(PARQUET, || {
            let whole =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
                    .with_projection(self.mask())
                    .with_row_groups(vec![group])
                    .with_batch_size(batch_rows);
            let is_whole = wanted.len() == self.rows(group);
            if is_whole { whole } else { whole.with_offset(wanted.start).with_limit(wanted.len()) }.build()
        })?;
        Ok(Batches { reader, rows_left: wanted.len() })
    }
}

/// The batches of one row group.
struct Batches {
    reader: ParquetRecordBatchReader,
    rows_left: usize,
}

impl Batches {
    fn next(&mut self) -> Result<Option<RecordBatch>, String> {
        guarded(PARQUET, || {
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

/// The content of a block that is a whole row group, not yet decoded.
struct SmallGroup {
    groups: Arc<RowGroups>,
    group: usize,
}

impl Records for SmallGroup {
    fn bytes(&self) -> usize {
        self.groups.bytes(self.group)
    }

    fn visit(&self, visit: Visit) -> Result<u64, BlockError> {
        let batches =
            self.groups.batches(self.group, 0..self.groups.rows(self.group), SMALL_GROUP_BATCH_ROWS);
        let mut batches = batches.map_err(|message| BlockError::At { line: 0, message })?;
        self.groups.projection.visit(&mut || batches.next(), visit)
    }
}

struct ParquetFile {
    path: String,
    groups: Arc<RowGroups>,
    lookahead: Lookahead,
    next_group: usize,
    streaming: Option<Batches>,
    slicer: BatchSlicer,
    /// The rows of the groups before `next_group`.
    rows_passed: u64,
    /// The number of the next row to hand out.
    rows_taken: u64,
    wanted: Range<u64>,
}

impl ParquetFile {
    fn next_records(&mut self, target_bytes: usize) -> Result<Option<Box<dyn Records>>, String> {
        let groups = &self.groups;
        loop {
            if let Some(batches) = &mut self.streaming
                && let Some(rows) =
                    self.slicer.gather(&mut || batches.next(), &groups.projection, target_bytes)?
            {
                self.rows_taken += rows.count();
                return Ok(Some(Box::new(rows)));
            }
            self.streaming = None;
            let group = self.next_group;
            if group == groups.count() {
                return Ok(None);
            }
            self.next_group += 1;
            let (first, rows) = (self.rows_passed, groups.rows(group));
            self.rows_passed = first.saturating_add(rows as u64);
            let within = |row: u64| (row.clamp(first, self.rows_passed) - first) as usize;
            let wanted = within(self.wanted.start)..within(self.wanted.end);
            if wanted.is_empty() {
                continue;
            }
            if wanted.len() == rows && groups.is_within(group, target_bytes.saturating_mul(GROUP_SLACK)) {
                self.rows_taken += rows as u64;
                return Ok(Some(Box::new(SmallGroup { groups: groups.clone(), group })));
            }
            let batch_rows = groups.step_rows(group, target_bytes);
            self.streaming = Some(if wanted.len() == rows && self.lookahead.depth() > 0 {
                groups.batches_ahead(group, batch_rows, &self.lookahead)?
            } else {
                groups.batches(group, wanted, batch_rows)?
            });
        }
    }
}

impl FormatReader for ParquetFile {
    fn select(&mut self, selected: &[Selected], _: &Columns) {
        let groups = Arc::make_mut(&mut self.groups);
        Arc::make_mut(&mut groups.projection).select(selected);
        let paths: HashSet<&[String]> = groups.projection.paths().collect();
        let is_needed = |leaf: &[String]| (1..=leaf.len()).any(|length| paths.contains(&leaf[..length]));
        let leaves = groups.metadata.parquet_schema().columns().iter().enumerate();
        groups.leaves =
            leaves.filter(|(_, leaf)| is_needed(leaf.path().parts())).map(|(index, _)| index).collect();
    }

    fn sample(&mut self, records: usize, visit: &mut dyn FnMut(&Record)) -> Result<()> {
        let (groups, mut open) = (&self.groups, None::<Batches>);
        let mut waiting = 0..groups.count();
        let mut next = || {
            loop {
                if let Some(batch) = open.as_mut().map(Batches::next).transpose()?.flatten() {
                    return Ok(Some(batch));
                }
                let Some(group) = waiting.next() else { return Ok(None) };
                open =
                    Some(groups.batches(group, 0..groups.rows(group), groups.step_rows(group, 1 << 20))?);
            }
        };
        batches::sample(&mut next, &groups.projection, &self.path, records, visit)
    }

    fn next_block(&mut self, target_bytes: usize) -> Result<Option<Block>> {
        let first_line = (self.rows_taken == self.wanted.start).then_some(self.rows_taken + 1);
        let records = self.next_records(target_bytes);
        let records =
            records.map_err(|message| Error::input(&self.path, Some(self.rows_taken + 1), message))?;
        Ok(records.map(|records| Block::new(records, first_line)))
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn divide(&mut self, _: u64, parts: usize, _: &dyn Fn(u64) -> Result<()>) -> Result<Vec<FileSpan>> {
        let rows =
            (0..self.groups.count()).map(|group| self.groups.rows(group) as u64).fold(0, u64::saturating_add);
        let span = |part| {
            let (start, end) = (share(rows, part, parts), share(rows, part + 1, parts));
            FileSpan {
                start,
                end,
                line: start + 1,
                first_record: start,
                records: end - start,
                last: part + 1 == parts,
            }
        };
        Ok((0..parts).map(span).collect())
    }

    fn narrow(&mut self, _: Arc<dyn Ranges>, span: FileSpan) {
        (self.rows_taken, self.wanted) = (span.start, span.start..span.end);
    }

    /// The share of the file's size that the rows handed out stand for.
    fn position(&self) -> Option<u64> {
        let rows = size(self.groups.metadata.metadata().file_metadata().num_rows()).max(1);
        Some(share(self.groups.file.size, (self.rows_taken as usize).min(rows), rows))
    }
}
