//! `--shuffle`: the rows of a plain compile, in an order that only the seed decides.

use serde_json::Value;

use crate::common::{Compiled, Site, assert_holds};

const JOB: &str = "a.csv b.csv test=b.csv --tokenizer whitespace";

/// Two files that are sorted by label, and whose texts repeat after 500 rows.
fn site() -> Site {
    let row = |at: usize| format!("c{},{}\n", at / 300, format!("w{} ", at % 500).repeat(1 + at % 20));
    let table = |rows: std::ops::Range<usize>| "label,text\n".to_owned() + &rows.map(row).collect::<String>();
    let site = Site::with("a.csv", table(0..900));
    site.write("b.csv", table(900..1200));
    site
}

#[test]
fn only_the_order_of_the_training_rows_changes() {
    let site = site();
    for flags in ["", "--buckets 12 --overflow split --keep text --pad left", "--hash 99 --holdout dev=20%"] {
        let [plain, shuffled] =
            ["", "--shuffle"].map(|order| site.compile(&format!("{JOB} {flags} {order}")));
        assert_eq!(shuffled.rows("train"), plain.rows("train"), "{flags}");
        assert_ne!(shuffled.stored_rows("train"), plain.stored_rows("train"), "{flags}");
        assert_eq!(shuffled.stored_rows("test"), plain.stored_rows("test"), "{flags}");
        site.run(&format!("verify {}", shuffled.path.display())).succeeds();
        let repeats = |dataset: &Compiled| {
            let report = site.run(&format!("inspect {} --json", dataset.path.display())).succeeds().stdout;
            serde_json::from_str::<Value>(&report).unwrap()["survey"]["repeats"].take()
        };
        assert!(repeats(&plain)["duplicates"].as_u64().unwrap() > 400);
        assert_eq!(repeats(&shuffled), repeats(&plain), "{flags}");
    }
}

#[test]
fn the_seed_alone_decides_an_order_that_mixes_the_whole_split() {
    let site = site();
    let job = format!("{JOB} --buckets none --shard-size 20KB --shuffle");
    let first = site.compile(&format!("{job} --seed 7"));
    // So little memory makes many runs, which take several rounds to merge.
    assert_eq!(site.compile(&format!("{job} --seed 7 --threads 3 --memory 200KB")).files(), first.files());
    let rows = first.stored_rows("train");
    assert_ne!(site.compile(&job).stored_rows("train"), rows);
    for (quarter, label) in rows.chunks(300).flat_map(|quarter| (0..4).map(move |label| (quarter, label))) {
        assert!((50..100).contains(&quarter.iter().filter(|row| row["label"] == label).count()));
    }
    assert_holds(&site.run("inspect out0").succeeds().stdout, &["shuffled with seed 7"]);
}

#[test]
fn rows_without_source_and_row_are_shuffled_too() {
    let site = Site::with("a.csv", (0..60).map(|row| format!("{row},w{row} x\n")).collect::<String>());
    let job = "a.csv --preset mindspore-fasttext --format parquet --tokenizer whitespace";
    let [mut plain, mut shuffled] =
        ["", "--shuffle"].map(|order| site.compile(&format!("{job} {order}")).stored_rows("train"));
    assert_ne!(shuffled, plain);
    [&mut plain, &mut shuffled].into_iter().for_each(|rows| rows.sort_by_key(Value::to_string));
    assert_eq!(shuffled, plain);
}
