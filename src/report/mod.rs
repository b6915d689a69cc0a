//! What a dataset looks like to a person.

mod summary;
mod text;

pub(crate) use summary::{summary, summary_json};
pub(crate) use text::{printable, printable_json};
