//! The limits of the quality rules. Their names and defaults are datatrove's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_NGRAM: u32 = 100;

/// A set of quality rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RuleSet {
    /// Gopher's rules, which drop texts of under 50 words and those that are not English prose.
    Gopher,
    /// Drops texts that repeat many of their own lines, paragraphs or phrases.
    Repetition,
    /// FineWeb's rules, which drop texts whose lines are mostly short, unfinished or repeated.
    Fineweb,
}

/// The limits of Gopher's quality rules. 0 turns a rule off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GopherLimits {
    pub min_doc_words: u32,
    pub max_doc_words: u32,
    pub min_avg_word_length: f64,
    pub max_avg_word_length: f64,
    /// For `#`, and for ellipses.
    pub max_symbol_word_ratio: f64,
    pub max_bullet_lines_ratio: f64,
    pub max_ellipsis_lines_ratio: f64,
    /// Despite its name, the least share of words that have a letter.
    pub max_non_alpha_words_ratio: f64,
    /// How many different `stop_words` a text must have.
    pub min_stop_words: u32,
    pub stop_words: Vec<String>,
}

/// The limits of Gopher's repetition rules. 0 turns a rule on lines or paragraphs off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RepetitionLimits {
    pub dup_line_frac: f64,
    pub dup_para_frac: f64,
    pub dup_line_char_frac: f64,
    pub dup_para_char_frac: f64,
    /// Pairs of n and the share of characters that the commonest n-gram may take.
    pub top_n_grams: Vec<(u32, f64)>,
    /// Pairs of n and the share of characters that repeated n-grams may take.
    pub dup_n_grams: Vec<(u32, f64)>,
}

/// The limits of FineWeb's quality rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FineWebLimits {
    /// The least share of lines that end a sentence.
    pub line_punct_thr: f64,
    /// The greatest share of lines with at most `short_line_length` characters.
    pub short_line_thr: f64,
    pub short_line_length: u32,
    /// The greatest share of characters in repeated lines.
    pub char_duplicates_ratio: f64,
    /// The most line breaks for each word.
    pub new_line_ratio: f64,
}

impl Default for GopherLimits {
    fn default() -> Self {
        Self {
            min_doc_words: 50,
            max_doc_words: 100_000,
            min_avg_word_length: 3.0,
            max_avg_word_length: 10.0,
            max_symbol_word_ratio: 0.1,
            max_bullet_lines_ratio: 0.9,
            max_ellipsis_lines_ratio: 0.3,
            max_non_alpha_words_ratio: 0.8,
            min_stop_words: 2,
            stop_words: ["the", "be", "to", "of", "and", "that", "have", "with"].map(String::from).into(),
        }
    }
}

impl Default for RepetitionLimits {
    fn default() -> Self {
        Self {
            dup_line_frac: 0.3,
            dup_para_frac: 0.3,
            dup_line_char_frac: 0.2,
            dup_para_char_frac: 0.2,
            top_n_grams: vec![(2, 0.2), (3, 0.18), (4, 0.16)],
            dup_n_grams: vec![(5, 0.15), (6, 0.14), (7, 0.13), (8, 0.12), (9, 0.11), (10, 0.10)],
        }
    }
}

impl Default for FineWebLimits {
    fn default() -> Self {
        Self {
            line_punct_thr: 0.12,
            short_line_thr: 0.67,
            short_line_length: 30,
            char_duplicates_ratio: 0.01,
            new_line_ratio: 0.3,
        }
    }
}

/// TOML can spell infinity, which the manifest's JSON cannot.
fn are_limits(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_finite() && *value >= 0.0)
}

impl GopherLimits {
    pub(super) fn are_sound(&self) -> bool {
        are_limits(&[
            self.min_avg_word_length,
            self.max_avg_word_length,
            self.max_symbol_word_ratio,
            self.max_bullet_lines_ratio,
            self.max_ellipsis_lines_ratio,
            self.max_non_alpha_words_ratio,
        ])
    }
}

impl RepetitionLimits {
    pub(super) fn are_sound(&self) -> bool {
        let mut grams = self.top_n_grams.iter().chain(&self.dup_n_grams);
        are_limits(&[
            self.dup_line_frac,
            self.dup_para_frac,
            self.dup_line_char_frac,
            self.dup_para_char_frac,
        ]) && grams.all(|(words, share)| (1..=MAX_NGRAM).contains(words) && are_limits(&[*share]))
    }
}

impl FineWebLimits {
    pub(super) fn are_sound(&self) -> bool {
        are_limits(&[
            self.line_punct_thr,
            self.short_line_thr,
            self.char_duplicates_ratio,
            self.new_line_ratio,
        ])
    }
}
