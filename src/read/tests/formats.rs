use std::fs;
use std::io::Write;

use super::{Cell, Input, Role, Wanted, file};
use crate::read::expand;
use crate::recipe::{InputFormat, ReadOptions};
use crate::storage::test_files::{gzip, zstd};

#[test]
fn every_member_of_a_compressed_file_is_read_and_none_may_be_cut() {
    for pack in [gzip, zstd] {
        let members = [pack(b"1,a\n0,"), pack(b"b\n")].concat();
        assert_eq!(file("a.csv.gz").rows(&members), ["1|a", "0|b"]);
        for cut in 1..10 {
            file("a.csv.gz").fails(&members[..members.len() - cut], &["cut short"]);
        }
        let large = pack(format!("1,{}\n", "x".repeat(999)).repeat(3000).as_bytes());
        file("a.csv.gz").fails(&large[..large.len() - 4], &["cut short"]);
    }
}

#[test]
fn encodings_are_decoded_strictly() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        "\u{feff}1\tcafé\r\n".encode_utf16().flat_map(bytes).collect()
    };
    assert_eq!(file("a.txt").rows(utf16(u16::to_le_bytes)), ["1|café"]);
    assert_eq!(file("a.txt").rows(gzip(&utf16(u16::to_be_bytes))), ["1|café"]);
    file("a.txt").fails(utf16(u16::to_le_bytes)[2..].repeat(3), &["--encoding utf-16le"]);
    let encoded = |encoding| file("a.csv").with(|o| o.encoding = Some(encoding));
    assert_eq!(encoded(encoding_rs::WINDOWS_1252).rows(b"1,caf\xe9\n"), ["1|café"]);
    encoded(encoding_rs::SHIFT_JIS).fails(b"1,a\n0,\x81\x20\n", &["line 2", "--encoding"]);
    let late = [format!("1,{}\n", "x".repeat(999)).repeat(1500).as_bytes(), b"0,\x81\x20\n"].concat();
    encoded(encoding_rs::SHIFT_JIS).fails(late, &["line 1501", "--encoding"]);
}

#[test]
fn binary_files_are_refused_with_the_supported_formats() {
    let mut noise = vec![0; 4000];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    for bytes in [&b"PK\x03\x04sheet"[..], b"\xd0\xcf\x11\xe0", b"%PDF-1.7", &noise, &gzip(&noise)] {
        file("a.csv").fails(bytes, &["CSV, TSV, JSON Lines"]);
    }
}

#[test]
fn json_layouts_agree() {
    let objects =
        [r#"{"label": 1, "text": "a\n\u00e9 ]}, \\"}"#, r#"{"x": [{}], "Text": "b", "label": [2, "c"]}"#];
    let expected = ["1|a\né ]}, \\", "<json>[2, \"c\"]|b"];
    for name in ["a.json", "a.jsonl", "a"] {
        let job = file(name).columns("label", "text");
        assert_eq!(job.rows(objects.join("\r\n\n")), expected);
        assert_eq!(job.rows(format!("[{}]", objects.join(","))), expected);
        let rows = job.read(format!("\u{feff}\n[\n {}\n]\n\n", objects.join(",\r\n "))).unwrap().0;
        assert_eq!((rows[0].line, rows[1].line), (3, 4));
        assert_eq!(file(name).rows(objects.join("\n")), expected);
    }
}

#[test]
fn json_keys_may_be_nested_null_or_missing() {
    let lines =
        "{\"m\":{\"y\":true},\"a.b\":\"x\"}\n{\"m\":null,\"a\":{\"b\":1.50}}\n{\"\\u006d\":{\"y\":null}}";
    assert_eq!(file("a.jsonl").columns("m.y", "a.b").rows(lines), ["true|x", "<null>|1.50", "<null>|<null>"]);
    file("a.jsonl").columns("m.z", "a.b").fails(lines, &["no column \"m.z\"", "\"m.y\""]);
    assert_eq!(file("a.jsonl").rows(r#"{"text":"a","cats":{"A":1.0}}"#), [r#"<json>{"A":1.0}|a"#]);
}

#[test]
fn pythons_nan_is_a_null() {
    let object =
        r#"{"x": NaN, "label": [1, -Infinity ], "title": "\n", "text": "NaN, NaN", "body": Infinity}"#;
    for json in [object.to_owned(), format!("[{object}]")] {
        assert_eq!(file("a").rows(json), ["<json>[1, null]|\n|NaN, NaN|<null>"]);
    }
}

#[test]
fn an_optional_key_counts_wherever_it_first_appears() {
    let mut data = tempfile::NamedTempFile::new().unwrap();
    write!(data, "{}{{\"label\":1}}", "{\"text\":\"a\"}\n".repeat(1500)).unwrap();
    let path = data.path().to_str().unwrap();
    let mut input = Input::open(path, path, &ReadOptions::default(), &Default::default()).unwrap();
    assert!(input.has_column("TEXT") && !input.has_column("label"));
    input.select(&[Wanted { column: "label".into(), required: false, role: Role::Label }]).unwrap();
    let mut absent = Vec::new();
    input.sample(2000, |record| absent.push(record.cell(0) == Cell::Absent)).unwrap();
    assert_eq!(absent.iter().position(|absent| !absent), Some(1500));
}

#[test]
fn an_optional_label_within_a_list_is_absent_if_it_is_blank() {
    let mut data = tempfile::NamedTempFile::new().unwrap();
    write!(data, "{{\"tags\":[]}}\n{{\"tags\":[\" \"]}}\n").unwrap();
    let path = data.path().to_str().unwrap();
    let mut input = Input::open(path, path, &ReadOptions::default(), &Default::default()).unwrap();
    input.select(&[Wanted { column: "tags.0".into(), required: false, role: Role::Label }]).unwrap();
    let mut absent = Vec::new();
    input.sample(2, |record| absent.push(record.cell(0) == Cell::Absent)).unwrap();
    assert_eq!(absent, [true, true]);
}

#[test]
fn damaged_json_is_reported() {
    let (lines, array) = (file("a.jsonl"), file("a.json"));
    lines.rejects("{\"text\":\"a\"}\n{\"text\":\"b\n{\"text\":\"c\"}", 2, "invalid JSON");
    lines.rejects("{\"text\":\"a\"}\n7\n", 2, "not a JSON object");
    lines.rejects("{\"text\":\"\\ud800\"}", 1, "invalid JSON");
    let nested = |depth: usize| {
        format!("{{\"text\":\"a\",\"x\":{}{}}}\n", "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    lines.rejects(nested(128) + &nested(129), 2, "128");
    lines.rejects(nested(2) + &nested(100_000), 2, "128");
    array.rejects("[{\"text\":\"a\"},\nnull]", 2, "not a JSON object");
    array.fails("[{\"text\":\"a\"},\n{\"text\":\"b\"}", &["line 2", "never closed"]);
    array.fails("[{\"text\":\"a\"},", &["never closed"]);
    array.fails("[{\"text\":\"a\"}\n{\"text\":\"b\"}]", &["line 1", "invalid JSON"]);
    array.fails("[{\"text\":\"a\"}]\n[{\"text\":\"b\"}]", &["line 2", "more follows"]);
    array.fails("{\n\"data\": [\n{\"text\":\"a\"}\n]}", &["--records data"]);
    array.fails("[ ]", &["empty"]);
}

#[test]
fn plain_text_is_a_record_a_line() {
    assert_eq!(
        file("a.txt").rows("text\n\"Well, yes\n\nSo, no\r\n"),
        ["text", "\"Well, yes", "<blank>", "So, no"]
    );
    assert_eq!(file("a.txt").rows("Read the\nreview, and then\ndecide\n").len(), 3);
    assert_eq!(file("a").rows("Well, yes\nSo, no\n"), ["Well, yes", "So, no"]);
    assert_eq!(file("a.csv").with(|o| o.format = Some(InputFormat::Text)).rows("1,a\n"), ["1,a"]);
}

#[test]
fn fasttext_labels_are_words_with_the_prefix() {
    let rows =
        file("a.txt").rows("__label__a one, two\n__label__a\t__label__b x__label__y\nso __label__c on\nnone");
    assert_eq!(rows, ["a|one, two", "<json>[\"a\",\"b\"]|x__label__y", "c|so on", "<null>|none"]);
}

#[test]
fn folders_and_globs_expand_in_sorted_order() {
    let folder = tempfile::Builder::new().prefix("data").tempdir().unwrap();
    let root = &*crate::storage::fs::with_slashes(folder.path().to_str().unwrap());
    for name in ["b.csv", "a/z.csv", "a/_SUCCESS", ".git/x.csv", "README.md", "c[1].csv", "none/.keep"] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    let found =
        |pattern: &str| expand(&format!("{root}/{pattern}")).map(|files| files.join(" ").replace(root, ""));
    for pattern in ["", "*", "**/*.csv"] {
        assert_eq!(found(pattern).unwrap(), "/a/z.csv /b.csv /c[1].csv");
    }
    assert_eq!(found("c[1].csv").unwrap(), "/c[1].csv");
    assert_eq!(found(".git/*").unwrap(), "/.git/x.csv");
    for (pattern, cause) in [("*.tsv", "no file matches"), ("none", "no input files"), ("x.csv", "x.csv")] {
        assert!(found(pattern).unwrap_err().to_string().contains(cause));
    }
    assert_eq!(expand("-").unwrap(), ["-"]);
}
