//! One compile, from its recipe to its published dataset.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::append::append;
use super::budget::Demand;
use super::counting::{Censuses, take_census};
use super::known_checksums::KnownChecksums;
use super::memory_monitor::MemoryMonitor;
use super::remarks::{
    add_model_remarks, add_remarks, mask_quotations, nothing_to_write, some_names, warn_of_classes,
    warn_of_unmatched_vectors,
};
use super::resolve::{Remarks, Resolved, check_due_stream, doubt_vectors, resolve_job};
use super::splits::{Split, continued_splits, splits};
use super::stream::passes::{Excluded, Kept, Linking, Passes};
use super::stream::sources::Sources;
use super::tables::{linker, locate_vectors, rereads_training};
use super::tally::SplitTally;
use super::tasks::resume;
use super::watched::LocalFiles;
use super::write::bucket_writer::{Destination, WrittenShards};
use super::write::meta::{MetaWriter, column_records, finish_meta};
use super::{Run, RunOptions};
use crate::account::{Ledger, Origin, Summary};
use crate::arrange::Shuffling;
use crate::bucket::Lengths;
use crate::dataset::manifest::{FIRST_FORMAT_VERSION, Manifest, SourceRecord};
use crate::dataset::publish::{Published, Staging};
use crate::dataset::{FILTERED, FolderLayout, MISALIGNED, REJECTS};
use crate::engine::{Growth, Linker, Plan};
use crate::error::AtPath;
use crate::ids::Usage;
use crate::recipe::Recipe;
use crate::select::Benchmarks;
use crate::shard::{EncoderOptions, ShardCodec};
use crate::storage::fs::canonical_or_absolute;
use crate::storage::require_local;
use crate::vectors::VectorFile;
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
    let out = out.as_ref();
    if options.append {
        return append(recipe, out, options).map(|appended| appended.dataset);
    }
    if options.resume { resume(recipe, out, options) } else { compile_anew(recipe, out, options) }
}

pub(super) fn compile_anew(recipe: &Recipe, out: &Path, options: &RunOptions) -> Result<Dataset> {
    let memory = MemoryMonitor::start(options)?;
    let stage = |recipe: &Recipe, sources: &mut Sources| {
        sources.attach(&options.frames);
        check_rejects_path(out, &sources.paths(), options)?;
        let staging = match options.layout {
            FolderLayout::Partitioned => Staging::begin(out, options.overwrite, &sources.paths())?,
            FolderLayout::Script => Staging::begin_files(out)?,
        };
        options.warn_early(staging.warning().as_slice())?;
        let files = LocalFiles::watch(recipe, sources.paths())?;
        if rereads_training(recipe) {
            sources.copy_streams(staging.scratch(), recipe.select.drop_leaks)?;
        }
        Ok((staging, files))
    };
    let (resolved, (staging, files)) = options.monitor(|monitor| resolve_job(recipe, monitor, stage))?;
    options.warn_early(&resolved.remarks.warnings)?;
    let linker = linker(&resolved.plan, resolved.base.as_ref())?;
    let (mut manifest, run) = files.vouch_for(stream(resolved, linker, &staging, options))?;
    options.refuse_if_strict(&manifest.warnings)?;
    finish_meta(staging.root(), options.layout, &mut manifest)?;
    run.review_memory(memory.peak())?;
    publish(staging, options)?;
    KnownChecksums::save_first(out, &manifest.sources, &files, options.append);
    Ok(Dataset::new(out, options.layout, manifest))
}

/// Runs the job in passes over its input, and writes to the staging folder.
pub(super) fn stream(
    resolved: Resolved,
    linker: Linker,
    staging: &Staging,
    options: &RunOptions,
) -> Result<(Manifest, Run)> {
    let Resolved { plan, sources, base, remarks } = resolved;
    let (previous, codec) = (base.as_ref().filter(|_| plan.is_append), codec(&plan)?);
    let benchmarks =
        Benchmarks::load(&plan.recipe, |path| options.check().map(|()| path.into()))?.map(Arc::new);
    let held = linker.memory() + benchmarks.as_deref().map_or(0, Benchmarks::memory);
    let run = &Run::start(options, Demand::of(&plan).with_tables(held))?;
    let plan = Arc::new(plan);
    let vectors = options.monitor(|monitor| locate_vectors(&plan, Path::new(""), monitor))?;
    if let (Some((_, file)), None) = (&vectors, previous) {
        let doubt = options.monitor(|monitor| doubt_vectors(&plan.recipe, &sources, file, monitor))?;
        options.warn_early(doubt.as_slice())?;
    }
    let scanners = (0..run.budget.threads).map(|_| None).collect();
    let mut passes = Passes {
        plan: &plan,
        sources: &sources,
        run,
        scanners,
        scratch: Some(staging.scratch()),
        excluded: Excluded { benchmarks, repeats: None },
    };
    let compared = passes.find_repeats(staging, previous)?;
    let splits = match previous {
        Some(previous) => continued_splits(&plan.recipe, previous.manifest()),
        None if plan.recipe.buckets.edges.are_fitted() => splits(&plan.recipe, &passes.measure()?),
        None => splits(&plan.recipe, &Lengths::default()),
    };
    let prefix = previous.map(|previous| previous.manifest().next_append_prefix()).unwrap_or_default();
    let job = Job { plan: &plan, run, linker, vectors, root: staging.root(), scratch: staging.scratch() };
    let mut corpus = Streamed { passes, codec, staging, prefix, kept: None, warnings: Vec::new() };
    let mut manifest = job.run(&mut corpus, &splits, remarks)?;
    manifest.warnings.append(&mut corpus.warnings);
    compared.into_iter().for_each(|compared| compared.add_to(&mut manifest));
    Ok((manifest, run.clone()))
}

/// Makes a staged dataset visible. Once it is, nothing fails the run.
pub(crate) fn publish(staging: Staging, options: &RunOptions) -> Result<()> {
    staging.flush(&options.cancel)?;
    options.check()?;
    let published = match options.layout {
        FolderLayout::Partitioned => staging.publish()?,
        FolderLayout::Script => staging.publish_files(options.layout.meta_folder())?,
    };
    tell_of_publishing(published, options);
    Ok(())
}

pub(super) fn tell_of_publishing(Published { unsynced, untidy }: Published, options: &RunOptions) {
    options.warn_after_publishing("it may not survive a power failure", unsynced.map_or(Ok(()), Err));
    let left = "the next append must move some files of _meta into place";
    options.warn_after_publishing(left, untidy.map_or(Ok(()), Err));
}

pub(crate) fn check_rejects_path(out: &Path, inputs: &[String], options: &RunOptions) -> Result<()> {
    let Some(path) = &options.rejects else { return Ok(()) };
    require_local(path, "--rejects")?;
    let real = |path: &Path| canonical_or_absolute(path).at(path);
    let rejects = real(path)?;
    if rejects.starts_with(real(out)?)
        || inputs.iter().any(|input| real(input.as_ref()).is_ok_and(|input| input == rejects))
    {
        return Err(Error::usage("--rejects must name a file that is not an input, and is outside --out"));
    }
    Ok(())
}

fn new_manifest(plan: &Plan, remarks: Remarks) -> Manifest {
    Manifest {
        format_version: FIRST_FORMAT_VERSION,
        recipe: plan.recipe.clone(),
        columns: column_records(plan),
        sources: Vec::new(),
        splits: BTreeMap::new(),
        vocabularies: BTreeMap::new(),
        classes: BTreeMap::new(),
        composites: BTreeMap::new(),
        tokenizers: BTreeMap::new(),
        embeddings: None,
        appends: Vec::new(),
        keys: Vec::new(),
        warnings: remarks.warnings,
        hints: remarks.hints,
        shards: Vec::new(),
        files: Vec::new(),
        digest: None,
    }
}

pub(crate) fn codec(plan: &Plan) -> Result<ShardCodec> {
    let output = &plan.recipe.output;
    let options = EncoderOptions { compression: output.compression, id_count: plan.id_count() };
    let codec = ShardCodec::with_options(output.format, options, plan.schema())?;
    Ok(codec.described(plan.recipe.conventions().schema_description))
}

/// Where a job's segments come from: its input, or the tasks that have scanned it.
pub(crate) trait Corpus {
    /// Takes all the tables of a split through the censuses. Tells whether it has kept the split's segments with
    /// their numbers, for `write` to link next.
    fn count(&mut self, split: &Split, censuses: &Censuses) -> Result<bool>;

    /// Links a split's segments, and returns the shards that it has written of them.
    fn write(&mut self, linking: &mut Linking<'_>) -> Result<WrittenShards>;

    /// Ends the last pass, and tells what was read.
    fn finish(&mut self) -> Result<Vec<SourceRecord>>;
}

struct Streamed<'a> {
    passes: Passes<'a>,
    codec: ShardCodec,
    staging: &'a Staging,
    /// What keeps the names of an append's shards apart from the others.
    prefix: String,
    /// The segments of the split that was counted, which is the next to be written.
    kept: Option<Vec<Kept>>,
    warnings: Vec<String>,
}

impl Corpus for Streamed<'_> {
    fn count(&mut self, split: &Split, censuses: &Censuses) -> Result<bool> {
        self.kept = self.passes.count(split, censuses)?;
        Ok(self.kept.is_some())
    }

    fn write(&mut self, linking: &mut Linking<'_>) -> Result<WrittenShards> {
        let cancel = &self.passes.run.options.cancel;
        self.warnings.extend(check_due_stream(
            &self.passes.plan.recipe,
            self.passes.sources,
            &linking.split.name,
        )?);
        let shuffle = self.passes.run.shuffle(self.passes.plan, &linking.split.name, self.staging.scratch());
        let to = Destination {
            root: self.staging.root(),
            layout: self.passes.run.options.layout,
            codec: &self.codec,
            split: &linking.split.name,
            prefix: &self.prefix,
            shard_size: self.passes.plan.recipe.output.shard_size.0,
            start: Origin::default(),
            shuffling: shuffle.as_ref().map_or(Shuffling::Off, Shuffling::Through),
            hand_over: &|name| self.staging.hand_over(name, cancel),
        };
        self.passes.write(linking, to, self.kept.take())
    }

    fn finish(&mut self) -> Result<Vec<SourceRecord>> {
        self.passes.scanners.clear();
        Ok(self.passes.sources.records())
    }
}

/// What needs the whole corpus in order: ids, counts, and the files of `_meta`.
pub(crate) struct Job<'a> {
    pub plan: &'a Plan,
    pub run: &'a Run,
    pub linker: Linker,
    /// The vector file, and the table that it is for.
    pub vectors: Option<(usize, VectorFile)>,
    pub root: &'a Path,
    pub scratch: &'a Path,
}

impl Job<'_> {
    /// Returns the manifest, for `finish_meta` to write.
    pub fn run(mut self, corpus: &mut impl Corpus, splits: &[Split], remarks: Remarks) -> Result<Manifest> {
        let Self { plan, run, root, .. } = self;
        let options = &run.options;
        let found_no_label = remarks.found_no_label;
        let mut manifest = new_manifest(plan, remarks);
        self.linker.limit_growth(run.budget.tables);
        let counted = take_census(&self, corpus, splits)?;
        if let Some((table, file)) = &self.vectors
            && plan.tables[*table].extends_from_vectors()
        {
            self.linker.tables[*table].known = Some(options.monitor(|monitor| file.words(monitor))?);
        }
        let lengths = self.write_splits(corpus, splits, counted, &mut manifest)?;
        manifest.sources = corpus.finish()?;
        add_remarks(&mut manifest, options.layout, found_no_label);
        add_model_remarks(&mut manifest, plan, &lengths);
        mask_quotations(&mut manifest, plan);
        let mut meta = MetaWriter { root, run, manifest: &mut manifest };
        meta.tables(&self.linker)?;
        meta.tokenizers(plan)?;
        if let Some((table, file)) = &self.vectors {
            options.monitor(|monitor| meta.embeddings(&self.linker.tables[*table], file, monitor))?;
        }
        warn_of_classes(&mut manifest);
        warn_of_unmatched_vectors(&mut manifest);
        Ok(manifest)
    }

    /// `counted` is what the census has summed up of the first split. Returns the lengths of all rows written.
    fn write_splits(
        &mut self,
        corpus: &mut impl Corpus,
        splits: &[Split],
        mut counted: Vec<Usage>,
        manifest: &mut Manifest,
    ) -> Result<Lengths> {
        let (recipe, options, root) = (&self.plan.recipe, &self.run.options, self.root);
        let meta = root.join(options.layout.meta_folder());
        fs::create_dir_all(&meta).at(&meta)?;
        let mut ledger = Ledger::create(
            &meta.join(REJECTS),
            options.rejects.as_deref(),
            [meta.join(MISALIGNED), meta.join(FILTERED)],
            recipe.inputs.max_rejects,
        )?;
        let (mut lengths, mut trained) = (Lengths::default(), Summary::default());
        for split in splits {
            for table in self.linker.tables.iter_mut().filter(|table| table.known.is_some()) {
                if table.growth != Growth::Training || !split.is_training {
                    table.vectors_from = table.vectors_from.min(table.vocabulary.len());
                }
            }
            let sizes: Vec<usize> = self.linker.tables.iter().map(|table| table.vocabulary.len()).collect();
            let tally = SplitTally::new(&self.linker, std::mem::take(&mut counted));
            let mut linking = Linking { split, linker: &self.linker, ledger: &mut ledger, tally };
            let WrittenShards { shards, rows, .. } = corpus.write(&mut linking)?;
            manifest.shards.extend(shards);
            lengths.merge(&linking.tally.summary.lengths);
            // The few rows of an append may well lack classes in a holdout, or all be dropped.
            if split.is_training && !self.plan.is_append {
                trained.merge(&linking.tally.summary);
            }
            manifest.warnings.extend(trained.classes_not_in(&linking.tally.summary).map(|(label, classes)| {
                let (split, names) = (&split.name, some_names(&classes));
                format!("{split}: {label} lacks classes that training has: {names}; raise --holdout, or try another --seed")
            }));
            manifest
                .splits
                .insert(split.name.clone(), linking.tally.finish(split.plan.ladder.edges(), &rows));
            if !split.is_training || recipe.reuse.is_some() || self.plan.is_append {
                self.warn_of_new_classes(split, &sizes, &mut manifest.warnings);
            }
        }
        ledger.finish(recipe.select.drops())?;
        if trained.rows.written == 0 && options.layout == FolderLayout::Partitioned && !self.plan.is_append {
            return Err(nothing_to_write(&splits[0].name, &trained));
        }
        Ok(lengths)
    }

    fn warn_of_new_classes(&self, split: &Split, sizes: &[usize], warnings: &mut Vec<String>) {
        let lacking = match split.is_training {
            true if self.plan.is_append => "the dataset so far",
            true => "the reused dataset",
            false => "the training split",
        };
        for (table, before) in
            self.linker.tables.iter().zip(sizes).filter(|(table, _)| table.growth == Growth::Always)
        {
            let new: Vec<String> =
                table.vocabulary.view(|view| (*before as u32..).map_while(|id| view.text(id)).collect());
            if !new.is_empty() {
                let (split, label, names) = (&split.name, &table.name, some_names(&new));
                warnings.push(format!(
                    "{split}: {label} has classes that {lacking} lacks, each with its own id: {names}"
                ));
            }
        }
    }
}
