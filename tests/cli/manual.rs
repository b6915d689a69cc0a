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
