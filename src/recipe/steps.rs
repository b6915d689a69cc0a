//! Named choices that stages act on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One step of text cleaning. Steps run in a fixed order, however they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CleanStep {
    /// A literal `\n`, `\r` or `\t` becomes a space, and `\"` and `\uXXXX` what they stand for.
    Escapes,
    /// Backslashes become spaces.
    Backslashes,
    /// References that lost their ampersand, such as ` #39;`, are decoded.
    BrokenEntities,
    /// HTML character references, such as `&amp;`, are decoded.
    Entities,
    /// HTML tags, comments, scripts and styles are removed.
    Tags,
    /// Control characters become spaces.
    Controls,
    /// Unicode normal form C, which joins letters with their accents.
    Nfc,
    /// Unicode normal form KC, which also makes ligatures and wide letters plain.
    Nfkc,
}

/// The file format of shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ShardFormat {
    /// Apache Parquet, which pandas, Polars, DuckDB and Hugging Face's `datasets` read.
    #[default]
    Parquet,
    /// MindSpore's MindRecord, each file with its `.db` index.
    Mindrecord,
    /// Megatron's `.bin` and `.idx`, which hold the ids of whole documents and no labels.
    Megatron,
}

/// How Parquet pages are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Compression {
    /// No codec, which is fastest. Ids still take only as many bits as they need.
    #[default]
    None,
    /// Snappy, a fast codec that saves little on ids.
    Snappy,
    /// Zstandard, which is slower and gives smaller files.
    Zstd,
}
