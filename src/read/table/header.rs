//! Finds a table's header, the title rows above it and its width.

use std::collections::HashSet;

use super::sample::{Sample, SampleRow, is_numeric, is_whole_number, usual_width};
use crate::read::columns::{Columns, Naming, Requested, is_text_name, is_well_known};

/// How far from the top a header may be, in rows.
const HEADER_SEARCH_ROWS: usize = 20;

/// What precedes the records of a table.
pub(in crate::read) struct Heading {
    pub columns: Columns,
    /// How many columns every row must have.
    pub named: usize,
    /// The header's line, counted from 0, and its bytes.
    pub line: Option<u64>,
    pub raw: Option<Vec<u8>>,
    pub title_rows: u64,
    pub extra_cell: Option<ExtraCell>,
    /// Where the records start in the head.
    pub end: usize,
}

/// What it means that the rows have one cell more than the header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::read) enum ExtraCell {
    RowName,
    Unexplained,
}

impl Heading {
    pub fn doubts(&self, sample: &Sample, first_line: u64) -> impl Iterator<Item = String> {
        let extra_cell = (self.extra_cell == Some(ExtraCell::Unexplained)).then(|| {
            format!(
                "the rows have one cell more than the header; name that column in the header, or add --skip-rows {} \
                 --no-header and give --text and --label by position",
                first_line + self.line.unwrap_or(0)
            )
        });
        self.comment_doubt(sample, first_line).into_iter().chain(extra_cell)
    }

    /// Where comments stand above the header, a later one may be read as a record.
    fn comment_doubt(&self, sample: &Sample, first_line: u64) -> Option<String> {
        let (above, below) = sample.rows.split_at(self.title_rows as usize);
        let comment =
            below.iter().skip(1).find(|row| row.hashed).filter(|_| above.iter().any(|row| row.hashed))?;
        Some(format!(
            "line {} starts with #, as a line above the header does, but is read as a record; --comment '#' would \
             leave such lines out",
            first_line + comment.line
        ))
    }
}

/// `header` is set if `--header` or `--no-header` was given.
pub(in crate::read) fn find_heading(
    sample: &Sample,
    head: &[u8],
    header: Option<bool>,
    requested: &Requested,
) -> Heading {
    let rows = &sample.rows[..];
    let index = match header {
        Some(false) => None,
        Some(true) => header_by_name(rows, requested).or_else(|| first_full_row(rows)),
        None => header_by_name(rows, requested),
    };
    let Some(index) = index else { return without_header(rows, header.is_some()) };
    let (row, below) = (&rows[index], &rows[index + 1..]);
    // Some programs end each record with a separator, but not the header.
    let width = usual_width(below);
    let padded = below.iter().filter(|other| other.cells.len() == width && other.extent() <= row.cells.len());
    let mut names = row.cells.clone();
    let extra_cell = extra_cell(row, below);
    let row_names = usize::from(extra_cell == Some(ExtraCell::RowName));
    if row_names == 0 && width > names.len() && 2 * padded.count() > below.len() {
        names.resize(width, String::new());
    }
    names.splice(..0, std::iter::repeat_n(String::new(), row_names));
    Heading {
        columns: Columns::of_table(names, Naming::Named),
        named: row.extent() + row_names,
        line: Some(row.line),
        raw: Some(head[row.bytes.clone()].to_vec()),
        title_rows: index as u64,
        extra_cell,
        end: row.next,
    }
}

/// R's `write.table` starts each row with its name, for which the header has no cell. But the extra cell may as
/// well be a last column that the header forgot, or come from an unquoted separator.
fn extra_cell(header: &SampleRow, below: &[SampleRow]) -> Option<ExtraCell> {
    let below: Vec<_> = below.iter().filter(|row| row.filled() > 0).collect();
    let longer: Vec<_> =
        below.iter().copied().filter(|row| row.cells.len() == header.cells.len() + 1).collect();
    let is_regular = 10 * longer.len() > 9 * below.len()
        && 2 * longer.iter().filter(|row| row.extent() > header.extent()).count() > longer.len();
    let is_quoted = header.quoted && longer.iter().all(|row| row.quoted);
    let is_prose = !is_quoted && longer.iter().any(|row| row.cells.iter().any(|cell| cell.starts_with(' ')));
    (is_regular && !is_prose).then(|| {
        if start_with_serial_names(&longer, is_quoted) && suits_shifted_cells(header, &longer) {
            ExtraCell::RowName
        } else {
            ExtraCell::Unexplained
        }
    })
}

/// Whether the first cells count the rows: quoted and distinct, as `"7"` or `"doc7"`, or else rising numbers.
fn start_with_serial_names(rows: &[&SampleRow], is_quoted: bool) -> bool {
    let names = || rows.iter().map(|row| row.cell(0));
    if !is_quoted {
        let numbers: Option<Vec<u64>> = names().map(|name| name.parse().ok()).collect();
        return rows.len() > 2 && numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b));
    }
    // A row that is drawn twice is named `7.1`.
    let stem = |name: &str| name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').to_owned();
    let (first_stem, mut seen) = (names().next().map(stem).unwrap_or_default(), HashSet::new());
    !first_stem.contains(char::is_whitespace)
        && names().all(|name| {
            name != "0"
                && name.ends_with(|it: char| it.is_ascii_digit())
                && stem(name) == first_stem
                && seen.insert(name)
        })
}

/// Whether the header's names suit the cells one place to their right. Serial names may be the header's own `id`.
fn suits_shifted_cells(header: &SampleRow, rows: &[&SampleRow]) -> bool {
    let first = header.cell(0).to_lowercase();
    let is_id = first.ends_with("id") || ["idx", "index", "no", "row", "key", "#"].contains(&&first[..]);
    let holds_ids = |row: &&SampleRow| {
        row.cell(1).contains(|it: char| it.is_ascii_digit()) && !row.cell(1).contains(char::is_whitespace)
    };
    let words = |shift: usize| -> usize {
        let texts = (0..header.cells.len()).filter(|index| is_text_name(header.cell(*index)));
        let cells = texts.flat_map(|index| rows.iter().map(move |row| row.cell(index + shift)));
        cells.map(|cell| cell.split_whitespace().count()).sum()
    };
    (!is_id || rows.iter().all(holds_ids)) && words(1) >= words(0)
}

/// The first row near the top that holds a requested or well-known name, with no record above it.
pub(super) fn header_by_name(rows: &[SampleRow], requested: &Requested) -> Option<usize> {
    let is_requested = |cell: &str| requested.names(cell);
    let names =
        |row: &SampleRow| row.cells.iter().filter(|cell| is_requested(cell) || is_well_known(cell)).count();
    // `0,review` is a record whose text happens to be a well-known name.
    let is_candidate = |row: &SampleRow| match names(row) {
        0 => false,
        1 => {
            row.cells.iter().any(|cell| is_requested(cell))
                || !row.cells.iter().any(|cell| is_numeric(cell)) && !names_a_class(row, rows)
        }
        _ => true,
    };
    let mut candidates = (0..rows.len().min(HEADER_SEARCH_ROWS))
        .filter(|&index| is_candidate(&rows[index]))
        .filter(|&index| {
            let (header, below) = (&rows[index], &rows[index + 1..]);
            !rows[..index].iter().filter(|row| !row.hashed || !row.cell(0).starts_with("# ")).any(|row| {
                let full = row.filled() >= header.filled();
                let numbered = row.filled() > 1 && is_whole_number(row.cell(0));
                // Two names make a sure header, so a row above it needs more than its width to be a record.
                numbered || (full && (names(header) < 2 || resembles_records(row, below)))
            })
        });
    let first = candidates.next()?;
    // A title such as `Review` or `Title,My data` gives way to a fuller header.
    let fuller = |index: usize| names(&rows[index]) > names(&rows[first]) && names(&rows[first]) == 1;
    // So does a comment that names the columns, to the header under it.
    let under_comment = |index: usize| {
        rows[first..index].iter().all(|row| row.hashed) && names(&rows[index]) >= names(&rows[first])
    };
    Some(
        candidates
            .find(|&index| fuller(index) || !rows[index].hashed && under_comment(index))
            .unwrap_or(first),
    )
}

/// Whether a well-known name comes again in its column beside other values, as `review` does among labels.
fn names_a_class(row: &SampleRow, rows: &[SampleRow]) -> bool {
    let is_other = |other: &&SampleRow| {
        other.line > row.line
            && other.filled() > 1
            && other.cells != row.cells
            && !other.cells.iter().any(|cell| is_numeric(cell))
    };
    let mut names = (0..row.cells.len()).filter(|index| is_well_known(row.cell(*index)));
    row.filled() > 1
        && names.any(|index| {
            rows.iter().filter(is_other).filter(|other| other.cell(index) == row.cell(index)).count() > 1
        })
}

/// The first row that is not a lone title over a wider table.
fn first_full_row(rows: &[SampleRow]) -> Option<usize> {
    let wide = 2 * rows.iter().filter(|row| row.filled() > 1).count() > rows.len();
    let lone_title = |row: &SampleRow| wide && row.extent() == 1;
    rows.iter().position(|row| row.filled() > 0 && !lone_title(row))
}

/// Whether a row has a number over a column of numbers, or a value that comes again below.
fn resembles_records(row: &SampleRow, below: &[SampleRow]) -> bool {
    (0..row.cells.len()).filter(|&index| !row.cell(index).is_empty()).any(|index| {
        let cell = row.cell(index);
        let numeric = is_numeric(cell);
        (numeric && below.is_empty())
            || below
                .iter()
                .any(|other| other.cell(index) == cell || (numeric && is_numeric(other.cell(index))))
    })
}

/// pandas heads unnamed columns `0,1,2`, or `,0,1` with its index.
fn counts_columns(row: &SampleRow) -> bool {
    let cells = row.cells.iter().skip_while(|cell| cell.is_empty());
    row.filled() > 1 && cells.enumerate().all(|(index, cell)| *cell == index.to_string())
}

fn without_header(rows: &[SampleRow], certain: bool) -> Heading {
    let width = usual_width(rows);
    let first = rows.iter().position(|row| row.filled() > 0);
    let mut names = first.map(|first| rows[first].cells.clone()).unwrap_or_default();
    names.resize(width, String::new());
    let records: Vec<_> = rows.iter().filter(|row| row.filled() > 0 && row.cells.len() <= width).collect();
    let values =
        |index: usize| records.iter().map(move |row| row.cell(index)).filter(|cell| !cell.is_empty());
    // A last column that is hardly ever filled holds spilled text.
    let used =
        (0..width).rfind(|&index| 20 * values(index).count() > records.len()).map_or(1, |last| last + 1);
    let starts_with_record = first.is_none_or(|first| {
        let row = &rows[first];
        let numbered = row.cells.len() > 1 && is_whole_number(row.cell(0));
        !counts_columns(row) && (numbered || resembles_records(row, &rows[first + 1..]))
    });
    let naming = if certain || starts_with_record {
        let label_first =
            2 * values(0).filter(|cell| is_whole_number(cell)).count() >= values(0).count().max(1);
        Naming::Unnamed {
            used,
            label_first,
            numeric: (0..width)
                .map(|index| values(index).next().is_some() && values(index).all(is_numeric))
                .collect(),
        }
    } else {
        Naming::Unclear
    };
    let columns = Columns::of_table(names, naming);
    Heading { columns, named: used, line: None, raw: None, title_rows: 0, extra_cell: None, end: 0 }
}
