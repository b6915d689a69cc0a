//! What was decided about a file, for the summary and the manifest.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::recipe::InputFormat;
use crate::storage::Codec;

/// Where the escape character of a table has its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EscapeScope {
    /// In quoted cells, as Spark writes it.
    InQuotes,
    /// In any cell, as MySQL writes it.
    Everywhere,
}

/// How an input was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct InputLayout {
    pub format: InputFormat,
    /// The separator of a table.
    pub delimiter: Option<String>,
    /// The quote character of a table; null where quotes are plain text.
    pub quoting: Option<char>,
    /// The line of a table's header, counted from 1.
    pub header: Option<u64>,
    /// Rows above the header or the first record, those dropped by `--skip-rows` included.
    pub title_rows: u64,
    pub encoding: String,
    pub compression: Option<Codec>,
    /// How `--escape` applies to a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escapes: Option<EscapeScope>,
    /// Whether each row starts with its name, for which the header has no cell, as R writes tables.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub row_names: bool,
    /// The sheet of a workbook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// Whether the file has no records.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub empty: bool,
    /// The first 40 columns that no field reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_columns: Vec<String>,
    /// What its head suggests is misread. The manifest's own warnings repeat these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl InputLayout {
    /// The layout of plain text, which is assumed until more is known.
    pub fn new(compression: Option<Codec>) -> Self {
        Self {
            format: InputFormat::Text,
            delimiter: None,
            quoting: None,
            header: None,
            title_rows: 0,
            encoding: encoding_rs::UTF_8.name().to_owned(),
            compression,
            escapes: None,
            row_names: false,
            sheet: None,
            empty: false,
            unused_columns: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Whether the format's reader sees the stored bytes, so that its offsets are the file's.
    pub(super) fn is_read_as_stored(&self) -> bool {
        self.encoding == encoding_rs::UTF_8.name() && self.sheet.is_none()
    }

    /// Whether the columns are the file's own, and not fixed by its format.
    pub(super) fn names_its_columns(&self) -> bool {
        use InputFormat::{Arrow, Csv, Json, Jsonl, Parquet, Tsv, Xlsx};
        matches!(self.format, Csv | Tsv | Json | Jsonl | Parquet | Arrow | Xlsx)
    }
}

impl fmt::Display for InputLayout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.format {
            _ if self.empty => return out.write_str("no records"),
            InputFormat::Csv => "CSV",
            InputFormat::Tsv => "TSV",
            InputFormat::Jsonl => "JSON Lines",
            InputFormat::Json => "JSON array",
            InputFormat::Parquet => "Parquet",
            InputFormat::Arrow => "Arrow",
            InputFormat::Xlsx => "Excel",
            InputFormat::Document => "document",
            InputFormat::LabelText => "label and text",
            InputFormat::Text => "plain text",
            InputFormat::Fasttext => "fastText",
            InputFormat::Conllu => "CoNLL-U",
            InputFormat::Conll => "CoNLL columns",
        })?;
        if let Some(sheet) = &self.sheet {
            write!(out, ", sheet {sheet:?}")?;
        }
        if let Some(delimiter) = &self.delimiter {
            if !matches!(&delimiter[..], "," | "\t") {
                write!(out, ", '{}'", delimiter.escape_debug())?;
            }
            match self.quoting {
                Some('"') => {}
                Some(quote) => write!(out, ", quoted with {quote}")?,
                None => out.write_str(", quotes are text")?,
            }
            match self.escapes {
                Some(EscapeScope::InQuotes) => out.write_str(", escapes within quotes")?,
                Some(EscapeScope::Everywhere) => out.write_str(", escapes")?,
                None => {}
            }
            match self.header {
                Some(1) => out.write_str(", header")?,
                Some(line) => write!(out, ", header on line {line}")?,
                None => out.write_str(", no header")?,
            }
        }
        if self.row_names {
            out.write_str(", row names first")?;
        }
        match self.title_rows {
            0 => {}
            1 => out.write_str(", 1 title row")?,
            rows => write!(out, ", {rows} title rows")?,
        }
        if self.encoding != encoding_rs::UTF_8.name() {
            write!(out, ", {}", self.encoding)?;
        }
        self.compression.map_or(Ok(()), |codec| write!(out, ", {codec}"))
    }
}
