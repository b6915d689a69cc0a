//! The `[select]` table: which records are kept, and what is masked in their text.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Replacement};
use super::flags::set;
use super::quality::{FineWebLimits, GopherLimits, RepetitionLimits, RuleSet};
use super::units::keyword;
use super::{Percent, Recipe};
use crate::{Error, Result};

/// 14 bands of 8 hashes, as datatrove has.
const NEAR_THRESHOLD: f64 = 0.72;
const LANGUAGE_CONFIDENCE: f64 = 0.9;
const DECONTAMINATE_NGRAM: u32 = 13;

/// Which records are kept, and what is masked in their text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Select {
    /// Conditions that a record must all meet.
    #[serde(rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The fewest tokens in a record's texts together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_tokens: Option<u32>,
    /// The languages to keep, as ISO 639-1 codes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub language: Vec<String>,
    /// From 0 to 1: how clearly another language must beat those for a text to be dropped. 0.9 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language_confidence: Option<f64>,
    /// Sets of quality rules, in the order that they are tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quality: Vec<RuleSet>,
    /// The share of texts to keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Percent>,
    /// The most records to read from the files of each split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedup: Option<Dedup>,
    /// The Jaccard similarity around which near duplicates start to be caught. 0.72 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_threshold: Option<f64>,
    /// Drop training records that are in another split.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drop_leaks: bool,
    /// Benchmark files. Training records that share a run of words with one are dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decontaminate: Vec<String>,
    /// The words in such a run. 13 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decontaminate_ngram: Option<u32>,
    /// What to replace with a token, in texts and kept columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mask: Vec<MaskKind>,
    /// Further replacements, made in order after those of `mask`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<Replacement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gopher: Option<GopherLimits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repetition: Option<RepetitionLimits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fineweb: Option<FineWebLimits>,
}

/// Which training records count as duplicates of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dedup {
    /// The same text, after cleaning and masking.
    Exact,
    /// Mostly the same runs of five words.
    Near,
}

/// What `--mask` can find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MaskKind {
    Email,
    Url,
    Ip,
    Phone,
}

impl Select {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The part that changes text, and so applies to new text too.
    pub fn masking(&self) -> Self {
        Self { mask: self.mask.clone(), replace: self.replace.clone(), ..Self::default() }
    }

    pub fn masks(&self) -> bool {
        !self.mask.is_empty() || !self.replace.is_empty()
    }

    /// Whether any rule can drop a record that is read.
    pub fn drops(&self) -> bool {
        Self { limit: None, ..self.clone() } != self.masking()
    }

    /// Whether records are compared with each other, which takes a pass of its own.
    pub fn compares(&self) -> bool {
        self.dedup.is_some() || self.drop_leaks
    }

    /// Writes out the settings of each rule that is in use.
    pub fn fill_defaults(&mut self) {
        fn fill<T>(setting: &mut Option<T>, is_used: bool, default: T) {
            *setting = setting.take().or(is_used.then_some(default));
        }
        fill(&mut self.language_confidence, !self.language.is_empty(), LANGUAGE_CONFIDENCE);
        fill(&mut self.near_threshold, self.dedup == Some(Dedup::Near), NEAR_THRESHOLD);
        fill(&mut self.decontaminate_ngram, !self.decontaminate.is_empty(), DECONTAMINATE_NGRAM);
        fill(&mut self.gopher, self.quality.contains(&RuleSet::Gopher), GopherLimits::default());
        fill(&mut self.repetition, self.quality.contains(&RuleSet::Repetition), RepetitionLimits::default());
        fill(&mut self.fineweb, self.quality.contains(&RuleSet::Fineweb), FineWebLimits::default());
        self.mask.sort_unstable();
        self.mask.dedup();
    }
}

impl Recipe {
    /// The columns that selecting reads beside those of the fields: one for each condition, then that of the
    /// holdouts, which only the training files have.
    pub(crate) fn selecting_columns(&self, training: bool) -> impl Iterator<Item = &String> {
        let conditions = self.select.conditions.iter().map(|condition| &condition.column);
        conditions.chain(self.inputs.holdout_by.iter().filter(move |_| training))
    }

    pub(super) fn validate_select(&self) -> Result<()> {
        let (select, inputs) = (&self.select, &self.inputs);
        let lacks = |set| !select.quality.contains(&set);
        let outside = |value: Option<f64>, least, most| value.is_some_and(|it| !(least..=most).contains(&it));
        let faults = [
            (select.limit == Some(0), "--limit must be at least 1"),
            (select.sample == Some(Percent(0.0)), "--sample must be above 0%"),
            (select.decontaminate_ngram == Some(0), "--decontaminate-ngram must be at least 1"),
            (
                select.decontaminate.iter().any(|path| path == "-"),
                "--decontaminate needs files, not standard input",
            ),
            (outside(select.near_threshold, 0.2, 0.99), "select.near_threshold runs from 0.2 to 0.99"),
            (outside(select.language_confidence, 0.0, 1.0), "select.language_confidence runs from 0 to 1"),
            (
                select.near_threshold.is_some() && select.dedup != Some(Dedup::Near),
                "select.near_threshold needs --dedup near",
            ),
            (
                select.language_confidence.is_some() && select.language.is_empty(),
                "select.language_confidence needs --language",
            ),
            (
                select.decontaminate_ngram.is_some() && select.decontaminate.is_empty(),
                "--decontaminate-ngram needs --decontaminate",
            ),
            (select.gopher.is_some() && lacks(RuleSet::Gopher), "select.gopher needs --quality gopher"),
            (
                select.repetition.is_some() && lacks(RuleSet::Repetition),
                "select.repetition needs --quality repetition",
            ),
            (select.fineweb.is_some() && lacks(RuleSet::Fineweb), "select.fineweb needs --quality fineweb"),
            (
                select.gopher.as_ref().is_some_and(|limits| !limits.are_sound())
                    || select.repetition.as_ref().is_some_and(|limits| !limits.are_sound())
                    || select.fineweb.as_ref().is_some_and(|limits| !limits.are_sound()),
                "the limits of quality rules are numbers from 0 up, and their n-grams have 1 to 100 words",
            ),
            (
                select.drop_leaks && inputs.splits.len() + inputs.holdout.len() < 2,
                "--drop-leaks needs another split to compare with, such as test=FILE or a --holdout",
            ),
            (inputs.holdout_by.is_some() && inputs.holdout.is_empty(), "--holdout-by needs --holdout"),
            (
                select.masks() && self.annotations().is_some(),
                "--mask and --replace would move the text under its annotations, and do not apply to annotated records",
            ),
            (
                !select.is_empty() && !self.conventions().is_tunable,
                "the mindspore-fasttext preset writes every row as its script does, and cannot select or mask",
            ),
        ];
        faults.iter().find(|(found, _)| *found).map_or(Ok(()), |(_, message)| Err(Error::usage(*message)))
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Selecting")]
pub(super) struct SelectFlags {
    /// Keep rows that match; OP is =, !=, <, <=, >, >=, or ~ and !~ for a regex; repeatable
    #[arg(long = "where", value_name = "'C OP VALUE'")]
    conditions: Vec<Condition>,
    /// Drop rows with fewer than N tokens
    #[arg(long, value_name = "N")]
    min_tokens: Option<u32>,
    /// Keep rows in these languages, given as ISO 639-1 codes
    #[arg(long, value_name = "en,de", value_delimiter = ',')]
    language: Vec<String>,
    /// Drop rows that fail these sets of rules
    #[arg(long, value_name = "SET[,SET]", value_delimiter = ',', value_parser = keyword::<RuleSet>)]
    quality: Vec<RuleSet>,
    /// Keep this share of the rows, by a hash of each row's text
    #[arg(long, value_name = "P%")]
    sample: Option<Percent>,
    /// Stop reading each split after N records
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Drop training rows that repeat an earlier one
    #[arg(long, value_name = "KIND", value_parser = keyword::<Dedup>)]
    dedup: Option<Dedup>,
    /// Drop training rows that are in another split; with --dedup near, nearly so
    #[arg(long)]
    drop_leaks: bool,
    /// Drop training rows that share a run of words with a text in these files; repeatable
    #[arg(long, value_name = "PATH")]
    decontaminate: Vec<String>,
    /// The words in such a run [default: 13]
    #[arg(long, value_name = "N")]
    decontaminate_ngram: Option<u32>,
    /// Cut holdouts by this column, so that rows with one value stay together
    #[arg(long, value_name = "C")]
    holdout_by: Option<String>,
    /// Draw another sample, other holdouts and another shuffle [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Replace personal details of these kinds with a fixed word
    #[arg(long, value_name = "KIND[,KIND]", value_delimiter = ',', value_parser = keyword::<MaskKind>)]
    mask: Vec<MaskKind>,
    /// Replace each match with this text; repeatable
    #[arg(long, value_name = "'REGEX=>TEXT'", allow_hyphen_values = true)]
    replace: Vec<Replacement>,
}

impl SelectFlags {
    /// A repeatable flag adds to the recipe's list, and any other replaces its key.
    pub fn apply(self, recipe: &mut Recipe) {
        fn replace<T>(list: &mut Vec<T>, flag: Vec<T>) {
            if !flag.is_empty() {
                *list = flag;
            }
        }
        let select = &mut recipe.select;
        select.conditions.extend(self.conditions);
        select.decontaminate.extend(self.decontaminate);
        select.replace.extend(self.replace);
        replace(&mut select.language, self.language);
        replace(&mut select.quality, self.quality);
        replace(&mut select.mask, self.mask);
        set(&mut select.min_tokens, self.min_tokens);
        set(&mut select.sample, self.sample);
        set(&mut select.limit, self.limit);
        set(&mut select.dedup, self.dedup);
        select.drop_leaks |= self.drop_leaks;
        set(&mut select.decontaminate_ngram, self.decontaminate_ngram);
        set(&mut recipe.inputs.holdout_by, self.holdout_by);
        set(&mut recipe.seed, self.seed);
    }
}
