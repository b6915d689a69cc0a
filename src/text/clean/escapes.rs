//! Backslashes left by an earlier export.

use memchr::{memchr, memchr_iter};

use super::Splicer;
use crate::recipe::CleanStep;

/// Turns each backslash into a space.
pub(super) fn blank_backslashes(text: &str, out: &mut String) -> u64 {
    let mut splicer = Splicer::new(text, out);
    for at in memchr_iter(b'\\', text.as_bytes()) {
        splicer.cut(at..at + 1).push(' ');
    }
    splicer.finish()
}

/// Turns `\n`, `\r` and `\t` into spaces, `\"` into a quote and `\u00e9` into its character.
pub(super) fn decode(text: &str, out: &mut String) -> u64 {
    let mut splicer = Splicer::new(text, out);
    for (at, escape) in backslashes(text) {
        if let Some((length, character)) = escape {
            splicer.cut(at..at + length).push(character);
        }
    }
    splicer.finish()
}

/// The step that suits this text's backslashes, if it has any.
pub(super) fn remedy(text: &str) -> Option<CleanStep> {
    let (mut escapes, mut others) = (0, 0);
    for (_, escape) in backslashes(text) {
        *(if escape.is_some() { &mut escapes } else { &mut others }) += 1_usize;
    }
    match (escapes, others) {
        (0, 0) => None,
        _ if escapes > others => Some(CleanStep::Escapes),
        _ => Some(CleanStep::Backslashes),
    }
}

/// The offset of each backslash, with the length and meaning of the escape it starts. `\\` starts none.
fn backslashes(text: &str) -> impl Iterator<Item = (usize, Option<(usize, char)>)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from + memchr(b'\\', &text.as_bytes()[from..])?;
        let rest = &text[at..];
        let escape = escape(rest);
        from = at + escape.map_or(1 + usize::from(rest.starts_with(r"\\")), |(length, _)| length);
        Some((at, escape))
    })
}

fn escape(text: &str) -> Option<(usize, char)> {
    match text.as_bytes().get(1)? {
        b'n' | b'r' | b't' => Some((2, ' ')),
        b'"' => Some((2, '"')),
        _ => {
            let first = code_unit(text)?;
            let character =
                char::decode_utf16([first].into_iter().chain(code_unit(&text[6..]))).next()?.ok()?;
            Some((6 * character.len_utf16(), character))
        }
    }
}

/// The value of a leading `\uXXXX`.
fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix(r"\u")?.get(..4)?;
    digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)? as u16))
}
