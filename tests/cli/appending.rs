//! `compile --append`: a dataset that grows equals one that was compiled at once.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};
use shardwright::{Batch, Dataset, LoaderOptions};

use crate::common::{Compiled, Run, Site, assert_holds, files, read_parquet};
use crate::faults::{is_mid_swap, published, staging_folder};

pub const WORDS: &str = "--tokenizer whitespace";

/// A number that looks random, and is the same in every run.
fn dice(seed: usize, sides: usize) -> usize {
    xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as usize % sides
}

fn text(seed: usize) -> String {
    (0..6 + dice(seed, 20)).map(|word| format!("w{} ", dice(seed * 100 + word, 12 + seed % 40))).collect()
}

fn csv(rows: impl Iterator<Item = (impl std::fmt::Display, String)>) -> String {
    rows.fold("label,text\n".to_owned(), |csv, (label, text)| csv + &format!("{label},{text}\n"))
}

/// The export of one day. Some of its texts come on other days too, and one is blank.
pub fn day(day: usize, rows: usize) -> String {
    let row = |row: usize| {
        let seed = if row.is_multiple_of(9) { dice(day * 1000 + row, 20) } else { (day + 1) * 1000 + row };
        (["neg", "pos", "mixed"][dice(seed + row, 3)], if row == 5 { String::new() } else { text(seed) })
    };
    csv((0..rows).map(row))
}

pub fn site(days: usize) -> Site {
    let site = Site::new();
    (0..days).for_each(|number| site.write(&format!("{number}.csv"), day(number, 60)));
    site
}

pub fn append(site: &Site, arguments: &str) -> Run {
    let mut command = site.command(&format!("compile {arguments} --out out --append"));
    command.env("SHARDWRIGHT_CACHE", site.path("cache")).output().unwrap().into()
}

/// Expects the rows, figures, tables and lists of `whole`.
#[track_caller]
fn assert_equals_one_compile(site: &Site, whole: &Compiled) {
    let grown = site.open("out");
    site.run("verify out").succeeds();
    for key in ["sources", "classes", "vocabularies", "columns", "embeddings"] {
        assert_eq!(grown.manifest[key], whole.manifest[key], "{key}");
    }
    assert_eq!(grown.manifest["splits"]["train"], whole.manifest["splits"]["train"]);
    let batches = |dataset: &Compiled| load(&Dataset::open(&dataset.path).unwrap());
    assert_eq!(batches(&grown), batches(whole));
    let [own, theirs] = [&grown, whole].map(|dataset| files(&dataset.path.join("_meta")));
    for (name, checksum) in theirs.iter().filter(|(name, _)| !name.starts_with("keys")) {
        match name.to_str().unwrap() {
            "manifest.json" => {}
            "filtered.parquet" => assert_eq!(filtered(&grown), filtered(whole)),
            _ => assert_eq!(own.get(name), Some(checksum), "{name:?}"),
        }
    }
}

fn filtered(dataset: &Compiled) -> Vec<Value> {
    read_parquet(&dataset.path.join("_meta/filtered.parquet"))
}

fn load(dataset: &Dataset) -> Vec<Batch> {
    dataset.loader("train", &LoaderOptions::default()).unwrap().map(Result::unwrap).collect()
}

#[test]
fn thirty_appends_with_random_kills_equal_one_compile() {
    let (site, flags) = (Site::new(), format!("days {WORDS} --dedup near --min-tokens 8 --quiet"));
    site.write("days/00.csv", day(0, 60));
    let start = Instant::now();
    append(&site, &flags).succeeds();
    let (mut duration, mut interrupted) = (start.elapsed(), 0);
    for number in 1..=30 {
        site.write(&format!("days/{number:02}.csv"), day(number, 60));
        let (before, mut seen) = (site.files("out"), Vec::new());
        // Kills land before the run has begun, within it, and after it has published.
        for attempt in 0..2 {
            let mut command = site.command(&format!("compile {flags} --out out --append"));
            let mut run = command.stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(duration * dice(number * 2 + attempt, 120) as u32 / 100);
            run.kill().unwrap();
            run.wait().unwrap();
            interrupted += usize::from(staging_folder(&site).exists());
            seen.push(if is_mid_swap(&site) { before.clone() } else { published(&site) });
        }
        let start = Instant::now();
        append(&site, &flags).succeeds();
        let after = site.files("out");
        if seen[1] == before {
            duration = start.elapsed();
        }
        assert!(seen.iter().all(|files| *files == before || *files == after), "append {number}");
        assert!(before.iter().all(|(name, checksum)| !name.starts_with("data") || after[name] == *checksum));
        assert!(!staging_folder(&site).exists());
    }
    assert!(interrupted >= 5, "only {interrupted} kills came within a run");
    let whole = site.compile(&flags);
    assert!(whole.manifest["splits"]["train"]["dropped"]["duplicate"].as_u64() > Some(100));
    assert_equals_one_compile(&site, &whole);
    assert_eq!(site.open("out").manifest["recipe"], whole.manifest["recipe"]);
    assert_eq!(site.open("out").manifest["appends"].as_array().unwrap().len(), 30);
}

#[test]
fn appends_equal_one_compile_whether_or_not_the_flags_are_repeated() {
    let site = site(3);
    site.write("vectors.txt", "w1 0.5 1\nw30 2 3\n");
    site.write("benchmark/a.txt", text(1001) + "\n");
    let tokenizer = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/tokenizers/pad-id-mpnet");
    for flags in [
        format!("{WORDS} --hash 1000 --ngrams 3 --clean tags,entities --buckets 64,32 --overflow split"),
        format!("{WORDS} --format mindrecord --dedup exact --where label!=mixed --label-map neg=bad"),
        format!(
            "{WORDS} --pair label --text text --no-label --keep text --mask url,email --compression zstd"
        ),
        format!("{WORDS} --vectors vectors.txt --missing-vectors random --feature label:class --no-label"),
        format!("{WORDS} --decontaminate benchmark --decontaminate-ngram 5 --sample 90% --seed 3"),
        format!("--tokenizer {}", tokenizer.display()),
    ] {
        let _ = fs::remove_dir_all(site.path("out"));
        append(&site, &format!("0.csv {flags}")).succeeds();
        assert_eq!(site.files("out"), site.compile(&format!("0.csv {flags}")).files());
        append(&site, "1.csv").succeeds();
        append(&site, &format!("2.csv {flags} --memory 100MB")).succeeds();
        assert_equals_one_compile(&site, &site.compile(&format!("0.csv 1.csv 2.csv {flags}")));
    }
}

#[test]
fn old_shards_and_the_users_files_stay_as_they_are() {
    let site = site(3);
    append(&site, &format!("train=0.csv test=1.csv {WORDS} --holdout dev=20%")).succeeds();
    site.write("out/.git/config", "mine");
    let before = site.open("out");
    let shard = site.path("out").join(before.manifest["shards"][0]["path"].as_str().unwrap());
    let identity = || {
        let found = fs::metadata(&shard).unwrap();
        #[cfg(unix)]
        return std::os::unix::fs::MetadataExt::ino(&found);
        #[cfg(windows)]
        return found.created().unwrap();
    };
    let (first, test) = (identity(), before.rows("test"));
    assert_holds(&append(&site, "2.csv").succeeds().stdout, &["added 1 file with 59 rows"]);
    let after = site.open("out");
    assert_eq!((identity(), after.rows("test")), (first, test));
    assert_eq!(fs::read(site.path("out/.git/config")).unwrap(), b"mine");
    assert_eq!(after.rows("train").last().unwrap()["source"], 2);
    let whole = site.compile(&format!("0.csv 2.csv {WORDS} --holdout dev=20%"));
    assert_eq!(after.column("train", "input_ids"), whole.column("train", "input_ids"));
    assert_eq!(after.column("dev", "row"), whole.column("dev", "row"));
    assert_holds(&site.run("inspect out").succeeds().stdout, &["append ", "1: 2.csv"]);
    site.run("inspect out --html page.html").succeeds();
    assert_holds(&fs::read_to_string(site.path("page.html")).unwrap(), &["Appends", "1: 2.csv"]);

    // The folder itself must stay when it is the current one.
    site.write("3.csv", day(3, 60));
    let mut inside = site.command("compile extra=../3.csv --out . --append");
    Run::from(inside.current_dir(site.path("out")).output().unwrap()).succeeds();
    assert_eq!(site.open("out").rows("extra").len(), 59);
    assert!(site.path("out/.git/config").exists());
    site.run("verify out").succeeds();
}

#[test]
fn flags_that_conflict_are_refused() {
    let site = site(2);
    append(&site, &format!("0.csv {WORDS} --format mindrecord --delimiter ,")).succeeds();
    site.write("job.toml", "[output]\nformat = \"parquet\"\n");
    let before = site.files("out");
    for (flags, words) in [
        ("--ngrams 3", ["with --ngrams 3", "with --ngrams 2"]),
        ("--hash 99", ["with --hash 99", "without --hash"]),
        ("--format parquet", ["with --format parquet", "with --format mindrecord"]),
        ("--recipe job.toml", ["with --format parquet", "leave the setting out"]),
        ("--dedup exact", ["with --dedup exact", "without --dedup"]),
        ("--lowercase", ["with --lowercase", "without --lowercase"]),
        ("--text label", ["with --text label", "with --text text"]),
        ("--keep text", ["with --keep text", "without --keep"]),
        ("--no-label", ["with --no-label", "with a label"]),
        ("--label-kind multi", ["with --label-kind multi", "with --label-kind class"]),
        ("--holdout dev=5%", ["with --holdout dev=5%", "without --holdout dev"]),
        ("--delimiter ;", ["with --delimiter ;", "with --delimiter ,"]),
        ("--preset ner", ["conflicts with the dataset", "--overwrite"]),
        ("--overwrite", ["--append", "--overwrite"]),
        ("--work work", ["--append", "--work"]),
        ("--task-size 1KB", ["--append", "--task-size"]),
    ] {
        append(&site, &format!("1.csv {flags}")).fails(2, &words);
    }
    assert_eq!(site.files("out"), before);

    site.run(&format!("compile other=0.csv {WORDS} --out out --overwrite")).succeeds();
    append(&site, "1.csv").fails(2, &["write other=PATH"]);
    site.run(&format!("compile 0.csv {WORDS} --limit 5 --out out --overwrite")).succeeds();
    append(&site, "1.csv").fails(2, &["--limit"]);
}

#[test]
fn new_files_are_read_as_carefully_as_in_one_compile() {
    let site = Site::with("0.csv", "1,a fine day it is\n0,a bad day it is\n");
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    site.write("wider.csv", "1,a fine day,it was a fine day\n0,a bad day,it was a bad day\n");
    append(&site, "wider.csv").fails(1, &["seems laid out otherwise"]);
    site.write("latin.csv", b"1,un caf\xe9 noir ici\nx,a bad label here\n");
    append(&site, "latin.csv --encoding latin1").fails(1, &["--max-rejects is 0"]);
    let run = append(&site, "latin.csv --encoding latin1 --max-rejects 1").succeeds();
    assert_holds(&run.stderr, &["train: 1 row rejected"]);
    assert_holds(&site.run("show out --row 0 --source latin.csv").succeeds().stdout, &["café"]);
    assert_eq!(site.open("out").manifest["recipe"]["inputs"]["max_rejects"], 0);
    site.write("next.csv", "1,one more day it is\n");
    assert_eq!(append(&site, "next.csv --strict").succeeds().stderr, "");
    assert_holds(&site.run("inspect out").succeeds().stdout, &["append 1: train: 1 row rejected"]);
}

#[test]
fn duplicates_and_leaks_are_found_without_the_old_files() {
    let site = Site::new();
    let write = |name, seeds: &[usize]| site.write(name, csv(seeds.iter().map(|seed| ("a", text(*seed)))));
    write("train.csv", &[1, 2]);
    write("test.csv", &[3]);
    site.run(&format!("compile train.csv test=test.csv {WORDS} --dedup exact --drop-leaks --out out"))
        .succeeds();
    ["train.csv", "test.csv"].iter().for_each(|name| fs::remove_file(site.path(name)).unwrap());
    // This split comes before `test`, whose keys then have another number.
    write("dev.csv", &[4, 1]);
    append(&site, "dev=dev.csv --strict")
        .fails(1, &["dev: the text of 1 row is in old training", "dev.csv, row 1"]);
    append(&site, "dev=dev.csv").succeeds();
    write("more.csv", &[2, 3, 4, 5, 5]);
    append(&site, "more.csv").succeeds();
    let listed: Vec<_> = filtered(&site.open("out"))
        .iter()
        .map(|it| json!([it["row"], it["detail"], it["of_source"], it["of_row"]]))
        .collect();
    assert_eq!(
        json!(listed),
        json!([[0, "exact", 0, 1], [1, "test", 1, 0], [2, "dev", 2, 0], [4, "exact", 3, 3]])
    );
    site.run("verify out").succeeds();

    let keys = site.path("out/_meta/keys/00000.bin");
    fs::write(&keys, fs::read(&keys).unwrap().iter().map(|byte| byte ^ 1).collect::<Vec<_>>()).unwrap();
    write("last.csv", &[6]);
    append(&site, "last.csv").fails(1, &["keys are damaged"]);
}

/// Datasets keep their keys, so a change to how they are made would hide duplicates from later appends.
#[test]
fn the_keys_of_a_text_never_change() {
    let site = Site::with("a.csv", "label,text\na,The kettle <b>boils</b> in two minutes and stays cool.\n");
    let checksums = ["exact", "near"].map(|kind| {
        let keys = site.compile(&format!("a.csv {WORDS} --dedup {kind}")).path.join("_meta/keys/00000.bin");
        blake3::hash(&fs::read(keys).unwrap()).to_hex()[..16].to_owned()
    });
    assert_eq!(checksums, ["6dc0f09bd0c60c77", "2b6dc50cb2fb0a71"]);
}

#[test]
fn tasks_save_the_keys_that_appends_need() {
    let site = site(2);
    let whole = site.compile(&format!("0.csv 1.csv {WORDS} --dedup near"));
    site.run(&format!("compile 0.csv {WORDS} --dedup near --out out --resume --task-size 1KB")).succeeds();
    assert!(site.open("out").manifest["keys"].as_array().unwrap().len() > 1);
    fs::remove_file(site.path("0.csv")).unwrap();
    append(&site, "1.csv").succeeds();
    assert_eq!(filtered(&site.open("out")), filtered(&whole));
}

#[test]
fn a_dataset_without_keys_takes_them_from_its_inputs_once() {
    let site = site(3);
    site.run(&format!("compile 0.csv {WORDS} --dedup near --out out")).succeeds();
    let mut manifest = site.open("out").manifest;
    manifest.as_object_mut().unwrap().retain(|key, _| key != "keys" && key != "digest");
    manifest["files"].as_array_mut().unwrap().retain(|file| !file["path"].as_str().unwrap().contains("keys"));
    manifest.sort_all_objects();
    manifest["digest"] = blake3::hash(manifest.to_string().as_bytes()).to_string().into();
    site.write("out/_meta/manifest.json", manifest.to_string());
    fs::remove_dir_all(site.path("out/_meta/keys")).unwrap();
    let whole = site.compile(&format!("0.csv 1.csv 2.csv {WORDS} --dedup near"));

    site.write("0.csv", day(0, 60).replace("w1 ", "w2 "));
    append(&site, "1.csv").fails(1, &["0.csv: the dataset has no keys"]);
    site.write("0.csv", day(0, 60));
    append(&site, "1.csv").succeeds();
    fs::remove_file(site.path("0.csv")).unwrap();
    append(&site, "2.csv").succeeds();
    assert_equals_one_compile(&site, &whole);
}

#[test]
fn pruned_vocabularies_and_fitted_buckets_keep_what_they_had() {
    let site = Site::with("0.txt", "a b b rare\na a\n");
    append(&site, &format!("0.txt {WORDS} --ngrams 1 --no-sentence-tags --min-count 2 --buckets auto"))
        .succeeds();
    site.write("1.txt", "c rare c\nb b b b a\n");
    assert_holds(&append(&site, "1.txt").succeeds().stderr, &["1 row truncated to the last bucket"]);
    let rows = site.open("out").column("train", "input_ids");
    assert_eq!(rows, json!([[2, 3, 3, 1], [2, 2], [4, 1, 4, 0], [3, 3, 3, 3]]));
}

#[test]
fn a_reused_vocabulary_stays_frozen_without_its_dataset_and_vectors_must_not_change() {
    let site = site(3);
    site.run(&format!("compile 2.csv {WORDS} --out base")).succeeds();
    append(&site, "0.csv --vocab base").succeeds();
    let whole = site.compile("0.csv 1.csv --vocab base");
    fs::remove_dir_all(site.path("base")).unwrap();
    append(&site, "1.csv").succeeds();
    assert_eq!(site.open("out").rows("train"), whole.rows("train"));

    site.write("vectors.txt", "w1 0.5 1\nw2 2 3\n");
    site.run(&format!("compile 0.csv {WORDS} --vectors vectors.txt --out out --overwrite")).succeeds();
    site.write("vectors.txt", "w1 0.5 1\nw2 2 4\n");
    append(&site, "1.csv").fails(1, &["--vectors has changed"]);
}

#[test]
fn composite_tags_keep_their_parts() {
    let sentence =
        |word: &str, feats: &str| format!("1\t{word}\t{word}\tNOUN\tNN\t{feats}\t0\troot\t_\t_\n\n");
    let site = Site::with("0.conllu", sentence("cat", "Number=Sing"));
    append(&site, "0.conllu --preset ud").succeeds();
    let before = site.open("out").manifest;
    site.write("1.conllu", sentence("dog", "Case=Nom|Number=Sing"));
    assert_holds(&append(&site, "1.conllu --preset ud").succeeds().stderr, &["in feats, 1 of 1 tags"]);
    let after = site.open("out");
    assert_eq!(after.manifest["composites"], before["composites"]);
    assert_eq!(after.rows("train")[1]["feats"], after.rows("train")[0]["feats"]);
}

#[test]
fn strict_keeps_a_broken_export_out() {
    let site = Site::with("0.csv", day(0, 400));
    append(&site, &format!("0.csv {WORDS} --ngrams 1")).succeeds();
    let before = site.files("out");
    let label = |row: usize| ["neg", "pos", "mixed"][row % 3];
    let rows = || 5000..5100;
    for (export, words) in [
        (csv(rows().map(|row| ("pos", text(row)))), "class shares: \"pos\" is 100% of label"),
        (csv(rows().map(|row| (label(row), "w1 w2".to_owned()))), "their length: 4 ids on average"),
        (csv(rows().map(|row| (label(row), text(row).replace('w', "?")))), "their unknown rate"),
        (csv(rows().map(|row| (label(row), text(row).repeat(row % 2)))), "the share dropped: 50%"),
    ] {
        site.write("1.csv", export);
        let run = append(&site, "1.csv --strict");
        run.fails(1, &["train: the new rows differ sharply", words, "nothing was published"]);
        assert_eq!(run.stderr.matches("differ sharply").count(), 1, "{}", run.stderr);
        assert_eq!(site.files("out"), before);
    }
    site.write("1.csv", day(1, 100));
    append(&site, "1.csv --strict").succeeds();
}

#[test]
fn an_open_dataset_keeps_the_rows_and_ids_that_it_began_with() {
    let site = site(2);
    append(&site, &format!("0.csv {WORDS} --shard-size 1KB")).succeeds();
    let dataset = Dataset::open(site.path("out")).unwrap();
    let expected = load(&dataset);
    let mut loader = dataset.loader("train", &LoaderOptions::default()).unwrap();
    let first = loader.next().unwrap().unwrap();
    site.write("1.csv", day(1, 60) + "pos,novel\n");
    append(&site, "1.csv").succeeds();
    assert_eq!([first].into_iter().chain(loader.map(Result::unwrap)).collect::<Vec<_>>(), expected);
    assert_eq!(load(&dataset), expected);
    let grown = Dataset::open(site.path("out")).unwrap();
    assert!(grown.token_to_id("input_ids", "novel").unwrap().is_some());
    assert_eq!(dataset.token_to_id("input_ids", "novel").unwrap(), None);
    assert_eq!(
        dataset.token_to_id("input_ids", "w1").unwrap(),
        grown.token_to_id("input_ids", "w1").unwrap()
    );
    assert_holds(&dataset.verify().unwrap_err().to_string(), &["appended to after it was opened"]);
}

#[test]
fn a_damaged_dataset_is_not_appended_to() {
    let site = site(2);
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    let shard = site.open("out").manifest["shards"][0]["path"].as_str().unwrap().to_owned();
    fs::remove_file(site.path("out").join(&shard)).unwrap();
    append(&site, "1.csv").fails(1, &[&shard, "missing or changed"]);
    site.write("other/notes.txt", "mine");
    site.run("compile 1.csv --out other --append").fails(1, &["is not a Shardwright dataset"]);
}

#[test]
fn datasets_of_the_first_release_grow() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (name, flags) in [
        ("parquet", ""),
        ("mindrecord", "--format mindrecord"),
        ("kept-text", "--keep title"),
        ("with-digest", "--keep title"),
    ] {
        let (site, old) = (Site::new(), root.join("tests/data/v1").join(name));
        for file in files(&old).into_keys() {
            site.write(&format!("out/{}", file.display()), fs::read(old.join(file)).unwrap());
        }
        let inputs = ["examples/reviews_test.csv", "examples/reviews_train.csv"];
        inputs.iter().for_each(|input| site.write(input, fs::read(root.join(input)).unwrap()));
        assert_holds(&append(&site, "examples").succeeds().stdout, &["added 1 file", "skipped 1 file"]);
        assert_equals_one_compile(
            &site,
            &site.compile(&format!("{} --buckets 48 {flags}", inputs.join(" "))),
        );
        assert_eq!(site.open("out").manifest["format_version"], 1);
    }
}

#[test]
fn linking_again_does_not_undo_an_append() {
    let site = site(2);
    let plan = format!("plan 0.csv {WORDS} --out out --work work --overwrite");
    for command in [&plan, "run work --all", "link work"] {
        site.run(command).succeeds();
    }
    append(&site, "1.csv").succeeds();
    assert_holds(&site.run("link work").stderr, &["appended to after this job was linked"]);
    for command in [&plan, "run work --all", "link work"] {
        site.run(command).succeeds();
    }
}

#[test]
fn json_tells_what_this_run_has_added() {
    let site = site(2);
    let added = |args: &str| {
        let summary = append(&site, &format!("{args} --json")).succeeds().stdout;
        serde_json::from_str::<Value>(&summary).unwrap()["added"].take()
    };
    assert_eq!(added(&format!("0.csv {WORDS}"))["files"], 1);
    assert_eq!(added("0.csv 1.csv")["skipped_files"], 1);
    assert_eq!(added("0.csv 1.csv"), json!({"files": 0, "rows": 0, "skipped_files": 2}));
}
