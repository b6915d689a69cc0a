//! Which of the files that `compile --append` is given it takes for new, known or changed.

use std::fs;

use serde_json::json;

use crate::appending::{WORDS, append, day, site};
use crate::common::{Site, assert_holds};

#[test]
fn known_files_are_skipped_and_changed_ones_refused() {
    let site = site(2);
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    let before = site.files("out");
    site.write("moved/0.csv", day(0, 60));
    for (given, words) in
        [("0.csv", "skipped 1 file"), ("./0.csv", "skipped"), ("moved", "moved/0.csv is 0.csv")]
    {
        assert_holds(
            &append(&site, &format!("{given} --strict")).succeeds().stdout,
            &["nothing to append", words],
        );
    }
    assert_holds(&append(&site, "test=0.csv").succeeds().stderr, &["0.csv is in train already"]);
    for changed in [day(0, 61), day(0, 60).replace("w1 ", "w2 ")] {
        site.write("0.csv", changed);
        append(&site, "./0.csv 1.csv").fails(1, &["0.csv: the file has changed", "--overwrite"]);
    }
    assert_eq!(site.files("out"), before);

    for (number, words) in [(2, "added 1 file"), (3, "added 1 file"), (2, "nothing to append")] {
        let run = site.feed("compile - --input-format csv --out out --append", day(number, 60));
        assert_holds(&run.succeeds().stdout, &[words]);
    }
    site.write("empty.csv", "");
    assert_holds(&append(&site, "empty.csv").succeeds().stderr, &["train: no row was written"]);
    site.run("verify out").succeeds();
}

#[test]
fn a_remembered_checksum_never_hides_a_change() {
    let site = site(2);
    let large = day(0, 60).replace('\n', &format!(",{}\n", "x".repeat(1200)));
    site.write("0.csv", &large);
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    assert_eq!(site.files("cache/checksums").len(), usize::from(cfg!(unix)));
    append(&site, "0.csv 1.csv").succeeds();
    let modified = fs::metadata(site.path("0.csv")).unwrap().modified().unwrap();
    site.write("0.csv", large.replace("w1 ", "w2 "));
    fs::File::options().write(true).open(site.path("0.csv")).unwrap().set_modified(modified).unwrap();
    append(&site, "0.csv").fails(1, &["the file has changed"]);
}

#[test]
fn documents_with_one_text_are_different_files() {
    let site = Site::with("docs/pos/a.txt", "Fine.");
    append(&site, &format!("docs --input-format document --label _folder {WORDS}")).succeeds();
    site.write("docs/pos/b.txt", "Fine.");
    site.write("docs/neg/a.txt", "Fine.");
    assert_holds(&append(&site, "docs").succeeds().stderr, &["classes that the dataset so far lacks", "neg"]);
    assert_eq!(site.open("out").column("train", "label"), json!([0, 1, 0]));
    fs::rename(site.path("docs"), site.path("moved")).unwrap();
    assert_holds(&append(&site, "moved").succeeds().stdout, &["nothing to append"]);
}

#[test]
fn a_grown_file_is_known_in_another_folder() {
    let site = site(1);
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    site.write("moved/0.csv", day(0, 70));
    assert_holds(&append(&site, "moved").stderr, &["moved/0.csv", "has changed"]);
    site.write("moved/0.csv", day(1, 70));
    append(&site, "moved").succeeds();
}

#[test]
fn strict_names_a_file_without_records_and_one_that_comes_twice() {
    let site = site(2);
    append(&site, &format!("0.csv {WORDS}")).succeeds();
    site.write("quiet.csv", day(2, 0));
    assert_holds(&append(&site, "quiet.csv --strict").stderr, &["0 records in \"quiet.csv\""]);
    site.write("retry.csv", day(1, 60));
    assert_holds(&append(&site, "1.csv retry.csv --strict").stderr, &["retry.csv is a copy of 1.csv"]);
}

#[test]
fn a_dataset_within_its_input_folder_is_no_input() {
    let site = Site::new();
    for number in 0..2 {
        site.write(&format!("in/{number}.csv"), day(number, 60));
        site.run(&format!("compile in {WORDS} --out in/out --append")).succeeds();
    }
    assert_eq!(site.open("in/out").manifest["sources"].as_array().unwrap().len(), 2);
}
