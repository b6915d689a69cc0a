//! What the Python package needs beyond the public API. It changes with that package, in any release.

mod frames;
mod keywords;

use std::fs::File;
use std::io;
use std::path::PathBuf;

pub use crate::cli::terminal::with_progress_bar;
use crate::error::AtPath;
pub use crate::load::Mixture;
use crate::recipe::Size;
use crate::storage::Location;
use crate::{Dataset, Encoder, Error, Recipe, Result};
pub use frames::{ArrowStream, Frame, Pull, RecordBatch, add_frame, encode_frame};
pub use keywords::{keywords, with_keywords};

/// A recipe file, a preset or the default, with `inputs` in place of its own if there are any.
pub fn starting_recipe(
    file: Option<PathBuf>,
    preset: Option<&str>,
    inputs: &[(String, String)],
) -> Result<Recipe> {
    Recipe::starting_from(file.as_deref(), preset, &borrowed(inputs))
}

/// As `starting_recipe`, for a recipe's tables as JSON. It goes by way of TOML, to be read as a file is.
pub fn recipe_of_tables(tables: &serde_json::Value, inputs: &[(String, String)]) -> Result<Recipe> {
    let text = toml::to_string(tables).map_err(|error| Error::usage(format!("not a recipe: {error}")))?;
    Ok(Recipe::from_toml(&text)?.reading(&borrowed(inputs)))
}

fn borrowed(inputs: &[(String, String)]) -> Vec<(&str, &str)> {
    inputs.iter().map(|(split, path)| (split.as_str(), path.as_str())).collect()
}

/// The bytes that text such as `256MB` stands for.
pub fn size(text: &str) -> Result<u64> {
    text.parse().map(|Size(bytes)| bytes).map_err(Error::Usage)
}

/// Text that cannot drive a terminal.
pub fn printable(text: &str) -> String {
    crate::report::printable(text)
}

/// Opens a dataset as it was when it had this manifest, unless more has happened to it than appends.
pub fn open_as_it_was(path: PathBuf, manifest: String) -> Result<Dataset> {
    let changed = || Error::dataset(&path, "the dataset has changed since it was pickled");
    Dataset::open_as_it_was(&path, manifest)?.ok_or_else(changed)
}

pub fn summary(dataset: &Dataset) -> String {
    crate::report::summary(dataset)
}

/// The file of pretrained vectors, once it is known to be whole. With `copy`, it is fetched to there.
pub fn embeddings_path(dataset: &Dataset, copy: Option<PathBuf>) -> Result<PathBuf> {
    let record = dataset.manifest().embeddings.as_ref();
    let missing = || Error::usage("the dataset has no embeddings; compile it with --vectors");
    let path = dataset.checked(&record.ok_or_else(missing)?.path)?;
    let Some(copy) = copy else { return Ok(path) };
    io::copy(&mut Location::of(&path)?.stream()?, &mut File::create(&copy).at(&copy)?).at(path)?;
    Ok(copy)
}

pub fn encode_json(encoder: &mut Encoder, record: &str) -> Result<Vec<(String, Vec<i32>)>> {
    encoder.encode_json(record)
}

/// Loads the tokens behind a column's ids, and counts them.
pub fn vocabulary_size(dataset: &Dataset, column: &str) -> Result<usize> {
    Ok(dataset.token_table(column)?.size())
}
