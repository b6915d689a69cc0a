//! Entity corpora in the shapes that people publish them.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, ListArray, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds};

/// Each row as `word/tag word/tag`.
fn sentences(site: &Site, dataset: &Compiled) -> Vec<String> {
    let shown = site.run(&format!("show {} --all --json", dataset.path.display())).succeeds().stdout;
    let sentence = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        let words = row["token_annotation"]["ORTH"].as_array().unwrap().iter();
        let pairs = words.zip(row["doc_annotation"]["entities"].as_array().unwrap());
        let pair = |(word, tag): (&Value, &Value)| [word, tag].map(|it| it.as_str().unwrap()).join("/");
        pairs.map(pair).collect::<Vec<_>>().join(" ")
    };
    shown.lines().map(sentence).collect()
}

/// The sentences of a file that compiles without a warning or a reject.
#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
    let site = Site::with(name, content);
    let dataset = site.compile(&format!("{name} --preset ner --buckets none --max-rejects 0 {flags}"));
    assert_eq!(dataset.manifest["warnings"], json!([]));
    sentences(&site, &dataset)
}

#[track_caller]
fn is_rejected(name: &str, content: impl AsRef<[u8]>, flags: &str, words: &[&str]) {
    Site::with(name, content).refuses(&format!("{name} --preset ner --max-rejects 0 {flags}"), 1, words);
}

const ADA: &str = "Ada/U-PER sings/O";

#[test]
fn comments_stand_above_a_sentence() {
    let file =
        "# id 5f1c\tdomain=en\nada _ _ B-PER\nsings _ _ O\n\n# id 77ab domain=en\nin _ _ O\noslo _ _ B-LOC\n";
    assert_eq!(read("a.conll", file, ""), ["ada/U-PER sings/O", "in/O oslo/U-LOC"]);
    let file = "# About this file\n\n#\n# text = Ada O\nAda\tB-PER\nsings\tO\n";
    assert_eq!(read("a.conll", file, ""), [ADA]);
}

#[test]
fn a_hash_with_a_tag_is_a_word() {
    let file = "# O\n1 O\n\n#oslo B-LOC\n# O\n\n# O\n";
    assert_eq!(read("a.conll", file, ""), ["#/O 1/O", "#oslo/U-LOC #/O", "#/O"]);
    is_rejected("a.conll", "#oslo\nsings O\n", "", &["unequal length"]);
}

#[test]
fn a_column_that_counts_is_not_the_words() {
    let file = "1\tAda\tB-PER\n2\tsings\tO\n\n1\tIn\tO\n2\tOslo\tB-LOC\n\n1\t2\tO\n";
    assert_eq!(read("a.tsv", file, ""), [ADA, "In/O Oslo/U-LOC", "2/O"]);
    assert_eq!(read("a.tsv", file, "--word-column 1")[0], "1/U-PER 2/O");
    assert_eq!(read("a.tsv", "1.0\tAda\tB-PER\n2.0\tsings\tO\n", ""), [ADA]);
    let nested = "#\thttp://example.org [2009-10-17]\n0\tAda\tB-PER\tO\n1\tsings\tO\tO\n";
    assert_eq!(read("a.tsv", nested, "--tag-column 3"), [ADA]);
    is_rejected("a.tsv", format!("{file}\nAda\tNNP\tB-PER\n"), "", &["--word-column"]);
}

#[test]
fn numbers_among_the_words_are_words() {
    let file = "1 CD O\n2 CD O\n\nAda NNP B-PER\nsings VBZ O\n\n1 CD O\n";
    assert_eq!(read("a.txt", file, ""), ["1/O 2/O", ADA, "1/O"]);
}

#[test]
fn bmes_tags_make_one_entity() {
    assert_eq!(
        read("a.bmes", "王 B-NAME\n小 M-NAME\n明 E-NAME\n唱 O\n京 S-LOC\n", ""),
        ["王/B-NAME 小/I-NAME 明/L-NAME 唱/O 京/U-LOC"]
    );
}

#[test]
fn an_empty_word_is_named() {
    for (file, line) in [
        ("Ada\tB-PER\n\tO\nsings\tO\n", "line 2"),
        ("Ada B-PER\n  O\n", "line 2"),
        ("\tO\nAda\tB-PER\n", "line 1"),
        ("\tO\n", "line 1"),
        ("1\t\tO\n2\t\tO\n", "line 1"),
        ("1\tAda\tB-PER\n2\tsings\tO\n3\ta\tO\n4\tsong\tO\n5\t\tO\n", "line 5"),
    ] {
        is_rejected("a.conll", file, "", &[line, "empty word"]);
    }
    assert_eq!(read("a.conll", "\tAda\tB-PER\n\tsings\tO\n", ""), [ADA]);
}

#[test]
fn the_words_of_a_range_share_its_tag() {
    let treebank = |before: &str, range: &str| {
        let line = |(id, form, misc)| format!("{id}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{misc}\n");
        [
            ("1", "Barack", before),
            ("2-3", "Obama's", range),
            ("2", "Obama", "_"),
            ("3", "'s", "_"),
            ("4", "dog", "_"),
        ]
        .map(line)
        .concat()
    };
    for (before, range, expected) in [
        ("ner=B-P", "ner=E-P", "Barack/B-P Obama/I-P 's/L-P dog/O"),
        ("NE=B-P", "NE=I-P", "Barack/B-P Obama/I-P 's/L-P dog/O"),
        ("ner=S-P", "ner=S-P", "Barack/U-P Obama/B-P 's/L-P dog/O"),
        ("_", "ner=B-P", "Barack/O Obama/B-P 's/L-P dog/O"),
        ("ner=S-P", "ner=O", "Barack/U-P Obama/O 's/O dog/O"),
    ] {
        assert_eq!(read("a.conllu", treebank(before, range), ""), [expected]);
    }
}

#[test]
fn every_shape_of_json_gives_the_same_entities() {
    let region = json!({"start": 0, "end": 3, "text": "Ada", "labels": ["PER"]});
    let answer = json!({"result": [{"type": "labels", "value": region}, {"value": {"choices": ["fine"]}}]});
    let cancelled = json!({"result": [], "was_cancelled": true});
    let truth = json!({"result": [{"value": region}], "ground_truth": true});
    for record in [
        json!({"id": "0", "tokens": ["Ada", "sings"], "ner_tags": ["B-PER", "O"], "pos_tags": [22, 42]}),
        json!({"words": ["Ada", "sings"], "ner_tags": ["B-PER", "O"]}),
        json!({"tokens": ["Ada", "sings"], "tags": ["B-PER", "O"], "text": "Ada sings"}),
        json!({"tokens": ["Ada", "sings"], "labels": [1, 0]}),
        json!({"tokens": ["Ada", "sings"], "ner_tags": ["1", 0.0]}),
        json!({"tokens": ["Ada", "sings"], "entities": [[0, 3, "PER"]]}),
        json!({"text": "Ada sings", "id": 1, "label": [region], "annotator": 1}),
        json!({"post": "Ada sings", "names": [region], "annotator": "a", "annotation_id": 7}),
        json!({"id": 1, "data": {"text": "Ada sings"}, "annotations": [cancelled, answer, answer]}),
        json!({"id": 1, "data": {"post": "Ada sings"}, "annotations": [{"result": []}, truth]}),
        json!(["Ada sings", {"entities": [[0, 3, "PER"]]}]),
    ] {
        let flags = "--tag-names O,B-PER";
        assert_eq!(read("a.jsonl", format!("{record}\n{record}\n"), flags), [ADA; 2], "{record}");
        assert_eq!(read("a.json", format!("{:#}", json!([record])), flags), [ADA], "{record}");
    }
}

#[test]
fn what_nobody_has_tagged_is_missing() {
    let records = [
        json!({"tokens": ["Ada", "sings"], "ner_tags": ["B-PER", "O"]}),
        json!({"tokens": ["Ada", "sings"], "ner_tags": [-1, null]}),
        json!({"tokens": ["Ada", "sings"]}),
        json!({"data": {"text": "Ada sings"}, "annotations": []}),
        json!({"text": "Ada sings", "annotator": "", "annotation_id": ""}),
        json!({"data": {"text": "Ada sings"}, "annotations": [{"result": [], "was_cancelled": true}]}),
        json!({"text": "Ada sings", "annotator": 1, "annotation_id": 1}),
    ];
    let unknown = "Ada/- sings/-";
    assert_eq!(
        read("a.json", json!(records).to_string(), ""),
        [ADA, unknown, unknown, unknown, unknown, "Ada/O sings/O"]
    );
}

#[test]
fn doubtful_json_is_rejected_with_the_cause() {
    let region = json!({"start": 3, "end": 6, "text": "Ada", "labels": ["PER"]});
    for (record, words) in [
        (json!({"tokens": ["a", "b"], "ner_tags": ["O"]}), "1 ner_tags for 2 words"),
        (json!({"tokens": ["a", ""], "ner_tags": ["O", "O"]}), "word 2 is empty"),
        (json!({"tokens": ["a"], "ner_tags": [2]}), "--tag-names gives 2"),
        (json!({"tokens": ["a"], "tags": ["NOUN"]}), "not an entity tag"),
        (json!({"text": "😀 Ada sings", "label": [region]}), "must count characters"),
        (
            json!({"data": {"text": "Hi Ada"}, "annotations": [{"result": [{"value": region}]}, {"result": []}]}),
            "ground truth",
        ),
        (json!(["Ada", "sings"]), "nor a pair"),
    ] {
        is_rejected("a.jsonl", record.to_string(), "--tag-names O,B-PER", &[words]);
    }
}

/// `Ada sings` with these tags, beside a column that is not text.
fn parquet(tags: [i64; 2], names: &[&str]) -> Vec<u8> {
    let mut tokens = ListBuilder::new(StringBuilder::new());
    tokens.append_value([Some("Ada"), Some("sings")]);
    let columns: [(_, ArrayRef); 3] = [
        ("image", Arc::new(BinaryArray::from_vec(vec![b"\xff"]))),
        ("ner_tags", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some(tags.map(Some))]))),
        ("tokens", Arc::new(tokens.finish())),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    if !names.is_empty() {
        let tags = json!({"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": names}});
        let metadata = json!({"info": {"features": {"ner_tags": tags}}}).to_string();
        writer.append_key_value_metadata(KeyValue::new("huggingface".into(), metadata));
    }
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn each_parquet_file_names_its_own_tags() {
    let site = Site::with("in/a.parquet", parquet([1, 0], &["O", "B-PER"]));
    site.write("in/b.parquet", parquet([0, 1], &["B-PER", "O"]));
    site.write("in/c.parquet", parquet([-1, -1], &["O"]));
    for flags in ["", "--resume"] {
        let dataset = site.compile(&format!("in --preset ner --buckets none {flags}"));
        assert_eq!(sentences(&site, &dataset), [ADA, ADA, "Ada/- sings/-"]);
        assert_eq!(dataset.manifest["warnings"], json!([]));
    }
    is_rejected("a.parquet", parquet([2, 0], &["O", "B-PER"]), "", &["2 names"]);
}

#[test]
fn numbers_without_names_are_kept_with_advice_that_works() {
    let site = Site::with("a.parquet", parquet([1, 0], &[]));
    let dataset = site.compile("a.parquet --preset ner");
    assert_eq!(sentences(&site, &dataset), ["Ada/U-#1 sings/O"]);
    assert_holds(&dataset.warnings(), &["--tag-names O,B-PER"]);
    assert_eq!(read("a.parquet", parquet([1, 0], &[]), "--tag-names O,B-PER"), [ADA]);
}

/// Small files in the shape of published ones.
#[test]
fn the_cases_give_their_entities() {
    let google = "Google/B-ORG 's/L-ORG office/O ./O";
    let barack = format!("Barack/B-PERSON Obama/I-PERSON 's/L-PERSON dog/O likes/O {google}");
    for (case, flags, expected) in [
        ("conll-numbered-3col/a.tsv", "", &[ADA, "In/O Oslo/U-LOC"][..]),
        ("conllu-entity-on-range/a.conllu", "", &[&barack, &format!("I/O like/O {google}")]),
        ("conll-id-comments/a.conll", "", &["ada/U-PER sings/O", "in/O oslo/U-LOC"]),
        ("conll-bmes/a.bmes", "", &["王/B-NAME 小/I-NAME 明/L-NAME 唱/O"]),
        ("ner-hf-tokens/a.jsonl", "", &[ADA]),
        ("ner-label-studio-min/a.json", "", &[ADA]),
        ("ner-spacy-pairs/a.json", "", &[ADA]),
        ("pq-ner/a.parquet", "--tag-names O,B-PER", &[ADA]),
    ] {
        assert_eq!(read(case, read_case(case), flags), expected, "{case}");
    }
    is_rejected("a.conll", read_case("conll-empty-word/a.conll"), "", &["line 2", "empty word"]);
}

fn read_case(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
