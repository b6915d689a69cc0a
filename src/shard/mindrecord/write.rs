//! Laying records out in pages.
//!
//! Blob records go straight to the file. Raw records wait in memory until they fill a page, which takes the
//! next page number. So the file is written front to back, and can be hashed on the way.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::header::{GroupStart, Header, IndexField, Page, PageType, VERSION};
use super::index::{IndexFile, RecordLocation};
use super::{EncodedRecords, HEADER_SIZE, PAGE_SIZE, RecordSchema};
use crate::batch::BatchSlice;
use crate::checksum::PendingHashes;
use crate::error::{Error, Result};
use crate::shard::digest::HashedFile;
use crate::shard::format::{ShardAppender, ShardEncoder};
use crate::shard::sections::{SectionHasher, section_checksum};
use crate::shard::{FinishedShard, RowGroup, SectionChecksums};

/// The most that a page adds to the header, counting a blob page's entry in its raw page.
const HEADER_BYTES_PER_PAGE: usize = 200;

/// Kept free for the group appended last, and for the header's other keys.
const HEADER_RESERVE: usize = 160 * HEADER_BYTES_PER_PAGE;

impl ShardEncoder for RecordSchema {
    fn encode(&self, rows: &[BatchSlice]) -> Result<RowGroup> {
        let records = self.encode_records(rows)?;
        Ok(RowGroup::new(records.raws.len(), records.bytes(), records))
    }

    fn create(self: Arc<Self>, path: &Path, description: &str) -> Result<Box<dyn ShardAppender>> {
        Ok(Box::new(MindrecordAppender::create(path, self, description)?))
    }
}

struct MindrecordAppender {
    schema: Arc<RecordSchema>,
    path: PathBuf,
    name: String,
    description: String,
    file: HashedFile,
    index: IndexFile,
    pages: Vec<Page>,
    rows: u64,
    groups: u32,
    raw_pages: u64,
    record_bytes: u64,
    /// The rows of the open blob page.
    group: RawRecords,
    /// The closed groups that make up the next raw page.
    waiting: RawRecords,
    waiting_starts: Vec<GroupStart>,
    open_blob_page: SectionHasher,
    /// Two for each closed group: of its blob records, then of its raw records.
    checksums: Vec<u32>,
}

#[derive(Default)]
struct RawRecords {
    bytes: Vec<u8>,
    locations: Vec<RecordLocation>,
}

impl RawRecords {
    fn blob_bytes(&self) -> usize {
        self.locations.last().map_or(0, |location| location.blob.end as usize)
    }
}

impl MindrecordAppender {
    fn create(path: &Path, schema: Arc<RecordSchema>, description: &str) -> Result<Self> {
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| Error::dataset(path, "a MindRecord file's name must be UTF-8"))?;
        Ok(Self {
            path: path.to_owned(),
            name: name.to_owned(),
            description: description.to_owned(),
            file: HashedFile::after_head(path, HEADER_SIZE)?,
            index: IndexFile::new(path, name, schema.index_fields()),
            schema,
            pages: Vec::new(),
            rows: 0,
            groups: 0,
            raw_pages: 0,
            record_bytes: 0,
            group: RawRecords::default(),
            waiting: RawRecords::default(),
            waiting_starts: Vec::new(),
            open_blob_page: SectionHasher::default(),
            checksums: Vec::new(),
        })
    }

    fn append_records(&mut self, records: &EncodedRecords) -> Result<()> {
        let EncodedRecords { blobs, blob_ends, raws, index_values } = records;
        self.index.expect_rows(index_values);
        let (mut unwritten, mut start) = (0, 0);
        for (&end, raw) in blob_ends.iter().zip(raws.rows()) {
            let blob = mem::replace(&mut start, end)..end;
            if self.group.blob_bytes() + blob.len() > PAGE_SIZE
                || self.group.bytes.len() + raw.len() > PAGE_SIZE
            {
                self.write_blobs(blobs.slice(unwritten..blob.start))?;
                unwritten = blob.start;
                self.close_group()?;
                self.start_page()?;
            }
            let (blob_start, raw_start) = (self.group.blob_bytes() as u32, self.group.bytes.len() as u32);
            self.group.locations.push(RecordLocation {
                group: self.groups,
                blob_page: self.pages.len() as u32,
                blob: blob_start..blob_start + blob.len() as u32,
                raw: raw_start..raw_start + raw.len() as u32,
            });
            self.group.bytes.extend_from_slice(raw);
        }
        self.record_bytes += records.bytes() as u64;
        self.write_blobs(blobs.slice(unwritten..))
    }

    fn write_blobs(&mut self, bytes: Bytes) -> Result<()> {
        self.open_blob_page.update(&bytes);
        self.file.write_shared(bytes)
    }

    fn start_page(&mut self) -> Result<()> {
        self.file.skip_to(HEADER_SIZE as u64 + self.pages.len() as u64 * PAGE_SIZE as u64)
    }

    fn close_group(&mut self) -> Result<()> {
        self.checksums
            .extend([mem::take(&mut self.open_blob_page).finish(), section_checksum(&self.group.bytes)]);
        let start_row_id = self.rows;
        self.rows += self.group.locations.len() as u64;
        self.pages.push(Page {
            end_row_id: self.rows,
            page_id: self.pages.len() as u64,
            page_size: self.group.blob_bytes() as u64,
            page_type: PageType::Blob,
            page_type_id: self.groups.into(),
            row_group_ids: vec![GroupStart { id: 0, offset: 0 }],
            shard_id: 0,
            start_row_id,
        });
        if self.waiting.bytes.len() + self.group.bytes.len() > PAGE_SIZE {
            self.write_raw_page()?;
        }
        let offset = self.waiting.bytes.len() as u32;
        self.waiting_starts.push(GroupStart { id: self.groups.into(), offset: offset.into() });
        self.waiting.bytes.append(&mut self.group.bytes);
        let moved = |location: RecordLocation| RecordLocation {
            raw: location.raw.start + offset..location.raw.end + offset,
            ..location
        };
        self.waiting.locations.extend(self.group.locations.drain(..).map(moved));
        self.groups += 1;
        Ok(())
    }

    fn write_raw_page(&mut self) -> Result<()> {
        self.start_page()?;
        self.file.write(&self.waiting.bytes)?;
        self.index.add(self.pages.len() as u32, mem::take(&mut self.waiting.locations))?;
        self.pages.push(Page {
            end_row_id: 0,
            page_id: self.pages.len() as u64,
            page_size: self.waiting.bytes.len() as u64,
            page_type: PageType::Raw,
            page_type_id: self.raw_pages,
            row_group_ids: mem::take(&mut self.waiting_starts),
            shard_id: 0,
            start_row_id: 0,
        });
        self.raw_pages += 1;
        self.waiting.bytes.clear();
        Ok(())
    }
}

impl ShardAppender for MindrecordAppender {
    fn append(&mut self, group: &RowGroup) -> Result<PendingHashes> {
        self.append_records(group.encoded()?).map(|()| self.file.pending_hashes())
    }

    fn bytes(&self) -> u64 {
        self.record_bytes
    }

    fn is_full(&self) -> bool {
        self.schema.schema_bytes() + self.pages.len() * HEADER_BYTES_PER_PAGE + HEADER_RESERVE > HEADER_SIZE
    }

    fn finish(mut self: Box<Self>) -> Result<FinishedShard> {
        if !self.group.locations.is_empty() {
            self.close_group()?;
            // MindSpore takes a file that ends in this word for an encrypted one.
            let seems_encrypted = self.waiting.bytes.ends_with(b"ENCRYPT");
            self.write_raw_page()?;
            if seems_encrypted {
                self.file.write(&[0])?;
            }
        }
        let field = |name: &str| IndexField { index_field: name.to_owned(), schema_id: 0 };
        let index_fields: Vec<_> = self.schema.index_fields().map(field).collect();
        let header = Header {
            header_size: HEADER_SIZE as u64,
            index_fields: Some(index_fields).filter(|fields| !fields.is_empty()),
            page: Some(self.pages).filter(|pages| !pages.is_empty()),
            page_size: PAGE_SIZE as u64,
            compression_size: 0,
            schema: [self.schema.to_header(&self.description)],
            shard_addresses: vec![self.name],
            shard_id: 0,
            statistics: serde_json::Value::Null,
            version: VERSION.into(),
            column_order: self.schema.columns.iter().map(|column| column.name.clone()).collect(),
        };
        let json = serde_json::to_vec(&header).map_err(|error| Error::Internal(error.to_string()))?;
        let head = [&(json.len() as u64).to_le_bytes()[..], &json].concat();
        if head.len() > HEADER_SIZE {
            return Err(Error::dataset(
                self.path,
                "too many pages for a MindRecord header; lower --shard-size",
            ));
        }
        let blob_pages = header.pages(PageType::Blob);
        Ok(FinishedShard {
            group_bytes: None,
            data: self.file.finish_with_head(&head)?,
            index: Some(self.index.finish()?),
            group_rows: blob_pages.map(|page| (page.end_row_id - page.start_row_id) as usize).collect(),
            checksums: SectionChecksums::new(&json, self.checksums),
        })
    }
}
