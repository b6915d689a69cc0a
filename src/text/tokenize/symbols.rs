//! The table that numbers token texts.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::token::{Punctuation, Token};
use crate::text::is_space;

#[derive(Clone)]
pub(super) struct Symbols {
    punctuation: Arc<Punctuation>,
    texts: String,
    /// Symbol `n` is `texts[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// Each token with its hash, so that growing reads no text.
    table: HashTable<(Token, u32)>,
    hasher: RandomState,
}

impl Symbols {
    pub fn new(punctuation: Punctuation) -> Self {
        Self {
            punctuation: Arc::new(punctuation),
            texts: String::new(),
            bounds: vec![0],
            table: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.texts.len() + size_of_val(&self.bounds[..]) + self.table.allocation_size()
    }

    #[inline]
    pub fn text(&self, token: Token) -> &str {
        self.symbol_text(token.symbol())
    }

    #[inline]
    pub fn symbol_text(&self, symbol: usize) -> &str {
        &self.texts[self.bounds[symbol]..self.bounds[symbol + 1]]
    }

    pub fn intern(&mut self, text: &str) -> Token {
        let hash = self.hasher.hash_one(text) as u32;
        let same = |&(token, other): &(Token, u32)| other == hash && self.text(token) == text;
        if let Some(&(token, _)) = self.table.find(widen(hash), same) {
            return token;
        }
        let token = self.punctuation.token(self.len(), text);
        self.texts.push_str(text);
        self.bounds.push(self.texts.len());
        self.table.insert_unique(widen(hash), (token, hash), |&(_, hash)| widen(hash));
        token
    }

    /// Where each of the tokens of `text` lies in it.
    pub fn spans<'a>(
        &'a self,
        text: &'a str,
        tokens: &'a [Token],
    ) -> impl Iterator<Item = Range<usize>> + 'a {
        let (mut end, mut after_word) = (0, false);
        tokens.iter().map(move |&token| {
            let token = self.text(token);
            // All that can lie between two tokens is one space, after a word.
            let after_space = text.as_bytes().get(end..).and_then(|rest| rest.strip_prefix(b" "));
            let start = end
                + usize::from(
                    after_word && after_space.is_some_and(|rest| rest.starts_with(token.as_bytes())),
                );
            (end, after_word) = (start + token.len(), !token.ends_with(is_space));
            start..end
        })
    }
}

/// The table takes its index from a hash's low bits and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
