//! `--quality`: the Gopher, repetition and FineWeb rules, with datatrove's verdicts and its names for them.
//!
//! Words are the tokens of `en` without whitespace, and lengths are in code points.

mod fineweb;
mod gopher;
mod punctuation;
mod repetition;

use std::sync::Arc;

use foldhash::HashSet;
use regex::Regex;

use super::TextFilter;
use crate::account::{DropCode, Verdict};
use crate::recipe::{RuleSet, Select};
use crate::text::tokenize::{Lexer, Token, Tokenizer};
use crate::{Error, Result};

/// What the rules ask of a word.
#[derive(Clone, Copy, Default)]
struct WordTraits {
    /// 0 until the word has been looked at.
    characters: u32,
    is_punctuation: bool,
    has_letter: bool,
    is_stop_word: bool,
}

/// A text with its words.
struct Document<'a> {
    text: &'a str,
    words: &'a [Token],
    lexer: &'a Lexer,
    /// By symbol.
    traits: &'a [WordTraits],
}

impl Document<'_> {
    fn traits(&self, word: Token) -> WordTraits {
        self.traits[word.symbol()]
    }
}

pub(super) struct Quality {
    select: Arc<Select>,
    tokenizer: Arc<Tokenizer>,
    /// Python's `str.isalpha`, which leaves out some of what Rust's `is_alphabetic` takes.
    letter: Regex,
    /// Made on first use.
    lexer: Option<Lexer>,
    words: Vec<Token>,
    traits: Vec<WordTraits>,
    buffers: repetition::Buffers,
}

impl Quality {
    pub fn new(select: &Select) -> Result<Self> {
        let letter = Regex::new(r"\p{L}").map_err(|error| Error::Internal(error.to_string()))?;
        Ok(Self::with(Arc::new(select.clone()), Arc::new(Tokenizer::english()?), letter))
    }

    fn with(select: Arc<Select>, tokenizer: Arc<Tokenizer>, letter: Regex) -> Self {
        let (words, traits, buffers) = Default::default();
        Self { select, tokenizer, letter, lexer: None, words, traits, buffers }
    }
}

impl TextFilter for Quality {
    fn fork(&self) -> Box<dyn TextFilter> {
        Box::new(Self::with(self.select.clone(), self.tokenizer.clone(), self.letter.clone()))
    }

    fn begin_block(&mut self) {
        if self.lexer.as_mut().is_some_and(Lexer::trim) {
            self.traits.clear();
        }
    }

    fn check(&mut self, text: &str) -> Result<Option<Verdict>> {
        let Self { select, tokenizer, letter, lexer, words, traits, buffers } = self;
        let lexer = lexer.get_or_insert_with(|| Lexer::new(tokenizer.clone()));
        words.clear();
        lexer.tokenize(text, words)?;
        words.retain(|token| !token.is_space());
        traits.resize(lexer.symbols(), WordTraits::default());
        for word in words.iter() {
            let known = &mut traits[word.symbol()];
            if known.characters == 0 {
                let word = lexer.text(*word);
                *known = WordTraits {
                    characters: word.chars().count() as u32,
                    is_punctuation: word.chars().all(punctuation::is_punctuation),
                    has_letter: letter.is_match(word),
                    is_stop_word: select.gopher.iter().flat_map(|it| &it.stop_words).any(|it| it == word),
                };
            }
        }
        let document = Document { text, words, lexer, traits };
        let failed = select.quality.iter().find_map(|set| match set {
            RuleSet::Gopher => gopher::failed_rule(&document, select.gopher.as_ref()?).map(String::from),
            RuleSet::Repetition => repetition::failed_rule(&document, select.repetition.as_ref()?, buffers),
            RuleSet::Fineweb => fineweb::failed_rule(&document, select.fineweb.as_ref()?).map(String::from),
        });
        Ok(failed.map(|rule| Verdict::skip(DropCode::Quality, rule)))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

/// Whether a value is above a limit that is not turned off.
fn exceeds(value: f64, limit: f64) -> bool {
    limit > 0.0 && value > limit
}

/// How many of the parts repeat an earlier one, and the characters in those.
fn repeated(parts: &[&str]) -> (usize, usize) {
    if parts.len() < 2 {
        return (0, 0);
    }
    let mut seen = HashSet::default();
    let repeats = parts.iter().filter(|part| !seen.insert(**part));
    repeats.fold((0, 0), |(count, characters), part| (count + 1, characters + part.chars().count()))
}
