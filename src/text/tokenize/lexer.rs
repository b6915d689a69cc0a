//! One thread's tokenizing state.

use std::ops::Range;
use std::sync::Arc;

use unicode_segmentation::UnicodeSegmentation;

use super::affixes::Scratch;
use super::cache::Cache;
use super::chunks::{Chunks, is_space};
use super::symbols::Symbols;
use super::{Splitter, Token, Tokenizer};
use crate::{Error, Result};

/// Keeps symbol numbers and cache offsets within 32 bits.
const MAX_TEXT_BYTES: usize = 1 << 30;
/// For symbols and long chunks. The cache's slots take up to 8 MiB more.
const BUDGET_BYTES: usize = 10 << 20;

/// Turns text into tokens, numbering their texts as it meets them.
pub(crate) struct Lexer {
    tokenizer: Arc<Tokenizer>,
    symbols: Symbols,
    cache: Cache,
    scratch: Scratch,
}

impl Lexer {
    pub fn new(tokenizer: Arc<Tokenizer>) -> Self {
        let symbols = tokenizer.first_symbols.clone();
        Self { tokenizer, symbols, cache: Cache::new(), scratch: Scratch::default() }
    }

    /// Appends the tokens of `text`, whitespace tokens included.
    pub fn tokenize(&mut self, text: &str, out: &mut Vec<Token>) -> Result<()> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::Data("a text is longer than 1 GiB, the most that is tokenized".into()));
        }
        let first = out.len();
        let mut needs_second_pass = false;
        for chunk in Chunks::new(text) {
            if let Some(slot) = self.cache.slot(text.as_bytes(), chunk.clone()) {
                // Copying every token of the slot and dropping the spare ones takes no branch.
                let length = out.len() + slot.count as usize;
                out.extend_from_slice(&slot.tokens);
                out.truncate(length);
            } else {
                needs_second_pass |= self.tokenize_chunk(text, chunk, out)?;
            }
        }
        if needs_second_pass {
            self.tokenizer.phrases.apply(text, &self.symbols, out, first);
        }
        Ok(())
    }

    /// Appends the tokens of a chunk that has no slot, and tells whether the second pass may change them.
    #[inline(never)]
    fn tokenize_chunk(&mut self, text: &str, range: Range<usize>, out: &mut Vec<Token>) -> Result<bool> {
        let chunk = &text[range.clone()];
        if let Some((tokens, needs_second_pass)) = self.cache.entry(chunk.as_bytes()) {
            out.extend_from_slice(tokens);
            return Ok(needs_second_pass);
        }
        let first = out.len();
        let mut emit = |piece: &str| out.push(self.symbols.intern(piece));
        match &self.tokenizer.splitter {
            Splitter::Affixes(affixes) => affixes.split(chunk, &mut self.scratch, emit)?,
            Splitter::Whole => emit(chunk),
            _ if chunk.starts_with(is_space) => emit(chunk),
            Splitter::UnicodeWords => chunk.split_word_bounds().for_each(emit),
            Splitter::Characters => chunk.split_inclusive(|_| true).for_each(emit),
        }
        let needs_second_pass = self.tokenizer.phrases.may_change(&out[first..]);
        self.cache.insert(text.as_bytes(), range, &out[first..], needs_second_pass);
        Ok(needs_second_pass)
    }

    /// The text of a token that this lexer made since it last forgot.
    #[inline]
    pub fn text(&self, token: Token) -> &str {
        self.symbols.text(token)
    }

    /// The token with this text.
    pub fn intern(&mut self, text: &str) -> Token {
        self.symbols.intern(text)
    }

    /// Symbols are numbered from 0 up to this. A new lexer already has some.
    pub fn symbols(&self) -> usize {
        self.symbols.len()
    }

    /// Forgets every token if memory is past the budget, and tells whether it did.
    pub fn trim(&mut self) -> bool {
        let over_budget = self.symbols.bytes() + self.cache.growing_bytes() > BUDGET_BYTES;
        if over_budget {
            *self = Self::new(Arc::clone(&self.tokenizer));
        }
        over_budget
    }

    /// The byte ranges of `tokens`, which are all the tokens of `text`.
    pub fn spans<'a>(
        &'a self,
        text: &'a str,
        tokens: &'a [Token],
    ) -> impl Iterator<Item = Range<usize>> + 'a {
        self.symbols.spans(text, tokens)
    }
}
