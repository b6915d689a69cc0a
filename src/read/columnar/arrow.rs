//! Arrow's own files (Feather) and streams, such as those of Hugging Face's `save_to_disk`, and frames.

use std::collections::{HashMap, VecDeque};
use std::io::BufReader;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_schema::Schema;

use super::batches::{self, BatchSlicer, RangeCursor, guarded};
use super::cell_digest::CellDigest;
use super::features::{HUGGING_FACE, class_names};
use super::ipc::{JoinedStreams, refuse_joined_files};
use super::projection::{Projection, field_paths};
use crate::error::{Error, Result};
use crate::read::block::Block;
use crate::read::columns::Columns;
use crate::read::detect::ARROW_FILE_MAGIC;
use crate::read::format::{FormatReader, Opened, Selected};
use crate::read::frame::Pull;
use crate::read::record::Record;
use crate::read::source::{Fingerprint, UnpackedInput};

const ARROW: &str = "Arrow";

/// The library decodes one stored batch at a time, whole, so the writer's batches set the memory needed.
struct BatchReader {
    path: String,
    batches: Pull<RecordBatch>,
    /// Decoded for a sample, and not yet handed out.
    read_ahead: VecDeque<RecordBatch>,
    slicer: BatchSlicer,
    projection: Arc<Projection>,
    rows_taken: u64,
    /// Only a frame has one.
    digest: Option<CellDigest>,
}

pub(in crate::read) fn open(path: &str, source: UnpackedInput, max_record_bytes: usize) -> Result<Opened> {
    let failed = |message| Error::input(path, None, message);
    let mut batches: Box<dyn RecordBatchReader + Send> = if source.start.starts_with(ARROW_FILE_MAGIC) {
        let file = guarded(ARROW, || RangeCursor::new(source.into_ranges()?)).map_err(failed)?;
        let reader =
            guarded(ARROW, || FileReader::try_new(BufReader::new(file.clone()), None)).map_err(failed)?;
        guarded(ARROW, || refuse_joined_files(file)).map_err(failed)?;
        Box::new(reader)
    } else {
        Box::new(guarded(ARROW, || JoinedStreams::new(source.into_text(None).0)).map_err(failed)?)
    };
    let next = Box::new(move || guarded(ARROW, || batches.next().transpose()));
    Ok(open_batches(path, next, None, max_record_bytes)?
        .unwrap_or_else(|| Opened::Empty("the file is empty: it has columns but no records".into())))
}

/// The batches of a frame may differ in their types, as pandas infers those for each chunk, but in nothing else.
pub(in crate::read) fn open_frame(
    name: &str,
    mut next: Pull<RecordBatch>,
    max_record_bytes: usize,
) -> Result<Opened> {
    let mut first = None;
    let checked = Box::new(move || {
        let batch = next()?;
        let Some(schema) = batch.as_ref().filter(|it| it.num_rows() > 0).map(RecordBatch::schema) else {
            return Ok(batch);
        };
        let first = first.get_or_insert_with(|| schema.clone());
        let outline = |schema: &Schema| (field_paths(schema.fields(), &[]), stored_classes(schema));
        if *first == schema || outline(first) == outline(&schema) {
            return Ok(batch);
        }
        let names = |schema: &Schema| Vec::from_iter(outline(schema).0.iter().map(|path| path.join(".")));
        let (expected, found) = (names(first), names(&schema));
        Err(if expected == found {
            "a batch has other class names than the first".to_owned()
        } else {
            format!("a batch has the columns {found:?}, and the first had {expected:?}")
        })
    });
    Ok(open_batches(name, checked, Some(CellDigest::default()), max_record_bytes)?
        .unwrap_or_else(|| Opened::Empty("the frame has no rows".into())))
}

fn stored_classes(schema: &Schema) -> HashMap<String, Vec<String>> {
    schema.metadata().get(HUGGING_FACE).map(|json| class_names(json)).unwrap_or_default()
}

/// None if there are no rows.
fn open_batches(
    path: &str,
    mut batches: Pull<RecordBatch>,
    digest: Option<CellDigest>,
    max_record_bytes: usize,
) -> Result<Option<Opened>> {
    let first = next_batch(&mut batches).map_err(|message| Error::input(path, None, message))?;
    Ok(first.map(|first| {
        let (projection, mut columns) = Projection::new(first.schema_ref(), max_record_bytes);
        columns.class_names = stored_classes(first.schema_ref());
        let reader = BatchReader {
            path: path.to_owned(),
            batches,
            read_ahead: [first].into(),
            slicer: BatchSlicer::default(),
            projection: Arc::new(projection),
            rows_taken: 0,
            digest,
        };
        Opened::Reader(Box::new(reader), columns)
    }))
}

/// The next batch that has rows.
fn next_batch(batches: &mut Pull<RecordBatch>) -> Result<Option<RecordBatch>, String> {
    loop {
        match batches()? {
            Some(batch) if batch.num_rows() == 0 => {}
            other => return Ok(other),
        }
    }
}

impl FormatReader for BatchReader {
    fn select(&mut self, selected: &[Selected], _: &Columns) {
        Arc::make_mut(&mut self.projection).select(selected);
    }

    fn sample(&mut self, records: usize, visit: &mut dyn FnMut(&Record)) -> Result<()> {
        let mut seen = 0;
        let mut next = || {
            if seen == self.read_ahead.len() {
                self.read_ahead.extend(next_batch(&mut self.batches)?);
            }
            Ok(self.read_ahead.get(seen).cloned().inspect(|_| seen += 1))
        };
        batches::sample(&mut next, &self.projection, &self.path, records, visit)
    }

    fn next_block(&mut self, target_bytes: usize) -> Result<Option<Block>> {
        let mut next = || {
            self.read_ahead.pop_front().map_or_else(|| next_batch(&mut self.batches), |batch| Ok(Some(batch)))
        };
        let rows = self.slicer.gather(&mut next, &self.projection, target_bytes);
        let rows = rows.map_err(|message| Error::input(&self.path, Some(self.rows_taken + 1), message))?;
        let Some(rows) = rows else { return Ok(None) };
        let first_row = self.rows_taken;
        self.rows_taken += rows.count();
        let content = match &mut self.digest {
            Some(digest) => digest.follow(rows, first_row),
            None => Box::new(rows),
        };
        Ok(Some(Block::new(content, (first_row == 0).then_some(1))))
    }

    fn position(&self) -> Option<u64> {
        self.digest.as_ref().map(|digest| digest.bytes_taken)
    }

    fn fingerprint(&mut self) -> Option<Fingerprint> {
        self.digest.take().map(CellDigest::finish)
    }
}
