//! The dataset on disk: its layout, manifest and vocabularies, and how it is published and checked.

mod card;
mod layout;
pub(crate) mod manifest;
mod open;
pub(crate) mod publish;
mod verify;
pub(crate) mod vocab_file;

pub(crate) use card::card;
pub(crate) use layout::{CARD, EMBEDDINGS, FolderLayout, MANIFEST, MISALIGNED, REJECTS, SUCCESS};
pub use open::Dataset;
pub(crate) use open::Meanings;

use crate::{Error, Result};

/// Indented JSON that ends in a line feed.
pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map(|json| json + "\n")
        .map_err(|error| Error::Internal(error.to_string()))
}
