//! The `encode` task of a direct job: the rows of an earlier plan's `scan` task, with the numbers that their files
//! and shards have now. The result is the one that a new scan would give.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::graph::{Stage, Task};
use super::scan::ScanRecord;
use super::shards::RowsRecord;
use super::worker::Attempt;
use crate::Result;
use crate::account::Origin;
use crate::arrange::Shuffling;
use crate::batch::{Batch, BatchSlice, Column, Ragged};
use crate::dataset::OpenShard;
use crate::dataset::manifest::ColumnRecord;
use crate::engine::Plan;
use crate::pipeline::Run;
use crate::pipeline::write::bucket_writer::{BucketWriter, Destination, WrittenShards};
use crate::pipeline::write::meta::column_records;
use crate::shard::ColumnRole;
use crate::sync::{lock, unlocked};

/// Adds `shift` to the file number of each row, or of each piece in a packed row.
fn shift_sources(batch: &mut Batch, columns: &[ColumnRecord], shift: i32) {
    for (column, values) in columns.iter().zip(&mut batch.columns) {
        if let (
            ColumnRole::Source | ColumnRole::SequenceSources,
            Column::Int32(sources) | Column::Int32List(Ragged { values: sources, .. }),
        ) = (column.role, values)
        {
            sources.iter_mut().for_each(|source| *source += shift);
        }
    }
}

/// Copies one shard. Its rows go to `writer` in the groups that they were first appended in, which MindRecord does
/// not store, so that shards are cut as a new scan would cut them.
fn copy_shard(
    shard: &OpenShard<'_>,
    appended: &[usize],
    read: impl Fn(usize) -> Result<Batch>,
    mut append: impl FnMut(&[BatchSlice]) -> Result<()>,
) -> Result<()> {
    let (mut groups, mut unwritten) = (0..shard.group_rows().len(), None::<BatchSlice>);
    for &rows in appended {
        let (mut slices, mut lacking) = (Vec::new(), rows);
        while lacking > 0 {
            let BatchSlice { batch, rows } = match unwritten.take() {
                Some(rest) => rest,
                None => BatchSlice::whole(read(groups.next().ok_or_else(|| shard.fault("it lacks rows"))?)?),
            };
            let end = rows.end.min(rows.start + lacking);
            lacking -= end - rows.start;
            unwritten = (end < rows.end).then(|| BatchSlice { batch: batch.clone(), rows: end..rows.end });
            slices.push(BatchSlice { batch, rows: rows.start..end });
        }
        append(&slices)?;
    }
    Ok(())
}

impl Attempt<'_> {
    pub fn renumber(&self, plan: &Plan, run: &Run) -> Result<RowsRecord> {
        let scan = self.tasks.graph.task(Stage::Scan, self.task.scan)?;
        let RowsRecord { written, unshuffled } = self.results.record::<ScanRecord>(scan)?.rows;
        let shift = self.task.first_source as i32 - scan.first_source as i32;
        let write = |to: Destination<'_>| match (to.shuffling, &unshuffled) {
            (Shuffling::Into(shuffle), Some(saved)) => {
                self.read_unshuffled(scan, saved, |row| shuffle.add_renumbered(row, shift)).map(|()| written)
            }
            _ => self.renumber_shards(scan, written, shift, plan, run, to),
        };
        self.write_rows(plan, &self.split()?, Origin::default(), run, write)
    }

    fn renumber_shards(
        &self,
        scan: &Task,
        earlier: WrittenShards,
        shift: i32,
        plan: &Plan,
        run: &Run,
        to: Destination<'_>,
    ) -> Result<WrittenShards> {
        let root = &self.tasks.folder(self.tasks.graph.shard_holder(scan)?).done.path("");
        let (columns, buckets) = (&column_records(plan), Mutex::new(BTreeMap::new()));
        run.for_each(earlier.shards.chunk_by(|one, next| one.bucket == next.bucket), |shards| {
            let mut writer = BucketWriter::new(to, shards[0].bucket);
            for record in shards {
                let shard = &OpenShard::new(root, &plan.recipe, columns, record)?;
                let read = |group| {
                    let mut batch = self.options.check().and_then(|()| shard.read_stored(group, columns))?;
                    shift_sources(&mut batch, columns, shift);
                    Ok(batch)
                };
                let appended =
                    earlier.regrouped.get(&record.file.path).map_or(shard.group_rows(), Vec::as_slice);
                copy_shard(shard, appended, read, |rows| {
                    writer.append(to.codec.encode(rows)?).map(|pending| pending.hash())
                })?;
            }
            writer.close()?;
            lock(&buckets).insert(writer.bucket, writer.written);
            Ok(())
        })?;
        let mut written = WrittenShards { rows: earlier.rows, ..WrittenShards::default() };
        unlocked(buckets).into_values().for_each(|bucket| written.merge(bucket));
        Ok(written)
    }
}
