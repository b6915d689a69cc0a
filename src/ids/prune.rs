//! From a census to a vocabulary: which entries are kept, and in what order.

use std::cmp::Reverse;
use std::sync::atomic::AtomicBool;

use super::census::Census;
use super::grams::MISSING;
use super::renumbering::Renumbering;
use super::shortlist::Shortlist;
use super::spelled_counts::{JOINER, SpelledCounts};
use super::view::View;
use super::vocabulary::{BYTES_AN_ENTRY, Vocabulary};
use crate::recipe::{VocabOrder, VocabSpec};
use crate::{Error, Result};

const COUNTS_AT_ONCE: u32 = 1 << 14;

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
    /// keeps them too, and numbers them first. Parts of the work run on the current rayon pool.
    pub fn fill(&self, vocabulary: &Vocabulary, census: Census) -> Result<Renumbering> {
        let Census { mut seen, overflow, .. } = census;
        let room =
            self.spec.max_size.map_or(usize::MAX, |size| (size as usize).saturating_sub(vocabulary.len()));
        self.shortlist(vocabulary, overflow, room)?.append_to(&seen)?;
        seen.forget_grams_index();
        seen.view(|seen| {
            let mut renumbering = vocabulary.ids_of(seen);
            let chosen = self.choose(seen, &renumbering, room);
            if chosen.len() * BYTES_AN_ENTRY > self.memory {
                return Err(too_large(self.name, chosen.len()));
            }
            vocabulary.copy_from(seen, &chosen, &mut renumbering)?;
            Ok(renumbering)
        })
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
    fn choose(&self, seen: View<'_>, known: &Renumbering, room: usize) -> Vec<u32> {
        let order = self.spec.order.unwrap_or_default();
        let ids = seen.ids();
        let counts = ids.clone().step_by(COUNTS_AT_ONCE as usize);
        let counts = counts.flat_map(|start| seen.counts(start..ids.end.min(start + COUNTS_AT_ONCE)));
        let mut ranks = Vec::new();
        counts
            .zip(0..)
            .filter(|(count, id)| *count >= self.min_count() && known.id(*id) == MISSING)
            .for_each(|(count, id): (u64, u32)| ranks.push((Reverse(count), id)));
        if order == VocabOrder::FirstSeen && ranks.len() <= room {
            return ranks.into_iter().map(|(_, id)| id).collect();
        }
        // Most entries occur once, and those are in order already.
        let mut frequent: Vec<_> = ranks.extract_if(.., |(count, _)| count.0 > 1).collect();
        frequent.sort_by_key(|(count, _)| *count);
        frequent.truncate(room);
        frequent.extend(ranks.into_iter().take(room - frequent.len()));
        let key = |id: u32| {
            let mut key = Vec::new();
            seen.spell(id, JOINER, &mut key);
            key
        };
        match order {
            VocabOrder::FirstSeen => frequent.sort_unstable_by_key(|(_, id)| *id),
            VocabOrder::Frequency => {}
            VocabOrder::StanzaChars if self.extending => frequent.sort_by_cached_key(|(_, id)| key(*id)),
            VocabOrder::StanzaChars => frequent.sort_by_cached_key(|(count, id)| (*count, Reverse(key(*id)))),
        }
        frequent.into_iter().map(|(_, id)| id).collect()
    }
}
