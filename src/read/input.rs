//! One opened input, whatever its format.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::block::Block;
use super::columns::{Columns, Requested, Role, Wanted};
use super::derived::{Derivation, DerivedCells};
use super::format::{FormatReader, Opened};
use super::frame::{Frame, FrameRows};
use super::layout::InputLayout;
use super::path_columns::PathColumns;
use super::record::{CellBuffer, Record};
use super::selection::Selection;
use super::source::{Fingerprint, Ranges, Stored, UnpackedInput, explain};
use super::span::FileSpan;
use super::{columnar, detect, document, text_head, workbook};
use crate::checksum::PendingHashes;
use crate::chores::Lookahead;
use crate::error::{AtPath, Error, Result};
use crate::recipe::{InputFormat, Quote, ReadOptions};
use crate::storage::{StoredFile, unlent};

/// How many records show that a column is blank.
const BLANK_RECORDS: usize = 1000;

/// A file, standard input or a frame, with its layout decided from its head.
pub(crate) struct Input {
    /// Where it is read from. Errors name this.
    location: String,
    stored: Stored,
    lookahead: Lookahead,
    layout: InputLayout,
    columns: Columns,
    /// The error says why the file has no records.
    reader: Result<Box<dyn FormatReader>, String>,
    /// The file at any offset, if it can be divided.
    ranges: Option<Arc<dyn Ranges>>,
    requested: Arc<Requested>,
    derived: Arc<DerivedCells>,
    /// Warnings about the columns that were last selected.
    doubts: Vec<String>,
}

/// Hands the bytes to the reader of their format.
fn open_format(
    path: &str,
    source: UnpackedInput,
    options: &ReadOptions,
    requested: &Requested,
    layout: &mut InputLayout,
) -> Result<Opened> {
    let failed = |message| Error::input(path, None, message);
    let binary = detect::binary_format(path, &source.start).filter(|_| !options.python_csv);
    let format = options.format.or(binary);
    if binary.is_none() || format != binary {
        detect::refuse_foreign(&source.start).or_else(|message| {
            if format == Some(InputFormat::Xlsx) { Ok(()) } else { Err(failed(message)) }
        })?;
    }
    layout.format = format.unwrap_or(InputFormat::Text);
    let by_range = |source: UnpackedInput| source.into_ranges().map_err(|error| failed(explain(&error)));
    match format {
        Some(InputFormat::Parquet) => {
            let lookahead = source.lookahead.clone();
            columnar::open_parquet(path, by_range(source)?, options.max_record_bytes, lookahead)
        }
        Some(InputFormat::Arrow) => columnar::open_arrow(path, source, options.max_record_bytes),
        Some(InputFormat::Xlsx) => {
            let sheet = workbook::read_sheet(by_range(source)?, options.sheet.as_deref()).map_err(failed)?;
            let (delimiter, quote) = (Some(",".into()), Some(Quote::Byte(b'"')));
            let as_csv = ReadOptions {
                format: Some(InputFormat::Csv),
                delimiter,
                quote,
                escape: None,
                ..options.clone()
            };
            let opened = text_head::open(path, unlent(sheet.csv), &as_csv, requested, layout)?;
            (layout.format, layout.sheet) = (InputFormat::Xlsx, Some(sheet.name));
            layout.warnings = sheet.doubts;
            Ok(opened)
        }
        _ => {
            let (stream, encoding) = source.into_text(options.encoding);
            encoding.name().clone_into(&mut layout.encoding);
            if format == Some(InputFormat::Document) {
                return document::open(path, stream, options.max_record_bytes);
            }
            text_head::open(path, stream, options, requested, layout)
        }
    }
}

impl Input {
    /// Opens the file at `location`. `path` is how the user gave it, and gives the columns such as `_file`.
    pub fn open(
        path: &str,
        location: &str,
        options: &ReadOptions,
        requested: &Arc<Requested>,
    ) -> Result<Self> {
        Self::of_bytes(path, location, UnpackedInput::open(location)?, options, requested)
    }

    /// Opens a frame. The options that describe files do not apply to it.
    pub fn open_frame(
        name: &str,
        frame: &Frame,
        options: &ReadOptions,
        requested: &Arc<Requested>,
    ) -> Result<Self> {
        if options.python_csv {
            return Err(Error::usage("this preset reads CSV files, and no frames"));
        }
        let max_record_bytes = options.max_record_bytes;
        match frame.open(name)? {
            FrameRows::JsonLines(stream) => {
                let source = UnpackedInput::new(name, StoredFile { stream, ranges: None, stamp: None })?;
                let as_lines = ReadOptions {
                    format: Some(InputFormat::Jsonl),
                    max_record_bytes,
                    ..ReadOptions::default()
                };
                Self::of_bytes(name, name, source, &as_lines, requested)
            }
            FrameRows::Batches(next) => {
                let layout = InputLayout { format: InputFormat::Arrow, ..InputLayout::new(None) };
                let opened = columnar::open_frame(name, next, max_record_bytes)?;
                Ok(Self::new(name, name, Stored::new(Box::new(std::io::empty())), layout, opened, requested))
            }
        }
    }

    fn of_bytes(
        path: &str,
        location: &str,
        source: UnpackedInput,
        options: &ReadOptions,
        requested: &Arc<Requested>,
    ) -> Result<Self> {
        let (stored, ranges) = (source.stored.clone(), source.ranges.clone());
        let (lookahead, mut layout) = (source.lookahead.clone(), InputLayout::new(source.compression));
        let opened = open_format(location, source, options, requested, &mut layout)?;
        let input = Self::new(path, location, stored, layout, opened, requested);
        let is_divisible = input.layout.is_read_as_stored()
            && input.reader.as_ref().is_ok_and(|reader| reader.is_divisible());
        Ok(Self { ranges: ranges.filter(|_| is_divisible), lookahead, ..input })
    }

    fn new(
        path: &str,
        location: &str,
        stored: Stored,
        mut layout: InputLayout,
        opened: Opened,
        requested: &Arc<Requested>,
    ) -> Self {
        let (reader, mut columns) = match opened {
            Opened::Reader(reader, columns) => (Ok(reader), columns),
            Opened::Empty(reason) => (Err(reason), Columns::default()),
        };
        columns.of_path = PathColumns::new(path, location);
        layout.empty = reader.is_err();
        Self {
            location: location.to_owned(),
            stored,
            lookahead: Lookahead::default(),
            layout,
            columns,
            reader,
            ranges: None,
            requested: requested.clone(),
            derived: Arc::default(),
            doubts: Vec::new(),
        }
    }

    /// Fails if the file has no records, and says what it has instead. Such a file can still be read.
    pub fn require_records(&self) -> Result<()> {
        self.reader.as_ref().map(drop).map_err(|reason| self.error(reason.clone()))
    }

    /// The text columns, as names or positions, among those that `taken` does not name.
    pub fn guess_text(&self, taken: &[String]) -> Result<Vec<String>> {
        self.columns.guess_text(taken).map_err(|message| self.error(message))
    }

    /// The label column, if there is one, among those that `taken` does not name.
    pub fn guess_label(&self, taken: &[String]) -> Result<Vec<String>> {
        self.columns.guess_label(taken).map_err(|message| self.error(message))
    }

    /// Fails if this file does not suit the positions among `wanted` that were guessed from another.
    pub fn confirm_guesses(&self, wanted: &[Wanted]) -> Result<()> {
        let confirmed =
            if self.layout.empty { Ok(()) } else { self.columns.confirm_guesses(wanted, &self.requested) };
        confirmed.map_err(|message| self.error(message))
    }

    /// Every column, as a user would name it.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.in_use().map(|index| self.columns.spelling(index)).collect()
    }

    pub fn has_column(&self, column: &str) -> bool {
        self.columns.has(column)
    }

    /// Whether it is the file's path that gives a column its value.
    pub fn is_from_path(&self, column: &str) -> bool {
        self.columns.matches(column).is_empty() && self.columns.of_path.value(column).is_some()
    }

    /// The error for a column that the file lacks. It lists the columns that it has.
    pub fn missing_column(&self, column: &str) -> Error {
        self.error(self.columns.missing(column))
    }

    /// Whether the file may lack a column only because it is null in all its records, as in JSON.
    pub fn omits_nulls(&self) -> bool {
        self.columns.omits_nulls
    }

    /// The names that the file's own metadata gives to the whole numbers in a column.
    pub fn class_names(&self, column: &str) -> Option<&[String]> {
        let &[index] = &self.columns.matches(column)[..] else { return None };
        self.columns.class_names.get(self.columns.name(index)).map(Vec::as_slice)
    }

    /// Fails if the file's metadata gives one of the `names` of a column's numbers to another number.
    pub fn confirm_class_names(&self, column: &str, names: &[String]) -> Result<()> {
        let Some(own) = self.class_names(column).filter(|own| *own != names) else { return Ok(()) };
        let numbers: HashMap<_, _> = names.iter().zip(0..).collect();
        let mut pairs =
            own.iter().zip(0..).filter_map(|(name, here)| Some((name, here, *numbers.get(name)?)));
        pairs.find(|(_, here, there)| here != there).map_or(Ok(()), |(name, here, there)| {
            Err(self.error(format!(
                "its metadata has other names for the numbers in {column:?}: {name:?} is {here} here, but {there} in \
                 the first file or --label-names; save the files with one list of classes"
            )))
        })
    }

    /// Sets the cells that each record yields. Call it before the first block.
    pub fn select(&mut self, wanted: &[Wanted]) -> Result<()> {
        let Ok(reader) = &mut self.reader else { return Ok(()) };
        let selection = Selection::new(wanted, &self.columns);
        let selection = selection.map_err(|message| Error::input(&self.location, None, message))?;
        reader.select(&selection.columns, &self.columns);
        self.layout.unused_columns =
            if self.layout.names_its_columns() { selection.unused(&self.columns) } else { Vec::new() };
        self.doubts = selection.doubts(&self.columns, &self.requested);
        self.derived = Arc::new(selection.derived.clone());
        for (cell, wanted) in wanted.iter().enumerate() {
            let is_optional_label =
                wanted.role == Role::Label && !wanted.required && self.has_column(&wanted.column);
            if (is_optional_label || selection.reaches_within(cell)) && self.starts_blank(cell)? {
                let (column, outcome) =
                    (&wanted.column, if is_optional_label { ", so they have no label" } else { "" });
                self.doubts.push(format!("column {column:?} is blank in the first rows{outcome}"));
                let rule = is_optional_label.then_some((cell, Derivation::BlankIsAbsent));
                Arc::make_mut(&mut self.derived).0.extend(rule);
            }
        }
        Ok(())
    }

    /// Makes a selected cell of class numbers yield `names[number]` where there is one, and no cell for -1 if that
    /// means `unlabelled`. Call it after `select`.
    pub fn decode_classes(&mut self, cell: usize, names: Vec<String>, unlabelled: bool) {
        Arc::make_mut(&mut self.derived).0.push((cell, Derivation::Classes { names, unlabelled }));
    }

    /// Whether a selected cell is blank in all of the first records.
    fn starts_blank(&mut self, cell: usize) -> Result<bool> {
        // One record nearly always shows that it is not.
        for records in [1, BLANK_RECORDS] {
            let mut is_blank = true;
            self.sample(records, |record| is_blank &= record.cell(cell).is_blank())?;
            if !is_blank {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Visits the first records without consuming them. Call it before the first block.
    pub fn sample(&mut self, records: usize, mut visit: impl FnMut(&Record)) -> Result<()> {
        let (Ok(reader), mut cells) = (&mut self.reader, CellBuffer::default()) else { return Ok(()) };
        reader.sample(records, &mut |record| self.derived.apply(record, &mut cells, &mut visit))
    }

    /// The next block, of about `target_bytes`. The records are the same for any target.
    pub fn next_block(&mut self, target_bytes: usize) -> Result<Option<Block>> {
        let Ok(reader) = &mut self.reader else { return Ok(None) };
        Ok(reader.next_block(target_bytes)?.map(|block| block.with_derived(self.derived.clone())))
    }

    /// Visits the records on this thread, each with the line that it starts on, until `visit` breaks.
    pub fn for_each(&mut self, mut visit: impl FnMut(u64, &Record) -> Result<ControlFlow<()>>) -> Result<()> {
        const BLOCK_BYTES: usize = 1 << 20;
        let (mut line, mut goes_on) = (1, true);
        while goes_on && let Some(block) = self.next_block(BLOCK_BYTES)? {
            self.pending_hashes().hash();
            line = block.first_line().unwrap_or(line);
            let lines = block.records(|record| {
                goes_on = goes_on && visit(line + record.line, record)?.is_continue();
                Ok(())
            });
            if goes_on {
                line += lines.map_err(|error| error.locate(&self.location, line))?;
            }
        }
        Ok(())
    }

    /// Whether parts of it can be read apart, which compression and transcoding rule out.
    pub fn is_divisible(&self) -> bool {
        self.ranges.is_some()
    }

    fn divisible(&mut self) -> Result<(&mut dyn FormatReader, Arc<dyn Ranges>)> {
        match (&mut self.reader, &self.ranges) {
            (Ok(reader), Some(ranges)) => Ok((&mut **reader, ranges.clone())),
            _ => Err(Error::input(&self.location, None, "the file can only be read from its start")),
        }
    }

    /// Cuts the records into so many spans of about one size. Text is read through; `follow` is told how far.
    pub fn divide(&mut self, parts: usize, follow: &dyn Fn(u64) -> Result<()>) -> Result<Vec<FileSpan>> {
        let size = self.divisible()?.1.size().at(&self.location)?;
        self.divisible()?.0.divide(size, parts, follow)
    }

    /// Leaves only this span to be read. Call it before the first block.
    pub fn narrow(&mut self, span: FileSpan) -> Result<()> {
        self.divisible().map(|(reader, ranges)| reader.narrow(ranges, span))
    }

    /// The stored bytes consumed so far.
    pub fn position(&self) -> u64 {
        let reader = self.reader.as_ref().ok().filter(|_| self.layout.compression.is_none());
        reader.and_then(|reader| reader.position()).unwrap_or_else(|| self.stored.position())
    }

    pub fn layout(&self) -> InputLayout {
        let mut layout = self.layout.clone();
        layout.warnings.extend(self.doubts.iter().cloned());
        layout
    }

    pub fn lookahead(&self) -> &Lookahead {
        &self.lookahead
    }

    /// Advances the checksum to `position`. Reading by range does not, and `finish` would then hash the whole file
    /// on one thread.
    pub fn keep_checksum_in_step(&self) -> Result<()> {
        self.stored.advance_to(self.position()).at(&self.location)
    }

    /// What is left to do for the checksum of the bytes read so far.
    pub fn pending_hashes(&self) -> PendingHashes {
        self.stored.pending_hashes()
    }

    pub fn finish(self) -> Result<Fingerprint> {
        let own = self.reader.ok().and_then(|mut reader| reader.fingerprint());
        own.map_or_else(|| self.stored.finish().at(&self.location), Ok)
    }

    fn error(&self, mut message: String) -> Error {
        // The table may be on another sheet.
        for doubt in self.layout.warnings.iter().filter(|_| self.layout.sheet.is_some()) {
            message.push_str(&format!("; {doubt}"));
        }
        Error::input(&self.location, None, message)
    }
}
