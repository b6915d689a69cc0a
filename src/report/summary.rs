//! The closing summary of a compile.

use std::collections::HashSet;

use serde_json::Value;

use super::funnel::funnel;
use super::text::{counted, grouped, one_line, percent, pretty_json, size, table};
use crate::dataset::manifest::{Limited, Manifest, SplitRecord};
use crate::recipe::{Field, Ids, TextField, word_for};
use crate::{Dataset, Error, Result};

pub(crate) fn summary(dataset: &Dataset) -> String {
    let manifest = dataset.manifest();
    let heading = format!("{}: {}", dataset.path().display(), shards(manifest));
    let opening = [heading].into_iter().chain(inputs(manifest).into_iter().map(|line| format!("  {line}")));
    let parts = [
        lines(opening),
        table(&ledger(manifest)),
        table(&funnel(manifest)),
        buckets(manifest),
        lines(ids(manifest).into_iter().chain(packing(manifest))),
        lines(super::megatron::usage(dataset)),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| one_line(&line) + "\n").collect()
}

pub(super) fn shards(manifest: &Manifest) -> String {
    let bytes = manifest.shards.iter().map(|shard| shard.file.bytes).fold(0, u64::saturating_add);
    let noun = format!("{} shard", word_for(manifest.recipe.output.format));
    let seed = manifest.recipe.inputs.training_split().and_then(|split| manifest.recipe.shuffle_seed(split));
    let order = seed.map(|seed| format!(", shuffled with seed {seed}")).unwrap_or_default();
    format!("{}, {}{order}", counted(manifest.shards.len() as u64, &noun), size(bytes))
}

/// The manifest without its lists of files, and so without its digest. An append says what it has `added`.
pub(crate) fn summary_json(dataset: &Dataset, added: Option<Value>) -> Result<String> {
    let mut summary =
        serde_json::to_value(dataset.manifest()).map_err(|error| Error::Internal(error.to_string()))?;
    if let Value::Object(keys) = &mut summary {
        keys.retain(|key, _| !["shards", "files", "digest"].contains(&key.as_str()));
        keys.extend(added.map(|added| ("added".to_owned(), added)));
    }
    pretty_json(&summary)
}

pub(super) fn inputs(manifest: &Manifest) -> Vec<String> {
    const SOURCES_SHOWN: usize = 6;
    const UNUSED_SHOWN: usize = 20;
    let mut lines: Vec<String> = manifest
        .sources
        .iter()
        .take(SOURCES_SHOWN)
        .map(|source| match source.limited {
            None => format!("{}: {}", source.path, source.layout),
            Some(Limited::Stopped) => format!("{}: {}; read up to --limit", source.path, source.layout),
            Some(Limited::Unread) => format!("{}: not read, because of --limit", source.path),
        })
        .collect();
    lines.extend(
        manifest
            .sources
            .get(SOURCES_SHOWN)
            .map(|_| format!("and {} more files", manifest.sources.len() - SOURCES_SHOWN)),
    );
    let empty = manifest.sources.iter().filter(|source| source.layout.empty).count();
    lines.extend((empty > 0).then(|| format!("{} with no records", counted(empty as u64, "file"))));
    let named = |column: &&String| {
        if column.bytes().all(|byte| byte.is_ascii_digit()) {
            format!("column {column}")
        } else {
            format!("{column:?}")
        }
    };
    let joined = |columns: &[String]| columns.iter().map(|it| named(&it)).collect::<Vec<_>>().join(" + ");
    for field in &manifest.recipe.fields {
        let columns = match (manifest.recipe.conventions().columns_by_position, field) {
            (true, Field::Text(_)) => "the columns after the first".into(),
            (true, _) => "column 1".into(),
            (false, Field::Text(text)) if text.annotations.is_some() => "annotated records".into(),
            (false, Field::Text(text)) if text.optional_columns().next().is_some() => {
                let optional: Vec<_> = text.optional_columns().map(|column| named(&column)).collect();
                format!(
                    "{}, and from any of {} that a record has",
                    joined(&text.columns),
                    optional.join(", ")
                )
            }
            (false, Field::Text(TextField { columns, pair: Some(pair), .. })) => {
                format!("{}, paired with {}", joined(columns), named(&pair))
            }
            (false, _) => field.columns().iter().map(named).collect::<Vec<_>>().join(" + "),
        };
        let kind = field.label().and_then(|(kind, _)| kind).map(|kind| format!(", as {}", word_for(kind)));
        lines.push(format!("{} from {columns}{}", field.name(), kind.unwrap_or_default()));
    }
    if manifest.recipe.fields.iter().all(|field| !field.is_target()) {
        lines.push("no label".into());
    }
    let mut seen = HashSet::new();
    let unused = manifest.sources.iter().flat_map(|source| &source.layout.unused_columns);
    let unused: Vec<String> =
        unused.filter(|column| seen.insert(*column)).map(|column| named(&column)).collect();
    if !unused.is_empty() {
        let more = if unused.len() > UNUSED_SHOWN { ", ..." } else { "" };
        lines.push(format!("not used: {}{more}", unused[..unused.len().min(UNUSED_SHOWN)].join(", ")));
    }
    lines
}

pub(super) fn ledger(manifest: &Manifest) -> Vec<Vec<String>> {
    let heading = ["split", "read", "written", "skipped", "rejected", "truncated", "tags removed"];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    for (name, split) in manifest.splits_in_order() {
        let counts = split.rows;
        let figures = [
            counts.read,
            counts.written,
            counts.skipped,
            counts.rejected,
            counts.truncated,
            split.cleaned.tags,
        ];
        rows.push([name.clone()].into_iter().chain(figures.map(grouped)).collect());
    }
    rows
}

fn buckets(manifest: &Manifest) -> String {
    let name = |length: u32| if length == 0 { "unpadded".into() } else { length.to_string() };
    let splits = manifest.splits_in_order();
    let heading = splits.iter().flat_map(|(name, _)| [format!("{name} rows"), "padding".into()]);
    let mut rows = vec![["bucket".to_owned()].into_iter().chain(heading).collect()];
    let mut lengths: Vec<u32> =
        splits.iter().flat_map(|(_, split)| &split.buckets).map(|bucket| bucket.bucket).collect();
    lengths.sort_unstable();
    lengths.dedup();
    for length in lengths.into_iter().map(Some).chain([None]) {
        let cells = splits.iter().flat_map(|(_, split)| {
            let chosen =
                split.buckets.iter().filter(|bucket| length.is_none_or(|length| length == bucket.bucket));
            let [count, ids, padding] = chosen.fold([0u64; 3], |[rows, ids, padding], bucket| {
                [
                    rows.saturating_add(bucket.rows),
                    ids.saturating_add(bucket.ids),
                    padding.saturating_add(bucket.padding),
                ]
            });
            if count == 0 {
                ["-".into(), "-".into()]
            } else {
                [grouped(count), percent(padding, ids.saturating_add(padding))]
            }
        });
        rows.push([length.map_or("all".into(), name)].into_iter().chain(cells).collect());
    }
    table(&rows)
}

fn packing(manifest: &Manifest) -> Vec<String> {
    let buckets = &manifest.recipe.buckets;
    let Some((length, method)) = buckets.pack.zip(buckets.packing) else { return Vec::new() };
    let line = |(name, split): (&String, &SplitRecord)| {
        let rows = split.buckets.first()?.rows;
        let (documents, (ids, _)) = (counted(split.rows.written, "document"), split.ids_and_padding());
        let fill = percent(ids, rows.saturating_mul(length.into()));
        let (method, ids, rows) = (word_for(method), counted(ids, "id"), counted(rows, "row"));
        Some(format!("{name}: {documents} with {ids}, packed by {method} into {rows}, {fill} full"))
    };
    manifest.splits_in_order().into_iter().filter_map(line).collect()
}

fn ids(manifest: &Manifest) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, vocabulary) in &manifest.vocabularies {
        let uses: Vec<_> = manifest
            .splits_in_order()
            .into_iter()
            .filter_map(|(split, record)| Some((split, record.vocabularies.get(name)?)))
            .collect();
        let rates = |count: fn(&crate::dataset::manifest::VocabularyUse) -> u64| {
            uses.iter()
                .map(|(split, used)| format!("{split} {}", percent(count(used), used.ids)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        lines.push(format!(
            "vocabulary {name}: {} entries; unknown: {}",
            grouped(vocabulary.size),
            rates(|used| used.unknown)
        ));
        if manifest
            .recipe
            .vocabularies()
            .any(|spec| spec.name.as_ref() == Some(name) && spec.extends_from_vectors())
        {
            lines.push(format!(
                "  {} entries added for their vectors: {}",
                grouped(vocabulary.from_vectors),
                rates(|used| used.from_vectors)
            ));
        }
    }
    for text in manifest.recipe.text_fields() {
        let subwords = text.tokenizer.as_ref().and_then(|name| manifest.tokenizers.get(name)?.size);
        if let Some(Ids::Hash(slots)) = text.ids {
            lines.push(format!("{}: hashed into ids 1 to {}", text.name, grouped(slots.into())));
        }
        lines.extend(subwords.map(|size| {
            format!(
                "{}: {} subword ids, pad id {}",
                text.name,
                grouped(size),
                manifest.recipe.buckets.pad_id.unwrap_or(0)
            )
        }));
    }
    if let Some(coverage) = manifest.embeddings.as_ref().map(|embeddings| &embeddings.coverage) {
        let (entries, occurrences) = (
            percent(coverage.entries_found, coverage.entries),
            percent(coverage.occurrences_found, coverage.occurrences),
        );
        lines.push(format!(
            "vectors: {} dimensions; found for {entries} of entries and {occurrences} of occurrences",
            coverage.dimensions
        ));
    }
    if manifest.recipe.select.masks() {
        let splits = manifest.splits_in_order().into_iter();
        let counts: Vec<_> =
            splits.map(|(name, split)| format!("{name} {}", grouped(split.cleaned.masked))).collect();
        lines.push(format!("matches masked in the texts: {}", counts.join(", ")));
    }
    for (label, names) in &manifest.classes {
        let shown: Vec<String> = names.iter().take(8).map(|name| format!("{name:?}")).collect();
        let more = if names.len() > shown.len() { ", ..." } else { "" };
        lines.push(format!("{label}: {} classes: {}{more}", grouped(names.len() as u64), shown.join(", ")));
    }
    lines
}
