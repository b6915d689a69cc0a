use super::file;

#[test]
fn sentences_end_at_blank_lines_of_any_kind() {
    let job = file("train.txt").columns("", "*,*syntax");
    let text = "-DOCSTART- -X- O\n\n# O\n\" O\n \t\n\nb O\n-DOCSTART- O\nc O";
    assert_eq!(job.rows(text), ["# O\n\" O|conll", "b O|conll", "c O|conll"]);
    for ending in ["\n", "\r\n", "\r"] {
        let rows = job.read(text.replace('\n', ending)).unwrap().0;
        assert_eq!(rows.iter().map(|row| row.line).collect::<Vec<_>>(), [3, 7, 9]);
        assert!(rows.iter().all(|row| !row.shown().contains('\r')));
    }
}

#[test]
fn a_treebank_is_known_by_its_columns() {
    let word = "1\ta\t_\t_\t_\t_\t0\troot\t_\t_";
    let rows = file("dev").columns("", "*,*syntax").rows(format!("# about\n\n# text = a\n{word}\n\n"));
    assert_eq!(rows, [format!("# text = a\n{word}|conllu")]);
}

#[test]
fn json_records_come_whole() {
    let rows = file("a.jsonl").columns("", "*,*syntax").rows(" {\"text\": \"a\"}\n");
    assert_eq!(rows, ["<json>{\"text\": \"a\"}|<null>"]);
}

#[test]
fn a_mismatch_of_file_and_recipe_names_the_flag() {
    file("a.conllu").fails("1\ta\n", &["--preset ud"]);
    file("a.conll").fails("a O\n", &["--preset ner"]);
    file("a.csv").columns("", "*").fails("a,b\n", &["--input-format"]);
}
