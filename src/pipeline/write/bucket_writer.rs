//! The shards of one bucket, written one after another.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::meta::place;
use crate::account::{Origin, StoredRows};
use crate::arrange::Shuffling;
use crate::checksum::PendingHashes;
use crate::dataset::FolderLayout;
use crate::dataset::manifest::{ShardRecord, SideFileRecord};
use crate::shard::{RowGroup, ShardCodec, ShardWriter};
use crate::{Error, Result};

/// Shards of one split, and the figures of their rows.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WrittenShards {
    pub shards: Vec<ShardRecord>,
    /// The number of rows in each group that was appended, for the shards that store other groups, by their paths.
    pub regrouped: BTreeMap<String, Vec<usize>>,
    pub rows: StoredRows,
}

impl WrittenShards {
    pub fn merge(&mut self, other: Self) {
        self.shards.extend(other.shards);
        self.regrouped.extend(other.regrouped);
        self.rows.merge(&other.rows);
    }
}

/// Where and how the shards of one split are written.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub root: &'a Path,
    pub layout: FolderLayout,
    pub codec: &'a ShardCodec,
    pub split: &'a str,
    /// Comes before a shard's number, to keep apart those of different tasks.
    pub prefix: &'a str,
    pub shard_size: u64,
    /// Where the rows' sources and numbers are counted from. A task counts from the start of its slice.
    pub start: Origin,
    pub shuffling: Shuffling<'a>,
    /// Told the name of each file once it is whole.
    pub hand_over: &'a (dyn Fn(&str) -> Result<()> + Sync),
}

pub(crate) struct BucketWriter<'a> {
    to: Destination<'a>,
    pub bucket: u32,
    open: Option<(String, ShardWriter)>,
    /// The open shard's side file, in a format that has one.
    side: Option<(String, ShardWriter)>,
    /// The rows of each group in the open shard.
    appended: Vec<usize>,
    /// Lacks the open shard.
    pub written: WrittenShards,
}

impl<'a> BucketWriter<'a> {
    pub fn new(to: Destination<'a>, bucket: u32) -> Self {
        Self { to, bucket, open: None, side: None, appended: Vec::new(), written: WrittenShards::default() }
    }

    pub fn append(&mut self, mut group: RowGroup) -> Result<PendingHashes> {
        if let Some((path, shard)) = &self.open {
            let one_file = self.to.layout == FolderLayout::Script;
            if shard.is_full() && one_file {
                return Err(Error::Data(format!(
                    "{path} has outgrown one file; use compile --preset mindspore-fasttext"
                )));
            }
            if shard.is_full() || !one_file && shard.bytes() + group.bytes() as u64 > self.to.shard_size {
                self.close()?;
            }
        }
        self.appended.push(group.rows());
        let side_group = group.take_side();
        let pending_hashes = self.shard()?.append(group)?;
        if let Some(((_, file), group)) = self.side.as_mut().zip(side_group) {
            file.append(group)?;
        }
        Ok(pending_hashes)
    }

    /// The open shard, made if there is none.
    pub fn shard(&mut self) -> Result<&mut ShardWriter> {
        let Destination { root, layout, codec, split, prefix, .. } = self.to;
        match &mut self.open {
            Some((_, shard)) => Ok(shard),
            open => {
                let number = format!("{prefix}{:05}", self.written.shards.len());
                let create = |codec: &ShardCodec, name: String| {
                    codec.create(&place(root, &name)?).map(|file| (name, file))
                };
                self.side =
                    codec.side().map(|side| create(side, layout.side_file(split, &number))).transpose()?;
                let name = layout.shard(split, self.bucket, &number, codec.extension());
                Ok(&mut open.insert(create(codec, name)?).1)
            }
        }
    }

    pub fn close(&mut self) -> Result<()> {
        let Some((path, shard)) = self.open.take() else { return Ok(()) };
        let mut record = ShardRecord::new(path, self.to.split, self.bucket, shard.finish()?);
        if let Some((path, file)) = self.side.take() {
            record.side = Some(SideFileRecord::new(path, file.finish()?));
        }
        record.files().try_for_each(|file| (self.to.hand_over)(&file.path))?;
        let appended = take(&mut self.appended);
        if record.row_groups.as_ref() != Some(&appended) {
            self.written.regrouped.insert(record.file.path.clone(), appended);
        }
        self.written.shards.push(record);
        Ok(())
    }
}
