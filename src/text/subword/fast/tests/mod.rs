//! The fast path against the `tokenizers` crate.

mod charsmap;
mod shapes;

use std::cell::Cell;

use proptest::prelude::*;
use serde_json::{Value, json};
use tokenizers::utils::SysRegex;
use tokenizers::{NormalizedString, Normalizer as _, NormalizerWrapper};

use super::encode::BATCH;
use super::fuzz::{compare_ids, compare_spans, fast};
use super::split::{GPT2_PATTERN, GPT4O_PATTERN, LLAMA3_PATTERN, QWEN_PATTERN, TEKKEN_PATTERN, split_by_all};
use super::*;
use crate::testing::{add_to_corpus, seeded};
use shapes::{Shape, normalizer, shape, text, unsplit_shape};

/// Compares the ids of each text, and counts the texts that the fast path did not decline.
fn compare(shape: &Shape, texts: &[String], cache_lines: usize, count: &Cell<u32>) {
    let (json, corpus) = (shape.file(), shape.corpus());
    let special = if json.len().is_multiple_of(3) { SpecialTokens::Split } else { SpecialTokens::Matched };
    add_to_corpus("subword", &[], &[&json, &texts[0], corpus]);
    let texts = [texts, &[corpus.into(), corpus.repeat(3)]].concat();
    count.set(count.get() + compare_ids(&json, special, cache_lines, &texts));
}

#[test]
fn random_tokenizers_give_the_crates_ids() {
    let (cases, count) = (300, Cell::new(0));
    let texts = prop::collection::vec(text(10), 8);
    let cache_lines = prop::sample::select(vec![2, 1 << 11]);
    proptest!(seeded(cases), |(shape in shape(), texts in texts, cache_lines in cache_lines)| {
        compare(&shape, &texts, cache_lines, &count);
    });
    assert!(count.get() > cases * 7, "only {count:?} texts took the fast path");
}

#[test]
fn texts_that_are_one_word_are_cut_without_changing_ids() {
    let (cases, count, cut) = (60, Cell::new(0), Cell::new(0));
    proptest!(seeded(cases), |(shape in unsplit_shape(), texts in prop::collection::vec(text(10), 8))| {
        compare(&shape, &texts, 64, &count);
        cut.set(cut.get() + u32::from(fast(&shape.file()).is_some_and(|fast| fast.cuts != Cuts::Nowhere)));
    });
    assert!(
        count.get() > cases * 7 && cut.get() > cases / 2,
        "{count:?} texts, {cut:?} tokenizers with cuts"
    );
}

/// The hot loop takes a text in batches, and BPE changes its method for a very long word.
#[test]
fn long_texts_and_long_words_give_the_crates_ids() {
    let (cases, count) = (40, Cell::new(0));
    proptest!(seeded(cases), |(shape in prop_oneof![3 => shape(), 1 => unsplit_shape()], lead in 0..BATCH + 20)| {
        let repeated = shape.corpus().repeat(2 * BATCH / shape.corpus().len() + 1);
        let word: String = "thenat".chars().cycle().take(lead).collect();
        let fills_a_batch = "a ".repeat(BATCH / 2);
        compare(&shape, &[word + &repeated, fills_a_batch], 64, &count);
    });
    assert!(count.get() > cases * 3, "only {count:?} texts took the fast path");
}

/// A tiny vocabulary hides most differences behind its unknown token, so the stages are also compared alone.
#[test]
fn normalizers_write_the_crates_text() {
    proptest!(seeded(150), |(steps in normalizer(), texts in prop::collection::vec(text(12), 10))| {
        let theirs: NormalizerWrapper = serde_json::from_str(&steps.to_string()).unwrap();
        let ours = Normalizer::new(Some(&theirs)).unwrap();
        for text in texts {
            let (mut expected, mut buffers) = (NormalizedString::from(text.as_str()), Default::default());
            theirs.normalize(&mut expected).unwrap();
            prop_assert_eq!(ours.apply(&text, &mut buffers), Some(expected.get()), "{:?}", text);
        }
    });
}

#[test]
fn splitters_find_the_matches_of_their_patterns() {
    let splitters = [
        (Splitter::Gpt2, GPT2_PATTERN),
        (Splitter::Llama3 { digits: 3 }, LLAMA3_PATTERN),
        (Splitter::Llama3 { digits: 1 }, QWEN_PATTERN),
        (Splitter::ByCase { digits: 3, contractions: true }, GPT4O_PATTERN),
        (Splitter::ByCase { digits: 1, contractions: false }, TEKKEN_PATTERN),
    ]
    .map(|(splitter, pattern)| ([splitter], SysRegex::new(pattern).unwrap()));
    proptest!(seeded(4000), |(text in prop_oneof![text(8), "['sSſrRelL1½ ./中ǅ\u{301}\n\r\t\u{a0}]{1,10}"])| {
        for (splitter, regex) in &splitters {
            let mut words = Vec::new();
            split_by_all(splitter, &text, &mut |word| {
                words.push(word.to_owned());
                Some(())
            });
            let matches: Vec<_> = regex.find_iter(&text).map(|(start, end)| &text[start..end]).collect();
            prop_assert_eq!(words, matches);
        }
    });
}

#[test]
fn unusual_files_are_left_to_the_crate() {
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    let token = |content: &str| {
        json!({"id": 3, "content": content, "single_word": false, "lstrip": false, "rstrip": false,
               "normalized": true, "special": false})
    };
    let usual = json!({
        "version": "1.0", "added_tokens": [], "normalizer": {"type": "Lowercase"}, "pre_tokenizer": bytes,
        "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    });
    assert!(fast(&usual.to_string()).is_some());
    let changes: [(&str, Value); 9] = [
        ("/version", json!("2.0")),
        ("/normalizer", json!({"type": "ByteLevel"})),
        ("/pre_tokenizer", json!({"type": "Sequence", "pretokenizers": [{"type": "UnicodeScripts"}, bytes]})),
        ("/pre_tokenizer", json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"})),
        ("/added_tokens", json!([token("x"), token("X")])),
        ("/added_tokens", json!([token("")])),
        ("/model/vocab/b", json!(0)),
        ("/model/merges", json!(["b a"])),
        ("/model/merges", json!(["a b a"])),
    ];
    for (place, value) in changes {
        let mut file = usual.clone();
        *file.pointer_mut(place).unwrap() = value;
        assert!(fast(&file.to_string()).is_none(), "{file}");
    }
}

#[test]
fn offsets_found_by_spelling_are_the_crates() {
    use crate::text::subword::{Subwords, TokenizerFiles};

    let spelled = Cell::new(0);
    proptest!(seeded(300), |(shape in shape(), texts in prop::collection::vec(text(4), 6))| {
        let files = TokenizerFiles { tokenizer: shape.file().into(), ..Default::default() };
        let subwords = std::sync::Arc::new(Subwords::new(files.into(), "test").unwrap());
        let words: Vec<&str> = shape.corpus().split(' ').collect();
        let phrases = words.windows(2).take(12).map(|pair| pair.join(" "));
        for text in texts.into_iter().chain(phrases) {
            if let Some(ours) = compare_spans(&subwords, &text) {
                let pieces = ours.iter().map(|(id, _)| (*id, subwords.fast.as_ref().and_then(|it| it.token(*id as u32))));
                let is_spelled = crate::text::subword::spelled_spans(&text, pieces, &mut Vec::new()).is_some();
                spelled.set(spelled.get() + u32::from(is_spelled && ours.len() > 1));
            }
        }
    });
    assert!(spelled.get() > 30, "only {spelled:?} texts were spelled by their tokens");
}
