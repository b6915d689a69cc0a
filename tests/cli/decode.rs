//! What a dataset says: its ids turned back into tokens, its row counts, its rejects and its warnings.

use std::fs;

use serde_json::Value;
use shardwright::Dataset;

use crate::common::Compiled;

/// Flags under which a row is just its words.
pub const WORDS: &str = "--tokenizer whitespace --no-sentence-tags --ngrams 1 --buckets none";

impl Compiled {
    pub fn dataset(&self) -> Dataset {
        Dataset::open(&self.path).unwrap()
    }

    /// Each row of a column, as its entries joined by `|`.
    pub fn entries(&self, split: &str, column: &str) -> Vec<String> {
        let dataset = self.dataset();
        let entry = |id: &Value| dataset.id_to_token(column, id.as_i64().unwrap() as i32).unwrap().unwrap();
        let spell = |row: &Value| row[column].as_array().unwrap().iter().map(entry).collect::<Vec<_>>();
        self.rows(split).iter().map(|row| spell(row).join("|")).collect()
    }

    pub fn texts(&self, split: &str) -> Vec<String> {
        self.entries(split, "input_ids")
    }

    /// The entries of a vocabulary in id order, joined by `|`.
    pub fn vocabulary(&self, name: &str) -> String {
        let dataset = self.dataset();
        (0..).map_while(|id| dataset.id_to_token(name, id).unwrap()).collect::<Vec<_>>().join("|")
    }

    /// Rows read, written, skipped, rejected and truncated.
    pub fn ledger(&self, split: &str) -> [u64; 5] {
        ["read", "written", "skipped", "rejected", "truncated"]
            .map(|count| self.manifest["splits"][split]["rows"][count].as_u64().unwrap())
    }

    pub fn rejects(&self) -> Vec<Value> {
        json_lines(&fs::read_to_string(self.path.join("_meta/rejects.jsonl")).unwrap())
    }

    pub fn warnings(&self) -> String {
        self.manifest["warnings"].to_string()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
