//! Record batches, gathered into blocks by the bytes of their values.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch};
use arrow_schema::DataType;

use super::projection::Projection;
use crate::download::network_failure;
use crate::error::{Error, Result};
use crate::read::block::BlockError;
use crate::read::format::{Records, SAMPLE_BYTES, Visit};
use crate::read::record::Record;
use crate::read::source::Ranges;

/// The least that a row counts for, in bytes, since even a short one takes memory for its ids and origin.
pub(super) const MIN_ROW_BYTES: usize = 64;

/// Yields batches until it yields None. An error is a message for the user.
pub(super) type NextBatch<'a> = &'a mut dyn FnMut() -> Result<Option<RecordBatch>, String>;

/// Runs a call into the library of `format`, which panics on some damaged files.
pub(in crate::read) fn guarded<T, E: ToString>(
    format: &str,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T, String> {
    let result = catch_unwind(AssertUnwindSafe(|| call().map_err(|error| error.to_string())));
    result.unwrap_or_else(|_| Err("it cannot be decoded".into())).map_err(|cause| {
        match network_failure(&cause) {
            Some(failure) => failure.to_owned(),
            None => {
                format!("the {format} file is cut short, damaged or uses an unsupported feature: {cause}")
            }
        }
    })
}

/// A place in a file that is read by range.
#[derive(Clone)]
pub(in crate::read) struct RangeCursor {
    pub ranges: Arc<dyn Ranges>,
    pub size: u64,
    pub offset: u64,
}

impl RangeCursor {
    pub fn new(ranges: Arc<dyn Ranges>) -> io::Result<Self> {
        Ok(Self { size: ranges.size()?, ranges, offset: 0 })
    }
}

impl Read for RangeCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.ranges.read_at(self.offset, &mut buffer[..count])?;
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for RangeCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(change) => self.size.checked_add_signed(change),
            SeekFrom::Current(change) => self.offset.checked_add_signed(change),
        };
        self.offset = offset.ok_or_else(|| io::Error::other("a part lies before the start of the file"))?;
        Ok(self.offset)
    }
}

/// The content of a block whose rows are decoded already.
pub(super) struct DecodedRows {
    projection: Arc<Projection>,
    batches: Vec<RecordBatch>,
}

/// Cuts and joins batches of any size into blocks.
#[derive(Default)]
pub(super) struct BatchSlicer {
    /// What the last block left of a batch.
    rest: Option<RecordBatch>,
}

impl BatchSlicer {
    /// Takes rows until their values come to about `target_bytes`. None if there are no more.
    pub fn gather(
        &mut self,
        next: NextBatch,
        projection: &Arc<Projection>,
        target_bytes: usize,
    ) -> Result<Option<DecodedRows>, String> {
        let (mut batches, mut total) = (Vec::new(), 0);
        while total < target_bytes.max(1)
            && let Some(batch) = self.rest.take().map_or_else(&mut *next, |rest| Ok(Some(rest)))?
        {
            let all = batch.num_rows();
            let mut rows = all.min((target_bytes - total).div_ceil(MIN_ROW_BYTES).max(1));
            let mut bytes =
                if rows == all { batch_bytes(&batch) } else { batch_bytes(&batch.slice(0, rows)) };
            while rows > 1 && bytes / 2 > target_bytes - total {
                rows = rows.div_ceil(2);
                bytes = batch_bytes(&batch.slice(0, rows));
            }
            total += bytes;
            self.rest = (rows < all).then(|| batch.slice(rows, all - rows));
            batches.push(if rows == all { batch } else { batch.slice(0, rows) });
        }
        Ok((!batches.is_empty()).then(|| DecodedRows { projection: projection.clone(), batches }))
    }
}

impl DecodedRows {
    pub fn count(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }
}

impl Records for DecodedRows {
    fn bytes(&self) -> usize {
        self.batches.iter().map(batch_bytes).sum()
    }

    fn visit(&self, visit: Visit) -> Result<u64, BlockError> {
        let mut batches = self.batches.iter().cloned();
        self.projection.visit(&mut || Ok(batches.next()), visit)
    }
}

/// Visits up to `records` rows from the start of a file.
pub(super) fn sample(
    next: NextBatch,
    projection: &Projection,
    path: &str,
    mut records: usize,
    visit: &mut dyn FnMut(&Record),
) -> Result<(), Error> {
    let mut bytes = 0;
    let mut wanted = || {
        let batch = if records > 0 && bytes < SAMPLE_BYTES { next()? } else { None };
        Ok(batch.map(|batch| batch.slice(0, batch.num_rows().min(records))).inspect(|batch| {
            records -= batch.num_rows();
            bytes += batch_bytes(batch);
        }))
    };
    let visited = projection.visit(&mut wanted, &mut |record| {
        visit(record);
        Ok(())
    });
    visited.map(drop).map_err(|error| error.locate(path, 1))
}

/// About how many bytes the rows take once they are written out as text.
pub(in crate::read) fn batch_bytes(batch: &RecordBatch) -> usize {
    let bytes = batch.columns().iter().map(|column| value_bytes(column)).sum::<usize>();
    bytes.max(batch.num_rows() * MIN_ROW_BYTES)
}

/// Arrow's own measures count whole buffers, which slices, views and dictionaries share.
fn value_bytes(array: &dyn Array) -> usize {
    fn extent<O: OffsetSizeTrait>(offsets: &[O]) -> Range<usize> {
        offsets.first().zip(offsets.last()).map_or(0..0, |(first, last)| first.as_usize()..last.as_usize())
    }
    let items =
        |values: &dyn Array, range: Range<usize>| value_bytes(&values.slice(range.start, range.len()));
    match array.data_type() {
        DataType::Utf8 => extent(array.as_string::<i32>().value_offsets()).len(),
        DataType::LargeUtf8 => extent(array.as_string::<i64>().value_offsets()).len(),
        DataType::Binary => extent(array.as_binary::<i32>().value_offsets()).len(),
        DataType::LargeBinary => extent(array.as_binary::<i64>().value_offsets()).len(),
        DataType::Utf8View => array.as_string_view().lengths().map(|length| length as usize).sum(),
        DataType::BinaryView => array.as_binary_view().lengths().map(|length| length as usize).sum(),
        DataType::List(_) => {
            items(array.as_list::<i32>().values(), extent(array.as_list::<i32>().value_offsets()))
        }
        DataType::LargeList(_) => {
            items(array.as_list::<i64>().values(), extent(array.as_list::<i64>().value_offsets()))
        }
        DataType::FixedSizeList(..) => value_bytes(array.as_fixed_size_list().values()),
        DataType::Map(..) => items(array.as_map().entries(), extent(array.as_map().value_offsets())),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| value_bytes(field)).sum(),
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            dictionary.normalized_keys().into_iter().map(|key| items(dictionary.values(), key..key + 1)).sum()
        }
        _ => array.len() * size_of::<u64>(),
    }
}
