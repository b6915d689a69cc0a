//! The stand-in for MindSpore's fastText script: the quirks it keeps and the bugs it corrects.

use std::fs;

use serde_json::json;

use crate::common::{Compiled, Site, assert_holds};
use crate::decode::json_lines;

const SCRIPT: &str = "mindspore-fasttext --train_file a.csv --test_file b.csv --class_num 2 --quiet";

fn site(train: &str) -> Site {
    let site = Site::with("a.csv", train);
    site.write("b.csv", "1,a zoo\n");
    site
}

fn preset(train: &str, flags: &str) -> Compiled {
    site(train).compile(&format!("a.csv test=b.csv --preset mindspore-fasttext --format parquet {flags}"))
}

#[test]
fn a_row_is_untagged_tokens_then_grams_over_tags_tokenized_again() {
    let out = preset("2,one\n", "--buckets 12");
    assert_eq!(out.entries("train", "src_tokens"), ["one|.|< p|p >|> one|one .|. <|< /p|/p >|PAD|PAD|PAD"]);
    let row = &out.rows("train")[0];
    assert_eq!([&row["src_tokens_length"], &row["label_idx"]], [&json!([12]), &json!([1])]);
}

#[test]
fn text_is_prepared_as_the_script_prepares_it() {
    for (row, start) in [
        ("1,one,two", "one|.|two|< p"),
        ("1,one,two,three", "one|two|.|three|< p"),
        ("1,one?,two", "one|?|two|< p"),
        ("1,one\\two  three", "one|two| |three|.|< p"),
        ("1,one&#3;two<br>three &amp; <any thing>four", "onetwothree|&|four|.|< p"),
        ("1,", "< p|p >"),
    ] {
        let entries = preset(row, "").entries("train", "src_tokens");
        assert!(entries[0].starts_with(start), "{row}: {entries:?}");
    }
    let ids = preset("1,PAD UNK one\n", "").column("train", "src_tokens");
    assert_eq!(ids[0].as_array().unwrap()[..3], [0, 1, 2]);
}

#[test]
fn hashing_takes_the_decimal_text_of_each_id_and_sorts() {
    let ids = |flags| -> Vec<i32> {
        let rows = preset("1,one one one\n", &format!("--buckets 13 {flags}")).column("train", "src_tokens");
        serde_json::from_value(rows[0].clone()).unwrap()
    };
    let hash = |id: i32| murmur3::murmur3_32(&mut id.to_string().as_bytes(), 0).unwrap() as i32;
    let mut expected: Vec<_> = ids("").into_iter().map(|id| (hash(id) % 1000).abs() + 1).collect();
    expected.sort_unstable();
    assert_eq!(ids("--hash 1000"), expected);
}

#[test]
fn hashed_ids_have_no_tokens_and_are_still_encoded_and_shown() {
    let site = site("1,one\n");
    let out = site.compile("a.csv --preset mindspore-fasttext --format parquet --hash 1000 --buckets 9");
    site.run("vocab out0 one").fails(2, &["is hashed"]);
    assert!(out.dataset().id_to_token("src_tokens", 2).is_err());
    assert!(out.dataset().token_to_id("src_tokens", "one").is_err());
    let stored = &out.rows("train")[0]["src_tokens"];
    let printed = |line, input| json_lines(&site.feed(line, input).succeeds().stdout).remove(0);
    assert_eq!(&printed("encode out0", "one")["src_tokens"], stored);
    assert_eq!(&printed("encode out0 --jsonl", r#"{"text": "one"}"#)["src_tokens"], stored);
    assert_eq!(&printed("show out0 --json", "")["stored"]["src_tokens"], stored);
    site.run("trace out0 one").succeeds();
    site.run("trace out0 a b c d").fails(2, &["at most 3 texts"]);
}

#[test]
fn the_command_replaces_only_its_own_files_and_equals_the_preset() {
    let site = site(&format!("1,{}\n2,one\n3,two\n", "long ".repeat(40)));
    site.write("train_dataset_bs_16.mindrecord", "stale");
    site.write("train_dataset_bs_99.mindrecord", "another run's");
    let line = format!("{SCRIPT} --bucket [16,32] --is_hashed False --max_len 1");
    let warnings = site.run(&line).succeeds().stderr;
    assert_holds(&warnings, &["1 row dropped", "shardwright_meta/rejects.jsonl", "--class_num 2"]);
    let files = site.files(".");
    let names: Vec<_> =
        files.keys().filter_map(|path| path.to_str()?.strip_suffix(".mindrecord.db")).collect();
    assert_eq!(names, ["test_dataset_bs_467", "train_dataset_bs_16", "train_dataset_bs_32"]);
    assert_eq!(fs::read(site.path("train_dataset_bs_99.mindrecord")).unwrap(), b"another run's");
    let dropped = json_lines(&fs::read_to_string(site.path("shardwright_meta/rejects.jsonl")).unwrap());
    assert_eq!((dropped.len(), &dropped[0]["line"]), (1, &json!(1)));
    // The dropped row took its ids, and they are not hashed.
    assert!(site.feed("encode .", "long").succeeds().stdout.starts_with("{\"src_tokens\": [2, 3, "));
    site.run("verify .").succeeds();
    site.run(&line).succeeds();
    assert_eq!(site.files("."), files);

    let rows = |path: &str| {
        let shard = fs::read(site.path(path)).unwrap();
        // The header is left out, because it names the file.
        let length = u64::from_le_bytes(shard[..8].try_into().unwrap()) as usize;
        let header: serde_json::Value = serde_json::from_slice(&shard[8..8 + length]).unwrap();
        blake3::hash(&shard[header["header_size"].as_u64().unwrap() as usize..])
    };
    site.compile("a.csv --preset mindspore-fasttext --buckets 16,32");
    assert_eq!(
        rows("out0/data/split=train/bucket=16/train-00000.mindrecord"),
        rows("train_dataset_bs_16.mindrecord")
    );
}

#[test]
fn a_row_of_one_or_five_columns_names_its_line() {
    for (row, words) in [("1", "1 column"), ("1,a,b,c,d", "5 columns"), ("x,a", "whole number")] {
        let site = site(&format!("1,a\n{row}\n"));
        site.run(SCRIPT).fails(1, &["a.csv, line 2", words]);
        assert_eq!(fs::read_dir(site.path(".")).unwrap().count(), 2);
    }
}
