//! Shardwright compiles text corpora into sharded, length-bucketed Parquet, MindRecord or Megatron files.
//!
//! Describe a job as a [`Recipe`], run it with [`compile`], and read the result as a [`Dataset`], whose
//! [`Encoder`] turns new text into the same ids.
#![warn(missing_docs)]

mod account;
mod annotate;
mod arrange;
mod batch;
#[doc(hidden)]
pub mod binding;
mod bucket;
mod chat;
mod checksum;
mod chores;
mod cli;
mod dataset;
mod doubts;
mod download;
mod encode;
mod engine;
mod error;
mod fields;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzz_input;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod hot_loop;
mod ids;
mod load;
mod ordered;
mod pipeline;
mod progress;
mod read;
mod recipe;
mod report;
mod select;
mod shard;
mod storage;
mod sync;
#[cfg(test)]
mod testing;
mod text;
mod vectors;

pub use annotate::{Annotation, Entity};
#[doc(hidden)]
pub use cli::run as run_command;
pub use dataset::Dataset;
pub use encode::Encoder;
pub use error::{Error, Result};
pub use load::{Array, Batch, Loader, LoaderOptions, LoaderState, PadSide, Values};
#[cfg(feature = "stages")]
#[doc(hidden)]
pub use pipeline::stages::each_step;
pub use pipeline::{OnProgress, OnWarning, Progress, RunOptions, TaskStage, Tasks, compile, convert};
pub use recipe::Recipe;
pub use vectors::{VectorOptions, Vectors};
