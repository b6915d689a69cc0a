//! `init`, `inspect`, `show`, `trace`, and how every command treats a terminal.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{Run, Site, assert_holds};

/// Built-in tokenizers other than this one take a debug build a while to load.
const WHITESPACE: &str = "--tokenizer whitespace";
const SUBWORDS: &str = r###"{"version": "1.0", "added_tokens": [], "normalizer": null, "post_processor": null,
  "pre_tokenizer": {"type": "Whitespace"}, "decoder": null,
  "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100, "vocab": {"[PAD]": 0, "[UNK]": 1, "kett": 2, "##le": 3, "a": 4}}}"###;

fn text(row: usize) -> Vec<String> {
    (0..=row * 7 % 45).map(|word| format!("w{}", (row * 31 + word * word) % 500)).collect()
}

/// 300 rows of many lengths, labelled 1 to 3.
fn corpus() -> Site {
    let rows = (0..300).map(|row| format!("{},{}\n", row % 3 + 1, text(row).join(" ")));
    Site::with("a.csv", format!("label,text\n{}", rows.collect::<String>()))
}

fn run_with(site: &Site, line: &str, more: &[&str]) -> Run {
    site.command(line).args(more).output().unwrap().into()
}

fn objects(run: Run) -> Vec<Value> {
    serde_json::Deserializer::from_str(&run.succeeds().stdout).into_iter().map(Result::unwrap).collect()
}

fn inspect(site: &Site, folder: &str) -> Value {
    objects(site.run(&format!("inspect {folder} --json"))).remove(0)
}

fn finding(report: &Value, word: &str) -> String {
    let mut texts = report["findings"].as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap());
    texts.find(|text| text.contains(word)).unwrap_or_else(|| panic!("{}", report["findings"])).to_owned()
}

fn stage(trace: &Value, name: &str) -> Value {
    let stages = trace["columns"][0]["stages"].as_array().unwrap();
    stages.iter().find(|stage| stage["stage"] == name).map_or(Value::Null, |stage| stage["result"].clone())
}

#[test]
fn a_recipe_from_init_compiles_to_the_same_bytes_as_its_flags() {
    let site = corpus();
    site.write("b.csv", "\"a \"\"b\"\" \\\u{9b}\",other,label\nx y,z,no\nx,z z,a: b\n");
    site.write("pieces.json", SUBWORDS);
    site.compile(&format!("a.csv {WHITESPACE}"));
    for flags in [
        format!("a.csv {WHITESPACE}"),
        format!("a.csv {WHITESPACE} --hash 99 --no-label --holdout dev=10% --buckets auto:3 --pad-id 7"),
        format!(
            "b.csv {WHITESPACE} --header --text 1 --pair other --keep other --min-count 2 --format mindrecord"
        ),
        "a.csv --tokenizer pieces.json --max-tokens 9".into(),
        "a.csv --extend-vocab out0".into(),
    ] {
        let recipe = site.run(&format!("init {flags}")).succeeds().stdout;
        assert!(recipe.starts_with("#:schema ./recipe.schema.json\n"), "{recipe}");
        site.write("job.toml", recipe);
        assert_eq!(site.compile("--recipe job.toml").files(), site.compile(&flags).files(), "{flags}");
    }
    assert!(objects(site.run("schema recipe"))[0]["properties"]["fields"].is_object());
}

#[test]
fn show_gives_back_every_row_in_input_order() {
    let site = corpus();
    let layouts = [
        "--pad left --shard-size 2KB",
        "--format mindrecord",
        "--buckets none",
        "--buckets 8 --overflow split",
    ];
    for (number, flags) in layouts.iter().enumerate() {
        site.compile(&format!("a.csv {WHITESPACE} --ngrams 1 --no-sentence-tags --label-kind class {flags}"));
        let (mut texts, mut last) = (vec![Vec::new(); 300], 0);
        for shown in objects(site.run(&format!("show out{number} --all --json"))) {
            let row = shown["stored"]["row"].as_u64().unwrap() as usize;
            assert!(std::mem::replace(&mut last, row) <= row);
            assert_eq!(shown["decoded"]["label"], (row % 3 + 1).to_string());
            texts[row].extend(shown["decoded"]["input_ids"].as_array().unwrap().clone());
        }
        assert_eq!(json!(texts), json!((0..300).map(text).collect::<Vec<_>>()), "{flags}");
    }
}

#[test]
fn show_chooses_rows_and_tells_why_one_is_missing() {
    let site = corpus();
    site.write("b.csv", "label,text\n1,w0 new\n2,\n");
    let dataset = site.compile(&format!("a.csv test=b.csv {WHITESPACE}"));
    let shown = objects(site.run("show out0 --split train --bucket 32 --all --json"));
    let in_bucket =
        dataset.rows("train").into_iter().filter(|row| row["bucket"] == 32).map(|row| row["row"].clone());
    assert_eq!(
        shown.iter().map(|row| row["stored"]["row"].clone()).collect::<Value>(),
        in_bucket.collect::<Value>()
    );
    assert_eq!(objects(site.run("show out0 --json")).len(), 10);
    let run = site.run("show out0 --source b.csv --row 0,1").succeeds();
    assert_eq!(
        run.stdout,
        "b.csv, row 0: test, bucket 16, 7 ids\n  input_ids  <p> w0 <UNK> </p>\n  \
         2-grams    [<p> w0] <UNK> <UNK>\n  label      1\n"
    );
    assert_holds(&run.stderr, &["b.csv, row 1 (line 3) was skipped: no text"]);
    site.run("show out0 --row 300").fails(1, &["no row 300"]);
    site.run("show out0 --bucket 17").fails(2, &["[16, 24, 32"]);
}

#[test]
fn the_survey_agrees_with_the_shards() {
    let site = corpus();
    let rows = site.compile(&format!("a.csv {WHITESPACE} --hash 5000 --pad none")).rows("train");
    let ids: Vec<_> =
        rows.iter().flat_map(|row| row["input_ids"].as_array().unwrap()).map(Value::as_i64).collect();
    let (mut seen, mut again) = (BTreeSet::new(), BTreeSet::new());
    again.extend(ids.into_iter().filter(|id| !seen.insert(*id)));
    let survey = &inspect(&site, "out0")["survey"];
    assert_eq!(
        [&survey["ids"]["used"], &survey["ids"]["used_once"]],
        [seen.len(), seen.len() - again.len()].map(Value::from).each_ref()
    );
    assert_eq!(survey["ids"]["growth"].as_array().unwrap().last().unwrap(), &json!([300, seen.len()]));
    assert_eq!(survey["labels"][0]["splits"]["train"]["counts"], json!({"1": 100, "2": 100, "3": 100}));
    assert_eq!(survey["lengths"]["train"]["5"], rows.iter().filter(|row| row["length"] == 5).count());
    assert_holds(&site.run("inspect out0").succeeds().stdout, &["33.3%", "of 5,000 slots", "median"]);
}

#[test]
fn the_flags_in_findings_do_what_they_promise() {
    let site = corpus();
    site.compile(&format!("a.csv {WHITESPACE} --buckets 128 --hash 3000"));
    let report = inspect(&site, "out0");
    assert_holds(&finding(&report, "start at 1"), &["--label-base 1"]);
    let slots = finding(&report, "share their id")
        .split(' ')
        .skip_while(|word| *word != "--hash")
        .nth(1)
        .unwrap()
        .to_owned();
    let better = site.compile(&format!("a.csv {WHITESPACE} --buckets auto --hash {slots}"));
    let buckets = better.manifest["splits"]["train"]["buckets"].as_array().unwrap();
    let [ids, padding] =
        ["ids", "padding"].map(|key| buckets.iter().map(|it| it[key].as_f64().unwrap()).sum::<f64>());
    let promise = format!("--buckets auto would make it {:.0}%", 100.0 * padding / (ids + padding));
    assert_holds(&finding(&report, "padding"), &[&promise]);
    let used = inspect(&site, "out1")["survey"]["ids"]["used"].as_f64().unwrap();
    assert!((0.02..0.06).contains(&(used / slots.parse::<f64>().unwrap())), "{used} of {slots}");
}

#[test]
fn inspect_finds_sorted_labels_new_classes_and_the_reasons_for_rejects() {
    let site = Site::with("a.csv", format!("label,text\n{}{}", "no,a\n".repeat(90), "yes,b\n".repeat(10)));
    site.write("b.csv", "label,text\nmaybe,c\nno,\nno,\nno,a b c d\nno,a b c d e\n");
    site.compile(&format!("a.csv test=b.csv {WHITESPACE} --buckets 8 --overflow reject --max-rejects 2"));
    let report = inspect(&site, "out0");
    assert_holds(&finding(&report, "sorted"), &["train is sorted by label"]);
    assert_holds(&finding(&report, "lacks"), &["\"maybe\""]);
    assert_holds(&finding(&report, "accuracy"), &["90% of train is \"no\""]);
    let reasons = report["survey"]["reasons"].as_array().unwrap().iter();
    let reasons: Value = reasons.map(|it| json!([it["rows"], it["first"]["outcome"]])).collect();
    assert_eq!(reasons, json!([[2, "skipped"], [2, "rejected"]]));
}

#[test]
fn trace_ends_in_the_row_that_compile_wrote() {
    let text = "A <b>Kettle</b> &amp; a lid. It boils, kettle";
    let site = Site::with("a.csv", format!("label,text\n1,\"{text}\"\n"));
    site.write("pieces.json", SUBWORDS);
    let settings = [
        "--lowercase --ngrams 3",
        "--hash 1000 --buckets 12",
        "--tokenizer pieces.json --lowercase --max-tokens 3",
    ];
    let traces = [0, 1, 2].map(|number| {
        let row = site.compile(&format!("a.csv --pad none {}", settings[number])).rows("train").remove(0);
        let trace = objects(run_with(&site, &format!("trace out{number} --json"), &[text])).remove(0);
        assert_eq!(
            (&trace["columns"][0]["ids"], &trace["rows"][0]["bucket"]),
            (&row["input_ids"], &row["bucket"])
        );
        assert_eq!(stage(&trace, "cleaned"), json!(["A Kettle & a lid. It boils, kettle"]));
        trace
    });
    assert_eq!(stage(&traces[0], "tokens")[1], "Kettle");
    assert_eq!(stage(&traces[0], "3-grams")[0], "<p> a kettle");
    assert_eq!(stage(&traces[1], "sentences")[7], "</s>");
    assert_eq!(stage(&traces[1], "truncated"), json!(["<p>", "A", "Kettle", "&", "a", "</p>"]));
    assert_eq!(stage(&traces[1], "lower case"), Value::Null);
    assert_eq!(stage(&traces[2], "lower case"), json!(["a", "kett", "##le"]));
    assert_holds(&site.run("trace out0 zebra").succeeds().stdout, &["unknown     zebra [<p> zebra]"]);
    assert_holds(&site.run("trace out0 <br>").succeeds().stdout, &["train: skipped: no text"]);
    site.run("trace out0 a fine kettle").fails(2, &["at most 1 text;"]);
}

#[test]
fn the_mindspore_scripts_files_are_shown_traced_and_described() {
    let site = Site::with("a.csv", "2,Hi there,It works\n");
    site.run("mindspore-fasttext --train_file a.csv --test_file a.csv --class_num 2").succeeds();
    let shown = objects(site.run("show . --split test --json")).remove(0);
    let trace = objects(run_with(&site, "trace . --json --split test", &["Hi there", "It works"])).remove(0);
    assert_eq!(trace["columns"][0]["ids"], shown["stored"]["src_tokens"]);
    assert_eq!(stage(&trace, "tokens, n-grams"), shown["decoded"]["src_tokens"]);
    assert_eq!(trace["rows"][0]["bucket"], 467);
    site.run("show . --row 0").fails(2, &["do not say where"]);
    let file = site.run("inspect train_dataset_bs_64.mindrecord").succeeds().stdout;
    assert_holds(&file, &["MindRecord 3.0, 1 row", "src_tokens", "[-1]"]);
    site.run("inspect a.csv").fails(2, &["compile"]);
}

#[test]
fn users_text_stays_text_on_the_terminal_and_in_the_page() {
    let odd = "\u{1b}[31m\u{9b}\u{7f}\u{202e}<script>'";
    // Windows allows none of these in a file's name.
    let name = if cfg!(windows) { odd.replace(['\u{1b}', '<', '>'], "") } else { odd.to_owned() };
    let (site, file, out) = (Site::new(), format!("{name}.csv"), format!("{name}out"));
    site.write(&file, format!("label,{odd}\n{odd},{odd} a\nb,\n{odd}b,\"\n\"\n"));
    site.write("test.csv", format!("label,{odd}\n{odd}new,{odd}new\n"));
    let job = format!("{file} test=test.csv {WHITESPACE} --clean none --text {odd} --keep {odd}");
    let lines = [
        (0, format!("compile {job} --out {out}")),
        (0, format!("compile {job} --out other --json")),
        (1, format!("compile {job} --out refused --classes x")),
        (1, format!("compile {file} --out refused --header --text {odd}x")),
        (2, format!("compile {job} --out refused --format {odd}")),
        (2, format!("compile ../x={file} --out refused")),
        (2, format!("--{odd}")),
        (0, format!("init {job}")),
        (0, format!("inspect {out} --html page.html")),
        (0, format!("inspect {out} --json")),
        (0, format!("show {out} --row 0,1")),
        (0, format!("show {out} --json")),
        (2, format!("show {out} --source x")),
        (0, format!("trace {out} {odd}")),
        (0, format!("trace {out} {odd} --json")),
        (0, format!("vocab {out}")),
        (0, format!("verify {out}")),
        (1, format!("encode {out} --jsonl")),
    ];
    let is_plain = |text: &str| !text.contains(['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}']);
    for (status, line) in lines {
        let run = site.feed(&line, "{}\n");
        assert_eq!(run.status, Some(status), "{line:?}: {}", run.stderr);
        assert!(
            is_plain(&run.stdout) && is_plain(&run.stderr),
            "{line:?}: {:?} {:?}",
            run.stdout,
            run.stderr
        );
    }
    let page = fs::read_to_string(site.path("page.html")).unwrap();
    assert!(
        is_plain(&page)
            && ["<script", "http:", "https:", "src=", "href="].iter().all(|it| !page.contains(it))
    );
    assert_holds(&page, &["&lt;script&gt;", "Lengths", "Balance of label", "Unknown words", "Rows left out"]);
    assert_eq!(objects(site.run(&format!("show {out} -n 1 --json")))[0]["decoded"]["label"], odd);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let site = corpus();
    let compile = format!("compile a.csv {WHITESPACE} --out out");
    let init = format!("init a.csv {WHITESPACE}");
    let reports = ["inspect out", "show out", "trace out a", "vocab out", "verify out", "encode out"];
    for line in [&compile, &init, "completions bash", "schema recipe", "--help"].into_iter().chain(reports) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let input = Stdio::from(fs::File::open(site.path("a.csv")).unwrap());
        let run: Run = site.command(line).stdin(input).stdout(writer).output().unwrap().into();
        assert!(run.status == Some(0) && !run.stderr.contains("error"), "{line}: {}", run.stderr);
    }
}

#[test]
fn every_command_has_help_examples_and_completions() {
    let site = Site::new();
    let (help, script) =
        (site.run("--help").succeeds().stdout, site.run("completions fish").succeeds().stdout);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<&str> = names.filter(|name| *name != "help").collect();
    assert!(names.len() >= 10, "{help}");
    for name in names {
        let help = site.run(&format!("{name} --help")).succeeds().stdout;
        assert_holds(&help, &[&format!("Usage: shardwright {name}")]);
        assert_holds(help.split_once("\nExample").expect(name).1, &[&format!("shardwright {name} ")]);
        assert_holds(&script, &[&format!("-a \"{name}\"")]);
    }
}

#[test]
fn what_is_mistyped_gets_a_suggestion() {
    let site = corpus();
    site.write("job.toml", "[buckets]\nedgs = [8]\n");
    site.compile(&format!("a.csv {WHITESPACE}"));
    site.run("inspcet out0").fails(2, &["'inspect'"]);
    site.run("show out0 --split trian").fails(2, &["did you mean \"train\""]);
    site.refuses("a.csv --bukets 8", 2, &["'--buckets'"]);
    site.refuses("a.csv --overflow spilt", 2, &["split"]);
    site.refuses("a.csv --recipe job.toml", 2, &["did you mean `edges`"]);
    site.refuses(&format!("a.csv {WHITESPACE} --text txet"), 1, &["did you mean", "\"text\""]);
}

#[test]
fn show_lays_annotations_out_by_token() {
    let words =
        "1\tCats\tcat\tNOUN\t_\tNumber=Plur\t2\tnsubj\t_\t_\n2\tnap\tnap\tVERB\t_\t_\t0\troot\t_\t_\n\n";
    let site = Site::with("a.conllu", words);
    site.compile(&format!("a.conllu --preset ud {WHITESPACE}"));
    let shown = site.run("show out0").succeeds().stdout;
    let lines: Vec<String> =
        shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(lines[1].starts_with("input_ids chars lemma upos xpos feats head deprel"), "{shown}");
    assert!(lines[2].starts_with("Cats Cats cat NOUN _ Number=Plur 1 nsubj") && lines.len() == 4, "{shown}");
    assert_eq!(inspect(&site, "out0")["survey"]["labels"][0]["names"], json!({"0": "NOUN", "1": "VERB"}));
}

#[test]
fn a_page_replaces_no_data() {
    let site = corpus();
    site.run(&format!("compile a.csv {WHITESPACE} --out data")).succeeds();
    site.run("inspect data --html data/report.html").fails(2, &["outside"]);
    site.run("inspect data --html a.csv").fails(2, &["not a page"]);
    site.run("inspect a.csv").fails(2, &["compile"]);
    for _ in 0..2 {
        site.run("inspect data --html report.html").succeeds();
    }
}

#[test]
fn findings_name_only_a_limit_that_was_reached() {
    let site = corpus();
    site.write("b.csv", "label,text\n1,all new words\n");
    let flags = "--buckets 16 --max-tokens 999 --max-vocab 999999 --out data";
    site.run(&format!("compile train=a.csv test=b.csv {WHITESPACE} {flags}")).succeeds();
    let report = inspect(&site, "data");
    assert_holds(&finding(&report, "truncated"), &["--buckets ladder"]);
    assert_holds(&finding(&report, "unknown"), &["--ngrams 1"]);
}

#[test]
fn a_share_of_several_labels_counts_rows() {
    let site = Site::with("a.csv", "label,text\nx|y,a\nx|z,b\n");
    site.run(&format!("compile a.csv {WHITESPACE} --label-kind multi --out data")).succeeds();
    let shown = site.run("inspect data").succeeds().stdout;
    assert_holds(shown.lines().find(|line| line.trim_start().starts_with("x ")).unwrap(), &["100"]);
}

#[test]
fn init_notes_what_its_recipe_would_get_wrong() {
    for (content, note) in [
        (&b"label,text\n1,a\n0,caf\xe9\n"[..], "--encoding"),
        ("label,text\n1,很快，好吃\n".as_bytes(), "--tokenizer chars"),
        (br#"{"text": "Ada", "spans": [{"start": 0, "end": 3, "label": "PER"}]}"#, "--preset ner"),
    ] {
        let recipe = Site::with("input", content).run(&format!("init input {WHITESPACE}")).succeeds().stdout;
        assert_holds(recipe.lines().find(|line| line.starts_with("# Note")).unwrap(), &[note]);
    }
}
