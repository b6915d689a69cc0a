//! Remembers the ids of chunks and words. Each thread has its own cache, of bounded size.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;

pub(super) const KEY_BYTES: usize = 16;
/// A key holds a text of up to this many bytes, then its unit.
const SHORT_BYTES: usize = KEY_BYTES - 1;
/// Longer texts seldom come twice.
const MAX_TEXT_BYTES: usize = 96;
/// The ids that fit in a slot. The place after them holds their count.
pub(super) const INLINE_IDS: usize = 3;
const FIRST_LINES: usize = 1 << 8;

/// What a text is to the tokenizer. The same text may have other ids as a word than as a chunk.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Chunk = 0xff,
    Word = 0xfe,
}

/// A short text, filled up with 0xff, which UTF-8 never holds, and then its unit. A long text has its hash and
/// length in place of its bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct WordKey(u128);

impl WordKey {
    const EMPTY: Self = Self(0);
    const LONG: u128 = 1 << 120;

    /// The key of the first `length` of these bytes. If they are too many, it is a key that no slot has.
    #[inline(always)]
    pub fn short(bytes: &[u8; KEY_BYTES], length: usize, unit: Unit) -> Self {
        static FILLING: [u128; KEY_BYTES + 1] = {
            let mut filling = [u128::MAX; _];
            let mut length = 1;
            while length <= SHORT_BYTES {
                filling[length] <<= 8 * length;
                length += 1;
            }
            filling
        };
        let filled = u128::from_le_bytes(*bytes) | FILLING[length.min(KEY_BYTES)];
        Self(filled ^ u128::from(!(unit as u8)) << 120)
    }

    /// A weak hash will do: a collision only costs encoding a text again.
    #[inline(always)]
    pub fn hash(self) -> u32 {
        let (low, high) = (self.0 as u64, (self.0 >> 64) as u64);
        let product = u128::from(low ^ 0x9e37_79b9_7f4a_7c15) * u128::from(high ^ 0x243f_6a88_85a3_08d3);
        ((product as u64 ^ (product >> 64) as u64) >> 32) as u32
    }
}

#[derive(Clone, Copy)]
struct CachedWord {
    key: WordKey,
    /// Up to `INLINE_IDS` ids and their count. Or else the start and count of its `spilled_ids`, the start of its
    /// text in `spilled_texts`, and `INLINE_IDS + 1`.
    value: [i32; INLINE_IDS + 1],
}

/// Two slots in one line of the processor's cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct WordLine([CachedWord; 2]);

const EMPTY_LINE: WordLine = WordLine([CachedWord { key: WordKey::EMPTY, value: [0; INLINE_IDS + 1] }; 2]);

pub(super) struct WordCache {
    lines: Vec<WordLine>,
    max_lines: usize,
    insertions: usize,
    /// The ids that do not fit their slots.
    spilled_ids: Vec<i32>,
    /// The texts that do not fit their keys.
    spilled_texts: Vec<u8>,
    hasher: RandomState,
}

impl WordCache {
    /// It grows to `max_lines` lines of 64 bytes, a power of two, and spills as much again at most.
    pub fn new(max_lines: usize) -> Self {
        Self {
            lines: vec![EMPTY_LINE; FIRST_LINES.min(max_lines)],
            max_lines,
            insertions: 0,
            spilled_ids: Vec::new(),
            spilled_texts: Vec::new(),
            hasher: RandomState::default(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch_index(&self.lines, hash as usize & (self.lines.len() - 1));
    }

    #[inline(always)]
    fn slot(&self, key: WordKey, hash: u32) -> Option<&CachedWord> {
        let WordLine([first, second]) = &self.lines[hash as usize & (self.lines.len() - 1)];
        let slot = select_unpredictable(second.key == key, second, first);
        (slot.key == key).then_some(slot)
    }

    /// The ids of a short text and then their count, if its slot holds them all.
    #[inline(always)]
    pub fn inline_ids(&self, key: WordKey, hash: u32) -> Option<&[i32; INLINE_IDS + 1]> {
        self.slot(key, hash).map(|slot| &slot.value).filter(|value| value[INLINE_IDS] as usize <= INLINE_IDS)
    }

    /// Appends the ids of `text`. If they are not known, `encode` appends them and they are remembered.
    #[inline]
    pub fn append_ids(
        &mut self,
        text: &str,
        unit: Unit,
        out: &mut Vec<i32>,
        encode: impl FnOnce(&mut Self, &mut Vec<i32>) -> Option<()>,
    ) -> Option<()> {
        let text = text.as_bytes();
        if text.len() > MAX_TEXT_BYTES {
            return encode(self, out);
        }
        let key = self.key(text, unit);
        if let Some(ids) = self.find(key, text) {
            out.extend_from_slice(ids);
            return Some(());
        }
        let first = out.len();
        encode(self, out)?;
        self.insert(key, text, &out[first..]);
        Some(())
    }

    /// Whether the ids of `text` are not known, and would be remembered.
    #[inline]
    pub fn wants(&self, text: &str, unit: Unit) -> bool {
        let text = text.as_bytes();
        text.len() <= MAX_TEXT_BYTES && self.find(self.key(text, unit), text).is_none()
    }

    pub fn remember(&mut self, text: &str, unit: Unit, ids: &[i32]) {
        if self.wants(text, unit) {
            self.insert(self.key(text.as_bytes(), unit), text.as_bytes(), ids);
        }
    }

    #[inline]
    fn find(&self, key: WordKey, text: &[u8]) -> Option<&[i32]> {
        self.slot(key, key.hash()).and_then(|slot| self.ids(slot, text))
    }

    #[inline]
    fn key(&self, text: &[u8], unit: Unit) -> WordKey {
        if text.len() > SHORT_BYTES {
            let length_and_unit = (text.len() as u128) << 64 | (unit as u128) << 112;
            return WordKey(u128::from(self.hasher.hash_one(text)) | length_and_unit | WordKey::LONG);
        }
        // Two overlapping reads. A copy into an array would stall the processor when the array is read.
        let ends = |first: u64, last: u64, width: usize| {
            u128::from(first) | u128::from(last) << (8 * (text.len() - width))
        };
        let bytes = if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
            ends(u64::from_le_bytes(*first), u64::from_le_bytes(*last), 8)
        } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
            ends(u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into(), 4)
        } else {
            text.iter().rev().fold(0, |bytes, byte| bytes << 8 | u128::from(*byte))
        };
        WordKey::short(&bytes.to_le_bytes(), text.len(), unit)
    }

    /// `None` if the slot is that of another long text with the same hash.
    #[inline]
    fn ids<'a>(&'a self, slot: &'a CachedWord, text: &[u8]) -> Option<&'a [i32]> {
        let [start, count, text_start, inline] = slot.value.map(|number| number as usize);
        if inline <= INLINE_IDS {
            return Some(&slot.value[..inline]);
        }
        let is_same = text.len() <= SHORT_BYTES || self.spilled_texts[text_start..].starts_with(text);
        is_same.then(|| &self.spilled_ids[start..start + count])
    }

    fn insert(&mut self, key: WordKey, text: &[u8], ids: &[i32]) {
        if size_of_val(&self.spilled_ids[..]) + self.spilled_texts.len()
            > self.max_lines * size_of::<WordLine>()
        {
            self.forget_spilled();
        }
        self.insertions += 1;
        if self.insertions > self.lines.len() / 2 && self.lines.len() < self.max_lines {
            self.grow();
        }
        let value = if text.len() <= SHORT_BYTES && ids.len() <= INLINE_IDS {
            let id = |index| ids.get(index).copied().unwrap_or_default();
            [id(0), id(1), id(2), ids.len() as i32]
        } else {
            let spill = [self.spilled_ids.len(), ids.len(), self.spilled_texts.len(), INLINE_IDS + 1];
            self.spilled_ids.extend_from_slice(ids);
            if text.len() > SHORT_BYTES {
                self.spilled_texts.extend_from_slice(text);
            }
            spill.map(|number| number as i32)
        };
        self.place(CachedWord { key, value });
    }

    /// The new slot pushes out the older of the two in its line.
    fn place(&mut self, slot: CachedWord) {
        let index = slot.key.hash() as usize & (self.lines.len() - 1);
        let WordLine(slots) = &mut self.lines[index];
        *slots = [slot, slots[0]];
    }

    fn grow(&mut self) {
        let larger = vec![EMPTY_LINE; (self.lines.len() * 8).min(self.max_lines)];
        for WordLine([newer, older]) in std::mem::replace(&mut self.lines, larger) {
            [older, newer]
                .into_iter()
                .filter(|slot| slot.key != WordKey::EMPTY)
                .for_each(|slot| self.place(slot));
        }
    }

    fn forget_spilled(&mut self) {
        let slots = self.lines.iter_mut().flat_map(|WordLine(slots)| slots);
        slots
            .filter(|slot| slot.value[INLINE_IDS] as usize > INLINE_IDS)
            .for_each(|slot| slot.key = WordKey::EMPTY);
        self.spilled_ids.clear();
        self.spilled_texts.clear();
    }
}
