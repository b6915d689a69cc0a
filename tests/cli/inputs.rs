//! Files as people have them, from the file to the shards, and the ledger of what was not written.

use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::common::{Site, assert_holds};
use crate::decode::{WORDS, json_lines};

const CLEAN: &str = "label,text\n2,NA null\n0,None 007 é\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

#[test]
fn ordinary_files_give_the_rows_of_their_clean_twin() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (first, second) = (r#"{"label":2,"text":"NA null"}"#, r#"{"text":"None 007 \u00e9","label":"0"}"#);
    let texts = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r").trim_end().to_owned(),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("My export\n\n{}", CLEAN.replace(',', "|")),
        CLEAN.replace(',', "\t"),
        CLEAN.replace('\n', ",,\n") + ",,,\n",
        ", Text ,LABEL\n0,NA null,2.0\n\n1,None 007 é, 0 \n".into(),
        format!("{first}\n{second}\n"),
        format!("[\n{first},\n{second}]"),
        "__label__2 NA null\n__label__0 None 007 é\n".into(),
    ];
    let members = [gzip(&CLEAN[..15]), gzip(&CLEAN[15..])].concat();
    let packed = [utf16, members, zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()];
    for file in texts.map(String::into_bytes).into_iter().chain(packed) {
        let out = Site::with("input", &file).compile(&format!("input {WORDS}"));
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(out.texts("train"), ["NA|null", "None|007|é"], "{shown}");
        assert_eq!(out.column("train", "label"), json!([2, 0]), "{shown}");
        assert_eq!(out.column("train", "row"), json!([0, 1]), "{shown}");
    }
}

#[test]
fn odd_characters_and_quotes_stay_in_their_row() {
    let read = |name, file: &[u8], flags| {
        Site::with(name, file).compile(&format!("{name} {WORDS} {flags}")).texts("train")
    };
    assert_eq!(
        read("a.csv", "1,a\0b\u{85}c\u{2028}d\n1,a 5\" disk".as_bytes(), ""),
        ["a|b|c|d", "a|5\"|disk"]
    );
    assert_eq!(read("a.tsv", b"1\t\"open\n0\tnext\n1\ta \"b\" c\n", ""), ["\"open", "next", "a|\"b\"|c"]);
    assert_eq!(read("a.csv", b"1,caf\xe9\n", "--encoding windows-1252"), ["café"]);
    let out = Site::with("a.csv", "label,text,,\n1,a, b,\n").compile(&format!("a.csv {WORDS}"));
    assert_eq!(out.texts("train"), ["a,|b"]);
    assert_holds(&out.warnings(), &["1 row", "unnamed columns"]);
}

#[test]
fn broken_files_fail_whatever_the_limit_on_rejects() {
    let packed = gzip(CLEAN);
    for (file, flags, words) in [
        (&b"1,\"open\n0,\"next\"\n"[..], "", ["a.csv, line 1", "quote"]),
        (&packed[..packed.len() - 3], "", ["a.csv", "cut short"]),
        (b"", "", ["a.csv", "empty"]),
        (b"label,text\n", "", ["a.csv", "only a header"]),
        (CLEAN.as_bytes(), "--text txet", ["no column \"txet\"", "1 \"label\", 2 \"text\""]),
        (CLEAN.as_bytes(), "test=*.tsv", ["*.tsv", "match"]),
        (b"PK\x03\x04\x14\0\x06\0", "", ["a.csv", "Parquet"]),
        (b"label,text\n1,<br>\n", "", ["no row to write", "1 were skipped"]),
    ] {
        Site::with("a.csv", file).refuses(&format!("a.csv {WORDS} --max-rejects 100% {flags}"), 1, &words);
    }
}

#[test]
fn files_are_read_in_sorted_order_and_matched_by_name() {
    let site = Site::with("in/b.csv", "text,label\nb,1\n");
    site.write("in/a.jsonl", "{\"label\": 0, \"text\": \"a\"}\n");
    for path in ["in", "in/*"] {
        let out = site.compile(&format!("{path} {WORDS}"));
        assert_eq!(
            (out.texts("train"), out.column("train", "label")),
            (vec!["a".into(), "b".into()], json!([0, 1]))
        );
        assert_eq!(out.column("train", "source"), json!([0, 1]));
    }
}

#[test]
fn positions_guessed_from_one_file_must_suit_the_others() {
    let site = Site::with("a.csv", "1,a\n0,b\n");
    for other in ["1,title,body\n0,title,body\n", "id,text\n7,a\n", "label,id,text\n1,x7,a\n"] {
        site.write("b.csv", other);
        for path in ["b.csv", "test=b.csv"] {
            site.refuses(&format!("a.csv {path} {WORDS}"), 1, &["b.csv", "--text", "--label"]);
        }
        site.compile(&format!("a.csv b.csv {WORDS} --label 1 --text 2"));
    }
    site.write("b.csv", "label,text\n1,c\n");
    assert_eq!(site.compile(&format!("a.csv b.csv {WORDS}")).texts("train"), ["a", "b", "c"]);
}

#[test]
fn each_row_that_is_not_written_is_listed() {
    let site = Site::with("a.csv", b"label,text\n1,\"a\nb\"\n\n,\n0,<br>\n1,c,d\n,e\n1,caf\xe9\n0,f\n1,g\n");
    let out = site.compile(&format!("a.csv {WORDS} --max-rejects 3"));
    assert_eq!((out.ledger("train"), out.column("train", "row")), ([8, 3, 2, 3, 0], json!([0, 6, 7])));
    let listed = out.rejects();
    let brief: Vec<_> =
        listed.iter().map(|it| json!([it["line"], it["row"], it["outcome"], it["raw"]])).collect();
    let expected = json!([
        [5, 1, "skipped", ","],
        [6, 2, "skipped", "0,<br>"],
        [7, 3, "rejected", "1,c,d"],
        [8, 4, "rejected", ",e"],
        [9, 5, "rejected", "1,caf\u{fffd}"]
    ]);
    assert_eq!(json!(brief), expected);

    site.compile(&format!("a.csv {WORDS} --max-rejects 37.5%"));
    for limit in ["", "--max-rejects 2", "--max-rejects 37%"] {
        let words = ["a.csv, line 7", "line 8", "line 9", "--encoding", "--max-rejects"];
        site.refuses(&format!("a.csv {WORDS} {limit} --rejects list.jsonl"), 1, &words);
        assert_eq!(json_lines(&std::fs::read_to_string(site.path("list.jsonl")).unwrap()), listed);
    }
    site.refuses("a.csv --rejects a.csv", 2, &["--rejects"]);
}

#[test]
fn a_failed_run_prints_twenty_rejects() {
    let site = Site::with("a.csv", format!("label,text\n1,a\n{}", ",b\n".repeat(50)));
    let run = site.run(&format!("compile a.csv {WORDS} --out out"));
    assert_eq!((run.status, run.stderr.matches("a.csv, line").count()), (Some(1), 20));
}

/// Work that grows with the square of the length would take hours on any of these.
#[test]
fn huge_words_compile() {
    for (text, tokens) in
        [("x".repeat(10_000_000), 1), ("<".repeat(1_000_000), 1_000_000), ("&".repeat(1_000_000), 1_000_000)]
    {
        let out = Site::with("a.csv", format!("1,{text}\n")).compile("a.csv --ngrams 1 --buckets none");
        assert_eq!(out.manifest["splits"]["train"]["buckets"][0]["ids"], tokens + 2);
    }
}

#[test]
fn limits_are_refused_by_name() {
    let site = Site::with("a.csv", format!("1,{}\n", "x".repeat(2000)));
    site.refuses(&format!("a.csv {WORDS} --max-record-size 1KiB"), 1, &["line 1", "--max-record-size"]);
    site.refuses("a.csv --hash 2147483648", 2, &["--hash", "int32"]);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    site.write("a.jsonl", format!("{{\"text\": \"a\"}}\n{{\"text\": \"b\", \"more\": {deep}}}\n"));
    site.refuses(&format!("a.jsonl {WORDS}"), 1, &["line 2", "128"]);
}

#[test]
#[ignore = "needs SHARDWRIGHT_DATA"]
fn real_files_as_saved_give_their_rows() {
    let data = std::env::var_os("SHARDWRIGHT_DATA").unwrap();
    for (name, flags, rows, start, label) in [
        ("ag_news_with_header.csv", "", 7600, "Fears|for|T|N", json!(3)),
        ("dbpedia_sample_excel.csv", "", 641, "TY|KU|TY|KU", json!(1)),
        ("sms_spam_latin1.csv", "--text v2 --label v1 --encoding latin1", 5572, "Go|until", json!(0)),
        ("banking77_train.csv", "", 10_003, "I|am|still", json!(0)),
        ("banking77_test.csv", "", 3080, "How|do|I", json!(0)),
        ("glue_mrpc_dev.tsv", "--text 4 --pair 5 --label Quality", 408, "He|said|the", json!(1)),
        ("goemotions_multilabel.tsv", "--text 1 --label 2 --label-kind multi", 5426, "Is|this", json!([27])),
        ("github_issues_cats.jsonl", "", 500, "Node.js:|Produce", json!([1])),
        ("zh_waimai.csv", "", 11_987, "很快，好吃", json!(1)),
    ] {
        let site = Site::with(name, std::fs::read(Path::new(&data).join("as_saved").join(name)).unwrap());
        let out = site.compile(&format!("{name} {WORDS} --max-tokens 4 {flags}"));
        let labels = out.column("train", "label");
        assert_eq!((labels.as_array().unwrap().len(), &labels[0]), (rows, &label), "{name}");
        assert!(out.texts("train")[0].starts_with(start), "{name}");
    }
}

#[test]
fn a_parquet_page_must_match_its_checksum() {
    let site = Site::with("a.csv", CLEAN);
    let dataset = site.compile(&format!("a.csv {WORDS} --keep text"));
    let shard = dataset.manifest["shards"][0]["path"].as_str().unwrap();
    let mut bytes = std::fs::read(dataset.path.join(shard)).unwrap();
    site.write("whole.parquet", &bytes);
    site.compile("whole.parquet --text text --no-label");
    let letter = bytes.windows(4).position(|word| word == b"None").unwrap();
    bytes[letter] = b'G';
    site.write("damaged.parquet", bytes);
    site.refuses("damaged.parquet --text text --no-label", 1, &["damaged.parquet", "CRC"]);
}
