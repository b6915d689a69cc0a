//! One thread's tokenizing state.

use std::ops::Range;
use std::sync::Arc;

use unicode_segmentation::UnicodeSegmentation;

use super::affixes::{AffixBuffers, Sink};
use super::cache::{ChunkCache, Probe};
use super::chunks::Chunks;
use super::symbols::Symbols;
use super::{ChunkSplitter, Token, Tokenizer};
use crate::text::is_space;
use crate::{Error, Result};

/// Keeps symbol numbers and cache offsets within 32 bits.
const MAX_TEXT_BYTES: usize = 1 << 30;
/// For symbols and long chunks. The cache's slots take up to 8 MiB more.
const BUDGET_BYTES: usize = 10 << 20;
/// Fields keep a value for each symbol too. At this limit, a block's new symbols still fit a table of 2^18 places.
const MAX_SYMBOLS: usize = 3 << 16;
/// Chunks whose slots are fetched from memory together.
const BATCH: usize = 64;

/// Turns text into tokens, numbering their texts as it meets them.
pub(crate) struct Lexer {
    tokenizer: Arc<Tokenizer>,
    symbols: Symbols,
    cache: ChunkCache,
    scratch: AffixBuffers,
    batch: Vec<Probe>,
}

impl Lexer {
    pub fn new(tokenizer: Arc<Tokenizer>) -> Self {
        let symbols = tokenizer.first_symbols.clone();
        Self {
            tokenizer,
            symbols,
            cache: ChunkCache::new(),
            scratch: AffixBuffers::default(),
            batch: Vec::new(),
        }
    }

    /// Appends the tokens of `text`, whitespace tokens included.
    pub fn tokenize(&mut self, text: &str, out: &mut Vec<Token>) -> Result<()> {
        self.tokenize_marking(text, out, |_, _| ()).map(drop)
    }

    /// Also tells `mark` where each chunk starts, in `out` and in `text`. Returns false if the second pass
    /// has run, which may move tokens from their marks.
    #[inline]
    pub fn tokenize_marking(
        &mut self,
        text: &str,
        out: &mut Vec<Token>,
        mut mark: impl FnMut(usize, usize),
    ) -> Result<bool> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::Data("a text is longer than 1 GiB, the most that is tokenized".into()));
        }
        let first = out.len();
        let mut needs_second_pass = false;
        let mut chunks = Chunks::new(text);
        let mut batch = std::mem::take(&mut self.batch);
        batch.resize(BATCH, Probe::default());
        let mut filled = BATCH;
        while filled == BATCH {
            filled = 0;
            while filled < BATCH
                && let Some(chunk) = chunks.next()
            {
                batch[filled] = self.cache.probe(text.as_bytes(), chunk);
                filled += 1;
            }
            let mut rest = &batch[..filled];
            while let [missed, others @ ..] = self.cache.copy_slots(rest, out, &mut mark) {
                mark(out.len(), missed.chunk().start);
                needs_second_pass |= self.tokenize_chunk(text, missed, out)?;
                rest = others;
            }
        }
        self.batch = batch;
        if needs_second_pass {
            self.tokenizer.phrases.apply(text, &self.symbols, out, first);
        }
        Ok(!needs_second_pass)
    }

    /// Appends the tokens of a chunk that has no slot, and tells whether the second pass may change them.
    #[inline(never)]
    fn tokenize_chunk(&mut self, text: &str, probe: &Probe, out: &mut Vec<Token>) -> Result<bool> {
        let chunk = &text[probe.chunk()];
        // Most new chunks are a known word and a mark. The word's slot arrives while the rules find the mark.
        self.cache.probe(text.as_bytes(), probe.chunk().start..probe.chunk().end - 1);
        if let Some((tokens, needs_second_pass)) = self.cache.entry(chunk.as_bytes()) {
            out.extend_from_slice(tokens);
            return Ok(needs_second_pass);
        }
        let first = out.len();
        let mut sink = TokenNumberer {
            text,
            at: probe.chunk().start,
            cache: &self.cache,
            symbols: &mut self.symbols,
            out,
        };
        match &self.tokenizer.splitter {
            ChunkSplitter::Affixes(affixes) => affixes.split(chunk, &mut self.scratch, &mut sink)?,
            ChunkSplitter::Whole => sink.token(chunk.len()),
            _ if chunk.starts_with(is_space) => sink.token(chunk.len()),
            ChunkSplitter::UnicodeWords => chunk.split_word_bounds().for_each(|word| sink.token(word.len())),
            ChunkSplitter::Characters => chunk.chars().for_each(|character| sink.token(character.len_utf8())),
        }
        let needs_second_pass = self.tokenizer.phrases.may_change(&out[first..]);
        self.cache.insert(probe, chunk.as_bytes(), &out[first..], needs_second_pass);
        Ok(needs_second_pass)
    }

    /// The text of a token that this lexer made since `trim` last returned true.
    #[inline]
    pub fn text(&self, token: Token) -> &str {
        self.symbols.text(token)
    }

    /// The text of the symbol with this number.
    #[inline]
    pub fn symbol_text(&self, symbol: usize) -> &str {
        self.symbols.symbol_text(symbol)
    }

    /// Starts to pull the texts of these symbols into the processor's cache, for `spell`.
    pub fn prefetch(&self, symbols: impl Iterator<Item = usize>) {
        self.symbols.prefetch(symbols);
    }

    /// Appends the text of the symbol with this number.
    #[inline(always)]
    pub fn spell(&self, symbol: usize, out: &mut Vec<u8>) {
        self.symbols.spell(symbol, out);
    }

    /// The token with this text.
    pub fn intern(&mut self, text: &str) -> Token {
        self.symbols.intern(text)
    }

    /// Symbols are numbered from 0 up to this. A new lexer already has some.
    pub fn symbols(&self) -> usize {
        self.symbols.len()
    }

    /// How many symbols it has room for. A field with a value for each symbol should reserve as many.
    pub fn room(&self) -> usize {
        self.symbols.room()
    }

    /// Forgets the later tokens if memory is past the budget, and tells whether it did. What came early tends
    /// to come often.
    pub fn trim(&mut self) -> bool {
        let first = self.tokenizer.first_symbols.len();
        let over_budget = self.symbols.len() > MAX_SYMBOLS.max(2 * first)
            || self.symbols.bytes() + self.cache.growing_bytes() > BUDGET_BYTES;
        if over_budget {
            let kept = self.symbols.within(BUDGET_BYTES / 4).min(MAX_SYMBOLS / 2).max(first);
            self.symbols.truncate(kept, MAX_SYMBOLS);
            self.cache.forget_from(kept);
            self.scratch = AffixBuffers::default();
        } else if self.symbols.len() > MAX_SYMBOLS / 4 {
            // One last step of growth, since each leaves a hole that the allocator seldom fills.
            self.symbols.make_room(MAX_SYMBOLS / 8 * 9);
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

/// Numbers the tokens of a chunk as they are split off.
struct TokenNumberer<'a> {
    text: &'a str,
    /// Where the next token starts.
    at: usize,
    cache: &'a ChunkCache,
    symbols: &'a mut Symbols,
    out: &'a mut Vec<Token>,
}

impl Sink for TokenNumberer<'_> {
    fn token(&mut self, length: usize) {
        let part = self.at..self.at + length;
        self.at = part.end;
        // A slot is one read from memory, where the symbol table takes several.
        self.out.push(match self.cache.recall(self.text.as_bytes(), part.clone()) {
            Some(&[token]) => token,
            _ => self.symbols.intern(&self.text[part]),
        });
    }

    fn recall(&mut self, length: usize) -> bool {
        let Some(tokens) = self.cache.recall(self.text.as_bytes(), self.at..self.at + length) else {
            return false;
        };
        self.out.extend(tokens.iter().copied());
        self.at += length;
        true
    }
}
