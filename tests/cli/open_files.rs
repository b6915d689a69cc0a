//! Jobs with more inputs, buckets, shards and tasks than the 256 files that macOS lets a process have open.

use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;

use crate::common::{PROGRAM, Run, Site};

const MANY: usize = 300;
const WORDS: &str = "--text text --tokenizer whitespace --no-sentence-tags --ngrams 1";

/// Lowers the hard limit too, so that the program cannot raise it.
#[track_caller]
fn run_within(files: usize, site: &Site, line: &str) {
    let mut shell = Command::new("sh");
    shell.current_dir(site.path("")).args([
        "-c",
        &format!("ulimit -n {files} && exec \"$0\" {line}"),
        PROGRAM,
    ]);
    Run::from(shell.output().unwrap()).succeeds();
}

#[test]
fn many_buckets_give_the_same_bytes() {
    let rows: String = (1..=MANY).map(|length| "w ".repeat(length) + "\n").collect();
    let site = Site::with("a.csv", format!("text\n{rows}"));
    let edges: Vec<String> = (1..=MANY).map(|edge| edge.to_string()).collect();
    for format in ["parquet", "mindrecord"] {
        let job = format!("a.csv {WORDS} --threads 16 --buckets {} --format {format}", edges.join(","));
        run_within(256, &site, &format!("compile {job} --out {format}"));
        run_within(256, &site, &format!("verify {format}"));
        let limited = site.open(format);
        assert_eq!(limited.manifest["shards"].as_array().unwrap().len(), MANY);
        assert_eq!(limited.files(), site.compile(&job).files());
    }
    run_within(256, &site, "convert parquet --format mindrecord --out converted");
    run_within(256, &site, "inspect converted");
    run_within(256, &site, "show converted");
}

/// An index is first written to after tens of thousands of rows. A lower limit needs fewer such buckets.
#[test]
fn mindrecord_indexes_that_wait_for_their_turn_give_the_same_bytes() {
    let rows = ["w\n", "w w\n", "w w w\n"].map(|row| row.repeat(50_000)).concat();
    let site = Site::with("a.csv", format!("text\n{rows}"));
    let job = format!("a.csv {WORDS} --format mindrecord --buckets 1,2,3");
    run_within(15, &site, &format!("compile {job} --threads 1 --out limited"));
    assert_eq!(site.files("limited"), site.compile(&job).files());
}

#[test]
fn many_inputs_and_tasks() {
    let site = Site::new();
    for number in 0..MANY {
        let table = format!("text\nrow {number}\n");
        site.write(&format!("plain/{number}.csv"), &table);
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(table.replace("row", "packed").as_bytes()).unwrap();
        site.write(&format!("packed/{number}.csv.gz"), packed.finish().unwrap());
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(table.len() as u64);
        archive.append_data(&mut header, "a.csv", table.replace("row", "tar").as_bytes()).unwrap();
        site.write(&format!("archives/{number}.tar"), archive.into_inner().unwrap());
    }
    let job = format!("{WORDS} --dedup exact --shuffle");
    run_within(256, &site, &format!("compile plain packed {job} --threads 16 --append --out grown"));
    run_within(256, &site, "compile archives --threads 16 --append --out grown");
    assert_eq!(site.open("grown").rows("train").len(), 3 * MANY);

    // Each of many tasks reads a part of every other's result, so this is scaled down.
    run_within(
        32,
        &site,
        &format!("compile 'plain/[1-4]?.csv' {job} --threads 2 --resume --task-size 1B --out divided"),
    );
    assert_eq!(site.open("divided").rows("train").len(), 40);
}
