//! Matches the patterns of a rule file as Python's `re` does, without backtracking.
//!
//! spaCy's patterns are full of look-arounds, which Rust's automaton crates do not have, and of classes that
//! take a backtracking engine many milliseconds to compile. Here a pattern becomes a nondeterministic
//! automaton at once, and each thread makes deterministic the part of it that its text reaches.

mod alphabet;
mod automata;
mod matcher;

pub(super) use automata::{Automata, Builder, Pattern};
pub(super) use matcher::{Matcher, States};
use serde::Deserialize;

/// A parsed regular expression.
#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Node {
    Text(String),
    /// One character of the rule file's set with this index.
    Set(usize),
    All(Vec<Node>),
    /// The first alternative that leads to a match.
    Any(Vec<Node>),
    Repeat {
        min: u32,
        max: Option<u32>,
        lazy: bool,
        of: Box<Node>,
    },
    Ahead(Box<Node>),
    NotAhead(Box<Node>),
    Behind(Box<Node>),
    NotBehind(Box<Node>),
    Start,
    End,
    /// Python's `$`: the end, or just before a newline that ends the text.
    Dollar,
}

impl Node {
    /// False only if it matches nowhere in any text of ASCII letters.
    pub fn may_match_in_letters(&self, sets: &[CharSet]) -> bool {
        let may = |node: &Self| node.may_match_in_letters(sets);
        match self {
            Self::Text(text) => text.bytes().all(|byte| byte.is_ascii_alphabetic()),
            Self::Set(set) => {
                let mut letters = ('a'..='z').chain('A'..='Z');
                sets.get(*set).is_none_or(|set| letters.any(|letter| set.contains(letter.into())))
            }
            Self::All(nodes) => nodes.iter().all(may),
            Self::Any(nodes) => nodes.iter().any(may),
            Self::Repeat { min, of, .. } => *min == 0 || may(of),
            Self::Ahead(of) | Self::Behind(of) => may(of),
            Self::NotAhead(_) | Self::NotBehind(_) | Self::Start | Self::End | Self::Dollar => true,
        }
    }
}

/// Code points, as inclusive ranges in ascending order.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<(u32, u32)>")]
pub(super) struct CharSet(pub Vec<(u32, u32)>);

impl CharSet {
    pub fn contains(&self, code: u32) -> bool {
        let index = self.0.partition_point(|&(_, last)| last < code);
        self.0.get(index).is_some_and(|&(first, _)| first <= code)
    }
}

impl TryFrom<Vec<(u32, u32)>> for CharSet {
    type Error = &'static str;

    fn try_from(ranges: Vec<(u32, u32)>) -> Result<Self, Self::Error> {
        let valid = ranges.iter().all(|&(first, last)| first <= last && last <= char::MAX.into())
            && ranges.is_sorted_by(|earlier, later| earlier.1 < later.0);
        valid.then_some(Self(ranges)).ok_or("a character set is not ascending ranges of code points")
    }
}
