//! The job as data.

mod reading;
mod steps;

pub(crate) use reading::{InputFormat, Quote, ReadOptions};
pub(crate) use steps::{CleanStep, Compression, ShardFormat};
