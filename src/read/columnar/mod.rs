//! The formats that decode to Arrow's record batches. Their rows stand for lines.

mod arrow;
mod batches;
mod cell_digest;
mod features;
mod footer;
mod ipc;
mod pages;
mod parquet;
mod projection;
mod spool;
mod values;

pub(super) use arrow::{open as open_arrow, open_frame};
pub(super) use batches::{RangeCursor, batch_bytes, guarded};
pub(super) use parquet::open as open_parquet;
pub(super) use spool::{load_batches, save_batches};
