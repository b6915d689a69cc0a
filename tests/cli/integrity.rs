//! Damaged shards and changed manifests are errors, never other data. Older manifests say the same as new ones.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use serde_json::{Value, json};
use shardwright::{Batch, Dataset, LoaderOptions};

use crate::common::{Compiled, Site, assert_holds};
use crate::decode::WORDS;

const MANIFEST: &str = "_meta/manifest.json";

fn set_byte(mut file: &File, at: usize, byte: u8) {
    file.seek(SeekFrom::Start(at as u64)).and_then(|_| file.write_all(&[byte])).unwrap();
}

fn site(rows: usize) -> Site {
    let row = |row: usize| format!("{},Row w{row} {}\n", row % 3, "x y ".repeat(row % 9));
    Site::with("a.csv", format!("label,text\n{}", (0..rows).map(row).collect::<String>()))
}

fn load(dataset: &Dataset, options: &LoaderOptions) -> shardwright::Result<Vec<Batch>> {
    dataset.loader("train", options)?.collect()
}

fn rewrite(out: &Compiled, change: impl FnOnce(&mut Value)) {
    let mut manifest = out.manifest.clone();
    change(&mut manifest);
    fs::write(out.path.join(MANIFEST), manifest.to_string()).unwrap();
}

/// Gives a changed manifest the digest that docs/output.md defines, as a later release would.
fn reseal(manifest: &mut Value) {
    manifest.as_object_mut().unwrap().remove("digest");
    manifest.sort_all_objects();
    manifest["digest"] = blake3::hash(manifest.to_string().as_bytes()).to_string().into();
}

/// Leaves only the keys that the first release wrote.
fn make_old(manifest: &mut Value) {
    manifest.as_object_mut().unwrap().remove("digest");
    for (list, keys) in [("columns", ["role", "of"]), ("shards", ["row_groups", "section_checksums"])] {
        for item in manifest[list].as_array_mut().unwrap() {
            item.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
}

fn refusal(out: &Compiled) -> String {
    Dataset::open(&out.path).unwrap_err().to_string()
}

#[test]
fn a_flipped_bit_never_gives_other_batches() {
    for flags in ["", "--compression zstd", "--format mindrecord"] {
        let out = site(40).compile(&format!("a.csv {WORDS} --keep text {flags}"));
        let (dataset, options) = (Dataset::open(&out.path).unwrap(), LoaderOptions::default());
        let expected = load(&dataset, &options).unwrap();
        let name = out.manifest["shards"][0]["path"].as_str().unwrap();
        let whole = fs::read(out.path.join(name)).unwrap();
        let file = File::options().write(true).open(out.path.join(name)).unwrap();
        let used: Vec<usize> = (4..whole.len()).filter(|at| whole[*at] != 0).collect();
        for &at in used.iter().step_by(used.len() / 100) {
            set_byte(&file, at, whole[at] ^ 1 << (at % 8));
            let error = load(&dataset, &options).expect_err(&format!("byte {at} with {flags:?}"));
            assert_holds(&error.to_string(), &[name]);
            set_byte(&file, at, whole[at]);
        }
        assert_eq!(load(&dataset, &options).unwrap(), expected);
    }
}

#[test]
fn a_whole_shard_of_another_dataset_is_not_read() {
    for format in ["parquet", "mindrecord"] {
        let site = Site::with("a.csv", "label,text\n0,a b\n1,b a\n");
        site.write("b.csv", "label,text\n1,a b\n0,b a\n");
        let [own, other] =
            ["a", "b"].map(|name| site.compile(&format!("{name}.csv {WORDS} --format {format}")));
        let name = own.manifest["shards"][0]["path"].as_str().unwrap();
        fs::copy(other.path.join(name), own.path.join(name)).unwrap();
        let error = load(&Dataset::open(&own.path).unwrap(), &LoaderOptions::default()).unwrap_err();
        assert_holds(&error.to_string(), &[name, "checksum"]);
        site.run("show out0").fails(1, &[name, "checksum"]);
    }
}

#[test]
fn the_first_batch_needs_only_its_own_shards() {
    let out = site(90).compile("a.csv --buckets 16,64");
    let last = out.manifest["shards"][1]["path"].as_str().unwrap();
    fs::remove_file(out.path.join(last)).unwrap();
    let mut loader = Dataset::open(&out.path).unwrap().loader("train", &LoaderOptions::default()).unwrap();
    assert!(loader.next().unwrap().is_ok());
    assert_holds(&loader.find_map(Result::err).unwrap().to_string(), &[last]);
}

#[test]
fn a_changed_manifest_is_refused_and_a_reformatted_one_is_not() {
    let site = site(5);
    let out = site.compile("a.csv");
    rewrite(&out, Value::sort_all_objects);
    assert!(!site.run("verify out0").succeeds().stdout.contains("no digest"));

    rewrite(&out, |manifest| manifest["recipe"]["fields"][0]["lowercase"] = json!(true));
    for command in ["verify out0", "encode out0", "show out0", "compile a.csv --vocab out0 --out again"] {
        site.feed(command, "Row\n").fails(1, &["manifest.json", "does not match its digest"]);
    }
    assert!(!refusal(&out).contains("upgrade"));
}

#[test]
fn a_removed_digest_does_not_pass_in_silence() {
    let site = site(5);
    let out = site.compile("a.csv");
    rewrite(&out, |manifest| _ = manifest.as_object_mut().unwrap().remove("digest"));
    site.run("verify out0").fails(1, &["digest was removed"]);
    assert_holds(&refusal(&out), &["digest was removed"]);

    rewrite(&out, make_old);
    assert_holds(&site.run("verify out0").succeeds().stdout, &["no digest"]);
}

#[test]
fn keys_of_a_later_release_ask_for_an_upgrade() {
    let out = site(5).compile("a.csv");
    let changes: [fn(&mut Value); 4] = [
        |manifest| manifest["recipe"]["future"] = json!(1),
        |manifest| manifest["recipe"]["fields"][0]["future"] = json!(1),
        |manifest| manifest["recipe"]["output"]["format"] = json!("future"),
        |manifest| manifest["recipe"]["fields"][1]["kind"] = json!("future"),
    ];
    for change in changes {
        for finish in [reseal, make_old, |_: &mut Value| {}] {
            rewrite(&out, |manifest| {
                change(manifest);
                finish(manifest);
            });
            assert_holds(&refusal(&out), &["future", "upgrade"]);
            assert!(!refusal(&out).contains("damaged"));
        }
    }

    // Outside the recipe, a later release adds only keys that may be ignored, or else raises the format version.
    rewrite(&out, |manifest| manifest["shards"][0]["future"] = json!(1));
    assert_holds(&refusal(&out), &["future", "upgrade"]);
    rewrite(&out, |manifest| {
        manifest["shards"][0]["future"] = json!(1);
        reseal(manifest);
    });
    let dataset = Dataset::open(&out.path).unwrap();
    dataset.verify().unwrap();
    assert!(dataset.manifest_json().unwrap().contains("future"));
}

#[test]
fn absurd_row_groups_are_refused_before_anything_is_sized_by_them() {
    let out = site(5).compile("a.csv --buckets none");
    for groups in [json!([u64::MAX, 6]), json!([2, 3]), json!([])] {
        rewrite(&out, |manifest| {
            manifest["shards"][0]["row_groups"] = groups;
            reseal(manifest);
        });
        let error = load(&Dataset::open(&out.path).unwrap(), &LoaderOptions::default()).unwrap_err();
        assert_holds(&error.to_string(), &["row groups", "train-00000"]);
    }
}

#[test]
fn a_manifest_of_the_first_release_is_migrated_to_what_a_new_one_says() {
    let site = site(30);
    let token = |id, word, head| format!("{id}\t{word}\t{word}\tX\tY\tA=B\t{head}\tdep\t_\t_\n");
    site.write(
        "a.conllu",
        [token(1, "aa", 3), token(2, "b", 1), token(3, "a", 0), "\n".into(), token(1, "b", 0)].concat(),
    );
    let spans = json!({"text": "in New York", "entities": [[3, 11, "LOC"]], "spans": {"sc": [[3, 11, "A"]]}, "cats": {"x": 1}});
    site.write("a.jsonl", format!("{spans}\n"));
    for arguments in [
        "a.csv --text text --pair label --keep text --buckets 16 --overflow split --pad left",
        "a.csv --label-kind multi --format mindrecord",
        "a.csv --label-kind float --hash 99",
        "a.conllu --preset ud --buckets 4 --pad left",
        "a.jsonl --preset ner --annotations ner,spans,cats --buckets 4 --pad left",
    ] {
        let out = site.compile(arguments);
        let folder = out.path.file_name().unwrap().to_str().unwrap();
        let observe = || {
            let mut options = LoaderOptions::default();
            (options.shuffle, options.max_length, options.pad) =
                (true, Some(2), Some(shardwright::PadSide::Right));
            let reports =
                ["show", "inspect"].map(|command| site.run(&format!("{command} {folder}")).succeeds().stdout);
            (load(&Dataset::open(&out.path).unwrap(), &options).unwrap(), reports)
        };
        let new = observe();
        rewrite(&out, make_old);
        assert_eq!(observe(), new, "{arguments}");
    }
}

/// Never regenerate it: it stands for the datasets that users already have.
#[test]
fn a_dataset_with_a_digest_stays_readable() {
    let dataset = Dataset::open("tests/data/v1/with-digest").unwrap();
    dataset.verify().unwrap();
    let manifest: Value = serde_json::from_str(&dataset.manifest_json().unwrap()).unwrap();
    assert_eq!(manifest["shards"][0]["row_groups"], json!([6]));
    let first_release = Dataset::open("tests/data/v1/kept-text").unwrap();
    let options = LoaderOptions::default();
    assert_eq!(load(&dataset, &options).unwrap(), load(&first_release, &options).unwrap());
}
