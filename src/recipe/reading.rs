//! How input files are read. Whatever is left unset is taken from each file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The layout of an input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum InputFormat {
    /// A table whose cells are separated by commas, or by `--delimiter`.
    Csv,
    /// A table separated by tabs, quoted or not.
    Tsv,
    /// One JSON object on each line.
    Jsonl,
    /// One JSON array of objects, or objects one after another.
    Json,
    /// A Parquet file.
    Parquet,
    /// An Arrow file or stream.
    Arrow,
    /// A sheet of an Excel workbook.
    Xlsx,
    /// Each file is one text.
    Document,
    /// Each line is a label, a space and a text.
    LabelText,
    /// Each line is one text.
    Text,
    /// fastText's `__label__NAME text` lines.
    Fasttext,
    /// A treebank in CoNLL-U.
    Conllu,
    /// Each line is a word and its entity tag, with a blank line between sentences.
    Conll,
}

/// Whether the cells of a table are quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quote {
    None,
    Byte(u8),
}

/// The reader's settings, checked and ready to use.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReadOptions {
    pub format: Option<InputFormat>,
    pub header: Option<bool>,
    pub delimiter: Option<String>,
    pub quote: Option<Quote>,
    pub escape: Option<u8>,
    pub comment: Option<String>,
    /// The dotted key of the array that holds a JSON file's records.
    pub records: Option<String>,
    pub sheet: Option<String>,
    /// Lines dropped from the top of each file before anything else is decided.
    pub skip_rows: Option<u64>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub max_record_bytes: usize,
    /// Read tables as Python's `csv.reader` does, with any number of cells in a row.
    pub python_csv: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            format: None,
            header: None,
            delimiter: None,
            quote: None,
            escape: None,
            comment: None,
            records: None,
            sheet: None,
            skip_rows: None,
            encoding: None,
            max_record_bytes: 64 << 20,
            python_csv: false,
        }
    }
}
