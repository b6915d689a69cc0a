//! Figures about the rows in shards. One record can be several such rows, or a part of one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BucketRecord {
    pub bucket: u32,
    /// Rows in its shards.
    pub rows: u64,
    /// The sum of their lengths.
    pub ids: u64,
    /// The positions added to pad them.
    pub padding: u64,
}

/// The rows that have been written to each bucket of a split.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoredRows(BTreeMap<u32, BucketRecord>);

impl StoredRows {
    pub fn add(&mut self, more: BucketRecord) {
        let known =
            self.0.entry(more.bucket).or_insert(BucketRecord { bucket: more.bucket, ..Default::default() });
        known.rows += more.rows;
        known.ids += more.ids;
        known.padding += more.padding;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.values().for_each(|bucket| self.add(*bucket));
    }

    /// The buckets that hold rows, ascending.
    pub fn buckets(&self) -> Vec<BucketRecord> {
        self.0.values().copied().collect()
    }
}
