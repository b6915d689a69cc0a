//! Shard files: Parquet and MindRecord, writer and reader side by side.

mod batch;

pub(crate) use batch::{Batch, BatchSlice, Column, ColumnSpec, ColumnType, Ragged};
