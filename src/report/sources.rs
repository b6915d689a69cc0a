//! What each input gives a language model: documents, tokens, trained tokens, and how well they fill their rows.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use super::inspect::headed;
use super::repeats::sorter;
use super::text::{grouped, percent};
use crate::dataset::manifest::Manifest;
use crate::dataset::rows::{RowQuery, StoredValue};
use crate::fields::IGNORED;
use crate::recipe::{Field, Pad};
use crate::shard::ColumnRole;
use crate::{Dataset, Result};

const SOURCES_SHOWN: usize = 20;

/// The share of one input in one split.
#[derive(Default, Serialize)]
pub(super) struct SourceTokens {
    pub split: String,
    pub path: String,
    pub documents: u64,
    /// Documents that are stored in several pieces.
    pub cut: u64,
    pub tokens: u64,
    /// All tokens, unless the dataset says which are trained.
    pub trained: u64,
    /// The length of its rows, padding included. The pieces of a packed row share it by their lengths.
    #[serde(rename = "cells")]
    pub positions: f64,
}

/// Empty unless the dataset seems to be for a language model.
pub(super) fn tokens_by_source(dataset: &Dataset) -> Result<Vec<SourceTokens>> {
    let (manifest, mut all) = (dataset.manifest(), Vec::new());
    if is_for_language_model(manifest) {
        for split in dataset.splits() {
            all.extend(count(dataset, split)?);
        }
    }
    Ok(all)
}

fn is_for_language_model(manifest: &Manifest) -> bool {
    let recipe = &manifest.recipe;
    let has_subwords = manifest.tokenizers.values().any(|tokenizer| tokenizer.size.is_some());
    recipe.stores_only_tokens()
        || has_subwords && recipe.annotations().is_none() && !recipe.fields.iter().any(Field::is_target)
}

fn count(dataset: &Dataset, split: &str) -> Result<Vec<SourceTokens>> {
    let manifest = dataset.manifest();
    let roles = [ColumnRole::Length, ColumnRole::TrainedIds];
    let columns: Vec<_> = roles.into_iter().map_while(|role| manifest.column_with(role)).collect();
    let has_fixed_width = manifest.recipe.is_packed() || manifest.recipe.buckets.pad != Pad::None;
    let mut sources = BTreeMap::<i32, SourceTokens>::new();
    let mut origins = sorter();
    RowQuery { dataset, split, bucket: None, columns: &columns, filter: &|_| true }.for_each(|row| {
        let mut values = (0..columns.len()).map(|column| row.get(column));
        let Some(StoredValue::Int(length @ 1..)) = values.next() else {
            return Ok(ControlFlow::Continue(()));
        };
        let mut labels =
            if let Some(StoredValue::List(labels)) = values.next() { Some(labels) } else { None };
        let width = length.max(if has_fixed_width { row.bucket.into() } else { 0 });
        let whole = row.record.map(|record| (record, length as usize));
        for (record, tokens) in row.pieces.iter().map(|piece| (piece.record, piece.length)).chain(whole) {
            let trained = labels.as_mut().map(|labels| {
                labels.split_off(..tokens).unwrap_or_default().iter().filter(|id| **id != IGNORED).count()
            });
            let source = sources.entry(record.source).or_default();
            source.tokens += tokens as u64;
            source.trained += trained.unwrap_or(tokens) as u64;
            source.positions += tokens as f64 * width as f64 / length as f64;
            origins.push([record.source as u64, record.row as u64, 0, 0])?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let (mut last, mut pieces) = (None, 0);
    origins.for_each(|origin| {
        pieces = if last.replace(origin) == Some(origin) { pieces + 1 } else { 1u64 };
        let source = sources.entry(origin[0] as i32).or_default();
        source.documents += u64::from(pieces == 1);
        source.cut += u64::from(pieces == 2);
        Ok(())
    })?;
    let named = |(number, counts): (i32, SourceTokens)| SourceTokens {
        split: split.to_owned(),
        path: manifest.sources.get(number as usize).map(|source| source.path.clone()).unwrap_or_default(),
        positions: counts.positions.round(),
        ..counts
    };
    Ok(sources.into_iter().map(named).collect())
}

/// A table of the first sources of each split, and of the split's total if it has several.
pub(super) fn source_rows(sources: &[SourceTokens]) -> Vec<Vec<String>> {
    let row = |name: String, sources: &[SourceTokens]| {
        let sum = |figure: fn(&SourceTokens) -> u64| sources.iter().map(figure).sum::<u64>();
        let counts = [sum(|it| it.documents), sum(|it| it.cut), sum(|it| it.tokens), sum(|it| it.trained)];
        let fill = percent(sum(|it| it.tokens), sum(|it| it.positions as u64));
        [name].into_iter().chain(counts.map(grouped)).chain([fill]).collect()
    };
    let mut rows = Vec::new();
    for sources in sources.chunk_by(|a, b| a.split == b.split) {
        let split = &sources[0].split;
        let shown = sources.chunks(1).take(SOURCES_SHOWN);
        rows.extend(shown.map(|source| row(format!("{split}: {}", source[0].path), source)));
        if sources.len() > 1 {
            rows.push(row(format!("{split}: all {} files", grouped(sources.len() as u64)), sources));
        }
    }
    headed(&["source", "documents", "cut", "tokens", "trained", "fill"], rows.into_iter())
}
