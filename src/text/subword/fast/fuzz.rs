//! The fuzz target for the fast path, with the `tokenizers` crate as its twin.

use std::ops::Range;
use std::sync::Arc;

use super::{FastEncoder, FastTokenizer, SpecialTokens, ThreadState};
use crate::fuzz_input::{Choices, texts};
use crate::text::subword::reference::Reference;
use crate::text::subword::{Subwords, TokenizerFiles, file};

/// The first part is a `tokenizer.json`, and the others are texts.
pub(crate) fn subword(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let parts = texts(content);
    let (json, texts) = (&*parts[0], &parts[1..]);
    if choices.pick(&[true, true, true, false]) {
        let special = choices.pick(&[SpecialTokens::Matched, SpecialTokens::Split]);
        compare_ids(json, special, choices.pick(&[64, 2]), texts);
        return;
    }
    let files = TokenizerFiles { tokenizer: json.into(), ..Default::default() };
    let Ok(subwords) = Subwords::new(files.into(), "").map(Arc::new) else { return };
    drop(subwords.template(choices.flag()));
    for text in texts {
        compare_spans(&subwords, text);
    }
}

pub(super) fn fast(json: &str) -> Option<FastTokenizer> {
    let (stages, model) = file::parse(json).ok()?;
    FastTokenizer::new(&stages, model?)
}

/// Compares the vocabularies, and the ids of each text. Returns how many texts both sides took.
pub(super) fn compare_ids(
    json: &str,
    special: SpecialTokens,
    cache_lines: usize,
    texts: &[impl AsRef<str>],
) -> u32 {
    let Some(fast) = fast(json) else { return 0 };
    let Ok(reference) = Reference::from_json(json, special) else { return 0 };
    assert_eq!(fast.greatest_id(), reference.greatest_id());
    for id in 0..fast.greatest_id().unwrap_or(0).min(1000) + 2 {
        assert_eq!(fast.token(id).map(String::from), reference.token(id));
        assert_eq!(fast.token(id).and_then(|token| fast.id(token)), reference.token(id).map(|_| id));
    }
    let mut state = ThreadState { normalized: Default::default(), encoder: FastEncoder::new(cache_lines) };
    let mut compared = 0;
    for text in texts.iter().map(AsRef::as_ref) {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        if fast.pieces(text, special, &mut state, &mut ours).is_some()
            && reference.pieces(text, &mut theirs).is_ok()
        {
            assert_eq!(ours, theirs, "{text:?} under {json}");
            compared += 1;
        }
    }
    compared
}

/// The ids of a text with their places, if both sides take it.
pub(super) fn compare_spans(subwords: &Arc<Subwords>, text: &str) -> Option<Vec<(i32, Range<usize>)>> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    subwords.encoder().piece_spans(text, &mut ours).ok()?;
    subwords.piece_spans(text, &mut theirs).ok()?;
    let json = String::from_utf8_lossy(&subwords.files.tokenizer);
    // After a character that was left out, the crate's places are too early, and ours are right.
    let is_shifted = || {
        let pairs = || ours.iter().zip(&theirs);
        ours.len() == theirs.len() && pairs().all(|(our, their)| our.0 == their.0 && our.1.end >= their.1.end)
    };
    if ours != theirs && !(leaves_out_unknown_characters(&json) && is_shifted()) {
        panic!("{ours:?} is not {theirs:?}, for {text:?} under {json}");
    }
    Some(ours)
}

/// True of a BPE model without a token for the unknown.
fn leaves_out_unknown_characters(json: &str) -> bool {
    let file: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    file["model"]["merges"].is_array() && file["model"]["unk_token"].is_null()
}
