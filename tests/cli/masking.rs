//! `--mask` and `--replace`.

use std::fs;

use serde_json::json;

use crate::common::{Site, assert_holds};
use crate::selecting::compile_both_ways;

const MAIL: &str = r#"{"label": 1, "text": "Write to secret@example.org about #123", "to": ["x\nsecret\u0040example.org"]}
{"label": 0, "text": "Or to secret&#64;example.org, <b>now</b>", "to": "secret&#64;example.org"}
{"label": 1, "text": "Write to other@example.org about #7", "to": "<b>me</b> at +44 20 7946 0958"}
{"label": 0, "text": "secret@example.org is cut short
{"label": "secret@example.org", "text": "in the wrong column"}
"#;
const JOB: &str =
    r"a.jsonl --label-kind int --keep to --max-rejects 2 --mask email,phone --replace #\d+=>TICKET";

#[test]
fn masked_text_reaches_no_file() {
    let site = Site::with("a.jsonl", MAIL);
    let dataset = compile_both_ways(&site, JOB);
    assert_eq!(dataset.column("train", "to"), json!([r#"["x\nEMAIL"]"#, "EMAIL", "<b>me</b> at PHONE"]));
    assert_eq!(dataset.manifest["splits"]["train"]["rows"]["rejected"], 2);
    assert_eq!(dataset.manifest["splits"]["train"]["cleaned"]["masked"], 5);
    for path in dataset.files().into_keys() {
        let bytes = fs::read(dataset.path.join(&path)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("secret"), "{path:?}");
    }
}

#[test]
fn new_text_is_masked_as_training_was() {
    let site = Site::with("a.jsonl", MAIL);
    let dataset = site.compile(&format!("{JOB} --pad none --dedup exact"));
    assert_eq!(dataset.column("train", "row"), json!([0, 1]));
    let (text, ids) = ("Write to new@example.com about #9", &dataset.column("train", "input_ids")[0]);
    let mut encoder = dataset.dataset().encoder().unwrap();
    assert_eq!(&json!(encoder.encode(text).unwrap()), ids);
    assert_holds(&site.run("trace out0 new@example.com").succeeds().stdout, &["masked", "EMAIL"]);

    site.write("b.txt", text);
    assert_eq!(&site.compile("b.txt --vocab out0 --pad none").column("train", "input_ids")[0], ids);
    site.refuses("b.txt --vocab out0 --mask url", 2, &["--mask conflicts"]);
    site.refuses("b.txt --replace (=>x", 2, &["regex"]);
    site.refuses("a.jsonl --preset ner --mask email", 2, &["annotated"]);
}

#[test]
fn phone_numbers_with_no_break_spaces_or_extensions_are_masked() {
    let site = Site::with("a.txt", "(202)&nbsp;555-0143 +44&nbsp;20&nbsp;7946&nbsp;0958 202-555-0143x12\n");
    let dataset =
        site.compile("a.txt --input-format text --mask phone --tokenizer whitespace --ngrams 1 --no-sentence-tags --pad none");
    assert_eq!(dataset.rows("train")[0]["input_ids"], json!([2, 2, 2]));
}

#[test]
fn an_address_is_neither_a_class_name_nor_the_name_of_an_unused_column() {
    let site =
        Site::with("a.jsonl", r#"{"text": "hello", "from": "secret@example.org", "secret@example.org": 1}"#);
    site.refuses("a.jsonl --mask email --feature from:class", 1, &["class name", "--mask"]);
    site.refuses("a.jsonl --mask email --label from", 1, &["class name", "--mask"]);
    let dataset = site.compile("a.jsonl --mask email");
    assert_eq!(dataset.manifest["sources"][0]["layout"]["unused_columns"], json!(["from", "EMAIL"]));
}
