//! Entity tags: IOB1, IOB2, BILUO and BIOES in; BILUO or IOB2 out.

use super::annotation::{Annotation, Mention, Reason, Span, check_label};
use super::locate::excerpt;
use crate::recipe::TagScheme;

impl TagScheme {
    /// The start of the tag of `token`, one of an entity's `tokens`.
    pub fn prefix(self, tokens: Span, token: usize) -> &'static str {
        let last = self == Self::Biluo && token + 1 == tokens.end as usize;
        match (token == tokens.start as usize, last) {
            (true, true) => "U-",
            (true, false) => "B-",
            (false, true) => "L-",
            (false, false) => "I-",
        }
    }
}

impl Annotation {
    /// Turns tags into entities. One reading serves every scheme, so none has to be guessed: `I` and `L`
    /// continue an open entity of the same label, and otherwise start one, as in IOB1.
    pub(super) fn decode_tags(&mut self) -> Result<(), Reason> {
        let mut open = false;
        for (word, &span) in self.tags.iter().enumerate() {
            let tag = self.strings.get(span);
            let action = match tag.as_bytes() {
                [] | [b'-' | b'_'] => {
                    // An entity that runs into a missing tag has no known end.
                    let unfinished = self.entities.pop_if(|_| open).and_then(|entity| entity.words);
                    self.untagged.extend(unfinished.map_or(word as u32, |words| words.start)..=word as u32);
                    open = false;
                    continue;
                }
                [b'O'] => {
                    open = false;
                    continue;
                }
                [action @ (b'B' | b'I' | b'L' | b'U' | b'E' | b'S'), b'-', _, ..] => *action,
                _ => {
                    let (tag, form) = (excerpt(tag), excerpt(self.form(word)));
                    return Err(format!(
                        "{tag:?}, on {form:?}, is not an entity tag such as O, B-PER or I-PER"
                    ));
                }
            };
            check_label(&tag[2..])?;
            let continues = open && matches!(action, b'I' | b'L' | b'E');
            match self.entities.last_mut() {
                Some(Mention { bytes, words: Some(words), label, .. })
                    if continues && self.strings.get(*label) == &tag[2..] =>
                {
                    (bytes.end, words.end) = (self.words[word].end, word as u32 + 1);
                }
                _ => self.entities.push(Mention {
                    bytes: self.words[word],
                    words: Some(Span::new(word, word + 1)),
                    label: Span { start: span.start + 2, end: span.end },
                    ..Mention::default()
                }),
            }
            open = matches!(action, b'B' | b'I');
        }
        Ok(())
    }
}
