//! The `[[fields]]` tables. A setting left out is filled in when the job starts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Annotations, Chat, CleanStep, VectorsSpec};

/// One thing taken from each record and written as one or more columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "a job has only a few fields")]
pub(crate) enum Field {
    /// Text, written as a list of ids.
    Text(TextField),
    /// A label whose kind is taken from the first 1,000 records.
    Label(LabelField),
    /// A whole number.
    Int(LabelField),
    /// A name, written as its class id.
    Class(LabelField),
    /// Any number of labels, written as a list of class ids.
    Multi(LabelField),
    /// A real number.
    Float(LabelField),
    /// A source column copied through as text.
    Keep(KeepField),
}

/// What a label's cells hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LabelKind {
    /// A whole number, which is stored as it is.
    Int,
    /// A name, which is stored as the number of its class.
    Class,
    /// Any number of classes, such as `a,b` or a JSON list.
    Multi,
    /// A real number, as for regression.
    Float,
}

impl Field {
    pub fn labelled(kind: Option<LabelKind>, field: LabelField) -> Self {
        match kind {
            None => Self::Label(field),
            Some(LabelKind::Int) => Self::Int(field),
            Some(LabelKind::Class) => Self::Class(field),
            Some(LabelKind::Multi) => Self::Multi(field),
            Some(LabelKind::Float) => Self::Float(field),
        }
    }

    /// The label's settings, and its kind once that is known.
    pub fn label(&self) -> Option<(Option<LabelKind>, &LabelField)> {
        match self {
            Self::Label(field) => Some((None, field)),
            Self::Int(field) => Some((Some(LabelKind::Int), field)),
            Self::Class(field) => Some((Some(LabelKind::Class), field)),
            Self::Multi(field) => Some((Some(LabelKind::Multi), field)),
            Self::Float(field) => Some((Some(LabelKind::Float), field)),
            Self::Text(_) | Self::Keep(_) => None,
        }
    }

    /// Whether it is a label to predict. A feature has the settings of one, but is not.
    pub fn is_target(&self) -> bool {
        self.label().is_some_and(|(_, label)| !label.feature)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Text(field) => &field.name,
            Self::Keep(field) => &field.name,
            Self::Label(field)
            | Self::Int(field)
            | Self::Class(field)
            | Self::Multi(field)
            | Self::Float(field) => &field.name,
        }
    }

    /// The source columns it reads, in the order its scanner takes them.
    pub fn columns(&self) -> Vec<&String> {
        match self {
            Self::Text(field) => {
                field.columns.iter().chain(&field.pair).chain(field.optional_columns()).collect()
            }
            Self::Keep(field) => field.columns.iter().collect(),
            Self::Label(field)
            | Self::Int(field)
            | Self::Class(field)
            | Self::Multi(field)
            | Self::Float(field) => field.columns.iter().collect(),
        }
    }

    pub fn tokenizer(&self) -> Option<&str> {
        match self {
            Self::Text(field) => field.tokenizer.as_deref(),
            _ => None,
        }
    }

    /// Whether rows can be bucketed by its length.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TextField {
    /// The output column.
    pub name: String,
    /// Source columns, by name or 1-based position. They are joined, each starting a sentence.
    #[serde(default)]
    pub columns: Vec<String>,
    /// The source column of a subword tokenizer's second segment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    /// Cleaning steps. `entities`, `tags` and `controls` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clean: Option<Vec<CleanStep>>,
    /// `en` (the default), `en-2.3`, `whitespace`, `unicode`, `chars`, a rule file, a `tokenizer.json`,
    /// a model's folder or `hf:MODEL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokenizer: Option<String>,
    /// Lower-case each token, after sentence splitting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowercase: Option<bool>,
    /// Wrap the tokens as `<p> sentence </s> sentence </p>`. On by default, except with subwords or vectors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sentence_tags: Option<bool>,
    /// Write n-grams of every order up to this. 2 by default, or 1 with subwords or vectors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ngrams: Option<u32>,
    /// Keep only this many tokens of each text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// End each text with `eos_token`, unless the tokenizer does so itself. Off by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eos: Option<bool>,
    /// The model's by default. Giving it turns `eos` on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eos_token: Option<String>,
    /// Text that spells a special token of a subword tokenizer is plain text. Off by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_special_tokens: Option<bool>,
    /// A first-seen vocabulary by default. A subword tokenizer brings its own ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Ids>,
    /// Read annotated records, and write their annotations beside the ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Annotations>,
    /// Read conversations, render them with a chat template, and write `labels` beside the ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<Chat>,
}

impl TextField {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// The source columns that a record may lack.
    pub fn optional_columns(&self) -> impl Iterator<Item = &String> {
        self.chat.iter().flat_map(|chat| chat.columns.values())
    }

    pub fn vocabulary(&self) -> Option<&VocabSpec> {
        match &self.ids {
            Some(Ids::Vocab(spec)) => Some(spec),
            _ => None,
        }
    }

    pub fn vocabulary_name(&self) -> &str {
        self.vocabulary().and_then(|spec| spec.name.as_deref()).unwrap_or(&self.name)
    }
}

/// How tokens and n-grams become numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ids {
    /// A vocabulary built from the training split.
    Vocab(VocabSpec),
    /// The hashing trick, with ids from 1 to this number.
    Hash(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VocabSpec {
    /// The field's name by default. Fields that give the same name share one vocabulary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<VocabOrder>,
    /// Leave out entries seen fewer times than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<u64>,
    /// Keep the most frequent entries up to this size, specials included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_size: Option<u32>,
    /// The first entries: the padding, the unknown token, then any others. `<PAD>` and `<UNK>` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub specials: Option<Vec<String>>,
    /// Pretrained vectors, written as `embeddings.npy`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vectors: Option<VectorsSpec>,
}

impl VocabSpec {
    pub fn extends_from_vectors(&self) -> bool {
        self.vectors.as_ref().is_some_and(|vectors| vectors.extend)
    }

    /// Whether the training split must be counted before any id is given.
    pub fn needs_census(&self) -> bool {
        self.order.unwrap_or_default() != VocabOrder::FirstSeen
            || self.min_count.is_some_and(|count| count > 1)
            || self.max_size.is_some()
    }
}

/// The order of a vocabulary's entries after its specials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VocabOrder {
    /// In the order in which entries first appear in the training rows.
    #[default]
    FirstSeen,
    /// The most frequent entry comes first. In a tie, the one that was seen first comes first.
    Frequency,
    /// Stanza's order for characters. The most frequent comes first, and in a tie the highest code point.
    /// Entries that extend a vocabulary are added from the lowest code point up.
    StanzaChars,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LabelField {
    /// The output column.
    pub name: String,
    /// The source column, or for `multi` several columns of 0 and 1.
    #[serde(default)]
    pub columns: Vec<String>,
    /// Subtracted from labels that are whole numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<i64>,
    /// The class names in id order. A label outside the list is rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<String>>,
    /// For `multi`: the labels are whole numbers, and pass through as ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<bool>,
    /// Renames and merges classes before they get ids. An empty name drops the class.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub map: BTreeMap<String, String>,
    /// The names of the whole numbers 0, 1 and so on. With them, -1 is a missing label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// A side column such as a weight, which may be missing, and not something to predict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub feature: bool,
    /// The columns that a reused dataset read it from, which are tried first.
    #[serde(skip)]
    pub inherited: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeepField {
    /// The output column.
    pub name: String,
    /// The one source column.
    pub columns: Vec<String>,
}
