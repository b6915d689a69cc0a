//! Writing a dataset's rows again with other buckets, packing, order or format.
//!
//! Rows are read back with the ids that they have, and sorted into the order in which `compile` would arrange them.
//! Everything that tells of records, such as tables and the lists of dropped rows, is copied.

mod documents;
mod limits;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::budget::Demand;
use super::job::{codec, publish};
use super::memory_monitor::MemoryMonitor;
use super::remarks::add_model_remarks;
use super::splits::{Split, continued_splits, splits};
use super::write::bucket_writer::{Destination, WrittenShards};
use super::write::meta::{column_records, place, write_manifest};
use super::write::sharding::write_sorted;
use super::{Run, RunOptions};
use crate::account::{Origin, StoredRows};
use crate::arrange::Shuffling;
use crate::bucket::Lengths;
use crate::dataset::manifest::Manifest;
use crate::dataset::publish::Staging;
use crate::dataset::{CARD, SUCCESS};
use crate::engine::Plan;
use crate::error::AtPath;
use crate::recipe::Recipe;
use crate::storage::Location;
use crate::storage::fs::canonical;
use crate::sync::{lock, unlocked};
use crate::{Dataset, Error, Result};
use documents::Documents;

/// Writes the rows of `dataset` to `out` as [`compile`](super::compile) would by `recipe`, without the input files.
///
/// `recipe` is the dataset's own, with other buckets, packing, order or format. It is an error if a compile would
/// give other rows than the dataset holds, as it does where a new last bucket cuts some.
///
/// ```no_run
/// # fn main() -> shardwright::Result<()> {
/// use shardwright::{Dataset, RunOptions, convert};
///
/// let documents = Dataset::open("documents")?;
/// let recipe = documents.recipe().clone().with_flags(["--pack", "2048", "--shuffle"])?;
/// convert(&documents, &recipe, "packed", &RunOptions::default())?;
/// # Ok(())
/// # }
/// ```
pub fn convert(
    dataset: &Dataset,
    recipe: &Recipe,
    out: impl AsRef<Path>,
    options: &RunOptions,
) -> Result<Dataset> {
    let (out, memory) = (out.as_ref(), MemoryMonitor::start(options)?);
    if options.append || options.resume || options.rejects.is_some() {
        return Err(Error::usage("convert takes none of --append, --resume and --rejects"));
    }
    let plan = &Plan::new(limits::resolve(dataset, recipe)?, dataset.tokenizers()?)?;
    refuse_nesting(dataset.path(), out)?;
    let staging = Staging::begin(out, options.overwrite, &[])?;
    options.warn_early(staging.warning().as_slice())?;
    let run = &Run::start(options, Demand::of_conversion(plan))?;
    let documents = Documents { dataset, plan, run, scratch: staging.scratch() };

    let mut manifest = dataset.completed_manifest()?;
    let splits = new_splits(&documents)?;
    splits.iter().try_for_each(|split| limits::require_whole_rows(dataset, &plan.recipe, split))?;
    manifest.shards.clear();
    let mut lengths = Lengths::default();
    for split in splits.iter().filter(|split| dataset.rows(&split.name).is_some()) {
        let WrittenShards { shards, rows, .. } = write_split(&documents, split, &staging, &mut lengths)?;
        manifest.shards.extend(shards);
        describe_split(&mut manifest, split, &rows);
    }
    dataset.confirm_unchanged(&mut None)?;
    replace_model_remarks(&mut manifest, dataset, plan, &lengths)?;
    options.refuse_if_strict(&manifest.warnings)?;
    (manifest.recipe, manifest.columns) = (plan.recipe.clone(), column_records(plan));
    // The shards of earlier appends are no longer apart from the others.
    manifest.appends.iter_mut().for_each(|append| append.shards = 0);
    manifest.files.retain(|file| ![CARD, SUCCESS].contains(&&*file.path));
    manifest.files.iter().try_for_each(|file| copy_file(dataset, &file.path, staging.root()))?;
    write_manifest(staging.root(), options.layout, &mut manifest)?;
    run.review_memory(memory.peak())?;
    publish(staging, options)?;
    Ok(Dataset::new(out, options.layout, manifest))
}

fn refuse_nesting(dataset: &Path, out: &Path) -> Result<()> {
    // The nearest folder that exists has a real path, through any links.
    let real = |path: &Path| {
        let path = std::path::absolute(path).at(path)?;
        let resolved = path
            .ancestors()
            .find_map(|above| Some(canonical(above).ok()?.join(path.strip_prefix(above).ok()?)));
        Ok::<_, Error>(resolved.unwrap_or(path))
    };
    let (dataset, out) = (real(dataset)?, real(out)?);
    if dataset.starts_with(&out) || out.starts_with(&dataset) {
        return Err(Error::usage("convert needs an --out that lies apart from the dataset that it reads"));
    }
    Ok(())
}

/// Edges that were fitted by the same rule stay. A new rule is fitted to the stored training rows.
fn new_splits(documents: &Documents<'_>) -> Result<Vec<Split>> {
    let (recipe, stored) = (&documents.plan.recipe, documents.dataset.manifest());
    if !recipe.buckets.edges.are_fitted() || recipe.buckets.edges == stored.recipe.buckets.edges {
        return Ok(continued_splits(recipe, stored));
    }
    let lengths = Mutex::new(Lengths::default());
    documents.read(recipe.inputs.training_split().unwrap_or_default(), |rows| {
        lock(&lengths).merge(&rows.lengths.into_iter().collect());
        Ok(())
    })?;
    Ok(splits(recipe, &unlocked(lengths)))
}

fn write_split(
    documents: &Documents<'_>,
    split: &Split,
    staging: &Staging,
    lengths: &mut Lengths,
) -> Result<WrittenShards> {
    let Documents { plan, run, .. } = *documents;
    let (sorted, shape) = (documents.sorter(plan.recipe.shuffle_seed(&split.name), None)?, &plan.row_shape());
    let lengths = Mutex::new(lengths);
    documents.read(&split.name, |rows| {
        lock(&lengths).merge(&rows.lengths.iter().copied().collect());
        let bucket = |length: u32| {
            split.plan.ladder.bucket(length as usize).ok_or_else(|| limits::too_long(split, length))
        };
        let buckets = rows.lengths.iter().copied().map(bucket).collect::<Result<Vec<_>>>()?;
        sorted.add_to_buckets(&rows, shape, |row| buckets[row])
    })?;
    let to = Destination {
        root: staging.root(),
        layout: run.options.layout,
        codec: &codec(plan)?,
        split: &split.name,
        prefix: "",
        shard_size: plan.recipe.output.shard_size.0,
        start: Origin::default(),
        shuffling: Shuffling::Through(&sorted),
        hand_over: &|name| staging.hand_over(name, &run.options.cancel),
    };
    write_sorted(plan, split, to, run)
}

fn describe_split(manifest: &mut Manifest, split: &Split, rows: &StoredRows) {
    let record = manifest.splits.entry(split.name.clone()).or_default();
    (record.buckets, record.edges) = (rows.buckets(), split.plan.ladder.edges().to_vec());
}

/// What was said of the old rows and a model's length or padding gives way to what is true of the new ones.
fn replace_model_remarks(
    manifest: &mut Manifest,
    dataset: &Dataset,
    plan: &Plan,
    lengths: &Lengths,
) -> Result<()> {
    let mut old = Manifest { warnings: Vec::new(), hints: Vec::new(), ..manifest.clone() };
    add_model_remarks(&mut old, &Plan::new(dataset.recipe().clone(), dataset.tokenizers()?)?, lengths);
    manifest.warnings.retain(|warning| !old.warnings.contains(warning));
    manifest.hints.retain(|hint| !old.hints.contains(hint));
    add_model_remarks(manifest, plan, lengths);
    Ok(())
}

fn copy_file(dataset: &Dataset, name: &str, root: &Path) -> Result<()> {
    let (from, to) = (dataset.checked(name)?, place(root, name)?);
    io::copy(&mut Location::of(&from)?.stream()?, &mut File::create(&to).at(&to)?).map(drop).at(to)
}
