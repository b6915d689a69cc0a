//! The tokens of a text that has been cut into parts, from the tokens of the whole.

use super::{Lexer, Token};
use crate::Result;

#[derive(Clone, Copy)]
struct ChunkStart {
    token: u32,
    byte: u32,
}

/// A text's tokens, and where its chunks start.
#[derive(Default)]
pub(crate) struct Chunked {
    pub tokens: Vec<Token>,
    /// With one more for the end of the text.
    starts: Vec<ChunkStart>,
    /// Whether each chunk's tokens depend on that chunk alone.
    is_local: bool,
}

impl Chunked {
    pub fn fill(&mut self, lexer: &mut Lexer, text: &str) -> Result<()> {
        self.tokens.clear();
        self.starts.clear();
        let mut mark = |token, byte| self.starts.push(ChunkStart { token: token as u32, byte: byte as u32 });
        self.is_local = lexer.tokenize_marking(text, &mut self.tokens, &mut mark)?;
        mark(self.tokens.len(), text.len());
        Ok(())
    }

    /// Appends the tokens that the text has once it is cut before each of `cuts`, with a word that has the
    /// tokens `joint` between the parts and spaces around each. Only chunks that are cut are split again.
    ///
    /// Returns false, with `out` spoiled, where only tokenizing all the new text would tell.
    pub fn rejoin(
        &self,
        lexer: &mut Lexer,
        text: &str,
        cuts: impl Iterator<Item = usize>,
        joint: &[Token],
        out: &mut Vec<Token>,
    ) -> Result<bool> {
        let chunk_of = |token: usize| self.starts.partition_point(|start| start.token as usize <= token) - 1;
        let (mut at, mut byte) = (0, 0);
        for end in cuts.chain([self.tokens.len()]) {
            // Whitespace would run together with the space after the part.
            if !self.is_local || self.tokens[at..end].last().is_none_or(|last| last.is_space()) {
                return Ok(false);
            }
            out.extend_from_slice(if at > 0 { joint } else { &[] });
            let last = self.starts[chunk_of(end)];
            while at < end {
                let chunk = chunk_of(at);
                if self.starts[chunk].token as usize == at {
                    out.extend_from_slice(&self.tokens[at..last.token as usize]);
                    (at, byte) = (last.token as usize, last.byte as usize);
                }
                let stop = if at < last.token as usize { self.starts[chunk + 1].token as usize } else { end };
                let length: usize = self.tokens[at..stop].iter().map(|token| lexer.text(*token).len()).sum();
                if length > 0 && !lexer.tokenize_marking(&text[byte..byte + length], out, |_, _| ())? {
                    return Ok(false);
                }
                (at, byte) = (stop, byte + length);
            }
        }
        Ok(true)
    }
}
