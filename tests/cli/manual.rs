//! Runs the `sh` blocks of the README and the manual. A block that cannot run here is fenced as `sh no_run`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{PROGRAM, Site};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// With no search path, a block can start no program but ours.
const PRELUDE: &str = r#"
set -euxo pipefail
PATH=/nonexistent
shardwright() { "$PROGRAM" "$@"; }
cargo() {
    if [ "$*" = test ]; then return; fi
    [ "$1 $2 $3" = "run --release --" ]
    shardwright "${@:4}"
}
"#;

/// How the names of remote things start: URLs, Hub models and aliases of vectors.
const REMOTE: [&str; 5] = ["://", "hf:", "glove.", "fasttext.", "charngram."];

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn commands(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n")).collect()
}

/// Runs a page's blocks in order, in a folder that holds the examples.
fn run(page: &Path, commands: &str) {
    for remote in REMOTE {
        assert!(!commands.contains(remote), "{page:?} names {remote}; fence that block as `sh no_run`");
    }
    let site = Site::new();
    for example in entries("examples").filter(|path| path.is_file()) {
        site.write(
            &format!("examples/{}", example.file_name().unwrap().display()),
            fs::read(&example).unwrap(),
        );
    }
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("{PRELUDE}{commands}")]).env("PROGRAM", PROGRAM).current_dir(site.path(""));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{page:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_readme_runs() {
    let readme = Path::new(ROOT).join("README.md");
    let commands = commands(&readme);
    assert!(commands.contains("cargo run --release -- compile"));
    run(&readme, &commands);
}

#[test]
fn the_manual_runs() {
    let pages = entries("docs").filter(|path| path.extension().is_some_and(|it| it == "md"));
    let mut scripts: Vec<_> = pages.map(|page| (commands(&page), page)).collect();
    scripts.retain(|(commands, _)| !commands.is_empty());
    assert!(!scripts.is_empty());
    for (commands, page) in scripts {
        run(&page, &commands);
    }
}

/// The long flags that a help text lists.
fn flags(help: &str) -> Vec<&str> {
    let names = help.lines().filter_map(|line| line.strip_prefix("      --"));
    names.filter_map(|rest| rest.split([' ', '[', '.']).next()).collect()
}

/// The choices that a help text explains under one flag.
fn explained<'a>(help: &'a str, flag: &str) -> Vec<&'a str> {
    let section = help.split("\n      --").find(|it| it.starts_with(&format!("{flag} <"))).expect(flag);
    let choices = section.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(": "));
    choices.map(|(name, _)| name).collect()
}

#[test]
fn short_help_shows_a_dozen_flags_and_leads_to_the_rest() {
    let site = Site::new();
    for (command, count) in [("compile", 12), ("plan", 13), ("init", 10)] {
        let [short, long] = ["-h", "--help"].map(|it| site.run(&format!("{command} {it}")).succeeds().stdout);
        assert_eq!(flags(&short).len(), count, "{short}");
        assert!(flags(&short).contains(&"tokenizer") && !flags(&short).contains(&"pad-id"));
        assert!(flags(&long).contains(&"tokenizer") && flags(&long).contains(&"pad-id"));
        let pointer = format!("`shardwright {command} --help` has the other flags");
        assert!(short.contains(&pointer) && !long.contains(&pointer));
    }
}

#[test]
fn long_help_explains_every_choice_that_a_refusal_offers() {
    let site = Site::new();
    let of_a_job = "preset label-kind input-format quality dedup mask clean vocab-order missing-vectors \
                    annotations tag-scheme label-pieces misaligned train-on";
    let of_shards = "buckets overflow pad packing format compression";
    for (command, names) in [
        ("compile a.csv --out out", of_a_job),
        ("compile a.csv --out out", of_shards),
        ("convert in --out out", of_shards),
        ("show in", "dropped"),
    ] {
        let help = site.run(&format!("{command} --help")).succeeds().stdout;
        for flag in names.split(' ') {
            let choices = explained(&help, flag);
            let refusal = site.run(&format!("{command} --{flag} ?")).stderr;
            let offer = ["expected", "possible values:", "presets are", ", nor"]
                .iter()
                .find_map(|lead| refusal.split_once(lead)?.1.lines().next())
                .expect(&refusal);
            let is_choice =
                |word: &&str| word.contains(char::is_alphabetic) && !["one", "of", "or"].contains(word);
            let offered: Vec<_> = offer.split([' ', ',', ';', '`', ']']).filter(is_choice).collect();
            assert!(offered.len() > 1, "{refusal}");
            assert!(offered.iter().all(|it| choices.contains(it)), "{offered:?} against {choices:?}");
        }
    }
}

#[test]
fn long_help_explains_the_ladder_and_the_tokenizers_whatever_flags_precede_it() {
    let help = Site::new().run("compile --buckets 8,16 --tokenizer my.json --help").succeeds().stdout;
    assert!(help.contains("ladder:   16, 24, 32, 48"), "{help}");
    assert_eq!(explained(&help, "tokenizer")[..5], ["en", "en-2.3", "whitespace", "unicode", "chars"]);
}
