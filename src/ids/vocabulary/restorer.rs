//! Rebuilding a saved vocabulary.

use std::sync::RwLock;

use super::{LookUpTables, Vocabulary};
use crate::ids::Parts;
use crate::ids::counts::{Counter, Counts};
use crate::ids::grams::Successors;
use crate::ids::numberer::Numberer;

/// Takes the entries one by one. Each step gives none if the entry cannot be right.
#[derive(Default)]
pub(crate) struct Restorer {
    numberer: Numberer,
    index: LookUpTables,
    counts: Counter,
    /// The words in each entry.
    orders: Vec<u8>,
}

impl Restorer {
    pub fn word(&mut self, key: &[u8], count: u64) -> Option<()> {
        let number = self.index.words.add(key);
        (number as usize == self.index.word_ids.len()).then_some(())?;
        self.index.word_ids.push(self.orders.len() as u32);
        self.push(Parts::word(number), 1, count)
    }

    pub fn gram(&mut self, parts: Parts, count: u64) -> Option<()> {
        let order = self.orders.get(parts.prefix as usize)?.checked_add(1)?;
        let id = self.orders.len() as u32;
        (self.orders.get(parts.last as usize) == Some(&1) && self.numberer.grams.add(parts, id) == id)
            .then_some(())?;
        self.push(parts, order, count)
    }

    fn push(&mut self, parts: Parts, order: u8, count: u64) -> Option<()> {
        self.numberer.parts.push(parts);
        self.counts.add(self.orders.len() as u32, count);
        self.orders.push(order);
        (self.orders.len() <= i32::MAX as usize).then_some(())
    }

    pub fn finish(mut self) -> Vocabulary {
        (self.index.grams, self.index.size) = (self.numberer.grams.clone(), self.orders.len());
        let (numberer, index) = (RwLock::new(self.numberer), RwLock::new(self.index));
        Vocabulary { numberer, index, counts: Counts::new(self.counts), successors: Successors::default() }
    }
}
