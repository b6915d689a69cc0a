//! The folders of `src` form layers, and imports point only downward.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may use those of lower lines, and none of its own line.
const LAYERS: &[&[&str]] = &[
    &["fuzz_input"],
    &["batch", "checksum", "error", "hot_loop", "sync", "testing"],
    // `fs` stands for `storage::fs`.
    &["chores", "fs", "ordered", "progress"],
    &["download"],
    &["storage"],
    &["recipe"],
    &["bucket", "ids", "read", "shard", "text", "vectors"],
    &["annotate", "chat", "doubts"],
    &["account"],
    &["arrange", "fields", "select"],
    &["dataset", "engine"],
    &["encode", "load", "pipeline"],
    &["report"],
    &["cli"],
    &["binding", "fuzzing"],
];

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("give {module} a layer"))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())),
    }
}

/// The modules that code names after `crate::`. A name that `lib.rs` exports stands for its module.
fn used_modules<'a>(code: &'a str, lib: &'a str) -> Vec<&'a str> {
    let words = |text: &'a str| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let exporter = |name: &'a str| {
        let export = lib
            .split("pub use ")
            .skip(1)
            .find(|rest| words(rest.split(';').next().unwrap()).any(|it| it == name));
        export.map_or(name, |export| words(export).next().unwrap())
    };
    let names = code.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![path],
    });
    names.filter_map(|name| words(name.trim()).next().filter(|name| !name.is_empty())).map(exporter).collect()
}

#[test]
fn imports_point_downward() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    assert_eq!(
        used_modules("use crate::{Dataset, ids::Words}; crate::read::x", &lib),
        ["dataset", "ids", "read"]
    );
    let mut wrong = Vec::new();
    for path in sources(&root) {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) || relative.iter().any(|part| part == "tests") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let code = text
            .lines()
            .take_while(|line| *line != "mod tests {")
            .filter(|line| !line.trim().starts_with("//"));
        for used in used_modules(&code.collect::<String>().replace("storage::fs", "fs"), &lib) {
            if used != module && layer(used) >= layer(module) {
                wrong.push(format!("{} uses {used}", relative.display()));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}
