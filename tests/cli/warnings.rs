//! What a run warns of, what `--strict` makes of that, and inputs that change under a run.

use std::fs;
use std::sync::{Arc, Once};

use shardwright::{Progress, Recipe, RunOptions, compile};

use crate::common::{Site, assert_holds};

const TABLE: &str = "label,text,id,note\n0,a b c d,x,p q\n1,a b e,y,q\n";

#[test]
fn an_input_that_changes_in_any_pass_fails_the_run_and_is_named() {
    let text: String = (0..4000).map(|row| format!("row {row}\n")).collect();
    for (pass, flags) in [("compiling", ""), ("measuring", "--buckets auto"), ("counting", "--min-count 2")] {
        for (victim, rewrite) in [("a.txt", false), ("b.txt", false), ("b.txt", true)] {
            let site = Site::with("a.txt", &text);
            site.write("b.txt", &text);
            let (path, other, once) = (site.path(victim), text.replace("row", "wor"), Once::new());
            let change = move |progress: Progress<'_>| {
                if progress.task.starts_with(pass) {
                    once.call_once(|| fs::write(&path, if rewrite { &other } else { "row 0\n" }).unwrap());
                }
            };
            let mut options = RunOptions::default();
            options.progress = Some(Arc::new(change));
            let recipe = Recipe::default().with_input("train", site.path("*.txt").to_str().unwrap());
            let recipe =
                recipe.with_flags(format!("--tokenizer whitespace {flags}").split_whitespace()).unwrap();
            let error = compile(&recipe, site.path("out"), &options).unwrap_err().to_string();
            assert_holds(&error, &[victim, "has changed"]);
            assert!(!site.path("out").exists());
        }
    }
}

#[test]
fn settings_that_a_reused_dataset_does_not_pass_on_are_named() {
    let site = Site::with("a.csv", TABLE);
    let settings = "--max-tokens 3 --min-count 2 --max-vocab 9 --keep id --pair note --buckets 32 --pad left";
    site.run(&format!("compile a.csv --text text --tokenizer whitespace {settings} --out base")).succeeds();
    let dropped = ["--max-tokens 3", "\"id\"", "--pair", "--buckets 32", "--pad left"];
    let frozen = site.run("compile a.csv --vocab base --out frozen").succeeds().stderr;
    assert_holds(&frozen, &dropped);
    assert!(!frozen.contains("--min-count"), "{frozen}");
    let extended = site.run("compile a.csv --extend-vocab base --out extended").succeeds().stderr;
    assert_holds(&extended, &[&dropped[..], &["--min-count 2", "--max-vocab 9"]].concat());
    site.compile(&format!("a.csv --text text --extend-vocab base {settings} --strict"));
}

#[test]
fn strict_publishes_nothing_if_there_is_a_warning() {
    let site = Site::with("a.csv", TABLE);
    site.write("b.csv", format!("{TABLE}1,too,many,cells,here\n"));
    let old = site.compile("a.csv --text text --tokenizer whitespace --strict").files();
    let job = "b.csv --text text --tokenizer whitespace --max-rejects 1 --out out0 --overwrite";
    for way in ["", "--resume"] {
        site.run(&format!("compile {job} --strict {way}")).fails(1, &["--strict", "1 row rejected"]);
    }
    site.run(&format!("plan {job} --work strict --strict")).succeeds();
    site.run("run strict --all").fails(1, &["--strict", "1 row rejected"]);
    site.run(&format!("plan {job} --work lax")).succeeds();
    site.run("run lax --all").succeeds();
    site.run("link lax --strict").fails(1, &["--strict"]);
    assert_eq!(site.files("out0"), old);
    site.run("link lax").succeeds();
}

#[test]
#[cfg(target_os = "linux")]
fn a_summary_that_cannot_be_printed_does_not_fail_a_published_run() {
    let site = Site::with("a.csv", TABLE);
    let mut command = site.command("compile a.csv --text text --tokenizer whitespace --out out");
    let run =
        crate::common::Run::from(command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap())
            .succeeds();
    assert_holds(&run.stderr, &["warning: the dataset is published"]);
}

#[test]
#[cfg(unix)]
fn a_file_that_changes_behind_standard_input_fails_the_run() {
    let site = Site::with("a.txt", "one more row\n".repeat(600_000));
    let input = std::fs::File::open(site.path("a.txt")).unwrap();
    let mut shared_position = input.try_clone().unwrap();
    let mut command =
        site.command("compile - --input-format text --hash 99 --tokenizer whitespace --threads 1 --out out");
    let child = command.stdin(input).stderr(std::process::Stdio::piped()).spawn().unwrap();
    while std::io::Seek::stream_position(&mut shared_position).unwrap() == 0 {
        std::thread::yield_now();
    }
    site.write("a.txt", "");
    crate::common::Run::from(child.wait_with_output().unwrap()).fails(1, &["/dev/stdin", "has changed"]);
    assert!(!site.path("out").exists());
}

#[test]
fn a_memory_limit_that_cannot_be_kept_is_warned_of_with_one_that_can() {
    let site = Site::with("a.txt", "a few words");
    // One thread does not fit the first limit. It fits the second, but one padded row does not.
    for (flags, limit) in [("", "5MB"), ("--buckets 16777216", "70MB")] {
        let compile =
            |rest: &str| site.run(&format!("compile a.txt {flags} --out out --overwrite --quiet {rest}"));
        let warning = compile(&format!("--memory {limit}")).succeeds().stderr;
        let advice = warning.rsplit("; ").next().unwrap().strip_suffix(" would do\n").expect(&warning);
        compile(&format!("--memory {limit} --strict")).fails(1, &["would do"]);
        assert_eq!(compile(&format!("{advice} --strict")).succeeds().stderr, "");
    }
}
