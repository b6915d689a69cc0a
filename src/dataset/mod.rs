//! The dataset on disk.

pub(crate) mod publish;
