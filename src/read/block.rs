//! A run of whole records that can be parsed without the rest of its file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::derived::DerivedCells;
use super::format::Records;
pub(super) use super::format::Visit;
use super::record::{CellBuffer, Problem, Record};
use super::table::TableParser;
use super::{conll, json, lines};
use crate::error::{Error, Result};
use crate::storage::{Stash, Stashed};

/// Why the rest of a file cannot be read.
#[derive(Debug)]
pub(crate) enum BlockError {
    /// Damage on a line, counted from 0 within the block.
    At { line: u64, message: String },
    /// The visitor's own error.
    Other(Error),
}

impl From<Error> for BlockError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl BlockError {
    /// The error as users see it, for a block of `path` that starts on `first_line`.
    pub fn locate(self, path: &str, first_line: u64) -> Error {
        match self {
            Self::At { line, message } => Error::input(path, Some(first_line + line), message),
            Self::Other(error) => error,
        }
    }
}

/// A text format, with the columns selected from it.
#[derive(Clone)]
pub(super) enum Parser {
    Table(TableParser),
    JsonLines(json::KeyPaths),
    JsonArray(json::KeyPaths),
    Text(Vec<Option<usize>>),
    Fasttext(Vec<Option<usize>>),
    LabelText(Vec<Option<usize>>),
    Conll(conll::Sentences),
}

impl Parser {
    /// The end of the last whole record in `bytes`, which start at a record.
    pub fn last_boundary(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Table(table) => table.dialect.last_boundary(bytes),
            Self::Conll(_) => conll::last_boundary(bytes),
            Self::JsonArray(_) => json::last_boundary(bytes),
            Self::JsonLines(_) | Self::Text(_) | Self::Fasttext(_) | Self::LabelText(_) => {
                lines::last_boundary(bytes)
            }
        }
    }

    /// As `last_boundary`, from the end of the bytes alone. None if those do not settle it.
    pub fn last_boundary_in_tail(&self, tail: &[u8]) -> Option<usize> {
        match self {
            Self::Table(table) => table.dialect.last_boundary_in_tail(tail),
            Self::Conll(_) | Self::JsonArray(_) => None,
            Self::JsonLines(_) | Self::Text(_) | Self::Fasttext(_) | Self::LabelText(_) => {
                lines::last_boundary(tail)
            }
        }
    }

    pub fn records(&self, chunk: &BlockText, visit: Visit) -> Result<u64, BlockError> {
        match self {
            Self::Table(table) => table.records(chunk, visit),
            Self::JsonLines(keys) => json::line_records(keys, chunk, visit),
            Self::JsonArray(keys) => json::array_records(keys, chunk, visit),
            Self::Conll(sentences) => sentences.records(chunk, visit),
            Self::Text(columns) => lines::text_records(columns, chunk, visit),
            Self::LabelText(columns) => lines::label_text_records(columns, chunk, visit),
            Self::Fasttext(columns) => lines::fasttext_records(columns, chunk, visit),
        }
    }
}

/// The bytes of a block while they are parsed.
pub(super) struct BlockText<'a> {
    pub bytes: &'a [u8],
    /// Whether the file ends here.
    pub last: bool,
    /// What starts a comment, in the formats that have a record a line.
    pub comment: Option<&'a str>,
    max_record_bytes: usize,
    /// The same bytes, if all are UTF-8, which saves a check per record.
    text: Option<&'a str>,
}

impl<'a> BlockText<'a> {
    pub fn new(bytes: &'a [u8], last: bool, max_record_bytes: usize) -> Self {
        Self { bytes, last, comment: None, max_record_bytes, text: simdutf8::basic::from_utf8(bytes).ok() }
    }

    /// The text of one record.
    pub fn text(&self, range: Range<usize>) -> Result<&'a str, Problem> {
        if let Some(text) = self.text.and_then(|text| text.get(range.clone())) {
            return Ok(text);
        }
        let raw = &self.bytes[range];
        simdutf8::compat::from_utf8(raw).map_err(|error| {
            Problem::Bad(format!(
                "byte {:02X} is not UTF-8; name the file's encoding, as in --encoding windows-1252",
                raw[error.valid_up_to()]
            ))
        })
    }

    /// The part of a record that a block of any size holds. What is said of a record that is too long must
    /// depend on no more.
    pub fn within_limit(&self, record: Range<usize>) -> &'a [u8] {
        &self.bytes[record.start..][..record.len().min(self.max_record_bytes)]
    }

    pub fn check_size(&self, line: u64, bytes: usize) -> Result<(), BlockError> {
        check_size(line, bytes, self.max_record_bytes)
    }
}

pub(super) fn check_size(line: u64, bytes: usize, limit: usize) -> Result<(), BlockError> {
    if bytes <= limit {
        return Ok(());
    }
    let limit = bytesize::ByteSize(limit as u64);
    let message = format!("the record is longer than the limit of {limit}; raise it with --max-record-size");
    Err(BlockError::At { line, message })
}

/// How the blocks of one text file are parsed.
#[derive(Clone)]
pub(super) struct TextSyntax {
    pub parser: Parser,
    pub comment: Option<String>,
    pub max_record_bytes: usize,
}

impl TextSyntax {
    fn text<'a>(&'a self, bytes: &'a [u8], last: bool) -> BlockText<'a> {
        BlockText { comment: self.comment.as_deref(), ..BlockText::new(bytes, last, self.max_record_bytes) }
    }

    /// `last` says that the file ends with `bytes`.
    pub fn parse(&self, bytes: &[u8], last: bool, visit: Visit) -> Result<u64, BlockError> {
        self.parser.records(&self.text(bytes, last), visit)
    }

    /// How many records `parse` would visit.
    pub fn count_records(&self, bytes: &[u8], last: bool) -> Result<u64, BlockError> {
        let mut records = 0;
        let count: Visit = &mut |_| {
            records += 1;
            Ok(())
        };
        match self.parser {
            // A line is a record whatever it holds, so its JSON need not be parsed.
            Parser::JsonLines(_) => lines::records(&self.text(bytes, last), false, count, |_, _| Ok(())),
            _ => self.parse(bytes, last, count),
        }?;
        Ok(records)
    }
}

/// Where the bytes of a block of text are.
pub(super) enum BlockBytes {
    Joined(Vec<u8>),
    /// In the buffers that they were read into. The thread that parses them joins them.
    Runs(Vec<Bytes>),
    /// The block was read ahead.
    Stashed(Stashed),
}

/// The content of a block of text.
pub(super) struct TextRecords {
    pub bytes: BlockBytes,
    /// Whether the file ends here.
    pub last: bool,
    pub syntax: Arc<TextSyntax>,
}

impl Records for TextRecords {
    fn bytes(&self) -> usize {
        match &self.bytes {
            BlockBytes::Joined(bytes) => bytes.len(),
            BlockBytes::Runs(runs) => runs.iter().map(Bytes::len).sum(),
            BlockBytes::Stashed(stashed) => stashed.len(),
        }
    }

    fn visit(&self, visit: Visit) -> Result<u64, BlockError> {
        let bytes = match &self.bytes {
            BlockBytes::Joined(bytes) => bytes.into(),
            BlockBytes::Runs(runs) => runs.concat().into(),
            BlockBytes::Stashed(stashed) => {
                stashed.read().map_err(|error| BlockError::At { line: 0, message: error.to_string() })?
            }
        };
        self.syntax.parse(&bytes, self.last, visit)
    }

    fn move_to(&mut self, stash: &Stash) -> bool {
        let bytes = match &mut self.bytes {
            BlockBytes::Joined(bytes) => std::mem::take(bytes),
            BlockBytes::Runs(runs) => runs.concat(),
            BlockBytes::Stashed(_) => return true,
        };
        self.bytes = stash.keep(bytes).map_or_else(BlockBytes::Joined, BlockBytes::Stashed);
        matches!(self.bytes, BlockBytes::Stashed(_))
    }
}

/// A failed read takes the place of a block, since its line is known only once the earlier blocks are parsed.
impl Records for super::cutter::ReadFailure {
    fn bytes(&self) -> usize {
        0
    }

    fn visit(&self, _: Visit) -> Result<u64, BlockError> {
        Err(BlockError::At { line: self.line, message: self.message.clone() })
    }
}

/// Whole records of one input. A block knows no absolute line or row number.
pub(crate) struct Block {
    content: Box<dyn Records>,
    first_line: Option<u64>,
    derived: Option<Arc<DerivedCells>>,
    /// The most records that are parsed.
    limit: u64,
}

impl Block {
    /// `first_line` is given for the first block of a file or span.
    pub(super) fn new(content: Box<dyn Records>, first_line: Option<u64>) -> Self {
        Self { content, first_line, derived: None, limit: u64::MAX }
    }

    pub(super) fn with_derived(self, derived: Arc<DerivedCells>) -> Self {
        Self { derived: Some(derived).filter(|derived| !derived.0.is_empty()), ..self }
    }

    /// The line, counted from 1, that the first block of a file or span starts on. None for later blocks.
    pub fn first_line(&self) -> Option<u64> {
        self.first_line
    }

    /// About the size of its cells.
    pub fn bytes(&self) -> usize {
        self.content.bytes()
    }

    /// Puts its bytes in the stash until it is parsed, and says whether it could.
    pub fn move_to(&mut self, stash: &Stash) -> bool {
        self.content.move_to(stash)
    }

    /// Ends the block after `most` records, which is at least 1, and returns how many it has. No block may follow
    /// one that has that many.
    pub fn truncate(&mut self, most: u64) -> u64 {
        let mut records = 0;
        self.limit = most;
        // Whoever parses the block for its cells meets the same error.
        let _ = self.records(|_| {
            records += 1;
            Ok(())
        });
        records
    }

    /// Parses the records in order, and returns the number of lines they take.
    pub fn records(&self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<u64, BlockError> {
        let mut left = self.limit;
        let lines = self.all_records(|record| {
            visit(record)?;
            left -= 1;
            // Only an error stops a parser, which must not report damage past the limit.
            if left == 0 { Err(Error::Interrupted) } else { Ok(()) }
        });
        if left == 0 { Ok(0) } else { lines }
    }

    fn all_records(&self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<u64, BlockError> {
        let Some(derived) = &self.derived else { return self.content.visit(&mut visit) };
        let mut cells = CellBuffer::default();
        self.content.visit(&mut |record| derived.apply(record, &mut cells, &mut visit))
    }
}
