use super::{Problem, file};
use crate::recipe::{Quote, ReadOptions};

#[test]
fn ordinary_files_read_as_their_clean_twin() {
    for variant in [
        "label,text\n1,good day\n0,bad\n",
        "1,good day\n0,bad",
        "\u{feff}label,text\r\n1,good day\r\n0,bad\r\n",
        "label,text\r1,good day\r0,bad\r",
        "\n\nlabel,text\n\n1,good day\n  \n0,bad\n\n",
        "label;text\n1;good day\n0;bad\n",
        "1;good day\n0;bad\n",
        "1\tgood day\n0\tbad\n",
        "label|text\n1|good day\n0|bad\n",
        "sep=;\nlabel;text\n1;good day\n0;bad\n",
        "sep=:\n1:good day\n0:bad\n",
        "My export\n\nlabel,text\n1,good day\n0,bad\n",
        "My export,\n,\nlabel,text\n1,good day\n0,bad\n",
        "Reviews, all of them\nExported;2024-01-02\nlabel;text\n1;good day\n0;bad\n",
        "Exported,2024-01-02\nlabel,text\n1,good day\n0,bad\n",
        "Review\nlabel,text\n1,good day\n0,bad\n",
        "Title,My data\nlabel,text\n1,good day\n0,bad\n",
        " Text ,LABEL\ngood day,1\nbad,0\n",
        ",label,text\n0,1,good day\n1,0,bad\n",
        "label,text,,\n1,good day,,\n0,bad\n",
        "label,text\n1,good day,\n0,bad,\n",
        "1,good day,,\n0,bad,,\n",
        "\"label\",\"text\"\n\"1\",\"good day\"\n\"0\",\"bad\"",
    ] {
        for name in ["a.csv", "a.txt", "a"] {
            assert_eq!(file(name).rows(variant), ["1|good day", "0|bad"], "{name}: {variant:?}");
        }
    }
}

#[test]
fn punctuation_in_text_is_not_the_delimiter() {
    let csv = file("a.csv");
    assert_eq!(csv.rows("1;so, yes\n0;well, no\n"), ["1|so, yes", "0|well, no"]);
    assert_eq!(csv.rows("1,so; yes\n0,well; no\n"), ["1|so; yes", "0|well; no"]);
    assert_eq!(csv.rows("text\nso; yes\nwell; no\n"), ["so; yes", "well; no"]);
    assert_eq!(file("a.csv").columns("1", "2").rows("0,5;yes\n1,25;no\n"), ["0,5|yes", "1,25|no"]);
    let lists = file("a.tsv").columns("1", "2");
    assert_eq!(lists.rows("4,27\tyes\n1,2\tno\n"), ["4,27|yes", "1,2|no"]);
}

#[test]
fn text_is_never_retyped_or_cut() {
    let long = "x".repeat(300_000);
    for text in ["NA", "null", "None", "007", "review", "a 5\" disk", "a\0b", "a\u{85}b\u{2028}c", &long] {
        assert_eq!(
            file("a.csv").rows(format!("1,{text}\n0,{text}\n")),
            [format!("1|{text}"), format!("0|{text}")]
        );
    }
    assert_eq!(file("a.csv").rows("1,hello\n0,review\n"), ["1|hello", "0|review"]);
    assert_eq!(file("a.csv").rows("2.0e+00,a\n1.0e+00,b\n"), ["2.0e+00|a", "1.0e+00|b"]);
    assert_eq!(file("a.csv").rows(" 2 ,a\n2.0,b\n"), [" 2 |a", "2.0|b"]);
}

#[test]
fn records_know_their_lines() {
    let (rows, layout) =
        file("a.csv").read("Title\n\nNote\nlabel;text\n1;\"a\r\n\"\"b\"\"\"\n\n;\n0;c").unwrap();
    let seen: Vec<_> = rows.iter().map(|row| (row.line, row.shown())).collect();
    assert_eq!(seen, [(5, "1|a\r\n\"b\"".into()), (8, "<blank>".into()), (9, "0|c".to_owned())]);
    assert_eq!(layout.to_string(), "CSV, ';', header on line 4, 2 title rows");
    assert_eq!(layout, serde_json::from_str(&serde_json::to_string(&layout).unwrap()).unwrap());
    let (rows, layout) =
        file("a.csv").with(|o| o.skip_rows = Some(2)).read("1,\"x\r\n2,y\r\n3,z\r\n").unwrap();
    assert_eq!((rows[0].line, rows[0].shown().as_str(), layout.title_rows), (3, "3|z", 2));
}

#[test]
fn tsv_quoting_is_decided_by_the_first_mebibyte() {
    let tsv = file("a.tsv");
    assert_eq!(tsv.rows("1\t\"open\n0\tnext\n1\ta \"b\" c\n"), ["1|\"open", "0|next", "1|a \"b\" c"]);
    assert_eq!(tsv.rows("1\t\"open\n0\tnext\n"), ["1|\"open", "0|next"]);
    assert_eq!(tsv.rows("1\t\"a \"\"b\"\"\nc\"\n0\tnext\n"), ["1|a \"b\"\nc", "0|next"]);
    let late = format!("1\t{}\n", "x".repeat(1000)).repeat(1100) + "0\t\"so\" he said\n";
    tsv.fails(&late, &["line 1101", "--quote none"]);
    assert_eq!(tsv.with(|o| o.quote = Some(Quote::None)).rows(&late)[1100], "0|\"so\" he said");
}

#[test]
fn an_open_quote_never_merges_rows() {
    let csv = file("a.csv");
    csv.fails("1,\"open\n0,\"next\"\n", &["a.csv, line 1:", "quote"]);
    csv.fails("label,text\n1,a\n1,\"open\n0,next\n", &["line 3:", "--quote none"]);
    csv.fails("1,\"a\nb\",\"open\n0,c,d\n", &["line 2:"]);
    csv.rejects("1,a\n0,\"so\" he said\n1,b\n", 2, "--quote none");
}

#[test]
fn damaged_rows_are_rejected_not_shifted() {
    let csv = file("a.csv");
    csv.rejects("1,a\n0,b, c\n1,d\n", 2, "3 columns");
    csv.rejects("1,a, b\n0,b\n1,d\n", 1, "3 columns");
    csv.rejects("label,text\n1,a\n0,b, c\n", 3, "3 columns");
    csv.rejects("label,text,note\n1,a,\n0,b, c,\n", 3, "4 columns");
    csv.rejects("text,label,,\na,1,,\nb, c,0,\n", 3, "3 columns");
    csv.rejects("label,text\n1,a\nb\n", 3, "only 1");
    csv.rejects("label,text\n1,a\nlabel,text\n0,b\n", 3, "repeats the header");
    csv.rejects(b"1,a\n0,caf\xe9\n", 2, "--encoding");
}

#[test]
fn spilled_text_is_joined_again() {
    let rows = file("a.csv").read("label,text,,,\n1,a,,,\n0,b, c,\"d\"\"\",\n").unwrap().0;
    let seen: Vec<_> = rows.iter().map(|row| (row.shown(), row.spilled)).collect();
    assert_eq!(seen, [("1|a".to_owned(), false), ("0|b, c,d\"".to_owned(), true)]);
}

#[test]
fn columns_are_guessed_only_when_clear() {
    let csv = file("a.csv");
    assert_eq!(csv.rows("id,description,Class Index,title\n7,a,1,b\n"), ["1|a|b"]);
    assert_eq!(csv.rows("id,text\n7,a\n"), ["a"]);
    assert_eq!(csv.rows("1,a,b\n2,c,d\n"), ["1|a|b", "2|c|d"]);
    csv.fails("v1,v2\nham,a\nspam,b\n", &["1 \"v1\", 2 \"v2\"", "--header", "--text"]);
    csv.fails("0,1\n1,a\n0,b\n", &["--header"]);
    csv.fails("label,category,text\n1,x,a\n", &["label or category", "--label"]);
    csv.fails("label,tweet\n1,a\n", &["\"tweet\"", "--text"]);
    csv.fails("0,1,a\n1,0,b\n", &["--text"]);
    csv.fails("ham,a\nham,b\n", &["--label"]);
    csv.fails("ham,a\nspam,review\nspam,c\n", &["--header"]);
}

#[test]
fn columns_are_found_by_name_or_position() {
    let spam = "Messages\nv1,v2\nham,a\nham,b\n";
    assert_eq!(file("a.csv").columns("V1", " v2").rows(spam), ["ham|a", "ham|b"]);
    let by_position = file("a.csv").columns("1", "2");
    by_position.fails(spam, &["--header"]);
    assert_eq!(by_position.rows("ham,a\nham,b\n"), ["ham|a", "ham|b"]);
    assert_eq!(by_position.clone().with(|o| o.header = Some(true)).rows(spam), ["ham|a", "ham|b"]);
    assert_eq!(by_position.with(|o| o.header = Some(false)).rows("label,text\n"), ["label|text"]);
    file("a.csv")
        .columns("label", "txet")
        .fails("label,text\n1,a\n", &["did you mean \"text\"", "1 \"label\""]);
    file("a.csv").columns("0", "2").fails("1,a\n", &["count from 1"]);
    file("a.csv").fails("label,text,text\n1,a,b\n", &["several columns"]);
}

#[test]
fn files_without_records_say_so() {
    file("a.csv").fails("", &["empty"]);
    file("a.csv").fails("\u{feff}\r\n\n", &["empty"]);
    file("a.csv").fails("sep=;\n", &["empty"]);
    file("a.csv").fails("label,text\n\n", &["only a header"]);
    file("a.csv").with(|o| o.skip_rows = Some(u64::MAX)).fails("1,a\n", &["empty after --skip-rows"]);
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let small = |options: &mut ReadOptions| options.max_record_bytes = 20;
    let csv = file("a.csv").with(small);
    assert_eq!(csv.rows(format!("1,{}\r\n0,a\r\n", "x".repeat(18))).len(), 2);
    csv.fails(format!("0,a\n1,{}\n0,a\n", "x".repeat(19)), &["line 2", "--max-record-size"]);
    csv.fails(format!("0,a\n1,\"{}", "x\n".repeat(99_999)), &["line 2", "quote"]);
    file("a.csv").fails("1,".repeat(10_001), &["limit of 10000 columns"]);
    file("a.txt").with(small).fails("x".repeat(99_999), &["line 1", "--max-record-size"]);
    file("a.json")
        .with(small)
        .fails(format!("[{{\"text\":\"{}\"}}]", "x".repeat(99)), &["--max-record-size"]);
}

#[test]
fn python_mode_reads_as_pythons_reader() {
    let python = file("a.tsv").with(|o| o.python_csv = true);
    let rows = python.rows("\u{feff}label,text\n\n1\n\"a\"b\"c,\"d\ne\" f,\n,\n \n");
    assert_eq!(rows, ["label|text", "1", "ab\"c|d\ne f|", "|", " "]);
    python.fails("1,a\n2,\"b\n", &["line 2", "never closed"]);
    assert!(matches!(python.read(b"\xe9").unwrap().0[0].cells, Err(Problem::Bad(_))));
}
