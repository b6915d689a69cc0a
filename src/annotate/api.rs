//! What the library offers on annotations outside a compile.

use std::ops::Range;

use super::align::Alignment;
use super::annotation::{Annotation, Span};
use super::conll::ConllColumns;
use super::json::Acceptance;
use super::locate::Locator;
use crate::{Error, Result};

/// A named entity. Offsets count characters, as Python's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// The offset of its first character.
    pub start: usize,
    /// The offset after its last character.
    pub end: usize,
    /// Its type, such as `PER`.
    pub label: &'a str,
    /// Its part of the text.
    pub text: &'a str,
}

impl Annotation {
    /// Parses a JSON object in a shape that spaCy's `Example.from_dict` takes, or that Prodigy or doccano exports.
    ///
    /// # Errors
    /// [`Error::Data`] if a compile would reject or skip the record. One without words is checked only as far as
    /// that can be done without tokens.
    pub fn from_json(record: &str) -> Result<Self> {
        let mut annotation = Self::default();
        match annotation.read_json(record, true, &[]) {
            Ok(Acceptance::Keep) => Ok(annotation),
            Ok(Acceptance::Skip(reason)) | Err(reason) => Err(Error::Data(reason)),
        }
    }

    /// Parses the lines of one CoNLL-U sentence.
    ///
    /// # Errors
    /// [`Error::Data`] if a compile would reject the sentence.
    pub fn from_conllu(sentence: &str) -> Result<Self> {
        let mut annotation = Self::default();
        annotation.read_conllu(sentence).map_err(Error::Data)?;
        Ok(annotation)
    }

    /// Parses the lines of one sentence, each with a word first and an IOB1, IOB2 or BILUO tag last.
    ///
    /// # Errors
    /// [`Error::Data`] if a compile would reject the sentence.
    pub fn from_conll(sentence: &str) -> Result<Self> {
        let mut annotation = Self::default();
        annotation.read_conll(sentence, ConllColumns::default()).map_err(Error::Data)?;
        Ok(annotation)
    }

    /// The record's text, or the one that its words spell.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The record's words. A record that holds only a text and offsets has none.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        self.forms.iter().map(|&form| self.string(form))
    }

    /// The entities, in the order of the text.
    pub fn entities(&self) -> Vec<Entity<'_>> {
        let offsets = self.offsets();
        let entities = self.entities.iter().map(|entity| {
            let (start, end) = offsets.to_chars(entity.bytes);
            Entity { start, end, label: self.string(entity.label), text: &self.text[entity.bytes.range()] }
        });
        entities.collect()
    }

    /// The entities that `other` has too, at the same offsets and, with `check_label`, under the same label.
    /// This is spaCy's `Example.get_matching_ents`.
    pub fn matching_entities(&self, other: &Self, check_label: bool) -> Vec<Entity<'_>> {
        let theirs = other.entities();
        let mut shared = self.entities();
        shared.retain(|ours| {
            theirs
                .binary_search_by_key(&(ours.start, ours.end), |entity| (entity.start, entity.end))
                .is_ok_and(|found| !check_label || theirs[found].label == ours.label)
        });
        shared
    }

    /// For each run of this annotation's words, the run of `other`'s words that spells the same, if there is one.
    /// Without `allow_overlap`, a run that shares a word with an earlier result has none. This is spaCy's
    /// `Example.get_aligned_spans_x2y`, and `get_aligned_spans_y2x` with the two annotations exchanged.
    ///
    /// # Errors
    /// [`Error::Data`] if the two differ in more than case and whitespace, and [`Error::Usage`] if a run
    /// reaches past the last word.
    pub fn align_spans(
        &self,
        other: &Self,
        runs: &[Range<usize>],
        allow_overlap: bool,
    ) -> Result<Vec<Option<Range<usize>>>> {
        let mut alignment = Alignment::default();
        alignment.relate(&self.find_words_of(other).map_err(Error::Data)?, &self.words);
        let mut taken = vec![false; other.words.len()];
        let align = |run: &Range<usize>| {
            if self.words.get(run.clone()).is_none() {
                return Err(Error::usage(format!("{run:?} is not a run of {} words", self.words.len())));
            }
            let found = alignment.exactly(Span::new(run.start, run.end)).map(Span::range);
            let found = found.filter(|found| allow_overlap || !taken[found.clone()].contains(&true));
            Ok(found.inspect(|found| taken[found.clone()].fill(true)))
        };
        runs.iter().map(align).collect()
    }

    /// Where the words of `other` are in this text.
    fn find_words_of(&self, other: &Self) -> Result<Vec<Span>, String> {
        let mut locator = Locator::new(&self.text);
        let mut found = Vec::with_capacity(other.words.len());
        for sharing in other.words.chunk_by(|a, b| a == b) {
            let span = locator.next(&other.text[sharing[0].range()])?;
            found.resize(found.len() + sharing.len(), span);
        }
        locator.finish().map(|()| found)
    }
}
