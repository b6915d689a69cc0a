//! `plan`, `run`, `link` and `compile --resume`, each held against plain `compile`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds, read_parquet};

/// Labels and texts, with quotes and line ends in the texts, and some that are empty.
fn records(count: usize, seed: usize) -> Vec<(String, String)> {
    let record = |row: usize| {
        let words = (0..row * 7 % 23).map(|at| match (row * 31 + at * at * 17 + seed) % (40 + row) {
            0 => "\n".to_owned(),
            1 => "\"so\",\r\nc1,".to_owned(),
            word => format!("w{word}"),
        });
        (format!("c{}", (row + seed) % (2 + row / 40)), words.collect::<Vec<_>>().join(" "))
    };
    (0..count).map(record).collect()
}

fn csv(count: usize, seed: usize) -> String {
    let row = |(label, text): (String, String)| format!("{label},\"{}\"\r\n", text.replace('"', "\"\""));
    "\u{feff}label,text\r\n".to_owned() + &records(count, seed).into_iter().map(row).collect::<String>()
}

fn site() -> Site {
    let site = Site::with("train.csv", csv(200, 0));
    site.write("test/a.csv", csv(12, 5));
    site.write("test/b.csv", csv(15, 9));
    site.write("test/c.csv", csv(90, 77));
    site
}

const JOB: &str = "train.csv test=test --tokenizer whitespace";
/// No table can grow, so tasks write their shards at once.
const DIRECT: &str = "--hash 1000 --no-label";
const SMALL: &str = "--task-size 3KB";

/// Each bucket's rows, in the order of their files' names.
fn rows_by_file_name(dataset: &Compiled) -> Vec<(PathBuf, Value)> {
    let shards =
        dataset.files().into_keys().filter(|path| path.starts_with("data") && path.extension().is_some());
    let rows = |path: PathBuf| {
        let rows = read_parquet(&dataset.path.join(&path));
        rows.into_iter().map(move |row| (path.parent().unwrap().to_owned(), row))
    };
    shards.flat_map(rows).collect()
}

/// Compiles both ways, and expects only the cuts between shards to differ.
#[track_caller]
fn assert_alike(site: &Site, job: &str) {
    let (whole, parts) = (site.compile(job), site.compile(&format!("{job} --resume {SMALL}")));
    let rest = |dataset: &Compiled| {
        let mut manifest = dataset.manifest_with_joined_keys();
        manifest["digest"].take();
        (manifest["shards"].take().as_array().unwrap().len(), manifest)
    };
    assert!(rest(&parts).0 > rest(&whole).0, "{job} was not divided");
    // It holds the checksums of the vocabularies and of the list of rejects.
    assert_eq!(rest(&parts).1, rest(&whole).1, "{job}");
    assert_eq!(rows_by_file_name(&parts), rows_by_file_name(&whole), "{job}");
    site.run(&format!("verify {}", parts.path.display())).succeeds();
}

fn stages(site: &Site) -> Value {
    let listed: Value = serde_json::from_str(&site.run("run work --list --json").succeeds().stdout).unwrap();
    let stage = |stage: &Value| (stage["name"].as_str().unwrap().to_owned(), stage.clone());
    listed["stages"].as_array().unwrap().iter().map(stage).collect()
}

fn plan(site: &Site, flags: &str) {
    site.run(&format!("plan {JOB} {SMALL} --out out --work work {flags}")).succeeds();
}

#[test]
fn tasks_give_the_rows_and_ids_of_compile() {
    let site = site();
    site.write("vectors.txt", "w3 1 2\nw120 3 4\nw77 5 6\n");
    site.run("compile test/c.csv --tokenizer whitespace --out base").succeeds();
    for flags in [
        "",
        "--hash 1000 --keep label",
        "--vocab-order frequency --buckets auto:3",
        "--min-count 2 --max-vocab 150 --ngrams 3 --buckets mean+std --overflow split",
        "--holdout dev=20% --buckets 24 --overflow reject --max-rejects 100%",
        "--vocab base",
        "--extend-vocab base",
        "--label-kind multi --pad left",
        "--vectors vectors.txt --extend-from-vectors --max-vocab 20",
        "--shuffle --seed 3 --buckets auto:3",
    ] {
        assert_alike(&site, &format!("{JOB} {flags}"));
    }
}

#[test]
fn direct_tasks_give_the_rows_and_lists_of_compile() {
    let site = site();
    for flags in [
        "--hash 1000 --classes c6,c5,c4,c3,c2,c1 --max-rejects 100%",
        "--hash 1000 --no-label --holdout dev=20% --buckets auto:3 --overflow split",
        "--hash 1000 --no-label --dedup near --drop-leaks --min-tokens 3",
        "--hash 1000 --no-label --shuffle --dedup exact --buckets 12 --overflow split --keep text",
    ] {
        assert_alike(&site, &format!("{JOB} {flags}"));
        plan(&site, flags);
        assert!(stages(&site)["encode"].is_null(), "{flags}");
    }
    let job = format!("compile {JOB} --hash 1000 --classes c1 --out out");
    let (whole, parts) = (site.run(&job), site.run(&format!("{job} --resume {SMALL}")));
    parts.fails(1, &["were rejected", "train.csv, line "]);
    assert_eq!(parts.stderr.lines().nth(1), whole.stderr.lines().nth(1));
}

#[test]
fn direct_tasks_keep_only_their_shards_and_a_new_file_redoes_no_other() {
    let site = Site::new();
    (0..3).for_each(|file| site.write(&format!("in/{file}.csv"), csv(4000, file)));
    let job = format!("--tokenizer whitespace {DIRECT}");
    let plan = |inputs: &str| {
        site.run(&format!("plan {inputs} {job} --task-size 300KB --out out --work work --overwrite"))
            .succeeds()
            .stdout
    };
    plan("in/0.csv in/1.csv");
    // As a script does that was written for any job.
    for step in ["run work scan", "run work merge", "run work encode", "link work"] {
        site.run(step).succeeds();
    }
    let bytes = |folder: &str| -> u64 {
        site.files(folder).keys().map(|name| fs::metadata(site.path(folder).join(name)).unwrap().len()).sum()
    };
    // Beside the shards there are only the plan and a few small records for each task.
    let (work, out) = (bytes("work"), bytes("out"));
    assert!(work < out + 10_000 && out > 200_000, "{work} against {out}");

    assert_holds(&plan("in"), &["2 of 3  scan-2\n", "0 of 1  merge-0\n"]);
    assert_holds(&site.run("run work --list").succeeds().stdout, &["3  2-2\n", "1  0-0\n"]);
    assert_holds(&site.run("run work --all").succeeds().stdout, &["ran 2 tasks"]);
    site.run("link work").succeeds();
    assert_eq!(rows_by_file_name(&site.open("out")), rows_by_file_name(&site.compile(&format!("in {job}"))));
}

/// Plans in the same work folder each time, and returns how many `scan` and `encode` tasks were left to run.
fn run_again_as_a_new_job_would(site: &Site, job: &str) -> (usize, usize) {
    site.run(&format!("plan {job} --out out --work work --overwrite")).succeeds();
    let stages = stages(site);
    site.run("run work --all").succeeds();
    site.run("link work").succeeds();
    assert!(site.open("out").files() == site.compile(&format!("{job} --resume")).files(), "{job}");
    let missing = |stage: &str| stages[stage]["missing"].as_array().map_or(0, Vec::len);
    (missing("scan"), missing("encode"))
}

#[test]
fn a_file_that_comes_before_others_is_the_only_one_scanned() {
    let vocab: Value = (0..200).map(|id| (format!("w{id}"), json!(id))).collect();
    let model = json!({"type": "WordLevel", "unk_token": "w0", "vocab": vocab});
    let tokenizer = json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model});
    for flags in [
        "--hash 1000 --no-label --keep text --pad left --min-tokens 3",
        "--hash 1000 --no-label --format mindrecord --buckets 100",
        "--tokenizer tokenizer.json --no-label --pack 64",
        "--tokenizer tokenizer.json --no-label --format megatron",
    ] {
        let site = Site::with("tokenizer.json", tokenizer.to_string());
        for (seed, name) in ["in/b.csv", "in/d.csv", "test.csv"].into_iter().enumerate() {
            site.write(name, csv(90, seed));
        }
        let words = if flags.contains("--hash") { "--tokenizer whitespace" } else { "--eos-token w1" };
        let job = format!("in test=test.csv {words} {flags} --task-size 6KB --shard-size 8KB");
        assert_eq!(run_again_as_a_new_job_would(&site, &job), (3, 0), "{flags}");
        for (name, renumbered) in [("in/c.csv", 2), ("in/a.csv", 4), ("in/e.csv", 1)] {
            site.write(name, csv(90, 7));
            assert_eq!(run_again_as_a_new_job_would(&site, &job), (1, renumbered), "{flags} {name}");
        }
        fs::remove_file(site.path("in/a.csv")).unwrap();
        assert_eq!(run_again_as_a_new_job_would(&site, &job).0, 0, "{flags}");
        site.write("dev.csv", csv(90, 8));
        assert_eq!(run_again_as_a_new_job_would(&site, &format!("dev=dev.csv {job}")).0, 1, "{flags}");
    }
}

#[test]
fn shuffled_rows_get_new_places_without_being_scanned_again() {
    for flags in ["--keep text --buckets 8,16 --overflow split", "--format mindrecord --buckets 100"] {
        let site = Site::with("test.csv", csv(20, 3));
        let job = format!("in test=test.csv --tokenizer whitespace --hash 1000 --no-label --shuffle {flags}");
        // Up to 16 slices, each has a `shuffle` task. The seventeenth adds none.
        let job = format!("{job} --task-size 6KB");
        (10..24).for_each(|file| site.write(&format!("in/{file}.csv"), csv(90, file)));
        assert_eq!(run_again_as_a_new_job_would(&site, &job).1, 0, "{flags}");
        for name in ["in/00.csv", "in/99.csv", "in/50.csv"] {
            site.write(name, csv(90, 7));
            let (scanned, renumbered) = run_again_as_a_new_job_would(&site, &job);
            assert!(scanned == 1 && renumbered > 0, "{flags} {name}: {scanned}, {renumbered}");
        }
    }
}

#[test]
fn a_new_file_changes_the_duplicates_of_the_others() {
    for flags in [
        "--dedup exact",
        "--hash 1000 --no-label --dedup exact",
        "--hash 1000 --no-label --drop-leaks",
        "--hash 1000 --no-label --dedup exact --shuffle",
    ] {
        let site = Site::with("in/b.csv", csv(60, 0));
        site.write("in/c.csv", csv(70, 0));
        site.write("test.csv", csv(20, 3));
        let job = format!("in test=test.csv --tokenizer whitespace {flags} {SMALL}");
        run_again_as_a_new_job_would(&site, &job);
        site.write("in/a.csv", csv(65, 1));
        run_again_as_a_new_job_would(&site, &job);
        site.write("dev.csv", csv(10, 0));
        run_again_as_a_new_job_would(&site, &format!("dev=dev.csv {job}"));
    }
}

#[test]
fn a_task_reads_only_its_own_part_of_a_large_plan() {
    let site = Site::with("a.txt", "one line of text\n".repeat(2000));
    site.run("plan a.txt --tokenizer whitespace --hash 99 --task-size 17 --out out --work work").succeeds();
    assert!(fs::metadata(site.path("work/plan.json")).unwrap().len() < 5000);
    // Pages of other tasks are wiped out.
    let path = site.path("work/graph").join(site.files("work/graph").pop_first().unwrap().0);
    let mut graph = fs::read(&path).unwrap();
    let middle = graph.len() * 7 / 10..graph.len() * 9 / 10;
    graph[middle].fill(0);
    fs::write(path, graph).unwrap();
    site.run("run work divide-0").succeeds();
    site.run("run work scan-1999").succeeds();
    site.run("run work --list").fails(1, &["damaged; plan the job again"]);
}

#[test]
fn every_format_is_divided_between_its_records() {
    let (site, records) = (Site::new(), records(200, 3));
    let objects: Vec<Value> =
        records.iter().map(|(label, text)| json!({"label": label, "text": text})).collect();
    site.write("a.json", serde_json::to_string_pretty(&objects).unwrap());
    site.write("a.jsonl", objects.iter().map(|object| format!("{object}\n")).collect::<String>());
    site.write("a.txt", records.iter().map(|(_, text)| format!("{text}\r")).collect::<String>());
    site.write("long.csv", format!("{}c0,\"{}\"", csv(150, 1), "long\n".repeat(3000)));
    let word = |row: usize, at: usize| {
        format!("{at}\tw{}\tl\tX\tX\tF{}=v{}\t{}\tdep\t_\t_\n", row + at, row / 30, row % 7, at - 1)
    };
    site.write("a.conllu", (0..120).map(|row| word(row, 1) + &word(row, 2) + "\n").collect::<String>());
    let texts: ArrayRef = Arc::new(StringArray::from_iter_values(records.iter().map(|(_, text)| text)));
    let batch = RecordBatch::try_from_iter([("text", texts)]).unwrap();
    for (name, rows) in [("one.parquet", 1000), ("many.parquet", 17)] {
        let groups = WriterProperties::builder().set_max_row_group_row_count(Some(rows)).build();
        let file = File::create(site.path(name)).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(groups)).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
    }
    for input in ["a.json", "a.jsonl", "a.txt", "long.csv", "one.parquet", "many.parquet"] {
        assert_alike(&site, &format!("{input} --tokenizer whitespace"));
        assert_alike(&site, &format!("{input} --tokenizer whitespace {DIRECT}"));
    }
    assert_alike(&site, "a.conllu --preset ud");
}

#[test]
fn annotations_are_those_of_compile() {
    let site = Site::new();
    let record = |row: usize| {
        let record = json!({"text": format!("in w{row} town"), "words": ["in", format!("w{row}"), "town"],
            "tags": ["R", format!("N{}", row / 9), "NN"], "morphs": ["", format!("F{}=v{}", row / 30, row % 7), ""],
            "entities": [[3, 5, format!("E{}", row / 20)]]});
        format!("{record}\n")
    };
    site.write("a.jsonl", (0..80).map(record).collect::<String>());
    site.write("b.jsonl", (70..120).map(record).collect::<String>());
    let flags = "--preset ud --annotations chars,xpos,feats,ner --positional-xpos --tokenizer whitespace";
    assert_alike(&site, &format!("a.jsonl test=b.jsonl {flags} --holdout dev=20%"));
    assert!(site.path("out1/_meta/misaligned.jsonl").exists());
}

#[test]
fn positions_guessed_from_one_file_must_suit_the_others() {
    let site = Site::with("a.csv", "1,a\n0,b\n");
    site.write("b.csv", "1,title,body\n0,title,body\n");
    let job = "a.csv b.csv --tokenizer whitespace --resume";
    site.refuses(job, 1, &["b.csv", "laid out otherwise"]);
    site.compile(&format!("{job} --label 1 --text 2"));
}

#[test]
fn damage_in_a_later_part_names_the_line_that_compile_names() {
    let site = Site::with("a.csv", csv(1500, 0) + "c0,\"never closed\n");
    let job = "compile a.csv --tokenizer whitespace --label-kind class --out out";
    let (whole, parts) = (site.run(job), site.run(&format!("{job} --resume --task-size 30KB")));
    parts.fails(1, &["a.csv, line "]);
    assert_eq!(parts.stderr, whole.stderr);
}

#[test]
fn tasks_run_twice_at_once_in_any_order_give_the_bytes_of_one_worker() {
    let site = site();
    let alone =
        site.compile(&format!("{JOB} {SMALL} --format mindrecord --buckets none --resume --threads 1"));
    plan(&site, "--format mindrecord --buckets none");
    for (name, stage) in stages(&site).as_object().unwrap() {
        for index in (0..stage["tasks"].as_u64().unwrap()).rev() {
            let start = |threads| {
                let mut command = site.command(&format!(
                    "run {} {name}-{index} -q --threads {threads}",
                    site.path("work").display()
                ));
                command.current_dir(site.path("test")).spawn().unwrap()
            };
            assert!([1, 3].map(start).iter_mut().all(|twin| twin.wait().unwrap().success()));
        }
    }
    site.run("link work").succeeds();
    site.run("link work --clean").succeeds();
    assert_eq!(site.files("out"), alone.files());
    assert!(!site.path("work").exists());
}

#[test]
fn tasks_of_several_blocks_save_the_same_bytes_with_any_threads_or_memory() {
    let line = |row: usize| format!("{} w{} {}\n", "long".repeat(200), row % 900, "word".repeat(50));
    let site = Site::with("a.txt", (0..3000).map(line).collect::<String>());
    let job = "a.txt --tokenizer whitespace --clean none";
    site.run(&format!("plan {job} --task-size 1600KB --out out --work work")).succeeds();
    let saved = |node: &str| {
        let folders = fs::read_dir(site.path("work/tasks")).unwrap().map(|entry| entry.unwrap().path());
        let scans =
            folders.filter(|folder| folder.file_name().unwrap().to_str().unwrap().starts_with("scan-"));
        scans.for_each(|scan| fs::remove_dir_all(scan).unwrap());
        site.run(&format!("run work --all {node}")).succeeds();
        site.files("work").into_iter().filter(|(path, _)| !path.ends_with("receipt.json")).collect::<Vec<_>>()
    };
    let first = saved("--threads 1");
    assert_eq!(saved("--threads 3"), first);
    assert_eq!(saved("--memory 256MB"), first);
    site.run("link work").succeeds();
    assert_eq!(rows_by_file_name(&site.open("out")), rows_by_file_name(&site.compile(job)));
}

#[test]
fn missing_and_damaged_tasks_are_named_and_redone() {
    let site = site();
    plan(&site, "");
    site.run("run work merge-0").fails(1, &["divide-0", "scan-0", "not done"]);
    site.run("run work scan-99").fails(2, &["no task scan-99"]);
    site.run("run work fit").fails(2, &["divide, scan, merge, encode"]);
    for step in ["divide", "scan", "merge", "encode-0"] {
        site.run(&format!("run work {step}")).succeeds();
    }
    site.run("link work").fails(1, &["tasks encode-1, encode-2"]);
    assert!(!site.path("out").exists());
    site.run("run work --all").succeeds();

    let shard =
        site.files("work").into_keys().find(|path| path.ends_with("train-00001-00000.parquet")).unwrap();
    fs::write(site.path("work").join(shard), "lost").unwrap();
    site.run("link work").fails(1, &["task encode-1 is not done"]);
    assert_holds(&site.run("run work --all").succeeds().stdout, &["ran 1 task"]);
    site.run("link work").succeeds();
    site.run("verify out").succeeds();
}

#[test]
fn a_changed_input_or_recipe_makes_its_tasks_stale() {
    let site = site();
    plan(&site, "");
    site.run("run work --all").succeeds();
    let modified = fs::metadata(site.path("test/a.csv")).unwrap().modified().unwrap();
    site.write("test/a.csv", csv(12, 5).replace("w1", "x1"));
    // On Windows this would hide the change, since only the time of modification is known there.
    if cfg!(unix) {
        File::open(site.path("test/a.csv")).unwrap().set_modified(modified).unwrap();
    }
    site.run("link work").fails(1, &["test/a.csv", "has changed"]);

    plan(&site, "");
    let stale = stages(&site);
    assert_eq!(stale["scan"]["missing"].as_array().unwrap().len(), 1);
    assert_eq!(stale["merge"]["missing"], json!([0]));
    site.run("run work --all").succeeds();
    site.run("link work").succeeds();
    assert_eq!(rows_by_file_name(&site.open("out")), rows_by_file_name(&site.compile(JOB)));

    site.run(&format!("plan {JOB} {SMALL} --out out --work work --lowercase")).fails(1, &["--overwrite"]);
    plan(&site, "--lowercase --overwrite");
    let scan = &stages(&site)["scan"];
    assert_eq!(scan["tasks"], scan["missing"].as_array().unwrap().len());
}

#[test]
fn a_killed_run_resumes_to_the_bytes_of_an_unbroken_one() {
    let site = Site::with("a.csv", csv(1200, 0));
    let job = "a.csv --tokenizer whitespace --buckets none --resume --task-size 4KB";
    let finished = || {
        let slots = fs::read_dir(site.path(".out.shardwright-tasks/tasks")).into_iter().flatten();
        slots.filter(|slot| slot.as_ref().unwrap().path().join("done").exists()).count()
    };
    let mut run = site.command(&format!("compile {job} --out out")).stdout(Stdio::null()).spawn().unwrap();
    while finished() < 4 {
        assert!(run.try_wait().unwrap().is_none());
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(!site.path("out").exists());
    let saved = finished();
    site.run("plan a.csv --tokenizer whitespace --buckets none --task-size 4KB --out out --work .out.shardwright-tasks")
        .succeeds();
    assert_eq!(finished(), saved);

    site.run(&format!("compile {job} --out out")).succeeds();
    assert_eq!(site.files("out"), site.compile(job).files());
    assert!(!site.path(".out.shardwright-tasks").exists());
}

#[test]
fn streams_and_folders_of_others_are_refused() {
    let site = site();
    site.feed("compile - --resume --out out", csv(5, 0)).fails(2, &["standard input", "save it to a file"]);
    site.run("plan train.csv --out out --work test").fails(1, &["is not empty"]);
    site.run("plan train.csv --out out --work out/work").fails(2, &["one inside the other"]);
    site.run("plan train.csv --out out --work work --task-size 0").fails(2, &[]);
    site.run("run test --all").fails(1, &["holds no plan"]);
    assert_eq!(site.files("test").len(), 3);
}

/// Stands in for Slurm: it runs the members of an array side by side, and fails if any does.
#[cfg(unix)]
const SBATCH: &str = r#"#!/bin/bash
for flag; do case $flag in --array=*) array=${flag#*=};; --wrap=*) wrap=${flag#*=};; esac; done
for range in ${array//,/ }; do seq "${range%-*}" "${range#*-}"; done |
    xargs -P 3 -I @@ env SLURM_ARRAY_TASK_ID=@@ sh -c "$wrap"
"#;

#[test]
#[cfg(unix)]
fn the_slurm_example_compiles() {
    let site = site();
    site.write("bin/sbatch", SBATCH);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/slurm_array.sh");
    let line =
        format!("chmod +x bin/sbatch && PATH=$PWD/bin:$PATH bash \"$0\" 'my work' {JOB} {SMALL} --out out");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &line, script]).current_dir(site.path("")).env("SHARDWRIGHT", crate::common::PROGRAM);
    crate::common::Run::from(shell.output().unwrap()).succeeds();
    assert_eq!(site.files("out"), site.compile(&format!("{JOB} {SMALL} --resume")).files());
}
