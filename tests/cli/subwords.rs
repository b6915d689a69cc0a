//! Subword tokenizers: the files that come with a model, and shapes of file that have been misread.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds};

const JOB: &str = "a.txt --tokenizer tokenizer.json";

/// A site with the files of a folder in `tests/data/tokenizers`.
fn case(name: &str) -> Site {
    Site::copy_of(&format!("tokenizers/{name}"))
}

/// A tokenizer with these tokens, numbered from 1.
fn tokenizer(tokens: &[&str], padding: Value) -> String {
    let vocab: Value = ["?"].iter().chain(tokens).zip(0..).map(|(token, id)| (*token, json!(id))).collect();
    let model = json!({"type": "WordLevel", "unk_token": "?", "vocab": vocab});
    json!({"version": "1.0", "padding": padding, "pre_tokenizer": {"type": "Whitespace"}, "model": model})
        .to_string()
}

fn pad_id(dataset: &Compiled) -> Value {
    dataset.rows("train")[0]["input_ids"].as_array().unwrap().last().unwrap().clone()
}

#[test]
fn awkward_files_give_pythons_ids() {
    let cases = [
        ("end-of-word-suffix", json!([4, 7, 2, 4, 6])),
        ("single-word-panic", json!([2, 1, 3])),
        ("metaspace-sequence", json!([1, 1])),
        ("missing-bytes", json!([71, 72])),
        ("add-prefix-space", json!([220, 71, 72])),
    ];
    for (name, ids) in cases {
        let dataset = case(name).compile(&format!("{JOB} --pad none"));
        assert_eq!(dataset.column("train", "input_ids")[0], ids, "{name}");
    }
}

#[test]
fn the_pad_id_comes_from_the_first_file_that_names_it() {
    assert_eq!(pad_id(&case("pad-id-mpnet").compile(JOB)), 1);

    let tokens = ["[PAD]", "<map>", "<config>", "<block>"];
    let block = |id: u32, token: &str| json!({"strategy": "BatchLongest", "direction": "Right", "pad_id": id, "pad_type_id": 0, "pad_token": token});
    let site = Site::with("a.txt", "word\n");
    let steps = [
        ("tokenizer.json", tokenizer(&tokens, Value::Null), 1),
        ("special_tokens_map.json", json!({"pad_token": {"content": "<map>"}}).to_string(), 2),
        ("tokenizer_config.json", json!({"pad_token": null}).to_string(), 2),
        ("tokenizer_config.json", r#"{"pad_token": "<config>", "model_max_length": Infinity}"#.into(), 3),
        // What `enable_padding()` writes when it is told nothing.
        ("tokenizer.json", tokenizer(&tokens, block(0, "[PAD]")), 3),
        ("tokenizer.json", tokenizer(&tokens, block(4, "<block>")), 4),
    ];
    for (file, content, expected) in steps {
        site.write(file, &content);
        assert_eq!(pad_id(&site.compile(JOB)), expected, "{file}: {content}");
    }
    assert_eq!(pad_id(&site.compile(&format!("{JOB} --pad-id 2"))), 2);

    site.write("other.json", tokenizer(&tokens, Value::Null));
    assert_eq!(pad_id(&site.compile("a.txt --tokenizer other.json")), 1);
    site.write("tokenizer_config.json", "{");
    site.refuses(JOB, 1, &["tokenizer_config.json is not JSON"]);
}

#[test]
fn a_models_files_are_saved_by_every_way_of_compiling() {
    let site = Site::with("a.txt", "one two three\n");
    site.write("model/tokenizer.json", tokenizer(&["one", "<end>"], Value::Null));
    site.write("model/tokenizer_config.json", r#"{"pad_token": "<end>", "model_max_length": 2}"#);
    site.write("model/chat_template.jinja", "{{ messages }}");
    site.write("model/additional_chat_templates/tool_use.jinja", "{{ tools }}");
    site.write("model/config.json", r#"{"model_type": "mamba", "time_step_limit": [0.0, Infinity]}"#);
    site.write("model/model.safetensors", "weights");
    let names = [
        "additional_chat_templates/tool_use.jinja",
        "chat_template.jinja",
        "config.json",
        "tokenizer_config.json",
    ];
    for flags in ["--tokenizer model", "--tokenizer model --resume", "--vocab out0"] {
        let dataset = site.compile(&format!("a.txt {flags}"));
        assert_eq!(dataset.manifest["tokenizers"]["model"]["side_files"], json!(names), "{flags}");
        for name in names {
            let saved = fs::read(dataset.path.join("_meta").join(name)).unwrap();
            assert_eq!(saved, fs::read(site.path("model").join(name)).unwrap());
        }
        assert_eq!(pad_id(&dataset), 2);
        assert_holds(&dataset.warnings(), &["the 2 tokens that the model takes"]);
        site.run(&format!("verify {}", dataset.path.display())).succeeds();
    }

    site.write("model/config.json", r#"{"password": "another program's"}"#);
    assert!(!site.compile("a.txt --tokenizer model").path.join("_meta/config.json").exists());
    fs::remove_file(site.path("model/tokenizer.json")).unwrap();
    site.refuses("a.txt --tokenizer model", 1, &["model", "has no tokenizer.json"]);
}

#[test]
fn a_second_model_has_a_folder_of_its_own() {
    let site = Site::with("a.csv", "q,a\none,two\n");
    let mut recipe = "version = 1\n[inputs]\nsplits = { train = [\"a.csv\"] }\n".to_owned();
    for column in ["q", "a"] {
        site.write(&format!("{column}/tokenizer.json"), tokenizer(&["one", "two"], Value::Null));
        site.write(&format!("{column}/chat_template.jinja"), column);
        recipe += &format!(
            "[[fields]]\nname = \"{column}_ids\"\nkind = \"text\"\ncolumns = [\"{column}\"]\ntokenizer = \"{column}\"\n"
        );
    }
    site.write("recipe.toml", recipe);
    let dataset = site.compile("--recipe recipe.toml");
    let saved = |file: &str| fs::read_to_string(dataset.path.join("_meta").join(file)).unwrap();
    assert_eq!([saved("chat_template.jinja"), saved("tokenizer-2/chat_template.jinja")], ["q", "a"]);
    site.run("show out0").succeeds();
}

#[test]
fn cleaning_away_special_tokens_gives_a_warning() {
    let site = case("clean-eats-specials");
    let warnings = |flags: &str| site.compile(&format!("{JOB} {flags}")).warnings();
    assert_holds(&warnings(""), &["removed 4 of the model's special tokens", "--clean none"]);
    assert_eq!(warnings("--resume"), warnings(""));
    assert_eq!(warnings("--clean none"), "[]");
    site.write("a.txt", "<b>hi</b>\n");
    assert_eq!(warnings(""), "[]");
}

#[test]
fn space_marks_only_whitespace_that_the_record_has() {
    let mut file: Value = serde_json::from_str(&tokenizer(&["a", "b"], Value::Null)).unwrap();
    file["normalizer"] = json!({"type": "Replace", "pattern": {"String": "~"}, "content": ""});
    file["pre_tokenizer"] = json!({"type": "FixedLength", "length": 1});
    let site = Site::with("tokenizer.json", file.to_string());
    site.write("a.jsonl", r#"{"tokens": ["a~b"], "ner_tags": ["B-X"]}"#);
    let dataset = site.compile("a.jsonl --preset ner --tokenizer tokenizer.json --buckets none");
    assert_eq!(dataset.column("train", "space"), json!([[0, 0]]));
}
