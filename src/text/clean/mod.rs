//! Text cleaning: character references, markup, control characters and the debris of earlier exports.
//!
//! Each step reads a text and writes to an empty buffer only if it changes something, so clean text is
//! never copied.

mod elements;
mod entities;
mod escapes;
mod fasttext;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod scan;
mod tags;
#[cfg(test)]
mod tests;

use std::mem;
use std::ops::{AddAssign, Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick};

use super::mask::MaskRule;
use crate::recipe::{CleanStep, TextField};
pub(crate) use fasttext::fasttext_text;
use scan::Marks;

/// How much cleaning changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CleanCounts {
    /// Tags removed. A comment, or a script or style with its content, counts as one.
    pub tags: u64,
    /// Character references decoded.
    pub entities: u64,
    /// Control characters that became spaces.
    pub controls: u64,
    /// Special tokens of a subword model, such as `</s>`, that the text spelled until it was cleaned.
    #[serde(default)]
    pub special_tokens: u64,
    /// Matches of `--mask` and `--replace` that were replaced.
    #[serde(default)]
    pub masked: u64,
}

impl AddAssign<&Self> for CleanCounts {
    fn add_assign(&mut self, other: &Self) {
        self.tags += other.tags;
        self.entities += other.entities;
        self.controls += other.controls;
        self.special_tokens += other.special_tokens;
        self.masked += other.masked;
    }
}

/// Runs a recipe's cleaning steps, and then masks. Each thread owns one, for its buffers.
#[derive(Clone)]
pub(crate) struct Cleaner {
    /// A bit for each chosen step.
    steps: u32,
    masks: Vec<MaskRule>,
    buffers: [String; 2],
}

impl Cleaner {
    pub fn new(steps: &[CleanStep]) -> Self {
        let steps = steps.iter().fold(0, |bits, &step| bits | 1 << step as u32);
        Self { steps, masks: Vec::new(), buffers: Default::default() }
    }

    pub fn masking(self, masks: &[MaskRule]) -> Self {
        Self { masks: masks.to_vec(), ..self }
    }

    pub fn of(field: &TextField, masks: &[MaskRule]) -> Self {
        Self::new(field.clean.as_deref().unwrap_or_default()).masking(masks)
    }

    /// The cleaned text, which is `text` itself when nothing changes.
    pub fn clean<'a>(&'a mut self, text: &'a str, counts: &mut CleanCounts) -> &'a str {
        let steps = self.steps;
        if steps == 0 && self.masks.is_empty() {
            return text;
        }
        let chosen = |step| steps & 1 << step as u32 != 0;
        let [current, spare] = &mut self.buffers;
        let mut draft = Draft { original: Some(text), current, spare };

        if chosen(CleanStep::Escapes) {
            draft.apply(escapes::decode);
        }
        if chosen(CleanStep::Backslashes) {
            draft.apply(escapes::blank_backslashes);
        }
        if chosen(CleanStep::BrokenEntities) {
            counts.entities += draft.apply(entities::decode_broken);
        }

        let mut marks = Marks::of(draft.text());
        // Real tags go before references are decoded, or a `&quot;` would end an attribute's value early.
        if chosen(CleanStep::Tags) && marks.less_than() {
            counts.tags += draft.apply(tags::strip);
        }
        if chosen(CleanStep::Entities) && marks.ampersand() {
            let decoded = draft.apply(entities::decode);
            counts.entities += decoded;
            if decoded > 0 {
                marks = Marks::of(draft.text());
                if chosen(CleanStep::Tags) && marks.less_than() {
                    counts.tags += draft.apply(tags::strip);
                }
            }
        }
        if chosen(CleanStep::Controls) && marks.maybe_control() {
            counts.controls += draft.apply(scan::blank_controls);
        }
        if chosen(CleanStep::Nfkc) {
            draft.apply(nfkc);
        } else if chosen(CleanStep::Nfc) {
            draft.apply(nfc);
        }
        for rule in &self.masks {
            counts.masked += draft.apply(|text, out| rule.apply(text, out));
        }
        draft.original.unwrap_or(draft.current)
    }
}

/// The optional steps that would mend this text.
pub(crate) fn debris(text: &str) -> impl Iterator<Item = CleanStep> + use<> {
    let broken = entities::decode_broken(text, &mut String::new()) > 0;
    escapes::remedy(text).into_iter().chain(broken.then_some(CleanStep::BrokenEntities))
}

/// A text on its way through the steps.
struct Draft<'a> {
    /// The input, until a step changes it.
    original: Option<&'a str>,
    current: &'a mut String,
    spare: &'a mut String,
}

impl Draft<'_> {
    fn text(&self) -> &str {
        self.original.unwrap_or(self.current)
    }

    /// Runs a step, which returns how many changes it made.
    fn apply(&mut self, step: impl FnOnce(&str, &mut String) -> u64) -> u64 {
        self.spare.clear();
        let changes = step(self.original.unwrap_or(self.current), self.spare);
        if changes > 0 {
            mem::swap(self.current, self.spare);
            self.original = None;
        }
        changes
    }
}

/// Copies a text to a buffer with some parts replaced, from left to right.
struct Splicer<'a> {
    text: &'a str,
    out: &'a mut String,
    /// The text before this offset is dealt with.
    done: usize,
    changes: u64,
}

impl<'a> Splicer<'a> {
    fn new(text: &'a str, out: &'a mut String) -> Self {
        Self { text, out, done: 0, changes: 0 }
    }

    /// Leaves out `part`, and lends the buffer for whatever takes its place.
    fn cut(&mut self, part: Range<usize>) -> &mut String {
        self.out.push_str(&self.text[self.done..part.start]);
        self.done = part.end;
        self.changes += 1;
        self.out
    }

    /// The number of parts cut. With none, the buffer is untouched.
    fn finish(self) -> u64 {
        if self.changes > 0 {
            self.out.push_str(&self.text[self.done..]);
        }
        self.changes
    }
}

fn nfc(text: &str, out: &mut String) -> u64 {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        return 0;
    }
    out.extend(text.nfc());
    u64::from(out != text)
}

fn nfkc(text: &str, out: &mut String) -> u64 {
    if text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        return 0;
    }
    out.extend(text.nfkc());
    u64::from(out != text)
}
