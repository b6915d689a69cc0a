//! Lists the tasks of a job, each with a fingerprint of all that decides its result.
//!
//! That is the build, the recipe, the task's own input, and the fingerprints of the tasks whose results it reads.
//! A result is filed under its fingerprint, so a later plan keeps exactly those that still hold.

use serde::Serialize;

use super::graph::{Stage, Task};
use super::schedule::Schedule;
use super::slices::{InputNotes, Slice};
use crate::bucket::Lengths;
use crate::pipeline::splits::{Split, splits};
use crate::pipeline::stream::repeats::compared_splits;
use crate::{Error, Result};

const MAX_GATHERERS: usize = 1024;

/// How many `match` or `shuffle` tasks share the work of so many slices. Each reads a section of every slice's
/// result, so their number must grow slowly.
fn gatherers(slices: usize) -> usize {
    (4 * slices.isqrt()).min(slices).min(MAX_GATHERERS)
}

fn shard_prefix(number: usize, of: usize) -> String {
    let width = of.saturating_sub(1).to_string().len().max(5);
    format!("{number:0width$}-")
}

fn fingerprint(of: &impl Serialize) -> Result<String> {
    let json = serde_json::to_vec(of).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(blake3::hash(&json).to_hex()[..32].to_owned())
}

/// The key of a direct `scan` task ends in the numbers that it gives its files, shards and sections.
pub(super) fn without_numbering(key: &str) -> &str {
    key.split_once('.').map_or(key, |(rest, _)| rest)
}

/// What a task works on.
#[derive(Clone, Default, Serialize)]
struct Assignment {
    slice: Option<usize>,
    divider: Option<usize>,
    split: usize,
    shard_prefix: String,
    first_source: usize,
}

#[derive(Default)]
struct TaskList(Vec<Task>);

impl TaskList {
    /// Stages must be added in their order.
    fn add(&mut self, stage: Stage, assignment: Assignment, decided_by: &impl Serialize) -> Result<()> {
        let Assignment { slice, divider, split, shard_prefix, first_source } = assignment;
        let index = self.0.last().filter(|last| last.stage == stage).map_or(0, |last| last.index + 1);
        let key = format!("{}-{}", stage.name(), fingerprint(decided_by)?);
        self.0.push(Task {
            stage,
            index,
            key,
            slice,
            divider,
            split,
            shard_prefix,
            first_source,
            scan: index,
            kept: None,
            waits_for_copies: Vec::new(),
        });
        Ok(())
    }

    fn fingerprint_of(&self, stage: Stage) -> Result<String> {
        fingerprint(
            &self.0.iter().filter(|task| task.stage == stage).map(|task| &task.key).collect::<Vec<_>>(),
        )
    }
}

/// The tasks, stage after stage. With `is_direct`, `scan` tasks write the shards, and no `encode` is listed.
pub(super) fn list_tasks(
    schedule: &Schedule,
    notes: &InputNotes,
    slices: &[Slice],
    is_direct: bool,
) -> Result<Vec<Task>> {
    let Schedule { release, recipe, requested, tokenizers, thresholds, side_files, .. } = schedule;
    // The other splits do not matter to a task, so a file may be added as a new one.
    let mut settings = recipe.clone();
    settings.inputs.splits.retain(|name, _| Some(name.as_str()) == recipe.inputs.training_split());
    let job = fingerprint(&(release, settings, requested, tokenizers, thresholds, schedule.benchmarks()))?;
    let input = |slice: usize| (&job, &slices[slice].sources, slices[slice].part);
    let (mut list, mut dividers) = (TaskList::default(), Vec::new());
    for (at, slice) in slices.iter().enumerate() {
        if slice.part == Some(0) {
            list.add(Stage::Divide, Assignment { slice: Some(at), ..Assignment::default() }, &input(at))?;
        }
        dividers.push(slice.part.map(|_| list.0.len() - 1));
    }
    // Each slice that a split reads, with the assignment of a task that works on it.
    let assignments = |splits: &[Split]| {
        let mut all = Vec::new();
        for (split, Split { name, reads, .. }) in splits.iter().enumerate() {
            let own: Vec<usize> =
                (0..slices.len()).filter(|at| slices[*at].sources[0].split == *reads).collect();
            all.extend(own.iter().enumerate().map(|(number, &at)| {
                let shard_prefix = shard_prefix(number, own.len());
                let (divider, first_source) = (dividers[at], slices[at].first_source);
                (at, name.clone(), Assignment { slice: Some(at), divider, split, shard_prefix, first_source })
            }));
        }
        all
    };

    let compared = assignments(&compared_splits(recipe));
    let matchers = gatherers(compared.len());
    for (at, name, assignment) in compared {
        let numbering = (assignment.first_source, assignment.split, matchers);
        list.add(Stage::Sketch, assignment, &(input(at), name, numbering))?;
    }
    let sketches = list.fingerprint_of(Stage::Sketch)?;
    (0..matchers).try_for_each(|range| list.add(Stage::Match, Assignment::default(), &(&sketches, range)))?;

    let splits = splits(recipe, &Lengths::default());
    let (training, scanned) = (assignments(&splits[..1]), assignments(&splits));
    if recipe.buckets.edges.are_fitted() {
        for (at, _, assignment) in &training {
            list.add(Stage::Measure, assignment.clone(), &(input(*at), &sketches))?;
        }
        let measures = list.fingerprint_of(Stage::Measure)?;
        list.add(Stage::Fit, Assignment::default(), &measures)?;
    }

    let (fit, shufflers) =
        (list.fingerprint_of(Stage::Fit)?, if recipe.output.shuffle { gatherers(training.len()) } else { 0 });
    for (at, name, assignment) in &scanned {
        let of_training = (assignment.split == 0).then_some(&sketches);
        list.add(Stage::Scan, assignment.clone(), &(input(*at), name, &fit, of_training))?;
    }
    // Finished rows hold the numbers of their files, which saved segments do not. Rows that are to be shuffled are
    // also divided among the `shuffle` tasks.
    for scan in list.0.iter_mut().filter(|task| is_direct && task.stage == Stage::Scan) {
        let ranges = if scan.split == 0 { shufflers } else { 0 };
        scan.key = format!("{}.{}{}-{ranges}", scan.key, scan.shard_prefix, scan.first_source);
    }
    let scans = list.fingerprint_of(Stage::Scan)?;
    list.add(Stage::Merge, Assignment::default(), &(scans, side_files, notes))?;

    let merge = list.fingerprint_of(Stage::Merge)?;
    for (index, (_, _, assignment)) in scanned.into_iter().enumerate().filter(|_| !is_direct) {
        list.add(Stage::Encode, Assignment { divider: None, ..assignment }, &(&merge, index))?;
    }
    for range in 0..shufflers {
        let assignment = Assignment { shard_prefix: shard_prefix(range, shufflers), ..Assignment::default() };
        list.add(Stage::Shuffle, assignment, &(&merge, range))?;
    }
    Ok(list.0)
}
