//! Which pretrained vectors a job uses, and how.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Pretrained vectors for a vocabulary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VectorsSpec {
    /// A file, `ARCHIVE/MEMBER`, or an alias such as `glove.6B.100d`.
    pub source: String,
    /// Read only this many vectors from the top of the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// Look up a token in lower case when it has no vector as written.
    #[serde(default)]
    pub lowercase_backup: bool,
    /// What a token without a vector gets.
    #[serde(default)]
    pub missing: Missing,
    /// The seed of random vectors.
    #[serde(default)]
    pub seed: u64,
    /// Give new ids to words that are outside the vocabulary but have a vector.
    #[serde(default)]
    pub extend: bool,
}

/// What a token without a vector gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Missing {
    /// All zeros.
    #[default]
    Zeros,
    /// Uniform values in [-0.25, 0.25) that depend only on the seed and the token.
    Random,
}
