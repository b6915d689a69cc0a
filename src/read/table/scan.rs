//! The fast scanner of plain CSV and TSV: where rows end, and where their cells are.
//!
//! A quote opens a cell only as its first byte; elsewhere outside quotes it is text.

use std::ops::Range;

use memchr::{memchr, memchr3, memrchr, memrchr2};

use crate::read::lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PlainDialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
}

/// A cell, as offsets from the start of its row.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct CellSpan {
    /// The content, without enclosing quotes.
    pub inner: Range<usize>,
    /// Whatever stands between the closing quote and the next separator.
    pub tail: Range<usize>,
    pub spelling: CellSpelling,
}

/// How the content of a cell stands for its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellSpelling {
    Verbatim,
    /// Within quotes, with doubled quotes or escapes.
    Quoted,
    /// Outside quotes, with escapes.
    Bare,
    /// MySQL's `\N`.
    Null,
}

/// A quoted cell that is not well formed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Flaw {
    /// Lines from the start of the row to the opening quote.
    pub line: u64,
    pub kind: FlawKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FlawKind {
    /// Text follows the closing quote, on the line where the cell opened.
    Tail,
    /// Text follows a quote on a later line, so the opening quote has probably swallowed rows.
    TailOnLaterLine,
    Unclosed,
}

#[derive(Debug, PartialEq)]
pub(super) struct TableRow {
    /// The length without the line end.
    pub len: usize,
    /// The length with it.
    pub next: usize,
    pub lines: u64,
    /// The first of its worst flaws.
    pub flaw: Option<Flaw>,
}

impl CellSpan {
    /// Whether `inner` is the value as it stands.
    pub fn is_verbatim(&self) -> bool {
        self.spelling == CellSpelling::Verbatim && self.tail.is_empty()
    }

    pub fn is_blank(&self, row: &[u8]) -> bool {
        row[self.inner.clone()].trim_ascii_start().is_empty() && self.tail.is_empty()
    }
}

impl PlainDialect {
    /// Splits the first row of `bytes`.
    pub(super) fn split(self, bytes: &[u8], spans: &mut Vec<CellSpan>) -> TableRow {
        spans.clear();
        let cell_end = |from: usize| {
            memchr3(self.delimiter, b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |at| from + at)
        };
        let (mut at, mut line, mut flaw) = (0, 0, None::<Flaw>);
        loop {
            let end;
            if let Some(quote) = self.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                let opened = line;
                let (close, doubled_quotes) = closing_quote(bytes, at + 1, quote, &mut line);
                let after = (close + 1).min(bytes.len());
                end = if bytes.get(after).is_none_or(|&byte| self.ends_cell(byte)) {
                    after
                } else {
                    cell_end(after)
                };
                let spelling = if doubled_quotes { CellSpelling::Quoted } else { CellSpelling::Verbatim };
                spans.push(CellSpan { inner: at + 1..close, tail: after..end, spelling });
                let kind = match (close == bytes.len(), end > after) {
                    (true, _) => Some(FlawKind::Unclosed),
                    (_, true) if line > opened => Some(FlawKind::TailOnLaterLine),
                    (_, true) => Some(FlawKind::Tail),
                    _ => None,
                };
                if kind > flaw.map(|flaw| flaw.kind) {
                    flaw = kind.map(|kind| Flaw { line: opened, kind });
                }
            } else {
                end = cell_end(at);
                spans.push(CellSpan { inner: at..end, tail: end..end, spelling: CellSpelling::Verbatim });
            }
            if bytes.get(end) != Some(&self.delimiter) {
                return TableRow { len: end, next: lines::after_line_end(bytes, end), lines: line + 1, flaw };
            }
            at = end + 1;
        }
    }

    fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// The end of the last whole row in `bytes`, which start at a row.
    ///
    /// This is the serial step, so it works back from the end and seldom looks at more than a row or two.
    pub fn last_boundary(self, bytes: &[u8]) -> Option<usize> {
        self.last_boundary_back_from_end(bytes, true)
    }

    /// As `last_boundary`, for bytes that may start anywhere in a row. None if they do not settle it.
    pub fn last_boundary_in_tail(self, tail: &[u8]) -> Option<usize> {
        self.last_boundary_back_from_end(tail, false)
    }

    fn last_boundary_back_from_end(self, bytes: &[u8], starts_at_row: bool) -> Option<usize> {
        let mut end = lines::last_boundary(bytes)?;
        let Some(quote) = self.quote else { return Some(end) };
        loop {
            let anchor = self.last_anchor(&bytes[..end], quote);
            let outside_quotes = anchor.as_ref().map(|run| run.end).or(starts_at_row.then_some(0))?;
            if let Some(boundary) = self.last_boundary_from(&bytes[..end], outside_quotes, quote) {
                return Some(boundary);
            }
            end = anchor?.start;
        }
    }

    /// The last odd run of quotes that does not start a cell. Inside quotes it closes them and outside it is
    /// text, so what follows it is outside quotes whatever came before.
    fn last_anchor(self, bytes: &[u8], quote: u8) -> Option<Range<usize>> {
        let mut start = bytes.len();
        loop {
            let end = memrchr(quote, &bytes[..start])? + 1;
            start = bytes[..end].iter().rposition(|&byte| byte != quote)? + 1;
            if (end - start) % 2 == 1 && !self.ends_cell(bytes[start - 1]) {
                return Some(start..end);
            }
        }
    }

    /// The last row end from `at` on, which is outside quotes.
    fn last_boundary_from(self, bytes: &[u8], mut at: usize, quote: u8) -> Option<usize> {
        let mut boundary = None;
        while at < bytes.len() {
            let next = memchr(quote, &bytes[at..]).map_or(bytes.len(), |found| at + found);
            boundary = memrchr2(b'\n', b'\r', &bytes[at..next]).map(|found| at + found + 1).or(boundary);
            let opens = next < bytes.len() && (next == 0 || self.ends_cell(bytes[next - 1]));
            at = 1 + if opens { closing_quote(bytes, next + 1, quote, &mut 0).0 } else { next };
        }
        boundary
    }
}

/// The quote that closes a cell (or the end of `bytes`) and whether doubled ones precede it. Counts line ends.
fn closing_quote(bytes: &[u8], mut at: usize, quote: u8, line: &mut u64) -> (usize, bool) {
    let mut doubled = false;
    while let Some(found) = memchr3(quote, b'\n', b'\r', &bytes[at..]) {
        at += found;
        if bytes[at] != quote {
            *line += 1;
            at = lines::after_line_end(bytes, at);
        } else if bytes.get(at + 1) == Some(&quote) {
            doubled = true;
            at += 2;
        } else {
            return (at, doubled);
        }
    }
    (bytes.len(), doubled)
}
