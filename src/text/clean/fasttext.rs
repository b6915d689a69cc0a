//! The text that MindSpore's fastText script makes of a row, quirks included.

use std::cell::RefCell;
use std::mem;

use memchr::memchr;

use super::{CleanCounts, Splicer, entities, escapes};
use crate::text::is_space;

thread_local! {
    static SPARE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Replaces the content of `out` with what the script tokenizes for a row's one to three text cells.
pub(crate) fn fasttext_text(cells: &[&str], out: &mut String, counts: &mut CleanCounts) {
    join(cells, out);
    SPARE.with_borrow_mut(|spare| {
        let mut apply = |step: fn(&str, &mut String) -> u64| {
            spare.clear();
            let changes = step(out, spare);
            if changes > 0 {
                mem::swap(out, spare);
            }
            changes
        };
        apply(escapes::blank_backslashes);
        counts.entities += apply(entities::decode_as_python);
        counts.tags += apply(strip_brackets);
    });
}

/// A heading that ends like a sentence, then the body. Of three cells, the first two are the heading.
fn join(cells: &[&str], out: &mut String) {
    let (first, second, body) = match *cells {
        [] => ("", "", ""),
        [first] => (first, "", ""),
        [first, body] => (first, "", body),
        [first, second, body, ..] => (first, second, body),
    };
    out.clear();
    let first = first.trim_start_matches(is_space);
    if first.is_empty() {
        out.push_str(second.trim_start_matches(is_space));
    } else {
        out.extend([first, " ", second]);
    }
    out.truncate(out.trim_end_matches(is_space).len());
    if !out.is_empty() && !out.ends_with(['.', '?', '!']) {
        out.push('.');
    }
    if !body.is_empty() {
        out.extend([" ", body.trim_matches(is_space)]);
    }
}

/// Deletes everything from a `<` to the next `>`, unless nothing lies between them.
fn strip_brackets(text: &str, out: &mut String) -> u64 {
    let find = |byte, from: usize| Some(from + memchr(byte, &text.as_bytes()[from..])?);
    let mut splicer = Splicer::new(text, out);
    let mut from = 0;
    while let Some(open) = find(b'<', from)
        && let Some(close) = find(b'>', open)
    {
        from = close + 1;
        if close > open + 1 {
            splicer.cut(open..from);
        }
    }
    splicer.finish()
}
