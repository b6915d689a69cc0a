//! Tokenizers and the sentence splitter.
//!
//! Text is cut into chunks at whitespace, and a chunk's tokens depend on that chunk alone, so a [`Lexer`]
//! splits each one once and remembers the result. Only spaCy 3's second pass looks further.

mod affixes;
mod cache;
mod chunked;
mod chunks;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod lexer;
mod pattern;
mod phrases;
#[cfg(any(test, feature = "fuzzing"))]
mod plain;
mod rule_file;
mod symbols;
#[cfg(test)]
mod tests;
mod token;

use affixes::Affixes;
pub(crate) use chunked::Chunked;
pub(crate) use lexer::Lexer;
use phrases::Phrases;
use rule_file::RuleFile;
use symbols::Symbols;
use token::Punctuation;
pub(crate) use token::{Token, sentence_starts};

use crate::{Error, Result};

const ENGLISH: &str = include_str!("rules/en.json");
const ENGLISH_2_3: &str = include_str!("rules/en-2.3.json");

/// The rules of a tokenizer, shared by the lexers of all threads.
pub(crate) struct Tokenizer {
    splitter: ChunkSplitter,
    phrases: Phrases,
    /// What every lexer starts from: the tokens that `phrases` is written in.
    first_symbols: Symbols,
}

/// How a chunk becomes tokens.
enum ChunkSplitter {
    Affixes(Box<Affixes>),
    Whole,
    UnicodeWords,
    Characters,
}

impl Tokenizer {
    /// The built-in tokenizer of this name, if there is one.
    pub fn named(name: &str) -> Option<Result<Self>> {
        Some(match name {
            "en" => Self::english(),
            "en-2.3" => Self::from_rules(ENGLISH_2_3, name),
            "whitespace" => Self::without_rules(ChunkSplitter::Whole),
            "unicode" => Self::without_rules(ChunkSplitter::UnicodeWords),
            "chars" => Self::without_rules(ChunkSplitter::Characters),
            _ => return None,
        })
    }

    pub fn english() -> Result<Self> {
        Self::from_rules(ENGLISH, "en")
    }

    /// Reads a file written by `tools/export_spacy_rules.py`; `path` names it in errors.
    pub fn from_rules(json: &str, path: &str) -> Result<Self> {
        RuleFile::parse(json).and_then(|rules| Self::compile(&rules)).map_err(|reason| {
            Error::usage(format!(
                "{path} is not a usable rule file: {reason}; write one with tools/export_spacy_rules.py"
            ))
        })
    }

    fn compile(rules: &RuleFile) -> Result<Self, String> {
        let mut first_symbols = Symbols::new(Punctuation::of(rules));
        let phrases = Phrases::new(rules, &mut first_symbols);
        Ok(Self { splitter: ChunkSplitter::Affixes(Box::new(Affixes::new(rules)?)), phrases, first_symbols })
    }

    /// Sentences end as they do in `en`, whose punctuation covers all scripts.
    fn without_rules(splitter: ChunkSplitter) -> Result<Self> {
        let english = RuleFile::parse(ENGLISH).map_err(Error::Internal)?;
        Ok(Self {
            splitter,
            phrases: Phrases::default(),
            first_symbols: Symbols::new(Punctuation::of(&english)),
        })
    }
}
