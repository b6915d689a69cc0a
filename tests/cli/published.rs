//! Corpora in the shapes that people publish. Each folder of `tests/data/cases` follows a public bug report or file.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds};
use crate::decode::WORDS;

/// The texts of most cases. Their labels alternate, from `pos` or 1.
pub const TEXTS: [&str; 6] = [
    "The|kettle|boils|fast.",
    "Lid|broke|in|a|week.",
    "Café|crème|tastes|fine.",
    "Handle|gets|hot.",
    "Quiet|and|quick.",
    "Leaks|at|the|base.",
];

/// A site that holds a copy of a case.
pub fn case(name: &str) -> Site {
    Site::copy_of(&format!("cases/{name}"))
}

/// The training labels as the file spelled them, joined by spaces.
pub fn label_names(out: &Compiled) -> String {
    let name = |id: &Value| {
        let name = out.manifest["classes"]["label"][id.as_u64().unwrap() as usize].as_str();
        name.map_or_else(|| id.to_string(), str::to_owned)
    };
    out.column("train", "label").as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn these_give_the_six_rows_without_a_warning() {
    let (names, numbers) = ("pos neg pos neg pos neg", "1 0 1 0 1 0");
    for (name, arguments, labels) in [
        ("csv-comment-names-cols", "a.csv", names),
        ("csv-commented-header", "a.csv", numbers),
        ("csv-comments-between", "a.csv --comment #", names),
        ("csv-double-colon", "a.dat --delimiter ::", numbers),
        ("csv-r-rownames", "a.tsv", names),
        ("json-data-wrapper", "a.json --records data", names),
        ("json-data-wrapper-pretty", "a.json --records data", names),
        ("json-pretty-stream", "a.json", names),
        ("json-wrapper-with-description", "a.json --records examples", names),
        ("pq-hf-save-to-disk", "ds", "positive negative positive negative positive negative"),
        ("pq-spark-empty-part", "out", names),
        ("spark-csv-empty-part", "out", names),
        ("txt-label-space", "a.txt --input-format label-text", numbers),
    ] {
        let site = case(name);
        site.run(&format!("compile {arguments} {WORDS} --strict --out compiled")).succeeds();
        let out = site.open("compiled");
        assert_eq!(out.texts("train"), TEXTS, "{name}");
        assert_eq!(label_names(&out), labels, "{name}");
    }
}

#[test]
fn row_names_survive_a_spreadsheet() {
    let site = case("csv-r-rownames");
    let table = fs::read_to_string(site.path("a.tsv")).unwrap();
    for saved in [table.replace('\n', "\t\n"), format!("{table}\t\t\n\t\t\n")] {
        site.write("b.tsv", saved);
        assert_eq!(site.compile(&format!("b.tsv {WORDS} --strict")).texts("train"), TEXTS);
    }
}

#[test]
fn these_stop_and_say_why() {
    for (name, arguments, words) in [
        ("csv-comments-between", "a.csv", &["line 5", "--comment '#'"][..]),
        ("csv-spark-escape", "a.csv", &["line 3", r"--escape '\'"]),
        ("json-data-wrapper", "a.json", &["--records data"]),
        ("json-data-wrapper-pretty", "a.json", &["--records data"]),
        ("json-pandas-columns", "a.json", &["orient=\"records\""]),
        ("json-wrapper-with-description", "a.json", &["--records examples"]),
        (
            "jsonl-lone-surrogate",
            "a.jsonl",
            &["1 of 4 rows", "line 3", r"\ud83d is half of a surrogate pair"],
        ),
        ("pq-delta-table", "t", &["Delta"]),
        ("pq-delta-table", "t/*.parquet", &["Delta"]),
    ] {
        case(name).refuses(&format!("{arguments} {WORDS}"), 1, words);
    }
}

#[test]
fn these_warn_once_and_inspect_agrees() {
    for (name, arguments, words) in [
        ("folder-train-test", "d", "test=d/test.jsonl"),
        ("jsonl-label-null-test", "train.jsonl test=test.jsonl", "no label"),
        ("label-case", "a.csv", "--label-map Pos=pos"),
        ("spark-json-first-part-lacks-key", "out", "\"title\" is not read"),
        ("tsv-id-first", "a.tsv", "--label,"),
        ("tsv-one-open-quote", "a.tsv", "line 4 has a malformed"),
    ] {
        let site = case(name);
        let told = site.run(&format!("compile {arguments} {WORDS} --out compiled")).succeeds().stderr;
        let inspected = site.run("inspect compiled").succeeds().stdout;
        for text in [told, inspected.split_whitespace().collect::<Vec<_>>().join(" ")] {
            assert_eq!(text.matches(words).count(), 1, "{name}: {text}");
        }
    }
}

#[test]
fn quotes_and_escapes_are_undone() {
    let spark = ["It|says|\"steel\"|but|is|plastic", "Good,|cheap", "They|call|it|\"quiet\""];
    for (name, arguments, texts) in [
        ("csv-space-after-comma", "a.csv", vec![TEXTS[0], TEXTS[1], TEXTS[4]]),
        ("csv-spark-escape", r"a.csv --escape \", [&[TEXTS[0]], &spark[..], &[TEXTS[5]]].concat()),
        (
            "tsv-mysql-outfile",
            r"a.tsv --escape \",
            vec![TEXTS[0], "Lid|broke.|Never|again.", "cord|plug|both|loose", TEXTS[4]],
        ),
    ] {
        let out = case(name).compile(&format!("{arguments} {WORDS} --strict"));
        assert_eq!(out.texts("train"), texts, "{name}");
        assert_eq!(
            out.ledger("train")[2],
            u64::from(name.contains("mysql")),
            "the null is a row without text"
        );
    }
}

#[test]
fn a_list_of_strings_is_joined_as_several_columns_are() {
    let site = case("jsonl-list-text");
    site.write("b.csv", "title,body,label\nThe kettle boils fast.,\"Café crème is \"\"fine\"\".\",pos\nLid broke.,\"Line\nbreak.\",neg\n");
    let (list, columns) = (site.compile("a.jsonl --buckets none"), site.compile("b.csv --buckets none"));
    assert_eq!(list.rows("train"), columns.rows("train"));
    let encoded = site.feed("encode out0 --jsonl", fs::read(site.path("a.jsonl")).unwrap()).succeeds().stdout;
    let ids: Value = crate::decode::json_lines(&encoded).iter().map(|row| row["input_ids"].clone()).collect();
    assert_eq!(ids, list.column("train", "input_ids"));
}

#[test]
fn unlabelled_test_splits_get_missing_labels() {
    let out = case("pq-hf-classlabel").compile(&format!("train.parquet test=test.parquet {WORDS}"));
    assert_eq!(out.column("train", "label"), json!([1, 0, 1, 0, 1, 0]));
    assert_eq!(out.column("test", "label"), json!([-100, -100]));
    assert_eq!(out.manifest["classes"]["label"], json!(["negative", "positive"]));
    let out = case("jsonl-label-null-test").compile(&format!("train.jsonl test=test.jsonl {WORDS}"));
    assert_eq!(out.column("test", "label"), json!([-100, -100, -100]));
}

#[test]
fn stored_class_names_apply_whatever_the_flags_and_the_first_file() {
    let site = case("pq-hf-classlabel");
    let labels =
        |arguments: &str, split: &str| site.compile(&format!("{arguments} {WORDS}")).column(split, "label");
    assert_eq!(labels("test.parquet --label-base 1", "train"), json!([-100, -100]));
    assert_eq!(labels("test.parquet --label-kind float", "train"), json!([null, null]));
    assert_eq!(labels("train.parquet --classes positive,negative", "train"), json!([0, 1, 0, 1, 0, 1]));
    assert_eq!(labels("train.parquet --classes 1,0", "train"), json!([0, 1, 0, 1, 0, 1]));
    site.write("a.csv", "sentence,label\na,positive\nb,negative\n");
    for how in ["", "--resume"] {
        let out = site.compile(&format!("a.csv dev=train.parquet test=test.parquet {WORDS} {how}"));
        assert_eq!(out.manifest["classes"]["label"], json!(["positive", "negative"]));
        assert_eq!(out.column("dev", "label"), json!([0, 1, 0, 1, 0, 1]));
        assert_eq!(out.column("test", "label"), json!([-100, -100]));
    }
}

#[test]
fn the_kind_of_a_label_does_not_depend_on_the_first_file() {
    let (text, null) = (r#"{"text": "a"}"#, r#"{"text": "a", "label": null}"#);
    for (files, flags, labels) in [
        (
            [("d/label=__HIVE_DEFAULT_PARTITION__/a.json", text), ("d/label=x/a.json", text)],
            "--max-rejects 1",
            "x",
        ),
        ([("d/label=1/a.json", text), ("d/label=x/a.json", text)], "--strict", "1 x"),
        ([("d/1/a.txt", "a"), ("d/x/a.txt", "b")], "--input-format document --label _folder --strict", "1 x"),
        ([("d/a.json", null), ("d/b.json", r#"{"text": "b", "label": "x"}"#)], "--max-rejects 1", "x"),
    ] {
        let site = Site::new();
        files.iter().for_each(|(name, content)| site.write(name, content));
        assert_eq!(label_names(&site.compile(&format!("d {WORDS} {flags}"))), labels);
    }
}

#[test]
fn a_second_column_of_entity_tags_is_named() {
    let nested = "1\tAda\tB-PER\tO\n2\tsingt\tO\tO\n\n1\tBayern\tB-ORG\tB-LOC\n2\tM\tI-ORG\tO\n";
    let site = Site::with("a.tsv", nested);
    assert_holds(&site.compile("a.tsv --preset ner").warnings(), &["--tag-column 3", "--tag-column 4"]);
    let outer = site.compile("a.tsv --preset ner --tag-column 3 --strict");
    assert_holds(&outer.manifest["classes"]["ner"].to_string(), &["PER", "ORG"]);
    site.compile("a.tsv --preset ner --tag-column 4 --strict");
    site.write("chunks.conll", "EU NNP B-NP B-ORG\nrejects VBZ B-VP O\n");
    site.compile("chunks.conll --preset ner --strict");
}

#[test]
fn a_packed_file_beside_its_unpacked_copy_is_noticed() {
    let rows = b"text,label\na,x\n";
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(rows.len() as u64);
    tar.append_data(&mut header, "set/a.csv", &rows[..]).unwrap();
    for (name, packed) in [
        ("d/set.tar", tar.into_inner().unwrap()),
        ("d/set/a.csv.zst", zstd::encode_all(&rows[..], 1).unwrap()),
    ] {
        let site = Site::with(name, packed);
        site.write("d/b.csv", rows);
        site.compile(&format!("d {WORDS} --strict"));
        site.write("d/set/a.csv", rows);
        assert_holds(
            &site.compile(&format!("d {WORDS}")).warnings(),
            &["d/set/a.csv seems to be", name, "twice"],
        );
    }
}

#[test]
fn partition_folders_give_labels() {
    let out = case("pq-partition-label").compile(&format!("out {WORDS} --strict"));
    assert_eq!(out.texts("train"), [1, 3, 5, 0, 2, 4].map(|row| TEXTS[row]));
    assert_eq!(label_names(&out), "neg neg neg pos pos pos");
}

#[test]
fn empty_parts_are_counted_but_an_empty_split_is_refused() {
    let site = case("spark-csv-empty-part");
    assert_holds(
        &site.run(&format!("compile out {WORDS} --out compiled")).succeeds().stdout,
        &["1 file with no records"],
    );
    site.write("none/a.csv", "");
    site.write("none/b.csv", "text,label\n");
    site.refuses(&format!("none {WORDS}"), 1, &["none/a.csv", "empty", "train"]);
    site.refuses(&format!("out test=none {WORDS}"), 1, &["none/a.csv", "empty", "test"]);
    site.refuses(&format!("out test=- {WORDS}"), 1, &["empty"]);
}

#[test]
fn a_key_is_missing_only_if_every_part_lacks_it() {
    let site = case("spark-json-first-part-lacks-key");
    let out = site.compile(&format!("out {WORDS} --text title,body --strict"));
    assert_eq!(out.texts("train")[2..4], [TEXTS[5].to_owned(), format!("Kettle|{}", TEXTS[0])]);
    site.refuses(&format!("out {WORDS} --text titel,body"), 1, &["no column \"titel\""]);
    site.refuses(&format!("out {WORDS} --keep nothing"), 1, &["no column \"nothing\""]);
}

#[test]
fn tables_with_a_log_of_deletions_are_refused_by_name() {
    let parquet = fs::read(case("pq-delta-table").path("t/part-0.parquet")).unwrap();
    for (data, mark, name) in [
        ("t/day=1/a.parquet", "t/_delta_log/0.json", "Delta"),
        ("t/data/day=1/a.parquet", "t/metadata/v1.metadata.json", "Iceberg"),
        ("t/Xq/a.parquet", "t/_delta_log/0.json", "Delta"),
        ("t/data/0101/1100/day=1/a.parquet", "t/metadata/v1.metadata.json", "Iceberg"),
        ("t/a.parquet", "t/.hoodie/hoodie.properties", "Hudi"),
    ] {
        let site = Site::with(data, &parquet);
        site.write(mark, "{}");
        site.refuses("t", 1, &[name, "deleted"]);
        assert_eq!(site.compile(&format!("./{data} {WORDS}")).texts("train"), TEXTS[..3]);
    }
}

#[test]
fn a_file_is_a_document_and_its_path_is_data() {
    let site = Site::with("d/year=2020/neg/b.txt", "Lid, broke\r\n\r\n\"in a week\n");
    site.write("d/year=2020/neg/c.txt", "");
    site.write("d/year=2021/pos/a", "\u{feff}text,label\n1,2");
    let out = site.compile(&format!(
        "d --input-format document --label _folder --keep _file --feature year:int {WORDS} --strict"
    ));
    assert_eq!(out.texts("train"), ["Lid,|broke|\"in|a|week", "text,label|1,2"]);
    assert_eq!((label_names(&out), out.ledger("train")), ("neg pos".into(), [3, 2, 1, 0, 0]));
    assert_eq!(out.column("train", "_file"), json!(["d/year=2020/neg/b.txt", "d/year=2021/pos/a"]));
    assert_eq!(out.column("train", "year"), json!([2020, 2021]));
}

#[test]
fn many_small_files_give_the_same_dataset_however_they_are_run() {
    let site = Site::new();
    for file in 0..300 {
        let row = format!("{{\"text\": \"word{} and {file}\", \"note\": 1}}\n", file % 17);
        site.write(
            &format!("d/c{}/{file:03}.jsonl", file % 3),
            row.repeat(file % 4 + 60 * usize::from(file == 7)),
        );
    }
    for format in ["", "--input-format document"] {
        let job = format!("d --label _folder --keep _file {format} {WORDS}");
        let alone = site.compile(&format!("{job} --threads 1"));
        assert_eq!(alone.ledger("train")[1], if format.is_empty() { 510 } else { 225 });
        assert_eq!(site.compile(&format!("{job} --threads 5")).files(), alone.files());
        let tasks = site.compile(&format!("{job} --resume --task-size 2KiB"));
        assert_eq!(
            (tasks.rows("train"), &tasks.manifest["sources"]),
            (alone.rows("train"), &alone.manifest["sources"])
        );
    }
    site.write("d/c1/100.jsonl", "{\"text\": [1]}");
    site.write("d/c1/103.jsonl", b"\x1f\x8b\x08");
    site.refuses(&format!("d {WORDS} --threads 5 --max-rejects 1"), 1, &["d/c1/103.jsonl", "cut short"]);
}

#[test]
fn the_summary_lists_the_columns_that_were_not_used() {
    let site = Site::with("a.csv", ",id,text,label,stars\n0,x,a,pos,5\n");
    let summary = site.run(&format!("compile a.csv {WORDS} --out out")).succeeds().stdout;
    assert_holds(&summary, &["not used: \"id\", \"stars\"\n"]);
}

#[test]
fn doubts_are_told_before_the_rows_are_read() {
    let rows: String = (0..9000).map(|id| format!("{id},some words of a review\n")).collect();
    let site = Site::with("a.csv", format!("{rows}1,\"never closed\n"));
    site.write("v.txt", "eins 1 2\nzwei 3 4\n");
    let words = ["as ids do", "a.csv is also in train", "no word has a pretrained vector", "line 9001"];
    site.refuses(&format!("a.csv dev=./a.csv --vectors v.txt {WORDS}"), 1, &words);
}

#[test]
fn a_copy_of_a_file_in_another_split_is_noticed() {
    let site = Site::with("a.csv", "1,a\n0,b\n");
    site.write("b.csv", "1,a\n0,b\n");
    for path in ["a.csv", "b.csv"] {
        let out = site.compile(&format!("a.csv test={path} {WORDS}"));
        assert_eq!(out.warnings().matches(&format!("test: {path} is also in train")).count(), 1);
    }
}

#[test]
#[ignore = "needs SHARDWRIGHT_DATA"]
fn clean_files_get_no_warning() {
    let data = std::env::var_os("SHARDWRIGHT_DATA").unwrap();
    for name in [
        "corpora/ag_news_test.csv",
        "corpora/c4_sample.jsonl.gz",
        "corpora/yahoo_sample.csv",
        "corpora/yelp_polarity_sample.csv",
        "as_saved/banking77_test.csv",
        "as_saved/dbpedia_sample_excel.csv",
        "as_saved/github_issues_cats.jsonl",
        "as_saved/zh_waimai.csv",
    ] {
        Site::with(name, fs::read(Path::new(&data).join(name)).unwrap())
            .compile(&format!("{name} {WORDS} --strict"));
    }
}
