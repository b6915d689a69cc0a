//! Adding files to a dataset.
//!
//! The new files go through the passes of any compile, which start from the dataset's tables, bucket edges, keys
//! and count of sources. The result is compared with the old rows, and merged into the old manifest.

mod drift;
mod merge;
mod new_files;

use std::path::Path;

use super::RunOptions;
use super::job::{check_rejects_path, compile_anew, stream, tell_of_publishing};
use super::known_checksums::KnownChecksums;
use super::memory_monitor::MemoryMonitor;
use super::remarks::keep_news;
use super::resolve::{find_benchmarks, resolve_append};
use super::stream::sources::Sources;
use super::tables::linker;
use super::watched::LocalFiles;
use super::write::meta::{column_records, write_manifest};
use crate::dataset::manifest::{ColumnRecord, Manifest};
use crate::dataset::publish::AppendStaging;
use crate::engine::Plan;
use crate::recipe::Recipe;
use crate::{Dataset, Error, Result};
use drift::Drift;
use new_files::NewFiles;
use new_files::SkippedFiles;

/// What a run with `--append` did.
pub(crate) struct Appended {
    pub dataset: Dataset,
    /// The files that it added, and the records that it wrote of them.
    pub files: usize,
    pub rows: u64,
    pub skipped: SkippedFiles,
}

impl Appended {
    fn of(added: &Manifest) -> (usize, u64) {
        (added.sources.len(), added.splits.values().map(|split| split.rows.written).sum())
    }
}

/// Adds the files of `given` that the dataset in `out` lacks, or compiles them if there is none.
///
/// The manifest keeps the warnings of all runs, so those of this one are told to `on_warning`.
pub(crate) fn append(given: &Recipe, out: &Path, options: &RunOptions) -> Result<Appended> {
    if options.overwrite || options.resume {
        return Err(Error::usage("--append cannot be combined with --overwrite or --resume"));
    }
    if let Some(target) = AppendStaging::begin(out)? {
        return append_to(target, given, options);
    }
    let dataset = compile_anew(given, out, options)?;
    options.warn_early(&dataset.manifest().warnings)?;
    let (files, rows) = Appended::of(dataset.manifest());
    Ok(Appended { dataset, files, rows, skipped: SkippedFiles::default() })
}

fn append_to(target: AppendStaging, given: &Recipe, options: &RunOptions) -> Result<Appended> {
    let (memory, previous, staging) =
        (MemoryMonitor::start(options)?, target.previous.clone(), &target.staging);
    options.warn_early(staging.warning().as_slice())?;
    let mut recipe = recipe_for(&previous, given, options)?;
    let inputs = recipe.inputs.clone();
    let mut found = options.monitor(|monitor| Sources::find(&recipe, monitor))?;
    // The dataset may lie in the folder that it is made from.
    if let Ok(own) = std::fs::canonicalize(previous.path()) {
        found.list.retain(|file| !std::fs::canonicalize(&file.path).is_ok_and(|path| path.starts_with(&own)));
    }
    check_rejects_path(previous.path(), &found.paths(), options)?;
    let mut checksums = KnownChecksums::load(previous.path());
    let new = NewFiles::among(found, previous.manifest(), &mut checksums, staging.scratch(), options)?;
    if new.is_empty() {
        checksums.save();
        return Ok(Appended { dataset: previous, files: 0, rows: 0, skipped: new.skipped });
    }
    recipe.inputs.splits = new.patterns(previous.recipe(), &inputs.splits);
    // The dataset holds its own copy of the ids that it reused.
    let watched =
        LocalFiles::watch(&Recipe { reuse: None, ..recipe.clone() }, Vec::new())?.and(new.local_files());
    let (sources, stamps, skipped) = new.into_sources(&recipe, given, previous.manifest())?;
    let resolved = resolve_append(recipe, sources, &previous)?;
    require_same_columns(&resolved.plan, &previous)?;
    options.warn_early(&resolved.remarks.warnings)?;
    let (told, linker) = (resolved.remarks.warnings.clone(), linker(&resolved.plan, Some(&previous))?);
    let drift = Drift::before(&resolved.plan, &linker);
    let (mut added, run) = watched.vouch_for(stream(resolved, linker, staging, options))?;

    let mut manifest = previous.completed_manifest()?;
    keep_news(&mut added, &manifest);
    added.warnings.extend(drift.warnings(&manifest, &added));
    options.refuse_if_strict(&added.warnings)?;
    merge::add(&mut manifest, &added, inputs);
    merge::join_lists(&mut manifest, &added, &previous, staging)?;
    merge::require_same_vectors(&previous, &added, staging.root())?;
    write_manifest(staging.root(), options.layout, &mut manifest)?;
    run.review_memory(memory.peak())?;
    options.check()?;
    tell_of_publishing(target.publish(&manifest, &options.cancel)?, options);

    for (source, stamp) in added.sources.iter().zip(stamps) {
        stamp.inspect(|stamp| checksums.insert(&source.path, stamp, &source.checksum));
    }
    checksums.save();
    let (files, rows) = Appended::of(&added);
    added.warnings.retain(|warning| !told.contains(warning));
    options.warn_early(&added.warnings)?;
    Ok(Appended { dataset: Dataset::new(previous.path(), options.layout, manifest), files, rows, skipped })
}

/// The dataset's recipe with the inputs that were given, if the two agree.
fn recipe_for(previous: &Dataset, given: &Recipe, options: &RunOptions) -> Result<Recipe> {
    let (stored, mut given) = (previous.recipe(), given.clone());
    if stored.select.limit.is_some() {
        return Err(Error::usage(
            "the dataset was made with --limit, so it holds only a part of its files and cannot be appended to",
        ));
    }
    options.monitor(|monitor| find_benchmarks(&mut given, monitor))?;
    let recipe = stored.for_append(&given)?;
    if recipe.inputs.splits.is_empty() {
        return Err(Error::usage(
            "there is no input; name the files to append, or the folder that holds them",
        ));
    }
    let mut whole = recipe.clone();
    whole.inputs.splits.extend(stored.inputs.splits.clone());
    whole.validate()?;
    match (stored.inputs.training_split(), whole.inputs.training_split()) {
        (Some(old), Some(new)) if old != new => Err(Error::usage(format!(
            "the dataset trains on its split {old}, and a split named {new} would take that place; write {old}=PATH"
        ))),
        _ => Ok(recipe),
    }
}

/// Readers take all the shards of a dataset to have one schema.
fn require_same_columns(plan: &Plan, previous: &Dataset) -> Result<()> {
    let shape = |column: &ColumnRecord| (column.name.clone(), column.kind, column.pad);
    if column_records(plan).iter().map(shape).eq(previous.manifest().columns.iter().map(shape)) {
        return Ok(());
    }
    let fault =
        "this release writes other columns for its recipe, so it cannot be appended to; compile it again";
    Err(Error::dataset(previous.path(), fault))
}
