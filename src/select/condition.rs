//! `--where`: tests of a record's cells, as they stand in its file.

use std::cmp::Ordering;

use crate::account::{DropCode, Verdict};
use crate::read::Cell;
use crate::recipe::{Condition, Operator};

/// Why a record with this cell is dropped, if it is. A null counts as an empty text.
pub(crate) fn failed_condition(condition: &Condition, cell: Cell<'_>) -> Option<Verdict> {
    let text = match cell {
        Cell::Text(text) | Cell::Json(text) => text,
        Cell::Absent | Cell::Null => "",
    };
    let dropped = |detail| Some(Verdict::skip(DropCode::Where, detail));
    let accepts: fn(Ordering) -> bool = match &condition.operator {
        Operator::Matches(pattern) if pattern.is_match(text) => return None,
        Operator::Lacks(pattern) if !pattern.is_match(text) => return None,
        Operator::Matches(_) | Operator::Lacks(_) => return dropped(condition.to_string()),
        Operator::Equal => Ordering::is_eq,
        Operator::NotEqual => Ordering::is_ne,
        Operator::Less => Ordering::is_lt,
        Operator::AtMost => Ordering::is_le,
        Operator::Greater => Ordering::is_gt,
        Operator::AtLeast => Ordering::is_ge,
    };
    let (text, value) = (text.trim(), condition.value.trim());
    let needs_order = !matches!(condition.operator, Operator::Equal | Operator::NotEqual);
    let order = match number(value).filter(|_| !condition.is_quoted).map(|value| (number(text), value)) {
        _ if needs_order && text.is_empty() => return dropped(format!("{condition} (no value)")),
        Some((Some(real), real_value)) => match (text.parse::<i128>(), value.parse::<i128>()) {
            // Long ids differ in digits that a float lacks.
            (Ok(whole), Ok(whole_value)) => whole.cmp(&whole_value),
            _ => real.partial_cmp(&real_value).unwrap_or(Ordering::Equal),
        },
        Some((None, _)) if needs_order => return dropped(format!("{condition} (not a number)")),
        _ if !condition.is_quoted && is_boolean(value) && text.eq_ignore_ascii_case(value) => Ordering::Equal,
        _ => with_plain_time(text).cmp(with_plain_time(value)),
    };
    if accepts(order) { None } else { dropped(condition.to_string()) }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The bytes of a text, with a space in place of any `T` between a date and its time.
fn with_plain_time(text: &str) -> impl Iterator<Item = u8> {
    let is_time =
        matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', b'0'..=b'9', ..]);
    text.bytes().enumerate().map(move |(at, byte)| if is_time && at == 10 { b' ' } else { byte })
}

/// JSON writes `true`, pandas `True` and Excel `TRUE`.
fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_compare_as_numbers_where_the_value_is_one() {
        for (condition, kept, dropped) in [
            ("a >= 4", &["4", " 10", "4.0", "1e3"][..], &["3.9", "", "n/a", "NaN"][..]),
            ("a<4", &["-5"], &["4", "", "!"]),
            ("a == 7", &["7", "007", "7.0"], &["70", "", "seven"]),
            ("a = '007'", &["007"], &["7"]),
            ("a != 9007199254740993", &["9007199254740992", "", "x"], &["9007199254740993"]),
            ("a > 2024-01-31", &["2024-02-01"], &["2023-12-31", ""]),
            ("a >= 2024-06-01 13:00", &["2024-06-01T13:30:00"], &["2024-06-01T12:00:00"]),
            ("a = rock and roll", &["rock and roll"], &["rock"]),
            ("a = true", &["True", "TRUE"], &["false"]),
            ("a = New York", &["New York "], &["new york"]),
            ("a !=", &["x"], &["", " "]),
            ("'a<b' = <=50K", &["<=50K"], &[">50K"]),
            ("a ~ (?i)^re:", &["RE: hello"], &["are: no"]),
            (r"a !~ \d", &["none", ""], &["no. 1"]),
        ] {
            crate::testing::add_to_corpus("condition", &[], &[&[condition], kept, dropped].concat());
            let condition: Condition = condition.parse().unwrap();
            let holds = |text: &&str| failed_condition(&condition, Cell::Text(text)).is_none();
            assert!(kept.iter().all(holds) && !dropped.iter().any(holds), "{condition}");
        }
    }

    #[test]
    fn misspelled_conditions_are_refused() {
        for text in [
            "",
            "stars",
            "= 4",
            "a =~ b",
            "a => 4",
            "a <> 4",
            "a ! b",
            "a ~ (",
            "a > 1 and a < 5",
            "a != 1 && a != 3",
            "'a' b = 1",
        ] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
