//! Writing everything in a dataset that is not a shard.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::vocabularies::save_vocabulary;
use crate::arrange::Derivation;
use crate::batch::ColumnSpec;
use crate::dataset::manifest::{
    ColumnRecord, EmbeddingsRecord, FileRecord, Manifest, TokenizerRecord, VocabularyRecord,
};
use crate::dataset::{
    CARD, EMBEDDINGS, FILTERED, FolderLayout, MANIFEST, MISALIGNED, REJECTS, SUCCESS, card, vocab_file,
};
use crate::engine::{Growth, Linker, Plan, Table};
use crate::error::AtPath;
use crate::fields::AnyTokenizer;
use crate::pipeline::Run;
use crate::progress::Monitor;
use crate::shard::{ColumnRole, digest};
use crate::vectors::{EmbeddingRows, VectorFile};
use crate::{Error, Result};

pub(crate) fn column_records(plan: &Plan) -> Vec<ColumnRecord> {
    let record = |(spec, role, at): (ColumnSpec, ColumnRole, Option<usize>)| {
        let column = at.map(|at| &plan.columns[at]);
        // Rewritten ids no longer index their table.
        let table = column
            .and_then(|column| column.table)
            .filter(|_| at.and_then(|at| plan.id_rewriter(at)).is_none());
        // The ids of a composite are those of its parts, and not of its table.
        let table = table.filter(|table| plan.tables[*table].composite.is_none());
        ColumnRecord {
            name: spec.name,
            kind: spec.kind,
            role,
            of: column.and_then(|column| column.of.clone()),
            ids: table.map(|table| plan.tables[table].name.clone()),
            pad: column.and_then(|column| column.pad),
            bucketed: at.is_some_and(|at| plan.is_bucketed(at)),
        }
    };
    let mut columns: Vec<_> = plan.stored_columns().into_iter().map(record).collect();
    for derived in plan.derived_columns() {
        let (role, table, pad) = match derived.derivation {
            Derivation::Mask => (ColumnRole::AttentionMask, None, Some(0)),
            Derivation::Copy(_) => (ColumnRole::Copy, derived.of.table, derived.of.pad),
        };
        columns.push(ColumnRecord {
            name: derived.spec.name,
            kind: derived.spec.kind,
            role,
            of: Some(derived.of.spec.name.clone()),
            ids: table.map(|table| plan.tables[table].name.clone()),
            pad,
            bucketed: true,
        });
    }
    columns
}

/// Adds files to a staged dataset, and to its manifest.
pub(crate) struct MetaWriter<'a> {
    pub root: &'a Path,
    pub run: &'a Run,
    pub manifest: &'a mut Manifest,
}

impl MetaWriter<'_> {
    pub fn tables(&mut self, linker: &Linker) -> Result<()> {
        for table in &linker.tables {
            if let Some(composite) = table.composite()? {
                self.manifest
                    .composites
                    .insert(table.name.trim_end_matches("_tags").into(), composite.record());
            }
            if table.growth == Growth::Always {
                let names = table.vocabulary.view(|view| (0..).map_while(|id| view.text(id)).collect());
                self.manifest.classes.insert(table.name.clone(), names);
            } else {
                self.vocabulary(table)?;
            }
        }
        Ok(())
    }

    fn vocabulary(&mut self, table: &Table) -> Result<()> {
        let name = self.run.options.layout.meta(&format!("vocab/{}.parquet", table.name));
        let codec = vocab_file::codec(self.manifest.recipe.output.compression)?;
        let path = place(self.root, &name)?;
        // The file systems of macOS and Windows take `Text` and `text` for one name.
        let is_namesake = |other: &&String| other.to_lowercase() == table.name.to_lowercase();
        if let Some(other) = self.manifest.vocabularies.keys().find(is_namesake).filter(|_| path.exists()) {
            return Err(Error::usage(format!(
                "the vocabularies {other:?} and {:?} would share a file on this file system; rename one",
                table.name
            )));
        }
        let written = save_vocabulary(&table.vocabulary, &path, &codec, self.run)?;
        let size = table.vocabulary.len();
        self.manifest.files.push(FileRecord::new(name.clone(), written));
        let from_vectors = size.saturating_sub(table.vectors_from) as u64;
        self.manifest
            .vocabularies
            .insert(table.name.clone(), VocabularyRecord { path: name, size: size as u64, from_vectors });
        Ok(())
    }

    pub fn tokenizers(&mut self, plan: &Plan) -> Result<()> {
        let mut records = BTreeMap::new();
        for name in plan.recipe.tokenizer_names() {
            let Some(files) = plan.tokenizers.files.get(name).filter(|_| !records.contains_key(name)) else {
                continue;
            };
            // So `AutoTokenizer` on this folder prompts the model as it was trained.
            let chats = plan.recipe.text_fields().filter(|text| text.tokenizer.as_deref() == Some(name));
            let template =
                chats.filter_map(|text| text.chat.as_ref()).find_map(|chat| chat.template.as_deref());
            let beside = files.side_files_with(template);
            let suffix = if records.is_empty() { String::new() } else { format!("-{}", records.len() + 1) };
            // `AutoTokenizer` reads a folder, so a further model's files get their own.
            let has_folder = !records.is_empty() && !beside.is_empty();
            let ending = if has_folder { "/tokenizer.json" } else { ".json" };
            let path = self.run.options.layout.meta(&format!("tokenizer{suffix}{ending}"));
            write(self.root, &path, &files.tokenizer, self.manifest)?;
            let size = match plan.tokenizers.get(name)? {
                AnyTokenizer::Subwords(pieces) => Some(pieces.size() as u64),
                AnyTokenizer::Words(_) => None,
            };
            let side_files = beside.keys().cloned().collect();
            let record = TokenizerRecord { path, size, side_files, commit: files.commit.clone() };
            for (file, content) in beside.iter() {
                write(self.root, &record.beside(file), content, self.manifest)?;
            }
            records.insert(name.to_owned(), record);
        }
        self.manifest.tokenizers = records;
        Ok(())
    }

    pub fn embeddings(&mut self, table: &Table, vectors: &VectorFile, monitor: &Monitor<'_>) -> Result<()> {
        let mut rows = EmbeddingRows::new(self.manifest.recipe.buckets.pad_id.unwrap_or(0).try_into().ok());
        table.vocabulary.view(|view| {
            for (id, count) in view.ids().zip(view.counts(view.ids())) {
                rows.push(view.text(id).filter(|_| !view.is_reserved(id)).as_deref(), count);
            }
        });
        let path = self.run.options.layout.meta(EMBEDDINGS);
        let coverage = vectors.write_embeddings(&rows, &place(self.root, &path)?, monitor)?;
        list(self.root, &path, self.manifest)?;
        self.manifest.warnings.extend(coverage.warnings.iter().cloned());
        self.manifest.embeddings = Some(EmbeddingsRecord { path, vocabulary: table.name.clone(), coverage });
        Ok(())
    }
}

/// Adds the last files to a staged dataset.
pub(crate) fn finish_meta(root: &Path, layout: FolderLayout, manifest: &mut Manifest) -> Result<()> {
    list_ledger_files(root, layout, manifest)?;
    write_manifest(root, layout, manifest)
}

/// Enters in the manifest the files that list the records which were not written.
pub(crate) fn list_ledger_files(root: &Path, layout: FolderLayout, manifest: &mut Manifest) -> Result<()> {
    list(root, &layout.meta(REJECTS), manifest)?;
    if manifest.splits.values().any(|split| split.misaligned > 0) {
        list(root, &layout.meta(MISALIGNED), manifest)?;
    }
    if manifest.recipe.select.drops() || manifest.splits.values().any(|it| !it.dropped_details.is_empty()) {
        list(root, &layout.meta(FILTERED), manifest)?;
    }
    Ok(())
}

/// Writes `_SUCCESS` and the card. The manifest comes last of all, since it lists the rest.
pub(crate) fn write_manifest(root: &Path, layout: FolderLayout, manifest: &mut Manifest) -> Result<()> {
    if layout == FolderLayout::Partitioned {
        write(root, SUCCESS, b"", manifest)?;
        write(root, CARD, card(manifest).as_bytes(), manifest)?;
    }
    manifest.files.sort_by(|a, b| a.path.cmp(&b.path));
    let path = place(root, &layout.meta(MANIFEST))?;
    fs::write(&path, manifest.seal()?).at(path)
}

/// The path of a file of the dataset, whose folder it makes.
pub(crate) fn place(root: &Path, name: &str) -> Result<PathBuf> {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap_or(root)).at(&path)?;
    Ok(path)
}

fn list(root: &Path, name: &str, manifest: &mut Manifest) -> Result<()> {
    manifest.files.push(FileRecord::new(name.to_owned(), digest(&root.join(name))?));
    Ok(())
}

fn write(root: &Path, name: &str, content: &[u8], manifest: &mut Manifest) -> Result<()> {
    let path = place(root, name)?;
    fs::write(&path, content).at(path)?;
    list(root, name, manifest)
}
