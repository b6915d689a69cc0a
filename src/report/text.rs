//! Numbers, tables and users' text for a terminal.

use std::fmt::Write;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::Result;
use crate::dataset::to_json;

/// Characters that drive a terminal, or reorder the text around them.
fn hidden(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON in which even the controls that JSON allows are escaped.
pub(crate) fn printable_json(json: &(impl ToString + ?Sized)) -> String {
    json.to_string().chars().fold(String::new(), |mut out, letter| {
        if hidden(letter) && letter != '\n' {
            // Writing to a string cannot fail.
            let _ = write!(out, "\\u{:04x}", u32::from(letter));
        } else {
            out.push(letter);
        }
        out
    })
}

pub(crate) fn pretty_json(value: &impl Serialize) -> Result<String> {
    to_json(value).map(|json| printable_json(&json))
}

/// Text with its control characters spelled out, so that it cannot drive the terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().fold(String::new(), |mut out, letter| {
        if hidden(letter) {
            out.extend(letter.escape_default());
        } else {
            out.push(letter);
        }
        out
    })
}

/// As `one_line`, but line feeds stay.
pub(crate) fn printable(text: &str) -> String {
    text.split('\n').map(one_line).collect::<Vec<_>>().join("\n")
}

/// A token among others: in brackets if spaces alone would not show where it ends.
pub(super) fn token(text: &str) -> String {
    if text.is_empty() || text.contains(char::is_whitespace) { format!("[{text}]") } else { text.into() }
}

pub(super) fn spaced(tokens: &[String]) -> String {
    tokens.iter().map(|text| token(text)).collect::<Vec<_>>().join(" ")
}

/// At most the first `most` characters, with an ellipsis if there are more.
pub(super) fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `1234567` as `1,234,567`.
pub(super) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 row`, `2 rows`.
pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `part` as a percentage of `whole`, which may be 0.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole.max(1) as f64
}

pub(super) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", share(part, whole))
}

pub(super) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// Rows under a heading row: the first column to the left, the rest to the right.
pub(super) fn table(rows: &[Vec<String>]) -> String {
    aligned(rows, 1)
}

pub(super) fn left_table(rows: &[Vec<String>]) -> String {
    aligned(rows, usize::MAX)
}

/// Indented lines, each with its name in front.
pub(super) fn labelled(lines: impl IntoIterator<Item = (String, String)>) -> String {
    left_table(&lines.into_iter().map(|(name, text)| vec![String::new(), name, text]).collect::<Vec<_>>())
}

fn aligned(rows: &[Vec<String>], to_the_left: usize) -> String {
    let cells: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width = |column: usize| cells.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let room = " ".repeat(width - cell.width());
            if column < to_the_left { format!("{cell}{room}") } else { room + cell }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end_matches(' ').to_owned() + "\n"
    };
    cells.iter().map(line).collect()
}
