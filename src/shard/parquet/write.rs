//! Appending column chunks to a Parquet file, and its footer.

use std::path::Path;
use std::sync::Arc;

use parquet::basic::{CompressionCodec, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;

use super::page::{ChunkSummary, ColumnChunk};
use super::{MAX_GROUP_ROWS, schema};
use crate::batch::{BatchSlice, ColumnSpec, ColumnType};
use crate::checksum::PendingHashes;
use crate::error::{Error, Result};
use crate::recipe::Compression;
use crate::shard::digest::HashedFile;
use crate::shard::format::{ShardAppender, ShardEncoder};
use crate::shard::{FinishedShard, RowGroup, SectionChecksums};

/// Row groups are numbered in 16 bits.
const MAX_GROUPS: usize = i16::MAX as usize;

/// The schema and compression of a set of files.
pub(super) struct ParquetEncoder {
    schema: SchemaDescPtr,
    kinds: Vec<ColumnType>,
    compression: Compression,
}

impl ParquetEncoder {
    pub fn new(columns: &[ColumnSpec], compression: Compression) -> Result<Self> {
        let schema = Arc::new(schema::declare(columns).map_err(internal)?);
        Ok(Self { schema, kinds: columns.iter().map(|column| column.kind).collect(), compression })
    }

    fn describe(&self, ordinal: i32, group: &WrittenGroup) -> Result<RowGroupMetaData, ParquetError> {
        let codec = match self.compression {
            Compression::None => CompressionCodec::UNCOMPRESSED,
            Compression::Snappy => CompressionCodec::SNAPPY,
            Compression::Zstd => CompressionCodec::ZSTD,
        };
        let mut offset = group.offset as i64;
        let mut about = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(group.rows as i64)
            .set_ordinal(ordinal)
            .set_file_offset(offset)
            .set_total_byte_size(group.chunks.iter().map(|chunk| i64::from(chunk.uncompressed_bytes)).sum());
        for (chunk, leaf) in group.chunks.iter().zip(self.schema.columns()) {
            let column = ColumnChunkMetaData::builder(leaf.clone())
                .set_compression_codec(codec)
                .set_encodings(vec![Encoding::RLE, chunk.encoding])
                .set_num_values(chunk.levels.into())
                .set_data_page_offset(offset)
                .set_total_compressed_size(chunk.bytes.into())
                .set_total_uncompressed_size(chunk.uncompressed_bytes.into());
            about = about.add_column_metadata(column.build()?);
            offset += i64::from(chunk.bytes);
        }
        about.build()
    }
}

impl ShardEncoder for ParquetEncoder {
    fn encode(&self, rows: &[BatchSlice]) -> Result<RowGroup> {
        let count = rows.iter().map(|slice| slice.rows.len()).sum();
        if count > MAX_GROUP_ROWS {
            return Err(Error::Internal(format!("a row group of {count} rows is too large")));
        }
        let chunk = |(column, &kind)| ColumnChunk::encode(rows, column, kind, self.compression);
        let chunks: Vec<ColumnChunk> = self.kinds.iter().enumerate().map(chunk).collect::<Result<_>>()?;
        Ok(RowGroup::new(count, chunks.iter().map(ColumnChunk::bytes).sum(), chunks))
    }

    fn create(self: Arc<Self>, path: &Path, _description: &str) -> Result<Box<dyn ShardAppender>> {
        let mut file = HashedFile::create(path)?;
        file.write(b"PAR1")?;
        Ok(Box::new(ParquetAppender { file, encoder: self, groups: Vec::new() }))
    }
}

struct ParquetAppender {
    file: HashedFile,
    encoder: Arc<ParquetEncoder>,
    groups: Vec<WrittenGroup>,
}

struct WrittenGroup {
    offset: u64,
    rows: usize,
    chunks: Vec<ChunkSummary>,
}

impl ShardAppender for ParquetAppender {
    fn append(&mut self, group: &RowGroup) -> Result<PendingHashes> {
        let chunks: &Vec<ColumnChunk> = group.encoded()?;
        let summaries = chunks.iter().map(|chunk| chunk.summary).collect();
        self.groups.push(WrittenGroup { offset: self.bytes(), rows: group.rows(), chunks: summaries });
        for chunk in chunks {
            self.file.write(&chunk.header)?;
            self.file.write_shared(chunk.body.clone())?;
        }
        Ok(self.file.pending_hashes())
    }

    fn bytes(&self) -> u64 {
        self.file.position()
    }

    fn is_full(&self) -> bool {
        self.groups.len() >= MAX_GROUPS
    }

    fn finish(mut self: Box<Self>) -> Result<FinishedShard> {
        let groups = (0..).zip(&self.groups).map(|(ordinal, group)| self.encoder.describe(ordinal, group));
        let groups: Vec<_> = groups.collect::<Result<_, _>>().map_err(internal)?;
        let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
        let created_by = concat!("shardwright version ", env!("CARGO_PKG_VERSION"));
        let about =
            FileMetaData::new(1, rows, Some(created_by.into()), None, self.encoder.schema.clone(), None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(about, groups))
            .finish()
            .map_err(internal)?;
        self.file.write(&footer)?;
        let chunks = self.groups.iter().flat_map(|group| &group.chunks);
        Ok(FinishedShard {
            group_bytes: None,
            checksums: SectionChecksums::new(&footer, chunks.map(|chunk| chunk.checksum)),
            group_rows: self.groups.iter().map(|group| group.rows).collect(),
            data: self.file.finish()?,
            index: None,
        })
    }
}

fn internal(error: ParquetError) -> Error {
    Error::Internal(error.to_string())
}
