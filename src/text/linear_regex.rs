//! All matches of a user's regex, in time that is linear in the text.
//!
//! One search of the `regex` crate is linear, but it may read far past its match, as `.*x|a` does in a run of
//! `a`. The next search reads all that again. So the crate gets a fixed number of searches in each text, and a
//! backtracker that remembers its failures from one match to the next finds the remaining matches.

use std::ops::Range;

use regex::Regex;
use regex_automata::nfa::thompson::{NFA, State, WhichCaptures};
use regex_automata::util::primitives::StateID;

use crate::{Error, Result};

/// Few texts have more matches than this, and the crate is several times as fast as the backtracker.
const CRATE_SEARCHES: usize = 100;

#[derive(Clone)]
pub(crate) struct LinearRegex {
    pub regex: Regex,
    automaton: NFA,
    pub crate_searches: usize,
}

impl LinearRegex {
    pub fn new(regex: Regex) -> Result<Self> {
        let config = NFA::config().which_captures(WhichCaptures::None);
        let automaton = NFA::compiler().configure(config).build(regex.as_str());
        let automaton = automaton.map_err(|error| Error::Internal(error.to_string()))?;
        // A regex whose matches have a longest length, such as a list of words, cannot read far past one.
        let longest = regex_syntax::parse(regex.as_str()).ok().and_then(|it| it.properties().maximum_len());
        Ok(Self { regex, automaton, crate_searches: longest.map_or(CRATE_SEARCHES, |_| usize::MAX) })
    }

    /// Visits the matches that `Regex::find_iter` gives.
    pub fn for_each_match(&self, text: &str, mut visit: impl FnMut(Range<usize>)) {
        let (mut searches, mut last_end) = (self.regex.find_iter(text), None);
        for _ in 0..self.crate_searches {
            let Some(found) = searches.next() else { return };
            last_end = Some(found.end());
            visit(found.range());
        }
        let mut backtracker = Backtracker::new(&self.automaton, text.as_bytes());
        let mut start = last_end.unwrap_or(0);
        while start <= text.len() {
            // The crate passes over an empty match that touches the match before it.
            match backtracker.match_end(start).filter(|end| Some(*end) != last_end) {
                Some(end) => {
                    visit(start..end);
                    (start, last_end) = (end, Some(end));
                }
                None => start += text[start..].chars().next().map_or(1, char::len_utf8),
            }
        }
    }
}

/// Tries each branch of the automaton at most once at each position of a text, over all its matches.
struct Backtracker<'a> {
    automaton: &'a NFA,
    text: &'a [u8],
    /// For each state that branches, a bit for each position. Empty until the state is first reached.
    tried: Vec<Vec<u64>>,
    /// The states whose bits are not empty.
    reached: Vec<StateID>,
    /// The alternatives still to try, with their positions. The last is the preferred one.
    alternatives: Vec<(StateID, usize)>,
}

impl<'a> Backtracker<'a> {
    fn new(automaton: &'a NFA, text: &'a [u8]) -> Self {
        let tried = vec![Vec::new(); automaton.states().len()];
        Self { automaton, text, tried, reached: Vec::new(), alternatives: Vec::new() }
    }

    /// The end of the match that begins at `start`, which must not lie before the end of an earlier match.
    fn match_end(&mut self, start: usize) -> Option<usize> {
        let mut end = self.follow(self.automaton.start_anchored(), start);
        while end.is_none() {
            let (state, at) = self.alternatives.pop()?;
            end = self.follow(state, at);
        }
        self.alternatives.clear();
        // Whatever was tried past the end has failed for good. What was tried at the end may have led to the match.
        end.inspect(|end| {
            self.reached.iter().for_each(|state| self.tried[*state][end / 64] &= !(1 << (end % 64)))
        })
    }

    /// Takes the preferred side of each branch, until the automaton matches or fails.
    fn follow(&mut self, mut state: StateID, mut at: usize) -> Option<usize> {
        loop {
            let (text, automaton) = (self.text, self.automaton);
            (state, at) = match automaton.state(state) {
                State::ByteRange { trans } => (trans.matches(text, at).then_some(trans.next)?, at + 1),
                State::Sparse(transitions) => (transitions.matches(text, at)?, at + 1),
                State::Dense(transitions) => (transitions.matches(text, at)?, at + 1),
                State::Look { look, next } => {
                    (automaton.look_matcher().matches(*look, text, at).then_some(*next)?, at)
                }
                State::Union { alternates } => (self.branch(state, at, alternates)?, at),
                State::BinaryUnion { alt1, alt2 } => (self.branch(state, at, &[*alt1, *alt2])?, at),
                State::Capture { next, .. } => (*next, at),
                State::Fail => return None,
                State::Match { .. } => return Some(at),
            };
        }
    }

    /// Returns the first of a state's `sides` and saves the others, unless the state was tried here before.
    fn branch(&mut self, state: StateID, at: usize, sides: &[StateID]) -> Option<StateID> {
        if self.tried[state].is_empty() {
            self.tried[state] = vec![0; self.text.len() / 64 + 1];
            self.reached.push(state);
        }
        let (bits, bit) = (&mut self.tried[state][at / 64], 1 << (at % 64));
        let (first, others) = sides.split_first().filter(|_| *bits & bit == 0)?;
        *bits |= bit;
        self.alternatives.extend(others.iter().rev().map(|side| (*side, at)));
        Some(*first)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{add_to_corpus, seeded};
    use crate::text::fuzz::compare_matches;

    fn pattern() -> impl Strategy<Value = String> {
        let atoms =
            ["a", "b", "é", ".", "[ab]", "[^a]", r"\s", r"\b", r"\B", "^", "$", "(?m:$)", "(?i:É)", ""];
        prop::sample::select(atoms.to_vec()).prop_map(String::from).prop_recursive(4, 16, 3, |inner| {
            let repetition = prop::sample::select(vec!["*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}"]);
            prop_oneof![
                prop::collection::vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
                prop::collection::vec(inner.clone(), 2..4).prop_map(|sides| format!("({})", sides.join("|"))),
                (inner, repetition).prop_map(|(part, repetition)| format!("(?:{part}){repetition}")),
            ]
        })
    }

    proptest! {
        #![proptest_config(seeded(1500))]

        #[test]
        fn the_matches_are_those_of_the_crate(pattern in pattern(), text in "[abé \n]{0,90}", searches in 0..3usize) {
            add_to_corpus("replace", &[searches as u8], &[&pattern, &text]);
            compare_matches(&Regex::new(&pattern).unwrap(), searches, &[text]);
        }
    }

    /// The crate alone would read half a million million bytes.
    #[test]
    fn a_regex_that_reads_past_each_of_a_million_matches_finishes() {
        let regex = LinearRegex::new(Regex::new(".*[^A-Z]|[A-Z]").unwrap()).unwrap();
        let mut found = Vec::new();
        LinearRegex { crate_searches: 2, ..regex }
            .for_each_match(&"A".repeat(1_000_000), |it| found.push(it));
        assert!(found.into_iter().eq((0..1_000_000).map(|at| at..at + 1)));
    }
}
