//! Running a recipe. This is the only place with compile threads and channels.

mod choose;
mod inherit;
mod job;
mod ledger;
mod meta;
mod misaligned;
mod options;
mod passes;
mod pool;
mod remarks;
mod resolve;
mod sharding;
mod sources;
mod splits;
#[cfg(feature = "stages")]
pub(crate) mod stages;
mod tables;
mod tally;
mod tasks;
#[cfg(test)]
mod tests;
mod timings;
mod vocabularies;
mod writers;

pub use job::compile;
pub use options::{OnProgress, Progress, RunOptions};
pub(crate) use resolve::resolve;
pub use tasks::{TaskStage, Tasks};
