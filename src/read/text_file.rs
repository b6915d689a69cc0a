//! A file in a text format, cut into blocks.

use std::sync::Arc;

use super::block::{Block, BlockBytes, Parser, TextRecords, TextSyntax, check_size};
use super::columns::{Columns, Role, position};
use super::conll::Sentences;
use super::cutter::{BlockEnd, Cutter, ReadFailure};
use super::format::{FormatReader, Opened, Records, SAMPLE_BYTES, Selected};
use super::record::Record;
use super::source::{Ranges, Stream};
use super::span::{FileSpan, share};
use super::{json, lines};
use crate::error::{Error, Result};
use crate::recipe::ReadOptions;
use crate::storage::{Lender, Window, unlent};

/// How much of a file decides its layout, unless it holds fewer than [`HEAD_LINES`].
const HEAD_BYTES: usize = 1 << 20;
const HEAD_LINES: usize = 3;
const SAMPLE_STEP: usize = 64 << 10;
const DIVIDING_STEP: u64 = 256 << 10;

pub(super) struct TextFile {
    path: String,
    cutter: Cutter,
    syntax: Arc<TextSyntax>,
    /// The line of the first record, counted from 1.
    first_line: u64,
    started: bool,
    ended: bool,
    /// False for a span that others follow.
    ends_file: bool,
    /// Whether the bytes that are cut are no longer those of the file.
    is_rewritten: bool,
}

impl TextFile {
    /// A file at its start, read as plain text until it is given a parser.
    pub fn new(path: &str, stream: Box<dyn Lender>, options: &ReadOptions) -> Self {
        let (comment, max_record_bytes) = (options.comment.clone(), options.max_record_bytes);
        Self {
            path: path.to_owned(),
            cutter: Cutter::new(stream, max_record_bytes),
            syntax: Arc::new(TextSyntax { parser: Parser::Text(Vec::new()), comment, max_record_bytes }),
            first_line: 1,
            started: false,
            ended: false,
            ends_file: true,
            is_rewritten: false,
        }
    }

    pub fn set_parser(&mut self, parser: Parser) {
        Arc::make_mut(&mut self.syntax).parser = parser;
    }

    pub fn opened(mut self, parser: Parser, columns: Columns) -> Opened {
        self.set_parser(parser);
        Opened::Reader(Box::new(self), columns)
    }

    pub fn first_line(&self) -> u64 {
        self.first_line
    }

    /// Reads the rest of the file through `rewrite`, which must keep its line ends.
    pub fn rewrite(&mut self, rewrite: impl FnOnce(Stream) -> Stream) -> Result<()> {
        self.cutter.rewrite(rewrite);
        self.is_rewritten = true;
        self.cutter.peek(1).map(drop).map_err(|failure| self.failed(failure))
    }

    /// The bytes that decide the layout, and whether the file ends with them.
    pub fn head(&mut self) -> Result<(Vec<u8>, bool)> {
        let (mut size, limit) = (HEAD_BYTES, self.cutter.max_record_bytes);
        loop {
            match self.cutter.peek(size) {
                Err(failure) => return Err(self.failed(failure)),
                Ok((head, whole)) => {
                    let array = head.trim_ascii_start().starts_with(b"[{");
                    if whole || array || size >= limit || lines::split(head).nth(HEAD_LINES).is_some() {
                        return Ok((head.to_vec(), whole));
                    }
                }
            }
            size *= 2;
        }
    }

    /// Drops the comments and empty lines at the top, which say nothing of the format.
    pub fn skip_comments(&mut self, comment: &str) -> Result<()> {
        let mut after_comment = false;
        loop {
            let starts = self
                .cutter
                .peek(comment.len())
                .map(|(start, _)| (start == comment.as_bytes(), matches!(start, [b'\n' | b'\r', ..])));
            let (is_comment, is_empty) = starts.map_err(|failure| self.failed(failure))?;
            if !(is_comment || after_comment && is_empty) {
                return Ok(());
            }
            after_comment = true;
            self.skip_lines(1)?;
        }
    }

    pub fn skip_lines(&mut self, count: u64) -> Result<()> {
        let first_line_end = |bytes: &[u8]| {
            let end = lines::split(bytes).next()?.end;
            (end + 1 < bytes.len()).then(|| lines::after_line_end(bytes, end))
        };
        for _ in 0..count {
            let cut =
                self.cutter.cut(0, SAMPLE_STEP, first_line_end).map_err(|failure| self.failed(failure))?;
            let bytes = &self.cutter.pending()[..cut.bytes];
            let Some(line) = lines::split(bytes).next() else { break };
            let next = lines::after_line_end(bytes, line.end);
            check_size(0, line.len(), self.cutter.max_record_bytes)
                .map_err(|error| error.locate(&self.path, self.first_line))?;
            self.advance(next);
        }
        Ok(())
    }

    /// Moves the first record on by `bytes`.
    pub fn advance(&mut self, bytes: usize) {
        self.first_line += lines::count(&self.cutter.pending()[..bytes]);
        self.cutter.skip(bytes);
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::input(&self.path, None, message)
    }

    /// `line` counts from 0 at the first record.
    pub fn error_at(&self, line: u64, message: String) -> Error {
        Error::input(&self.path, Some(self.first_line + line), message)
    }

    fn failed(&self, failure: ReadFailure) -> Error {
        self.error_at(failure.line, failure.message)
    }

    fn cut(&mut self, offset: usize, target: usize) -> Result<BlockEnd, ReadFailure> {
        self.cutter.cut(offset, target, |bytes| self.syntax.parser.last_boundary(bytes))
    }

    fn take_records(&mut self, target: usize) -> Result<TextRecords, ReadFailure> {
        let syntax = self.syntax.clone();
        if let Some(runs) = self.cutter.take_lent(target, |tail| syntax.parser.last_boundary_in_tail(tail))? {
            return Ok(TextRecords { bytes: BlockBytes::Runs(runs), last: false, syntax });
        }
        let BlockEnd { bytes, last } = self.cut(0, target)?;
        self.ended = last;
        Ok(TextRecords {
            bytes: BlockBytes::Joined(self.cutter.take(bytes)),
            last: last && self.ends_file,
            syntax,
        })
    }
}

impl FormatReader for TextFile {
    fn select(&mut self, selected: &[Selected], columns: &Columns) {
        let indexes = selected.iter().map(|column| column.index).collect();
        match &mut Arc::make_mut(&mut self.syntax).parser {
            Parser::Table(table) => table.select(indexes, |index| {
                selected.iter().any(|column| column.wanted.role == Role::Text && column.index == Some(index))
            }),
            Parser::JsonLines(paths) | Parser::JsonArray(paths) => {
                let key = |Selected { wanted, path, index }: &Selected| json::KeyPath {
                    path: index
                        .filter(|_| position(path).is_some())
                        .map_or(*path, |index| columns.name(index))
                        .to_owned(),
                    expected: index.is_some() || wanted.required,
                };
                *paths = json::KeyPaths::new(selected.iter().map(key).collect());
            }
            Parser::Text(selected)
            | Parser::Fasttext(selected)
            | Parser::LabelText(selected)
            | Parser::Conll(Sentences { selected, .. }) => *selected = indexes,
        }
    }

    fn sample(&mut self, records: usize, visit: &mut dyn FnMut(&Record)) -> Result<()> {
        let (mut offset, mut line, mut left) = (0, self.first_line, records);
        while left > 0 && offset < SAMPLE_BYTES {
            let cut = self.cut(offset, SAMPLE_STEP).map_err(|failure| self.failed(failure))?;
            let bytes = &self.cutter.pending()[offset..offset + cut.bytes];
            let parsed = self.syntax.parse(bytes, cut.last, &mut |record| {
                if left > 0 {
                    left -= 1;
                    visit(record);
                }
                Ok(())
            });
            line += parsed.map_err(|error| error.locate(&self.path, line))?;
            offset += cut.bytes;
            if cut.last {
                break;
            }
        }
        Ok(())
    }

    fn is_divisible(&self) -> bool {
        !self.is_rewritten
    }

    /// Walks the file as its blocks are cut, so a quoted line end never passes for a boundary.
    fn divide(
        &mut self,
        size: u64,
        parts: usize,
        follow: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Vec<FileSpan>> {
        let (mut spans, mut end, mut records) = (Vec::new(), 0, 0);
        for part in 1..=parts {
            let (start, line, first_record, was_open) = (end, self.first_line, records, !self.ended);
            let goal = if part == parts { u64::MAX } else { share(size, part, parts) };
            while !self.ended && end < goal {
                let step = (goal - end).min(DIVIDING_STEP) as usize;
                let cut = self.cut(0, step).map_err(|failure| self.failed(failure))?;
                let counted = self.syntax.count_records(&self.cutter.pending()[..cut.bytes], cut.last);
                records += counted.map_err(|error| error.locate(&self.path, self.first_line))?;
                self.advance(cut.bytes);
                (end, self.ended) = (end + cut.bytes as u64, cut.last);
                follow(end)?;
            }
            let last = was_open && self.ended;
            spans.push(FileSpan { start, end, line, first_record, records: records - first_record, last });
        }
        // So far, offsets count from the first record.
        let heading = size.saturating_sub(end);
        let placed =
            |span: FileSpan| FileSpan { start: span.start + heading, end: span.end + heading, ..span };
        Ok(spans.into_iter().map(placed).collect())
    }

    fn narrow(&mut self, ranges: Arc<dyn Ranges>, span: FileSpan) {
        self.cutter =
            Cutter::new(unlent(Window::new(ranges, span.start..span.end)), self.cutter.max_record_bytes);
        (self.first_line, self.ends_file) = (span.line, span.last);
    }

    fn next_block(&mut self, target_bytes: usize) -> Result<Option<Block>> {
        if self.ended {
            return Ok(None);
        }
        let content: Box<dyn Records> = match self.take_records(target_bytes) {
            Ok(records) => Box::new(records),
            Err(failure) => {
                self.ended = true;
                Box::new(failure)
            }
        };
        let first = !std::mem::replace(&mut self.started, true);
        Ok(Some(Block::new(content, first.then_some(self.first_line))))
    }
}
