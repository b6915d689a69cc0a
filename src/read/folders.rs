//! Folders in which other programs keep their own records beside the data.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;

use serde::Deserialize;

use super::path_columns::partition;
use super::paths::holds_file;
use super::source::UnpackedInput;
use crate::error::{AtPath, Error, Result};
use crate::storage::fs::with_slashes;

/// What Hugging Face's `datasets` writes about a dataset.
const DESCRIPTIONS: [&str; 3] = ["dataset_info.json", "dataset_infos.json", "dataset_dict.json"];
/// Beside `dataset_info.json`, it lists the data files of a `save_to_disk` folder.
const STATE: &str = "state.json";
const MAX_STATE_BYTES: u64 = 16 << 20;

/// A table format whose folder keeps deleted rows.
struct VersionedTable {
    name: &'static str,
    /// The folder that holds the data files, if it is not the table's own.
    data_folder: Option<&'static str>,
    /// What only such a table has: a folder, and how the name of a file in it ends.
    mark: (&'static str, &'static str),
}

const VERSIONED_TABLES: [VersionedTable; 3] = [
    VersionedTable { name: "a Delta", data_folder: None, mark: ("_delta_log", "") },
    VersionedTable { name: "a Hudi", data_folder: None, mark: (".hoodie", "") },
    VersionedTable { name: "an Iceberg", data_folder: Some("data"), mark: ("metadata", ".metadata.json") },
];

impl VersionedTable {
    /// Where such a table would be if it had data files in `root`.
    fn places<'a>(&self, root: &'a str) -> Vec<&'a str> {
        let up = |folder: &'a str| split_name(folder.trim_end_matches('/'));
        let Some(data) = self.data_folder else {
            // Delta can spread its files over folders with random names of two characters.
            let (parent, name) = up(root);
            let is_random = name.len() == 2 && name != ".." && !parent.ends_with("://");
            return [root].into_iter().chain(is_random.then_some(parent)).collect();
        };
        // Iceberg can put folders of hashes below its data folder.
        let steps = std::iter::successors(Some(up(root)), |&(parent, _)| Some(up(parent)));
        let steps = steps.take_while(|(parent, name)| !name.is_empty() && !parent.ends_with("://"));
        let mut found =
            steps.filter(|(_, name)| *name == data || !name.bytes().all(|it| it.is_ascii_hexdigit()));
        Vec::from_iter(found.next().filter(|(_, name)| *name == data).map(|(parent, _)| parent))
    }
}

/// The folder of a path with its last slash, and the name within it.
fn split_name(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// Of the `files` that `pattern` expands to, those that hold rows. A file that is named by itself is always read.
pub(crate) fn data_files<T>(pattern: &str, mut files: Vec<(String, T)>) -> Result<Vec<(String, T)>> {
    if matches!(&files[..], [(only, _)] if *only == with_slashes(pattern)) {
        return Ok(files);
    }
    refuse_versioned_table(pattern, files.iter().map(|(path, _)| &path[..]))?;
    let named = |name: &str| -> HashSet<String> {
        let paths = files.iter().map(|(path, _)| split_name(path));
        paths.filter(|(_, own)| *own == name).map(|(folder, _)| folder.to_owned()).collect()
    };
    let saved = &named(STATE) & &named(DESCRIPTIONS[0]);
    let mut listed = HashSet::new();
    for folder in &saved {
        listed.extend(saved_files(folder)?);
    }
    files.retain(|(path, _)| match split_name(path) {
        (folder, _) if saved.contains(folder) => listed.remove(path),
        (_, name) => !DESCRIPTIONS.contains(&name),
    });
    if let Some(missing) = listed.into_iter().min() {
        return Err(Error::input(&missing, None, format!("the file is missing, although {STATE} lists it")));
    }
    if files.is_empty() {
        return Err(Error::input(pattern, None, "it holds the description of a dataset, but no data"));
    }
    Ok(files)
}

/// The data files of a `save_to_disk` folder. `map` and `filter` leave caches beside them, which are Arrow files too.
fn saved_files(folder: &str) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct State {
        #[serde(rename = "_data_files")]
        files: Vec<DataFile>,
    }
    #[derive(Deserialize)]
    struct DataFile {
        filename: String,
    }
    let (path, mut json) = (format!("{folder}{STATE}"), Vec::new());
    UnpackedInput::open(&path)?.into_text(None).0.take(MAX_STATE_BYTES).read_to_end(&mut json).at(&path)?;
    let state: State = serde_json::from_slice(&json).map_err(|error| {
        Error::input(&path, None, format!("this is not what save_to_disk writes: {error}"))
    })?;
    Ok(state.files.into_iter().map(|file| format!("{folder}{}", file.filename)).collect())
}

fn refuse_versioned_table<'a>(pattern: &str, files: impl Iterator<Item = &'a str>) -> Result<()> {
    let roots: BTreeSet<&str> = files.filter(|path| path.ends_with(".parquet")).map(table_root).collect();
    for table in VERSIONED_TABLES {
        let places: BTreeSet<&str> = roots.iter().flat_map(|root| table.places(root)).collect();
        for place in places {
            if holds_file(place, table.mark.0, table.mark.1)? {
                let message = format!(
                    "this is {} table, whose folder also holds deleted and replaced rows; export the table to \
                     plain Parquet first",
                    table.name
                );
                return Err(Error::input(pattern, None, message));
            }
        }
    }
    Ok(())
}

/// The folder above a file's partitions.
fn table_root(file: &str) -> &str {
    let mut folder = split_name(file).0;
    loop {
        let (parent, name) = split_name(folder.trim_end_matches('/'));
        if partition(name).is_none() {
            return folder;
        }
        folder = parent;
    }
}
