//! Filters, `--limit`, holdouts by group, and how their work is shown.

use serde_json::{Value, json};

use crate::common::{Compiled, Site, assert_holds, read_parquet};

const REVIEWS: &str = "label,stars,text
good,5,The kettle boils quickly and the handle stays cool
spam,1,zebra crossing giveaway for all of you
good,4,Fine
bad,,The lamp is too dim to read by at night
bad,4,\"Der Wasserkocher ist nach drei Tagen kaputt gegangen, und niemand hat mir geantwortet\"
bad,4.5,The shelf came without screws and the holes do not line up
";
const FILTERS: &str = "--where stars>=4 --min-tokens 2 --language en";

/// The rows of `filtered.parquet`, each as an array of its cells.
pub fn filtered(dataset: &Compiled) -> Vec<Value> {
    let rows = read_parquet(&dataset.path.join("_meta/filtered.parquet")).into_iter();
    rows.map(|row| row.as_object().unwrap().values().cloned().collect()).collect()
}

/// Compiles as tasks too, and expects the same rows, figures and files of `_meta`.
#[track_caller]
pub fn compile_both_ways(site: &Site, job: &str) -> Compiled {
    let (plain, tasks) = (site.compile(job), site.compile(&format!("{job} --resume --task-size 2KB")));
    for key in ["splits", "sources", "files", "warnings"] {
        assert_eq!(plain.manifest_with_joined_keys()[key], tasks.manifest_with_joined_keys()[key], "{key}");
    }
    for split in plain.manifest["splits"].as_object().unwrap().keys() {
        assert_eq!(plain.rows(split), tasks.rows(split));
    }
    plain
}

fn numbered(rows: usize) -> String {
    let row = |row| format!("c{},u{},text number {row}\n", row % 2, row % 50);
    "label,user,text\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

#[test]
fn filtered_rows_are_listed_and_leave_no_trace() {
    let site = Site::with("a.csv", REVIEWS);
    let dataset = compile_both_ways(&site, &format!("a.csv test=a.csv {FILTERS}"));
    for split in ["train", "test"] {
        assert_eq!(dataset.column(split, "row"), json!([0, 5]));
        let record = &dataset.manifest["splits"][split];
        assert_eq!(record["dropped"], json!({"where": 2, "language": 1, "too-short": 1}));
        assert_eq!(record["rows"]["skipped"], 4);
    }
    assert_eq!(
        filtered(&dataset)[..4],
        [
            json!([0, 1, "where", "stars>=4", null, null]),
            json!([0, 2, "too-short", "under 2 tokens", null, null]),
            json!([0, 3, "where", "stars>=4 (no value)", null, null]),
            json!([0, 4, "language", "de", null, null]),
        ]
    );
    let lines: Vec<_> = REVIEWS.lines().collect();
    site.write("kept.csv", [lines[0], lines[1], lines[6]].join("\n"));
    let kept = site.compile("kept.csv");
    assert_eq!(dataset.manifest["classes"], kept.manifest["classes"]);
    let vocabulary = |it: &Compiled| read_parquet(&it.path.join("_meta/vocab/input_ids.parquet"));
    assert_eq!(vocabulary(&dataset), vocabulary(&kept));
    site.run("verify out0").succeeds();
}

#[test]
fn reports_show_what_was_dropped() {
    let site = Site::with("a.csv", REVIEWS);
    let run = site.run(&format!("compile a.csv {FILTERS} --out out")).succeeds();
    assert_holds(&(run.stdout + &run.stderr), &["where: stars>=4 (no value)", "language: de", "too-short"]);
    site.run("inspect out --html page.html").succeeds();
    assert_holds(&std::fs::read_to_string(site.path("page.html")).unwrap(), &["Funnel", "stars&gt;=4"]);
    let shown = site.run("show out --dropped where -n 1").succeeds().stdout;
    assert_holds(&shown, &["a.csv, row 1: where: stars>=4", "zebra crossing"]);
    assert!(!shown.contains("lamp"));
    assert_holds(&site.run("show out --row 4").succeeds().stderr, &["row 4 was skipped: language: de"]);
    site.run("show out --dropped nothing").fails(2, &["duplicate"]);
    let traced = site.run("trace out Fine").succeeds().stdout;
    assert_holds(&traced, &["skipped: too-short: under 2 tokens", "not tried: where: stars>=4"]);
    // New text is encoded whatever the filters would say of it.
    assert_eq!(site.open("out").dataset().encoder().unwrap().encode("Fine").unwrap().len(), 5);

    site.write("a.csv", REVIEWS.replace("zebra", "horse"));
    let run = site.run("show out --dropped where").succeeds();
    assert!(run.stderr.contains("has changed") && !run.stdout.contains("horse"));
}

#[test]
fn mistakes_are_named() {
    let site = Site::with("a.csv", REVIEWS);
    site.refuses("a.csv --where starz=4", 1, &["starz", "stars"]);
    site.refuses("a.csv --where text~(", 2, &["regex", "unclosed"]);
    site.refuses("a.csv --where stars>9", 1, &["no row to write", "5 rows dropped as where: stars>9"]);
    site.refuses("a.csv --language xx", 2, &["\"xx\"", "en"]);
    site.refuses("a.csv --drop-leaks", 2, &["another split"]);
    site.refuses("a.csv --holdout-by label", 2, &["needs --holdout"]);
    site.refuses("a.csv --preset mindspore-fasttext --dedup exact", 2, &["cannot select"]);
}

#[test]
fn quality_limits_are_recipe_keys() {
    let site = Site::with("a.csv", REVIEWS);
    site.write(
        "r.toml",
        "[select]\nquality = ['gopher']\ngopher = { min_doc_words = 7, min_stop_words = 1 }",
    );
    let dataset = site.compile("a.csv --recipe r.toml");
    let rules = json!({"gopher_short_doc": 1, "gopher_enough_stop_words": 1});
    assert_eq!(dataset.manifest["splits"]["train"]["dropped_details"]["quality"], rules);
    assert_eq!(dataset.manifest["recipe"]["select"]["gopher"]["max_doc_words"], 100_000);
}

#[test]
fn a_sample_follows_its_seed_and_is_independent_of_holdouts() {
    let site = Site::with("a.csv", numbered(2000));
    let rows = |flags: &str, split: &str| -> Vec<Value> {
        site.compile(&format!("a.csv --hash 99 {flags}")).column(split, "row").as_array().unwrap().clone()
    };
    let (fifth, half) = (rows("--sample 20%", "train"), rows("--sample 50%", "train"));
    assert!((340..460).contains(&fifth.len()) && fifth.iter().all(|row| half.contains(row)));
    assert_ne!(fifth, rows("--sample 20% --seed 1", "train"));
    assert!((55..105).contains(&rows("--sample 20% --holdout dev=20%", "dev").len()));
    assert_eq!(rows("--holdout dev=20% --seed 0", "dev"), rows("--holdout dev=20%", "dev"));
    assert_ne!(rows("--holdout dev=20% --seed 1", "dev"), rows("--holdout dev=20%", "dev"));
}

#[test]
fn groups_stay_together_and_a_missing_class_is_told() {
    let site = Site::with("a.csv", numbered(300));
    let dataset = compile_both_ways(&site, "a.csv --holdout dev=30% --holdout-by user --keep user");
    let (train, dev) = (dataset.rows("train"), dataset.rows("dev"));
    assert!(!dev.is_empty() && dev.iter().all(|held| train.iter().all(|row| row["user"] != held["user"])));
    assert_eq!(dataset.manifest["warnings"], json!([]));

    site.write("b.csv", numbered(300) + "rare," + train[0]["user"].as_str().unwrap() + ",one of a kind\n");
    let dataset = compile_both_ways(&site, "b.csv --holdout dev=30% --holdout-by user");
    assert_holds(&dataset.warnings(), &["dev: label lacks", "rare", "--seed"]);
}

#[test]
fn a_limit_stops_the_reading_of_each_split() {
    let site = Site::with("train/a.csv", numbered(200));
    site.write("train/b.csv", numbered(2000) + "c0,u0,\"never closed");
    site.write("train/c.csv", numbered(5));
    site.write("test.csv", numbered(7));
    let dataset = compile_both_ways(&site, "train test=test.csv --limit 230");
    assert_eq!(dataset.manifest["splits"]["train"]["rows"]["read"], 230);
    assert_eq!(dataset.column("test", "source"), json!(vec![3; 7]));
    let limited: Value = (0..4).map(|at| dataset.manifest["sources"][at]["limited"].clone()).collect();
    assert_eq!(limited, json!([null, "stopped", "unread", null]));
    site.feed("compile - --input-format csv --limit 3 --out piped", numbered(50)).succeeds();
    assert_eq!(site.open("piped").column("train", "row"), json!([0, 1, 2]));
}

#[test]
fn a_row_that_a_condition_drops_has_no_say_in_the_kind_of_the_label() {
    let site = Site::with("a.csv", "label,text\n1,good\nunsure,odd\n0,bad\n");
    assert_eq!(site.compile("a.csv --where label!=unsure").column("train", "label"), json!([1, 0]));
    // The first rows may all be dropped.
    site.write("b.csv", format!("label,text\n{}pos,good\n", "neg,bad\n".repeat(1500)));
    assert_eq!(site.compile("b.csv --where label=pos").manifest["classes"]["label"], json!(["pos"]));
}
