//! Text stages: cleaning, tokens and sentences.

pub(crate) mod clean;
pub(crate) mod subword;
pub(crate) mod tokenize;
