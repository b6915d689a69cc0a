//! The checks that the programs in `fuzz/` run. Each is in the `fuzz.rs` beside its parser.

/// Runs the check of this name on any bytes.
///
/// # Panics
/// If a parser panics, or differs from its plain twin.
pub fn check(target: &str, input: &[u8]) {
    match target {
        "table" => crate::read::fuzz::table(input),
        "json" => crate::read::fuzz::json(input),
        "conll" => crate::annotate::fuzz::conll(input),
        "clean" => crate::text::clean::fuzz::clean(input),
        "replace" => crate::text::fuzz::replace(input),
        "pattern" => crate::text::tokenize::fuzz::pattern(input),
        "rules" => crate::text::tokenize::fuzz::rules(input),
        "subword" => crate::text::subword::fuzz::subword(input),
        "vectors" => crate::vectors::fuzz::vectors(input),
        "condition" => crate::select::fuzz::condition(input),
        "parquet" => crate::shard::fuzz::parquet(input),
        "mindrecord" => crate::shard::fuzz::mindrecord(input),
        "megatron" => crate::shard::fuzz::megatron(input),
        _ => panic!("there is no fuzz target {target}"),
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use crate::testing::{add_to_corpus, fuzz_input};

    /// These targets find no inputs of their shape in other tests.
    #[test]
    fn first_inputs_pass() {
        let addresses =
            "o'neil@mail.example.co.uk (www.example.org/a) 192.0.2.1 2001:db8::1 +1 (202) 555-0143";
        let text = "Call 555-0143,\nAAAA é aab @ann";
        let cases: [(&str, &[&str]); 8] = [
            ("clean", &[addresses, "ann&#64;example.org"]),
            ("replace", &[r"\b\d{3}-\d+|@\w+", text]),
            ("replace", &[r".*[^A-Z]|[A-Z]", text]),
            ("replace", &[r"(?im)^a*?$|(a|ab)*", text]),
            ("replace", &[r"(?-u:\B)[é\s]?", text]),
            ("pattern", &[text, addresses]),
            ("megatron", &[addresses]),
            ("megatron", &["\x02\x03abcdef\0\x01\x02gh\x01"]),
        ];
        for (target, parts) in cases {
            add_to_corpus(target, &[], parts);
            super::check(target, &fuzz_input(&[], parts));
        }
    }

    #[test]
    fn inputs_that_fuzzers_found_pass() {
        let found = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz/*/*")).unwrap();
        let mut paths: Vec<_> = found.map(Result::unwrap).collect();
        assert!(!paths.is_empty());
        paths.retain(|path| {
            let target = path.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap();
            catch_unwind(|| super::check(target, &std::fs::read(path).unwrap())).is_err()
        });
        assert!(paths.is_empty(), "{paths:#?}");
    }
}
