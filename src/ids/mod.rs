//! From tokens and labels to numbers.

pub(crate) mod vectors;
