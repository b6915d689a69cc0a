//! Which of the given files a dataset does not hold yet.
//!
//! A file is known by its path, and must then be unchanged. Under another path, or as a stream, it is known by its
//! content. One that has grown is also known by its name and its start, wherever it is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::dataset::manifest::{Manifest, SourceRecord};
use crate::error::AtPath;
use crate::pipeline::budget::Demand;
use crate::pipeline::known_checksums::KnownChecksums;
use crate::pipeline::stream::sources::{InputFile, Sources};
use crate::pipeline::watched::WatchedFile;
use crate::pipeline::{Run, RunOptions};
use crate::read::{Stamp, path_value, stamp};
use crate::recipe::{InputFormat, Recipe};
use crate::storage::fs::canonical_or_absolute;
use crate::storage::{StoredFile, file_name, is_url};
use crate::{Error, Result};

/// How much of a file is hashed between two looks at whether the run was cancelled.
const HASHED_AT_ONCE: u64 = 16 << 20;

type Patterns = BTreeMap<String, Vec<String>>;

/// The given files that the dataset holds already.
#[derive(Default)]
pub(crate) struct SkippedFiles {
    pub count: usize,
    /// Those that it holds under another path, each with that path.
    pub renamed: Vec<(String, String)>,
    splits: HashSet<String>,
}

pub(super) struct NewFiles {
    found: Sources,
    /// One for each of `found`'s files. None for a stream.
    stamps: Vec<Option<Stamp>>,
    pub skipped: SkippedFiles,
}

/// The sources of a dataset, by path and by size.
struct HeldFiles<'a> {
    recipe: &'a Recipe,
    by_path: HashMap<PathBuf, Vec<&'a SourceRecord>>,
    by_name: HashMap<&'a str, Vec<&'a SourceRecord>>,
    sizes: HashSet<u64>,
    by_checksum: HashMap<&'a str, Vec<&'a SourceRecord>>,
}

/// One spelling for all the paths of a file.
fn real_path(path: &str) -> PathBuf {
    if is_url(path) {
        return path.into();
    }
    canonical_or_absolute(path).unwrap_or_else(|_| path.into())
}

impl<'a> HeldFiles<'a> {
    fn new(manifest: &'a Manifest) -> Self {
        let sizes = manifest.sources.iter().map(|source| source.bytes).collect();
        let mut held = Self {
            recipe: &manifest.recipe,
            by_path: HashMap::new(),
            by_name: HashMap::new(),
            sizes,
            by_checksum: HashMap::new(),
        };
        for source in &manifest.sources {
            held.by_path.entry(real_path(&source.path)).or_default().push(source);
            held.by_checksum.entry(&source.checksum).or_default().push(source);
            if !source.layout.empty && source.layout.format != InputFormat::Document {
                held.by_name.entry(file_name(&source.path)).or_default().push(source);
            }
        }
        held.by_name.values_mut().for_each(|sources| sources.sort_by_key(|source| source.bytes));
        held
    }

    /// Fails if a source of the same name is the start of this file. Paths cannot tell that, since those of the
    /// manifest are relative to a folder that it does not record.
    fn refuse_grown(&self, file: &InputFile, options: &RunOptions) -> Result<()> {
        let named = self.by_name.get(file_name(&file.path)).into_iter().flatten();
        let shorter: Vec<_> = named.filter(|source| Some(source.bytes) < file.size).collect();
        if shorter.is_empty() {
            return Ok(());
        }
        let (mut stream, mut hasher) = (StoredFile::open(file.location())?.stream, blake3::Hasher::new());
        for source in shorter {
            options.check()?;
            hasher.update_reader(stream.by_ref().take(source.bytes - hasher.count())).at(&file.path)?;
            if hasher.finalize().to_string() == source.checksum {
                return Err(changed(file, source));
            }
        }
        Ok(())
    }

    /// The source of this split that gave the rows which the file would give.
    fn with_content(&self, file: &InputFile, checksum: &str) -> Option<&'a SourceRecord> {
        let same = self.by_checksum.get(checksum)?;
        // A moved file has another `_file`, and is still the same file.
        let mut columns = Sources::named_columns(self.recipe);
        columns.retain(|column| !column.eq_ignore_ascii_case("_file"));
        same.iter().copied().find(|source| {
            // Two documents may well have one text.
            let is_other_document = source.layout.format == InputFormat::Document
                && file_name(&source.path) != file_name(&file.path);
            source.split == file.split
                && !is_other_document
                && columns
                    .iter()
                    .all(|column| path_value(&source.path, column) == path_value(&file.path, column))
        })
    }
}

/// What was learned of a given file.
struct Examined<'a> {
    stamp: Option<Stamp>,
    /// The sources with its path.
    namesakes: &'a [&'a SourceRecord],
    /// None if no source has its size.
    checksum: Option<String>,
}

impl NewFiles {
    pub fn among(
        mut found: Sources,
        manifest: &Manifest,
        checksums: &mut KnownChecksums,
        scratch: &Path,
        options: &RunOptions,
    ) -> Result<Self> {
        let is_stream: Vec<bool> = found.list.iter().map(|file| file.size.is_none()).collect();
        found.copy_streams(scratch, true)?;
        let (held, hashed) = (HeldFiles::new(manifest), AtomicU64::new(0));
        let examined: Vec<OnceLock<Examined>> = found.list.iter().map(|_| OnceLock::new()).collect();
        Run::start(options, Demand::default())?.for_each(found.list.iter().enumerate(), |(at, file)| {
            let stamp = if is_stream[at] { None } else { stamp(&file.path)? };
            let namesakes = held.by_path.get(&real_path(&file.path)).filter(|_| !is_stream[at]);
            let checksum = match stamp.as_ref().and_then(|stamp| checksums.get(&file.path, stamp)) {
                Some(known) => Some(known.clone()),
                None if held.sizes.contains(&file.size.unwrap_or(0)) => Some(hash(file, &hashed, options)?),
                None => None,
            };
            examined[at].get_or_init(|| Examined {
                stamp,
                namesakes: namesakes.map_or(&[], Vec::as_slice),
                checksum,
            });
            Ok(())
        })?;

        let (mut stamps, mut skipped, mut misplaced) = (Vec::new(), SkippedFiles::default(), None);
        let files = std::mem::take(&mut found.list);
        for (file, seen) in files.into_iter().zip(examined.into_iter().filter_map(OnceLock::into_inner)) {
            let Examined { stamp, namesakes, checksum } = seen;
            if let Some((stamp, checksum)) = stamp.as_ref().zip(checksum.as_ref()) {
                checksums.insert(&file.path, stamp, checksum);
            }
            if let Some(first) = namesakes.first() {
                if namesakes.iter().all(|source| Some(&source.checksum) != checksum.as_ref()) {
                    return Err(changed(&file, first));
                }
                if namesakes.iter().all(|source| source.split != file.split) {
                    misplaced.get_or_insert_with(|| {
                        format!(
                            "{}: {} is in {} already, so it was skipped",
                            file.split, file.path, first.split
                        )
                    });
                }
            } else if let Some(source) = checksum.and_then(|checksum| held.with_content(&file, &checksum)) {
                skipped
                    .renamed
                    .extend((source.path != file.path).then(|| (file.path.clone(), source.path.clone())));
            } else {
                stamp.as_ref().map_or(Ok(()), |_| held.refuse_grown(&file, options))?;
                stamps.push(stamp);
                found.list.push(file);
                continue;
            }
            skipped.count += 1;
            skipped.splits.insert(file.split);
        }
        misplaced.map_or(Ok(()), |warning| options.warn(warning))?;
        Ok(Self { found, stamps, skipped })
    }

    pub fn is_empty(&self) -> bool {
        self.found.list.is_empty()
    }

    /// Those that must not change while they are read, with the stamps that they had before.
    pub fn local_files(&self) -> impl Iterator<Item = WatchedFile> {
        let files = self.found.list.iter().zip(&self.stamps).filter(|(file, _)| !is_url(&file.path));
        files.filter_map(|(file, stamp)| Some(WatchedFile { path: file.path.clone(), stamp: stamp.clone()? }))
    }

    /// The inputs of a recipe that would compile the old files and the new, each once.
    pub fn patterns(&self, stored: &Recipe, given: &Patterns) -> Patterns {
        let mut all = stored.inputs.splits.clone();
        for (split, patterns) in given {
            let files: Vec<_> = self.found.of_split(split).map(|(_, file)| file.path.clone()).collect();
            if files.is_empty() {
                continue;
            }
            let known = all.entry(split.clone()).or_default();
            let unknown: Vec<_> = patterns.iter().filter(|it| !known.contains(it)).cloned().collect();
            let covers_old_files = !unknown.is_empty() && self.skipped.splits.contains(split);
            known.extend(if covers_old_files { files } else { unknown });
        }
        all
    }

    /// The sources of the append, numbered after those of the dataset, and the stamps of the new ones.
    pub fn into_sources(
        mut self,
        recipe: &Recipe,
        given: &Recipe,
        previous: &Manifest,
    ) -> Result<(Sources, Vec<Option<Stamp>>, SkippedFiles)> {
        // Positions may have been guessed, so they are confirmed in each new file, unless the append gives them.
        let mut requested = Sources::named_columns(recipe);
        requested.retain(|column| crate::read::position(column).is_none());
        requested.extend(Sources::named_columns(given));
        let sources = Sources::of(recipe, requested, std::mem::take(&mut self.found.list))?;
        Ok((sources.after(&previous.sources), self.stamps, self.skipped))
    }
}

fn hash(file: &InputFile, hashed: &AtomicU64, options: &RunOptions) -> Result<String> {
    let (mut stream, mut hasher) = (StoredFile::open(file.location())?.stream, blake3::Hasher::new());
    loop {
        options.check()?;
        let before = hasher.count();
        hasher.update_reader(stream.by_ref().take(HASHED_AT_ONCE)).at(&file.path)?;
        let read = hasher.count() - before;
        options.report("checking known files", hashed.fetch_add(read, Ordering::Relaxed) + read, None);
        if read < HASHED_AT_ONCE {
            return Ok(hasher.finalize().to_string());
        }
    }
}

fn changed(file: &InputFile, held: &SourceRecord) -> Error {
    let how = match file.size.filter(|size| *size != held.bytes) {
        Some(size) => format!(" (it had {} bytes, and has {size})", held.bytes),
        None => String::new(),
    };
    let message = format!(
        "the file has changed since it was added to the dataset{how}, and old rows cannot be replaced; put its new \
         rows in a file of their own and restore this one or leave it out, or compile all the files again with \
         --overwrite"
    );
    Error::input(&file.path, None, message)
}
