//! Removes HTML tags, comments, scripts and styles, and keeps what only looks like them.
//!
//! A browser takes any `<` before a letter for a tag and reads on to the end of the text if it must. Here,
//! whatever is not a whole tag of a known element is text.

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter};

use super::Splicer;
use super::elements::{Element, element, is_flag_attribute};

/// Loose words that a tag may hold, as in `<font face=Times New Roman>`. More than this is prose.
const MOST_LOOSE_WORDS: usize = 3;

pub(super) fn strip(text: &str, out: &mut String) -> u64 {
    let bytes = text.as_bytes();
    let mut splicer = Splicer::new(text, out);
    let mut finder = Finder { bytes, quotes_read_to: 0, last_closing: Vec::new() };
    let mut from = 0;
    while let Some(at) = next_less_than(bytes, from) {
        from = at + 1;
        if let Some(Markup { end, ends_word }) = finder.markup(at) {
            let out = splicer.cut(at..end);
            let in_word = |byte: Option<&u8>| byte.is_some_and(|byte| !byte.is_ascii_whitespace());
            if ends_word && in_word(out.as_bytes().last()) && in_word(bytes.get(end)) {
                out.push(' ');
            }
            from = end;
        }
    }
    splicer.finish()
}

fn next_less_than(bytes: &[u8], from: usize) -> Option<usize> {
    // Tags come in runs, and a search costs more to start than a comparison.
    if *bytes.get(from)? == b'<' { Some(from) } else { Some(from + memchr(b'<', &bytes[from..])?) }
}

struct Markup {
    end: usize,
    ends_word: bool,
}

struct Attributes {
    /// Just past the tag's `>`.
    end: usize,
    has_value: bool,
}

/// Recognizes markup in one text, and remembers enough to take linear time over all of it.
struct Finder<'a> {
    bytes: &'a [u8],
    /// How far the search for closing quotes has gone.
    quotes_read_to: usize,
    /// By element id, where its last closing tag starts. Empty until it is needed.
    last_closing: Vec<usize>,
}

impl Finder<'_> {
    /// The markup that starts at the `<` at `at`.
    fn markup(&mut self, at: usize) -> Option<Markup> {
        match &self.bytes[at + 1..] {
            [b'b', b'r', b' ', b'/', b'>', ..] => Some(Markup { end: at + 6, ends_word: true }),
            [b'!', b'-', b'-', ..] => Some(Markup { end: self.comment_end(at)?, ends_word: false }),
            [b'!', ..] => Some(Markup { end: self.doctype_end(at)?, ends_word: true }),
            [b'/', ..] => {
                let (element, end) = self.closing_tag(at)?;
                Some(Markup { end, ends_word: !element.inline })
            }
            _ => self.opening_tag(at),
        }
    }

    /// A comment that runs into the start of another was never closed.
    fn comment_end(&self, at: usize) -> Option<usize> {
        let body = &self.bytes[at + 2..];
        for found in memchr2_iter(b'<', b'>', body) {
            if body[found] == b'>' && body[..found].ends_with(b"--") {
                return Some(at + 2 + found + 1);
            }
            if body[found..].starts_with(b"<!--") && !body[found..].starts_with(b"<!-->") {
                break;
            }
        }
        None
    }

    fn doctype_end(&self, at: usize) -> Option<usize> {
        const START: &[u8] = b"<!doctype html";
        if !self.bytes.get(at..at + START.len())?.eq_ignore_ascii_case(START) {
            return None;
        }
        // Only quoted identifiers and their keyword may follow.
        let mut end = self.skip_space(at + START.len());
        if self.bytes.get(end..end + 6).is_some_and(|word| word.eq_ignore_ascii_case(b"public")) {
            end = self.skip(end, |byte| !matches!(byte, b'<' | b'>'));
        }
        (self.bytes.get(end) == Some(&b'>')).then_some(end + 1)
    }

    fn closing_tag(&self, at: usize) -> Option<(Element, usize)> {
        if self.bytes.get(at + 1) != Some(&b'/') {
            return None;
        }
        let (element, name_end) = self.name(at + 2)?;
        let end = self.skip_space(name_end);
        (self.bytes.get(end) == Some(&b'>')).then_some((element, end + 1))
    }

    fn opening_tag(&mut self, at: usize) -> Option<Markup> {
        let (element, name_end) = self.name(at + 1)?;
        let Attributes { mut end, has_value } = self.attributes(name_end)?;
        // Stock tickers and placeholders are written in capitals: `<U>`, `<TIME>`.
        let capitals = self.bytes[at..name_end].iter().any(u8::is_ascii_uppercase);
        if capitals && !element.void && !has_value && !self.is_closed_after(element, end) {
            return None;
        }
        if element.opaque && self.bytes[end - 2] != b'/' {
            end = self.content_end(element, end).unwrap_or(end);
        }
        Some(Markup { end, ends_word: !element.inline })
    }

    fn name(&self, from: usize) -> Option<(Element, usize)> {
        let end = self.skip(from, |byte| byte.is_ascii_alphanumeric());
        Some((element(&self.bytes[from..end])?, end))
    }

    /// Reads from the end of an element's name to the end of its tag.
    fn attributes(&mut self, name_end: usize) -> Option<Attributes> {
        let bytes = self.bytes;
        if !matches!(bytes.get(name_end)?, b'>' | b'/') && !bytes[name_end].is_ascii_whitespace() {
            return None;
        }
        let (mut has_value, mut has_quotes, mut starts_loose, mut loose_words) = (false, false, false, 0);
        let mut at = name_end;
        loop {
            at = self.skip_space(at);
            let rest = &bytes[at..];
            if let Some(ending) = [&b">"[..], b"/>", b"/ >"].iter().find(|ending| rest.starts_with(ending)) {
                // `a<b and c>d` has the form of a tag too.
                let is_prose = starts_loose && !has_quotes;
                return (!is_prose).then_some(Attributes { end: at + ending.len(), has_value });
            }
            let word_end = self.skip(at, |byte| !ends_bare_value(byte) && !matches!(byte, b'=' | b'/'));
            let word = &bytes[at..word_end];
            if word.is_empty() {
                return None;
            }
            at = self.skip_space(word_end);
            if bytes.get(at) == Some(&b'=') {
                if !is_attribute_name(word) {
                    return None;
                }
                at = self.skip_space(at + 1);
                let is_quoted = matches!(bytes.get(at)?, b'"' | b'\'');
                at = if is_quoted {
                    self.quoted_end(at)?
                } else {
                    self.skip(at, |byte| !ends_bare_value(byte))
                };
                has_value = true;
                has_quotes |= is_quoted;
            } else if !is_flag_attribute(word) {
                starts_loose |= !has_value;
                loose_words += 1;
                if loose_words > MOST_LOOSE_WORDS {
                    return None;
                }
            }
        }
    }

    /// The offset after the quote that closes the one at `open`.
    fn quoted_end(&mut self, open: usize) -> Option<usize> {
        let (quote, rest) = (self.bytes[open], &self.bytes[open + 1..]);
        // Text that a failed tag has been through is read again only as far as the next `<`.
        let length = if open < self.quotes_read_to {
            memchr2(quote, b'<', rest).filter(|&found| rest[found] == quote)?
        } else {
            let found = memchr(quote, rest);
            self.quotes_read_to = open + 1 + found.unwrap_or(rest.len());
            found?
        };
        // With a `>` inside and a word right after, this quote opens something else: the first is unclosed.
        let ends_cleanly = rest.get(length + 1).is_some_and(|&next| ends_bare_value(next) || next == b'/');
        (ends_cleanly || !rest[..length].contains(&b'>')).then_some(open + length + 2)
    }

    fn is_closed_after(&mut self, element: Element, from: usize) -> bool {
        if self.last_closing.is_empty() {
            self.last_closing.resize(usize::from(u8::MAX) + 1, 0);
            for at in memchr_iter(b'<', self.bytes) {
                if let Some((closed, _)) = self.closing_tag(at) {
                    self.last_closing[usize::from(closed.id)] = at;
                }
            }
        }
        self.last_closing[usize::from(element.id)] >= from
    }

    /// The end of a script's or style's closing tag. One that runs into the start of another has none.
    fn content_end(&self, element: Element, from: usize) -> Option<usize> {
        for at in memchr_iter(b'<', &self.bytes[from..]).map(|found| from + found) {
            if let Some((closed, end)) = self.closing_tag(at)
                && closed.id == element.id
            {
                return Some(end);
            }
            if self.name(at + 1).is_some_and(|(opened, _)| opened.id == element.id) {
                break;
            }
        }
        None
    }

    fn skip(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        from + self.bytes[from..].iter().take_while(|&&byte| test(byte)).count()
    }

    fn skip_space(&self, from: usize) -> usize {
        self.skip(from, |byte| byte.is_ascii_whitespace())
    }
}

fn ends_bare_value(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'<' | b'>')
}

fn is_attribute_name(word: &[u8]) -> bool {
    word.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b':' | b'.' | b'@'))
}
