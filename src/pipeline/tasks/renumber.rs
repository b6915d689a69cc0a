//! Keeps the work of direct tasks when a file is added before theirs.
//!
//! Rows hold the number of their file, and shards are named after the number of their slice. A new file raises
//! both for all that follows it. Such a slice is not scanned again: the plan keeps its earlier `scan` task, and adds
//! an `encode` task that copies the shards with the new numbers. The copies are those that a new scan would write.

use std::collections::{BTreeMap, HashMap};
use std::mem::replace;
use std::path::Path;
use std::sync::Mutex;

use super::Tasks;
use super::fingerprints::without_numbering;
use super::graph::{Stage, Task};
use super::scan::ScanRecord;
use super::shards::RowsRecord;
use super::worker::Attempt;
use crate::Result;
use crate::account::Origin;
use crate::batch::{Batch, BatchSlice, Column, Ragged};
use crate::dataset::OpenShard;
use crate::dataset::manifest::ColumnRecord;
use crate::engine::Plan;
use crate::pipeline::Run;
use crate::pipeline::write::bucket_writer::{BucketWriter, Destination, WrittenShards};
use crate::pipeline::write::meta::column_records;
use crate::shard::ColumnRole;
use crate::sync::{lock, unlocked};

/// Where the plan in `work` has scanned a slice of `tasks` under other numbers, takes that task and adds an `encode`.
pub(super) fn keep_earlier_scans(tasks: &mut Vec<Task>, work: &Path) -> Result<()> {
    // A plan that is missing, damaged or of another build has nothing to keep.
    let Ok(earlier) = Tasks::open(work) else { return Ok(()) };
    let scans = earlier.graph.tasks(Stage::Scan).unwrap_or_default();
    let scans: HashMap<&str, &Task> =
        scans.into_iter().map(|scan| (without_numbering(&scan.key), scan)).collect();
    let kept = earlier.work.concurrency().map(tasks, |task| {
        match scans.get(without_numbering(&task.key)).filter(|scan| scan.key != task.key) {
            Some(scan) if !earlier.schedule.uploads && earlier.folder(scan).is_intact()? => Ok(Some(*scan)),
            _ => Ok(None),
        }
    })?;
    let mut encodes = Vec::new();
    for (task, kept) in tasks.iter_mut().zip(kept) {
        let Some(Task { key, first_source, shard_prefix, .. }) = kept.cloned() else { continue };
        let wanted = replace(task, Task { key, first_source, shard_prefix, ..task.clone() });
        encodes.push(Task {
            stage: Stage::Encode,
            index: encodes.len(),
            key: format!("encode-{}", wanted.key),
            scan: wanted.index,
            divider: None,
            ..wanted
        });
    }
    let after_merge = tasks.partition_point(|task| task.stage < Stage::Encode);
    tasks.splice(after_merge..after_merge, encodes);
    Ok(())
}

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
    /// The `encode` task of a direct job.
    pub fn renumber(&self, plan: &Plan, run: &Run) -> Result<RowsRecord> {
        let scan = self.tasks.graph.task(Stage::Scan, self.task.scan)?;
        let WrittenShards { shards, appended, rows } = self.results.record::<ScanRecord>(scan)?.rows.written;
        let (root, columns) = (&self.tasks.folder(scan).done.path(""), &column_records(plan));
        let shift = self.task.first_source as i32 - scan.first_source as i32;
        let shards: Vec<_> = shards.iter().zip(&appended).collect();
        let write = |to: Destination<'_>| {
            let buckets = Mutex::new(BTreeMap::new());
            run.for_each(shards.chunk_by(|(one, _), (next, _)| one.bucket == next.bucket), |shards| {
                let mut writer = BucketWriter::new(to, shards[0].0.bucket);
                for (shard, appended) in shards {
                    let shard = &OpenShard::new(root, &plan.recipe, columns, shard)?;
                    let read = |group| {
                        let mut batch =
                            self.options.check().and_then(|()| shard.read_stored(group, columns))?;
                        shift_sources(&mut batch, columns, shift);
                        Ok(batch)
                    };
                    copy_shard(shard, appended, read, |rows| {
                        writer.append(to.codec.encode(rows)?).map(|pending| pending.hash())
                    })?;
                }
                writer.close()?;
                lock(&buckets).insert(writer.bucket, writer.written);
                Ok(())
            })?;
            let mut written = WrittenShards { rows, ..WrittenShards::default() };
            unlocked(buckets).into_values().for_each(|bucket| written.merge(bucket));
            Ok(written)
        };
        self.write_rows(plan, &self.split()?, Origin::default(), run, write)
    }
}
