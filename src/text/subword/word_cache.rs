//! Remembers the pieces of words, for tokenizers that treat each word alone.
//!
//! BERT's and SentencePiece's normalizers cost far more than their models, and a hit skips both.

use std::ops::Range;

use foldhash::HashMap;
use serde_json::Value;

use crate::error::Result;

/// Bounds a cache at about 16 MB.
const MAX_WORDS: usize = 200_000;

#[derive(Default)]
pub(super) struct WordCache {
    words: HashMap<u128, Range<u32>>,
    ids: Vec<i32>,
}

impl WordCache {
    /// Appends the pieces of `text`, calling `encode` on each word that is new or long.
    pub fn pieces(
        &mut self,
        text: &str,
        out: &mut Vec<i32>,
        mut encode: impl FnMut(&str, &mut Vec<i32>) -> Result<()>,
    ) -> Result<()> {
        let bytes = text.as_bytes();
        // Beside other characters a space may be part of a grapheme, which is normalized as a whole.
        let is_clean_cut =
            |&at: &usize| at > 0 && bytes[at - 1].is_ascii() && bytes.get(at + 1).is_some_and(u8::is_ascii);
        let mut start = 0;
        for end in memchr::memchr_iter(b' ', bytes).filter(is_clean_cut).chain([text.len()]) {
            let word = &text[start..end];
            start = end + 1;
            let Some(key) = key(word) else {
                encode(word, out)?;
                continue;
            };
            if let Some(ids) = self.words.get(&key) {
                out.extend_from_slice(&self.ids[ids.start as usize..ids.end as usize]);
                continue;
            }
            if self.words.len() == MAX_WORDS {
                self.words.clear();
                self.ids.clear();
            }
            let first = self.ids.len();
            encode(word, &mut self.ids)?;
            out.extend_from_slice(&self.ids[first..]);
            self.words.insert(key, first as u32..self.ids.len() as u32);
        }
        Ok(())
    }
}

/// A word of up to 15 bytes with its length.
fn key(word: &str) -> Option<u128> {
    let mut key = [0; 16];
    key[..15].get_mut(..word.len())?.copy_from_slice(word.as_bytes());
    key[15] = word.len() as u8;
    Some(u128::from_le_bytes(key))
}

/// Whether a `tokenizer.json` drops spaces, and no stage of it looks across one.
pub(super) fn treats_words_alone(file: &Value) -> bool {
    let splitter = &file["pre_tokenizer"];
    let first_splitter = splitter.pointer("/pretokenizers/0").unwrap_or(splitter)["type"].as_str();
    let spans_words = |token: &Value| {
        token["normalized"] != false
            || token["content"].as_str().is_none_or(|text| text.contains(char::is_whitespace))
    };
    matches!(first_splitter, Some("BertPreTokenizer" | "Whitespace" | "WhitespaceSplit"))
        && is_local(&file["normalizer"])
        && !file["added_tokens"].as_array().into_iter().flatten().any(spans_words)
}

fn is_local(normalizer: &Value) -> bool {
    const LOCAL: [&str; 8] =
        ["BertNormalizer", "Lowercase", "StripAccents", "NFC", "NFD", "NFKC", "NFKD", "Precompiled"];
    match normalizer["normalizers"].as_array() {
        Some(steps) => steps.iter().all(is_local),
        None => normalizer.is_null() || LOCAL.iter().any(|&kind| normalizer["type"] == kind),
    }
}
