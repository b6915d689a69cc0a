//! Which records are kept.
//!
//! A filter judges one record alone, on any thread. Duplicates and leaks take a pass of their own: each text
//! gives a few keys, the keys are sorted, and a record whose key was met before is marked for later passes.

mod condition;
mod contamination;
mod exact;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod language;
mod near;
mod quality;
mod repeats;
mod sample;
mod sorter;
mod words;

pub(crate) use condition::failed_condition;
pub(crate) use contamination::Benchmarks;
pub(crate) use exact::exact_key;
pub(crate) use repeats::{BlockPlace, Key, Mark, Repeats, Sighting, TRAINING, match_sightings};
pub(crate) use sorter::{ENTRY_BYTES, Entry, Sorter};

use crate::Result;
use crate::account::Verdict;
use crate::recipe::{Condition, Recipe};
use language::Languages;
use near::MinHash;
use quality::Quality;
use sample::Sample;
use words::Words;

/// A rule that judges a record by its cleaned text. Each thread has its own.
trait TextFilter: Send + Sync {
    /// A copy for another thread.
    fn fork(&self) -> Box<dyn TextFilter>;

    /// Called before each block, so that a cache can be trimmed.
    fn begin_block(&mut self) {}

    /// Why the text is dropped, if it is. The text is never blank.
    fn check(&mut self, text: &str) -> Result<Option<Verdict>>;
}

/// The cleaned and masked texts of one record, joined by line feeds.
#[derive(Default)]
pub(crate) struct RecordText {
    joined: String,
    /// Where each of them ends.
    ends: Vec<u64>,
}

impl RecordText {
    pub fn clear(&mut self) {
        self.joined.clear();
        self.ends.clear();
    }

    pub fn push(&mut self, text: &str) {
        if !self.joined.is_empty() && !text.is_empty() {
            self.joined.push('\n');
        }
        self.joined.push_str(text);
        self.ends.push(self.joined.len() as u64);
    }

    pub fn is_blank(&self) -> bool {
        self.joined.chars().all(crate::text::is_space)
    }
}

/// The rules of a recipe's `[select]`, with one thread's buffers.
pub(crate) struct Selector {
    pub conditions: Vec<Condition>,
    /// The caller fills it for each record.
    pub text: RecordText,
    /// The cheapest first.
    filters: Vec<Box<dyn TextFilter>>,
    near: Option<MinHash>,
    words: Words,
}

impl Selector {
    /// The recipe has its defaults.
    pub fn new(recipe: &Recipe) -> Result<Self> {
        let (select, mut filters) = (&recipe.select, Vec::<Box<dyn TextFilter>>::new());
        if let Some(share) = select.sample {
            filters.push(Box::new(Sample { share, seed: recipe.seed.unwrap_or(0) }));
        }
        if let Some(confidence) = select.language_confidence {
            filters.push(Box::new(Languages::new(&select.language, confidence)?));
        }
        if !select.quality.is_empty() {
            filters.push(Box::new(Quality::new(select)?));
        }
        Ok(Self {
            conditions: select.conditions.clone(),
            text: RecordText::default(),
            filters,
            near: select.near_threshold.map(MinHash::new),
            words: Words::default(),
        })
    }

    /// A copy for another thread.
    pub fn fork(&self) -> Self {
        Self {
            conditions: self.conditions.clone(),
            text: RecordText::default(),
            filters: self.filters.iter().map(|filter| filter.fork()).collect(),
            near: self.near.clone(),
            words: Words::default(),
        }
    }

    pub fn begin_block(&mut self) {
        self.filters.iter_mut().for_each(|filter| filter.begin_block());
    }

    pub fn filters_text(&self) -> bool {
        !self.filters.is_empty()
    }

    /// The verdict of the first filter that `text` fails.
    pub fn failed_filter(&mut self) -> Result<Option<Verdict>> {
        self.filters.iter_mut().find_map(|filter| filter.check(&self.text.joined).transpose()).transpose()
    }

    pub fn contamination(&mut self, benchmarks: &Benchmarks) -> Option<Verdict> {
        benchmarks.check(&self.text.joined, &mut self.words)
    }

    /// The keys of `text`. Two records that share one count as the same.
    pub fn each_key(&mut self, mut visit: impl FnMut(Key)) {
        let has_words = self.near.as_mut().is_some_and(|near| {
            let words = self.words.split_at_punctuation(&self.text.joined);
            near.each_key(words, &mut visit);
            !words.is_empty()
        });
        if !has_words {
            visit(exact_key(self.text.joined.as_bytes(), &self.text.ends));
        }
    }
}
