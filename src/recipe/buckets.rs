//! The `[buckets]` table.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Packing;

/// The longest row, in ids, that a bucket can be given.
pub(crate) const MAX_EDGE: u32 = 1 << 24;
const MAX_AUTO_BUCKETS: u32 = 256;

/// How rows are grouped by length and padded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Buckets {
    /// The field whose length picks the bucket. The first text field by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    pub edges: Edges,
    /// Other edges for the splits named here.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub split_edges: BTreeMap<String, Vec<u32>>,
    pub overflow: Overflow,
    pub pad: Pad,
    /// The id that pads rows. The tokenizer's by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pad_id: Option<i32>,
    /// In place of buckets: rows of this many ids, which hold several documents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<u32>,
    /// How documents are fitted into those rows. `best-fit` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packing: Option<Packing>,
}

/// Bucket lengths in ids: a list, `"ladder"`, `"auto"`, `"auto:K"`, `"mean+std"` or `"none"`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenEdges", into = "WrittenEdges")]
pub(crate) enum Edges {
    #[default]
    Ladder,
    Listed(Vec<u32>),
    Auto(u32),
    MeanStd,
    None,
}

impl Edges {
    /// Whether the edges come from the lengths of the training rows.
    pub fn are_fitted(&self) -> bool {
        matches!(self, Self::Auto(_) | Self::MeanStd)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of lengths, or ladder, auto, auto:K, mean+std or none")]
enum WrittenEdges {
    List(Vec<u32>),
    Rule(String),
}

impl FromStr for Edges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = text.trim().to_lowercase();
        if let Some(count) = rule.strip_prefix("auto:") {
            return match count.parse() {
                Ok(count @ 1..=MAX_AUTO_BUCKETS) => Ok(Self::Auto(count)),
                _ => Err(format!("auto:K takes a K from 1 to {MAX_AUTO_BUCKETS}")),
            };
        }
        match rule.as_str() {
            "ladder" => Ok(Self::Ladder),
            "auto" => Ok(Self::Auto(8)),
            "mean+std" => Ok(Self::MeanStd),
            "none" => Ok(Self::None),
            list => length_list(list).map(Self::Listed).map_err(|_| {
                format!(
                    "{text:?} is not a list such as 64,128,467, nor ladder, auto, auto:K, mean+std or none"
                )
            }),
        }
    }
}

/// Parses `64,128`, with or without Python's brackets.
pub(crate) fn length_list(text: &str) -> Result<Vec<u32>, String> {
    let inner = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']).trim_end();
    inner
        .trim_end_matches(',')
        .split(',')
        .map(|length| length.trim().parse())
        .collect::<Result<_, _>>()
        .map_err(|_| format!("{text:?} is not a list of lengths such as [64,128,467]"))
}

impl TryFrom<WrittenEdges> for Edges {
    type Error = String;

    fn try_from(written: WrittenEdges) -> Result<Self, String> {
        match written {
            WrittenEdges::List(lengths) => Ok(Self::Listed(lengths)),
            WrittenEdges::Rule(rule) => rule.parse(),
        }
    }
}

impl From<Edges> for WrittenEdges {
    fn from(edges: Edges) -> Self {
        match edges {
            Edges::Listed(lengths) => Self::List(lengths),
            Edges::Ladder => Self::Rule("ladder".into()),
            Edges::Auto(count) => Self::Rule(format!("auto:{count}")),
            Edges::MeanStd => Self::Rule("mean+std".into()),
            Edges::None => Self::Rule("none".into()),
        }
    }
}

/// What happens to a row longer than the last bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Overflow {
    /// Drop tokens from the end of the text until the row fits.
    #[default]
    Truncate,
    /// Cut it into several rows, numbered in a `part` column.
    Split,
    /// Leave it out, and list it.
    Skip,
    /// Leave it out, list it, and count it against `--max-rejects`.
    Reject,
}

/// Where a row is padded to its bucket's length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Pad {
    /// After the ids.
    #[default]
    Right,
    /// Before the ids.
    Left,
    /// Rows keep their own length.
    None,
}
