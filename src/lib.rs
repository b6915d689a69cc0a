//! Shardwright compiles text corpora into sharded, length-bucketed Parquet or MindRecord files.
#![allow(dead_code, unused_imports)]

mod annotate;
mod dataset;
mod download;
mod error;
mod ids;
mod read;
mod recipe;
mod shard;
mod text;

pub use annotate::{Annotation, Entity};
pub use error::{Error, Result};
pub use ids::vectors::{VectorOptions, Vectors};
