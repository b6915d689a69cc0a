//! Text stages: cleaning, tokens and sentences.

pub(crate) mod clean;
pub(crate) mod tokenize;
