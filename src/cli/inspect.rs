//! `shardwright inspect`.

use std::path::PathBuf;

use super::terminal::print;
use crate::error::AtPath;
use crate::report::{Inspection, inspect_mindrecord};
use crate::{Dataset, Error, Result};

/// Describe a dataset: rows, buckets, padding, classes, vocabulary, sizes, and what looks wrong
#[derive(clap::Args)]
#[command(after_help = "Examples:
  shardwright inspect reviews
  shardwright inspect reviews --html report.html
  shardwright inspect reviews --json | jq .findings
  shardwright inspect train_dataset_bs_64.mindrecord")]
pub(super) struct Args {
    /// The dataset, or one MindRecord file from any writer
    dir: PathBuf,
    /// Print the manifest, the findings and the figures from the shards as JSON
    #[arg(long)]
    json: bool,
    /// Write a page with charts, findings and sample rows, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Read no shard: leave out lengths, class balance and the use of ids
    #[arg(long, conflicts_with = "html")]
    quick: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.dir.is_file() {
            if self.html.is_some() || self.dir.extension().is_some_and(|it| it == "parquet" || it == "json") {
                return Err(Error::usage(
                    "give the dataset's folder; only a MindRecord file is described alone, and without --html",
                ));
            }
            return print(&inspect_mindrecord(&self.dir, self.json)?);
        }
        let dataset = Dataset::open(&self.dir)?;
        let inspection = Inspection::new(&dataset, self.quick)?;
        if let Some(file) = &self.html {
            std::fs::write(file, inspection.page()?).at(file)?;
        }
        print(&if self.json { inspection.json()? } else { inspection.text() })
    }
}
