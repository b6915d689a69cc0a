//! Treebanks and entities: presets, cuts, padding, subwords, misaligned entities and both formats.

use serde_json::{Value, json};
use shardwright::{LoaderOptions, PadSide, Values};

use crate::common::{Compiled, Site, assert_holds};

const TREEBANK: &str = "\
# text = Vu du pont.
1\tVu\tvoir\tVERB\tVP\tTense=Past\t0\troot\t_\t_
2-3\tdu\t_\t_\t_\t_\t_\t_\t_\t_
2\tde\tde\tADP\tR\t_\t4\tcase\t_\t_
3\tle\tle\tDET\tD\tDefinite=Def|Number=Sing\t4\tdet\t_\t_
4\tpont\tpont\tNOUN\tNS\tNumber=Sing\t1\tobl\t_\tSpaceAfter=No
5\t.\t.\tPUNCT\tZ\t_\t1\tpunct\t_\t_

";
const TAGGED: &str = "-DOCSTART- O\n\nin O\nNew I-LOC\nYorkshire I-LOC\n# O\n";
const WORDPIECE: &str = r###"{"version": "1.0", "added_tokens": [], "normalizer": null, "decoder": null,
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
    "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100, "vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "in": 4,
        "New": 5, "York": 6, "##shire": 7, "V": 8, "##u": 9}}}"###;

fn site() -> Site {
    let site = Site::with("a.conllu", TREEBANK);
    site.write("a.txt", TAGGED);
    site.write("pieces.json", WORDPIECE);
    site
}

/// The class names of each row, with `-` for what is missing.
fn names(dataset: &Compiled, column: &str) -> Vec<String> {
    let classes = &dataset.manifest["classes"][column];
    let name = |id: &Value| id.as_u64().map_or("-", |id| classes[id as usize].as_str().unwrap());
    let row = |row: &Value| row[column].as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ");
    dataset.rows("train").iter().map(row).collect()
}

fn shown(site: &Site, dataset: &Compiled) -> Value {
    let shown = site.run(&format!("show {} --json", dataset.path.display())).succeeds().stdout;
    serde_json::from_str(&shown).unwrap()
}

#[test]
fn every_column_is_padded_with_the_ids() {
    let site = site();
    let dataset = site.compile("a.conllu --preset ud --buckets 6");
    let row = &dataset.rows("train")[0];
    assert_eq!(row["input_ids"], json!([2, 3, 4, 5, 6, 0]));
    assert_eq!(row["head"], json!([0, 3, 3, 0, 0, -100]));
    assert_eq!(row["sent_start"], json!([1, 0, 0, 0, 0, -100]));
    assert_eq!(row["chars_lengths"], json!([2, 2, 2, 4, 1, 0]));
    assert_eq!(row["feats"], json!([2, 2, 4, 2, 2, 2, 4, 4, 2, 2, 4, 2, 2, 2, 2]));
    assert_eq!(row["feats_lengths"], json!([3, 3, 3, 3, 3, 0]));
    assert_eq!(names(&dataset, "upos"), ["VERB ADP DET NOUN PUNCT -"]);
    assert_eq!(dataset.manifest["composites"]["feats"]["parts"][0]["size"], 5);
}

#[test]
fn what_a_cut_leaves_dangling_is_missing() {
    let site = site();
    let heads = |flags| site.compile(&format!("a.conllu --preset ud {flags}")).column("train", "head");
    assert_eq!(heads("--buckets 3"), json!([[0, -100, -100]]));
    assert_eq!(heads("--buckets 2 --overflow split --pad none"), json!([[0, -100], [1, -100], [-100]]));
    assert_eq!(names(&site.compile("a.txt --preset ner --max-tokens 2 --pad none"), "ner"), ["O -"]);
}

#[test]
fn heads_follow_the_padding() {
    let site = site();
    let dataset = site.compile("a.conllu --preset ud --buckets 7 --pad left");
    assert_eq!(dataset.column("train", "head"), json!([[-100, -100, 2, 5, 5, 2, 2]]));
    let loaded = |pad, max_length| {
        let mut options = LoaderOptions::default();
        (options.pad, options.max_length) = (Some(pad), max_length);
        let batch = dataset.dataset().loader("train", &options).unwrap().next().unwrap().unwrap();
        let head = batch.get("head").unwrap();
        let Values::Int32(heads) = &head.values else { panic!("heads are not int32") };
        (heads.clone(), batch.get("feats").unwrap().shape.clone())
    };
    assert_eq!(loaded(PadSide::Left, None), (vec![-100, -100, 2, 5, 5, 2, 2], vec![1, 7, 3]));
    assert_eq!(loaded(PadSide::Right, Some(3)), (vec![0, -100, -100], vec![1, 3, 3]));
}

#[test]
fn spans_follow_the_padding_of_a_batch() {
    let site = Site::with("a.jsonl", r#"{"words": ["a", "b"], "spans": {"sc": [[2, 3, "B"]]}}"#);
    let dataset = site.compile("a.jsonl --preset ner --annotations spans --buckets 5 --pad left");
    assert_eq!(dataset.column("train", "span_start"), json!([[1]]));
    let mut loader = dataset.dataset().loader("train", &LoaderOptions::default()).unwrap();
    let batch = loader.next().unwrap().unwrap();
    assert!(matches!(&batch.get("span_start").unwrap().values, Values::Int32(starts) if starts == &[4]));
}

#[test]
fn the_loader_blanks_what_it_cuts() {
    let record = json!({"text": "in Yorkshire in New Yorkshire", "entities": [[3, 12, "A"], [16, 29, "B"]],
        "spans": {"sc": [[0, 2, "C"], [13, 29, "D"]]}});
    let site = Site::with("a.jsonl", format!("{record}\n{}", json!({"text": "in", "entities": []})));
    site.write("pieces.json", WORDPIECE);
    let loaded = |flags: &str, length, (pad, flat), column| {
        let dataset =
            site.compile(&format!("a.jsonl --preset ner --annotations ner,spans --buckets 9 {flags}"));
        let mut options = LoaderOptions::default();
        (options.max_length, options.pad, options.flat) = (Some(length), pad, flat);
        (options.batch_size, options.shuffle) = (Some(2), false);
        let batch = dataset.dataset().loader("train", &options).unwrap().next().unwrap().unwrap();
        let Values::Int32(ids) = &batch.get(column).unwrap().values else { panic!("{column} is not int32") };
        let classes = &dataset.manifest["classes"][column];
        ids.iter().map(|id| classes[*id as usize].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ")
    };
    let (right, left, flat) = ((None, false), (Some(PadSide::Left), false), (None, true));
    let words = "--tokenizer whitespace";
    assert_eq!(loaded(words, 4, right, "ner"), "O U-A O - O - - -");
    assert_eq!(loaded(words, 5, left, "ner"), "O U-A O B-B L-B - - - - O");
    assert_eq!(loaded(&format!("{words} --tag-scheme iob2"), 4, flat, "ner"), "O B-A O - O");
    assert_eq!(loaded(words, 4, right, "span_label"), "C - - -");
    assert_eq!(loaded("--tokenizer pieces.json --pad left", 6, left, "ner"), "- O U-A - O - - - - - O -");
    assert_eq!(loaded("--tokenizer pieces.json --label-pieces all", 3, flat, "ner"), "- O - - O -");
}

#[test]
fn a_holdout_goes_by_the_text_alone() {
    let site = Site::new();
    let write = |name, record: fn(usize) -> String| site.write(name, (0..60).map(record).collect::<String>());
    write("plain.jsonl", |row| format!("{}\n", json!({"text": format!("in w{row}")})));
    write("a.jsonl", |row| {
        format!("{}\n", json!({"id": row, "text": format!("in w{row}"), "label": [[0, 2, "A"]]}))
    });
    write("a.txt", |row| format!("in O\nw{row} B-LOC\n\n"));
    let held =
        |job| site.compile(&format!("{job} --tokenizer whitespace --holdout dev=40%")).column("dev", "row");
    let plain = held("plain.jsonl");
    assert_eq!([held("a.jsonl --preset ner"), held("a.txt --preset ner")], [plain.clone(), plain]);
}

#[test]
fn subwords_are_labelled_first_or_all() {
    let site = site();
    let compile = |flags| site.compile(&format!("--tokenizer pieces.json --pad none {flags}"));
    assert_eq!(names(&compile("a.txt --preset ner"), "ner"), ["- O B-LOC L-LOC - O -"]);
    assert_eq!(
        names(&compile("a.txt --preset ner --label-pieces all"), "ner"),
        ["- O B-LOC I-LOC L-LOC O -"]
    );
    let tree = compile("a.conllu --preset ud");
    assert_eq!(tree.column("train", "head"), json!([[-100, 1, -100, 4, 1, 1, -100]]));
    assert_eq!(names(&tree, "deprel"), ["- root - - obl punct -"]);
    site.write("b.jsonl", r#"{"text": "in Yorkshire", "entities": [[3, 7, "LOC"]]}"#);
    assert_eq!(names(&compile("b.jsonl --preset ner"), "ner"), ["- O U-LOC O -"]);
}

#[test]
fn misaligned_entities_are_listed() {
    let site = Site::with(
        "a.jsonl",
        "{\"text\": \"a\"}\n\n{\"text\": \"à New Yorkshire\", \"entities\": [[2, 10, \"LOC\"]]}",
    );
    let compile = |mode| site.compile(&format!("a.jsonl --preset ner --pad none --misaligned {mode}"));
    assert_eq!(names(&compile("expand"), "ner"), ["-", "O B-LOC L-LOC"]);
    assert_eq!(names(&compile("contract"), "ner"), ["-", "O U-LOC O"]);
    let dataset = compile("missing");
    assert_eq!(names(&dataset, "ner"), ["-", "O - -"]);
    assert_eq!(dataset.manifest["splits"]["train"]["misaligned"], 1);
    let list = std::fs::read_to_string(dataset.path.join("_meta/misaligned.jsonl")).unwrap();
    assert_holds(
        &list,
        &[r#""file":"a.jsonl""#, r#""line":3"#, r#""start":2,"end":10"#, r#""text":"New York""#],
    );
    site.run("verify out2").succeeds();
    site.refuses("a.jsonl --preset ner --misaligned reject", 1, &["line 3", "\"New York\" (LOC)"]);
}

#[test]
fn a_tag_that_training_lacks_is_never_lost_in_silence() {
    let site = site();
    site.write("b.conllu", TREEBANK.replace("Sing", "Plur").replace("NOUN", "PROPN"));
    site.compile("a.conllu --preset ud");
    for flags in ["a.conllu test=b.conllu --preset ud", "b.conllu --vocab out0"] {
        let warnings = site.compile(flags).warnings();
        assert_holds(&warnings, &["upos has classes", "PROPN", "in feats, 2 of 5 tags"]);
    }
}

#[test]
fn annotations_of_another_kind_are_missing_and_warned_of() {
    let site = site();
    let tasks = [r#""label": "SPORT""#, r#""labels": ["B-LOC"]"#, r#""spans": []"#, r#""meta": {}"#];
    site.write(
        "a.jsonl",
        tasks.map(|key| format!("{{\"text\": \"a\", \"answer\": \"accept\", {key}}}\n")).concat(),
    );
    assert_eq!(names(&site.compile("a.jsonl --preset ner --pad none"), "ner"), ["-", "-", "O", "O"]);
    let warnings = |job| site.compile(job).warnings();
    assert_holds(&warnings("a.conllu --preset ner"), &["no row has an entity"]);
    assert_holds(&warnings("a.txt --preset ud"), &["in upos", "in deprel"]);
    assert_eq!([warnings("a.conllu --preset ud"), warnings("a.txt --preset ner")], ["[]", "[]"]);
}

#[test]
fn recipes_that_would_break_annotations_are_refused() {
    let site = site();
    for flag in ["--clean tags", "--ngrams 2", "--sentence-tags", "--text 1"] {
        site.refuses(&format!("a.txt --preset ner {flag}"), 2, &[flag.split(' ').next().unwrap()]);
    }
    site.refuses("a.txt --projectivize", 2, &["--preset ud"]);
    site.write("bad.conllu", format!("{TREEBANK}{}", TREEBANK.replace("\t0\troot", "\t4\troot")));
    site.refuses("bad.conllu --preset ud", 1, &["bad.conllu, line 9", "cycle"]);
}

#[test]
fn both_formats_give_back_the_example() {
    let example = json!({
        "doc_annotation": {"cats": {"travel": 1.0}, "entities": ["O", "B-LOC", "L-LOC", "-"],
            "spans": {"sc": [[0, 11, "PP", ""], [3, 6, "", ""]]}, "links": {"(3, 11)": {"Q60": 1.0}}},
        "token_annotation": {"ORTH": ["Zu", "New", "York", "!"], "SPACY": [true, true, false, false],
            "TAG": ["RR", "N", "N1", ""], "LEMMA": ["zu", "New", "York", ""], "POS": ["ADP", "PROPN", "PROPN", ""],
            "MORPH": ["", "A=1|B=2", "B=3", ""], "HEAD": [2, 2, 2, 2], "DEP": ["case", "flat", "ROOT", "punct"],
            "SENT_START": [1, 0, 0, 0]},
    });
    let site = Site::with("a.jsonl", example.to_string());
    let layers = "chars,lemma,upos,xpos,feats,head,deprel,sent_start,space,ner,link,spans,cats";
    for flags in ["", "--format mindrecord", "--pad left --positional-xpos --format mindrecord"] {
        let row = shown(&site, &site.compile(&format!("a.jsonl --preset ud --annotations {layers} {flags}")));
        assert_eq!(row["doc_annotation"], example["doc_annotation"], "{flags}");
        assert_eq!(row["token_annotation"], example["token_annotation"], "{flags}");
    }
}

#[test]
fn the_bytes_do_not_depend_on_threads() {
    let sentence = |number: usize| {
        TREEBANK.replace("Past", &format!("T{}", number / 700)).replace("voir", &number.to_string())
    };
    let site = Site::with("a.conllu", (0..9000).map(sentence).collect::<String>());
    let files = |threads| site.compile(&format!("a.conllu --preset ud --threads {threads}")).files();
    assert_eq!(files(1), files(3));
}

#[test]
fn new_text_is_encoded_as_training_was() {
    let site = site();
    site.compile("a.txt --preset ner");
    let ids = |line, input| serde_json::from_str::<Value>(&site.feed(line, input).succeeds().stdout).unwrap();
    assert_eq!(ids("encode out0", "in Yorkshire!")["input_ids"], json!([2, 4, 1]));
    assert_eq!(
        ids("encode out0 --jsonl", r#"{"words": ["New", "in Yorkshire"]}"#)["input_ids"],
        json!([3, 1])
    );
}
