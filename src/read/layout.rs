//! What was decided about a file, for the summary and the manifest.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::recipe::InputFormat;

/// The compression of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Packing {
    Gzip,
    Zstd,
}

/// How an input was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Layout {
    pub format: InputFormat,
    /// The separator of a table.
    pub delimiter: Option<char>,
    /// The quote character of a table; null where quotes are plain text.
    pub quoting: Option<char>,
    /// The line of a table's header, counted from 1.
    pub header: Option<u64>,
    /// Rows above the header or the first record, those dropped by `--skip-rows` included.
    pub title_rows: u64,
    pub encoding: String,
    pub compression: Option<Packing>,
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.format {
            InputFormat::Csv => "CSV",
            InputFormat::Tsv => "TSV",
            InputFormat::Jsonl => "JSON Lines",
            InputFormat::Json => "JSON array",
            InputFormat::Parquet => "Parquet",
            InputFormat::Text => "plain text",
            InputFormat::Fasttext => "fastText",
            InputFormat::Conllu => "CoNLL-U",
            InputFormat::Conll => "CoNLL columns",
        })?;
        if let Some(delimiter) = self.delimiter {
            if !matches!(delimiter, ',' | '\t') {
                write!(out, ", {delimiter:?}")?;
            }
            match self.quoting {
                Some('"') => {}
                Some(quote) => write!(out, ", quoted with {quote}")?,
                None => out.write_str(", quotes are text")?,
            }
            match self.header {
                Some(1) => out.write_str(", header")?,
                Some(line) => write!(out, ", header on line {line}")?,
                None => out.write_str(", no header")?,
            }
        }
        match self.title_rows {
            0 => {}
            1 => out.write_str(", 1 title row")?,
            rows => write!(out, ", {rows} title rows")?,
        }
        if self.encoding != encoding_rs::UTF_8.name() {
            write!(out, ", {}", self.encoding)?;
        }
        match self.compression {
            Some(Packing::Gzip) => out.write_str(", gzip"),
            Some(Packing::Zstd) => out.write_str(", zstd"),
            None => Ok(()),
        }
    }
}
