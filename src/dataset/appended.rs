//! The manifest of a dataset that grows.

use super::manifest::{AppendRecord, Manifest, SplitRecord, VocabularyUse};
use crate::account::{StoredRows, Summary};
use crate::recipe::Recipe;

impl Manifest {
    /// What comes before the number in the names of the next append's shards and keys. It sorts after all digits.
    pub fn next_append_prefix(&self) -> String {
        format!("a{:05}-", self.appends.len() + 1)
    }

    /// Whether this is `earlier` after one or more appends.
    pub fn continues(&self, earlier: &Self) -> bool {
        let shards = self.shards.iter().take(earlier.shards.len()).map(|shard| &shard.file);
        let sources = self.sources.iter().take(earlier.sources.len()).map(|source| &source.checksum);
        self.appends.len() > earlier.appends.len()
            && self.recipe.fields == earlier.recipe.fields
            && shards.eq(earlier.shards.iter().map(|shard| &shard.file))
            && sources.eq(earlier.sources.iter().map(|source| &source.checksum))
    }

    /// Whether its first compile or any append gave this warning.
    pub fn has_warned(&self, warning: &str) -> bool {
        self.warnings.iter().any(|given| given.ends_with(warning))
    }

    /// The recipe by which the source with this number was read.
    pub fn recipe_of_source(&self, source: usize) -> Recipe {
        let mut recipe = self.recipe.clone();
        if let Some(AppendRecord { inputs, .. }) = self.appends.iter().rfind(|it| it.first_source <= source) {
            let splits = std::mem::replace(&mut recipe.inputs, inputs.clone()).splits;
            recipe.inputs.splits = splits;
        }
        recipe
    }
}

/// Whether a file is named as an append names its shards and keys.
pub(super) fn has_append_prefix(path: &str) -> bool {
    let is_number = |text: &str| text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = path.rsplit(['/', '-']);
    let number = parts.next().and_then(|name| name.split('.').next());
    number.is_some_and(is_number) && parts.next().and_then(|it| it.strip_prefix('a')).is_some_and(is_number)
}

impl SplitRecord {
    /// Adds the figures of appended rows.
    pub fn add(&mut self, added: &Self) {
        let mut summary = self.summary();
        summary.merge(&added.summary());
        let mut stored = StoredRows::default();
        self.buckets.iter().chain(&added.buckets).for_each(|bucket| stored.add(*bucket));
        let mut vocabularies = std::mem::take(&mut self.vocabularies);
        for (name, used) in &added.vocabularies {
            vocabularies.entry(name.clone()).or_default().add(used);
        }
        *self = Self {
            rows: summary.rows,
            dropped: summary.dropped,
            dropped_details: summary.dropped_details,
            label_conflicts: summary.label_conflicts,
            mapped: summary.mapped,
            buckets: stored.buckets(),
            edges: added.edges.clone(),
            overflowed: self.overflowed + added.overflowed,
            spilled: summary.spilled,
            chat_doubts: summary.chat_doubts,
            misaligned: summary.misaligned,
            cleaned: summary.cleaned,
            vocabularies,
            labels: summary.labels,
            class_counts: Some(summary.class_counts),
        };
    }

    /// The split's counts of records as a `Summary`, which can be merged.
    fn summary(&self) -> Summary {
        let record = self.clone();
        Summary {
            rows: record.rows,
            dropped: record.dropped,
            dropped_details: record.dropped_details,
            label_conflicts: record.label_conflicts,
            mapped: record.mapped,
            spilled: record.spilled,
            chat_doubts: record.chat_doubts,
            misaligned: record.misaligned,
            cleaned: record.cleaned,
            labels: record.labels,
            class_counts: record.class_counts.unwrap_or_default(),
            ..Summary::default()
        }
    }
}

impl VocabularyUse {
    pub const UNKNOWN_LISTED: usize = 30;

    /// Each run lists only its commonest unknown tokens, so a token's summed count may be too low.
    fn add(&mut self, added: &Self) {
        self.ids += added.ids;
        self.unknown += added.unknown;
        self.from_vectors += added.from_vectors;
        for (token, count) in &added.commonest_unknown {
            match self.commonest_unknown.iter_mut().find(|(known, _)| known == token) {
                Some((_, known)) => *known += count,
                None => self.commonest_unknown.push((token.clone(), *count)),
            }
        }
        self.commonest_unknown.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        self.commonest_unknown.truncate(Self::UNKNOWN_LISTED);
    }
}
