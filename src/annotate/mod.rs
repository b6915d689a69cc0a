//! Annotated text: words with tags, trees, entities and spans, and how they carry over to other tokens.
//!
//! Words and tokens are both byte spans of one text, so aligning them is a merge of two sorted lists.

mod align;
mod annotation;
mod api;
mod conll;
mod conllu;
mod decoded;
mod entities;
mod export;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod json;
mod locate;
mod tags;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use align::Alignment;
pub use annotation::Annotation;
pub(crate) use annotation::{Layer, Reason, Span, is_blank};
pub use api::Entity;
pub(crate) use conll::ConllColumns;
pub(crate) use entities::{Carried, Owner};
pub(crate) use json::{Acceptance, UNNAMED_TAG};
pub(crate) use tags::is_tag;
