//! `shardwright inspect`.

use std::path::{Path, PathBuf};

use super::terminal::print;
use crate::dataset::FolderLayout;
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
            let others = ["parquet", "json", "jsonl", "csv", "tsv", "txt", "gz", "zst"];
            if self.html.is_some() || has_extension(&self.dir, &others) {
                return Err(Error::usage(
                    "give the folder that compile wrote; only a MindRecord file is described alone, and without --html",
                ));
            }
            return print(&inspect_mindrecord(&self.dir, self.json)?);
        }
        let dataset = Dataset::open(&self.dir)?;
        self.html.iter().try_for_each(|file| check_page_path(file, &dataset))?;
        let inspection = Inspection::new(&dataset, self.quick)?;
        if let Some(file) = &self.html {
            std::fs::write(file, inspection.page()?).at(file)?;
        }
        print(&if self.json { inspection.json()? } else { inspection.text() })
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// A page replaces only a page, and is a stray file in a folder that is all the dataset's.
fn check_page_path(file: &Path, dataset: &Dataset) -> Result<()> {
    let folder = std::path::absolute(file).at(file)?.parent().and_then(|folder| folder.canonicalize().ok());
    let is_inside =
        folder.zip(dataset.path().canonicalize().ok()).is_some_and(|(it, root)| it.starts_with(root));
    if is_inside && dataset.layout() == FolderLayout::Partitioned {
        return Err(Error::usage("--html must name a file outside the dataset's folder"));
    }
    if file.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && !has_extension(file, &["html", "htm"])
    {
        return Err(Error::usage(format!("--html would replace {}, which is not a page", file.display())));
    }
    Ok(())
}
