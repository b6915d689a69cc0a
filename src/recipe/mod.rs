//! The job as data: types, presets, flags and validation.

mod annotated;
mod buckets;
mod chat;
pub(crate) mod columns;
mod condition;
mod conflicts;
mod conventions;
mod fields;
mod flags;
mod inputs;
mod language_model;
mod packing;
mod quality;
mod reading;
mod select;
pub(crate) mod shell;
mod steps;
mod units;
mod validate;
mod vectors;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use annotated::{
    ANNOTATED_COLUMNS, AnnotationLayer, Annotations, LabelPieces, Misaligned, TagScheme,
};
pub(crate) use buckets::{Buckets, Edges, MAX_EDGE, Overflow, Pad, length_list};
pub(crate) use chat::{CONVERSATION_SHAPES, Chat, ChatPart, TrainOn};
pub(crate) use condition::{Condition, Operator};
use conflicts::StatedKeys;
pub(crate) use conflicts::made_with;
pub(crate) use fields::{Field, Ids, KeepField, LabelField, LabelKind, TextField, VocabOrder, VocabSpec};
pub(crate) use flags::{Flags, OutputFlags, renaming};
pub(crate) use inputs::Inputs;
pub(crate) use packing::Packing;
pub(crate) use quality::{FineWebLimits, GopherLimits, RepetitionLimits, RuleSet};
pub(crate) use reading::{InputFormat, Quote, ReadOptions};
pub(crate) use select::{Dedup, MaskKind, Select};
pub(crate) use steps::{CleanStep, Compression, ShardFormat};
pub(crate) use units::{Percent, RejectLimit, Size, word_for};
pub(crate) use validate::are_class_names;
pub(crate) use vectors::{Missing, VectorsSpec};

use crate::storage::fs::with_slashes;
use crate::{Error, Result};

const VERSION: u32 = 1;
const PRESETS: &[(&str, &str)] = &[
    ("chat", include_str!("presets/chat.toml")),
    ("mindspore-fasttext", include_str!("presets/mindspore-fasttext.toml")),
    ("ner", include_str!("presets/ner.toml")),
    ("pretrain", include_str!("presets/pretrain.toml")),
    ("ud", include_str!("presets/ud.toml")),
];

/// The one description of a job: what to read, how text becomes ids, and what to write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// The version of the recipe language: 1.
    pub(crate) version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) compat: Option<Compat>,
    /// Decides the sample, the holdouts and the shuffle. 0 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seed: Option<u32>,
    pub(crate) inputs: Inputs,
    #[serde(skip_serializing_if = "Select::is_empty")]
    pub(crate) select: Select,
    /// By default one text field, `input_ids`, and a `label` if the input has one.
    pub(crate) fields: Vec<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reuse: Option<Reuse>,
    pub(crate) buckets: Buckets,
    pub(crate) output: Output,
    #[serde(skip)]
    pub(crate) stated: StatedKeys,
}

/// Another program whose ids are reproduced, quirks and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Compat {
    /// The fastText preprocessing script of MindSpore's model zoo.
    MindsporeFasttext,
}

/// Another dataset whose ids, classes and text settings this one takes over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reuse {
    /// Its folder.
    pub dataset: String,
    /// Append new entries to its vocabularies instead of keeping them frozen.
    #[serde(default)]
    pub extend: bool,
}

/// The shard files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Output {
    pub format: ShardFormat,
    pub compression: Compression,
    /// A shard is closed before it passes this size.
    pub shard_size: Size,
    /// Store the training split in a random order, which `seed` decides.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shuffle: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            format: ShardFormat::default(),
            compression: Compression::default(),
            shard_size: Size(256_000_000),
            shuffle: false,
        }
    }
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            version: VERSION,
            compat: None,
            seed: None,
            inputs: Inputs::default(),
            select: Select::default(),
            fields: vec![
                Field::Text(TextField::named("input_ids")),
                Field::Label(LabelField { name: "label".into(), ..LabelField::default() }),
            ],
            reuse: None,
            buckets: Buckets::default(),
            output: Output::default(),
            stated: StatedKeys::default(),
        }
    }
}

impl Recipe {
    /// Parses a recipe. Unknown keys are errors.
    pub fn from_toml(text: &str) -> Result<Self> {
        let explain = |error| Error::usage(validate::explain(&error));
        let mut recipe: Self = toml::from_str(text).map_err(explain)?;
        recipe.stated.note_all("", &toml::Value::Table(text.parse().map_err(explain)?));
        Ok(recipe)
    }

    /// Reads a recipe file. Paths in it are relative to the current folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        crate::storage::require_local(&path, "--recipe")?;
        let named =
            |error: &dyn std::fmt::Display| Error::usage(format!("{}: {error}", path.as_ref().display()));
        let text = std::fs::read_to_string(&path).map_err(|error| named(&error))?;
        Self::from_toml(&text).map_err(|error| named(&error))
    }

    /// A recipe built into Shardwright, by the name that `--preset` takes.
    pub fn preset(name: &str) -> Result<Self> {
        match PRESETS.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => Self::from_toml(text),
            None => {
                let names: Vec<&str> = PRESETS.iter().map(|(name, _)| *name).collect();
                Err(Error::usage(format!(
                    "there is no preset {name:?}; the presets are {}",
                    names.join(", ")
                )))
            }
        }
    }

    /// A recipe file, a preset or the default, with these splits and paths in place of its own if there are any.
    pub(crate) fn starting_from(
        file: Option<&Path>,
        preset: Option<&str>,
        inputs: &[(&str, &str)],
    ) -> Result<Self> {
        let recipe = match (file, preset) {
            (Some(_), Some(_)) => return Err(Error::usage("give a recipe or a preset, not both")),
            (Some(file), None) => Self::from_file(file)?,
            (None, Some(name)) => Self::preset(name)?,
            (None, None) => Self::default(),
        };
        Ok(recipe.reading(inputs))
    }

    /// The recipe with these splits and paths in place of its own, if there are any.
    pub(crate) fn reading(mut self, inputs: &[(&str, &str)]) -> Self {
        if !inputs.is_empty() {
            self.inputs.splits.clear();
        }
        inputs.iter().fold(self, |recipe, (split, path)| recipe.with_input(split, path))
    }

    /// Adds a file, folder or glob to a split.
    #[must_use]
    pub fn with_input(mut self, split: &str, path: &str) -> Self {
        self.inputs.splits.entry(split.to_owned()).or_default().push(with_slashes(path).into_owned());
        self
    }

    /// Overrides the recipe with flags of `shardwright compile`, such as `["--hash", "1000000"]`.
    pub fn with_flags<I>(self, flags: I) -> Result<Self>
    where
        I: IntoIterator<Item: AsRef<str>>,
    {
        Flags::from_words(flags)?.apply(self)
    }

    /// The recipe as TOML.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::usage(error.to_string()))
    }

    /// The seed that this split is shuffled by, if it is shuffled.
    pub(crate) fn shuffle_seed(&self, split: &str) -> Option<u32> {
        (self.output.shuffle && self.inputs.training_split() == Some(split)).then(|| self.seed.unwrap_or(0))
    }

    /// The tokenizer of the field with this name.
    pub(crate) fn tokenizer_of(&self, field: &str) -> Option<&str> {
        self.fields.iter().find(|known| known.name() == field)?.tokenizer()
    }

    pub(crate) fn tokenizer_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter_map(Field::tokenizer)
    }

    pub(crate) fn vocabularies(&self) -> impl Iterator<Item = &VocabSpec> {
        self.text_fields().filter_map(TextField::vocabulary)
    }

    pub(crate) fn text_fields(&self) -> impl Iterator<Item = &TextField> {
        self.fields.iter().filter_map(|field| match field {
            Field::Text(text) => Some(text),
            _ => None,
        })
    }

    pub(crate) fn text_fields_mut(&mut self) -> impl Iterator<Item = &mut TextField> {
        self.fields.iter_mut().filter_map(|field| match field {
            Field::Text(text) => Some(text),
            _ => None,
        })
    }
}
