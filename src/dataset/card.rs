//! The dataset card, which tells Hugging Face `datasets` the splits and the class names.

use std::fmt::Write;

use super::layout::{FILTERED, split_folder};
use super::manifest::{ColumnRecord, Manifest};
use crate::batch::ColumnType;
use crate::recipe::{ShardFormat, word_for};

/// Past this many, class names stay in the manifest alone.
const MOST_NAMED_CLASSES: usize = 10_000;

/// A YAML string that can only be read as this text.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        ' '..='~' if !matches!(letter, '"' | '\\') => letter.to_string(),
        _ if letter.is_alphanumeric() => letter.to_string(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn feature(manifest: &Manifest, column: &ColumnRecord) -> String {
    let key = if column.kind == ColumnType::Int32List { "sequence" } else { "dtype" };
    let classes = column.ids.as_ref().and_then(|name| manifest.classes.get(name));
    let kind = match (classes.filter(|names| (1..=MOST_NAMED_CLASSES).contains(&names.len())), column.kind) {
        (Some(names), _) => {
            let names =
                names.iter().enumerate().map(|(id, name)| format!("\n          '{id}': {}", quoted(name)));
            format!("\n      class_label:\n        names:{}", names.collect::<String>())
        }
        (None, ColumnType::Int32List) => " int32".into(),
        (None, kind) => format!(" {}", word_for(kind)),
    };
    format!("  - name: {}\n    {key}:{kind}\n", quoted(&column.name))
}

pub(crate) fn card(manifest: &Manifest) -> String {
    let splits = manifest.splits_in_order();
    let mut card = String::new();
    // Writing to a string cannot fail.
    if manifest.recipe.output.format == ShardFormat::Parquet {
        // `datasets` keys its cache by this header and the folder's name, so the header must change with the rows.
        let mut rows = blake3::Hasher::new();
        manifest.shards.iter().for_each(|shard| _ = rows.update(shard.file.checksum.as_bytes()));
        let _ = writeln!(
            card,
            "---\nconfigs:\n- config_name: default\n  description: \"shards {}\"",
            rows.finalize()
        );
        card.push_str("  data_files:\n");
        for (name, _) in splits.iter().filter(|(_, split)| split.rows.written > 0) {
            let _ = writeln!(
                card,
                "  - split: {}\n    path: \"{}/*/*.parquet\"",
                quoted(name),
                split_folder(name)
            );
        }
        card.push_str("dataset_info:\n  features:\n");
        card.extend(manifest.columns.iter().map(|column| feature(manifest, column)));
        card.push_str("---\n\n");
    }
    card.push_str(
        "# Compiled text dataset\n\n\
         Made by Shardwright. The shards are in `data/`, by split and length bucket. `_meta/manifest.json` holds the\n\
         recipe, the sources, the class names and a checksum of every file; `_meta/rejects.jsonl` lists each row\n\
         that was not written",
    );
    if manifest.files.iter().any(|file| file.path.ends_with(FILTERED)) {
        let _ = write!(card, ", except for those that a filter dropped, which are in `_meta/{FILTERED}`");
    }
    card.push_str(
        ".\n\n| Split | Read | Written | Skipped | Rejected | Truncated |\n|---|--:|--:|--:|--:|--:|\n",
    );
    for (name, split) in splits {
        let rows = split.rows;
        let counts = [rows.read, rows.written, rows.skipped, rows.rejected, rows.truncated];
        let _ = writeln!(card, "| `{name}` | {} |", counts.map(|count| count.to_string()).join(" | "));
    }
    card
}
