//! One annotated record, held in buffers that are refilled for the next.

use std::ops::Range;

use super::tree::Tree;
use crate::text::is_space;

/// Why a record is rejected.
pub(crate) type Reason = String;

/// Positions are 32 bits wide, and a record's strings may be held twice.
const MAX_RECORD_BYTES: usize = 1 << 30;

/// A label is written out for each of its tokens.
const MAX_LABEL_BYTES: usize = 1000;

pub(super) fn check_label(label: &str) -> Result<(), Reason> {
    match label.len() {
        ..=MAX_LABEL_BYTES => Ok(()),
        _ => Err(format!("a label is longer than the limit of {MAX_LABEL_BYTES} bytes")),
    }
}

/// A run of bytes, words or tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// An end before the start gives an empty span.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end.max(start) as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn holds(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(is_space)
}

/// Strings laid end to end. The empty span stands for a missing value.
#[derive(Clone, Debug, Default)]
pub(super) struct Strings(String);

impl Strings {
    pub fn add(&mut self, text: &str) -> Span {
        self.0.push_str(text);
        Span::new(self.0.len() - text.len(), self.0.len())
    }

    pub fn join(&mut self, first: Span, separator: &str, second: Span) -> Span {
        let start = self.0.len();
        self.0.extend_from_within(first.range());
        self.0.push_str(separator);
        self.0.extend_from_within(second.range());
        Span::new(start, self.0.len())
    }

    pub fn get(&self, span: Span) -> &str {
        &self.0[span.range()]
    }
}

/// A string that each word may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    Lemma,
    Upos,
    Xpos,
    Feats,
    Deprel,
    Link,
}

/// An entity, a member of a span group or a link.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mention {
    /// Where it is in the text.
    pub bytes: Span,
    /// Its words, if it starts and ends where words do.
    pub words: Option<Span>,
    pub label: Span,
    pub group: Span,
    pub kb_id: Span,
}

/// A text with its words and whatever is known about them: tags, a dependency tree, entities and spans.
///
/// ```
/// use shardwright::Annotation;
///
/// let gold = Annotation::from_conll("Ada B-PER\nvisits O\nZürich B-LOC")?;
/// let guess = Annotation::from_json(
///     r#"{"text": "Ada visits Zürich", "entities": [[0, 3, "PER"], [11, 17, "ORG"]]}"#,
/// )?;
/// assert_eq!(guess.matching_entities(&gold, true).len(), 1);
/// assert_eq!(guess.matching_entities(&gold, false)[1].text, "Zürich");
/// # Ok::<(), shardwright::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Annotation {
    pub(super) text: String,
    pub(super) strings: Strings,
    /// Each word as the file spells it.
    pub(super) forms: Vec<Span>,
    /// Each word's bytes of the text. The words of `du` (`de le`) all have the bytes of `du`.
    pub(super) words: Vec<Span>,
    /// Why the record's own text was replaced by one that the words spell.
    pub(super) mismatch: Option<Reason>,
    pub(super) layers: [Vec<Span>; 6],
    pub(super) heads: Vec<Option<u32>>,
    /// Empty when the record says nothing about sentences.
    pub(super) sent_starts: Vec<bool>,
    /// Entity tags as written, until `resolve_layers` decodes them.
    pub(super) tags: Vec<Span>,
    /// Whether a word outside every entity is known to be so.
    pub(super) has_entities: bool,
    pub(super) entities: Vec<Mention>,
    /// Words whose entity tag is missing, in order.
    pub(super) untagged: Vec<u32>,
    pub(super) spans: Vec<Mention>,
    pub(super) links: Vec<Mention>,
    pub(super) cats: Vec<(Span, f64)>,
    /// The name and length of each list that must have a value per word.
    pub(super) lengths: Vec<(&'static str, usize)>,
    pub(super) tree: Tree,
}

impl Annotation {
    /// Empties the buffers for a record of this size.
    pub(super) fn reset(&mut self, bytes: usize) -> Result<(), Reason> {
        self.text.clear();
        self.strings.0.clear();
        self.forms.clear();
        self.words.clear();
        self.mismatch = None;
        self.layers.iter_mut().for_each(Vec::clear);
        self.heads.clear();
        self.sent_starts.clear();
        self.tags.clear();
        self.has_entities = false;
        self.entities.clear();
        self.untagged.clear();
        self.spans.clear();
        self.links.clear();
        self.cats.clear();
        self.lengths.clear();
        if bytes > MAX_RECORD_BYTES {
            return Err("an annotated record may hold at most 1 GiB".into());
        }
        Ok(())
    }

    /// Takes a text that has no annotations. `set_words` must follow.
    pub(crate) fn read_plain(&mut self, text: &str) -> Result<(), Reason> {
        self.reset(text.len()).map(|()| self.text.push_str(text))
    }

    pub(crate) fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    /// Whether anything is given word by word, so that the words must be the annotator's.
    pub(crate) fn has_word_lists(&self) -> bool {
        !self.lengths.is_empty()
    }

    pub(crate) fn word_spans(&self) -> &[Span] {
        &self.words
    }

    pub(crate) fn form(&self, word: usize) -> &str {
        self.string(self.forms[word])
    }

    pub(crate) fn form_span(&self, word: usize) -> Span {
        self.forms[word]
    }

    /// All forms and tags, end to end.
    pub(crate) fn strings(&self) -> &str {
        &self.strings.0
    }

    pub(crate) fn string(&self, span: Span) -> &str {
        self.strings.get(span)
    }

    pub(crate) fn mismatch(&self) -> Option<&str> {
        self.mismatch.as_deref()
    }

    pub(crate) fn entity_mentions(&self) -> &[Mention] {
        &self.entities
    }

    pub(crate) fn span_mentions(&self) -> &[Mention] {
        &self.spans
    }

    pub(crate) fn cats(&self) -> impl Iterator<Item = (&str, f64)> {
        self.cats.iter().map(|&(name, score)| (self.string(name), score))
    }

    /// The value that all of `words` have, if they agree and it is not missing.
    pub(super) fn agreed(&self, layer: Layer, words: Span) -> Option<&str> {
        self.agreed_span(layer, words).map(|value| self.string(value))
    }

    /// Each word's value as a span of `strings`. A missing value is an empty span, and a missing layer an empty
    /// list.
    pub(crate) fn layer(&self, layer: Layer) -> &[Span] {
        &self.layers[layer as usize]
    }

    /// The value that all of `words` have, as a part of `strings`.
    pub(crate) fn agreed_span(&self, layer: Layer, words: Span) -> Option<Span> {
        let (&first, rest) = self.layer(layer).get(words.range())?.split_first()?;
        let agrees = |other: &Span| self.string(*other) == self.string(first);
        (!first.is_empty() && rest.iter().all(agrees)).then_some(first)
    }

    /// Gives words to a record that has none, and checks the record against them.
    pub(crate) fn set_words(&mut self, words: &[Span]) -> Result<(), Reason> {
        self.words.extend_from_slice(words);
        self.forms.extend(words.iter().map(|word| self.strings.add(&self.text[word.range()])));
        self.resolve_layers()
    }

    /// Checks everything that depends on the words, and ties offsets to them.
    pub(super) fn resolve_layers(&mut self) -> Result<(), Reason> {
        let count = self.words.len();
        if let Some((name, length)) = self.lengths.iter().find(|(_, length)| *length != count) {
            return Err(format!("columns of unequal length: {length} {name} for {count} words"));
        }
        self.resolve_tree()?;
        self.decode_tags()?;
        self.resolve_mentions()
    }
}
