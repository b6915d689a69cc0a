//! Whole files of each format, with shorthands for what they should give.

mod arrow;
mod conll;
mod dialects;
mod formats;
mod json;
mod parquet;
mod properties;
mod shared;
mod tables;

use super::whole_file::{Job, Row, file};
use super::{Cell, Input, Problem, Record, Role, Wanted};

impl Row {
    fn shown(&self) -> String {
        match &self.cells {
            Ok(cells) => cells.join("|"),
            Err(Problem::Blank) => "<blank>".to_owned(),
            Err(Problem::Bad(_)) => "<bad>".to_owned(),
        }
    }
}

impl Job {
    #[track_caller]
    fn rows(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        self.read(bytes).unwrap().0.iter().map(Row::shown).collect()
    }

    #[track_caller]
    fn fails(&self, bytes: impl AsRef<[u8]>, parts: &[&str]) {
        let message = self.read(bytes).expect_err("the file was read");
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }

    #[track_caller]
    fn rejects(&self, bytes: impl AsRef<[u8]>, line: u64, part: &str) {
        let rows = self.read(bytes).unwrap().0;
        let bad: Vec<_> = rows.iter().filter(|row| row.cells.is_err()).collect();
        let expected = |row: &Row| {
            row.line == line && matches!(&row.cells, Err(Problem::Bad(why)) if why.contains(part))
        };
        assert!(matches!(bad[..], [row] if expected(row)), "{rows:?}");
    }
}
