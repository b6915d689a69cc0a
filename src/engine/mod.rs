//! The three steps that every way of running a job shares. Nothing here knows of threads.
//!
//! - scan: a block of records becomes a [`Segment`], whose rows are numbered by its own tables;
//! - link: segments take their turns to get final ids for those tables;
//! - emit: a segment and its ids become rows of output columns, which `arrange` takes from there.

mod derived;
mod emit;
mod link;
mod plan;
mod scan;
mod segment;
mod select;

pub(crate) use emit::emit;
pub(crate) use link::{CensusNumbers, Growth, Linker, Table};
pub(crate) use plan::{ColumnOrigin, Plan, wanted};
pub(crate) use scan::{Depth, Scanner, SplitPlan};
pub(crate) use segment::{RecordKey, Segment};
pub(crate) use select::Exclusions;
