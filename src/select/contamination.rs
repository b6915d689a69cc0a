//! `--decontaminate`: the runs of words in benchmark files.

use std::ops::ControlFlow;

use foldhash::HashMap;
use serde_json::Value;

use super::words::{Words, runs};
use crate::account::{DropCode, Verdict};
use crate::read::{Cell, Input, Problem, Requested, Role, Wanted, non_finite_as_null};
use crate::recipe::{InputFormat, ReadOptions, Recipe};
use crate::text::clean::{CleanCounts, Cleaner};
use crate::text::mask::MaskRule;
use crate::{Error, Result};

pub(crate) struct Benchmarks {
    /// The paths, as the recipe spells them.
    files: Vec<String>,
    run_words: usize,
    /// Texts are compared after the same cleaning and masking.
    cleaner: Cleaner,
    /// The hash of each run, and the first file that has it.
    runs: HashMap<u64, u32>,
}

impl Benchmarks {
    /// None if the recipe names no files. `locate` says where a file is, and may refuse to go on.
    pub fn load(recipe: &Recipe, locate: impl Fn(&str) -> Result<String>) -> Result<Option<Self>> {
        let select = &recipe.select;
        let Some(run_words) = select.decontaminate_ngram else { return Ok(None) };
        let masks = MaskRule::all(select)?;
        let cleaner = recipe.text_fields().next().map_or(Cleaner::new(&[]), |text| Cleaner::of(text, &masks));
        let files = select.decontaminate.clone();
        let mut all = Self { files, run_words: run_words as usize, cleaner, runs: HashMap::default() };
        for (number, path) in (0..).zip(&select.decontaminate) {
            all.read(number, path, &locate(path)?)?;
        }
        if all.runs.is_empty() {
            return Err(Error::Data(format!(
                "no text of --decontaminate has {run_words} words, so no row could match; lower --decontaminate-ngram"
            )));
        }
        Ok(Some(all))
    }

    /// Adds the runs of one file. Every column counts, since benchmarks name theirs freely.
    fn read(&mut self, file: u32, path: &str, location: &str) -> Result<()> {
        // A header is read as one more row, which does no harm and needs no guess.
        let options = ReadOptions { header: Some(false), ..ReadOptions::default() };
        let opened = Input::open(path, location, &options, &Requested::default().into());
        let mut input = opened.map_err(|mut error| {
            if let Error::Input { message, .. } = &mut error
                && message.contains(" --")
            {
                message.push_str(
                    "; such flags do not apply to --decontaminate, so save this file as JSON lines",
                );
            }
            error
        })?;
        let columns = input.column_names().into_iter();
        let wanted: Vec<_> =
            columns.map(|column| Wanted { column, required: false, role: Role::Other }).collect();
        input.select(&wanted)?;
        let mut words = Words::default();
        let is_json = matches!(input.layout().format, InputFormat::Json | InputFormat::Jsonl);
        input.for_each(|line, record| {
            if let Some(Problem::Bad(reason)) = record.problem() {
                return Err(Error::input(path, Some(line), reason));
            }
            // The columns of a JSON file are only the keys of its first records.
            if is_json {
                self.add_json(file, &String::from_utf8_lossy(record.raw), &mut words);
                return Ok(ControlFlow::Continue(()));
            }
            for cell in (0..record.len()).map(|index| record.cell(index)) {
                match cell {
                    Cell::Json(json) => self.add_json(file, json, &mut words),
                    Cell::Text(text) => self.add(file, text, &mut words),
                    Cell::Absent | Cell::Null => {}
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn add_json(&mut self, file: u32, json: &str, words: &mut Words) {
        match serde_json::from_str(non_finite_as_null(json).as_deref().unwrap_or(json)) {
            Ok(value) => self.add_strings(file, &value, words),
            Err(_) => self.add(file, json, words),
        }
    }

    fn add_strings(&mut self, file: u32, value: &Value, words: &mut Words) {
        match value {
            Value::String(text) => self.add(file, text, words),
            Value::Array(items) => items.iter().for_each(|item| self.add_strings(file, item, words)),
            Value::Object(keys) => keys.values().for_each(|item| self.add_strings(file, item, words)),
            _ => {}
        }
    }

    fn add(&mut self, file: u32, text: &str, words: &mut Words) {
        let text = self.cleaner.clean(text, &mut CleanCounts::default());
        for run in runs(words.split_at_spaces(text), self.run_words) {
            self.runs.entry(run).or_insert(file);
        }
    }

    /// About the bytes that it occupies.
    pub fn memory(&self) -> usize {
        self.runs.capacity() * 20
    }

    /// Names the file that has the first shared run.
    pub(super) fn check(&self, text: &str, words: &mut Words) -> Option<Verdict> {
        let file = runs(words.split_at_spaces(text), self.run_words).find_map(|run| self.runs.get(&run))?;
        Some(Verdict::skip(DropCode::Contaminated, &self.files[*file as usize]))
    }
}
