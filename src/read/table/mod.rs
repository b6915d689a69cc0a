//! CSV and TSV: rows to records.

mod dialect;
#[cfg(any(test, feature = "fuzzing"))]
pub(super) mod fuzz;
mod header;
mod quoting;
mod sample;
mod scan;
#[cfg(test)]
mod tests;

pub(super) use dialect::Dialect;
pub(super) use header::{ExtraCell, Heading, find_heading};
use quoting::{ESCAPE_ADVICE, seems_escaped};
pub(super) use quoting::{Head, doubts};
pub(super) use sample::Sample;
use scan::{CellSpan, CellSpelling, Flaw, FlawKind};

use super::block::{BlockError, BlockText, Visit};
use super::record::{CellBuffer, CellPlace, Problem, Record};

/// How the rows of one file become records.
#[derive(Clone)]
pub(super) struct TableParser {
    pub dialect: Dialect,
    /// Whether quoting was inferred from the head of a TSV, so that any flaw contradicts it.
    quoting_inferred: bool,
    /// Whether the head has backslashes that look like escapes, which may explain any bad row.
    seems_escaped: bool,
    /// None where rows yield all their cells, as in Python's `csv.reader`.
    shape: Option<ColumnCounts>,
}

#[derive(Clone)]
struct ColumnCounts {
    /// The columns that every row must have.
    named: usize,
    /// The most cells a row may have. Those past `named` are unnamed, and empty unless text spills into them.
    width: usize,
    /// The header as written, to catch it again where files were concatenated.
    header: Option<Vec<u8>>,
    selected: Vec<Option<usize>>,
    /// The columns that are named or selected, and whether the last of them is text, which alone can spill.
    used: usize,
    ends_in_text: bool,
}

impl TableParser {
    pub fn new(sample: &Sample, heading: &Heading, head: Head) -> Self {
        let shape = ColumnCounts {
            named: heading.named,
            width: heading.columns.names.len(),
            header: heading.raw.clone().filter(|_| heading.named > 1),
            selected: Vec::new(),
            used: heading.columns.names.len(),
            ends_in_text: false,
        };
        Self {
            dialect: sample.dialect.clone(),
            quoting_inferred: sample.quoting_inferred,
            seems_escaped: seems_escaped(head.bytes, &sample.dialect),
            shape: Some(shape),
        }
    }

    pub fn python() -> Self {
        Self { dialect: Dialect::new(","), quoting_inferred: false, seems_escaped: false, shape: None }
    }

    /// Selects columns by index. `is_text` says whether a column is selected as text.
    pub fn select(&mut self, selected: Vec<Option<usize>>, is_text: impl Fn(usize) -> bool) {
        if let Some(shape) = &mut self.shape {
            shape.used = selected.iter().flatten().map(|index| index + 1).fold(shape.named, usize::max);
            shape.ends_in_text = is_text(shape.used - 1);
            shape.selected = selected;
        }
    }

    pub fn records(&self, chunk: &BlockText, visit: Visit) -> Result<u64, BlockError> {
        let (mut spans, mut cells) = (Vec::new(), CellBuffer::default());
        let (mut at, mut line) = (0, 0);
        while at < chunk.bytes.len() {
            let row = self.dialect.split(&chunk.bytes[at..], &mut spans);
            let raw = &chunk.bytes[at..at + row.len];
            chunk
                .check_size(line, row.len)
                .map_err(|error| blame_open_quote(error, chunk.within_limit(at..at + row.len)))?;
            let flaw = row.flaw.map(|flaw| self.judge(flaw, line, raw)).transpose()?.flatten();
            let empty = raw.is_empty()
                || spans.is_empty()
                || (self.shape.is_some() && spans.len() == 1 && raw.trim_ascii().is_empty());
            if !empty {
                cells.clear();
                let mut spilled = false;
                let text = flaw.map_or_else(|| chunk.text(at..at + row.len), Err).and_then(|text| {
                    match &self.shape {
                        Some(shape) => spilled = self.fill(shape, text, &spans, &mut cells)?,
                        None => spans.iter().for_each(|span| self.push(text, span, &mut cells)),
                    }
                    Ok(text)
                });
                let text = text.map_err(|problem| match problem {
                    Problem::Bad(reason) => Problem::Bad(self.with_advice(&reason, raw)),
                    blank => blank,
                });
                let mut record = Record::new(line, raw, text, &cells);
                record.spilled = spilled;
                visit(&record)?;
            }
            at += row.next;
            line += row.lines;
        }
        Ok(line)
    }

    /// Adds the flag that would probably make sense of a bad row.
    fn with_advice(&self, reason: &str, row: &[u8]) -> String {
        match self.dialect.escape {
            _ if self.shape.is_none() || reason.contains("--encoding") => reason.into(),
            _ if row.starts_with(b"#") => format!("{reason}; if such lines are comments, add --comment '#'"),
            None if self.seems_escaped || seems_escaped(row, &self.dialect) => {
                format!("{reason}; {ESCAPE_ADVICE}")
            }
            _ => reason.into(),
        }
    }

    /// A flaw that leaves the end of its row in doubt ends the run; any other costs only the row.
    fn judge(&self, flaw: Flaw, line: u64, row: &[u8]) -> Result<Option<Problem>, BlockError> {
        let message = match flaw.kind {
            FlawKind::Unclosed if self.shape.is_none() => "a quote opens here and is never closed",
            _ if self.shape.is_none() => return Ok(None),
            _ if self.quoting_inferred => {
                "a quote opens here and is not closed at the end of its cell, although the first MiB reads as \
                 quoted TSV; if quotes are plain text, add --quote none"
            }
            FlawKind::Tail => {
                let reason = "text follows the closing quote of a cell; double the quotes inside quoted cells \
                              or, if quotes are plain text, add --quote none";
                return Ok(Some(Problem::Bad(reason.into())));
            }
            FlawKind::TailOnLaterLine | FlawKind::Unclosed => {
                "a quote opens here and is not closed at the end of a cell; close it or, if quotes are plain \
                 text, add --quote none"
            }
        };
        Err(BlockError::At { line: line + flaw.line, message: self.with_advice(message, row) })
    }

    /// Adds the selected cells, and says whether text had spilled.
    fn fill(
        &self,
        shape: &ColumnCounts,
        row: &str,
        spans: &[CellSpan],
        cells: &mut CellBuffer,
    ) -> Result<bool, Problem> {
        let filled =
            1 + spans.iter().rposition(|span| !span.is_blank(row.as_bytes())).ok_or(Problem::Blank)?;
        let spilled = filled > shape.used;
        let delimiter = &self.dialect.delimiter;
        if spans.len() < shape.named {
            let (found, named) = (spans.len(), shape.named);
            return Err(Problem::Bad(format!("the row has only {found} of the table's {named} columns")));
        }
        if spans.len() > shape.width || (spilled && !shape.ends_in_text) {
            let found = if spans.len() > shape.width { spans.len() } else { filled };
            return Err(Problem::Bad(format!(
                "the row has {found} columns where the table has {}; quote any cell that holds '{}', \
                 or set --delimiter",
                shape.used,
                delimiter.escape_debug()
            )));
        }
        if shape.header.as_deref() == Some(row.trim_start_matches('\u{feff}').as_bytes()) {
            return Err(Problem::Bad(
                "the row repeats the header; give joined files as separate inputs".into(),
            ));
        }
        for &column in &shape.selected {
            match column {
                None => cells.slots.push(CellPlace::Absent),
                Some(index) if spilled && index + 1 == shape.used => cells.build(|value| {
                    for span in &spans[index..filled] {
                        self.dialect.unquote(row, span, value);
                        value.push_str(delimiter);
                    }
                    value.truncate(value.len() - delimiter.len());
                }),
                Some(index) if index < spans.len() => self.push(row, &spans[index], cells),
                Some(_) => cells.slots.push(CellPlace::Text(0..0)),
            }
        }
        Ok(spilled)
    }

    fn push(&self, row: &str, span: &CellSpan, cells: &mut CellBuffer) {
        if span.is_verbatim() {
            cells.slots.push(CellPlace::Text(span.inner.clone()));
        } else if span.spelling == CellSpelling::Null {
            cells.slots.push(CellPlace::Null);
        } else {
            cells.build(|value| self.dialect.unquote(row, span, value));
        }
    }
}

/// A row that is too long and spans lines is most often a quote left open.
fn blame_open_quote(mut error: BlockError, row: &[u8]) -> BlockError {
    if let BlockError::At { message, .. } = &mut error
        && super::lines::count(row) > 0
    {
        message.push_str(". If a quote opens here and is never closed, close it or add --quote none");
    }
    error
}
