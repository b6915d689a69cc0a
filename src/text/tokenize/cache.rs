//! Remembers the tokens of chunks already split.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::token::Token;

const KEY_BYTES: usize = 16;
const INLINE_TOKENS: usize = 3;
const FIRST_LINES: usize = 1 << 9;
const MAX_LINES: usize = 1 << 17;
/// Longer chunks seldom come twice.
const MAX_CHUNK_BYTES: usize = 64;

/// A short chunk, filled up with 0xff, which UTF-8 never holds.
#[derive(Copy, Clone, PartialEq, Eq)]
struct Key(u128);

impl Key {
    const EMPTY: Self = Self(u128::MAX);

    #[inline(always)]
    fn of(text: &[u8], chunk: Range<usize>) -> Option<Self> {
        static FILLERS: [u128; KEY_BYTES + 1] = {
            let mut fillers = [0; KEY_BYTES + 1];
            let mut length = 0;
            while length < KEY_BYTES {
                fillers[length] = u128::MAX << (8 * length);
                length += 1;
            }
            fillers
        };
        let filler = FILLERS.get(chunk.end - chunk.start)?;
        let rest = &text[chunk.start..];
        let bytes = rest.first_chunk().map_or_else(|| last_bytes(rest), |&bytes| u128::from_le_bytes(bytes));
        Some(Self(bytes | filler))
    }

    /// A weak hash will do: a collision only costs splitting a chunk again.
    #[inline(always)]
    fn hash(self) -> usize {
        let mixed = self.0 ^ 0x243f_6a88_85a3_08d3_9e37_79b9_7f4a_7c15;
        let product = u128::from(mixed as u64) * (mixed >> 64);
        (((product as u64) ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
    }
}

#[cold]
fn last_bytes(rest: &[u8]) -> u128 {
    let mut bytes = [0; KEY_BYTES];
    bytes[..rest.len()].copy_from_slice(rest);
    u128::from_le_bytes(bytes)
}

#[derive(Copy, Clone)]
pub(super) struct Slot {
    key: Key,
    pub tokens: [Token; INLINE_TOKENS],
    pub count: u32,
}

/// Two slots in one line of the processor's cache, the newer first.
#[derive(Copy, Clone)]
#[repr(align(64))]
struct Line([Slot; 2]);

/// A chunk that does not fit a slot.
struct Entry {
    text: Range<u32>,
    tokens: Range<u32>,
    needs_second_pass: bool,
}

/// Short chunks of few tokens live in slots, where new ones push out old ones; the rest are in a table that
/// grows until the cache is dropped.
pub(super) struct Cache {
    lines: Vec<Line>,
    insertions: usize,
    entries: HashTable<Entry>,
    texts: Vec<u8>,
    tokens: Vec<Token>,
    hasher: RandomState,
}

impl Cache {
    pub fn new() -> Self {
        Self {
            lines: empty_lines(FIRST_LINES),
            insertions: 0,
            entries: HashTable::new(),
            texts: Vec::new(),
            tokens: Vec::new(),
            hasher: RandomState::default(),
        }
    }

    /// The size of the part that has no bound of its own.
    pub fn growing_bytes(&self) -> usize {
        self.entries.allocation_size() + self.texts.len() + size_of_val(&self.tokens[..])
    }

    /// The slot of a chunk, if it has one. Such a chunk never needs the second pass.
    #[inline(always)]
    pub fn slot(&self, text: &[u8], chunk: Range<usize>) -> Option<&Slot> {
        let key = Key::of(text, chunk)?;
        let Line(slots) = &self.lines[key.hash() & (self.lines.len() - 1)];
        let slot = &slots[usize::from(slots[1].key == key)];
        (slot.key == key).then_some(slot)
    }

    /// The tokens of a chunk that has no slot, and whether it needs the second pass.
    pub fn entry(&self, chunk: &[u8]) -> Option<(&[Token], bool)> {
        if chunk.len() > MAX_CHUNK_BYTES {
            return None;
        }
        let same = |entry: &Entry| part(&self.texts, &entry.text) == chunk;
        let entry = self.entries.find(self.hasher.hash_one(chunk), same)?;
        Some((part(&self.tokens, &entry.tokens), entry.needs_second_pass))
    }

    pub fn insert(&mut self, text: &[u8], chunk: Range<usize>, tokens: &[Token], needs_second_pass: bool) {
        match Key::of(text, chunk.clone()) {
            Some(key) if tokens.len() <= INLINE_TOKENS && !needs_second_pass => {
                let inline = std::array::from_fn(|index| tokens.get(index).copied().unwrap_or_default());
                self.insertions += 1;
                if self.insertions > self.lines.len() / 2 && self.lines.len() < MAX_LINES {
                    self.grow();
                }
                self.place(Slot { key, tokens: inline, count: tokens.len() as u32 });
            }
            _ if chunk.len() <= MAX_CHUNK_BYTES => {
                let chunk = &text[chunk];
                let (text, tokens) = (append(&mut self.texts, chunk), append(&mut self.tokens, tokens));
                let rehash = |entry: &Entry| self.hasher.hash_one(part(&self.texts, &entry.text));
                let entry = Entry { text, tokens, needs_second_pass };
                self.entries.insert_unique(self.hasher.hash_one(chunk), entry, rehash);
            }
            _ => {}
        }
    }

    fn place(&mut self, slot: Slot) {
        let index = slot.key.hash() & (self.lines.len() - 1);
        let Line(slots) = &mut self.lines[index];
        *slots = [slot, slots[0]];
    }

    fn grow(&mut self) {
        let larger = empty_lines(self.lines.len() * 4);
        for Line(slots) in std::mem::replace(&mut self.lines, larger) {
            slots.into_iter().filter(|slot| slot.key != Key::EMPTY).for_each(|slot| self.place(slot));
        }
    }
}

fn empty_lines(count: usize) -> Vec<Line> {
    vec![Line([Slot { key: Key::EMPTY, tokens: Default::default(), count: 0 }; 2]); count]
}

fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

fn append<T: Copy>(all: &mut Vec<T>, items: &[T]) -> Range<u32> {
    let start = all.len() as u32;
    all.extend_from_slice(items);
    start..all.len() as u32
}
