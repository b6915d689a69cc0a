//! `verify` on each kind of damage, and datasets written by earlier releases.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use shardwright::{Dataset, LoaderOptions, Values};

use crate::common::{Compiled, Site};
use crate::decode::WORDS;

fn compile(site: &Site, format: &str) -> Compiled {
    site.run(&format!("compile a.csv {WORDS} --format {format} --out out --overwrite")).succeeds();
    site.open("out")
}

fn site() -> Site {
    Site::with("a.csv", "label,text\n1,a b\n0,\n0,c\n")
}

#[test]
fn a_changed_cut_or_missing_file_is_named() {
    for format in ["parquet", "mindrecord"] {
        let site = site();
        let out = compile(&site, format);
        for name in out.files().into_keys().filter(|name| !name.ends_with("manifest.json")) {
            let (path, name) = (out.path.join(&name), &*name.to_str().unwrap().replace('\\', "/"));
            let whole = fs::read(&path).unwrap();
            let mut changed = whole.clone();
            match changed.get_mut(whole.len() / 2) {
                Some(byte) => *byte ^= 1,
                None => changed.push(0),
            }
            for damaged in [&changed[..], &whole[..whole.len() / 2]].into_iter().filter(|it| **it != whole) {
                fs::write(&path, damaged).unwrap();
                site.run("verify out").fails(1, &[name]);
            }
            fs::remove_file(&path).unwrap();
            site.run("verify out").fails(1, &[name, "missing"]);
            fs::write(&path, whole).unwrap();
        }
        site.run("verify out").succeeds();
    }
}

#[test]
fn stray_files_are_named() {
    let site = site();
    compile(&site, "parquet");
    let strays = ["out/data/.tmp/x", "out/data/split=train/bucket=0/train-00001.parquet", "out/_meta/notes"];
    strays.iter().for_each(|stray| site.write(stray, "x"));
    site.run("verify out").fails(1, &strays);
}

#[test]
fn a_manifest_that_disagrees_is_found_out() {
    let site = site();
    let out = compile(&site, "parquet");
    for (pointer, value, words) in [
        ("/shards/0/rows", json!(3), ["train-00000.parquet", "2 rows"]),
        ("/columns/1/type", json!("int64"), ["train-00000.parquet", "columns"]),
        ("/splits/train/rows/read", json!(9), ["manifest.json", "add up"]),
        ("/splits/train/rows/skipped", json!(0), ["rejects.jsonl", "lists 1"]),
        ("/shards/0/path", json!("../a.csv"), ["manifest.json", "outside"]),
        ("/format_version", json!(3), ["version 3", "upgrade"]),
        ("/shards", Value::Null, ["manifest.json", "damaged"]),
    ] {
        let mut manifest = out.manifest.clone();
        *manifest.pointer_mut(pointer).unwrap() = value;
        site.write("out/_meta/manifest.json", manifest.to_string());
        site.run("verify out").fails(1, &words);
    }
    site.run("verify .").fails(1, &["not a Shardwright dataset"]);
}

/// Never regenerate these: they stand for the datasets that users already have.
#[test]
fn datasets_of_format_version_1_stay_readable() {
    for name in ["parquet", "mindrecord", "kept-text"] {
        let dataset = Dataset::open(Path::new("tests/data/v1").join(name)).unwrap();
        dataset.verify().unwrap();
        assert_eq!(dataset.rows("train"), Some(6));
        assert_eq!(dataset.classes("label").unwrap(), ["positive", "negative"]);
        assert_eq!(
            dataset.encoder().unwrap().encode("Good kettle zoo").unwrap(),
            [2, 3, 4, 1, 15, 16, 17, 1, 1]
        );
    }
}

#[test]
fn kept_text_of_format_version_1_stays_readable() {
    let dataset = Dataset::open("tests/data/v1/kept-text").unwrap();
    let batch = dataset.loader("train", &LoaderOptions::default()).unwrap().next().unwrap().unwrap();
    let titles = ["Good kettle", "Broken fan", "Soft towels", "Bad shelf", "Bright lamp", "Hot charger"];
    assert_eq!(batch.get("title").unwrap().values, Values::Text(titles.map(String::from).into()));
}
