//! The most frequent of the entries that a census has counted by their text.

use std::cmp::Reverse;

use super::counts::Counts;
use super::entries::Entries;
use super::parts::Parts;
use super::spelled_counts::{JOINER, Tally};
use super::vocabulary::{Admit, BYTES_AN_ENTRY, Vocabulary};
use crate::Result;

const ENTRIES_A_TURN: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Candidate {
    tally: Tally,
    start: usize,
    length: usize,
}

pub(super) struct Shortlist {
    keys: Vec<u8>,
    candidates: Vec<Candidate>,
    /// How many are wanted in the end.
    room: usize,
}

impl Shortlist {
    pub fn new(room: usize) -> Self {
        Self { keys: Vec::new(), candidates: Vec::new(), room }
    }

    pub fn len(&self) -> usize {
        self.candidates.len().min(self.room)
    }

    /// The bytes that it takes together with its copy in a vocabulary.
    pub fn memory(&self) -> usize {
        self.len() * (BYTES_AN_ENTRY + size_of::<Candidate>()) + self.keys.len()
    }

    pub fn push(&mut self, key: &[u8], tally: Tally) {
        make_room(&mut self.candidates, 1);
        make_room(&mut self.keys, key.len());
        self.candidates.push(Candidate { tally, start: self.keys.len(), length: key.len() });
        self.keys.extend_from_slice(key);
        if self.candidates.len() > self.room.saturating_add(self.room / 4 + 1024) {
            self.keep_most_frequent();
        }
    }

    fn keep_most_frequent(&mut self) {
        if self.candidates.len() <= self.room {
            return;
        }
        let rank = |candidate: &Candidate| (Reverse(candidate.tally.count), candidate.tally.first);
        self.candidates.select_nth_unstable_by_key(self.room, rank);
        self.candidates.truncate(self.room);
        self.candidates.sort_unstable_by_key(|candidate| candidate.start);
        let mut end = 0;
        for candidate in &mut self.candidates {
            self.keys.copy_within(candidate.start..candidate.start + candidate.length, end);
            candidate.start = end;
            end += candidate.length;
        }
        self.keys.truncate(end);
    }

    /// Adds the candidates to `seen`, in the order in which they were first seen, and their counts to `counts`.
    pub fn append_to(mut self, seen: &Vocabulary, counts: &Counts) -> Result<()> {
        self.keep_most_frequent();
        self.candidates.sort_unstable_by_key(|candidate| candidate.tally.first);
        for turn in self.candidates.chunks(ENTRIES_A_TURN) {
            let mut entries = Entries::default();
            let mut add = |candidate: &Candidate| {
                let words = self.keys[candidate.start..][..candidate.length].split(|byte| *byte == JOINER);
                words.fold(None, |prefix, word| {
                    let last = entries.word(word);
                    Some(prefix.map_or(last, |prefix| entries.gram(Parts { prefix, last })))
                })
            };
            let added: Vec<u32> = turn.iter().filter_map(&mut add).collect();
            let mut map = seen.look_up(&entries);
            seen.admit(&entries, &mut map, Admit::All)?;
            let ids: Vec<u32> = added.iter().map(|entry| map.ids[*entry as usize]).collect();
            counts.add(&ids, turn.iter().map(|candidate| candidate.tally.count));
        }
        Ok(())
    }
}

/// Grows a list by a quarter, since doubling the shortlist would leave much of the budget unused.
fn make_room<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve_exact(more + list.len() / 4);
    }
}
