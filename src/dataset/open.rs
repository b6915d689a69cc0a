//! A compiled dataset, opened for reading.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::layout::incoming;
use super::manifest::{FileRecord, Manifest};
use super::publish::outlasting_swap;
use super::{FolderLayout, MANIFEST, seal, vocab_file};
use crate::error::AtPath;
use crate::fields::{AnyTokenizer, Tokenizers};
use crate::ids::Vocabulary;
use crate::read::{Stamp, stamp};
use crate::recipe::Recipe;
use crate::shard::digest;
use crate::storage::fs::join;
use crate::storage::{Location, is_url};
use crate::sync::lock;
use crate::text::subword::TokenizerFiles;
use crate::{Error, Result};

/// A compiled dataset. Cloning it is cheap.
#[derive(Clone)]
pub struct Dataset(Arc<OpenedDataset>);

struct OpenedDataset {
    root: PathBuf,
    layout: FolderLayout,
    manifest: Manifest,
    /// The manifest as it was read, with any keys that this release does not know.
    json: Option<String>,
    vocabularies: Mutex<BTreeMap<String, Arc<Vocabulary>>>,
    tokenizers: Mutex<Tokenizers>,
}

impl std::fmt::Debug for Dataset {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Dataset").field(&self.0.root).finish()
    }
}

/// The tokens that the ids of a column stand for.
pub(crate) enum TokenTable {
    Vocabulary(Arc<Vocabulary>),
    Subwords(Arc<crate::text::subword::Subwords>),
}

impl TokenTable {
    pub fn size(&self) -> usize {
        match self {
            Self::Vocabulary(vocabulary) => vocabulary.len(),
            Self::Subwords(pieces) => pieces.size(),
        }
    }

    pub fn id(&self, token: &str) -> Option<i32> {
        match self {
            Self::Vocabulary(vocabulary) => vocabulary.id_of(token).map(|id| id as i32),
            Self::Subwords(pieces) => pieces.id(token),
        }
    }

    pub fn token(&self, id: i32) -> Option<String> {
        match self {
            Self::Vocabulary(vocabulary) => vocabulary.view(|view| view.text(id as u32)),
            Self::Subwords(pieces) => pieces.token(id),
        }
    }
}

impl Dataset {
    /// Opens the folder that `compile` or `mindspore-fasttext` wrote, or an `s3://` URL.
    ///
    /// Only the manifest is read. It is refused if it was changed after it was written.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (dataset, tampering) = Self::open_even_if_changed(path.as_ref())?;
        tampering.map_or(Ok(dataset), Err)
    }

    /// Also returns the error that `open` would give for a manifest that was changed.
    pub(super) fn open_even_if_changed(path: &Path) -> Result<(Self, Option<Error>)> {
        if let Location::Local(_) = Location::of(path)? {
            fs::metadata(path).at(path)?;
        }
        let root =
            path.parent().filter(|_| path.ends_with(FolderLayout::Script.meta_folder())).unwrap_or(path);
        let layouts = [FolderLayout::Partitioned, FolderLayout::Script];
        let found = |layout: FolderLayout| {
            Ok(Location::of(join(root, layout.meta(MANIFEST)))?.size()?.map(|_| layout))
        };
        let layout = layouts.into_iter().find_map(|layout| Result::transpose(found(layout))).transpose()?;
        let layout = layout.ok_or_else(|| {
            Error::dataset(root, "not a Shardwright dataset: _meta/manifest.json is missing")
        })?;
        let file = join(root, layout.meta(MANIFEST));
        let fault = |message: String| Error::dataset(&file, message);
        let json = String::from_utf8(Location::of(&file)?.read()?);
        let json = json.map_err(|error| fault(format!("the manifest is damaged: {error}")))?;
        let seal::ParsedManifest { manifest, tampering } = seal::parse(&json).map_err(fault)?;
        Ok((Self::with_json(root, layout, manifest, Some(json)), tampering.map(fault)))
    }

    /// Opens the dataset as it was when it had this manifest. None if more has happened to it than appends.
    pub(crate) fn open_as_it_was(path: &Path, json: String) -> Result<Option<Self>> {
        let current = outlasting_swap(path, || Self::open(path))?;
        if current.0.json.as_ref() == Some(&json) {
            return Ok(Some(current));
        }
        let earlier = seal::parse(&json).map_err(|message| Error::dataset(path, message))?.manifest;
        let is_continued = current.manifest().continues(&earlier);
        Ok(is_continued.then(|| Self::with_json(current.path(), current.layout(), earlier, Some(json))))
    }

    pub(crate) fn new(root: &Path, layout: FolderLayout, manifest: Manifest) -> Self {
        Self::with_json(root, layout, manifest, None)
    }

    fn with_json(root: &Path, layout: FolderLayout, manifest: Manifest, json: Option<String>) -> Self {
        let (vocabularies, tokenizers) = Default::default();
        Self(Arc::new(OpenedDataset {
            root: root.to_owned(),
            layout,
            manifest,
            json,
            vocabularies,
            tokenizers,
        }))
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.0.root
    }

    /// The recipe that made it, with every default written out.
    pub fn recipe(&self) -> &Recipe {
        &self.0.manifest.recipe
    }

    /// The manifest, as `schemas/manifest.schema.json` describes it.
    pub fn manifest_json(&self) -> Result<String> {
        self.0.json.clone().map_or_else(|| super::to_json(self.manifest()), Ok)
    }

    /// The names of its splits, the training split first.
    pub fn splits(&self) -> Vec<&str> {
        self.manifest().splits_in_order().into_iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The rows in the shards of a split.
    pub fn rows(&self, split: &str) -> Option<u64> {
        Some(
            self.manifest()
                .splits
                .get(split)?
                .buckets
                .iter()
                .map(|bucket| bucket.rows)
                .fold(0, u64::saturating_add),
        )
    }

    /// The class names of a label column, in id order, if its classes have names.
    pub fn classes(&self, column: &str) -> Option<&[String]> {
        self.manifest().classes.get(column).map(Vec::as_slice)
    }

    /// The id of a token in a column or named vocabulary. An n-gram is its tokens joined by spaces.
    pub fn token_to_id(&self, column: &str, token: &str) -> Result<Option<i32>> {
        Ok(self.token_table(column)?.id(token))
    }

    /// The token with this id in a column or named vocabulary.
    pub fn id_to_token(&self, column: &str, id: i32) -> Result<Option<String>> {
        Ok(self.token_table(column)?.token(id))
    }

    pub(crate) fn token_table(&self, column: &str) -> Result<TokenTable> {
        let manifest = self.manifest();
        let record = manifest.column(column);
        // A text column's ids are not those of a vocabulary that only shares its name, such as the one
        // whose ids the MindSpore script hashes.
        let is_text = manifest.recipe.text_fields().any(|field| field.name == column);
        let name = record.and_then(|record| record.ids.as_deref()).or((!is_text).then_some(column));
        if let Some(name) = name.filter(|name| manifest.vocabularies.contains_key(*name)) {
            return self.vocabulary(name).map(TokenTable::Vocabulary);
        }
        let tokenizer =
            manifest.recipe.tokenizer_of(column).map(|name| self.tokenizers()?.get(name)).transpose()?;
        match tokenizer {
            Some(AnyTokenizer::Subwords(pieces)) => Ok(TokenTable::Subwords(pieces)),
            Some(AnyTokenizer::Words(_)) => {
                Err(Error::usage(format!("{column:?} is hashed, so it has no vocabulary")))
            }
            None => {
                let names: Vec<&String> = manifest.vocabularies.keys().collect();
                Err(Error::usage(format!("{column:?} has no vocabulary; the dataset's are {names:?}")))
            }
        }
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    pub(crate) fn layout(&self) -> FolderLayout {
        self.0.layout
    }

    /// The path or URL of one of its files.
    pub(crate) fn file_path(&self, name: &str) -> PathBuf {
        join(self.path(), name)
    }

    pub(crate) fn meta_path(&self, name: &str) -> PathBuf {
        self.file_path(&self.layout().meta(name))
    }

    /// A vocabulary, read once and then shared.
    pub(crate) fn vocabulary(&self, name: &str) -> Result<Arc<Vocabulary>> {
        let mut loaded = lock(&self.0.vocabularies);
        if let Some(vocabulary) = loaded.get(name) {
            return Ok(vocabulary.clone());
        }
        let vocabulary = Arc::new(self.load_vocabulary(name)?);
        loaded.insert(name.to_owned(), vocabulary.clone());
        Ok(vocabulary)
    }

    /// A copy of a vocabulary that the caller may add to.
    pub(crate) fn load_vocabulary(&self, name: &str) -> Result<Vocabulary> {
        let record = self.manifest().vocabularies.get(name);
        let record =
            record.ok_or_else(|| Error::dataset(self.path(), format!("it has no vocabulary {name:?}")))?;
        // An append replaces the file with one that starts with the same entries.
        let path = self
            .checked(&record.path)
            .or_else(|error| self.appended().ok_or(error)?.checked(&record.path))?;
        vocab_file::load(&path, record.size)
    }

    /// The tokenizers of its recipe, from the copies that it holds.
    pub(crate) fn tokenizers(&self) -> Result<Tokenizers> {
        let mut tokenizers = lock(&self.0.tokenizers);
        for name in self.recipe().tokenizer_names() {
            tokenizers.load(name, || {
                let record = self.manifest().tokenizers.get(name);
                let record =
                    record.ok_or_else(|| Error::dataset(self.path(), format!("it has no copy of {name}")))?;
                let read = |path: &str| Location::of(self.checked(path)?)?.read();
                let side_files =
                    record.side_files.iter().map(|file| Ok((file.clone(), read(&record.beside(file))?)));
                Ok(TokenizerFiles {
                    tokenizer: read(&record.path)?,
                    side_files: side_files.collect::<Result<_>>()?,
                    commit: record.commit.clone(),
                })
            })?;
        }
        Ok(tokenizers.clone())
    }

    /// Fails if another dataset has taken its place. Appends leave its rows as they are. The manifest is read
    /// again only if its stamp is not `seen`, which is then updated.
    pub(crate) fn confirm_unchanged(&self, seen: &mut Option<Stamp>) -> Result<()> {
        let now = outlasting_swap(self.path(), || stamp(&self.meta_path(MANIFEST).to_string_lossy()))?;
        let has_own_text = || {
            let text = Location::of(self.meta_path(MANIFEST)).and_then(|file| file.read());
            text.is_ok_and(|text| self.0.json.as_ref().is_some_and(|own| own.as_bytes() == text))
        };
        if now != *seen && !has_own_text() {
            let current = outlasting_swap(self.path(), || Self::open(self.path()))?;
            let (current, own) = (current.manifest(), self.manifest());
            if !current.all_files().eq(own.all_files()) && !current.continues(own) {
                return Err(Error::dataset(
                    self.path(),
                    "it was replaced after it was opened; open it again",
                ));
            }
        }
        *seen = now;
        Ok(())
    }

    /// The dataset as it is now, if it has been appended to since it was opened.
    fn appended(&self) -> Option<Self> {
        Self::open(self.path()).ok().filter(|current| current.manifest().continues(self.manifest()))
    }

    /// Gives the true cause, where a file is found changed because an append has replaced it.
    pub(super) fn blame_append(&self, error: Error) -> Error {
        let cause = |_| Error::dataset(self.path(), "it was appended to after it was opened; open it again");
        self.appended().map_or(error, cause)
    }

    /// The path of one of its files, after checking its size and checksum.
    pub(crate) fn checked(&self, path: &str) -> Result<PathBuf> {
        let record = self.manifest().all_files().find(|file| file.path == path);
        let record = record
            .ok_or_else(|| Error::dataset(self.path(), format!("its manifest does not list {path}")))?;
        self.check_file(record).map_err(|error| self.blame_append(error))
    }

    /// Returns where the file is. In a bucket, one that an append has just committed may not be in place yet.
    pub(crate) fn check_file(&self, file: &FileRecord) -> Result<PathBuf> {
        let check = |name: &str| {
            let path = self.file_path(name);
            let fault = match Location::of(&path)?.size()? {
                None => "the file is missing".into(),
                Some(size) if size != file.bytes => {
                    format!("it has {size} bytes, and the manifest says {}", file.bytes)
                }
                _ if digest(&path)?.checksum != file.checksum => "its checksum is not the manifest's".into(),
                _ => return Ok(path),
            };
            Err(Error::dataset(path, fault))
        };
        match check(&file.path) {
            Err(_) if is_url(self.path()) && !self.manifest().appends.is_empty() => {
                check(&incoming(&file.checksum)).or_else(|_| check(&file.path))
            }
            checked => checked,
        }
    }
}
