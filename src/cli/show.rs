//! `shardwright show`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::terminal::{STDOUT, tell};
use crate::account::DropCode;
use crate::error::AtPath;
use crate::report::{RowChoice, one_line, printable_json};
use crate::{Dataset, Result};

const DEFAULT_LIMIT: u64 = 10;

/// Print rows, decoded back to tokens, class names and tags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  shardwright show reviews
  shardwright show reviews --split test --bucket 32 -n 3
  shardwright show reviews --source train.csv --row 17,18
  shardwright show reviews --dropped duplicate
  shardwright show reviews --all --json | jq .decoded.label")]
pub(super) struct Args {
    /// The dataset
    dir: PathBuf,
    /// Only this split [default: all, the training split first]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Only the bucket of this length
    #[arg(long, value_name = "N")]
    bucket: Option<u32>,
    /// Only rows of this input: its path as it was given, or its index in the manifest
    #[arg(long, value_name = "PATH|N")]
    source: Option<String>,
    /// Only these records of each input, counted from 0. Tells why one was not written
    #[arg(long, value_name = "N[,N]", value_delimiter = ',')]
    row: Vec<i64>,
    /// Print rows that were dropped for this reason, as they stand in the input files
    #[arg(long, value_name = "CODE", conflicts_with_all = ["split", "bucket", "ngrams"])]
    dropped: Option<DropCode>,
    /// The most rows to print [default: 10, or all that --row names]
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "all")]
    limit: Option<u64>,
    /// Print every chosen row
    #[arg(long)]
    all: bool,
    /// Print every n-gram, not only the first few
    #[arg(long)]
    ngrams: bool,
    /// Print an object a line, with each column as stored and as decoded
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let dataset = Dataset::open(&self.dir)?;
        let limit = self.limit.or((!self.all && self.row.is_empty()).then_some(DEFAULT_LIMIT));
        let rows = self.row.into_iter().collect();
        let choice = RowChoice { split: self.split, bucket: self.bucket, source: self.source, rows, limit };
        let (mut out, mut gap) = (BufWriter::new(io::stdout().lock()), "");
        let mut print = |json: &dyn Fn() -> serde_json::Value, text: &dyn Fn() -> String| {
            let written = if self.json {
                writeln!(out, "{}", printable_json(&json()))
            } else {
                write!(out, "{}{}", std::mem::replace(&mut gap, "\n"), text())
            };
            written.at(STDOUT)
        };
        let notes = match self.dropped {
            Some(code) => {
                let (records, notes) = choice.dropped(&dataset, code)?;
                records
                    .iter()
                    .try_for_each(|record| print(&|| serde_json::json!(record), &|| record.text()))?;
                notes
            }
            None => choice.each(&dataset, |row| {
                print(&|| serde_json::json!(row), &|| row.text(dataset.manifest(), self.ngrams))
            })?,
        };
        out.flush().at(STDOUT)?;
        notes.iter().for_each(|note| tell("note", &one_line(note)));
        Ok(())
    }
}
