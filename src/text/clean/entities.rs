//! HTML character references.

use std::borrow::Cow;

use memchr::memchr_iter;

use super::Splicer;

/// No reference has a longer name.
const LONGEST_NAME: usize = 32;

/// Names that are rare in prose, and so can be recognized without their ampersand.
const TELLTALE_NAMES: [&str; 14] = [
    "quot", "amp", "lt", "gt", "apos", "nbsp", "mdash", "ndash", "hellip", "lsquo", "rsquo", "ldquo",
    "rdquo", "eacute",
];

/// Decodes references as HTML does in text, but leaves the parameters of a URL (`?a=1&copy=2`) alone.
pub(super) fn decode(text: &str, out: &mut String) -> u64 {
    let mut splicer = Splicer::new(text, out);
    for at in memchr_iter(b'&', text.as_bytes()) {
        if let Some((length, decoded)) = reference(&text[at..])
            && (text.as_bytes()[at + length - 1] == b';' || !is_parameter(&text.as_bytes()[at + 1..]))
        {
            splicer.cut(at..at + length).push_str(&decoded);
        }
    }
    splicer.finish()
}

/// Decodes references as Python's `html.unescape` does.
pub(super) fn decode_as_python(text: &str, out: &mut String) -> u64 {
    let mut splicer = Splicer::new(text, out);
    for at in memchr_iter(b'&', text.as_bytes()) {
        if let Some((length, decoded)) = reference(&text[at..]) {
            let out = splicer.cut(at..at + length);
            if !decoded.starts_with(python_deletes) {
                out.push_str(&decoded);
            }
        }
    }
    splicer.finish()
}

/// Most ASCII controls, and the noncharacters. Only numeric references can spell them.
fn python_deletes(character: char) -> bool {
    let code = u32::from(character);
    matches!(code, 0x01..=0x08 | 0x0B | 0x0E..=0x1F | 0x7F | 0xFDD0..=0xFDEF) || code & 0xFFFE == 0xFFFE
}

/// Decodes references whose ampersand became a space, or was trimmed from the start: `Arsenal #39;s`.
pub(super) fn decode_broken(text: &str, out: &mut String) -> u64 {
    let bytes = text.as_bytes();
    let mut splicer = Splicer::new(text, out);
    let mut whole = String::new();
    for end in memchr_iter(b';', bytes) {
        let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'#';
        let start = end - bytes[..end].iter().rev().take_while(in_name).count();
        let name = &text[start..end];
        if (start > 0 && bytes[start - 1] != b' ')
            || !(name.starts_with('#') || TELLTALE_NAMES.contains(&name))
        {
            continue;
        }
        whole.clear();
        whole.extend(["&", name, ";"]);
        // "We are #1;" spells a control character, which nobody means.
        if let Some((length, decoded)) = reference(&whole)
            && length == whole.len()
            && !decoded.starts_with(|character: char| character.is_control() || character == '\u{FFFD}')
        {
            splicer.cut(start.saturating_sub(1)..end + 1).push_str(&decoded);
        }
    }
    splicer.finish()
}

/// If `text` starts with a reference: a length that covers it, and that much of the text decoded.
fn reference(text: &str) -> Option<(usize, Cow<'_, str>)> {
    let bytes = text.as_bytes();
    let run = |from: usize, most: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take(most).take_while(|byte| test(byte)).count()
    };
    let end = match bytes {
        // The library allocates for each result, so the commonest are answered here.
        [_, b'l', b't', b';', ..] => return Some((4, "<".into())),
        [_, b'g', b't', b';', ..] => return Some((4, ">".into())),
        [_, b'a', b'm', b'p', b';', ..] => return Some((5, "&".into())),
        [_, b'q', b'u', b'o', b't', b';', ..] => return Some((6, "\"".into())),
        [_, b'#', b'3', b'9', b';', ..] => return Some((5, "'".into())),
        [_, b'#', b'x' | b'X', ..] => run(3, usize::MAX, u8::is_ascii_hexdigit),
        [_, b'#', ..] => run(2, usize::MAX, u8::is_ascii_digit),
        _ => run(1, LONGEST_NAME, u8::is_ascii_alphanumeric),
    };
    let length = end + usize::from(bytes.get(end) == Some(&b';'));
    let decoded = htmlize::unescape(&text[..length]);
    (decoded != text[..length]).then_some((length, decoded))
}

/// Whether `bytes` start with `name=`.
fn is_parameter(bytes: &[u8]) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    bytes.iter().find(|byte| !in_name(byte)) == Some(&b'=')
}
