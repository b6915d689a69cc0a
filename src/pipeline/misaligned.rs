//! The list of entities and spans that miss a token boundary, and the warnings about annotations.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::remarks::some_names;
use crate::Result;
use crate::dataset::manifest::Manifest;
use crate::dataset::{FolderLayout, MISALIGNED};
use crate::engine::{Origin, Segment};
use crate::error::AtPath;
use crate::fields::Miss;

/// A line of `misaligned.jsonl`.
#[derive(Serialize)]
struct Line<'a> {
    source: usize,
    file: &'a str,
    split: &'a str,
    line: u64,
    row: u64,
    #[serde(flatten)]
    miss: &'a Miss,
}

/// The file is made when there is something to list.
pub(super) struct MisalignedList {
    path: PathBuf,
    file: Option<BufWriter<File>>,
}

impl MisalignedList {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    pub fn record(&mut self, segment: &Segment, origin: Origin, file: &str, split: &str) -> Result<()> {
        for miss in &segment.misaligned {
            let list = match &mut self.file {
                Some(list) => list,
                none => none.insert(BufWriter::new(File::create(&self.path).at(&self.path)?)),
            };
            let (line, row) = (origin.line + miss.line, origin.row + miss.record);
            let line = Line { source: origin.source, file, split, line, row, miss: &miss.miss };
            serde_json::to_writer(&mut *list, &line)
                .map_err(Into::into)
                .and_then(|()| writeln!(list))
                .at(&self.path)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.file.as_mut().map_or(Ok(()), |list| list.flush().at(&self.path))
    }
}

/// Says where annotations were moved or lost, and where a tag has no id of its own.
pub(super) fn annotation_warnings(manifest: &Manifest, layout: FolderLayout) -> Vec<String> {
    let mut warnings = Vec::new();
    if manifest.recipe.annotations().is_none() {
        return warnings;
    }
    for (name, split) in manifest.splits_in_order() {
        if split.misaligned > 0 {
            let what = if split.misaligned == 1 { "entity or span misses" } else { "entities or spans miss" };
            let (count, list) = (split.misaligned, layout.meta(MISALIGNED));
            warnings.push(format!("{name}: {count} {what} a token boundary; see {list} and --misaligned"));
        }
        for (column, table) in [("feats", "feats_tags"), ("xpos", "xpos_tags"), ("link", "link")] {
            let Some(used) = split.vocabularies.get(table).filter(|used| used.unknown > 0) else { continue };
            let tags: Vec<String> = used.commonest_unknown.iter().map(|(tag, _)| tag.clone()).collect();
            warnings.push(format!(
                "{name}: in {column}, {} of {} tags hold a value that training lacks, which is written as <UNK>, \
                 or left out if its whole part is new: {}",
                used.unknown,
                used.ids,
                some_names(&tags[..tags.len().min(3)])
            ));
        }
    }
    warnings
}

/// Names the main layers that the input lacks, as it does under the wrong preset. The classes must be in the manifest.
pub(super) fn warn_of_empty_layers(manifest: &mut Manifest) {
    if manifest.recipe.annotations().is_none() {
        return;
    }
    // `O` has an id whether or not it is met.
    for (column, given, what) in [("ner", 1, "an entity"), ("upos", 0, "a tag"), ("deprel", 0, "a relation")]
    {
        if manifest.classes.get(column).is_some_and(|classes| classes.len() == given) {
            manifest
                .warnings
                .push(format!("no row has {what} in {column}; check --preset and --annotations"));
        }
    }
}
