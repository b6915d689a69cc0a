//! Publishing under every interruption, and the folders it must refuse.

use std::collections::BTreeMap;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use tempfile::{TempDir, tempdir};

use super::*;
use crate::storage::fs::faults;

type Files = BTreeMap<String, String>;

fn dataset(version: &str) -> Files {
    let manifest = format!(r#"{{"format_version": 1, "recipe": "{version}"}}"#);
    let shard = format!("data/split=train/{version}.parquet");
    files(&[("README.md", version), ("_meta/manifest.json", &manifest), (&shard, version)])
}

fn files(pairs: &[(&str, &str)]) -> Files {
    pairs.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect()
}

fn write(folder: &Path, files: &Files) {
    for (name, text) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
}

/// The files under `folder`, without the workspace's.
fn read(folder: &Path) -> Files {
    let mut found = Files::new();
    for name in disk::names(folder).unwrap_or_default() {
        let (path, name) = (folder.join(&name), name.into_string().unwrap());
        if path.is_file() {
            found.insert(name, fs::read_to_string(path).unwrap());
        } else if name != workspace::NAME {
            found.extend(read(&path).into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)));
        }
    }
    found
}

fn stage(out: &Path, overwrite: bool, version: &str) -> Staging {
    let staging = Staging::begin(out, overwrite, &[]).unwrap();
    write(staging.root(), &dataset(version));
    fs::write(staging.scratch().join("spool"), "temporary").unwrap();
    staging
}

fn place() -> (TempDir, PathBuf) {
    let parent = tempdir().unwrap();
    let out = parent.path().join("out");
    (parent, out)
}

fn assert_tidy(out: &Path) {
    let names = [out, out.parent().unwrap()].map(|folder| disk::names(folder).unwrap_or_default()).concat();
    assert!(names.iter().all(|name| !name.to_str().unwrap().contains("shardwright-")), "{names:?}");
}

fn refusal(out: &Path, overwrite: bool, inputs: &[String]) -> String {
    let before = read(out);
    let message = Staging::begin(out, overwrite, inputs).err().expect("a refusal").to_string();
    assert_eq!(read(out), before);
    message
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Absent,
    Empty,
    EmptyMount,
    Dataset,
    DatasetWithoutExchange,
    DatasetOnMount,
}

impl Start {
    const ALL: [Self; 6] = [
        Self::Absent,
        Self::Empty,
        Self::EmptyMount,
        Self::Dataset,
        Self::DatasetWithoutExchange,
        Self::DatasetOnMount,
    ];

    /// Sets `out` up, and returns what it holds.
    fn prepare(self, out: &Path) -> Files {
        faults::NO_EXCHANGE.set(self == Self::DatasetWithoutExchange);
        match self {
            Self::Absent => {}
            Self::Empty | Self::EmptyMount => fs::create_dir(out).unwrap(),
            _ => write(out, &dataset("old")),
        }
        // Mounting needs privileges; a workspace found inside leads down the same path.
        if matches!(self, Self::EmptyMount | Self::DatasetOnMount) {
            fs::create_dir(out.join(workspace::NAME)).unwrap();
        }
        read(out)
    }

    fn assert_whole_or_none(self, out: &Path, old: &Files) {
        let seen = read(out);
        let whole = seen == *old || seen == dataset("new");
        let none = match self {
            Self::Absent => false,
            // Windows always swaps the entries of the folder.
            Self::Dataset if cfg!(unix) => false,
            Self::DatasetWithoutExchange if cfg!(unix) => !out.exists(),
            _ => !out.join(DATA).exists(),
        };
        assert!(whole || none, "{self:?}: {seen:?}");
    }
}

#[test]
fn a_failed_call_leaves_the_old_dataset_or_the_new() {
    for start in Start::ALL {
        for call in 0.. {
            let (_parent, out) = place();
            let old = start.prepare(&out);
            let staging = stage(&out, true, "new");
            let (result, reached) = faults::inject(call..call + 1, || staging.publish());
            let seen = read(&out);
            assert_eq!(seen, if result.is_ok() { dataset("new") } else { old }, "{start:?} {call}");
            if result.is_err() || !reached {
                assert_tidy(&out);
            }
            if !reached {
                assert!(result.is_ok() && call > 8);
                break;
            }
        }
    }
}

/// To the disk, a killed run is one whose every further call fails.
#[test]
fn a_kill_at_any_point_is_undone_even_if_the_undoing_is_killed() {
    for start in Start::ALL {
        for call in 0.. {
            let (_parent, out) = place();
            let old = start.prepare(&out);
            let staging = stage(&out, true, "new");
            let (_, reached) = faults::inject(call..usize::MAX, || staging.publish());
            start.assert_whole_or_none(&out, &old);
            let expected = if read(&out) == dataset("new") { dataset("new") } else { old.clone() };
            // Each of these runs gets one call further than it found things.
            for allowed in (0..).map(|run| run / 4) {
                let next_run = || drop(Staging::begin(&out, true, &[]));
                let ((), killed) = faults::inject(allowed..usize::MAX, next_run);
                start.assert_whole_or_none(&out, &old);
                if !killed {
                    break;
                }
            }
            assert_eq!(read(&out), expected, "{start:?} {call}");
            assert_tidy(&out);
            stage(&out, !expected.is_empty(), "next").publish().unwrap();
            assert_eq!(read(&out), dataset("next"));
            if !reached {
                break;
            }
        }
    }
}

#[test]
fn loose_files_replace_only_their_names_whatever_is_killed() {
    let old =
        files(&[("a", "old"), ("b", "old"), ("meta/m", "old"), ("meta/stale", "old"), ("mine", "mine")]);
    let staged = files(&[("a", "new"), ("meta/m", "new"), ("z", "new")]);
    let new = files(&[("a", "new"), ("b", "old"), ("meta/m", "new"), ("mine", "mine"), ("z", "new")]);
    for call in 0.. {
        let (_parent, out) = place();
        write(&out, &old);
        let staging = Staging::begin_files(&out).unwrap();
        write(staging.root(), &staged);
        let (_, reached) = faults::inject(call..usize::MAX, || staging.publish_files("meta"));
        let seen = read(&out);
        assert!(seen == old || seen == new || !out.join("meta").exists(), "{call}: {seen:?}");
        drop(Staging::begin_files(&out).unwrap());
        assert_eq!(&read(&out), if seen == new { &new } else { &old });
        assert_tidy(&out);
        if !reached {
            assert_eq!(seen, new);
            break;
        }
    }
}

#[test]
fn a_loose_file_does_not_replace_a_folder() {
    let (_parent, out) = place();
    write(&out, &files(&[("a/mine", "mine")]));
    let staging = Staging::begin_files(&out).unwrap();
    write(staging.root(), &files(&[("a", "new"), ("meta/m", "new")]));
    assert!(staging.publish_files("meta").unwrap_err().to_string().contains("is a folder"));
    assert_eq!(read(&out), files(&[("a/mine", "mine")]));
}

#[test]
fn dropping_removes_what_was_staged() {
    for start in Start::ALL {
        let (_parent, out) = place();
        let old = start.prepare(&out);
        drop(stage(&out, true, "new"));
        assert_eq!((read(&out), out.exists()), (old, start != Start::Absent));
        assert_tidy(&out);
    }
}

#[test]
fn a_second_run_is_refused_under_any_name() {
    for start in Start::ALL {
        let (parent, out) = place();
        start.prepare(&out);
        #[cfg(unix)]
        symlink("out", parent.path().join("link")).unwrap();
        let first = stage(&out, true, "new");
        let aliases = if cfg!(unix) { ["link", "link/"] } else { ["OUT", r".\out\"] };
        for name in ["out", "out/", "./out/."].into_iter().chain(aliases) {
            assert!(
                refusal(&parent.path().join(name), true, &[]).contains("another run"),
                "{start:?} {name}"
            );
        }
        first.publish().unwrap();
        assert_eq!(read(&out), dataset("new"));
    }
}

#[test]
fn only_a_dataset_is_overwritten() {
    let with = |name: &str, text: &str| dataset("old").into_iter().chain(files(&[(name, text)])).collect();
    for (content, overwrite, reason) in [
        (dataset("old"), false, "pass --overwrite"),
        (files(&[("thesis.tex", "")]), false, "not a Shardwright dataset"),
        (files(&[("README.md", ""), ("data/mine.csv", "")]), true, "not a Shardwright dataset"),
        (files(&[(".hidden", "")]), true, "not a Shardwright dataset"),
        (with("_meta/manifest.json", r#"{"name": "other"}"#), true, "not a Shardwright dataset"),
        (with("_meta/manifest.json", "[1]"), true, "not a Shardwright dataset"),
        (with("notes.txt", ""), true, "holds notes.txt"),
    ] {
        let (_parent, out) = place();
        write(&out, &content);
        assert!(refusal(&out, overwrite, &[]).contains(reason), "{content:?}");
        assert_tidy(&out);
    }
    let (_parent, out) = place();
    fs::write(&out, "mine").unwrap();
    assert!(refusal(&out, true, &[]).contains("is a file"));
}

#[test]
#[cfg(unix)]
fn a_folder_that_holds_an_input_is_not_overwritten() {
    let (parent, out) = place();
    let at = |name: &str| parent.path().join(name);
    write(&out, &dataset("old"));
    write(parent.path(), &files(&[("outer.csv", ""), ("out/data/inner.csv", "")]));
    symlink(at("out/data/inner.csv"), at("inward.csv")).unwrap();
    symlink(at("outer.csv"), at("out/data/outward.csv")).unwrap();
    let up = "../".repeat(std::env::current_dir().unwrap().components().count());
    let inputs = |name: &str| [at(name).display().to_string(), format!("{up}{}", at(name).display())];
    for name in
        ["out/data/inner.csv", "inward.csv", "out/data/outward.csv", "out/data/*.csv", "out", "out/data/.."]
    {
        for input in inputs(name) {
            assert!(refusal(&out, true, &[input]).contains("holds the input"), "{name}");
        }
    }
    for name in ["outer.csv", "out/../outer.csv"] {
        assert!(Staging::begin(&out, true, &inputs(name)).is_ok(), "{name}");
    }
}

#[test]
fn the_folder_is_checked_again_before_publishing() {
    for start in Start::ALL {
        let (_parent, out) = place();
        start.prepare(&out);
        let staging = stage(&out, true, "new");
        write(&out, &files(&[("notes.txt", "mine")]));
        let before = read(&out);
        assert!(staging.publish().is_err());
        assert_eq!(read(&out), before);
    }
}

#[test]
#[cfg(unix)]
fn an_existing_folder_keeps_its_mode() {
    let (_parent, out) = place();
    fs::create_dir(&out).unwrap();
    fs::set_permissions(&out, fs::Permissions::from_mode(0o750)).unwrap();
    let inode = out.metadata().unwrap().ino();
    stage(&out, false, "old").publish().unwrap();
    assert_eq!(out.metadata().unwrap().ino(), inode);
    stage(&out, true, "new").publish().unwrap();
    assert_eq!(out.metadata().unwrap().mode() & 0o777, 0o750);
}

#[test]
fn bystanders_stay() {
    let (_parent, out) = place();
    fs::create_dir_all(out.join("lost+found")).unwrap();
    stage(&out, false, "old").publish().unwrap();
    stage(&out, true, "new").publish().unwrap();
    assert!(out.join("lost+found").is_dir());
    assert_eq!(read(&out), dataset("new"));
}

#[test]
#[cfg(unix)]
fn links_missing_parents_and_long_names_work() {
    let (parent, link) = place();
    symlink("far/away", &link).unwrap();
    for out in [link.clone(), parent.path().join("a/b/../c/"), parent.path().join("x".repeat(255))] {
        stage(&out, false, "old").publish().unwrap();
        stage(&out, true, "new").publish().unwrap();
        assert_eq!(read(&out), dataset("new"));
    }
    assert!(link.is_symlink());
    assert_eq!(read(&parent.path().join("far/away")), dataset("new"));
}

#[test]
fn staging_can_be_shared_between_threads() {
    let (_parent, out) = place();
    let staging = Staging::begin(&out, false, &[]).unwrap();
    std::thread::scope(|scope| scope.spawn(|| write(staging.root(), &dataset("new"))).join().unwrap());
    std::thread::spawn(|| staging.publish()).join().unwrap().unwrap();
    assert_eq!(read(&out), dataset("new"));
}

#[test]
fn without_locks_the_later_of_two_runs_publishes_its_own_files_alone() {
    faults::NO_LOCKS.set(true);
    for start in Start::ALL {
        let (_parent, out) = place();
        start.prepare(&out);
        let (first, second) = (stage(&out, true, "first"), stage(&out, true, "new"));
        assert!(second.warning().unwrap().contains("cannot be locked"));
        write(first.root(), &dataset("first"));
        assert!(first.publish().unwrap_err().to_string().contains("another run"));
        second.publish().unwrap();
        assert_eq!(read(&out), dataset("new"));
        assert_tidy(&out);
    }
}
