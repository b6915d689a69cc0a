//! CoNLL-U and CoNLL column files, whose records are sentences: runs of lines between blank ones.

use std::ops::Range;

use memchr::{memchr, memrchr2};

use super::block::{BlockError, BlockText, Visit};
use super::lines;
use super::record::{CellBuffer, CellPlace, Record, whole_number};
use crate::recipe::InputFormat;

/// The syntax of a treebank, as the column `*syntax` gives it.
pub(crate) const CONLLU: &str = "conllu";
/// The syntax of a column file whose first column counts the words.
pub(crate) const NUMBERED_CONLL: &str = "conll-numbered";

const DOCUMENT_START: &[u8] = b"-DOCSTART-";

/// Which kind of CoNLL file this is. Unless annotations are `wanted`, only its name can make it one.
pub(super) fn detect(path: &str, head: &[u8], wanted: bool) -> Option<InputFormat> {
    let extension = &super::detect::extension(path).unwrap_or_default()[..];
    let first =
        lines::split(head).map(|line| head[line].trim_ascii()).find(|line| !matches!(line, [] | [b'#', ..]));
    let is_word = |line: &[u8]| line[0].is_ascii_digit() && line.split(|&byte| byte == b'\t').count() == 10;
    match extension {
        "conllu" => Some(InputFormat::Conllu),
        _ if extension != "conll" && !wanted => None,
        "csv" => None,
        _ if first.is_some_and(is_word) => Some(InputFormat::Conllu),
        _ => Some(InputFormat::Conll),
    }
}

/// Refuses to read annotations from a file that has none, and anything else from a CoNLL file.
pub(super) fn check_use(format: InputFormat, annotations_wanted: bool) -> Result<(), String> {
    match (format, annotations_wanted) {
        (InputFormat::Conllu, false) => Err("the file is a treebank; add --preset ud".into()),
        (InputFormat::Conll, false) => Err("the file holds tagged words; add --preset ner".into()),
        (InputFormat::Conllu | InputFormat::Conll | InputFormat::Json | InputFormat::Jsonl, _)
        | (_, false) => Ok(()),
        (_, true) => Err(
            "annotations are read from CoNLL-U, CoNLL columns, JSON, Parquet or Arrow; see --input-format"
                .into(),
        ),
    }
}

/// Whether nearly all lines start with a number that counts up, before a word and a tag. One sentence cannot
/// tell, since its words may be numbers.
fn is_numbered(head: &[u8]) -> bool {
    let (mut words, mut numbered, mut steps, mut last) = (0, 0, 0, None::<i128>);
    for line in lines::split(head).map(|line| &head[line]) {
        let mut cells = line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty());
        let Some(first) = cells.next().filter(|first| !first.starts_with(b"#") && *first != DOCUMENT_START)
        else {
            last = None;
            continue;
        };
        let has_room = cells.count() >= 2 || line.split(|byte| *byte == b'\t').count() >= 3;
        let number = str::from_utf8(first).ok().and_then(whole_number).filter(|_| has_room);
        let counts_on = number.is_some() && number == last.and_then(|last| last.checked_add(1));
        words += 1;
        numbered += usize::from(counts_on || number.is_some() && last.is_none());
        steps += usize::from(counts_on);
        last = number;
    }
    steps > 0 && numbered * 5 >= words * 4
}

/// Whether a line ends a sentence: it is blank, or starts a document.
fn separates(line: &[u8]) -> bool {
    let content = line.trim_ascii_start();
    let after_marker = content.strip_prefix(DOCUMENT_START);
    content.is_empty() || after_marker.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// The end of the last line that separates sentences.
pub(super) fn last_boundary(bytes: &[u8]) -> Option<usize> {
    let mut end = lines::last_boundary(bytes)?;
    loop {
        let line_end = end - if bytes[..end].ends_with(b"\r\n") { 2 } else { 1 };
        let start = memrchr2(b'\n', b'\r', &bytes[..line_end]).map_or(0, |at| at + 1);
        if separates(&bytes[start..line_end]) {
            return Some(end);
        }
        end = Some(start).filter(|&start| start > 0)?;
    }
}

/// A CoNLL file with the columns selected from it.
#[derive(Clone)]
pub(super) struct Sentences {
    syntax: &'static str,
    pub selected: Vec<Option<usize>>,
}

impl Sentences {
    pub fn new(format: InputFormat, head: &[u8]) -> Self {
        let syntax = match format {
            InputFormat::Conllu => CONLLU,
            _ if is_numbered(head) => NUMBERED_CONLL,
            _ => "conll",
        };
        Self { syntax, selected: Vec::new() }
    }

    /// Neither `-DOCSTART-` nor comments that no word follows are a record.
    pub fn records(&self, chunk: &BlockText, visit: Visit) -> Result<u64, BlockError> {
        let mut cells = CellBuffer::default();
        let (mut open, mut has_words): (Option<(u64, Range<usize>)>, _) = (None, false);
        let mut count = 0;
        for line in lines::split(chunk.bytes).map(Some).chain([None]) {
            if let Some(line) = &line {
                // Line ends and the separating line count too. A block that was cut at the limit, for want of
                // such a line, is then always refused, and never taken for a whole sentence.
                let (first_line, start) = open.as_ref().map_or((count, line.start), |it| (it.0, it.1.start));
                chunk.check_size(first_line, lines::after_line_end(chunk.bytes, line.end) - start)?;
            }
            if let Some(line) = line.clone().filter(|line| !separates(&chunk.bytes[line.clone()])) {
                open.get_or_insert((count, line.clone())).1.end = line.end;
                has_words |= self.syntax != CONLLU || !chunk.bytes[line].trim_ascii_start().starts_with(b"#");
            } else if let Some((first_line, sentence)) =
                open.take().filter(|_| std::mem::take(&mut has_words))
            {
                let text = chunk.text(sentence.clone());
                if let Ok(text) = text {
                    self.fill(text, &mut cells);
                }
                visit(&Record::new(first_line, &chunk.bytes[sentence], text, &cells))?;
            }
            count += u64::from(line.is_some());
        }
        Ok(count)
    }

    fn fill(&self, sentence: &str, cells: &mut CellBuffer) {
        cells.clear();
        for column in &self.selected {
            match column {
                None => cells.slots.push(CellPlace::Absent),
                Some(0) if memchr(b'\r', sentence.as_bytes()).is_none() => {
                    cells.slots.push(CellPlace::Text(0..sentence.len()));
                }
                Some(0) => cells.build(|built| {
                    built.extend(lines::split(sentence.as_bytes()).flat_map(|line| [&sentence[line], "\n"]));
                }),
                Some(_) => cells.build(|built| built.push_str(self.syntax)),
            }
        }
    }
}
