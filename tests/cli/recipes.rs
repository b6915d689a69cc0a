//! Recipes, the flags that override them, help, and the schemas.

use std::fs;

use serde_json::json;

use crate::common::Site;

/// The first TOML block of the page on recipes.
fn documented_recipe() -> &'static str {
    include_str!("../../docs/recipes.md").split("```toml").nth(1).unwrap().split("```").next().unwrap()
}

fn site() -> Site {
    let site = Site::with("job.toml", documented_recipe());
    site.write("train.csv", "class index,title,description\n1,A,b c\n");
    site.write("test.csv", "class index,title,description\n0,A,d\n");
    site
}

#[test]
fn the_documented_recipe_is_the_default() {
    let site = site();
    let out = site.compile("--recipe job.toml");
    assert_eq!(out.files(), site.compile("train.csv test=test.csv --threads 1").files());
    site.write("resolved.toml", out.dataset().recipe().to_toml().unwrap());
    assert_eq!(out.files(), site.compile("--recipe resolved.toml").files());
}

#[test]
fn flags_and_paths_override_a_recipe() {
    let out =
        site().compile("dev=test.csv --recipe job.toml --ngrams 1 --text description --no-label --pad none");
    assert_eq!(out.dataset().splits(), ["dev"]);
    assert_eq!(
        out.rows("dev"),
        [json!({"input_ids": [2, 3, 4], "length": 3, "source": 0, "row": 0, "bucket": 16})]
    );
}

#[test]
fn a_bad_recipe_or_flag_is_status_2() {
    let site = site();
    for (right, wrong, words) in [
        ("ngrams", "ngram", ["bad.toml", "did you mean `ngrams`"]),
        ("overflow", "overlow", ["line", "did you mean `overflow`"]),
        ("version = 1", "version = 2", ["version 2", "version 1"]),
        ("name = \"label\"", "name = \"row\"", ["\"row\"", "taken"]),
    ] {
        site.write("bad.toml", documented_recipe().replace(right, wrong));
        site.refuses("--recipe bad.toml", 2, &words);
    }
    for (arguments, word) in [
        ("", "no input"),
        ("all=train.csv", "cannot name a split"),
        ("train.csv --ngrams 0", "--ngrams"),
        ("train.csv --hash 9 --min-count 2", "--hash"),
        ("train.csv --vectors-seed 1", "need --vectors"),
        ("train.csv --buckets 0", "bucket lengths"),
        ("train.csv --holdout dev=100%", "--holdout"),
        ("train.csv --tokenizer nothing", "whitespace"),
        ("train.csv --preset nothing", "mindspore-fasttext"),
    ] {
        site.refuses(arguments, 2, &[word]);
    }
}

#[test]
fn the_schemas_are_those_of_the_types() {
    for name in ["recipe", "manifest"] {
        let path = format!("schemas/{name}.schema.json");
        let current = Site::new().run(&format!("schema {name}")).succeeds().stdout;
        assert!(fs::read_to_string(&path).unwrap() == current, "run: cargo run -- schema {name} > {path}");
    }
}

#[test]
fn every_kept_column_gets_a_name_of_its_own() {
    let site = Site::with("a.csv", "text,label,label_text,column_1\na,1,one,first\n");
    let kept = |arguments: &str, names: [&str; 2]| {
        let row =
            site.compile(&format!("a.csv --text text --label label {arguments}")).rows("train").remove(0);
        assert_eq!(row.as_object().unwrap().len(), 8, "{row}");
        json!(names.map(|name| &row[name]))
    };
    for columns in ["label,label_text", "label_text,label", "label,label_text,label"] {
        assert_eq!(
            kept(&format!("--keep {columns}"), ["label_text", "label_text_text"]),
            json!(["one", "1"])
        );
    }
    assert_eq!(kept("--keep 1,column_1", ["column_1", "column_1_text"]), json!(["first", "a"]));
    site.write("job.toml", site.run("init a.csv --keep label").succeeds().stdout);
    let names = ["label_text", "label_text_text"];
    assert_eq!(kept("--recipe job.toml --keep label_text", names), json!(["1", "one"]));
}

#[test]
fn split_edges_must_name_a_split() {
    let site = site();
    site.write("edges.toml", "[buckets]\nsplit_edges = { dev = [40] }\n");
    site.refuses("train.csv test=test.csv --recipe edges.toml", 2, &["split_edges", "\"dev\""]);
    assert_eq!(
        site.compile("train.csv dev=test.csv --recipe edges.toml").column("dev", "bucket"),
        json!([40])
    );
    site.compile("train.csv --holdout dev=0.001% --recipe edges.toml");
}

#[test]
fn init_tells_the_format_of_inputs_from_that_of_shards() {
    let site = site();
    site.compile("train.csv --keep title --buckets none");
    let shard = "./out0/data/split=train/bucket=0/train-00000.parquet";
    let recipe = site.run(&format!("init {shard} --text title --input-format parquet")).succeeds().stdout;
    let formats = recipe.lines().filter(|line| line.starts_with("format = \"parquet\""));
    assert_eq!(formats.map(|line| line.contains("# shards")).collect::<Vec<_>>(), [false, true]);
}
