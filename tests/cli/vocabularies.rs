//! Orders, pruning, reuse, extension, sharing and spilling.

use serde_json::json;

use crate::common::Site;
use crate::decode::{WORDS, json_lines};

fn site() -> Site {
    let site = Site::with("a.csv", "label,text\nx,d a c\ny,b c a c b\n");
    site.write("b.csv", "label,text\nz,z c y y\ny,a\n");
    site
}

#[test]
fn orders_and_pruning_break_ties_by_first_appearance() {
    let site = site();
    for (flags, entries) in [
        ("", "d|a|c|b"),
        ("--vocab-order frequency", "c|a|b|d"),
        ("--vocab-order stanza-chars", "c|b|a|d"),
        ("--min-count 2", "a|c|b"),
        ("--max-vocab 4", "a|c"),
        ("--max-vocab 4 --vocab-order frequency", "c|a"),
        ("--min-count 2 --ngrams 2", "a|c|a c|b"),
        ("--min-count 2 --max-tokens 3", "a|c"),
        ("--specials <PAD>,<UNK>,<EMPTY>,<ROOT> --max-vocab 5", "<EMPTY>|<ROOT>|c"),
    ] {
        let out = site.compile(&format!("a.csv test=b.csv {WORDS} {flags}"));
        assert_eq!(out.vocabulary("input_ids"), format!("<PAD>|<UNK>|{entries}"), "{flags}");
    }
}

#[test]
fn text_that_spells_a_special_is_another_entry() {
    let out = Site::with("a.txt", "<PAD> <p>\n")
        .compile(&format!("a.txt {} --clean none", WORDS.replace("no-", "")));
    assert_eq!(out.column("train", "input_ids"), json!([[2, 3, 4, 5]]));
    assert_eq!(out.vocabulary("input_ids"), "<PAD>|<UNK>|<p>|<PAD>|<p>|</p>");
}

#[test]
fn a_reused_vocabulary_is_frozen_and_brings_its_settings() {
    let site = site();
    let base = site.compile(&format!("a.csv {WORDS} --vocab-order frequency"));
    let out = site.compile("b.csv --vocab out0 --buckets none");
    assert_eq!(out.vocabulary("input_ids"), base.vocabulary("input_ids"));
    assert_eq!(out.column("train", "input_ids"), json!([[1, 2, 1, 1], [3]]));
    assert_eq!(out.column("train", "label"), json!([2, 1]));
    for flag in ["--ngrams 2", "--lowercase", "--tokenizer en", "--clean none", "--hash 9", "--min-count 2"] {
        site.refuses(
            &format!("b.csv --vocab out0 {flag}"),
            2,
            &[flag.split(' ').next().unwrap(), "conflicts"],
        );
    }
    site.refuses("b.csv --vocab out0 --classes y,x,z", 2, &["--classes"]);
    std::fs::remove_dir_all(&base.path).unwrap();
    assert_eq!(out.dataset().encoder().unwrap().encode("d q").unwrap(), [5, 1]);
}

#[test]
fn extending_never_changes_an_old_id() {
    let site = site();
    site.compile(&format!("a.csv {WORDS}"));
    for (flags, added) in [
        ("", "z|y"),
        ("--vocab-order frequency", "y|z"),
        ("--vocab-order stanza-chars", "y|z"),
        ("--min-count 2", "y"),
        ("--max-vocab 7", "y"),
    ] {
        let out = site.compile(&format!("b.csv --extend-vocab out0 {flags}"));
        assert_eq!(out.vocabulary("input_ids"), format!("<PAD>|<UNK>|d|a|c|b|{added}"), "{flags}");
    }
    site.run("compile b.csv --extend-vocab out0 --out out0 --overwrite").succeeds();
    assert_eq!(site.open("out0").vocabulary("input_ids"), "<PAD>|<UNK>|d|a|c|b|z|y");
}

#[test]
fn fields_share_a_vocabulary_by_name() {
    let field = |name, column, tokenizer, vocabulary| {
        format!(
            "[[fields]]\nname = '{name}'\nkind = 'text'\ncolumns = ['{column}']\ntokenizer = '{tokenizer}'\n\
             ids.vocab.name = '{vocabulary}'\n"
        )
    };
    let fields = [
        field("question", "q", "whitespace", "words"),
        field("answer", "a", "whitespace", "words"),
        field("letters", "a", "chars", "letters"),
    ];
    let site = Site::with("job.toml", fields.concat());
    site.write("a.csv", "q,a\nso no,on so\n");
    let out = site.compile("a.csv --recipe job.toml --no-sentence-tags --ngrams 1 --buckets none");
    assert_eq!(out.vocabulary("words"), "<PAD>|<UNK>|so|no|on");
    assert_eq!(out.column("train", "answer"), json!([[4, 2]]));
    assert_eq!(out.column("train", "letters"), json!([[2, 3, 4, 2]]));
    let found = json_lines(&site.run("vocab out0 n x --id 4 --name letters").succeeds().stdout);
    let expected =
        [json!({"id": 3, "token": "n"}), json!({"id": null, "token": "x"}), json!({"id": 4, "token": "s"})];
    assert_eq!(found, expected);
    assert_eq!(
        site.compile("a.csv --recipe job.toml --vocab out0 --buckets none").rows("train"),
        out.rows("train")
    );
}

#[test]
fn counting_under_a_memory_limit_gives_the_same_bytes() {
    let line =
        |row: usize| (0..20).map(|at| format!("w{} ", (row * 20 + at).pow(2) / 7 % 9973)).collect::<String>();
    let site = Site::with("a.txt", (0..1500).map(|row| line(row) + "\n").collect::<String>());
    let arguments = format!("a.txt {WORDS} --ngrams 2");
    // Half of this limit cannot hold the entries, and counting gets only a quarter of it.
    site.refuses(&format!("{arguments} --memory 1MB"), 1, &["--min-count", "--max-vocab", "--hash"]);
    for pruning in ["--max-vocab 500 --vocab-order frequency", "--min-count 7"] {
        let free = site.compile(&format!("{arguments} {pruning}"));
        assert!(free.manifest["vocabularies"]["input_ids"]["size"].as_u64() > Some(100));
        assert_eq!(site.compile(&format!("{arguments} {pruning} --memory 1MB")).files(), free.files());
    }
}

#[test]
fn a_pruned_word_that_has_a_vector_comes_back() {
    let site = Site::with("a.txt", "a b a b z y a b\n");
    site.write("vectors.txt", "z 1 2\na 3 4\n");
    let job =
        "a.txt --tokenizer whitespace --ngrams 2 --min-count 2 --vectors vectors.txt --extend-from-vectors";
    let (whole, as_tasks) = (site.compile(job), site.compile(&format!("{job} --resume")));
    assert_eq!(whole.rows("train"), as_tasks.rows("train"));
    assert_eq!(whole.manifest["splits"]["train"]["vocabularies"]["input_ids"]["from_vectors"], 1);
}
