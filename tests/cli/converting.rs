//! `convert`, held against a compile of the same input with the same flags.

use serde_json::json;

use crate::common::{Compiled, Site};
use crate::packing::documents;

const JOB: &str =
    "a.txt b.txt --tokenizer whitespace --no-sentence-tags --ngrams 1 --holdout dev=20% --shard-size 8KB";

fn site() -> Site {
    let site = Site::with("a.txt", documents(300, 0));
    site.write("b.txt", documents(90, 3));
    site
}

#[track_caller]
pub fn convert(site: &Site, dataset: &Compiled, flags: &str) -> Compiled {
    site.run(&format!("convert {} --out new --overwrite {flags}", dataset.path.display())).succeeds();
    site.open("new")
}

#[track_caller]
fn refuses(site: &Site, dataset: &Compiled, flags: &str, status: i32, words: &[&str]) {
    site.run(&format!("convert {} --out refused {flags}", dataset.path.display())).fails(status, words);
    assert!(!site.path("refused").exists());
}

#[test]
fn every_layout_converts_to_the_bytes_of_every_other() {
    let layouts = [
        "--buckets ladder --pad left --no-shuffle --format parquet",
        "--buckets 8,64 --pad right --shuffle --format mindrecord",
        "--buckets none --pad none --no-shuffle --format parquet",
        "--pack 16 --packing best-fit --pad right --shuffle --format parquet",
        "--pack 7 --packing concat --pad left --no-shuffle --format parquet",
        "--pad right --shuffle --format megatron",
        "--buckets auto:3 --pad right --no-shuffle --format parquet",
    ];
    let site = site();
    let compiled = layouts.map(|layout| site.compile(&format!("{JOB} {layout}")));
    for (source, from) in compiled.iter().zip(layouts) {
        for (expected, to) in compiled.iter().zip(layouts) {
            assert!(convert(&site, source, to).files() == expected.files(), "{from} to {to}");
        }
    }
}

#[test]
fn labels_pairs_parts_and_heads_keep_their_values() {
    let site = Site::with("a.csv", "label,text,other\nx,a b c d e f g,h\ny,b,i j\nx,,\ny,c c c,k\n");
    let job = "a.csv --text text --pair other --keep other --overflow split";
    let dataset = site.compile(&format!("{job} --buckets 8"));
    let flags = "--buckets 4,8 --shuffle --seed 3";
    assert!(convert(&site, &dataset, flags).files() == site.compile(&format!("{job} {flags}")).files());

    site.write(
        "a.jsonl",
        json!({"words": ["a", "b", "c"], "heads": [1, 1, 1], "morphs": ["A=b", "A=c", ""]}).to_string(),
    );
    let job = "a.jsonl --preset ud --annotations chars,feats,head";
    let dataset = site.compile(&format!("{job} --buckets 16 --pad left"));
    for flags in ["--buckets 5 --pad left", "--buckets 9 --pad right"] {
        assert!(convert(&site, &dataset, flags).files() == site.compile(&format!("{job} {flags}")).files());
    }
}

#[test]
fn an_appended_dataset_becomes_one_compile_and_can_grow_again() {
    let (site, job) = (site(), "--tokenizer whitespace --no-sentence-tags --ngrams 1 --dedup exact");
    let grown = site.compile(&format!("a.txt {job} --shuffle"));
    site.run("compile b.txt --out out0 --append").succeeds();
    let whole = site.compile(&format!("a.txt b.txt {job} --pack 32"));
    assert_eq!(convert(&site, &grown, "--pack 32 --no-shuffle").manifest["shards"], whole.manifest["shards"]);
    site.write("c.txt", documents(5, 0) + "new words\n");
    site.run("compile c.txt --out new --append").succeeds();
    assert_eq!(site.open("new").ledger("train")[1], whole.ledger("train")[1] + 1);
    site.run("verify new").succeeds();
}

#[test]
fn what_needs_the_text_is_refused() {
    let site = site();
    let whole = site.compile(JOB);
    refuses(&site, &whole, "--buckets 8", 1, &["hold at most 8", "compile the input files"]);
    refuses(&site, &whole, "--shuffle --seed 1", 2, &["--holdout"]);
    for overflow in ["truncate", "split", "skip"] {
        let cut = site.compile(&format!("{JOB} --buckets 8 --overflow {overflow}"));
        for flags in ["--buckets 16", "--buckets none", "--pack 64", "--buckets auto", "--overflow reject"] {
            refuses(&site, &cut, flags, 1, &["to fit 8 ids"]);
        }
    }
    refuses(&site, &site.compile("a.txt"), "--pack 64", 2, &["--ngrams 1"]);
    site.write("a.csv", "1,a\n");
    refuses(
        &site,
        &site.compile("a.csv --preset mindspore-fasttext"),
        "--shuffle",
        2,
        &["mindspore-fasttext"],
    );
    for out in ["out0", "out0/data/inner", "."] {
        site.run(&format!("convert out0 --out {out} --overwrite")).fails(2, &["apart from"]);
    }
}

#[test]
fn a_damaged_shard_is_not_converted() {
    let site = site();
    let dataset = site.compile(JOB);
    let shard = dataset.path.join(dataset.manifest["shards"][0]["path"].as_str().unwrap());
    let mut bytes = std::fs::read(&shard).unwrap();
    bytes[60] ^= 1;
    std::fs::write(shard, bytes).unwrap();
    refuses(&site, &dataset, "--shuffle", 1, &["train-00000.parquet"]);
}
