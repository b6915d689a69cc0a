//! Finds words in a text, and turns character offsets into byte offsets and back.

use super::annotation::{Annotation, Reason, Span, is_blank};
use crate::text::is_space;

/// Walks through a text word by word. Case and whitespace may differ, as spaCy's alignment allows.
pub(super) struct Locator<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    #[inline]
    pub fn next(&mut self, word: &str) -> Result<Span, Reason> {
        // Nearly every word stands just as it is spelled, after one space or none.
        let start = self.at + usize::from(self.text.as_bytes().get(self.at) == Some(&b' '));
        let is_bare = |end: Option<&u8>| end.is_some_and(u8::is_ascii_graphic);
        let bytes = word.as_bytes();
        if is_bare(bytes.first()) && is_bare(bytes.last()) && self.text.as_bytes()[start..].starts_with(bytes)
        {
            self.at = start + word.len();
            return Ok(Span::new(start, self.at));
        }
        self.search(word)
    }

    fn search(&mut self, word: &str) -> Result<Span, Reason> {
        let rest = &self.text[self.at..];
        let (skipped, length) = if is_blank(word) {
            // A single space belongs to the word before it.
            match rest.strip_prefix(' ') {
                Some(after) if self.at > 0 && after.starts_with(word) => (1, word.len()),
                _ => (0, if rest.starts_with(word) { word.len() } else { 0 }),
            }
        } else {
            let (next, word) = (rest.trim_start_matches(is_space), word.trim_matches(is_space));
            let length = if next.starts_with(word) { Some(word.len()) } else { loose_prefix(next, word) };
            let length = length.ok_or_else(|| {
                format!("the words do not spell the text: {:?} stands at {:?}", excerpt(word), excerpt(next))
            })?;
            (rest.len() - next.len(), length)
        };
        self.at += skipped + length;
        Ok(Span::new(self.at - length, self.at))
    }

    pub fn finish(self) -> Result<(), Reason> {
        match self.text[self.at..].trim_start_matches(is_space) {
            "" => Ok(()),
            rest => Err(format!("the words do not spell the text: {:?} is left over", excerpt(rest))),
        }
    }
}

/// The length of the start of `text` that spells `word` but for case and whitespace.
fn loose_prefix(text: &str, word: &str) -> Option<usize> {
    let fold = |c: char| c.to_lowercase().map(|c| if c == 'ς' { 'σ' } else { c });
    let mut wanted = word.chars().filter(|&c| !is_space(c)).flat_map(fold).peekable();
    for (at, c) in text.char_indices().filter(|&(_, c)| !is_space(c)) {
        if !fold(c).all(|c| wanted.next() == Some(c)) {
            return None;
        }
        if wanted.peek().is_none() {
            return Some(at + c.len_utf8());
        }
    }
    None
}

/// The start of a string, short enough for a message.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

/// Converts between byte offsets and Python's character offsets.
pub(crate) struct Offsets {
    /// The byte offset of each character and of the end; empty for ASCII.
    starts: Vec<u32>,
    bytes: usize,
}

impl Offsets {
    pub fn new(text: &str) -> Self {
        let mut starts = Vec::new();
        if !text.is_ascii() {
            starts.extend(text.char_indices().map(|(at, _)| at as u32).chain([text.len() as u32]));
        }
        Self { starts, bytes: text.len() }
    }

    pub fn chars(&self) -> usize {
        self.starts.len().checked_sub(1).unwrap_or(self.bytes)
    }

    /// `None` unless the offsets are in order and within the text.
    pub fn to_bytes(&self, start: usize, end: usize) -> Option<Span> {
        let byte = |at: usize| self.starts.get(at).map_or(at, |&byte| byte as usize);
        (start < end && end <= self.chars()).then(|| Span::new(byte(start), byte(end)))
    }

    pub fn to_chars(&self, bytes: Span) -> (usize, usize) {
        let char_at = |at: u32| match self.starts.is_empty() {
            true => at as usize,
            false => self.starts.partition_point(|&start| start < at),
        };
        (char_at(bytes.start), char_at(bytes.end))
    }
}

impl Annotation {
    pub(crate) fn offsets(&self) -> Offsets {
        Offsets::new(&self.text)
    }

    /// Finds each form in the text.
    pub(super) fn locate_words(&mut self) -> Result<(), Reason> {
        let mut locator = Locator::new(&self.text);
        for &form in &self.forms {
            self.words.push(locator.next(self.strings.get(form))?);
        }
        locator.finish()
    }

    /// Makes the text out of the forms.
    pub(super) fn spell_text(&mut self, space_after: impl Fn(usize) -> bool) {
        self.text.clear();
        self.words.clear();
        for (word, &form) in self.forms.iter().enumerate() {
            self.text.push_str(self.strings.get(form));
            self.words.push(Span::new(self.text.len() - form.len(), self.text.len()));
            if space_after(word) {
                self.text.push(' ');
            }
        }
    }

    /// Whether whitespace follows `tokens[token]`, or it shares its bytes with the next as `de` does with `le`.
    pub(crate) fn space_after(&self, tokens: &[Span], token: usize) -> bool {
        let next = tokens.get(token + 1).map_or(self.text.len() as u32, |next| next.start);
        next != tokens[token].end
    }
}
