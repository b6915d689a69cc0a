//! The `sketch` and `match` tasks, which find duplicates and leaks.
//!
//! A `sketch` task saves the keys of a slice, in a section for each `match` task. A `match` task takes one range
//! of keys from all slices, and saves its marks in a section for each slice of the training split.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::graph::Stage;
use super::spool::{Section, SectionWriter, SpoolWriter};
use super::worker::{Attempt, Worker};
use crate::Result;
use crate::dataset::manifest::FileRecord;
use crate::pipeline::Run;
use crate::pipeline::stream::repeats::{compared_splits, repeats};
use crate::pipeline::stream::saved_keys::{KeyWriter, keys_file};
use crate::select::{ENTRY_BYTES, Entry, Mark, Repeats, Sighting, Sorter, match_sightings};

const KEYS: &str = "keys";
/// The places of a slice's blocks.
const PLACES: &str = "places";
const MARKS: &str = "marks";

/// The result of `sketch`.
#[derive(Serialize, Deserialize)]
pub(super) struct SketchRecord {
    /// The source and row of the slice's first record.
    start: (u32, u64),
    /// The digests of its two files.
    keys: String,
    places: String,
}

/// The result of `match`.
#[derive(Serialize, Deserialize)]
pub(super) struct MatchRecord {
    /// The digest of its marks.
    marks: String,
    /// Its range of the dataset's keys, for later appends.
    pub keys: FileRecord,
}

/// Saves entries in ascending order, and returns the file's digest. `place` gives an entry's section, which
/// never falls, and what to save of it.
fn save_entries(
    path: PathBuf,
    sections: usize,
    entries: Sorter,
    place: impl Fn(Entry) -> (usize, Entry),
) -> Result<String> {
    let mut file = SectionWriter::create(path)?;
    entries.for_each(|entry| {
        let (section, entry) = place(entry);
        file.buffer(section).map(|buffer| buffer.extend_from_slice(bytemuck::bytes_of(&entry)))
    })?;
    file.finish(sections)
}

fn push_entries(bytes: &[u8], sorter: &mut Sorter) -> Result<()> {
    bytes.chunks_exact(ENTRY_BYTES).try_for_each(|entry| sorter.push(bytemuck::pod_read_unaligned(entry)))
}

impl Worker<'_> {
    pub fn sketch(&mut self, attempt: Attempt<'_>, run: &Run) -> Result<SketchRecord> {
        let Attempt { tasks, task, folder, .. } = attempt;
        let split = compared_splits(&tasks.schedule.recipe).swap_remove(task.split);
        let (start, mut sightings) = (attempt.start(), run.sorter(folder));
        let blocks = self
            .pass(attempt, run, |passes| passes.sketch((task.split, &split), start.source, &mut sightings))?;
        attempt.confirm_records(blocks.iter().map(|block| block.records).sum())?;
        let ranges = tasks.graph.count(Stage::Match);
        let keys = save_entries(folder.join(KEYS), ranges, sightings, |entry| {
            let seen = Sighting::unpack(entry);
            let range = ((seen.key >> 64) * ranges as u128) >> 64;
            (range as usize, Sighting { row: start.row + seen.row, ..seen }.pack())
        })?;
        let mut places = SpoolWriter::create(folder.join(PLACES))?;
        places.write_value(&blocks)?;
        Ok(SketchRecord { start: (start.source as u32, start.row), keys, places: places.finish()? })
    }
}

impl Attempt<'_> {
    pub fn match_keys(&self, run: &Run) -> Result<MatchRecord> {
        let Self { tasks, task, results, folder, .. } = *self;
        let (mut sightings, mut marks) = (run.sorter(folder), run.sorter(folder));
        let (sketches, range) = (
            tasks.graph.tasks(Stage::Sketch)?,
            Section { number: task.index, of: tasks.graph.count(Stage::Match) },
        );
        results.gather(&sketches, KEYS, range, |keys| push_entries(keys, &mut sightings))?;
        let mut keys = KeyWriter::create(folder, keys_file(&format!("{:05}", task.index)))?;
        let dedup = tasks.schedule.recipe.select.dedup;
        match_sightings(sightings, dedup, |seen| keys.push(seen), |mark| marks.push(mark.pack()))?;
        let training = &sketches[..tasks.graph.summary.training_slices];
        let starts = results.map(training, |sketch| Ok(results.record::<SketchRecord>(sketch)?.start))?;
        let marks = save_entries(folder.join(MARKS), starts.len(), marks, |entry| {
            let mut mark = Mark::unpack(entry);
            let slice = starts.partition_point(|start| *start <= (mark.source, mark.row)) - 1;
            // A pass counts rows from the start of its slice.
            mark.row -= starts[slice].1;
            (slice, mark.pack())
        })?;
        Ok(MatchRecord { marks, keys: keys.finish()? })
    }

    /// The duplicates and leaks in the task's slice, if the job drops any from it.
    pub fn repeats(&self, run: &Run) -> Result<Option<Repeats>> {
        let Self { tasks: super::Tasks { graph, schedule, .. }, task, results, folder, .. } = *self;
        if !graph.reads_marks(task) {
            return Ok(None);
        }
        let (own, mut marks) =
            (Section { number: task.index, of: graph.summary.training_slices }, run.sorter(folder));
        results.gather(&graph.tasks(Stage::Match)?, MARKS, own, |found| push_entries(found, &mut marks))?;
        let sketch = graph.task(Stage::Sketch, task.index)?;
        let places = results.record::<SketchRecord>(sketch)?.places;
        let blocks = results.open(sketch, PLACES)?.whole(&places)?.only_value()?;
        repeats(&schedule.recipe, marks, blocks, folder).map(Some)
    }
}
