//! The fuzz target for `--where`. It has no twin, so its operators are held against each other.

use super::condition::failed_condition;
use crate::fuzz_input::{Choices, texts};
use crate::read::Cell;
use crate::recipe::{Condition, Operator};

/// The first part is a condition, and the others are cells.
pub(crate) fn condition(input: &[u8]) {
    let parts = texts(Choices::split(input).1);
    let Ok(parsed) = parts[0].parse::<Condition>() else { return };
    // A manifest saves it as text.
    let saved: Condition = parsed.to_string().parse().unwrap();
    assert_eq!(
        (&saved.column, &saved.value, saved.is_quoted),
        (&parsed.column, &parsed.value, parsed.is_quoted)
    );
    let mut varied = parsed.clone();
    let mut holds = |operator, cell: &str| {
        varied.operator = operator;
        failed_condition(&varied, Cell::Text(cell)).is_none()
    };
    assert!(holds(Operator::Equal, &parsed.value));
    for cell in &parts[1..] {
        let [less, equal, greater] =
            [Operator::Less, Operator::Equal, Operator::Greater].map(|it| holds(it, cell));
        let [at_most, at_least] = [Operator::AtMost, Operator::AtLeast].map(|it| holds(it, cell));
        assert_ne!(equal, holds(Operator::NotEqual, cell));
        // A cell that is blank, or no number where one is due, has no order.
        if at_most || at_least || less || greater {
            assert_eq!((less, equal, greater), (!at_least, at_most && at_least, !at_most));
        }
        if let Operator::Matches(regex) | Operator::Lacks(regex) = &parsed.operator {
            assert_ne!(
                holds(Operator::Matches(regex.clone()), cell),
                holds(Operator::Lacks(regex.clone()), cell)
            );
        }
    }
}
