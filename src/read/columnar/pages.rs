//! The pages of a large Parquet row group, unpacked ahead by other threads.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::batches::RangeCursor;
use crate::chores::{Deferred, Lookahead};
use crate::sync::lock;

/// One row group, as the library's decoder asks for it.
pub(super) struct GroupAhead<'a> {
    pub file: &'a RangeCursor,
    pub metadata: &'a ParquetMetaData,
    pub group: usize,
    pub lookahead: &'a Lookahead,
}

impl RowGroups for GroupAhead<'_> {
    fn num_rows(&self) -> usize {
        usize::try_from(self.metadata.row_group(self.group).num_rows()).unwrap_or(0)
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        let (file, chunk) = (Arc::new(self.file.clone()), self.metadata.row_group(self.group).column(column));
        let lane = |_| {
            let reader = SerializedPageReader::new(file.clone(), chunk, self.num_rows(), None)?;
            Ok(Arc::new(Mutex::new(Lane { reader, next: 0 })))
        };
        let lanes = (0..=self.lookahead.depth()).map(lane).collect::<Result<_>>()?;
        let lookahead = self.lookahead.clone();
        Ok(Box::new(OneChunk(Some(Pages {
            lanes,
            lookahead,
            coming: VecDeque::new(),
            asked: 0,
            peeked: None,
        }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

/// A reader of every nth page of a column chunk. Passing over the others costs only their headers.
struct Lane {
    reader: SerializedPageReader<RangeCursor>,
    next: usize,
}

impl Lane {
    fn page(&mut self, number: usize) -> Result<Option<Page>> {
        while self.next < number && self.reader.peek_next_page()?.is_some() {
            self.reader.skip_next_page()?;
            self.next += 1;
        }
        self.next += 1;
        self.reader.get_next_page()
    }
}

struct Pages {
    /// The lanes read pages in turn, and each has at most one page in `coming`.
    lanes: Vec<Arc<Mutex<Lane>>>,
    lookahead: Lookahead,
    coming: VecDeque<Deferred<Result<Option<Page>>>>,
    asked: usize,
    peeked: Option<Page>,
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if let Some(page) = self.peeked.take() {
            return Ok(Some(page));
        }
        while self.coming.len() < self.lanes.len() {
            let (number, lane) = (self.asked, self.lanes[self.asked % self.lanes.len()].clone());
            self.coming.push_back(self.lookahead.defer(move || {
                // The library panics on some damaged pages.
                let page = std::panic::catch_unwind(|| lock(&lane).page(number));
                page.unwrap_or_else(|_| Err(ParquetError::General("a page cannot be decoded".into())))
            }));
            self.asked += 1;
        }
        self.coming.pop_front().and_then(Deferred::take).unwrap_or(Ok(None))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.peeked = self.get_next_page()?;
        Ok(self.peeked.as_ref().map(|page| PageMetadata {
            num_rows: if let Page::DataPageV2 { num_rows, .. } = page {
                Some(*num_rows as usize)
            } else {
                None
            },
            num_levels: page.is_data_page().then(|| page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
