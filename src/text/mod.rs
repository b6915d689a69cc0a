//! Text stages: cleaning, tokens and sentences.

pub(crate) mod clean;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod linear_regex;
pub(crate) mod mask;
pub(crate) mod subword;
pub(crate) mod tokenize;

/// Python's `str.isspace`.
pub(crate) fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}
