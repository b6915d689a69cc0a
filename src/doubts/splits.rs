//! Files that are in the wrong split, or in two.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use crate::recipe::shell::quoted;
use crate::storage::{Codec, has_archive_name};

const TRAIN: &str = "train";
const TRAINING_WORDS: [&str; 2] = [TRAIN, "training"];
const EVALUATION_WORDS: [&str; 7] = ["test", "testing", "dev", "val", "valid", "validation", "eval"];

/// A word in a path that names a split.
struct SplitWord {
    word: &'static str,
    /// Where the word ends in the path, and where the name that holds it does.
    end: usize,
    name_end: usize,
    /// Whether the name is this word and nothing else, but for its extensions.
    stands_alone: bool,
}

/// The first such word in the names from `start` on.
fn split_word(path: &str, start: usize) -> Option<SplitWord> {
    let offset = |part: &str| part.as_ptr().addr() - path.as_ptr().addr();
    path.get(start..)?.split('/').find_map(|name| {
        name.split(|letter: char| !letter.is_alphabetic()).find_map(|part| {
            let word =
                TRAINING_WORDS.iter().chain(&EVALUATION_WORDS).find(|it| it.eq_ignore_ascii_case(part))?;
            Some(SplitWord {
                word,
                end: offset(part) + part.len(),
                name_end: offset(name) + name.len(),
                stands_alone: name.split('.').next() == Some(part),
            })
        })
    })
}

/// The length of the folder that all paths lie below.
fn common_folder(paths: &[&str]) -> usize {
    let first = paths.first().map_or(&[][..], |path| path.as_bytes());
    let shared = paths.iter().map(|path| path.bytes().zip(first).take_while(|(a, b)| a == *b).count()).min();
    first[..shared.unwrap_or(0)].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1)
}

/// Warns where `train` has files named for another split beside files that are not.
///
/// The name of a document tells its subject, so for `documents` only folders count.
pub(crate) fn evaluation_files_in_training(split: &str, paths: &[&str], documents: bool) -> Option<String> {
    let start = common_folder(paths);
    let mut named = BTreeMap::<&str, Vec<(&str, SplitWord)>>::new();
    for &path in paths.iter().filter(|_| split == TRAIN) {
        if let Some(found) = split_word(path, start).filter(|it| !documents || it.name_end < path.len()) {
            let split = if TRAINING_WORDS.contains(&found.word) { TRAIN } else { found.word };
            named.entry(split).or_default().push((path, found));
        }
    }
    let training = named.remove(TRAIN);
    // Without a counterpart, `blood-test.csv` is just a name.
    named.retain(|_, files| {
        files.len() < paths.len() && (training.is_some() || files.iter().any(|(_, found)| found.stands_alone))
    });
    let (example, found) = named.values().next()?.first()?;
    let example = &example[..found.name_end];
    let arguments = training.iter().map(|files| (&TRAIN, files)).chain(&named).flat_map(|(split, files)| {
        patterns(files).into_iter().map(move |pattern| quoted(&format!("{split}={pattern}")))
    });
    let arguments = arguments.collect::<Vec<_>>().join(" ");
    let rest = if training.is_some() { "" } else { " and the other files as train=PATH" };
    Some(format!("{example} is compiled into train; give each split its own files, as in {arguments}{rest}"))
}

/// A few paths or globs that name these files.
fn patterns(files: &[(&str, SplitWord)]) -> Vec<String> {
    const MOST_SHOWN: usize = 3;
    let mut by_start = BTreeMap::<&str, Option<&str>>::new();
    for (path, found) in files {
        let name = Some(&path[..found.name_end]);
        by_start
            .entry(&path[..found.end])
            .and_modify(|sole| *sole = sole.filter(|_| *sole == name))
            .or_insert(name);
    }
    let pattern =
        |(start, sole): (&str, Option<&str>)| sole.map_or_else(|| format!("{start}*"), str::to_owned);
    by_start.into_iter().take(MOST_SHOWN).map(pattern).collect()
}

/// A warning for each two splits that have files with one identity. A file is its split, path and identity.
pub(crate) fn shared_files<'a, I: Eq + Hash>(
    files: impl Iterator<Item = (&'a str, &'a str, I)>,
) -> Vec<String> {
    let (mut seen, mut shared) = (HashMap::new(), BTreeMap::new());
    for (split, path, identity) in files {
        let (first_split, first_path) = *seen.entry(identity).or_insert((split, path));
        if first_split != split {
            shared.entry((split, first_split)).or_insert((path, first_path, 0)).2 += 1;
        }
    }
    let warning = |((split, first_split), (path, first_path, count))| {
        let alias = if path == first_path { String::new() } else { format!(", as {first_path}") };
        let others =
            if count > 1 { format!(", like {} more of its files", count - 1) } else { String::new() };
        format!("{split}: {path} is also in {first_split}{alias}{others}; give each file to one split")
    };
    shared.into_iter().map(warning).collect()
}

/// Warns where a split has a file both packed and unpacked. A file is its split, path and size.
pub(crate) fn unpacked_copy<'a>(files: impl Iterator<Item = (&'a str, &'a str, u64)>) -> Option<String> {
    let files = files.filter(|(_, _, size)| *size > 0);
    // The path of a member within its archive.
    let member = |path: &'a str| {
        let slash = path.match_indices('/').map(|(at, _)| at).find(|at| has_archive_name(&path[..*at]))?;
        Some(&path[slash + 1..])
    };
    let (mut members, mut compressed, mut plain) = (HashMap::new(), Vec::new(), Vec::new());
    for (split, path, size) in files {
        match member(path) {
            Some(inner) => drop(members.insert((split, inner, size), path)),
            None => plain.push((split, path, size)),
        }
        let stem = path.rsplit_once('.').filter(|(_, ending)| Codec::EXTENSIONS.contains(ending));
        compressed.extend(stem.map(|(stem, _)| (split, path, stem)));
    }
    let from_archive = plain.iter().filter(|_| !members.is_empty()).find_map(|&(split, path, size)| {
        let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path]);
        Some((split, *tails.find_map(|tail| members.get(&(split, tail, size)))?, path))
    });
    let paths: HashSet<_> = plain.iter().filter(|_| !compressed.is_empty()).map(|it| (it.0, it.1)).collect();
    let (split, packed, copy) = from_archive
        .or_else(|| compressed.into_iter().find(|(split, _, stem)| paths.contains(&(*split, *stem))))?;
    Some(format!(
        "{split}: {copy} seems to be {packed} unpacked, so its rows are read twice; give a path or glob that names \
         only one of them"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(paths: &str, documents: bool) -> Option<String> {
        let paths: Vec<_> = paths.split(' ').collect();
        let warning = evaluation_files_in_training(TRAIN, &paths, documents)?;
        Some(warning.split_once("as in ").unwrap().1.to_owned())
    }

    #[test]
    fn the_advice_names_the_files_of_each_split() {
        for (paths, expected) in [
            ("d/test.csv d/train.csv", "train=d/train.csv test=d/test.csv"),
            ("é_Dev.tsv é_train.tsv", "train=é_train.tsv dev=é_Dev.tsv"),
            ("d/test-0.pq d/train-0.pq d/train-1.pq", "'train=d/train*' test=d/test-0.pq"),
            ("d/news-test/a/1 d/news-test/b/2 d/news-train/a/3", "train=d/news-train test=d/news-test"),
            ("d/split=test/a d/split=train/a", "train=d/split=train test=d/split=test"),
            ("d/all.csv d/valid.csv", "valid=d/valid.csv and the other files as train=PATH"),
        ] {
            assert_eq!(advice(paths, false).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_names_raise_no_doubt() {
        for paths in [
            "test.csv",
            "test/a.csv test/train.csv",
            "d/test-0.pq d/test-1.pq",
            "d/blood-test.csv d/scan.csv",
            "d/latest.csv d/train.csv",
            "d/train/test.txt d/train2/a.txt",
            "é/a è/b",
        ] {
            assert_eq!(advice(paths, false), None, "{paths}");
        }
        assert_eq!(advice("d/test.txt d/train.txt", true), None);
    }
}
