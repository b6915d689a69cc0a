//! Reading shards, a row group at a time, from any number of threads.

use std::path::Path;

use super::source::ByteSource;
use super::{Batch, ColumnSpec, mindrecord, parquet};
use crate::error::Result;
use crate::recipe::ShardFormat;

/// An open shard. Damage to the file is an error, never a panic or an outsized allocation.
pub(crate) struct ShardReader {
    source: ByteSource,
    outline: Outline,
    directory: Directory,
}

/// What a shard holds, in the terms both formats share.
pub(super) struct Outline {
    pub columns: Vec<ColumnSpec>,
    pub group_rows: Vec<usize>,
}

enum Directory {
    Parquet(parquet::Directory),
    Mindrecord(mindrecord::Directory),
}

impl ShardReader {
    pub fn open(path: &Path, format: ShardFormat) -> Result<Self> {
        let source = ByteSource::open(path)?;
        let (outline, directory) = match format {
            ShardFormat::Parquet => {
                parquet::Directory::read(&source).map(|(outline, it)| (outline, Directory::Parquet(it)))?
            }
            ShardFormat::Mindrecord => mindrecord::Directory::read(&source)
                .map(|(outline, it)| (outline, Directory::Mindrecord(it)))?,
        };
        Ok(Self { source, outline, directory })
    }

    /// The columns, in the order they were written. Those of a stock MindRecord file whose types
    /// Shardwright does not write are left out.
    pub fn columns(&self) -> &[ColumnSpec] {
        &self.outline.columns
    }

    /// The number of rows in each group. A MindRecord group is a page, whatever groups were appended.
    pub fn group_rows(&self) -> &[usize] {
        &self.outline.group_rows
    }

    /// Reads the given positions of `columns()`, in the order given.
    pub fn read_group(&self, group: usize, columns: &[usize]) -> Result<Batch> {
        if group >= self.group_rows().len() || columns.iter().any(|&column| column >= self.columns().len()) {
            return Err(self.source.damaged("it lacks a row group or column that was asked for"));
        }
        let rows = self.group_rows()[group];
        let columns = match &self.directory {
            Directory::Parquet(directory) => {
                let gathered = self.source.gather(directory.span(group, columns))?;
                let source = gathered.as_ref().unwrap_or(&self.source);
                let read = |&column: &usize| {
                    directory.read_column(source, group, column, self.columns()[column].kind, rows)
                };
                columns.iter().map(read).collect::<Result<_>>()?
            }
            Directory::Mindrecord(directory) => directory.read_group(&self.source, group, columns, rows)?,
        };
        Ok(Batch { columns })
    }
}
