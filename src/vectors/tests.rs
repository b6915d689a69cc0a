use std::fs;
use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::download::test_server::{Reply, TestServer};
use crate::recipe::Missing;
use crate::storage::test_files::{bzip2, gzip, tar, xz, zip, zstd};

const PETS: &[u8] = b"cat 1 2\ndog 3 4\n";

fn saved(folder: &Path, bytes: &[u8]) -> String {
    let path = folder.join("vectors");
    fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

fn load_with(bytes: &[u8], options: &VectorOptions) -> Result<Vectors> {
    crate::testing::add_to_corpus("vectors", &[], &[bytes]);
    Vectors::load_with(&saved(tempfile::tempdir().unwrap().path(), bytes), options)
}

fn load(bytes: &[u8]) -> Result<Vectors> {
    load_with(bytes, &VectorOptions::default())
}

fn binary(rows: &[(String, Vec<f32>)], end: &[u8]) -> Vec<u8> {
    let mut bytes = format!("{} {}\n", rows.len(), rows[0].1.len()).into_bytes();
    for (token, values) in rows {
        bytes.extend(token.bytes().chain([b' ']).chain(values.iter().flat_map(|value| value.to_le_bytes())));
        bytes.extend(end);
    }
    bytes
}

/// The rows of `embeddings.npy` for a pad, another special and `tokens`, which occur 1, 2, ... times.
fn embed(spec: &VectorsSpec, tokens: &[&str]) -> (Vec<Vec<f32>>, Coverage) {
    let mut rows = EmbeddingRows::new(Some(0));
    rows.push(None, 0);
    rows.push(None, 9);
    tokens.iter().zip(1..).for_each(|(token, count)| rows.push(Some(token), count));
    let out = tempfile::NamedTempFile::new().unwrap();
    let file = VectorFile::locate(spec, &Monitor::unattended()).unwrap();
    let coverage = file.write_embeddings(&rows, out.path(), &Monitor::unattended()).unwrap();
    let bytes = fs::read(out.path()).unwrap();
    let values: Vec<_> = bytes[128..].as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
    (values.chunks(coverage.dimensions).map(<[f32]>::to_vec).collect(), coverage)
}

#[test]
fn every_container_gives_the_same_vectors() {
    let members = [("README.txt", &b"hello"[..]), ("in/pets.txt", PETS)];
    let forms = [
        "\u{feff}2 2\r\ncat 1 2 \r\n\r\ndog 3 4".into(),
        [gzip(&PETS[..5]), gzip(&PETS[5..])].concat(),
        zip(&members),
        zip(&[("pets.txt.gz", &gzip(PETS))]),
        tar(&members),
        gzip(&tar(&members)),
        bzip2(PETS),
        xz(PETS),
        zstd(PETS),
        xz(&tar(&members)),
        "cat\t1 2\n dog \t3 4\n".into(),
        "2\t2\ncat\t1\t2\ndog\t3\t4\t\n".into(),
    ];
    for bytes in forms {
        let vectors = load(&bytes).unwrap();
        assert_eq!(vectors.tokens().collect::<Vec<_>>(), ["cat", "dog"]);
        assert_eq!((vectors.vector("dog"), vectors.warnings()), (vec![3.0, 4.0], &[][..]));
    }
}

#[test]
fn one_of_several_members_must_be_named() {
    let folder = tempfile::tempdir().unwrap();
    let members = [("a.txt", &b"cat 9 9\n"[..]), ("in/b.txt", PETS)];
    for bytes in [zip(&members), gzip(&tar(&members))] {
        let path = saved(folder.path(), &bytes);
        let message = Vectors::load(&path).unwrap_err().to_string();
        assert!(message.contains(&format!("--vectors {path}/a.txt")), "{message}");
        assert_eq!(Vectors::load(&format!("{path}/b.txt")).unwrap().vector("cat"), [1.0, 2.0]);
        assert!(Vectors::load(&format!("{path}/c.txt")).unwrap_err().to_string().contains("holds no c.txt"));
    }
}

#[test]
fn odd_tokens_load_whole_and_the_last_duplicate_wins() {
    let text = ". . . 1 2\n7 3 4\n1\u{a0}2 5 6\nto infinity 7 8\n7 9 10\n";
    let vectors = load(text.as_bytes()).unwrap();
    assert_eq!(vectors.tokens().collect::<Vec<_>>(), [". . .", "7", "1\u{a0}2", "to infinity"]);
    assert_eq!((vectors.vector(". . ."), vectors.vector("7")), (vec![1.0, 2.0], vec![9.0, 10.0]));
}

#[test]
fn broken_files_say_where_and_why() {
    let cut_binary = binary(&[("a".into(), vec![1.0, 2.0]), ("b".into(), vec![1.0, 2.0])], b"");
    let cases: [(&[u8], &str); 13] = [
        (b"a 1 2\nb 1\n", "line 2: the vector of \"b\" has 1 values, not 2"),
        (b"2 2\na 1 2\nb 1 2 3\n", "line 3: the vector of \"b\" has 3 values, not 2"),
        (b"2 3\na 1 2\n", "line 2: the vector of \"a\" has 2 values, not 3"),
        (b"a 1 2\nb 1 2x\n", "line 2: \"2x\" in the vector of \"b\" is not a number"),
        (b"a\t1\t2\ntop 10\t3\n", "line 2: the vector of \"top\" has 1 values, not 2"),
        (b"", "line 1: expected a token and its numbers"),
        (b"a 1 2\rb 3 4\r", "end in CR"),
        (b"0 5\n", "holds no vectors"),
        (b"1 99999999999\n", "past the limit"),
        (b"\xba\x16\x4f\x2f\x0c", "fastText model"),
        (&cut_binary[..cut_binary.len() - 1], "binary vector 2 is cut short"),
        (&gzip(PETS)[..25], "cut short"),
        (&tar(&[("pets", PETS)])[..520], "cut short"),
    ];
    for (bytes, expected) in cases {
        let message = load(bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Vectors::load("glove.6B.7d").unwrap_err().to_string().contains("glove.6B.50d"));
}

#[test]
fn short_files_and_bad_tokens_are_counted() {
    let bytes = b"9 2\n\xff 1 2\na 3 4\nb 5 6\n";
    let vectors = load(bytes).unwrap();
    assert!(vectors.warnings()[0].ends_with("says 9 vectors, but the file holds 3"));
    assert!(vectors.warnings()[1].ends_with("not UTF-8: 1"));
    let limited = load_with(bytes, &VectorOptions { limit: Some(1), ..Default::default() }).unwrap();
    assert_eq!((limited.tokens().collect::<Vec<_>>(), limited.warnings().len()), (vec!["a"], 1));
}

#[test]
fn embeddings_follow_the_ids() {
    let folder = tempfile::tempdir().unwrap();
    let source = saved(folder.path(), b"cat 1 2\ndog 3 4\nDog 5 6\n");
    let mut spec = VectorsSpec { source, lowercase_backup: true, ..Default::default() };
    let (rows, coverage) = embed(&spec, &["Dog", "cow", "CAT"]);
    assert_eq!(rows, [[0.0, 0.0], [0.0, 0.0], [5.0, 6.0], [0.0, 0.0], [1.0, 2.0]]);
    assert_eq!((coverage.entries_found, coverage.entries), (2, 3));
    assert_eq!((coverage.occurrences_found, coverage.occurrences), (4, 6));
    let words =
        VectorFile::locate(&spec, &Monitor::unattended()).unwrap().words(&Monitor::unattended()).unwrap();
    assert_eq!(["CAT", "cow"].map(|token| words.knows(token)), [true, false]);

    spec.missing = Missing::Random;
    let (rows, _) = embed(&spec, &["cow", "hen"]);
    assert_eq!(rows[0], [0.0, 0.0]);
    assert!(rows[1..].concat().iter().all(|value| *value != 0.0 && value.abs() <= 0.25));
    assert_ne!(rows[2], rows[3]);
    assert_eq!(embed(&spec, &["hen"]).0[2], rows[3]);
    spec.seed = 1;
    assert_ne!(embed(&spec, &["hen"]).0[2], rows[3]);
}

#[test]
fn a_word_is_the_mean_of_its_character_ngrams() {
    let text = "1gram-é 50 50\n2gram-#BEGIN#é 1 0\n2gram-éé 4 4\n4gram-ééé#END# 3 0\n";
    let folder = tempfile::tempdir().unwrap();
    let spec = VectorsSpec { source: saved(folder.path(), text.as_bytes()), ..Default::default() };
    let (rows, coverage) = embed(&spec, &["ééé", "x"]);
    assert_eq!((&rows[2][..], coverage.entries_found), (&[3.0, 2.0][..], 1));
    assert_eq!(Vectors::load(&spec.source).unwrap().vector("ééé"), rows[2]);
}

#[test]
fn an_alias_downloads_once_and_stays_packed() {
    let archive =
        zip(&[("../../outside.txt", PETS), ("glove.6B.50d.txt", PETS), ("glove.6B.100d.txt", PETS)]);
    let replies = std::sync::Mutex::new(vec![Reply::ok(&archive), Reply::ok(b"<html>Sign in</html>")]);
    let server = TestServer::start(move |_| replies.lock().unwrap().pop().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let settings = |name: &str| match name {
        "SHARDWRIGHT_CACHE" => Some(cache.display().to_string()),
        "SHARDWRIGHT_VECTORS_MIRROR" => Some(format!("{}/all/", server.url)),
        _ => None,
    };
    let locate = |alias: &str| {
        let spec = VectorsSpec { source: alias.into(), ..Default::default() };
        VectorFile::locate_with("".as_ref(), &spec, &settings, &Monitor::unattended())
    };
    assert!(locate("glove.6B.50d").is_err());
    for alias in ["glove.6B.50d", "glove.6B.100d"] {
        assert!(locate(alias).unwrap().words(&Monitor::unattended()).unwrap().knows("dog"));
    }
    assert_eq!(server.requests()[1].path, "/all/glove.6B.zip");
    let everything = glob::glob(&format!("{}/**/*", folder.path().display())).unwrap();
    let names: Vec<_> = everything.map(|path| path.unwrap().file_name().unwrap().to_owned()).collect();
    assert_eq!(names, ["cache", "vectors", "glove.6B.zip", "glove.6B.zip.lock"]);
}

fn tables() -> impl Strategy<Value = Vec<(String, Vec<f32>)>> {
    let row = |width| ("[a-cé0-9.]{1,3}", prop::collection::vec(-9.0_f32..9.0, width));
    (2_usize..9).prop_flat_map(move |width| prop::collection::vec(row(width), 1..20))
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    #[test]
    fn text_and_binary_read_back(rows in tables()) {
        let line = |(token, values): &(String, Vec<f32>)| {
            values.iter().fold(token.clone(), |line, value| format!("{line} {value}")) + "\n"
        };
        let text: String = rows.iter().map(line).collect();
        let expected: std::collections::HashMap<_, _> = rows.iter().cloned().collect();
        for bytes in [text.into_bytes(), binary(&rows, b""), binary(&rows, b"\n")] {
            let vectors = load(&bytes).unwrap();
            prop_assert_eq!(vectors.tokens().len(), expected.len());
            for (token, values) in &expected {
                prop_assert_eq!(&vectors.vector(token), values);
            }
        }
    }

    #[test]
    fn damage_gives_vectors_or_an_input_error(rows in tables(), at: prop::sample::Index, byte: u8) {
        let plain = binary(&rows, b"\n");
        for mut bytes in [zip(&[("v", &plain)]), tar(&[("v", PETS)]), PETS.to_vec(), plain] {
            let at = at.index(bytes.len());
            bytes[at] = byte;
            for result in [load(&bytes), load(&bytes[..at])] {
                let is_orderly = matches!(result, Ok(_) | Err(Error::Input { .. }));
                prop_assert!(is_orderly);
            }
        }
    }
}

#[test]
fn the_cases_give_their_vectors() {
    let load =
        |name| Vectors::load(&format!("{}/tests/data/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let tabbed = load("vec-tab-300/v.txt");
    for word in ["the", "kettle", "boils"] {
        assert_eq!(tabbed.vector(word), [0.5; 50]);
    }
    assert_eq!(load("vec-bz2/v.txt.bz2").vector("lid"), [0.7, 0.8, 0.9]);
}
