//! Reads whole files as a compile does, for tests and fuzzers. Several block sizes must give the same records.

use super::{Cell, Input, InputLayout, Problem, Record, Requested, Role, Wanted};
use crate::error::Result;
use crate::recipe::ReadOptions;

/// A record: its line, and its cells or its problem.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Result<Vec<String>, Problem>,
    pub spilled: bool,
}

impl Row {
    pub fn new(record: &Record, first_line: u64) -> Self {
        let cell = |index| match record.cell(index) {
            Cell::Absent => "<absent>".to_owned(),
            Cell::Null => "<null>".to_owned(),
            Cell::Text(text) => text.to_owned(),
            Cell::Json(json) => format!("<json>{json}"),
        };
        let cells = record.problem().cloned().map_or_else(|| Ok((0..record.len()).map(cell).collect()), Err);
        Self { line: first_line + record.line, cells, spilled: record.spilled }
    }
}

/// A file name and flags. Cells come as the labels, then the texts; either is guessed unless given.
#[derive(Clone, Default)]
pub(super) struct Job {
    pub name: &'static str,
    pub options: ReadOptions,
    pub label: Option<Vec<String>>,
    pub text: Option<Vec<String>>,
}

pub(super) fn file(name: &'static str) -> Job {
    Job { name, ..Job::default() }
}

impl Job {
    pub fn columns(self, label: &str, text: &str) -> Self {
        let list = |names: &str| Some(names.split_terminator(',').map(str::to_owned).collect());
        Self { label: list(label), text: list(text), ..self }
    }

    pub fn with(mut self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        change(&mut self.options);
        self
    }

    pub fn open(&self, path: &str) -> Result<Input> {
        let given: Vec<_> = self.label.iter().chain(&self.text).flatten().cloned().collect();
        let mut input = Input::open(path, path, &self.options, &Requested::new(&given).into())?;
        input.require_records()?;
        if !self.options.python_csv {
            let label = self.label.clone().map_or_else(|| input.guess_label(&given), Ok)?;
            let text = self.text.clone().map_or_else(|| input.guess_text(&label), Ok)?;
            let wanted = |role| move |column| Wanted { column, required: true, role };
            let columns =
                label.into_iter().map(wanted(Role::Label)).chain(text.into_iter().map(wanted(Role::Text)));
            let columns: Vec<_> = columns.collect();
            if let Some(wanted) = columns.iter().find(|wanted| !input.has_column(&wanted.column)) {
                return Err(input.missing_column(&wanted.column));
            }
            input.select(&columns)?;
        }
        Ok(input)
    }

    pub fn read_path(&self, path: &str, target: usize) -> Result<(Vec<Row>, InputLayout)> {
        let mut input = self.open(path)?;
        let (mut rows, mut line, mut sampled) = (Vec::new(), 0, Vec::new());
        // A sample parses all of a small file at once, and so would hide an error that small blocks miss.
        let sample_size = if target < 50 { 0 } else { 3 };
        input.sample(sample_size, |record| sampled.push(Row::new(record, 0).cells))?;
        while let Some(block) = input.next_block(target)? {
            line = block.first_line().unwrap_or(line);
            let parsed = block.records(|record| {
                rows.push(Row::new(record, line));
                Ok(())
            });
            line += parsed.map_err(|error| error.locate(path, line))?;
        }
        assert!(rows.iter().take(sample_size).map(|row| &row.cells).eq(&sampled));
        let (layout, stored) = (input.layout(), std::fs::read(path).unwrap());
        let fingerprint = input.finish()?;
        assert_eq!(fingerprint.bytes, stored.len() as u64);
        assert_eq!(fingerprint.checksum, blake3::hash(&stored).to_hex().as_str());
        Ok((rows, layout))
    }

    pub fn read(&self, bytes: impl AsRef<[u8]>) -> Result<(Vec<Row>, InputLayout), String> {
        #[cfg(test)]
        super::fuzz::add_to_corpus(self, bytes.as_ref());
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(self.name);
        std::fs::write(&path, bytes).unwrap();
        let path = path.to_str().unwrap();
        let read =
            |target| self.read_path(path, target).map_err(|error| error.to_string().replace(path, self.name));
        let whole = read(usize::MAX);
        for target in [1, 7, 50] {
            assert_eq!(read(target), whole, "blocks of {target} bytes");
        }
        whole
    }
}
