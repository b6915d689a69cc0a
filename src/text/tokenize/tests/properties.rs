//! The fast parts against their plain twins, on generated input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::{lexer, words};
use crate::testing::{add_to_corpus, seeded};
use crate::text::is_space;
use crate::text::tokenize::chunks::Chunks;
use crate::text::tokenize::fuzz::{compare_pattern, compare_tokens};
use crate::text::tokenize::pattern::{CharSet, Node};
use crate::text::tokenize::plain::{self, Plain};
use crate::text::tokenize::{Chunked, ENGLISH, ENGLISH_2_3};

const PIECES: &str = "a I s m x Mr St e.g don't it 's ’s can not and/or o 8 3 10 .5 km US$ °C ° é Ж 中 😀 \
    . . .. ... , : ; ( ) ) [ ] < > - -- — / \\ _ = + * ' \" ! ? # @ % :) :-( <3 ^_^ http:// www. .com .org/a-b \
    10.0.0.1 8.8.8.8 :80 extraordinarily \0";

fn check<S: Strategy>(cases: u32, strategy: S, mut test: impl FnMut(S::Value)) {
    let test = std::cell::RefCell::new(&mut test);
    let outcome = TestRunner::new(seeded(cases)).run(&strategy, |value| {
        test.borrow_mut()(value);
        Ok(())
    });
    assert!(outcome.is_ok(), "{}", outcome.unwrap_err());
}

fn awkward_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        8 => select(PIECES.split(' ').collect::<Vec<_>>()),
        3 => Just(" "),
        1 => select(vec!["\n", "\t", "\u{a0}", "\u{1c}", "\u{2003}"]),
    ];
    vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

#[test]
fn tokens_equal_the_plain_twin() {
    for (name, rules) in [("en", ENGLISH), ("en-2.3", ENGLISH_2_3)] {
        let (mut lexer, plain) = (lexer(name), Plain::new(rules));
        check(600, awkward_text(), |text| {
            add_to_corpus("rules", &[1 + u8::from(rules == ENGLISH_2_3)], &["", &text]);
            compare_tokens(&mut lexer, &plain, &text);
        });
    }
}

#[test]
fn chunks_equal_the_plain_twin() {
    let spaces: Vec<char> = ('\0'..=char::MAX).filter(|&character| is_space(character)).collect();
    assert_eq!(spaces.len(), 29);
    let lookalikes = vec!['a', '\0', '\u{1b}', '\u{a1}', 'ᚁ', '\u{200b}', '’', '⁰', '、', '😀'];
    let character = prop_oneof![2 => Just(' '), 1 => select(spaces), 3 => select(lookalikes)];
    check(1000, vec(character, 0..150).prop_map(String::from_iter), |text| {
        let expected: Vec<String> = plain::chunks(&text).into_iter().map(|(chunk, _)| chunk).collect();
        assert_eq!(Chunks::new(&text).map(|chunk| &text[chunk]).collect::<Vec<_>>(), expected);
    });
}

/// Patterns as rule file JSON. Whatever is repeated reads a character, as engines differ on empty loops.
fn pattern() -> impl Strategy<Value = String> {
    let reads = || select(vec![r#"{"text":"a"}"#, r#"{"text":"é"}"#, r#"{"text":"ab"}"#, r#"{"set":0}"#]);
    let leaf = prop_oneof![
        6 => reads().prop_map(String::from),
        1 => select(vec![r#""start""#, r#""end""#, r#""dollar""#]).prop_map(String::from),
        1 => (select(vec!["behind", "not_behind"]), reads()).prop_map(|(kind, of)| format!(r#"{{"{kind}":{of}}}"#)),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        let limits = select(vec![(0, "null"), (1, "null"), (0, "1"), (2, "3")]);
        prop_oneof![
            3 => (select(vec!["all", "any"]), vec(inner.clone(), 2..4))
                .prop_map(|(kind, parts)| format!(r#"{{"{kind}":[{}]}}"#, parts.join(","))),
            1 => (select(vec!["ahead", "not_ahead"]), inner.clone())
                .prop_map(|(kind, of)| format!(r#"{{"{kind}":{of}}}"#)),
            2 => (limits, any::<bool>(), reads(), inner).prop_map(|((min, max), lazy, first, rest)| {
                format!(r#"{{"repeat":{{"min":{min},"max":{max},"lazy":{lazy},"of":{{"all":[{first},{rest}]}}}}}}"#)
            }),
        ]
    })
}

/// A small rule file that uses this pattern.
fn rule_file_around(pattern: &str) -> String {
    format!(
        r#"{{"format_version":1,"source":"","suffix_after_prefix":true,"prefix":{{"all":["start",{{"text":"("}}]}},
        "suffix":{{"all":[{{"set":1}},"end"]}},"infix":{pattern},"token_match":null,"url_match":{{"text":"bb"}},
        "sets":[[[97,98]],[[41,41],[46,46]]],"special_cases":{{"a.b":["a.","b"],"a. b":["a. b"]}},
        "phrases":{{"a. b":["a",".","b"]}},"punctuation":[[40,46]],"sentence_ends":["."]}}"#
    )
}

#[test]
fn patterns_match_as_a_backtracking_engine_does() {
    let text = vec(select(vec!['a', 'a', 'b', 'é', '😀', '\n']), 0..8).prop_map(String::from_iter);
    check(300, (pattern(), vec(text, 20)), |(json, texts)| {
        add_to_corpus("rules", &[], &[rule_file_around(&json), texts.join(" ") + " (a.b) a. b"]);
        compare_pattern(&serde_json::from_str(&json).unwrap(), &texts);
    });
}

#[test]
fn a_pattern_said_to_miss_letters_matches_none() {
    let sets = [CharSet(vec![('0'.into(), '9'.into()), ('é'.into(), 'é'.into())])];
    let (text, mut ruled_out) = (vec(select(vec!['a', 'b', 'Z']), 1..6).prop_map(String::from_iter), 0);
    check(300, (pattern(), vec(text, 20)), |(json, texts)| {
        let node: Node = serde_json::from_str(&json).unwrap();
        if !node.may_match_in_letters(&sets) {
            let regex = fancy_regex::Regex::new(&plain::source(&node, &sets)).unwrap();
            texts.iter().for_each(|text| assert!(!regex.is_match(text).unwrap(), "{json} in {text}"));
            ruled_out += 1;
        }
    });
    assert!(ruled_out > 50, "{ruled_out}");
}

#[test]
fn rejoined_tokens_are_those_of_the_rejoined_text() {
    for name in ["en", "en-2.3", "unicode"] {
        let (mut lexer, mut whole, mut rejoined) = (lexer(name), Chunked::default(), 0);
        check(600, (awkward_text(), any::<u64>(), any::<u64>()), |(text, some, others)| {
            whole.fill(&mut lexer, &text).unwrap();
            let (count, spans) = (whole.tokens.len(), lexer.spans(&text, &whole.tokens).collect::<Vec<_>>());
            let cuts = (1..count).filter(|at| (some & others) >> (at % 64) & 1 == 1);
            let (joint, mut tokens) = ([lexer.intern("j")], Vec::new());
            if whole.rejoin(&mut lexer, &text, cuts.clone(), &joint, &mut tokens).unwrap() {
                let ends = [0].into_iter().chain(cuts).chain([count]).collect::<Vec<_>>();
                let parts: Vec<_> =
                    ends.windows(2).map(|part| &text[spans[part[0]].start..spans[part[1] - 1].end]).collect();
                let texts: Vec<String> = tokens.iter().map(|token| lexer.text(*token).to_owned()).collect();
                assert_eq!(texts, words(&mut lexer, &parts.join(" j ")));
                rejoined += 1;
            }
        });
        assert!(rejoined > 200, "{name}: {rejoined}");
    }
}
