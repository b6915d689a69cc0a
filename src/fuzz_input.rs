//! The layout of a fuzzer's input: eight bytes that choose settings, and then the content.

use std::borrow::Cow;

pub(crate) const CHOICE_BYTES: usize = 8;
/// Ends a part of the content. No UTF-8 holds this byte.
pub(crate) const PART_END: u8 = 0xff;

/// Bytes read as decisions. Once they are used up, each decision is for the first option.
pub(crate) struct Choices<'a>(pub &'a [u8]);

impl<'a> Choices<'a> {
    /// The choices of an input, and its content.
    pub fn split(input: &'a [u8]) -> (Self, &'a [u8]) {
        let (choices, content) = input.split_at(input.len().min(CHOICE_BYTES));
        (Self(choices), content)
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[usize::from(self.byte()) % options.len()].clone()
    }
}

/// The first part of the content, and all that follows it.
pub(crate) fn first_part(content: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(PART_END, content).map_or((content, &[]), |end| (&content[..end], &content[end + 1..]))
}

/// Each part of the content as text. There is at least one.
pub(crate) fn texts(content: &[u8]) -> Vec<Cow<'_, str>> {
    content.split(|&byte| byte == PART_END).map(String::from_utf8_lossy).collect()
}
