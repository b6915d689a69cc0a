//! A path as the user gave it, to the files it stands for.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::error::{AtPath, Error, Result};
use crate::progress::Monitor;
use crate::storage::fs::with_slashes;
use crate::storage::{Address, Archive, has_archive_name, is_web, open_archive, split_at_archive, stamp};

const WILDCARDS: [char; 3] = ['*', '?', '['];
const IGNORED: &str = "(hidden, _* and README files are ignored)";

/// A file's path, and its size unless it is a stream.
type FoundFile = (String, Option<u64>);

/// The files that a file, folder, archive, glob, URL or `-` names, in sorted order.
pub(crate) fn expand(pattern: &str) -> Result<Vec<String>> {
    Ok(expand_with_sizes(pattern, &Monitor::unattended())?.into_iter().map(|(path, _)| path).collect())
}

/// As `expand`, each with its size. A listing gives the sizes of remote files for free.
pub(crate) fn expand_with_sizes(pattern: &str, monitor: &Monitor) -> Result<Vec<FoundFile>> {
    // A URL with a secret must be refused before any message repeats a part of it.
    Address::of(pattern)?;
    let pattern = &*with_slashes(pattern);
    let into_archive = split_at_archive(pattern);
    // A web server may answer for any path at all, so there the name decides.
    let skips_direct = into_archive.is_some() && is_web(pattern);
    let direct = if skips_direct { Ok(Vec::new()) } else { find_files(pattern) };
    let mut files = Vec::new();
    match (direct, into_archive) {
        (Ok(found), _) if !found.is_empty() => {
            for (path, size) in found {
                let archive = if has_archive_name(&path) { open_archive(&path, monitor)? } else { None };
                match archive {
                    Some(archive) => files.extend(find_members(&archive, &path, "")?),
                    None => files.push((path, size)),
                }
            }
        }
        (Err(error), None) => return Err(error),
        (_, Some((outer, inner))) => {
            for (path, _) in
                find_files(outer)?.into_iter().filter(|(path, _)| path == outer || has_archive_name(path))
            {
                let no_archive =
                    || Error::input(&path, None, "the file is not a folder, nor a zip or tar archive");
                files.extend(find_members(
                    &*open_archive(&path, monitor)?.ok_or_else(no_archive)?,
                    &path,
                    inner,
                )?);
            }
        }
        (Ok(_), None) => {}
    }
    if files.is_empty() {
        return Err(Error::input(pattern, None, why_nothing(pattern, into_archive, monitor)));
    }
    files.sort_unstable();
    files.dedup();
    Ok(files)
}

/// Whether `folder`, which ends in a slash, has a file below `subfolder` whose name ends in `ending`.
pub(super) fn holds_file(folder: &str, subfolder: &str, ending: &str) -> Result<bool> {
    let path = format!("{folder}{subfolder}/");
    if let Some((outer, inner)) = split_at_archive(&path)
        && let Ok(Some(archive)) = open_archive(outer, &Monitor::unattended())
    {
        return Ok(archive.members(inner).any(|(name, _)| name.ends_with(ending)));
    }
    let names: Vec<String> = match Address::of(&path)? {
        // A web server lists nothing.
        Address::Web(_) => Vec::new(),
        // Requests to the Hub are rationed, and this takes one.
        Address::Hub(place) => {
            place.list(&format!("{}/", place.name)).at(&path)?.into_iter().map(|(name, _)| name).collect()
        }
        // The folder is most often missing, and may lie outside what the user can list.
        _ => find_files(&path).unwrap_or_default().into_iter().map(|(name, _)| name).collect(),
    };
    Ok(names.iter().any(|name| name.ends_with(ending)))
}

fn why_nothing(pattern: &str, into_archive: Option<(&str, &str)>, monitor: &Monitor) -> String {
    if let Some(Ok(Some(archive))) = into_archive.map(|(outer, _)| open_archive(outer, monitor))
        && let Some((example, _)) = archive.members("").find(|(name, _)| ignored_parts(name) == 0)
    {
        return format!(
            "nothing in the archive has this name, lies under it or matches it; it holds files such as {example}"
        );
    }
    match Address::of(pattern) {
        Ok(Address::S3(_)) => format!("no object has this name, lies under it or matches it {IGNORED}"),
        Ok(Address::Hub(_)) => format!("no file has this name, lies under it or matches it {IGNORED}"),
        _ if has_archive_name(pattern) && !pattern.contains(WILDCARDS) => {
            format!("the archive holds no input files {IGNORED}")
        }
        _ if Path::new(pattern).exists() => format!("the folder holds no input files {IGNORED}"),
        _ => "no file matches this pattern".to_owned(),
    }
}

/// The files that a pattern names without looking into archives. There may be none.
fn find_files(pattern: &str) -> Result<Vec<FoundFile>> {
    let mut files = Vec::new();
    match Address::of(pattern)? {
        Address::Stdin | Address::Frame => files.push((pattern.to_owned(), None)),
        Address::Local(path) if Path::new(path).exists() || !path.contains(WILDCARDS) => {
            collect(Path::new(path), &mut files)?
        }
        Address::Local(_) => collect_matches(pattern, &mut files)?,
        Address::Web(url) => files.push((url.to_owned(), stamp(url)?.map(|stamp| stamp.bytes))),
        Address::S3(path) => {
            let size = || if pattern.ends_with('/') { Ok(None) } else { path.size() };
            let found = select(pattern, path.name(), size, |prefix| path.list(prefix, usize::MAX))?;
            files.extend(found.into_iter().map(|(name, size)| (path.url_of(&name), Some(size))));
        }
        Address::Hub(path) => {
            let path = path.pin().at(pattern)?;
            let found = select(pattern, &path.name, || path.size(), |prefix| path.list(prefix))?;
            files.extend(found.into_iter().map(|(name, size)| (path.url_of(&name), Some(size))));
        }
    }
    Ok(files)
}

fn find_members(archive: &Archive, path: &str, inner: &str) -> Result<Vec<FoundFile>> {
    let inner = inner.trim_start_matches("./").trim_matches('/');
    let size = || Ok(archive.members(inner).next().filter(|(name, _)| *name == inner).map(|(_, size)| size));
    let list =
        |prefix: &str| Ok(archive.members(prefix).map(|(name, size)| (name.to_owned(), size)).collect());
    let found = select(&format!("{path}/{inner}"), inner, size, list)?;
    Ok(found.into_iter().map(|(name, size)| (format!("{path}/{name}"), Some(size))).collect())
}

/// What `name` would stand for if the names in a bucket, repository or archive were paths: the file that has
/// a `size`, or else those below it, or else its matches. `list` gives the files that start with a prefix.
fn select(
    pattern: &str,
    name: &str,
    size: impl Fn() -> io::Result<Option<u64>>,
    list: impl Fn(&str) -> io::Result<Vec<(String, u64)>>,
) -> Result<Vec<(String, u64)>> {
    match size() {
        Ok(Some(size)) => return Ok(vec![(name.to_owned(), size)]),
        // One who may list only some prefixes is refused where another is told that nothing is there.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        missing => drop(missing.at(pattern)?),
    }
    let mut found = list(&if name.is_empty() { String::new() } else { format!("{name}/") }).at(pattern)?;
    if let Some(wildcard) = name.find(WILDCARDS).filter(|_| found.is_empty()) {
        let glob = glob::Pattern::new(name).map_err(|error| invalid(pattern, &error))?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        found = list(&name[..wildcard]).at(pattern)?;
        found.retain(|(name, _)| {
            Path::new(name).ancestors().any(|path| glob.matches_path_with(path, options))
        });
    }
    let spelled = ignored_parts(name);
    found.retain(|(name, _)| ignored_parts(name) <= spelled);
    Ok(found)
}

fn invalid(pattern: &str, error: &glob::PatternError) -> Error {
    Error::usage(format!("{pattern} is not a valid pattern: {}", error.msg))
}

/// What a folder would leave out is left out of a pattern's matches too, unless the pattern spells it.
fn ignored_parts(path: impl AsRef<Path>) -> usize {
    path.as_ref().iter().filter(|part| is_ignored(&part.to_string_lossy())).count()
}

fn collect_matches(pattern: &str, files: &mut Vec<FoundFile>) -> Result<()> {
    let matches = glob::glob(pattern).map_err(|error| invalid(pattern, &error))?;
    let spelled = ignored_parts(pattern);
    for found in matches {
        let path = found.map_err(|error| Error::input(pattern, None, error.to_string()))?;
        if ignored_parts(&path) <= spelled {
            collect(&path, files)?;
        }
    }
    Ok(())
}

fn collect(path: &Path, files: &mut Vec<FoundFile>) -> Result<()> {
    let found = fs::metadata(path).at(path)?;
    if !found.is_dir() {
        let not_text =
            || Error::input(&path.to_string_lossy(), None, "the name is not UTF-8; rename the file");
        let path = with_slashes(path.to_str().ok_or_else(not_text)?);
        files.push((path.into_owned(), found.is_file().then_some(found.len())));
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
