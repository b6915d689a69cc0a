//! The job as data.

mod reading;
mod steps;
mod vectors;

pub(crate) use reading::{InputFormat, Quote, ReadOptions};
pub(crate) use steps::{CleanStep, Compression, ShardFormat};
pub(crate) use vectors::{Missing, VectorsSpec};
