//! A census whose vocabulary has been chosen. Its sums stand in for the tables of the blocks that it has numbered.

use std::ops::Range;

use rayon::prelude::*;

use super::counts::{STRETCH, stretches};
use super::grams::MISSING;
use super::renumbering::Renumbering;
use super::usage::{UnknownWords, Usage};
use super::view::View;
use super::vocabulary::{UNKNOWN, Vocabulary};
use crate::hot_loop::positions;

pub(crate) struct Pruned {
    pub(super) seen: Vocabulary,
    /// How many of its entries are from the blocks that it has numbered.
    pub(super) numbered: u32,
    pub(super) renumbering: Renumbering,
}

impl Pruned {
    /// Counts in `vocabulary` all the blocks that the census has numbered, so that those need only be renumbered.
    /// Also tells how it serves them. The work runs on the current rayon pool.
    pub fn count_numbered_blocks(self, vocabulary: &Vocabulary) -> (Renumbering, Usage) {
        let Self { seen, numbered, renumbering } = self;
        let usage = seen.view(|seen| {
            let count = |numbers: Range<u32>| {
                let (first, counts, mut kept) = (numbers.start, seen.counts(numbers.clone()), Vec::new());
                positions(numbers.map(|number| renumbering.id(number) != MISSING), &mut kept);
                let ids: Vec<u32> = kept.iter().map(|at| renumbering.id(first + at)).collect();
                let kept_counts = kept.iter().map(|at| counts[*at as usize]);
                vocabulary.add_counts(&ids, kept_counts.clone());
                (counts.iter().sum::<u64>(), kept_counts.sum::<u64>())
            };
            let (unknown_words, (ids, known)): (_, (Vec<u64>, Vec<u64>)) = rayon::join(
                || pruned_words(seen, numbered, &renumbering),
                || stretches(0..numbered).map(count).unzip(),
            );
            let ids: u64 = ids.iter().sum();
            Usage { ids, unknown: ids - known.iter().sum::<u64>(), unknown_words }
        });
        vocabulary.add_counts(&[UNKNOWN], [usage.unknown].into_iter());
        (renumbering, usage)
    }
}

/// The first words, among those `numbered`, that got no id.
fn pruned_words(seen: View<'_>, numbered: u32, renumbering: &Renumbering) -> UnknownWords {
    let (mut pruned, mut word) = (UnknownWords::default(), 0);
    for start in (0..numbered).step_by(STRETCH as usize) {
        if !pruned.has_room() {
            break;
        }
        let numbers = start..numbered.min(start + STRETCH);
        let counts = seen.counts(numbers.clone());
        while let number = seen.word_ids.id(word)
            && numbers.contains(&number)
        {
            if renumbering.id(number) == MISSING {
                pruned.add(seen.words.key(word), counts[(number - numbers.start) as usize]);
            }
            word += 1;
        }
    }
    pruned
}
