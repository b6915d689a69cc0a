//! Reading shards, a row group at a time, from any number of threads.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

use super::SectionChecksums;
use super::format::{ColumnRequest, ShardContents, ShardDecoder, ShardListing};
use super::source::ByteSource;
use crate::batch::{Batch, Column, ColumnSpec};
use crate::error::Result;
use crate::recipe::ShardFormat;

/// An open shard. Damage to the file is an error, never a panic or an outsized allocation.
pub(crate) struct ShardReader {
    source: ByteSource,
    contents: ShardContents,
    positions: HashMap<String, usize>,
    decoder: Box<dyn ShardDecoder>,
    checksums: Option<SectionChecksums>,
}

impl ShardReader {
    /// Opens a file that has no section checksums. Only damage to its structure is noticed.
    pub fn open(path: &Path, format: ShardFormat) -> Result<Self> {
        Self::open_checked(path, format, None)
    }

    /// With `checksums`, no byte of the file is decoded before it has been checked.
    pub fn open_checked(
        path: &Path,
        format: ShardFormat,
        checksums: Option<SectionChecksums>,
    ) -> Result<Self> {
        Self::open_listed(path, format, checksums, &ShardListing::default())
    }

    /// As `open_checked`, and also for a format whose files do not describe themselves.
    pub fn open_listed(
        path: &Path,
        format: ShardFormat,
        checksums: Option<SectionChecksums>,
        listing: &ShardListing<'_>,
    ) -> Result<Self> {
        let (source, format) = (ByteSource::open(path)?, format.implementation());
        let metadata = format.read_metadata(&source)?;
        if checksums.as_ref().is_some_and(|checksums| !checksums.matches_metadata(&metadata)) {
            return Err(source.damaged("its metadata does not match the checksum in the manifest"));
        }
        let (contents, decoder) = format.decoder(&metadata, &source, listing)?;
        let positions = contents.columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        Ok(Self { source, contents, positions, decoder, checksums })
    }

    /// The columns, in the order they were written. Those of a stock MindRecord file whose types
    /// Shardwright does not write are left out.
    pub fn columns(&self) -> &[ColumnSpec] {
        &self.contents.columns
    }

    /// Where a column is among `columns()`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The number of rows in each group. A MindRecord group is a page, whatever groups were appended.
    pub fn group_rows(&self) -> &[usize] {
        &self.contents.group_rows
    }

    /// Reads the given positions of `columns()`, in the order given.
    pub fn read_group(&self, group: usize, columns: &[usize]) -> Result<Batch> {
        let fetched = self.fetch(group, columns)?;
        let columns = columns.iter().map(|column| fetched.decode(*column, None));
        Ok(Batch { columns: columns.collect::<Result<_>>()? })
    }

    /// Reads and checks the sections of a group that hold these positions of `columns()`.
    pub fn fetch(&self, group: usize, columns: &[usize]) -> Result<FetchedGroup<'_>> {
        if group >= self.group_rows().len() || columns.iter().any(|&column| column >= self.columns().len()) {
            return Err(self.source.damaged("it lacks a row group or column that was asked for"));
        }
        let mut sections: Vec<_> = columns.iter().map(|column| self.decoder.section_of(*column)).collect();
        sections.sort_unstable();
        sections.dedup();
        let ranges: Vec<_> = sections.iter().map(|section| self.decoder.locate(group, *section)).collect();
        let bytes = self.source.read_ranges(&ranges)?;
        if let Some(checksums) = &self.checksums {
            let first = group * self.contents.sections_per_group;
            let is_whole =
                |(section, bytes): (&usize, &Bytes)| checksums.matches_section(first + section, bytes);
            if !sections.iter().zip(&bytes).all(is_whole) {
                let cause = format!("row group {group} does not match its checksum in the manifest");
                return Err(self.source.damaged(cause));
            }
        }
        Ok(FetchedGroup { shard: self, group, sections, bytes })
    }
}

/// Sections of a row group that have been read, and are yet to be decoded.
pub(crate) struct FetchedGroup<'a> {
    shard: &'a ShardReader,
    group: usize,
    /// Ascending.
    sections: Vec<usize>,
    bytes: Vec<Bytes>,
}

impl FetchedGroup<'_> {
    /// Decodes one of the columns that were fetched. `selection` applies only to a list column.
    pub fn decode(&self, column: usize, selection: Option<RowSelection<'_>>) -> Result<Column> {
        let Self { shard, group, .. } = *self;
        let (spec, rows) = (&shard.columns()[column], shard.group_rows()[group]);
        let request = ColumnRequest { group, column, spec, rows, selection };
        let section = self.sections.binary_search(&shard.decoder.section_of(column)).ok();
        section.and_then(|at| shard.decoder.decode(&self.bytes[at], request)).ok_or_else(|| {
            let name = &spec.name;
            let cause =
                format!("column {name:?} of row group {group} is damaged, or another program rewrote it");
            shard.source.damaged(cause)
        })
    }
}

/// Some rows of a list column, without their padding.
#[derive(Clone, Copy)]
pub(crate) struct RowSelection<'a> {
    /// Ascending.
    pub rows: &'a [u32],
    /// The unpadded length of every row of the group.
    pub lengths: &'a [i32],
    pub is_padded_left: bool,
}

impl RowSelection<'_> {
    /// The part of `positions`, where a row is stored, that is not padding. None if the row's length is wrong.
    pub(super) fn unpadded(&self, row: u32, positions: Range<usize>) -> Option<Range<usize>> {
        let length = usize::try_from(*self.lengths.get(row as usize)?).ok()?;
        let padding = positions.len().checked_sub(length)?;
        let start = positions.start + if self.is_padded_left { padding } else { 0 };
        Some(start..start + length)
    }
}
