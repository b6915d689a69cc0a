//! Numbers and tables for a terminal.

fn hidden(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of JSON in which even the controls that JSON allows are escaped.
pub(crate) fn printable_json(value: &serde_json::Value) -> String {
    let shown =
        |letter: char| if hidden(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() };
    value.to_string().chars().map(shown).collect()
}

/// Text with its control characters spelled out, so that it cannot drive the terminal. Line feeds stay.
pub(crate) fn printable(text: &str) -> String {
    let shown = |letter: char| {
        if hidden(letter) && letter != '\n' { letter.escape_debug().to_string() } else { letter.into() }
    };
    text.chars().map(shown).collect()
}

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

/// Rows under a heading row: the first column to the left, the rest to the right.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let cells: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| printable(cell).replace('\n', "\\n")).collect())
        .collect();
    let width = |column: usize| {
        cells.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
            0 => format!("{cell:<width$}"),
            _ => format!("{cell:>width$}"),
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    cells.iter().map(line).collect()
}
