//! Pieces with their place in the text.
//!
//! The `tokenizers` crate gives ids alone, so this runs its stages one at a time and keeps the positions.

use std::ops::Range;

use tokenizers::pipeline::{
    Model, PipelineModel, PipelineModelScratch, PipelinePatternMatcher, PipelineToken, PreTokenizer,
    PreTokenizerScratch,
};

use super::Subwords;
use super::origins::Traced;
use crate::error::Result;

type Spans = Vec<(i32, Range<usize>)>;

impl Subwords {
    /// Appends the ids that `pieces` gives, each with its bytes in `text`.
    ///
    /// A span holds whole characters, so the pieces of one character share it. It leaves out the spaces
    /// around a piece, unless the piece is nothing else.
    pub fn piece_spans(&self, text: &str, out: &mut Vec<(i32, Range<usize>)>) -> Result<()> {
        let first = out.len();
        let make = || self.tokenizer.get_model().init_scratch();
        let result = self.span_scratch.lend(make, |scratch| self.trace(text, scratch, out));
        result.map_err(|error| self.failure(error))?;

        for (_, span) in &mut out[first..] {
            let piece = text.get(span.clone()).unwrap_or_default();
            if !piece.trim().is_empty() {
                span.start += piece.len() - piece.trim_start().len();
                span.end = span.start + piece.trim().len();
            }
        }
        Ok(())
    }

    fn trace(
        &self,
        text: &str,
        scratch: &mut PipelineModelScratch,
        out: &mut Spans,
    ) -> tokenizers::Result<()> {
        for (added, part) in self.split_at_added_tokens(text, false) {
            if let Some(id) = added {
                out.push((id, part));
                continue;
            }
            let traced =
                Traced::normalize(self.tokenizer.get_normalizers(), &text[part.clone()], part.start)?;
            let first = out.len();
            for (added, part) in self.split_at_added_tokens(&traced.text, true) {
                match added {
                    Some(id) => out.push((id, part)),
                    None => self.trace_words(&traced.text[part.clone()], part.start, scratch, out)?,
                }
            }
            out[first..].iter_mut().for_each(|(_, span)| *span = traced.origin(span.clone()));
        }
        Ok(())
    }

    /// Cuts `text` into added tokens, with their ids, and the stretches between them.
    fn split_at_added_tokens(&self, text: &str, normalized: bool) -> Vec<(Option<i32>, Range<usize>)> {
        let added = self.tokenizer.get_added_vocabulary();
        let mut parts = Vec::new();
        let mut at = 0;
        while at < text.len() {
            let found = added.extract_next(text.as_bytes(), at, normalized, false);
            let (start, end) = found.map_or((text.len(), text.len()), |(span, _)| span);
            parts.extend((at < start).then_some((None, at..start)));
            parts.extend(found.map(|(_, id)| (Some(id as i32), start..end)));
            at = end;
        }
        parts
    }

    fn trace_words(
        &self,
        text: &str,
        offset: usize,
        scratch: &mut PipelineModelScratch,
        out: &mut Spans,
    ) -> tokenizers::Result<()> {
        let mut words = Vec::new();
        self.tokenizer.get_pre_tokenizer().pre_tokenize(
            text,
            &mut PreTokenizerScratch::default(),
            &mut words,
        )?;
        let mut tokens = Vec::new();
        for word in words {
            tokens.clear();
            self.tokenizer.get_model().tokenize_spans(text, &[word], scratch, &mut tokens)?;
            self.share_word(&text[word.range()], offset + word.range().start, &tokens, out);
        }
        Ok(())
    }

    /// Deals a word's bytes out to its pieces. An unknown piece reaches to where the next one is spelled.
    fn share_word(&self, word: &str, offset: usize, tokens: &[PipelineToken], out: &mut Spans) {
        let model = self.tokenizer.get_model();
        let is_byte_level = matches!(model, PipelineModel::BPE(bpe) if bpe.is_byte_level());
        let spelled: Vec<_> =
            tokens.iter().map(|token| model.id_to_token(token.id()).unwrap_or_default()).collect();
        let mut at = 0;
        for (index, (token, piece)) in tokens.iter().zip(&spelled).enumerate() {
            let rest = &word.as_bytes()[at..];
            let size = match spelled.get(index + 1) {
                None => rest.len(),
                Some(_) if is_byte_level => self.bare(piece, index).chars().count().min(rest.len()),
                Some(_) if rest.starts_with(self.bare(piece, index).as_bytes()) => {
                    self.bare(piece, index).len()
                }
                Some(_) if rest.first().is_some_and(|byte| *piece == format!("<0x{byte:02X}>")) => 1,
                Some(next) => {
                    let character = word.ceil_char_boundary(at + 1) - at;
                    let next = (next != piece).then(|| self.bare(next, index + 1).as_bytes());
                    character
                        + next.and_then(|next| memchr::memmem::find(&rest[character..], next)).unwrap_or(0)
                }
            };
            out.push((token.id() as i32, offset + at..offset + at + size));
            at += size;
        }
    }

    /// The text of a word's piece number `index`, without marks such as `##` and `</w>`.
    fn bare<'a>(&self, piece: &'a str, index: usize) -> &'a str {
        let (prefix, suffix) = &self.affixes;
        let piece = piece.strip_prefix(prefix.as_str()).filter(|_| index > 0).unwrap_or(piece);
        piece.strip_suffix(suffix.as_str()).unwrap_or(piece)
    }
}
