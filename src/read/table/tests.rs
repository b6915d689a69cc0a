//! Tables that other programs' rules have escaped.

use proptest::collection::vec;
use proptest::prelude::*;

use super::Dialect;
use crate::read::layout::EscapeScope;

/// The rows of `text`, read in blocks that are cut from its first `step` bytes, then from twice as many.
fn read(dialect: &Dialect, mut text: &str, step: usize) -> Vec<Vec<String>> {
    let (mut rows, mut spans) = (Vec::new(), Vec::new());
    while !text.is_empty() {
        let windows =
            std::iter::successors(Some(step), |size| Some(size * 2)).take_while(|size| *size < text.len());
        let end = windows.into_iter().find_map(|size| dialect.last_boundary(&text.as_bytes()[..size]));
        let mut block;
        (block, text) = text.split_at(end.unwrap_or(text.len()));
        while !block.is_empty() {
            let row = dialect.split(block.as_bytes(), &mut spans);
            assert_eq!(row.flaw, None);
            let value = |span| {
                let mut value = String::new();
                dialect.unquote(block, span, &mut value);
                value
            };
            rows.push(spans.iter().map(value).collect());
            block = &block[row.next..];
        }
    }
    rows
}

fn escaped(text: &str, special: &[char]) -> String {
    text.chars()
        .flat_map(|letter| special.contains(&letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(400))]

    #[test]
    fn escaped_tables_read_back(rows in vec(vec("[aé0N ,:\t\"\\\\\n\r]{0,8}x", 2), 1..6), step in 1..40usize) {
        let write = |delimiter: &str, cell: &dyn Fn(&String) -> String| -> String {
            rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(delimiter) + "\n").collect()
        };
        for delimiter in [",", "::"] {
            let spark = Dialect { escape: Some((b'\\', EscapeScope::InQuotes)), ..Dialect::new(delimiter) };
            let cell = |text: &String| match text.contains([',', ':', '"', '\n', '\r']) {
                true => format!("\"{}\"", escaped(text, &['"', '\\'])),
                false => text.clone(),
            };
            prop_assert_eq!(&read(&spark, &write(delimiter, &cell), step), &rows);
        }
        let mysql = Dialect { escape: Some((b'\\', EscapeScope::Everywhere)), quote: None, ..Dialect::new("\t") };
        prop_assert_eq!(&read(&mysql, &write("\t", &|text| escaped(text, &['\t', '\n', '\\'])), step), &rows);
    }
}
