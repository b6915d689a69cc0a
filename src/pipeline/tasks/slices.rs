//! How the inputs of a job are shared out among its tasks.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::pipeline::resolve::Remarks;
use crate::pipeline::stream::sources::{InputFile, Sources};
use crate::pipeline::watched::WatchedFile;
use crate::storage::{Concurrency, unpacked_with};
use crate::{Error, Result};

/// The default task size gives about this many tasks, within the bounds below.
const USUAL_TASKS: u64 = 256;
const USUAL_TASK_SIZES: (u64, u64) = (32 << 20, 1 << 30);
const MAX_SLICES: u64 = 1_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PlannedSource {
    pub file: WatchedFile,
    pub split: String,
    /// How many slices share it.
    pub parts: usize,
}

/// What one task reads: whole files of one split, or a part of one file.
#[derive(Serialize, Deserialize)]
pub(super) struct Slice {
    /// The number of its first file among all of the job's.
    pub first_source: usize,
    /// At least one.
    pub sources: Vec<PlannedSource>,
    pub part: Option<usize>,
}

impl Slice {
    pub fn files(&self) -> Vec<&WatchedFile> {
        self.sources.iter().map(|source| &source.file).collect()
    }
}

/// What only `merge` needs to know of the inputs. It may grow with their number.
#[derive(Serialize, Deserialize)]
pub(super) struct InputNotes {
    /// The recipe's files, folders and globs for each split.
    pub patterns: BTreeMap<String, Vec<String>>,
    pub remarks: Remarks,
}

pub(super) fn watch(path: &str) -> Result<WatchedFile> {
    WatchedFile::new(path)?.ok_or_else(|| {
        let name = if path == "-" { "standard input" } else { path };
        Error::usage(format!(
            "{name} can be read only once, and tasks and --resume must be able to read their input again; \
             save it to a file first"
        ))
    })
}

fn concurrency(sources: &Sources) -> Concurrency {
    Concurrency::of(sources.list.iter().map(|source| source.path.as_str()))
}

pub(super) fn watch_all(sources: &Sources) -> Result<Vec<WatchedFile>> {
    concurrency(sources).map(&sources.list, |source| watch(&source.path))
}

pub(super) fn task_size(files: &[WatchedFile], asked: Option<u64>) -> Result<u64> {
    let total: u64 = files.iter().map(|file| file.stamp.bytes).sum();
    let (least, most) = USUAL_TASK_SIZES;
    let size = asked.unwrap_or((total / USUAL_TASKS).next_power_of_two().clamp(least, most));
    if size == 0 || total / size > MAX_SLICES {
        return Err(Error::usage(format!(
            "--task-size would make more than the limit of {MAX_SLICES} tasks a stage; raise it"
        )));
    }
    Ok(size)
}

/// A file that may share a slice with the one before it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Seam {
    /// False within a compressed archive, which every task that has a share of it must unpack whole.
    may_stay_open: bool,
    name_hash: u64,
    file: usize,
}

/// Joins files of these `sizes` into runs of at most `limit` bytes.
///
/// Seams are closed in the order of their hashes. From left to right, a new file would move the ends of all later
/// runs, and all their tasks would have to be done again.
fn runs(sizes: &[u64], mut seams: Vec<Seam>, limit: u64) -> Vec<Range<usize>> {
    // Both ends of a run hold the file at its other end, and its bytes.
    let mut ends: Vec<(usize, u64)> = sizes.iter().copied().enumerate().collect();
    seams.sort_unstable();
    for seam in seams {
        let ((first, before), (last, after)) = (ends[seam.file - 1], ends[seam.file]);
        if before + after <= limit || !seam.may_stay_open {
            (ends[first], ends[last]) = ((last, before + after), (first, before + after));
        }
    }
    let run_from = |first: usize| ends.get(first).map(|(last, _)| first..last + 1);
    successors(run_from(0), |run| run_from(run.end)).collect()
}

/// Each part of a file that is larger than `size` is a slice. Smaller files of a split share one.
pub(super) fn slices(sources: &Sources, files: Vec<WatchedFile>, size: u64) -> Result<Vec<Slice>> {
    let inputs: Vec<(&InputFile, WatchedFile)> = sources.list.iter().zip(files).collect();
    let planned = concurrency(sources).map(&inputs, |(source, file)| {
        let (parts, archive) = (file.stamp.bytes.div_ceil(size) as usize, unpacked_with(&source.path)?);
        let is_divided = parts > 1 && archive.is_none() && sources.open(source)?.is_divisible();
        let parts = if is_divided { parts } else { 1 };
        Ok((PlannedSource { file: file.clone(), split: source.split.clone(), parts }, archive))
    })?;
    let (planned, archives): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
    let seams =
        (1..planned.len()).filter(|file| planned[file - 1].split == planned[*file].split).map(|file| {
            let name = Path::new(&sources.list[file].path).file_name().unwrap_or_default();
            let may_stay_open = archives[file].is_none() || archives[file] != archives[file - 1];
            Seam { may_stay_open, name_hash: xxh3_64(name.as_encoded_bytes()), file }
        });
    let sizes: Vec<u64> = planned.iter().map(|source| source.file.stamp.bytes).collect();
    let slices_of = |run: Range<usize>| {
        let (first_source, sources) = (run.start, &planned[run]);
        let parts = sources[0].parts;
        (0..parts).map(move |part| Slice {
            first_source,
            sources: sources.to_vec(),
            part: (parts > 1).then_some(part),
        })
    };
    Ok(runs(&sizes, seams.collect(), size).into_iter().flat_map(slices_of).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The names in each run of 100 bytes, where file `n` has 5 to 11.
    fn groups(names: &[u64]) -> HashSet<Vec<u64>> {
        let sizes: Vec<u64> = names.iter().map(|name| 5 + name % 7).collect();
        let seam =
            |file: usize| Seam { may_stay_open: true, name_hash: xxh3_64(&names[file].to_le_bytes()), file };
        let runs = runs(&sizes, (1..names.len()).map(seam).collect(), 100);
        let bytes: Vec<u64> = runs.iter().map(|run| sizes[run.clone()].iter().sum()).collect();
        assert!(runs.iter().cloned().flatten().eq(0..names.len()));
        assert!(bytes.windows(2).all(|pair| pair[0].max(pair[1]) <= 100 && pair[0] + pair[1] > 100));
        runs.into_iter().map(|run| names[run].to_vec()).collect()
    }

    #[test]
    fn a_new_small_file_regroups_only_its_neighbours() {
        let all: Vec<u64> = (0..1000).collect();
        let after = groups(&all);
        let changed = (0..all.len()).map(|new| {
            let before = groups(&[&all[..new], &all[new + 1..]].concat());
            after.difference(&before).count()
        });
        assert!(after.len() > 80 && changed.max() <= Some(5));
    }
}
