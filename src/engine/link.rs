//! The link step: final ids for the tables of each segment.

use std::sync::{Arc, OnceLock};

use super::segment::Segment;
use crate::ids::{Admit, Composite, Entries, IdMap, RESERVED, Renumbering, TagSyntax, Vocabulary, too_large};
use crate::vectors::KnownWords;
use crate::{Error, Result};

/// How a table changes while a job runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    /// Every split adds entries, as for classes.
    Always,
    /// The training split adds entries, and counts them.
    Training,
    /// The training split only counts, since a census has chosen the entries.
    Counts,
    /// The table is another dataset's, and does not change.
    Frozen,
}

/// A vocabulary or list of classes, as the job goes.
pub(crate) struct Table {
    pub name: String,
    pub vocabulary: Arc<Vocabulary>,
    pub growth: Growth,
    /// Words that any split may add because they have a vector.
    pub known: Option<KnownWords>,
    /// The first id given for a vector alone.
    pub vectors_from: usize,
    /// The most bytes that the vocabulary may occupy.
    pub memory: usize,
    /// Set if its entries are whole tags, whose parts get the ids.
    pub syntax: Option<TagSyntax>,
    pub composite: OnceLock<Result<Composite, String>>,
    /// Set once a census has chosen the entries, if segments were kept with its numbers.
    pub renumbering: OnceLock<Renumbering>,
}

impl Table {
    fn takes_all(&self, training: bool) -> bool {
        self.growth == Growth::Always || training && self.growth == Growth::Training
    }

    fn is_counted(&self, training: bool) -> bool {
        training && matches!(self.growth, Growth::Training | Growth::Counts)
    }

    /// The vocabularies of its parts, if it has any. The census must be over.
    pub fn composite(&self) -> Result<Option<&Composite>> {
        let Some(syntax) = &self.syntax else { return Ok(None) };
        let composite = self.composite.get_or_init(|| Composite::new(syntax, &self.vocabulary));
        composite.as_ref().map(Some).map_err(|cause| Error::Data(format!("{}: {cause}", self.name)))
    }
}

/// For each table, the numbers that its census gave to a segment's entries. Where they are given, the segment has
/// dropped its own table, and the census has done its counting.
pub(crate) type CensusNumbers = Vec<Option<Vec<u32>>>;

/// The tables of a job.
pub(crate) struct Linker {
    pub tables: Vec<Table>,
}

impl Linker {
    /// The bytes that its tables occupy.
    pub fn memory(&self) -> usize {
        self.tables.iter().map(|table| table.vocabulary.memory()).sum()
    }

    /// Lets the vocabularies grow by this many bytes, in equal shares.
    pub fn limit_growth(&mut self, bytes: usize) {
        let vocabularies = self.tables.iter().filter(|table| table.growth != Growth::Always).count();
        for table in &mut self.tables {
            table.memory = table.vocabulary.memory().saturating_add(bytes / vocabularies.max(1));
        }
    }

    /// Finds the ids that the segment's entries have so far. Any thread may do this, in any order.
    pub fn look_up(&self, segment: &Segment, training: bool) -> Vec<IdMap> {
        self.look_up_counted(segment, training, Vec::new())
    }

    /// As `look_up`. A table for which the segment has `numbers` is renumbered, which is quicker.
    pub fn look_up_counted(&self, segment: &Segment, training: bool, numbers: CensusNumbers) -> Vec<IdMap> {
        let mut numbers = numbers.into_iter();
        let look_up = |(table, entries): (&Table, &Entries)| {
            if let Some((numbers, renumbering)) = numbers.next().flatten().zip(table.renumbering.get()) {
                return renumbering.map(numbers);
            }
            let mut map = table.vocabulary.look_up(entries);
            if table.takes_all(training) && !map.missing.is_empty() {
                table.vocabulary.prepare(entries, &mut map);
            }
            map
        };
        self.tables.iter().zip(&segment.tables).map(look_up).collect()
    }

    /// Gives ids to the new entries that a table admits, and marks the rest as unknown. Segments must come in
    /// input order.
    pub fn link(&self, segment: &Segment, maps: &mut [IdMap], training: bool) -> Result<()> {
        for ((table, entries), map) in self.tables.iter().zip(&segment.tables).zip(maps) {
            let vocabulary = &table.vocabulary;
            let has_vector = |key: &[u8]| {
                let word = std::str::from_utf8(key).ok().filter(|_| key.first() != Some(&RESERVED));
                word.zip(table.known.as_ref()).is_some_and(|(word, known)| known.knows(word))
            };
            let words = table.known.as_ref().map(|_| Admit::Words(&has_vector));
            let admit = if table.takes_all(training) { Some(Admit::All) } else { words };
            if let Some(admit) = admit {
                vocabulary.admit(entries, map, admit)?;
                if vocabulary.memory() > table.memory {
                    return Err(too_large(&table.name, vocabulary.len()));
                }
            }
            map.mark_unknown();
            if let Some(composite) = table.composite()? {
                composite.look_up(entries, map);
            }
        }
        Ok(())
    }

    /// Counts the entries of a linked segment, on any thread.
    pub fn count(&self, segment: &Segment, maps: &[IdMap], training: bool) {
        for ((table, entries), map) in self.tables.iter().zip(&segment.tables).zip(maps) {
            if table.is_counted(training) {
                table.vocabulary.count(entries, map);
            }
        }
    }
}
