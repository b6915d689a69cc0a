//! Columns that are stored for transformers' models, which find their inputs by name.
//!
//! They are made from the other columns when a row group is built. They come last in a shard and count
//! toward no size, so they change neither the row groups nor the order of batches.

use super::{ColumnOrigin, Plan};
use crate::arrange::Derivation;
use crate::batch::{ColumnSpec, ColumnType};
use crate::fields::{AnyTokenizer, ColumnPlan};
use crate::recipe::{Edges, Field, Pad, ShardFormat};
use crate::shard::ColumnRole;

pub(crate) struct DerivedColumn<'a> {
    pub spec: ColumnSpec,
    pub derivation: Derivation,
    /// The column that it masks or repeats.
    pub of: &'a ColumnPlan,
}

impl Plan {
    /// The derived columns of a shard. Only subwords in Parquet have any, since that is what `Trainer` reads.
    pub fn derived_columns(&self) -> Vec<DerivedColumn<'_>> {
        let recipe = &self.recipe;
        let tokenizer = recipe.fields[self.by].tokenizer().map(|name| self.tokenizers.get(name));
        if !matches!(tokenizer, Some(Ok(AnyTokenizer::Subwords(_))))
            || recipe.output.format != ShardFormat::Parquet
            || !self.allows_derived_columns
        {
            return Vec::new();
        }
        let list = |name| ColumnSpec::new(name, ColumnType::Int32List);
        let has_buckets = recipe.buckets.edges != Edges::None || !recipe.buckets.split_edges.is_empty();
        let mask = (has_buckets && recipe.buckets.pad != Pad::None).then(|| DerivedColumn {
            spec: list("attention_mask"),
            derivation: Derivation::Mask,
            of: &self.columns[self.fields[self.by].columns.start],
        });
        let labels = self.output.iter().enumerate().find_map(|(position, (_, origin))| match *origin {
            ColumnOrigin::Field(at)
                if self.is_bucketed(at) && self.role(*origin) == ColumnRole::EntityTags =>
            {
                let derivation = Derivation::Copy(position);
                Some(DerivedColumn { spec: list("labels"), derivation, of: &self.columns[at] })
            }
            _ => None,
        });
        // The collators of transformers rename a row's own label to `labels`.
        let labels = labels.filter(|_| !recipe.fields.iter().any(Field::is_target));
        let is_free = |column: &DerivedColumn| {
            self.output.iter().all(|(spec, _)| !spec.name.eq_ignore_ascii_case(&column.spec.name))
        };
        mask.into_iter().chain(labels).filter(is_free).collect()
    }
}
