//! Filling a vocabulary with entries of a census.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Vocabulary;
use crate::hot_loop::{AHEAD, positions};
use crate::ids::grams::MISSING;
use crate::ids::{Parts, Renumbering, View};
use crate::sync::{read, write};
use crate::{Error, Result};

impl Vocabulary {
    /// For each of its ids, the number that the entry has in a census, or `MISSING`.
    pub(in crate::ids) fn numbers_in(&self, census: &Self) -> Vec<u32> {
        let theirs = read(&census.index);
        self.view(|own| {
            let mut numbers = Renumbering(Vec::with_capacity(own.ids().len()));
            for parts in own.ids().map(|id| own.parts(id)) {
                let number = match parts {
                    word if word.is_word() => theirs.word(own.words.key(word.last)),
                    gram => {
                        Some(numbers.parts(gram)).filter(|it| it.has_ids()).and_then(|it| theirs.gram(it))
                    }
                };
                numbers.0.push(number.unwrap_or(MISSING));
            }
            numbers.0
        })
    }

    /// Appends the `chosen` entries of a census, and enters their ids in `ids`. The parts of an n-gram must have ids
    /// or come before it. It runs on the current rayon pool, and leaves the n-grams for `index_copies`.
    pub(in crate::ids) fn copy_from(
        &self,
        census: View<'_>,
        chosen: &[u32],
        ids: &mut Renumbering,
    ) -> Result<()> {
        let (numberer, index) = (&mut *write(&self.numberer), &mut *write(&self.index));
        numberer.check_room(chosen.len())?;
        let first = numberer.parts.len();
        index.unindexed_from.get_or_insert(first);
        (first as u32..).zip(chosen).for_each(|(id, number)| ids.0[*number as usize] = id);
        let is_in_order = AtomicBool::new(true);
        numberer.parts.extend_in_parallel(chosen.len(), |at| {
            census.parts.prefetch(chosen[(at + AHEAD).min(chosen.len() - 1)] as usize);
            let theirs = census.parts(chosen[at]);
            let own = if theirs.is_word() { theirs } else { ids.parts(theirs) };
            if !theirs.is_word() && own.prefix.max(own.last) as usize >= first + at {
                is_in_order.store(false, Relaxed);
            }
            own
        });
        if !is_in_order.into_inner() {
            return Err(Error::Internal("an n-gram was kept without its parts".into()));
        }
        let mut places = Vec::new();
        positions((first..numberer.parts.len()).map(|id| numberer.parts[id].is_word()), &mut places);
        let word_ids = places.iter().map(|at| first + *at as usize);
        let mut words: Vec<u32> = word_ids.clone().map(|id| numberer.parts[id].last).collect();
        index.words.add_all(census.words, &index.words.hash_all(census.words), &mut words);
        for (id, word) in word_ids.zip(words) {
            numberer.parts[id] = Parts::word(word);
            index.word_ids.push(id as u32);
        }
        Ok(())
    }

    /// Lets look-ups find the n-grams that were copied from a census, using the threads of the current rayon pool.
    /// A job that only renumbers never needs this. If it was not done beforehand, the first look-up does it.
    pub fn index_copies(&self) {
        let (numberer, index) = (&mut *write(&self.numberer), &mut *write(&self.index));
        if let Some(first) = index.unindexed_from.take() {
            numberer.grams.add_from(first, &numberer.parts);
            (index.grams, index.size) = (numberer.grams.clone(), numberer.parts.len());
        }
    }
}
