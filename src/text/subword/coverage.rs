//! Which tokens of a text overlap given parts of it.

use std::ops::Range;

use super::{SpecialTokens, SubwordEncoder, Subwords};
use crate::Result;
use crate::batch::Ragged;

impl SubwordEncoder {
    /// Gives the ids of `text`, and for each of `parts` that is not empty the positions of the ids that overlap it.
    pub fn pieces_over(
        &mut self,
        text: &str,
        parts: &[Range<usize>],
        ids: &mut Vec<i32>,
    ) -> Result<Vec<Range<usize>>> {
        ids.clear();
        self.pieces(text, SpecialTokens::Matched, ids)?;
        let (subwords, spans) = (&*self.subwords, &mut self.spans);
        spans.clear();
        if subwords.token_bytes().and_then(|bytes| follow_spelling(text, ids, bytes, spans)).is_none() {
            let pieces = subwords.reference()?.piece_spans(text).map_err(|cause| subwords.failure(cause))?;
            (*ids, *spans) = pieces.into_iter().unzip();
        }
        // A token that the tokenizer put in, such as a leading space, goes with the text after it.
        let overlapping = |part: &Range<usize>| {
            let first = spans.partition_point(|span| span.end.max(span.start + 1) <= part.start);
            first..spans.partition_point(|span| span.start < part.end).max(first)
        };
        Ok(parts.iter().filter(|part| !part.is_empty()).map(overlapping).collect())
    }
}

impl Subwords {
    /// The text that each id stands for, if the fast path has read the file.
    fn token_bytes(&self) -> Option<&Ragged<u8>> {
        let fast = self.fast.as_ref()?;
        Some(self.token_bytes.get_or_init(|| fast.token_bytes(self.size)))
    }
}

/// Finds the span of each id without the crate, which is far slower. Gives None unless the ids spell the text, but
/// for the spaces that a tokenizer adds or swallows.
fn follow_spelling(
    text: &str,
    ids: &[i32],
    tokens: &Ragged<u8>,
    spans: &mut Vec<Range<usize>>,
) -> Option<()> {
    let mut rest = text.as_bytes();
    for id in ids {
        let mut token = tokens.row(*id as usize);
        if !rest.starts_with(token) {
            match token.strip_prefix(b" ").filter(|bare| rest.starts_with(bare)) {
                Some(bare) => token = bare,
                None => (rest, token) = (rest.trim_ascii_start(), token.strip_prefix(b" ").unwrap_or(token)),
            }
        }
        let start = text.len() - rest.len();
        rest = rest.strip_prefix(token)?;
        // A space that the tokenizer added stands before this token, and after any whitespace that it swallowed.
        if let Some(added) = spans.last_mut().filter(|span| span.start == span.end) {
            *added = start..start;
        }
        spans.push(start..start + token.len());
    }
    rest.trim_ascii_start().is_empty().then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_space_goes_with_the_text_after_a_swallowed_line_break() {
        let (tokens, mut spans) =
            (Ragged::from_rows([" model", " ", "###"].map(str::as_bytes).into_iter()), Vec::new());
        follow_spelling("model\n###", &[0, 1, 2], &tokens, &mut spans).unwrap();
        assert_eq!(spans, [0..5, 6..6, 6..9]);
    }
}
