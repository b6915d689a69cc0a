//! Reading chosen rows and columns of a row group, without their padding. Everything that reads a
//! dataset's rows does it through here: the loader directly, and the rest by way of `rows`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::Dataset;
use super::manifest::{ColumnRecord, ShardRecord};
use super::publish::outlasting_swap;
use crate::batch::{Batch, Column, ColumnSpec, Ragged};
use crate::recipe::{Pad, Recipe, ShardFormat};
use crate::shard::{ColumnRole, RowSelection, ShardListing, ShardReader};
use crate::storage::fs::join;
use crate::{Error, Result};

/// A shard of a dataset, whose row groups are those of the manifest.
pub(crate) struct OpenShard<'a> {
    reader: ShardReader,
    /// Holds the columns that the shard's format cannot.
    side: Option<ShardReader>,
    path: PathBuf,
    /// The column that says how much of a row is padding. The MindSpore script's datasets have none.
    length: Option<&'a ColumnRecord>,
    pad: Pad,
}

impl Dataset {
    /// Opens a shard. Its columns are compared with the manifest's only as they are asked for.
    pub(crate) fn open_shard(&self, shard: &ShardRecord) -> Result<OpenShard<'_>> {
        OpenShard::new(self.path(), self.recipe(), &self.manifest().columns, shard)
    }

    /// The number of rows in each row group of a shard. It is opened only if the manifest does not say.
    pub(crate) fn group_rows<'a>(&self, shard: &'a ShardRecord) -> Result<Cow<'a, [usize]>> {
        let Some(listed) = &shard.row_groups else {
            return Ok(self.open_shard(shard)?.group_rows().to_vec().into());
        };
        // Readers size their work by these counts before they open the shard.
        let total = listed.iter().try_fold(0u64, |total, rows| total.checked_add(*rows as u64));
        if total != Some(shard.rows) || listed.iter().any(|rows| *rows > crate::shard::MAX_GROUP_ROWS) {
            let fault = format!("the manifest's row groups of {} do not add up", shard.file.path);
            return Err(Error::dataset(self.path(), fault));
        }
        Ok(listed.into())
    }
}

impl<'a> OpenShard<'a> {
    /// Opens a shard that lies under `root`.
    pub fn new(
        root: &Path,
        recipe: &Recipe,
        columns: &'a [ColumnRecord],
        shard: &ShardRecord,
    ) -> Result<Self> {
        let (path, format) = (join(root, &shard.file.path), recipe.output.format);
        let listing = ShardListing {
            columns: columns.iter().map(|column| ColumnSpec::new(&column.name, column.kind)).collect(),
            group_rows: shard.row_groups.as_deref().unwrap_or_default(),
            group_bytes: shard.row_group_bytes.as_deref().unwrap_or_default(),
        };
        let open = || ShardReader::open_listed(&path, format, shard.section_checksums.clone(), &listing);
        let reader = outlasting_swap(root, open)?;
        let side = shard.side.as_ref().map(|side| {
            let path = join(root, &side.file.path);
            outlasting_swap(root, || {
                ShardReader::open_checked(&path, ShardFormat::Parquet, Some(side.section_checksums.clone()))
            })
        });
        let side = side.transpose()?;
        let rows = reader.group_rows().iter().sum::<usize>() as u64;
        if rows != shard.rows {
            return Err(Error::dataset(
                path,
                format!("it holds {rows} rows, and the manifest says {}", shard.rows),
            ));
        }
        if shard.row_groups.as_ref().is_some_and(|listed| listed != reader.group_rows())
            || side.as_ref().is_some_and(|side| side.group_rows() != reader.group_rows())
        {
            return Err(Error::dataset(path, "its row groups are not those of the manifest"));
        }
        Ok(Self {
            reader,
            side,
            path,
            length: columns.iter().find(|column| column.role == ColumnRole::Length),
            pad: recipe.buckets.pad,
        })
    }

    /// The number of rows in each row group.
    pub fn group_rows(&self) -> &[usize] {
        self.reader.group_rows()
    }

    /// An error that names the shard.
    pub fn fault(&self, message: &str) -> Error {
        Error::dataset(&self.path, message)
    }

    /// Fails unless the shard has these columns and no others.
    pub fn check_columns(&self, columns: &[ColumnRecord]) -> Result<()> {
        if self.files().map(|file| file.columns().len()).sum::<usize>() != columns.len() {
            return Err(self.other_columns());
        }
        columns.iter().try_for_each(|column| self.position(column).map(drop))
    }

    fn files(&self) -> impl Iterator<Item = &ShardReader> {
        [&self.reader].into_iter().chain(&self.side)
    }

    /// Which of `files` holds a column, and where among its columns.
    fn position(&self, column: &ColumnRecord) -> Result<(usize, usize)> {
        let found = self.files().enumerate().find_map(|(number, file)| {
            Some((number, file.position(&column.name).filter(|at| file.columns()[*at].kind == column.kind)?))
        });
        found.ok_or_else(|| self.other_columns())
    }

    fn other_columns(&self) -> Error {
        self.fault("its columns are not those of the manifest")
    }

    /// Reads a whole row group as it is stored, with its padding.
    pub fn read_stored(&self, group: usize, columns: &[ColumnRecord]) -> Result<Batch> {
        // A format with a side file pads nothing, and its rows can be told apart only by their lengths.
        if self.side.is_some() {
            return self.read(group, columns.iter(), &Vec::from_iter(0..self.group_rows()[group] as u32));
        }
        let positions = columns.iter().map(|column| Ok(self.position(column)?.1));
        self.reader.read_group(group, &positions.collect::<Result<Vec<_>>>()?)
    }

    /// Reads `columns` of some rows of a group, which must ascend and lie within it.
    ///
    /// Padding is removed. Positions that count it, such as heads in rows padded on the left, stay as stored.
    pub fn read<'c>(
        &self,
        group: usize,
        columns: impl Iterator<Item = &'c ColumnRecord> + Clone,
        rows: &[u32],
    ) -> Result<Batch> {
        let length = self.length.filter(|_| columns.clone().any(|column| column.bucketed));
        let length = length.map(|column| self.position(column)).transpose()?;
        let mut positions =
            columns.clone().map(|column| self.position(column)).collect::<Result<Vec<_>>>()?;
        positions.extend(length);
        let fetched = self.files().enumerate().map(|(number, file)| {
            let own = positions.iter().filter(|(holder, _)| *holder == number).map(|(_, at)| *at);
            file.fetch(group, &own.collect::<Vec<_>>())
        });
        let fetched = fetched.collect::<Result<Vec<_>>>()?;
        let lengths = length.map(|(file, at)| fetched[file].decode(at, None)).transpose()?;
        let selection = match &lengths {
            Some(Column::Int32(lengths)) => {
                Some(RowSelection { rows, lengths, is_padded_left: self.pad == Pad::Left })
            }
            _ => None,
        };
        let select =
            |column: &Column| Column::gather(column.kind(), rows.iter().map(|row| (column, *row as usize)));
        let read = |(column, &(file, at)): (&ColumnRecord, &(usize, usize))| {
            if let Some(lengths) = lengths.as_ref().filter(|_| length == Some((file, at))) {
                return Ok(select(lengths));
            }
            Ok(match fetched[file].decode(at, selection.filter(|_| column.bucketed))? {
                selected @ Column::Int32List(_) if column.bucketed && selection.is_some() => selected,
                Column::Int32List(lists) if column.bucketed => {
                    let pad_id = column.pad.unwrap_or_default();
                    let ids = |row: &u32| trim_padding(lists.row(*row as usize), pad_id, self.pad);
                    Column::Int32List(Ragged::from_rows(rows.iter().map(ids)))
                }
                whole => select(&whole),
            })
        };
        Ok(Batch { columns: columns.zip(&positions).map(read).collect::<Result<_>>()? })
    }
}

/// Where no column gives its length, a row ends where its padding starts.
fn trim_padding(ids: &[i32], pad_id: i32, side: Pad) -> &[i32] {
    let is_padding = |id: &&i32| **id == pad_id;
    match side {
        Pad::Right => &ids[..ids.len() - ids.iter().rev().take_while(is_padding).count()],
        Pad::Left => &ids[ids.iter().take_while(is_padding).count()..],
        Pad::None => ids,
    }
}
