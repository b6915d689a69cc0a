//! Why a record is not written.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kind of reason for which a record is not written, roughly in the order that they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DropCode {
    /// The row holds only separators.
    Blank,
    /// The row fails a condition of `--where`.
    Where,
    /// `--sample` does not draw the row.
    Sample,
    /// The text is in none of the languages of `--language`.
    Language,
    /// The text fails a rule of `--quality`.
    Quality,
    /// No token is left after cleaning.
    NoText,
    /// The row is longer than the last bucket.
    TooLong,
    /// The conversation has no token to train on, or truncation leaves it none.
    NothingToTrain,
    /// The annotation tool's answer is not `accept`.
    NotAccepted,
    /// `--label-map` drops the row's class.
    Label,
    /// The row has fewer tokens than `--min-tokens`.
    TooShort,
    /// The text shares a run of words with a file of `--decontaminate`.
    Contaminated,
    /// The text is in another split.
    Leak,
    /// The text repeats an earlier one.
    Duplicate,
    /// The record breaks the rules of its file's format.
    Malformed,
    /// A text, or its annotations, cannot be used.
    BadText,
    /// A label or side column is missing, or does not fit its kind.
    BadValue,
}

impl DropCode {
    /// The code's name, if it is a filter's. Such records are listed in `filtered.parquet`, without their text.
    pub fn filter_name(self) -> Option<&'static str> {
        Some(match self {
            Self::Where => "where",
            Self::Sample => "sample",
            Self::Language => "language",
            Self::Quality => "quality",
            Self::Label => "label",
            Self::TooShort => "too-short",
            Self::Contaminated => "contaminated",
            Self::Leak => "leak",
            Self::Duplicate => "duplicate",
            Self::Blank
            | Self::NoText
            | Self::TooLong
            | Self::NothingToTrain
            | Self::NotAccepted
            | Self::Malformed
            | Self::BadText
            | Self::BadValue => return None,
        })
    }
}

impl FromStr for DropCode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into()).map_err(|error| error.to_string().replace("variant", "code"))
    }
}

/// The record that a duplicate or a leak repeats.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Original {
    pub source: u32,
    pub row: u64,
    pub has_other_label: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// Left out by the recipe's own rules.
    Skipped,
    /// Left out as faulty, which counts against `--max-rejects`.
    Rejected,
}

/// The decision not to write a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub outcome: Outcome,
    pub code: DropCode,
    /// For people. Programs go by the code. A filter gives one of a few details, such as its rule.
    pub reason: String,
    pub of: Option<Original>,
}

impl Verdict {
    pub fn skip(code: DropCode, reason: impl Into<String>) -> Self {
        Self { outcome: Outcome::Skipped, code, reason: reason.into(), of: None }
    }

    pub fn reject(code: DropCode, reason: impl Into<String>) -> Self {
        Self { outcome: Outcome::Rejected, code, reason: reason.into(), of: None }
    }
}
