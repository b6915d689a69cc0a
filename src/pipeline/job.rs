//! One compile, from its recipe to its published dataset.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::RunOptions;
use super::ledger::Ledger;
use super::meta::{MetaWriter, column_records};
use super::passes::{Passes, Split};
use super::remarks::{add_model_remarks, add_remarks, some_names};
use super::resolve::{Remarks, choose, settle};
use super::sources::Sources;
use super::tables::{linker, locate_vectors, rereads_training, take_census};
use super::writers::Destination;
use crate::bucket::{Ladder, Lengths};
use crate::dataset::manifest::{FORMAT_VERSION, Manifest};
use crate::dataset::publish::Staging;
use crate::dataset::{FolderLayout, REJECTS};
use crate::download::Watch;
use crate::engine::{Depth, Growth, Linker, Plan, SplitPlan};
use crate::error::AtPath;
use crate::recipe::{Edges, Recipe, VocabSpec};
use crate::shard::ShardCodec;
use crate::storage::require_local;
use crate::sync::{lock, unlocked};
use crate::{Dataset, Error, Result};

/// Compiles a recipe into `out`, a folder or `s3://` URL. Whatever happens, it holds a whole dataset or none.
///
/// ```
/// use shardwright::{Recipe, RunOptions, compile};
///
/// # fn main() -> shardwright::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let out = folder.path().join("reviews");
/// let recipe = Recipe::default().with_input("train", "examples/reviews_train.csv").with_flags(["--ngrams", "1"])?;
/// let dataset = compile(&recipe, &out, &RunOptions::default())?;
/// let ids = dataset.encoder()?.encode("A fine kettle.")?;
/// assert_eq!(dataset.id_to_token("input_ids", ids[0])?.as_deref(), Some("<p>"));
/// # Ok(())
/// # }
/// ```
pub fn compile(recipe: &Recipe, out: impl AsRef<Path>, options: &RunOptions) -> Result<Dataset> {
    let (out, mut recipe) = (out.as_ref(), recipe.clone());
    recipe.validate()?;
    let watch =
        Watch { cancel: &options.cancel, progress: &|task, done, total| options.report(task, done, total) };
    let (tokenizers, base) = settle(&mut recipe, &watch)?;
    let mut sources = Sources::find(&recipe)?;
    check_rejects_path(out, &sources, options)?;
    let staging = match options.layout {
        FolderLayout::Partitioned => Staging::begin(out, options.overwrite, &sources.paths())?,
        FolderLayout::Script => Staging::begin_files(out)?,
    };
    if rereads_training(&recipe) {
        sources.copy_streams(staging.scratch())?;
    }
    let mut remarks = Remarks::default();
    choose(&mut recipe, &sources, &mut remarks)?;
    let plan = Arc::new(Plan::new(recipe, tokenizers)?);
    sources.check_columns(&plan)?;
    let linker = linker(&plan, base.as_ref(), options)?;
    let scanners = (0..options.thread_count()).map(|_| None).collect();
    let passes = Passes { plan: &plan, sources: &sources, options, scanners };
    let manifest =
        Job { passes, linker, staging: &staging, watch, manifest: new_manifest(&plan, remarks) }.run()?;
    staging.flush(&options.cancel)?;
    watch.check()?;
    match options.layout {
        FolderLayout::Partitioned => staging.publish()?,
        FolderLayout::Script => staging.publish_files(options.layout.meta_folder())?,
    }
    Ok(Dataset::new(out, options.layout, manifest))
}

/// The recipe that `compile` would run, with the columns and label kinds that it would choose.
pub(crate) fn resolve(recipe: &Recipe, watch: &Watch<'_>) -> Result<(Recipe, Remarks)> {
    let (mut recipe, mut remarks) = (recipe.clone(), Remarks::default());
    recipe.validate()?;
    let (tokenizers, _) = settle(&mut recipe, watch)?;
    let sources = Sources::find(&recipe)?;
    choose(&mut recipe, &sources, &mut remarks)?;
    let plan = Plan::new(recipe, tokenizers)?;
    sources.check_columns(&plan)?;
    Ok((plan.recipe, remarks))
}

fn check_rejects_path(out: &Path, sources: &Sources, options: &RunOptions) -> Result<()> {
    let Some(path) = &options.rejects else { return Ok(()) };
    require_local(path, "--rejects")?;
    let real = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).at(path);
    let rejects = real(path)?;
    if rejects.starts_with(real(out)?)
        || sources.list.iter().any(|source| real(source.path.as_ref()).is_ok_and(|input| input == rejects))
    {
        return Err(Error::usage("--rejects must name a file that is not an input, and is outside --out"));
    }
    Ok(())
}

fn new_manifest(plan: &Plan, remarks: Remarks) -> Manifest {
    Manifest {
        format_version: FORMAT_VERSION,
        recipe: plan.recipe.clone(),
        columns: column_records(plan),
        sources: Vec::new(),
        splits: BTreeMap::new(),
        vocabularies: BTreeMap::new(),
        classes: BTreeMap::new(),
        composites: BTreeMap::new(),
        tokenizers: BTreeMap::new(),
        embeddings: None,
        warnings: remarks.warnings,
        hints: remarks.hints,
        shards: Vec::new(),
        files: Vec::new(),
    }
}

/// The training split first, then the others by name. `training` holds the lengths that edges are fitted to.
fn splits(recipe: &Recipe, training: &Lengths) -> Vec<Split> {
    let first = recipe.inputs.training_split().unwrap_or_default();
    let common = Ladder::new(&recipe.buckets.edges, training);
    let split = |name: &String, reads: &str, share| {
        let ladder = match (recipe.buckets.split_edges.get(name), &recipe.buckets.edges) {
            (Some(edges), _) | (_, Edges::Listed(edges)) if recipe.compat.is_some() => {
                Ladder::AsListed(edges.clone())
            }
            (Some(edges), _) => Ladder::fixed(edges),
            (None, _) => common.clone(),
        };
        let plan = SplitPlan { ladder, overflow: recipe.buckets.overflow, share, depth: Depth::Rows };
        Split { name: name.clone(), reads: reads.to_owned(), is_training: name == first, plan }
    };
    let (mut splits, mut percent, mut held) = (Vec::new(), 0.0, 0);
    for (name, share) in &recipe.inputs.holdout {
        percent += share.0;
        let end = ((percent / 100.0 * SplitPlan::HASHES as f64) as u64).min(SplitPlan::HASHES - 1);
        splits.push(split(name, first, Some(held..end)));
        held = end;
    }
    let rest = |name: &String| (name == first && held > 0).then_some(held..SplitPlan::HASHES);
    splits.extend(recipe.inputs.splits.keys().map(|name| split(name, name, rest(name))));
    splits.sort_by(|a, b| (!a.is_training, &a.name).cmp(&(!b.is_training, &b.name)));
    splits
}

struct Job<'a> {
    passes: Passes<'a>,
    linker: Linker,
    staging: &'a Staging,
    watch: Watch<'a>,
    manifest: Manifest,
}

impl Job<'_> {
    fn run(mut self) -> Result<Manifest> {
        let (plan, options) = (self.passes.plan, self.passes.options);
        let output = &plan.recipe.output;
        let codec = ShardCodec::new(output.format, output.compression, plan.schema())?;
        let codec = if plan.recipe.compat.is_some() { codec.described("fasttext") } else { codec };
        let vectors = locate_vectors(plan, &self.watch)?;
        let splits = splits(&plan.recipe, &self.measure()?);
        take_census(&mut self.passes, &splits[0], &self.linker, self.staging.scratch())?;
        let extends = |table: usize| {
            plan.tables[table].vocabulary.as_ref().is_some_and(VocabSpec::extends_from_vectors)
        };
        if let Some((table, file)) = vectors.as_ref().filter(|(table, _)| extends(*table)) {
            self.linker.tables[*table].known = Some(file.words(&self.watch)?);
        }
        let lengths = self.write_splits(&splits, &codec)?;
        self.passes.scanners.clear();
        self.manifest.sources = self.passes.sources.records();
        add_remarks(&mut self.manifest, options.layout);
        add_model_remarks(&mut self.manifest, plan, &self.watch, |most| {
            lengths.iter().filter(|(length, _)| *length > most).map(|(_, rows)| rows).sum()
        });
        let mut meta = MetaWriter { root: self.staging.root(), options, manifest: &mut self.manifest };
        meta.tables(&self.linker)?;
        meta.tokenizers(plan)?;
        if let Some((table, file)) = &vectors {
            meta.embeddings(&self.linker.tables[*table], file, &self.watch)?;
        }
        meta.finish()?;
        Ok(self.manifest)
    }

    /// The lengths of the training rows, if the bucket edges depend on them.
    fn measure(&mut self) -> Result<Lengths> {
        let recipe = &self.passes.plan.recipe;
        let lengths = Mutex::new(Lengths::default());
        if recipe.buckets.edges.are_fitted() {
            let mut training = splits(recipe, &Lengths::default()).swap_remove(0);
            training.plan = SplitPlan { ladder: Ladder::Unbucketed, depth: Depth::Lengths, ..training.plan };
            self.passes.survey(&training, "measuring", |_, segment| {
                let mut lengths = lock(&lengths);
                segment.rows.iter().for_each(|row| lengths.add(row.length, 1));
                Ok(())
            })?;
        }
        Ok(unlocked(lengths))
    }

    /// Returns the lengths of all rows written.
    fn write_splits(&mut self, splits: &[Split], codec: &ShardCodec) -> Result<Lengths> {
        let (recipe, options, root) = (&self.passes.plan.recipe, self.passes.options, self.staging.root());
        let meta = root.join(options.layout.meta_folder());
        fs::create_dir_all(&meta).at(&meta)?;
        let mut ledger =
            Ledger::create(&meta.join(REJECTS), options.rejects.as_deref(), recipe.inputs.max_rejects)?;
        let staging = self.staging;
        let hand_over = &|name: &str| staging.hand_over(name, &options.cancel);
        let mut lengths = Lengths::default();
        for split in splits {
            for table in self.linker.tables.iter_mut().filter(|table| table.known.is_some()) {
                if table.growth != Growth::Training || !split.is_training {
                    table.vectors_from = table.vectors_from.min(table.vocabulary.len());
                }
            }
            let sizes: Vec<usize> = self.linker.tables.iter().map(|table| table.vocabulary.len()).collect();
            let shard_size = recipe.output.shard_size.0;
            let to = Destination {
                root,
                layout: options.layout,
                codec,
                split: &split.name,
                shard_size,
                hand_over,
            };
            let (record, shards) = self.passes.write(split, &self.linker, &mut ledger, to, &mut lengths)?;
            self.manifest.splits.insert(split.name.clone(), record);
            self.manifest.shards.extend(shards);
            if !split.is_training || recipe.reuse.is_some() {
                self.warn_of_new_classes(split, &sizes);
            }
        }
        ledger.finish()?;
        let training = self.manifest.splits.get(&splits[0].name).map(|split| split.rows).unwrap_or_default();
        if training.written == 0 && options.layout == FolderLayout::Partitioned {
            return Err(Error::Data(format!(
                "split {} has no row to write: of {} read, {} were skipped and {} rejected; --rejects FILE says why",
                splits[0].name, training.read, training.skipped, training.rejected
            )));
        }
        Ok(lengths)
    }

    fn warn_of_new_classes(&mut self, split: &Split, sizes: &[usize]) {
        let lacking = if split.is_training { "the reused dataset" } else { "the training split" };
        for (table, before) in
            self.linker.tables.iter().zip(sizes).filter(|(table, _)| table.growth == Growth::Always)
        {
            let new: Vec<String> =
                table.vocabulary.view(|view| (*before as u32..).map_while(|id| view.text(id)).collect());
            if !new.is_empty() {
                let (split, label, names) = (&split.name, &table.name, some_names(&new));
                self.manifest.warnings.push(format!(
                    "{split}: {label} has classes that {lacking} lacks, each with its own id: {names}"
                ));
            }
        }
    }
}
