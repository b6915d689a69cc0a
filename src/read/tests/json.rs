//! JSON whose records are not simply its lines, and paths into lists.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use super::{Job, file};

fn under(key: &str) -> Job {
    file("a.json").with(|o| o.records = Some(key.into()))
}

#[test]
fn records_are_found_under_their_key_and_keep_their_lines() {
    let document = r#"{"x": {"data": [{"text": "no"}]}, "y": "data", "z": [{"data": []}],
        "Data": [
            {"text": "a", "data": [1]},
            {"text": "b"}
        ], "after": [{"text": "no"}]}
        {"data": []} {"data": [{"text": "c"}]}"#;
    let rows = under("data").read(document).unwrap().0;
    let seen: Vec<_> = rows.iter().map(|row| format!("{} {}", row.line, row.shown())).collect();
    assert_eq!(seen, ["3 a", "4 b", "6 c"]);
    assert_eq!(under("a.b.c").rows(r#"{"a": {"b.c": [{"text": "a"}]}}"#), ["a"]);
    under("rows").fails(document, &["line 5", "\"rows\"", "--records"]);
    under("data").fails("{\"data\": [{\"text\": \"a\"}],\n\"more\": \"cut", &["line 2", "cut short"]);
    under("data").fails(r#"{"data": [{"text": "a"} {"text": "b"}]}"#, &["invalid JSON"]);
    under("data").fails(r#"{"data": []}"#, &["empty"]);
}

#[test]
fn what_surrounds_the_records_may_pass_the_limit_on_a_record() {
    let other = json!(vec![json!({"text": "no"}); 20_000]);
    let document = json!({"train": other, "test": [{"text": "a"}], "dev": other}).to_string();
    assert_eq!(under("test").with(|o| o.max_record_bytes = 100).rows(document), ["a"]);
}

#[test]
fn an_object_that_holds_the_records_is_not_taken_for_one() {
    let json = file("a.json");
    json.fails(r#"{"description": "x", "a b": {"rows": [{"text": "a"}]}}"#, &["--records 'a b.rows'"]);
    json.fails(r#"{"authors": [{"name": "x"}], "data": [{"text": "a"}]}"#, &["--records data"]);
    json.fails(
        format!("{{\"data\": [{}{{}}]}}", "{\"text\": \"a\"},\n".repeat(100_000)),
        &["--records data"],
    );
    for table in [r#"{"text": {"0": "a"}, "label": {"0": 1}}"#, r#"{"text": ["a", "b"], "label": [1, 0]}"#] {
        json.fails(table, &["orient=\"records\""]);
    }
    assert_eq!(json.rows(r#"{"text": "a", "spans": [{"text": "b"}]}"#), ["a"]);
    assert_eq!(json.rows(r#"{"title": "a", "authors": [{"name": "b"}]}"#), ["a"]);
}

#[test]
fn a_path_may_hold_an_index() {
    let lines = "{\"a\": [{\"t\": \"x\\n\"}, {\"t\": \"y\"}], \"b\": {\"c\": [[7]]}}\n{\"a\": [], \"b\": {\"c\": 3}}\n";
    assert_eq!(
        file("a.jsonl").columns("b.c.0.0", "a.0.t,a.-1.t").rows(lines),
        ["7|x\n|y", "<null>|<null>|<null>"]
    );
    let layout = file("a.jsonl").columns("", "a.0.txt").read(lines).unwrap().1;
    assert!(layout.warnings[0].contains("a.0.txt"));
}

#[test]
fn half_a_surrogate_pair_is_named() {
    let lines = "{\"text\": \"\\ud83d\\ude00 \\\\ud800\"}\n{\"text\": \"\\ud83d\\ude00 \\ud83d x\"}\n";
    file("a.jsonl").rejects(lines, 2, "\\ud83d is half of a surrogate pair");
}

#[test]
fn blank_lines_past_the_limit_are_placed_alike_in_any_block() {
    // Opening a file parses its start as one block, so the blank lines must come later.
    let array = format!("[{}{}{{}}]", r#"{"text":"a"},"#.repeat(6000), "\n".repeat(40));
    file("a.json").with(|o| o.max_record_bytes = 24).fails(array, &["line 25:", "--max-record-size"]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    #[test]
    fn wrapped_and_indented_json_reads_back(texts in vec("[aé,:\\[\\]{}\"\\\\\n]{0,12}", 1..8)) {
        let objects: Vec<_> = texts.iter().map(|text| json!({"x": [{"y": text}], "text": text})).collect();
        let wrapped = json!({&texts[0]: objects, "in": {"data": objects}, "last": texts});
        prop_assert_eq!(&under("in.data").rows(wrapped.to_string()), &texts);
        prop_assert_eq!(&under("in.data").rows(format!("{wrapped:#}")), &texts);
        prop_assert_eq!(&file("a").rows(objects.iter().map(|object| format!("{object:#}")).collect::<String>()), &texts);
    }
}

#[test]
fn a_wrapper_is_not_read_as_its_description() {
    let json = file("a.json");
    let long = format!("[{}\"a\"]", "\"one\",".repeat(300_000));
    for records in
        [r#"["one","two"]"#, r#"[["good",1],["bad",0]]"#, r#"{"a":{"text":"x"},"b":{"text":"y"}}"#, &long]
    {
        let wrapper = |key: &str| format!(r#"{{"description":"my set","{key}":{records}}}"#);
        json.fails(wrapper("data"), &["\"data\" is not a list of objects", "--input-format jsonl"]);
        assert!(json.read(wrapper("quotes")).unwrap().1.warnings[0].contains("\"quotes\""));
    }
    json.fails(r#"{"description":"my set","data":[{"q":"a"}]}"#, &["--records data"]);
    for record in [
        r#"{"title":"a","tags":["one","two"]}"#,
        r#"{"title":"a","body":["one","two"]}"#,
        r#"{"title":"a","label":1,"data":["one"]}"#,
    ] {
        assert!(json.read(record).unwrap().1.warnings.is_empty(), "{record}");
    }
}

#[test]
fn the_key_of_the_records_applies_to_each_object_of_an_array() {
    let wrappers = r#"[{"title": "no", "data": [{"text": "a"}]}, {"data": [{"text": "b"}]}]"#;
    assert_eq!(under("data").rows(wrappers), ["a", "b"]);
    under("data").fails(&wrappers[..wrappers.len() - 1], &["never closed"]);
    under("nonsense").fails(r#"[{"text": "a"}]"#, &["\"nonsense\"", "--records, or leave it out"]);
    under("data").fails(r#"["a"]"#, &["leave out --records"]);
}
