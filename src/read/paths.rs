//! A path as the user gave it, to the files it stands for.

use std::fs;
use std::path::Path;

use crate::error::{AtPath, Error, Result};

/// The files that a file, folder, glob or `-` names, in sorted order.
pub(crate) fn expand(pattern: &str) -> Result<Vec<String>> {
    if pattern == "-" {
        return Ok(vec![pattern.to_owned()]);
    }
    let mut files = Vec::new();
    let path = Path::new(pattern);
    let nothing = if path.exists() || !pattern.contains(['*', '?', '[']) {
        collect(path, &mut files)?;
        "the folder holds no input files (hidden, _* and README files are ignored)"
    } else {
        collect_matches(pattern, &mut files)?;
        "no file matches this pattern"
    };
    if files.is_empty() {
        return Err(Error::input(pattern, None, nothing));
    }
    files.sort_unstable();
    files.dedup();
    Ok(files)
}

fn collect_matches(pattern: &str, files: &mut Vec<String>) -> Result<()> {
    let matches = glob::glob(pattern)
        .map_err(|error| Error::usage(format!("{pattern} is not a valid pattern: {}", error.msg)))?;
    // What a folder would leave out is left out here too, unless the pattern spells it.
    let ignored_parts = |path: &Path| path.iter().filter(|part| is_ignored(&part.to_string_lossy())).count();
    let spelled = ignored_parts(Path::new(pattern));
    for found in matches {
        let path = found.map_err(|error| Error::input(pattern, None, error.to_string()))?;
        if ignored_parts(&path) <= spelled {
            collect(&path, files)?;
        }
    }
    Ok(())
}

fn collect(path: &Path, files: &mut Vec<String>) -> Result<()> {
    if !fs::metadata(path).at(path)?.is_dir() {
        let not_text =
            || Error::input(&path.to_string_lossy(), None, "the name is not UTF-8; rename the file");
        files.push(path.to_str().ok_or_else(not_text)?.to_owned());
        return Ok(());
    }
    for entry in fs::read_dir(path).at(path)? {
        let entry = entry.at(path)?;
        if !is_ignored(&entry.file_name().to_string_lossy()) {
            collect(&entry.path(), files)?;
        }
    }
    Ok(())
}

fn is_ignored(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    !matches!(name, "." | "..") && (name.starts_with(['.', '_']) || stem.eq_ignore_ascii_case("readme"))
}
