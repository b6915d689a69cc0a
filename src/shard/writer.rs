//! Writing shards: row groups are encoded on any thread, then appended in order by one writer per file.

use std::any::Any;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::format::{EncoderOptions, ShardAppender, ShardEncoder};
use super::{FileDigest, SectionChecksums};
use crate::batch::{Batch, BatchSlice, Column, ColumnSpec};
use crate::checksum::PendingHashes;
use crate::error::{Error, Result};
use crate::recipe::{Compression, ShardFormat};

/// The format and columns that the shards of one dataset share.
#[derive(Clone)]
pub(crate) struct ShardCodec {
    format: ShardFormat,
    columns: Vec<ColumnSpec>,
    description: String,
    encoder: Arc<dyn ShardEncoder>,
    /// The positions of the columns that the format cannot hold, and the codec of their side file.
    side: Option<(Vec<usize>, Box<Self>)>,
}

impl ShardCodec {
    /// A format with no compression to choose ignores it.
    pub fn new(format: ShardFormat, compression: Compression, columns: Vec<ColumnSpec>) -> Result<Self> {
        Self::with_options(format, EncoderOptions { compression, id_count: None }, columns)
    }

    pub fn with_options(
        format: ShardFormat,
        options: EncoderOptions,
        columns: Vec<ColumnSpec>,
    ) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(column) = columns.iter().find(|column| !names.insert(&column.name)) {
            return Err(Error::usage(format!("two output columns are named {:?}; rename one", column.name)));
        }
        let encoder = format.implementation().encoder(&columns, options)?;
        let others =
            columns.iter().cloned().enumerate().filter(|(_, it)| !format.implementation().holds(it.kind));
        let (positions, others): (Vec<_>, Vec<_>) = others.unzip();
        let side = (!others.is_empty()).then(|| Self::with_options(ShardFormat::Parquet, options, others));
        let side = side.transpose()?.map(|codec| (positions, Box::new(codec)));
        Ok(Self { format, columns, description: "shardwright".into(), encoder, side })
    }

    /// What writes each shard's side file, if it needs one.
    pub fn side(&self) -> Option<&Self> {
        self.side.as_ref().map(|(_, codec)| &**codec)
    }

    /// Sets the description of the schema, for formats that store one.
    pub fn described(self, description: &str) -> Self {
        Self { description: description.to_owned(), ..self }
    }

    pub fn extension(&self) -> &'static str {
        self.format.implementation().extension()
    }

    /// Does the heavy work of writing `rows`.
    pub fn encode(&self, rows: &[BatchSlice]) -> Result<RowGroup> {
        if !rows.iter().all(|slice| self.matches(slice)) {
            return Err(Error::Internal("a batch does not match the columns of its shard".into()));
        }
        let mut group = self.encoder.encode(rows)?;
        if let Some((positions, codec)) = &self.side {
            let of_side_file = |slice: &BatchSlice| {
                let columns = positions.iter().map(|at| slice.batch.columns[*at].clone()).collect();
                BatchSlice { batch: Arc::new(Batch { columns }), rows: slice.rows.clone() }
            };
            group.side = Some(Box::new(codec.encode(&rows.iter().map(of_side_file).collect::<Vec<_>>())?));
        }
        Ok(group)
    }

    fn matches(&self, slice: &BatchSlice) -> bool {
        let columns = &slice.batch.columns;
        columns.iter().map(Column::kind).eq(self.columns.iter().map(|column| column.kind))
            && columns.iter().all(|column| slice.rows.end <= column.len())
    }

    /// The file's folder may be renamed later. The file may not: MindRecord records its own name.
    pub fn create(&self, path: &Path) -> Result<ShardWriter> {
        self.encoder.clone().create(path, &self.description).map(ShardWriter)
    }
}

/// Rows in the bytes of their format, ready to be appended to any shard of their codec.
pub(crate) struct RowGroup {
    rows: usize,
    bytes: usize,
    encoded: Box<dyn Any + Send>,
    side: Option<Box<Self>>,
}

impl RowGroup {
    pub(super) fn new(rows: usize, bytes: usize, encoded: impl Any + Send) -> Self {
        Self { rows, bytes, encoded: Box::new(encoded), side: None }
    }

    /// The same rows for the side file.
    pub fn take_side(&mut self) -> Option<Self> {
        self.side.take().map(|group| *group)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What the format's encoder passed to `new`.
    pub(super) fn encoded<T: Any>(&self) -> Result<&T> {
        let encoded = self.encoded.downcast_ref();
        encoded.ok_or_else(|| Error::Internal("a row group was encoded for another format".into()))
    }
}

/// A shard being written. It is unreadable until `finish`.
pub(crate) struct ShardWriter(Box<dyn ShardAppender>);

/// A shard's files, and what a reader needs to know of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FinishedShard {
    pub data: FileDigest,
    /// The name and digest of the index file, which lies in the data file's folder.
    pub index: Option<(String, FileDigest)>,
    /// The number of rows in each row group, as a reader will find them.
    pub group_rows: Vec<usize>,
    /// The size of each row group, if the files do not record it.
    pub group_bytes: Option<Vec<u64>>,
    pub checksums: SectionChecksums,
}

impl ShardWriter {
    pub fn append(&mut self, group: RowGroup) -> Result<PendingHashes> {
        if group.rows == 0 { Ok(PendingHashes::default()) } else { self.0.append(&group) }
    }

    /// The size of the rows appended so far.
    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    /// Whether the next group must go to another file.
    pub fn is_full(&self) -> bool {
        self.0.is_full()
    }

    /// Completes the shard's files and syncs them to disk.
    pub fn finish(self) -> Result<FinishedShard> {
        self.0.finish()
    }
}
