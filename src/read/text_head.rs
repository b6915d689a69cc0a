//! Decides from the head of a text file how to read it, and moves on to its first record.

use super::block::Parser;
use super::columns::{Columns, MAX_COLUMNS, Requested};
use super::conll::{self, Sentences};
use super::format::{FormatReader, Opened};
use super::layout::InputLayout;
use super::record::Problem;
use super::table::{ExtraCell, Head, Sample, TableParser, doubts, find_heading};
use super::text_file::TextFile;
use super::{detect, json, lines};
use crate::error::Result;
use crate::recipe::{ANNOTATED_COLUMNS, InputFormat, ReadOptions};
use crate::storage::Lender;

/// How many JSON records are searched for keys.
const KEY_RECORDS: usize = 1000;

/// What is known while a file is being opened.
struct Opener<'a> {
    file: TextFile,
    options: &'a ReadOptions,
    requested: &'a Requested,
    layout: &'a mut InputLayout,
    /// Whether the job reads annotated records.
    annotated: bool,
}

/// Opens a file in any text format, and fills in `layout`.
pub(super) fn open(
    path: &str,
    stream: Box<dyn Lender>,
    options: &ReadOptions,
    requested: &Requested,
    layout: &mut InputLayout,
) -> Result<Opened> {
    let mut file = TextFile::new(path, stream, options);
    file.skip_lines(options.skip_rows.unwrap_or(0))?;
    layout.title_rows = file.first_line() - 1;
    if let Some(comment) = &options.comment {
        file.skip_comments(comment)?;
    }
    let (bytes, whole) = file.head()?;
    if whole && bytes.trim_ascii().is_empty() {
        let cause = if layout.title_rows > 0 { " after --skip-rows" } else { "" };
        return Ok(Opened::Empty(format!("the file is empty{cause}")));
    }
    if options.format.is_none() && options.delimiter.is_none() {
        detect::refuse_binary(&bytes).map_err(|message| file.error(message))?;
    }
    if options.python_csv {
        (layout.format, layout.delimiter, layout.quoting) = (InputFormat::Csv, Some(",".into()), Some('"'));
        return Ok(file.opened(Parser::Table(TableParser::python()), Columns::default()));
    }
    let annotated = requested.contains(ANNOTATED_COLUMNS[0]);
    Opener { file, options, requested, layout, annotated }.open(path, Head { bytes: &bytes, whole })
}

impl Opener<'_> {
    fn open(self, path: &str, head: Head) -> Result<Opened> {
        let format = self.options.format.or_else(|| self.detect(path, head.bytes));
        self.layout.format = format.unwrap_or(InputFormat::Text);
        conll::check_use(self.layout.format, self.annotated).map_err(|message| self.file.error(message))?;
        let (parser, columns) = match format {
            None | Some(InputFormat::Csv | InputFormat::Tsv) => return self.open_table(head, format),
            Some(InputFormat::Json | InputFormat::Jsonl) => return self.open_json(path, head),
            Some(InputFormat::Conllu | InputFormat::Conll) => {
                (Parser::Conll(Sentences::new(self.layout.format, head.bytes)), &ANNOTATED_COLUMNS[..])
            }
            Some(InputFormat::Fasttext) => (Parser::Fasttext(Vec::new()), &lines::LABELLED_COLUMNS[..]),
            Some(InputFormat::LabelText) => (Parser::LabelText(Vec::new()), &lines::LABELLED_COLUMNS[..]),
            Some(_) => return Ok(self.open_lines()),
        };
        Ok(self.file.opened(parser, Columns::named(columns)))
    }

    /// None where the file may be either a table or plain text.
    fn detect(&self, path: &str, head: &[u8]) -> Option<InputFormat> {
        if self.options.records.is_some() && head.trim_ascii_start().starts_with(b"{") {
            return Some(InputFormat::Json);
        }
        match detect::text_format(path, head) {
            _ if self.options.delimiter.is_some() => Some(InputFormat::Csv),
            json @ Some(InputFormat::Json | InputFormat::Jsonl) => json,
            other => conll::detect(path, head, self.annotated).or(other),
        }
    }

    fn open_lines(self) -> Opened {
        self.file.opened(Parser::Text(Vec::new()), Columns::named(&lines::TEXT_COLUMNS))
    }

    /// Where the format is open and the head does not look like a table, the file is plain text.
    fn open_table(mut self, head: Head, format: Option<InputFormat>) -> Result<Opened> {
        let Self { options, requested, .. } = self;
        let (declared, start) = detect::separator_line(head.bytes).unzip();
        let head = Head { bytes: &head.bytes[start.unwrap_or(0)..], ..head };
        let tabs = (options.format == Some(InputFormat::Tsv)).then_some(b'\t');
        let delimiter = options.delimiter.clone().or(declared.or(tabs).map(|byte| char::from(byte).into()));
        let expected = if format == Some(InputFormat::Tsv) { "\t" } else { "," };
        let sample = Sample::sniff(head, delimiter.as_deref(), expected, options, requested);
        let told = format.is_some() || delimiter.is_some() || options.header == Some(true);
        if !told && !sample.is_table(requested) {
            return Ok(self.open_lines());
        }
        self.file.advance(start.unwrap_or(0));
        let heading = find_heading(&sample, head.bytes, options.header, requested);
        let (dialect, layout, first_line) = (&sample.dialect, self.layout, self.file.first_line());
        layout.format = if dialect.delimiter == "\t" { InputFormat::Tsv } else { InputFormat::Csv };
        layout.delimiter = Some(dialect.delimiter.clone());
        layout.quoting = dialect.quote.map(char::from);
        layout.escapes = dialect.escape.map(|(_, scope)| scope);
        layout.header = heading.line.map(|line| first_line + line);
        layout.title_rows += heading.title_rows;
        layout.row_names = heading.extra_cell == Some(ExtraCell::RowName);
        layout.warnings.extend(doubts(head, dialect, options, first_line));
        layout.warnings.extend(heading.doubts(&sample, first_line));
        if head.whole && head.bytes[heading.end..].trim_ascii().is_empty() {
            let content = if heading.line.is_some() { "has only a header" } else { "is empty" };
            return Ok(Opened::Empty(format!("the file {content}: there are no records")));
        }
        if heading.columns.names.len() > MAX_COLUMNS {
            return Err(self.file.error(format!(
                "the table has more than the limit of {MAX_COLUMNS} columns; check --delimiter and --input-format"
            )));
        }
        self.file.advance(heading.end);
        let table = TableParser::new(&sample, &heading, head);
        Ok(self.file.opened(Parser::Table(table), heading.columns))
    }

    fn open_json(mut self, path: &str, head: Head) -> Result<Opened> {
        let start = head.bytes.trim_ascii_start();
        let mut is_array = self.layout.format == InputFormat::Json;
        let is_array_of_wrappers = self.options.records.is_some() && start.starts_with(b"[");
        if is_array_of_wrappers || start.starts_with(b"{") && (self.is_object_stream(path, head)? || is_array)
        {
            self.file.rewrite(|objects| json::as_array(objects, self.options.records.as_deref()))?;
            self.file.advance("[".len());
            (self.layout.format, is_array) = (InputFormat::Json, true);
        } else if is_array {
            let Some(rest) = start.strip_prefix(b"[") else {
                return Err(self.file.error("the file starts with neither a JSON array nor an object"));
            };
            self.file.advance(head.bytes.len() - rest.len());
        }
        let parser = if is_array { Parser::JsonArray } else { Parser::JsonLines };
        self.file.set_parser(parser(json::KeyPaths::default()));
        self.list_keys()
    }

    /// Whether the objects of a file are not simply its lines.
    fn is_object_stream(&mut self, path: &str, head: Head) -> Result<bool> {
        if self.options.records.is_some() {
            return Ok(true);
        }
        let Some(first) = json::FirstObject::of(head.bytes, head.whole) else { return Ok(false) };
        if self.options.format != Some(InputFormat::Jsonl) && !self.annotated {
            let named_as_lines = matches!(detect::extension(path).as_deref(), Some("jsonl" | "ndjson"));
            let doubt = first.check_is_record(self.requested, named_as_lines);
            self.layout.warnings.extend(doubt.map_err(|message| self.file.error(message))?);
        }
        Ok(first.spans_lines())
    }

    fn list_keys(mut self) -> Result<Opened> {
        const EXPECTED: &str = "JSON input is objects one after another, or one array of objects";
        let (mut keys, mut first_problem) = (json::KeyList::default(), None);
        self.file.sample(KEY_RECORDS, &mut |record| match record.problem() {
            None => keys.add_record(&String::from_utf8_lossy(record.raw)),
            // spaCy's `[text, {...}]` has a text, although it has no key for it.
            Some(_) if self.annotated && record.raw.trim_ascii_start().starts_with(b"[") => {
                keys.add_record(r#"{"text": ""}"#);
            }
            Some(Problem::Bad(reason)) if first_problem.is_none() => {
                first_problem = Some((record.line, reason.clone(), record.raw.trim_ascii() == b"{"));
            }
            Some(_) => {}
        })?;
        let mut columns = keys.columns;
        match first_problem {
            // Inner lines of a damaged, indented document can be objects too, but are not its records.
            Some((line, reason, indented)) if columns.names.is_empty() || (indented && line == 0) => {
                Err(self.file.error_at(line, format!("{reason}; {EXPECTED}")))
            }
            None if columns.names.is_empty() => {
                Ok(Opened::Empty("the file is empty: it has no records with keys".into()))
            }
            _ => {
                columns
                    .nested
                    .extend(ANNOTATED_COLUMNS.iter().filter(|_| self.annotated).map(|&name| name.to_owned()));
                columns.omits_nulls = true;
                Ok(Opened::Reader(Box::new(self.file), columns))
            }
        }
    }
}
