//! From a census to a vocabulary: which entries are kept, and in what order.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::census::Census;
use super::counts::{Counts, stretches};
use super::grams::MISSING;
use super::pruned::Pruned;
use super::ranking::Ranking;
use super::renumbering::Renumbering;
use super::shortlist::Shortlist;
use super::spelled_counts::{JOINER, SpelledCounts};
use super::view::View;
use super::vocabulary::{BYTES_AN_ENTRY, Vocabulary};
use crate::hot_loop::positions;
use crate::recipe::{VocabOrder, VocabSpec};
use crate::{Error, Result};

/// The refusal of a vocabulary that needs more than `--memory` leaves for it.
pub(crate) fn too_large(name: &str, entries: usize) -> Error {
    Error::Data(format!(
        "vocabulary {name:?} has reached {entries} entries, more than fit in --memory; \
         keep fewer with a higher --min-count or a lower --max-vocab, use --hash, or raise --memory"
    ))
}

/// Appends to a vocabulary the entries of a census that its spec keeps.
pub(crate) struct Pruner<'a> {
    pub name: &'a str,
    pub spec: &'a VocabSpec,
    /// Whether the vocabulary came from another dataset.
    pub extending: bool,
    /// The bytes that the kept entries may take.
    pub memory: usize,
    pub cancel: &'a AtomicBool,
}

impl Pruner<'_> {
    /// An n-gram is never more frequent than its parts, nor seen before them, so whatever keeps it
    /// keeps them too, and numbers them first. The work runs on the current rayon pool.
    pub fn fill(&self, vocabulary: &Vocabulary, census: Census) -> Result<Pruned> {
        let Census { seen, later_counts, overflow, .. } = census;
        let room =
            self.spec.max_size.map_or(usize::MAX, |size| (size as usize).saturating_sub(vocabulary.len()));
        let numbered = seen.len() as u32;
        self.shortlist(vocabulary, overflow, room)?.append_to(&seen, &later_counts)?;
        let known = vocabulary.numbers_in(&seen);
        seen.forget_grams_index();
        let mut renumbering = Renumbering::inverse_of(known, seen.len());
        seen.view(|seen| {
            let chosen = self.choose(seen, &later_counts, &renumbering, room);
            if chosen.len() * BYTES_AN_ENTRY > self.memory {
                return Err(too_large(self.name, chosen.len()));
            }
            vocabulary.copy_from(seen, &chosen, &mut renumbering)
        })?;
        Ok(Pruned { seen, numbered, renumbering })
    }

    fn min_count(&self) -> u64 {
        self.spec.min_count.unwrap_or(0)
    }

    /// The entries that were counted by their text and may be kept.
    fn shortlist(&self, vocabulary: &Vocabulary, overflow: SpelledCounts, room: usize) -> Result<Shortlist> {
        let mut shortlist = Shortlist::new(room);
        overflow.drain(self.cancel, &mut |key, tally| {
            if tally.count >= self.min_count() && vocabulary.find(key.split(|byte| *byte == JOINER)).is_none()
            {
                shortlist.push(key, tally);
            }
            if shortlist.memory() > self.memory { Err(too_large(self.name, shortlist.len())) } else { Ok(()) }
        })?;
        Ok(shortlist)
    }

    /// The numbers of the entries to add, in the order of their new ids.
    fn choose(&self, seen: View<'_>, later_counts: &Counts, known: &Renumbering, room: usize) -> Vec<u32> {
        let order = self.spec.order.unwrap_or_default();
        let counts_of = |numbers: Range<u32>| {
            let mut counts = seen.counts(numbers.clone());
            later_counts.add_to(numbers, &mut counts);
            counts
        };
        let needs_ranking = order != VocabOrder::FirstSeen || room < seen.ids().len();
        let rank = |numbers: Range<u32>| {
            let (counts, mut places, mut ranking) =
                (counts_of(numbers.clone()), Vec::new(), Ranking::default());
            let is_candidate = |(count, number)| (count >= self.min_count()) & (known.id(number) == MISSING);
            positions(counts.iter().copied().zip(numbers.clone()).map(is_candidate), &mut places);
            for at in places {
                ranking.push(numbers.start + at, if needs_ranking { counts[at as usize] } else { 1 });
            }
            ranking
        };
        let mut chosen = Ranking::first(stretches(seen.ids()).map(rank).collect(), room);
        let key = |number: u32| {
            let mut key = Vec::new();
            seen.spell(number, JOINER, &mut key);
            key
        };
        match order {
            VocabOrder::FirstSeen => chosen.sort_unstable(),
            VocabOrder::Frequency => {}
            // A recipe has no n-grams in this order, which would put some before their parts.
            VocabOrder::StanzaChars if self.extending => chosen.sort_by_cached_key(|number| key(*number)),
            VocabOrder::StanzaChars => {
                chosen.sort_by_cached_key(|it| Reverse((counts_of(*it..*it + 1), key(*it))));
            }
        }
        chosen
    }
}
