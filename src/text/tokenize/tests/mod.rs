mod properties;

use std::sync::Arc;
use std::{env, fs};

use serde_json::{Value, json};

use super::fuzz::words;
use super::{ENGLISH, Lexer, Tokenizer, sentence_starts};
use crate::Error;

fn lexer(name: &str) -> Lexer {
    Lexer::new(Arc::new(Tokenizer::named(name).unwrap().unwrap()))
}

/// Each case is a text and its tokens, joined by `|`.
fn assert_splits(mut lexer: Lexer, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        crate::testing::add_to_corpus("rules", &[1], &["", text]);
        assert_eq!(words(&mut lexer, text).join("|"), *expected, "{text:?}");
    }
}

/// The English rules with some keys replaced.
fn edited(changes: Value) -> Result<Lexer, Error> {
    let mut rules: Value = serde_json::from_str(ENGLISH).unwrap();
    rules.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Tokenizer::from_rules(&rules.to_string(), "mine.json").map(|tokenizer| Lexer::new(Arc::new(tokenizer)))
}

#[test]
fn both_english_versions_split_affixes_and_keep_special_cases() {
    let cases = [
        ("", ""),
        ("(\"Don't go,\" Mr. Lee said.)", "(|\"|Do|n't|go|,|\"|Mr.|Lee|said|.|)"),
        ("a well-known 10km, $3.50 or 5%...", "a|well|-|known|10|km|,|$|3.50|or|5|%|..."),
        ("see http://example.org/a-b, ann@my-mail.org", "see|http://example.org/a-b|,|ann@my-mail.org"),
        ("8.8.8.8/a-b 10.0.0.1/a-b", "8.8.8.8/a-b|10.0.0.1|/|a|-|b"),
        (" a  b \n c\u{a0}d\u{1f}e ", " |a| |b|\n |c|\u{a0}|d|\u{1f}|e"),
        ("«Привет», мир😀!", "«|Привет|»|,|мир|😀|!"),
    ];
    assert_splits(lexer("en"), &cases);
    assert_splits(lexer("en-2.3"), &cases);
}

#[test]
fn only_spacy_3_has_a_second_pass_and_it_looks_across_spaces() {
    assert_splits(lexer("en"), &[("great:)", "great|:)"), ("great:) )", "great|:|)|)"), ("a : )", "a|:|)")]);
    assert_splits(lexer("en-2.3"), &[("great:)", "great|:|)")]);
}

#[test]
fn a_special_case_may_hold_a_space() {
    let rules = json!({ "special_cases": { "z. B.": ["z. B."] }, "phrases": { "z. B.": ["z", ".", "B."] } });
    assert_splits(edited(rules).unwrap(), &[("so z. B. hier", "so|z. B.|hier"), ("z.  B.", "z|.| |B.")]);
}

#[test]
fn an_empty_infix_splits_and_a_longer_one_may_follow_at_the_same_place() {
    let infix = json!({ "any": [{ "behind": { "text": "x" } }, { "text": "yy" }] });
    assert_splits(edited(json!({ "infix": infix })).unwrap(), &[("axyyb", "ax|yy|b"), ("ax", "ax")]);
}

#[test]
fn rules_may_split_a_run_of_whitespace() {
    let suffix = json!({ "all": [{ "text": " " }, "dollar"] });
    assert_splits(edited(json!({ "suffix": suffix })).unwrap(), &[("a    b", "a| | | |b")]);
}

#[test]
fn tokenizers_without_rules() {
    let text = "It's 3.5,\n né 中文";
    assert_splits(lexer("whitespace"), &[(text, "It's|3.5,|\n |né|中文")]);
    assert_splits(lexer("unicode"), &[(text, "It's|3.5|,|\n |né|中|文")]);
    assert_splits(lexer("chars"), &[(text, "I|t|'|s|3|.|5|,|\n |n|é|中|文")]);
    assert!(Tokenizer::named("de").is_none());
}

#[test]
fn a_sentence_starts_at_the_first_token_after_a_stop_that_is_not_punctuation() {
    for (name, text, expected) in [
        ("en", "Go! \"Now?!\" Mr. Lee left.", vec![3, 7]),
        ("en", "One.\nTwo... three", vec![2]),
        ("en-2.3", ". a", vec![1]),
        ("chars", "好。」是", vec![3]),
        ("whitespace", "a. b . c", vec![3]),
    ] {
        let mut tokens = Vec::new();
        lexer(name).tokenize(text, &mut tokens).unwrap();
        assert_eq!(sentence_starts(&tokens).collect::<Vec<_>>(), expected, "{text:?}");
    }
}

#[test]
fn equal_texts_are_equal_tokens() {
    let (mut lexer, mut tokens) = (lexer("en"), Vec::new());
    lexer.tokenize("cat (cat)\tcat\0", &mut tokens).unwrap();
    assert_eq!([tokens[0], tokens[2]], [lexer.intern("cat"); 2]);
    assert_ne!(tokens[5], tokens[0]);
    assert_eq!(tokens.iter().position(|token| token.is_space()), Some(4));
    assert_eq!(lexer.intern("new").symbol() + 1, lexer.symbols());
}

#[test]
fn ever_new_words_are_forgotten_past_the_budget() {
    let mut lexer = lexer("en");
    let first_symbols = lexer.symbols();
    let text = (0..5000).map(|number| format!("w{number}")).collect::<Vec<_>>().join(" ");
    assert_eq!(words(&mut lexer, &text).join(" "), text);
    assert!(!lexer.trim());
    for number in 0..11 {
        lexer.intern(&format!("{number}{}", "x".repeat(1 << 20)));
    }
    assert!(lexer.trim());
    assert_eq!(lexer.symbols(), first_symbols + 5000 + 2);
    assert_eq!(words(&mut lexer, &text).join(" "), text);
    assert_splits(lexer, &[("great:)", "great|:)")]);
}

#[test]
fn no_chunk_keeps_a_forgotten_symbol() {
    let mut lexer = lexer("whitespace");
    let text = |numbers: &mut dyn Iterator<Item = u32>| {
        numbers.map(|it| it.to_string()).collect::<Vec<_>>().join(" ")
    };
    words(&mut lexer, &text(&mut (0..200_000)));
    assert!(lexer.trim() && !lexer.trim());
    let backwards = text(&mut (0..200_000).rev().step_by(20));
    assert_eq!(words(&mut lexer, &backwards).join(" "), backwards);
}

/// Quadratic work on any of these would run out of the matcher's steps.
#[test]
fn long_words_take_linear_work() {
    let mut lexer = lexer("en");
    for (unit, tokens) in [("!", 100_000), (".", 1), ("a", 1), ("a:", 100_000), ("a@", 1), ("\n", 1)] {
        assert_eq!(words(&mut lexer, &unit.repeat(100_000 / unit.len())).len(), tokens, "{unit:?}");
    }
}

#[test]
fn rules_that_would_take_quadratic_time_are_stopped() {
    let run = json!({ "repeat": { "min": 1, "max": null, "lazy": false, "of": { "text": "a" } } });
    let mut lexer = edited(json!({ "infix": { "all": [run, { "text": "b" }] } })).unwrap();
    let error = lexer.tokenize(&"a".repeat(10_000), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("a word of 10000 bytes"), "{error}");
    assert_splits(lexer, &[("xaabx", "x|aab|x")]);
}

#[test]
fn malformed_rule_files_are_usage_errors() {
    let endless = json!({ "repeat": { "min": u32::MAX, "max": null, "lazy": false, "of": { "all": [] } } });
    for (changes, reason) in [
        (json!({ "format_version": 2 }), "format_version is 2"),
        (json!({ "prefixes": null }), "unknown field"),
        (json!({ "prefix": { "set": 9999 } }), "set 9999"),
        (json!({ "prefix": endless }), "expand to more than"),
        (json!({ "punctuation": [[9, 3]] }), "ascending"),
        (json!({ "special_cases": { "ab": ["a", "c"] } }), "do not spell it"),
        (json!({ "phrases": { ":)": [] } }), "not a split"),
    ] {
        let Err(Error::Usage(message)) = edited(changes) else { panic!("{reason}: not a usage error") };
        assert!(message.starts_with("mine.json") && message.contains(reason), "{message}");
    }
}

/// Serves checks/test_spacy_tokens.py. Each line of the file `TOKENIZE_JOBS` names a tokenizer, a file of JSON
/// strings, and a file in which to write their tokens and sentence starts.
#[test]
#[ignore = "run by checks/test_spacy_tokens.py"]
fn write_tokens_for_comparison() {
    for job in fs::read_to_string(env::var("TOKENIZE_JOBS").unwrap()).unwrap().lines() {
        let [name, input, output]: [String; 3] = serde_json::from_str(job).unwrap();
        let from_file = || Tokenizer::from_rules(&fs::read_to_string(&name).unwrap(), &name);
        let mut lexer = Lexer::new(Arc::new(Tokenizer::named(&name).unwrap_or_else(from_file).unwrap()));
        let mut lines = String::new();
        for line in fs::read_to_string(input).unwrap().lines() {
            let (text, mut tokens): (String, _) = (serde_json::from_str(line).unwrap(), Vec::new());
            lexer.tokenize(&text, &mut tokens).unwrap();
            let words: Vec<&str> = tokens.iter().map(|&token| lexer.text(token)).collect();
            assert!(
                lexer.spans(&text, &tokens).map(|span| &text[span]).eq(words.iter().copied()),
                "{text:?}"
            );
            lines += &serde_json::to_string(&(words, sentence_starts(&tokens).collect::<Vec<_>>())).unwrap();
            lines.push('\n');
            lexer.trim();
        }
        fs::write(output, lines).unwrap();
    }
}
