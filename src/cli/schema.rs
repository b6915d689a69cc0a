//! `shardwright schema`.

use schemars::schema_for;

use super::terminal::print;
use crate::dataset::manifest::Manifest;
use crate::dataset::to_json;
use crate::{Recipe, Result};

/// Print the JSON Schema of a recipe or a manifest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shardwright schema recipe > recipe.schema.json")]
pub(super) struct Args {
    /// The kind of file
    of: SchemaSubject,
}

#[derive(Clone, clap::ValueEnum)]
enum SchemaSubject {
    /// The TOML file that `compile --recipe` reads.
    Recipe,
    /// A dataset's `_meta/manifest.json`.
    Manifest,
}

impl Args {
    pub fn run(self) -> Result<()> {
        print(&to_json(&match self.of {
            SchemaSubject::Recipe => schema_for!(Recipe),
            SchemaSubject::Manifest => schema_for!(Manifest),
        })?)
    }
}
