//! Megatron's indexed dataset: a `.bin` of ids end to end, and an `.idx` that says where each document is.
//!
//! | Offset in `.idx` | Field, little-endian |
//! |---|---|
//! | 0 | `MMIDIDX\0\0`, then the version as u64 |
//! | 17 | the type of an id |
//! | 18, 26 | the sequences, and the documents plus one, as u64 |
//! | 34 | each sequence's length (i32), then its offset in bytes (i64), then each document's first sequence (i64) |
//!
//! The files know nothing of row groups, so the manifest lists those. Each is one section of the `.bin`. Our
//! reader takes lengths from the shard's side file, and so opens a shard without reading its whole index.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::digest::HashedFile;
use super::format::{
    ColumnRequest, EncoderOptions, Format, ShardAppender, ShardContents, ShardDecoder, ShardEncoder,
};
use super::sections::section_checksum;
use super::source::ByteSource;
use super::{FileDigest, FinishedShard, RowGroup, SectionChecksums, ShardListing};
use crate::batch::{BatchSlice, Column, ColumnSpec, ColumnType, Ragged};
use crate::checksum::PendingHashes;
use crate::error::{Error, Result};

const INDEX_EXTENSION: &str = "idx";
const HEADER_BYTES: u64 = 34;
/// Megatron stores the ids of a smaller vocabulary in 16 bits.
const SMALL_VOCABULARY: usize = 65_500;
/// The lengths of a shard's documents wait in memory for its index.
const MAX_DOCUMENTS: usize = 1 << 21;

/// The discriminants are Megatron's codes for these types.
#[derive(Clone, Copy)]
enum IdType {
    Uint16 = 8,
    Int32 = 4,
}

impl IdType {
    fn bytes(self) -> usize {
        match self {
            Self::Uint16 => 2,
            Self::Int32 => 4,
        }
    }

    /// The start of an index. Each document is one sequence.
    fn header(self, documents: u64) -> Vec<u8> {
        let counts = [documents, documents + 1].map(u64::to_le_bytes);
        [&b"MMIDIDX\0\0"[..], &1u64.to_le_bytes(), &[self as u8], counts.as_flattened()].concat()
    }
}

pub(super) struct Megatron;

impl Format for Megatron {
    fn extension(&self) -> &'static str {
        "bin"
    }

    fn holds(&self, kind: ColumnType) -> bool {
        kind == ColumnType::Int32List
    }

    fn encoder(&self, columns: &[ColumnSpec], options: EncoderOptions) -> Result<Arc<dyn ShardEncoder>> {
        let lists: Vec<usize> = (0..columns.len()).filter(|at| self.holds(columns[*at].kind)).collect();
        let [column] = lists[..] else {
            return Err(Error::usage("Megatron's files hold one list of ids; use --format parquet"));
        };
        let is_small = options.id_count.is_some_and(|count| count < SMALL_VOCABULARY);
        Ok(Arc::new(Encoder { column, ids: if is_small { IdType::Uint16 } else { IdType::Int32 } }))
    }

    fn read_metadata(&self, source: &ByteSource) -> Result<Bytes> {
        ByteSource::open(&source.path().with_extension(INDEX_EXTENSION))?.read(0, HEADER_BYTES)
    }

    fn decoder(
        &self,
        metadata: &[u8],
        source: &ByteSource,
        listing: &ShardListing<'_>,
    ) -> Result<(ShardContents, Box<dyn ShardDecoder>)> {
        let documents = listing
            .group_rows
            .iter()
            .fold(0u32, |sum, rows| sum.saturating_add(u32::try_from(*rows).unwrap_or(u32::MAX)));
        let ids =
            [IdType::Uint16, IdType::Int32].into_iter().find(|it| it.header(documents.into()) == metadata);
        let ids =
            ids.ok_or_else(|| source.damaged("its .idx does not hold the documents of the manifest"))?;
        let mut starts = vec![0u64];
        listing
            .group_bytes
            .iter()
            .for_each(|bytes| starts.push(starts[starts.len() - 1].saturating_add(*bytes)));
        if listing.group_bytes.len() != listing.group_rows.len() || starts.last() != Some(&source.size()) {
            return Err(source.damaged("its size is not that of its row groups in the manifest"));
        }
        let contents = ShardContents {
            columns: listing
                .columns
                .iter()
                .filter(|column| self.holds(column.kind))
                .take(1)
                .cloned()
                .collect(),
            group_rows: listing.group_rows.to_vec(),
            sections_per_group: 1,
        };
        Ok((contents, Box::new(Decoder { ids, starts })))
    }
}

struct Encoder {
    column: usize,
    ids: IdType,
}

struct EncodedDocuments {
    bytes: Bytes,
    lengths: Vec<u32>,
    checksum: u32,
}

impl ShardEncoder for Encoder {
    fn encode(&self, rows: &[BatchSlice]) -> Result<RowGroup> {
        let documents = rows
            .iter()
            .flat_map(|slice| slice.rows.clone().map(|row| slice.batch.columns[self.column].list(row)));
        let lengths: Vec<u32> = documents.clone().map(|ids| ids.len() as u32).collect();
        let mut bytes =
            Vec::with_capacity(documents.clone().map(<[i32]>::len).sum::<usize>() * self.ids.bytes());
        for ids in documents {
            match self.ids {
                IdType::Int32 => bytes.extend(ids.iter().flat_map(|id| id.to_le_bytes())),
                IdType::Uint16 if u16::try_from(ids.iter().fold(0, |bits, id| bits | id)).is_ok() => {
                    bytes.extend(ids.iter().flat_map(|id| (*id as u16).to_le_bytes()));
                }
                IdType::Uint16 => {
                    return Err(Error::Data(
                        "the tokenizer gave an id outside its own vocabulary, too large for the 16 bits that \
                         Megatron's files give it; mend the tokenizer, or use --format parquet"
                            .into(),
                    ));
                }
            }
        }
        let (checksum, bytes) = (section_checksum(&bytes), Bytes::from(bytes));
        Ok(RowGroup::new(lengths.len(), bytes.len(), EncodedDocuments { bytes, lengths, checksum }))
    }

    fn create(self: Arc<Self>, path: &Path, _description: &str) -> Result<Box<dyn ShardAppender>> {
        let (data, index) = (HashedFile::create(path)?, path.with_extension(INDEX_EXTENSION));
        Ok(Box::new(Appender { ids: self.ids, data, index, lengths: Vec::new(), groups: Vec::new() }))
    }
}

struct Appender {
    ids: IdType,
    data: HashedFile,
    index: PathBuf,
    lengths: Vec<u32>,
    groups: Vec<WrittenGroup>,
}

struct WrittenGroup {
    rows: usize,
    bytes: u64,
    checksum: u32,
}

impl Appender {
    fn write_index(&self, header: &[u8]) -> Result<FileDigest> {
        let (mut out, mut offset) = (HashedFile::create(&self.index)?, 0u64);
        out.write(header)?;
        self.lengths.iter().try_for_each(|length| out.write(&length.to_le_bytes()))?;
        for length in &self.lengths {
            out.write(&offset.to_le_bytes())?;
            offset += u64::from(*length) * self.ids.bytes() as u64;
        }
        (0..=self.lengths.len() as u64).try_for_each(|sequence| out.write(&sequence.to_le_bytes()))?;
        out.finish()
    }
}

impl ShardAppender for Appender {
    fn append(&mut self, group: &RowGroup) -> Result<PendingHashes> {
        let EncodedDocuments { bytes, lengths, checksum } = group.encoded()?;
        self.data.write_shared(bytes.clone())?;
        self.lengths.extend(lengths);
        self.groups.push(WrittenGroup {
            rows: lengths.len(),
            bytes: bytes.len() as u64,
            checksum: *checksum,
        });
        Ok(self.data.pending_hashes())
    }

    fn bytes(&self) -> u64 {
        self.data.position()
    }

    fn is_full(&self) -> bool {
        self.lengths.len() >= MAX_DOCUMENTS
    }

    fn finish(self: Box<Self>) -> Result<FinishedShard> {
        let header = self.ids.header(self.lengths.len() as u64);
        let name = self.index.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(FinishedShard {
            index: Some((name, self.write_index(&header)?)),
            group_rows: self.groups.iter().map(|group| group.rows).collect(),
            group_bytes: Some(self.groups.iter().map(|group| group.bytes).collect()),
            checksums: SectionChecksums::new(&header, self.groups.iter().map(|group| group.checksum)),
            data: self.data.finish()?,
        })
    }
}

struct Decoder {
    ids: IdType,
    /// Where each row group starts in the `.bin`, and where the last ends.
    starts: Vec<u64>,
}

impl ShardDecoder for Decoder {
    fn section_of(&self, _column: usize) -> usize {
        0
    }

    fn locate(&self, group: usize, _section: usize) -> Range<u64> {
        self.starts[group]..self.starts[group + 1]
    }

    fn decode(&self, section: &Bytes, request: ColumnRequest<'_>) -> Option<Column> {
        let (selection, mut rest) = (request.selection?, &section[..]);
        let document = |length: &i32| rest.split_off(..usize::try_from(*length).ok()? * self.ids.bytes());
        let documents = selection.lengths.iter().map(document).collect::<Option<Vec<_>>>()?;
        let mut lists = Ragged::default();
        for row in selection.rows {
            let bytes = documents.get(*row as usize)?;
            match self.ids {
                IdType::Int32 => {
                    lists.values.extend(bytes.as_chunks().0.iter().map(|id| i32::from_le_bytes(*id)))
                }
                IdType::Uint16 => {
                    lists
                        .values
                        .extend(bytes.as_chunks().0.iter().map(|id| i32::from(u16::from_le_bytes(*id))));
                }
            }
            lists.end_row();
        }
        rest.is_empty().then_some(Column::Int32List(lists))
    }
}
