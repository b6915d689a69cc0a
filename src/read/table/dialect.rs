//! The syntax of a table, with everything that programs add to plain CSV.
//!
//! Plain CSV goes to the fast scanner in `scan`. The scanner here reads a byte at a time, and is its twin in tests.

use super::scan::{CellSpan, CellSpelling, Flaw, FlawKind, PlainDialect, TableRow};
use crate::read::layout::EscapeScope;
use crate::read::lines;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::read) struct Dialect {
    pub delimiter: String,
    pub quote: Option<u8>,
    pub escape: Option<(u8, EscapeScope)>,
    /// A row that starts with this is a comment, up to its line end.
    pub comment: Option<String>,
    /// Whether spaces may stand around a quoted cell, as in `1, "text"`.
    pub spaced_quotes: bool,
    /// Whether a lone carriage return ends a row even where escapes apply everywhere.
    pub returns_end_rows: bool,
}

impl Dialect {
    pub fn new(delimiter: &str) -> Self {
        Self {
            delimiter: delimiter.into(),
            quote: Some(b'"'),
            escape: None,
            comment: None,
            spaced_quotes: false,
            returns_end_rows: false,
        }
    }

    fn plain(&self) -> Option<PlainDialect> {
        let is_plain = self.escape.is_none() && self.comment.is_none() && !self.spaced_quotes;
        let &[delimiter] = self.delimiter.as_bytes() else { return None };
        is_plain.then_some(PlainDialect { delimiter, quote: self.quote })
    }

    /// Splits the first row of `bytes`. A comment has no cells.
    #[inline]
    pub(super) fn split(&self, bytes: &[u8], spans: &mut Vec<CellSpan>) -> TableRow {
        match self.plain() {
            Some(plain) => plain.split(bytes, spans),
            None => self.split_bytewise(bytes, spans),
        }
    }

    /// The end of the last whole row in `bytes`, which start at a row.
    pub fn last_boundary(&self, bytes: &[u8]) -> Option<usize> {
        if let Some(plain) = self.plain() {
            return plain.last_boundary(bytes);
        }
        let (bytes, mut spans, mut at) = (&bytes[..lines::last_boundary(bytes)?], Vec::new(), 0);
        loop {
            let row = self.split_bytewise(&bytes[at..], &mut spans);
            if at + row.len == bytes.len() {
                return (at > 0).then_some(at);
            }
            at += row.next;
        }
    }

    /// As `last_boundary`, for bytes that may start anywhere in a row. None if they do not settle it.
    pub fn last_boundary_in_tail(&self, tail: &[u8]) -> Option<usize> {
        self.plain()?.last_boundary_in_tail(tail)
    }

    pub(super) fn split_bytewise(&self, bytes: &[u8], spans: &mut Vec<CellSpan>) -> TableRow {
        spans.clear();
        let row = |len, flaw| TableRow {
            len,
            next: lines::after_line_end(bytes, len),
            lines: lines::count(&bytes[..len]) + 1,
            flaw,
        };
        if self.comment.as_ref().is_some_and(|comment| bytes.starts_with(comment.as_bytes())) {
            return row(lines::split(bytes).next().unwrap_or_default().end, None);
        }
        let (mut at, mut flaw) = (0, None::<Flaw>);
        loop {
            let opening = self.after_spaces(bytes, at);
            let span = match self.quote.filter(|quote| bytes.get(opening) == Some(quote)) {
                Some(quote) => {
                    let (span, kind) = self.quoted_cell(bytes, opening + 1, quote);
                    if kind > flaw.map(|flaw| flaw.kind) {
                        flaw = kind.map(|kind| Flaw { line: lines::count(&bytes[..opening]), kind });
                    }
                    span
                }
                None => self.bare_cell(bytes, at),
            };
            let end = span.tail.end;
            spans.push(span);
            if !bytes[end..].starts_with(self.delimiter.as_bytes()) {
                return row(end, flaw);
            }
            at = end + self.delimiter.len();
        }
    }

    fn after_spaces(&self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|&&byte| self.spaced_quotes && byte == b' ').count()
    }

    fn bare_cell(&self, bytes: &[u8], start: usize) -> CellSpan {
        // MySQL escapes a line feed in a text, but not a carriage return.
        let return_is_text =
            !self.returns_end_rows && matches!(self.escape, Some((_, EscapeScope::Everywhere)));
        let (mut at, mut spelling) = (start, CellSpelling::Verbatim);
        loop {
            match &bytes[at..] {
                [] | [b'\n', ..] | [b'\r', b'\n', ..] => break,
                [b'\r', ..] if !return_is_text => break,
                rest if rest[0] == self.delimiter.as_bytes()[0]
                    && rest.starts_with(self.delimiter.as_bytes()) =>
                {
                    break;
                }
                rest => match self.escaped_len(rest, false) {
                    0 => at += 1,
                    len => (at, spelling) = (at + 1 + len, CellSpelling::Bare),
                },
            }
        }
        if self.escape.is_some_and(|(escape, _)| bytes[start..at] == [escape, b'N']) {
            spelling = CellSpelling::Null;
        }
        CellSpan { inner: start..at, tail: at..at, spelling }
    }

    fn quoted_cell(&self, bytes: &[u8], start: usize, quote: u8) -> (CellSpan, Option<FlawKind>) {
        let (mut close, mut spelling) = (start, CellSpelling::Verbatim);
        while close < bytes.len() {
            match self.escaped_len(&bytes[close..], true) {
                0 if bytes[close] == quote => break,
                0 => close += 1,
                len => (close, spelling) = (close + 1 + len, CellSpelling::Quoted),
            }
        }
        let after = self.after_spaces(bytes, (close + 1).min(bytes.len()));
        let tail = self.bare_cell(bytes, after).inner;
        let flaw = match (close == bytes.len(), tail.is_empty()) {
            (true, _) => Some(FlawKind::Unclosed),
            (_, true) => None,
            _ if lines::count(&bytes[start..close]) > 0 => Some(FlawKind::TailOnLaterLine),
            _ => Some(FlawKind::Tail),
        };
        (CellSpan { inner: start..close, tail, spelling }, flaw)
    }

    /// How many bytes the first of `bytes` escapes. It is 0 where that byte stands for itself, as the
    /// backslash of `C:\Users` does.
    pub(super) fn escaped_len(&self, bytes: &[u8], quoted: bool) -> usize {
        let [first, rest @ ..] = bytes else { return 0 };
        if quoted && Some(*first) == self.quote {
            return usize::from(rest.first() == Some(first));
        }
        let Some((escape, scope)) = self.escape.filter(|(escape, _)| escape == first) else { return 0 };
        match rest {
            [next, ..] if *next == self.quote.unwrap_or(b'"') => 1,
            _ if !quoted && scope == EscapeScope::InQuotes => 0,
            [b'\r', b'\n', ..] => 2,
            [b'\n' | b'\r', ..] => 1,
            [b'0', ..] if scope == EscapeScope::Everywhere => 1,
            [next, ..] if *next == escape => 1,
            _ if rest.starts_with(self.delimiter.as_bytes()) => self.delimiter.len(),
            _ => 0,
        }
    }

    /// Appends the value of a cell of `row`.
    pub(super) fn unquote(&self, row: &str, span: &CellSpan, value: &mut String) {
        self.unescape(&row[span.inner.clone()], span.spelling, value);
        value.push_str(&row[span.tail.clone()]);
    }

    /// Appends the value that the content of a cell spells.
    pub(super) fn unescape(&self, mut rest: &str, spelling: CellSpelling, value: &mut String) {
        let quote = self.quote.unwrap_or(b'"');
        let escape = self.escape.map_or(quote, |(escape, _)| escape);
        while matches!(spelling, CellSpelling::Quoted | CellSpelling::Bare)
            && let Some(at) = memchr::memchr2(quote, escape, rest.as_bytes())
        {
            let end = at + 1 + self.escaped_len(&rest.as_bytes()[at..], spelling == CellSpelling::Quoted);
            value.push_str(&rest[..at]);
            value.push_str(match &rest[at + 1..end] {
                "" => &rest[at..end],
                "0" if rest.as_bytes()[at] != quote => "\0",
                escaped => escaped,
            });
            rest = &rest[end..];
        }
        value.push_str(rest);
    }
}
