//! The list of entities and spans that miss a token boundary.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Origin, write_json_line};
use crate::Result;
use crate::error::AtPath;
use crate::recipe::{AnnotationLayer, Misaligned};

/// An entity or span that misses a token boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Miss {
    pub layer: AnnotationLayer,
    /// In characters.
    pub start: usize,
    pub end: usize,
    pub label: String,
    pub text: String,
    pub outcome: Misaligned,
}

/// A miss, with the place of its record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlacedMiss {
    /// The record's number within its block. `line` counts from the block's start too.
    pub record: u64,
    pub line: u64,
    pub miss: Miss,
}

/// A line of `misaligned.jsonl`.
#[derive(Serialize)]
struct MisalignedLine<'a> {
    source: usize,
    file: &'a str,
    split: &'a str,
    line: u64,
    row: u64,
    #[serde(flatten)]
    miss: &'a Miss,
}

/// Writes `misaligned.jsonl`. The file is made only when there is something to list.
pub(super) struct MisalignedList {
    path: PathBuf,
    file: Option<BufWriter<File>>,
}

impl MisalignedList {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    pub fn record(&mut self, missed: &[PlacedMiss], origin: Origin, file: &str, split: &str) -> Result<()> {
        for miss in missed {
            let list = match &mut self.file {
                Some(list) => list,
                none => none.insert(BufWriter::new(File::create(&self.path).at(&self.path)?)),
            };
            let (line, row) = (origin.line + miss.line, origin.row + miss.record);
            let line = MisalignedLine { source: origin.source, file, split, line, row, miss: &miss.miss };
            write_json_line(list, &line).at(&self.path)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.file.as_mut().map_or(Ok(()), |list| list.flush().at(&self.path))
    }
}
