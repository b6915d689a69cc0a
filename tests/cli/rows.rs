//! Rows worked out by hand: tags, n-grams, pairs, kept columns, holdouts, buckets and `encode`.

use serde_json::json;

use crate::common::{Site, assert_holds, read_parquet};
use crate::decode::{WORDS, json_lines};

#[test]
fn a_default_row_is_tagged_tokens_then_bigrams() {
    let site = Site::with("a.csv", "Class Index,Title,Description\n3,Hi,Go<br>on. Hi\n");
    site.write("b.csv", "class index,description,title\n1,new,Hi\n");
    let out = site.compile("a.csv test=b.csv");
    assert_eq!(
        out.vocabulary("input_ids"),
        "<PAD>|<UNK>|<p>|Hi|</s>|Go|on|.|</p>|<p> Hi|Hi </s>|</s> Go|Go on|on .|. </s>|</s> Hi|Hi </p>"
    );
    let ids = [2, 3, 4, 5, 6, 7, 4, 3, 8, 9, 10, 11, 12, 13, 14, 15, 16, 0, 0, 0, 0, 0, 0, 0];
    let row = json!({"input_ids": ids, "length": 17, "label": 3, "source": 0, "row": 0, "bucket": 24});
    assert_eq!(out.rows("train"), [row]);
    let ids = [2, 3, 4, 1, 8, 9, 10, 1, 1, 0, 0, 0, 0, 0, 0, 0];
    let row = json!({"input_ids": ids, "length": 9, "label": 1, "source": 1, "row": 0, "bucket": 16});
    assert_eq!(out.rows("test"), [row]);

    let files: Vec<_> = out.files().into_keys().collect();
    let expected = [
        "README.md",
        "_meta/manifest.json",
        "_meta/rejects.jsonl",
        "_meta/vocab/input_ids.parquet",
        "data/_SUCCESS",
        "data/split=test/bucket=16/test-00000.parquet",
        "data/split=train/bucket=24/train-00000.parquet",
    ];
    assert_eq!(files, expected.map(std::path::PathBuf::from));
    let entries = read_parquet(&out.path.join(expected[3]));
    assert_eq!(
        entries[4],
        json!({"id": 4, "token": "</s>", "count": 2, "special": 1, "prefix": -1, "last": -1})
    );
    assert_eq!(
        entries[12],
        json!({"id": 12, "token": "Go on", "count": 1, "special": 0, "prefix": 5, "last": 6})
    );
}

#[test]
fn default_cleaning_keeps_what_only_looks_like_markup() {
    let text =
        "a < b and c > d\nx<3 vector<char> <name@example.org>\n&lt;IBM> &lt;U>\n&lt;b&gt;one<br>two&amp;\n";
    let expected = ["a|<|b|and|c|>|d", "x<3|vector<char>|<name@example.org>", "<IBM>|<U>", "one|two&"];
    assert_eq!(Site::with("a.txt", text).compile(&format!("a.txt {WORDS}")).texts("train"), expected);
}

#[test]
fn character_ngrams_run_across_words() {
    let site = Site::with("a.txt", "Ab é\n");
    let out = site.compile(&format!("a.txt {WORDS} --tokenizer chars --ngrams 3 --lowercase"));
    assert_eq!(out.texts("train"), ["a|b|é|a b|b é|a b é"]);
}

#[test]
fn a_pair_is_a_second_unpadded_field_and_kept_columns_are_as_read() {
    let site = Site::with("a.csv", "id,label,one,two\n007,1,a b,b c d\n<b>,0,,e\n");
    let out = site.compile(&format!("a.csv {WORDS} --text one --pair two --keep id,label --buckets 4"));
    assert_eq!(out.column("train", "input_ids"), json!([[2, 3, 0, 0], [0, 0, 0, 0]]));
    assert_eq!(out.column("train", "pair_ids"), json!([[3, 4, 5], [6]]));
    assert_eq!(out.column("train", "id"), json!(["007", "<b>"]));
    assert_eq!(out.column("train", "label_text"), json!(["1", "0"]));
}

#[test]
fn a_holdout_follows_the_documented_hash() {
    let text = |row: usize| format!("t{}\nw{}", row % 70, row % 70);
    let rows: String = (0..140).map(|row| text(row).replace('\n', ",") + "\n").collect();
    let site = Site::with("a.csv", format!("title,text\n{rows}"));
    let arguments = format!("{WORDS} --holdout val=20%,dev=10%");
    let out = site.compile(&format!("a.csv {arguments}"));
    let share = |row| f64::from(murmur3::murmur3_32(&mut text(row).as_bytes(), 0).unwrap()) / 2f64.powi(32);
    for (split, range) in [("dev", 0.0..0.1), ("val", 0.1..0.3), ("train", 0.3..1.0)] {
        let rows: Vec<_> = (0..140).filter(|row| range.contains(&share(*row))).collect();
        assert_eq!(out.column(split, "row"), json!(rows));
        assert_eq!(out.ledger(split), [rows.len() as u64, rows.len() as u64, 0, 0, 0]);
    }
    assert!(out.texts("val").iter().all(|text| text == "<UNK>|<UNK>"));

    site.feed(&format!("compile - {arguments} --out piped"), format!("title,text\n{rows}")).succeeds();
    assert_eq!(site.open("piped").rows("val"), out.rows("val"));
}

#[test]
fn each_overflow_mode_accounts_for_the_long_row() {
    let site = Site::with("a.txt", "a b c d e\nf\n");
    let flags = "a.txt --tokenizer whitespace --buckets 8 --pad none --overflow";
    let short = "<p>|f|</p>|<p> f|f </p>";
    let first = "<p>|a|b|</p>|<p> a|a b|b </p>";

    let out = site.compile(&format!("{flags} truncate"));
    assert_eq!(
        (out.texts("train"), out.ledger("train")),
        (vec![first.into(), short.into()], [2, 2, 0, 0, 1])
    );
    assert_eq!(out.dataset().token_to_id("input_ids", "c").unwrap(), None);

    let out = site.compile(&format!("{flags} split"));
    assert_eq!(
        out.texts("train"),
        [first, "<p>|c|d|</p>|<p> c|c d|d </p>", "<p>|e|</p>|<p> e|e </p>", short]
    );
    assert_eq!((out.column("train", "part"), out.ledger("train")), (json!([0, 1, 2, 0]), [2, 2, 0, 0, 0]));
    out.dataset().verify().unwrap();

    let out = site.compile(&format!("{flags} skip"));
    assert_eq!(out.column("train", "input_ids"), json!([[2, 3, 4, 5, 6]]));
    assert_eq!(out.ledger("train"), [2, 1, 1, 0, 0]);
    assert_holds(&out.warnings(), &["1 row", "longer than the last bucket"]);

    site.refuses(&format!("{flags} reject"), 1, &["a.txt, line 1", "13 ids", "--overflow"]);
    assert_eq!(site.compile(&format!("{flags} reject --max-rejects 1")).ledger("train"), [2, 1, 0, 1, 0]);
    site.refuses("a.txt --buckets 4", 1, &["too few for one token", "--buckets"]);
}

#[test]
fn rows_are_padded_to_their_bucket() {
    let site = Site::with("a.txt", "a\na b c\na b c d e f\na\n");
    for (flags, first, buckets) in [
        ("--buckets 6,2", json!([2, 0]), [2, 6, 6, 2]),
        ("--buckets 2,6 --pad left --pad-id -1", json!([-1, 2]), [2, 6, 6, 2]),
        ("--buckets 2,6 --pad none", json!([2]), [2, 6, 6, 2]),
        ("--buckets none", json!([2]), [0; 4]),
        ("--buckets auto:2", json!([2]), [1, 6, 6, 1]),
        // The mean is 2.75 and the deviation 2.05.
        ("--buckets mean+std", json!([2, 0, 0, 0]), [4; 4]),
        ("--buckets auto:1 --max-tokens 2", json!([2, 0]), [2; 4]),
    ] {
        let out = site.compile(&format!("a.txt {WORDS} {flags}"));
        assert_eq!(out.column("train", "input_ids")[0], first, "{flags}");
        assert_eq!(out.column("train", "bucket"), json!(buckets), "{flags}");
    }
}

#[test]
fn encode_gives_the_ids_in_the_shards_from_the_folder_alone() {
    let record = |title, text| json!({"title": title, "text": text, "other": "Too."}).to_string() + "\n";
    let records = record("Café &amp; tea", "It's <b>good</b>. So good!") + &record("New", "It's tea");
    for flags in ["", "--hash 50 --ngrams 3", "--lowercase --min-count 2 --buckets 16", "--pair other"] {
        let site = Site::with("a.jsonl", &records);
        let rows = site.compile(&format!("a.jsonl --pad none {flags}")).rows("train");
        std::fs::remove_file(site.path("a.jsonl")).unwrap();
        std::fs::rename(site.path("out0"), site.path("moved")).unwrap();
        let encoded = json_lines(&site.feed("encode moved --jsonl", records.clone()).succeeds().stdout);
        assert_eq!(encoded.len(), 2);
        for (encoded, row) in encoded.iter().zip(rows) {
            assert_eq!([&encoded["input_ids"], &encoded["pair_ids"]], [&row["input_ids"], &row["pair_ids"]]);
        }
    }
}

#[test]
fn encode_answers_each_line_with_a_line() {
    let site = Site::with("a.txt", "a b\n");
    site.compile(&format!("a.txt {WORDS}"));
    let answers = site.feed("encode out0", "\u{feff}b x\r\n\na").succeeds().stdout;
    assert_eq!(answers, "{\"input_ids\": [3, 1]}\n{\"input_ids\": []}\n{\"input_ids\": [2]}\n");
    site.feed("encode out0", b"a\n\xe9\n").fails(1, &["line 2", "UTF-8"]);
    site.feed("encode out0 --jsonl", "{\"words\": \"a\"}").fails(1, &["line 1", "\"text\""]);
}

#[test]
fn encode_takes_the_key_text_only_for_a_sole_column() {
    let site = Site::with("a.csv", "title,review\nA,B\n");
    site.compile(&format!("a.csv {WORDS} --text title,review"));
    site.compile(&format!("a.csv {WORDS} --text review"));
    let record = r#"{"title": "A", "text": "B"}"#;
    site.feed("encode out0 --jsonl", record).fails(1, &["line 1", "\"review\""]);
    assert_eq!(site.feed("encode out1 --jsonl", record).succeeds().stdout, "{\"input_ids\": [2]}\n");
}

#[test]
fn encode_reads_json_as_compile_does() {
    let records = r#"{"a": 1.50, "b": {"c": 1e3}}
{"a": NaN, "b": {"c": "x\u00e9"}, "other": -Infinity}
{" A ": 123456789012345678901234567890, "B": {"C": true}}
{"a": "exact", "A": "folded", "b.c": 1e999}
"#;
    let site = Site::with("a.jsonl", records);
    let stored =
        site.compile(&format!("a.jsonl {WORDS} --text a,b.c --pad none")).column("train", "input_ids");
    let encode = |input: &str| -> serde_json::Value {
        let lines = json_lines(&site.feed("encode out0 --jsonl", input).succeeds().stdout);
        lines.iter().map(|line| line["input_ids"].clone()).collect()
    };
    assert_eq!(encode(records), stored);
    assert_eq!(encode("[1.50, 1e3]\n[NaN, \"xé\"]"), json!([stored[0], stored[1]]));
}
