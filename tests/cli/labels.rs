//! Every kind of label, in the forms that people save.

use serde_json::{Value, json};

use crate::common::{Site, assert_holds};
use crate::decode::WORDS;

/// A table with these label cells.
fn table(cells: &[&str]) -> String {
    cells.iter().fold("label,text\n".to_owned(), |table, cell| format!("{table}\"{cell}\",a\n"))
}

/// The labels of a file, and the names of its classes.
#[track_caller]
fn labels(file: &str, flags: &str) -> (Value, Value) {
    let out = Site::with("input", file).compile(&format!("input {WORDS} {flags}"));
    (out.column("train", "label"), out.manifest["classes"]["label"].clone())
}

#[test]
fn whole_numbers_pass_through() {
    let file = table(&[" 2 ", "2.0", "2.000000000000000000e+00", "1E+01", "-1"]);
    assert_eq!(labels(&file, ""), (json!([2, 2, 2, 10, -1]), Value::Null));
    assert_eq!(labels(&table(&["1", "4"]), "--label-base 1").0, json!([0, 3]));
    let run = Site::with("a.csv", table(&["1", "2"])).run(&format!("compile a.csv {WORDS} --out out"));
    assert_holds(&run.succeeds().stderr, &["--label-base 1"]);
}

#[test]
fn names_are_numbered_as_first_seen_or_as_listed() {
    let file = table(&["None", "NA", " None "]);
    assert_eq!(labels(&file, ""), (json!([0, 1, 0]), json!(["None", "NA"])));
    assert_eq!(labels(&file, "--classes x,NA,None"), (json!([2, 1, 2]), json!(["x", "NA", "None"])));
    assert_eq!(labels(&table(&["7", "007"]), "--label-kind class").1, json!(["7", "007"]));

    let site = Site::with("a.csv", file);
    site.write("names.txt", "\u{feff}NA\r\nNone\r\n");
    assert_eq!(
        site.compile(&format!("a.csv {WORDS} --classes @names.txt")).column("train", "label"),
        json!([1, 0, 1])
    );
    site.refuses(&format!("a.csv {WORDS} --classes None"), 1, &["line 3", "\"NA\"", "--classes"]);
}

#[test]
fn several_labels_are_a_list_of_class_ids() {
    let expected = (json!([[0, 1], [], [1]]), json!(["x", "y"]));
    let jsonl = |key: &str, cells: [Value; 3]| -> String {
        cells.map(|cell| json!({"text": "a", key: cell}).to_string() + "\n").concat()
    };
    let cats = [json!({"x": 1.0, "y": 1.0}), json!({"x": 0.0, "y": 0.0}), json!({"x": false, "y": true})];
    assert_eq!(labels(&table(&["x,y", "", "y|y"]), "--label-kind multi"), expected);
    assert_eq!(labels(&table(&["['x', 'y']", "[]", "['y']"]), ""), expected);
    assert_eq!(labels(&jsonl("labels", [json!(["x", "y"]), json!([]), json!(["y"])]), ""), expected);
    assert_eq!(labels(&jsonl("cats", cats), ""), expected);
    assert_eq!(labels("text,x,y\na,1,1\na,0,0\na,0,1.0\n", "--label x,y"), expected);
    assert_eq!(labels("__label__x a __label__y\n__label__y a\n", "").0, json!([[0, 1], [1]]));
    assert_eq!(labels(&table(&["4,27", "3"]), "--label-kind multi"), (json!([[4, 27], [3]]), Value::Null));
}

#[test]
fn real_numbers_need_their_flag() {
    let file = table(&["0.5", "-2", "2.5e-1"]);
    assert_eq!(labels(&file, "--label-kind float").0, json!([0.5, -2.0, 0.25]));
    Site::with("a.csv", file).refuses(&format!("a.csv {WORDS}"), 1, &["--label-kind float"]);
}

#[test]
fn a_misfit_is_rejected_with_its_line() {
    let late = [vec!["1"; 1000], vec!["x"]].concat();
    for (cells, flags, words) in [
        (&late[..], "", ["line 1002", "--label-kind"]),
        (&["1", ""], "", ["line 3", "missing"]),
        (&["1", "2147483648"], "", ["line 3", "int32"]),
        (&["1", "1e+30"], "", ["line 3", "int32"]),
        (&["1", "inf"], "--label-kind float", ["line 3", "finite"]),
    ] {
        Site::with("a.csv", table(cells)).refuses(&format!("a.csv {WORDS} {flags}"), 1, &words);
    }
}

#[test]
fn other_splits_may_add_classes_or_lack_labels() {
    let site = Site::with("a.csv", table(&["x"]));
    site.write("b.csv", table(&["y", "x"]));
    site.write("c.csv", "id,text\n1,a\n");
    let out = site.compile(&format!("a.csv dev=b.csv test=c.csv {WORDS}"));
    assert_eq!([out.column("dev", "label"), out.column("test", "label")], [json!([1, 0]), json!([-100])]);
    assert_holds(&out.warnings(), &["dev: label has classes", "c.csv has no column"]);
    assert_eq!(site.compile(&format!("a.csv {WORDS} --no-label")).rows("train")[0].get("label"), None);
}

#[test]
fn booleans_are_zero_and_one_however_they_are_spelled() {
    assert_eq!(labels(&table(&["True", "false", "TRUE", "0"]), ""), (json!([1, 0, 1, 0]), Value::Null));
    assert_eq!(labels("{\"text\":\"a\",\"label\":true}\n", "").0, json!([1]));
    assert_eq!(labels(&table(&["true", "half-true"]), "").1, json!(["true", "half-true"]));
}

#[test]
fn multi_hot_lists_are_not_taken_for_classes() {
    for cells in [["[0, 1, 0]", "[1, 1, 0]"], ["[0. 1.]", "[1. 0.]"], ["[True, False]", "[True, True]"]] {
        let site = Site::with("a.csv", table(&cells));
        for flags in ["", "--label-kind multi"] {
            site.refuses(&format!("a.csv {WORDS} {flags}"), 1, &["a 0 or 1 for each class"]);
        }
    }
    assert_eq!(labels(&table(&["[0, 1]", "[1]", "[0, 1]"]), "").0, json!([[0, 1], [1], [0, 1]]));
}

#[test]
fn a_class_with_a_well_known_name_does_not_make_a_header() {
    let file = "review,a\nnews,b\nreview,c\nreview,d\n";
    assert_eq!(labels(file, "--label 1 --text 2"), (json!([0, 1, 0, 0]), json!(["review", "news"])));
}
