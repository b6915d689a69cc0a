//! The columns that are stored for transformers' models: `attention_mask`, and entity tags as `labels`.

use serde_json::{Value, json};
use shardwright::{LoaderOptions, Values};

use crate::common::{Compiled, Site, assert_holds};

const JOB: &str = "a.csv --tokenizer tokenizer.json";

/// The pad id is that of the word `a`, so a mask cannot be told from the ids.
fn site() -> Site {
    let model = json!({"type": "WordLevel", "unk_token": "b", "vocab": {"a": 0, "b": 1}});
    let file = json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model});
    let site = Site::with("tokenizer.json", file.to_string());
    site.write("a.csv", "text,attention_mask\na b a,x\nb,y\na a a a b,z\n");
    site.write("a.jsonl", r#"{"tokens": ["a", "b"], "ner_tags": ["O", "B-X"]}"#);
    site
}

fn stored(dataset: &Compiled, column: &str) -> Value {
    dataset.stored_rows("train").iter().map(|row| row[column].clone()).collect()
}

fn has_role(dataset: &Compiled, role: &str) -> bool {
    dataset.manifest["columns"].as_array().unwrap().iter().any(|column| column["role"] == role)
}

#[test]
fn the_mask_marks_the_padding_of_each_row() {
    for (flags, masks) in [
        ("", json!([[1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1]])),
        ("--pad left --resume", json!([[0, 1, 1, 1], [0, 0, 0, 1], [1, 1, 1, 1]])),
        ("--overflow split", json!([[1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 0]])),
    ] {
        let dataset = site().compile(&format!("{JOB} --text text --no-label --buckets 4 {flags}"));
        assert_eq!(stored(&dataset, "attention_mask"), masks, "{flags}");
        dataset.dataset().verify().unwrap();
    }
}

#[test]
fn only_padded_subwords_in_parquet_have_a_mask() {
    let site = site();
    let has_mask =
        |job: &str| has_role(&site.compile(&format!("{job} --text text --no-label")), "attention-mask");
    assert!(has_mask(JOB) && !has_mask("a.csv"));
    for flags in ["--pad none", "--buckets none", "--format mindrecord", "--keep attention_mask"] {
        assert!(!has_mask(&format!("{JOB} {flags}")), "{flags}");
    }
}

#[test]
fn entity_tags_on_subwords_are_also_labels() {
    let site = site();
    let dataset = site.compile("a.jsonl --preset ner --tokenizer tokenizer.json --buckets 3");
    assert_eq!(stored(&dataset, "labels"), json!([[0, 1, -100]]));
    assert_eq!(stored(&dataset, "ner"), stored(&dataset, "labels"));
    assert!(!has_role(&site.compile("a.jsonl --preset ner"), "copy"));
}

#[test]
fn our_own_readers_leave_them_out_unless_they_are_named() {
    let site = site();
    let dataset = site.compile("a.jsonl --preset ner --tokenizer tokenizer.json --buckets 3").dataset();
    let first = |columns: Option<&[&str]>, attention_mask| {
        let mut options = LoaderOptions::default();
        options.columns = columns.map(|names| names.iter().map(|name| (*name).to_owned()).collect());
        options.attention_mask = attention_mask;
        dataset.loader("train", &options).unwrap().next().unwrap().unwrap()
    };
    let plain = first(None, false);
    assert!(plain.get("attention_mask").is_none() && plain.get("labels").is_none());
    for attention_mask in [false, true] {
        let named = first(Some(&["input_ids", "attention_mask", "labels"]), attention_mask);
        assert_eq!(named.get("attention_mask").unwrap().values, Values::Int32(vec![1, 1, 0]));
        assert_eq!(named.get("labels"), plain.get("ner"));
    }
    let shown = site.run("show out0 --json").succeeds().stdout;
    assert!(shown.contains("\"ner\"") && !shown.contains("attention_mask"));
}

#[test]
fn the_summary_tells_a_pair_from_joined_columns() {
    let summary =
        site().run(&format!("compile {JOB} --text text --pair text --no-label --out out")).succeeds().stdout;
    assert_holds(&summary, &[r#"input_ids from "text", paired with "text""#]);
}
