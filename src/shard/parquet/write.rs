//! Appending column chunks to a Parquet file, and its footer.

use std::path::Path;
use std::sync::Arc;

use parquet::basic::{CompressionCodec, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;

use super::{Chunk, MAX_GROUP_ROWS, schema};
use crate::error::{Error, Result};
use crate::recipe::Compression;
use crate::shard::digest::HashedFile;
use crate::shard::{BatchSlice, ColumnSpec, ColumnType, FileDigest};

/// Row groups are numbered in 16 bits.
const MAX_GROUPS: usize = i16::MAX as usize;

/// The schema and compression of a set of files.
#[derive(Clone)]
pub(in crate::shard) struct Layout {
    schema: SchemaDescPtr,
    kinds: Vec<ColumnType>,
    compression: Compression,
}

impl Layout {
    pub fn new(columns: &[ColumnSpec], compression: Compression) -> Result<Self> {
        let schema = Arc::new(schema::declare(columns).map_err(internal)?);
        Ok(Self { schema, kinds: columns.iter().map(|column| column.kind).collect(), compression })
    }

    pub fn encode(&self, rows: &[BatchSlice], count: usize) -> Result<Vec<Chunk>> {
        if count > MAX_GROUP_ROWS {
            return Err(Error::Internal(format!("a row group of {count} rows is too large")));
        }
        let chunk = |(column, &kind)| Chunk::encode(rows, column, kind, self.compression);
        self.kinds.iter().enumerate().map(chunk).collect()
    }
}

pub(in crate::shard) struct Writer {
    file: HashedFile,
    layout: Layout,
    groups: Vec<RowGroupMetaData>,
}

impl Writer {
    pub fn create(path: &Path, layout: Layout) -> Result<Self> {
        let mut file = HashedFile::create(path, 0)?;
        file.write(b"PAR1")?;
        Ok(Self { file, layout, groups: Vec::new() })
    }

    pub fn append(&mut self, chunks: &[Chunk], rows: usize) -> Result<()> {
        let codec = match self.layout.compression {
            Compression::None => CompressionCodec::UNCOMPRESSED,
            Compression::Snappy => CompressionCodec::SNAPPY,
            Compression::Zstd => CompressionCodec::ZSTD,
        };
        let mut group = RowGroupMetaData::builder(self.layout.schema.clone())
            .set_num_rows(rows as i64)
            .set_ordinal(self.groups.len() as i32)
            .set_file_offset(self.file.position() as i64);
        let mut uncompressed_total = 0;
        for (chunk, leaf) in chunks.iter().zip(self.layout.schema.columns()) {
            let uncompressed = (chunk.header.len() + chunk.uncompressed_body) as i64;
            uncompressed_total += uncompressed;
            let column = ColumnChunkMetaData::builder(leaf.clone())
                .set_compression_codec(codec)
                .set_encodings(vec![Encoding::RLE, chunk.encoding])
                .set_num_values(chunk.levels as i64)
                .set_data_page_offset(self.file.position() as i64)
                .set_total_compressed_size(chunk.bytes() as i64)
                .set_total_uncompressed_size(uncompressed);
            group = group.add_column_metadata(column.build().map_err(internal)?);
            self.file.write(&chunk.header)?;
            self.file.write(&chunk.body)?;
        }
        self.groups.push(group.set_total_byte_size(uncompressed_total).build().map_err(internal)?);
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.file.position()
    }

    pub fn is_full(&self) -> bool {
        self.groups.len() >= MAX_GROUPS
    }

    pub fn finish(mut self) -> Result<FileDigest> {
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let created_by = concat!("shardwright version ", env!("CARGO_PKG_VERSION"));
        let about = FileMetaData::new(1, rows, Some(created_by.into()), None, self.layout.schema, None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(about, self.groups))
            .finish()
            .map_err(internal)?;
        self.file.write(&footer)?;
        self.file.finish(&[])
    }
}

fn internal(error: ParquetError) -> Error {
    Error::Internal(error.to_string())
}
