//! `shardwright verify`.

use std::path::PathBuf;

use super::terminal::print;
use crate::report::printable;
use crate::{Dataset, Result};

/// Check a dataset's checksums, row counts and schema, and look for missing and stray files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shardwright verify reviews")]
pub(super) struct Args {
    /// The dataset
    dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let dataset = Dataset::open_and_verify(&self.dir)?;
        let (manifest, dir) = (dataset.manifest(), self.dir.display());
        let (files, rows) =
            (manifest.all_files().count(), manifest.shards.iter().map(|it| it.rows).sum::<u64>());
        let caveat = match manifest.digest {
            Some(_) => "",
            None => {
                "The manifest has no digest, as in the first release, so a change to it would go unnoticed.\n"
            }
        };
        print(&printable(&format!("{dir}: whole; {files} files and {rows} rows checked\n{caveat}")))
    }
}
