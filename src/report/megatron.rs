//! How to hand a dataset in Megatron's format to a trainer.

use crate::Dataset;
use crate::recipe::shell::quoted;
use crate::storage::fs::with_slashes;

/// More shards than this are listed by the shell.
const SHARDS_SHOWN: usize = 8;

/// The `--data-path` of each split, and how nanoGPT maps a `.bin`. Empty for other formats.
pub(super) fn usage(dataset: &Dataset) -> Vec<String> {
    let manifest = dataset.manifest();
    let Some(first) = manifest.shards.first().filter(|_| manifest.recipe.is_megatron()) else {
        return Vec::new();
    };
    let path = |name: &str| with_slashes(&dataset.file_path(name).to_string_lossy()).into_owned();
    let mut lines = Vec::new();
    for split in dataset.splits() {
        let shards = manifest.shards.iter().filter(|shard| shard.split == split);
        let prefixes: Vec<&str> = shards.map(|shard| shard.file.path.trim_end_matches(".bin")).collect();
        let Some((folder, _)) = prefixes.first().and_then(|prefix| prefix.rsplit_once('/')) else { continue };
        let paths = if prefixes.len() > SHARDS_SHOWN {
            format!("$(ls {}/*.bin | sed 's/.bin$//')", quoted(&path(folder)))
        } else {
            prefixes.iter().map(|prefix| quoted(&path(prefix))).collect::<Vec<_>>().join(" ")
        };
        lines.push(format!("Megatron reads {split} with --data-path {paths}"));
    }
    lines.push("Also give it a --data-cache-path, or it writes its cache among the shards".into());
    let bytes = manifest.shards.iter().map(|shard| u128::from(shard.file.bytes)).sum::<u128>();
    let ids = manifest.splits.values().map(|split| u128::from(split.ids_and_padding().0)).sum::<u128>();
    let (file, id_type) =
        (serde_json::json!(path(&first.file.path)), if bytes == 2 * ids { "uint16" } else { "int32" });
    lines.push(format!("nanoGPT reads a .bin with np.memmap({file}, dtype=np.{id_type}, mode=\"r\")"));
    lines
}
