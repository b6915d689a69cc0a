//! `--dedup`, `--drop-leaks` and `--decontaminate`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::common::{Site, assert_holds};
use crate::selecting::{compile_both_ways, filtered};

fn words(first: usize, count: usize) -> String {
    (first..first + count).map(|word| format!("w{word} ")).collect()
}

#[test]
fn the_first_copy_that_passes_the_filters_is_kept() {
    let site = Site::with(
        "a.csv",
        "label,ok,title,text\nx,no,a,b c\nx,yes,a,b c\nx,yes,<b>a</b>,b c\ny,yes,a,b c\nx,yes,a b,c\nx,yes,d,e\nx,yes,d,e\n",
    );
    site.write("b.csv", "label,ok,title,text\nx,no,a b,c\nx,yes,d,e\nx,yes,d,e\n");
    let job = "a.csv test=b.csv --where ok=yes";
    let dataset = compile_both_ways(&site, &format!("{job} --dedup exact --drop-leaks"));
    assert_eq!(
        (dataset.column("train", "row"), dataset.column("test", "row")),
        (json!([1, 4]), json!([1, 2]))
    );
    assert_eq!(
        filtered(&dataset)[1..5],
        [
            json!([0, 2, "duplicate", "exact", 0, 1]),
            json!([0, 3, "duplicate", "exact, with another label", 0, 1]),
            json!([0, 5, "leak", "test", 1, 1]),
            json!([0, 6, "leak", "test", 1, 1]),
        ]
    );
    assert_eq!(dataset.manifest["classes"]["label"], json!(["x"]));
    assert_holds(&dataset.warnings(), &["1 row repeated", "another label"]);
    assert_holds(
        &site.run("show out0 --dropped duplicate").succeeds().stdout,
        &["<b>a</b>", "repeats a.csv, row 1"],
    );
    assert_eq!(site.compile(&format!("{job} --drop-leaks")).column("train", "row"), json!([1, 2, 3, 4]));

    site.run(&format!("compile {job} --out plain")).succeeds();
    let report: Value = serde_json::from_str(&site.run("inspect plain --json").succeeds().stdout).unwrap();
    let expected = json!({"duplicates": 3, "with_other_label": 1, "in_training": {"test": 2}});
    assert_eq!(report["survey"]["repeats"], expected);
    assert_holds(&report["findings"].to_string(), &["--dedup exact", "--drop-leaks"]);
}

#[test]
fn every_way_of_running_drops_what_a_plain_map_would() {
    let text = |row: usize| format!("{} {}", words(row * row % 211, 3), "z".repeat(3000 * (row % 2)));
    let file = |rows: std::ops::Range<usize>| rows.map(|row| text(row) + "\n").collect::<String>();
    let site = Site::with("a.txt", file(0..400));
    site.write("b.txt", file(400..450));
    let mut firsts = HashMap::new();
    let place = |row: usize| (row / 400, row % 400);
    let expected = (0..450).filter_map(|row| {
        let (first, own) = (*firsts.entry(text(row)).or_insert(place(row)), place(row));
        (first != own).then(|| json!([own.0, own.1, "duplicate", "exact", first.0, first.1]))
    });
    let job = "a.txt b.txt --dedup exact --tokenizer whitespace --buckets auto --min-count 2";
    let dataset = site.compile(job);
    assert_eq!(filtered(&dataset), expected.collect::<Vec<_>>());
    assert_eq!(site.compile(&format!("{job} --memory 200MB --threads 1")).files(), dataset.files());
    let tasks = site.compile(&format!("{job} --resume --task-size 150KB"));
    assert_eq!(
        (&tasks.manifest_with_joined_keys()["files"], tasks.rows("train")),
        (&dataset.manifest_with_joined_keys()["files"], dataset.rows("train"))
    );
    site.feed("compile - --input-format text --dedup exact --out piped", file(0..400)).succeeds();
    assert_eq!(filtered(&site.open("piped"))[..50], filtered(&dataset)[..50]);
}

#[test]
fn near_duplicates_are_found_with_and_without_spaces() {
    let chinese: String = ('\u{4e00}'..).take(200).collect();
    let rows = [
        words(0, 200),
        words(1000, 200),
        words(0, 200).to_uppercase().replace("W100 ", "other! "),
        chinese.clone(),
        chinese.replace('\u{4e50}', "好"),
        "Thank you".into(),
        "thank you!".into(),
        ":)".into(),
        ":(".into(),
        words(0, 100) + &words(2000, 100),
    ];
    let site = Site::with("a.txt", rows.join("\n"));
    site.write("b.txt", words(1001, 200));
    let dataset = compile_both_ways(&site, "a.txt test=b.txt --dedup near --drop-leaks");
    let near = |row, of| json!([0, row, "duplicate", "near", 0, of]);
    assert_eq!(filtered(&dataset), [json!([0, 1, "leak", "test", 1, 0]), near(2, 0), near(4, 3), near(6, 5)]);
    site.write("r.toml", "[select]\ndedup = 'near'\nnear_threshold = 0.2");
    assert_eq!(filtered(&site.compile("a.txt --recipe r.toml")).last(), Some(&near(9, 0)));

    site.write("c.txt", format!("{}\n{}", words(0, 100), words(0, 101)));
    assert_eq!(site.compile("c.txt --dedup near --min-tokens 101").column("train", "row"), json!([1]));
}

#[test]
fn leaks_into_a_holdout_are_dropped_from_training() {
    let row = |row: usize| format!("u{row},text number {}\n", row % 100);
    let site = Site::with("a.csv", "user,text\n".to_owned() + &(0..300).map(row).collect::<String>());
    let dataset = compile_both_ways(&site, "a.csv --holdout dev=20% --holdout-by user --drop-leaks");
    let texts =
        |split| dataset.rows(split).iter().map(|it| it["row"].as_u64().unwrap() % 100).collect::<Vec<_>>();
    let held = texts("dev");
    assert_eq!(
        texts("train"),
        (0..300).map(|row| row % 100).filter(|text| !held.contains(text)).collect::<Vec<_>>()
    );
}

#[test]
fn each_benchmark_file_is_told_what_it_removed() {
    let rows =
        [format!("so: {}!", words(3, 13).to_uppercase()), words(3, 12), words(100, 20), words(500, 20)];
    let site = Site::with("a.txt", rows.join("\n"));
    site.write(
        "bench/one.jsonl",
        format!("{}\n{}", json!({"question": words(0, 30)}), json!({"choices": [{"text": words(105, 13)}]})),
    );
    site.write("bench/two.txt", words(900, 30));
    let job = "a.txt test=a.txt --decontaminate bench";
    let dataset = compile_both_ways(&site, job);
    assert_eq!((dataset.column("train", "row"), dataset.rows("test").len()), (json!([1, 3]), 4));
    let summary = site.run("inspect out0").succeeds().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_holds(&summary, &["contaminated: bench/one.jsonl -2 0", "contaminated: bench/two.txt 0 0"]);
    assert_eq!(site.compile(&format!("{job} --decontaminate-ngram 12")).column("train", "row"), json!([3]));
    site.refuses(&format!("{job} --decontaminate-ngram 31"), 1, &["lower --decontaminate-ngram"]);

    site.run(&format!("plan {job} --out late --work work")).succeeds();
    site.write("bench/two.txt", words(500, 30));
    site.run("run work --all").fails(1, &["two.txt", "changed"]);
}

#[test]
fn a_benchmark_needs_no_recognisable_header() {
    let words = "one two three four five six seven eight nine ten eleven twelve thirteen";
    let site = Site::with("a.txt", format!("{words}\nanother row\n"));
    site.write("b.csv", format!("question,answer\n{words},yes\nwhat is it,no\n"));
    let dataset = site.compile("a.txt --decontaminate b.csv");
    assert_eq!(dataset.manifest["splits"]["train"]["dropped"]["contaminated"], 1);
}

#[test]
fn a_key_that_only_a_late_benchmark_record_has_counts() {
    let site = Site::with("a.txt", format!("{}\nanother row\n", words(0, 13)));
    let early = format!("{}\n", json!({"question": words(100, 13)})).repeat(3000);
    site.write("b.jsonl", format!("{early}{{\"score\": NaN, \"hint\": [\"{}\"]}}\n", words(0, 13)));
    let dataset = site.compile("a.txt --decontaminate b.jsonl");
    assert_eq!(dataset.manifest["splits"]["train"]["dropped"]["contaminated"], 1);
}
