//! The two ways in which a row of tokens and its n-grams become numbers.
//!
//! Both read tables that outgrow a core's cache, so each works in short loops without branches, whose
//! misses overlap, and leaves the rare cases to a loop of their own.

use std::ops::Range;

use crate::batch::Ragged;
use crate::hot_loop::positions;
use crate::ids::{Entries, HashRange, HashedRow, HashedToken, reserved_key};
use crate::text::tokenize::{Lexer, Token};

const TAGS: [&str; 3] = ["<p>", "</s>", "</p>"];

/// Rows that wait for their ids: each item is the index of a tag, or a lexer's symbol counted after the tags.
///
/// A block's rows are numbered together, so that the lexer's tables and those of numbering do not push
/// each other out of the processor's cache.
#[derive(Default)]
pub(super) struct Sequences(Ragged<u32>);

impl Sequences {
    /// `breaks` says where sentences start within the range, if the row is tagged.
    pub fn push(&mut self, tokens: &[Token], range: Range<usize>, breaks: Option<&[usize]>) {
        let items =
            |range: Range<usize>| tokens[range].iter().map(|token| (token.symbol() + TAGS.len()) as u32);
        let (values, mut start) = (&mut self.0.values, range.start);
        if let Some(breaks) = breaks {
            values.push(0);
            for (end, tag) in breaks.iter().map(|end| (*end, 1)).chain([(range.end, 2)]) {
                values.extend(items(start..end));
                values.push(tag);
                start = end;
            }
        } else {
            values.extend(items(range));
        }
        self.0.end_row();
    }

    /// Hands over each row with its index, and forgets them all.
    pub fn drain(&mut self, mut take: impl FnMut(usize, &[u32])) {
        self.0.rows().enumerate().for_each(|(at, row)| take(at, row));
        self.0.clear();
    }
}

/// The lexer's symbol for an item that is no tag.
#[inline]
pub(super) fn symbol_of(item: u32) -> usize {
    item as usize - TAGS.len()
}

#[inline]
fn text_of(item: usize, lexer: &Lexer) -> &str {
    TAGS.get(item).copied().unwrap_or_else(|| lexer.symbol_text(item - TAGS.len()))
}

pub(super) trait Numbering: Send {
    /// `forgotten` says that the lexer has forgotten symbols, whose numbers it will use again.
    fn begin_block(&mut self, forgotten: bool);

    /// Appends the row's tokens, then its 2-grams, and so on up to `orders`.
    fn write(
        &mut self,
        row: &[u32],
        lexer: &Lexer,
        orders: usize,
        out: &mut Vec<i32>,
        tables: &mut [Entries],
    );
}

/// Numbers by the block's table of entries, for a vocabulary to link.
pub(super) struct Tabled {
    table: usize,
    /// Whether other fields write to the table too.
    shared: bool,
    /// The entry of each item in this block, or a negative number.
    entries: Vec<i32>,
    /// Positions in the row that had no entry.
    new: Vec<u32>,
}

impl Tabled {
    pub fn new(table: usize, shared: bool) -> Self {
        Self { table, shared, entries: Vec::new(), new: Vec::new() }
    }

    fn words(&mut self, row: &[u32], lexer: &Lexer, out: &mut Vec<i32>, table: &mut Entries) {
        self.entries.resize(TAGS.len() + lexer.symbols(), -1);
        let first = out.len();
        out.extend(row.iter().map(|item| self.entries[*item as usize]));
        let out = &mut out[first..];
        positions(out.iter().map(|entry| *entry < 0), &mut self.new);
        lexer.prefetch(
            self.new
                .iter()
                .map(|at| (row[*at as usize] as usize).saturating_sub(TAGS.len()))
                .filter(|symbol| *symbol < lexer.symbols()),
        );
        for at in self.new.iter().map(|at| *at as usize) {
            let item = row[at] as usize;
            if self.entries[item] < 0 {
                let entry = match item.checked_sub(TAGS.len()) {
                    None => table.word(&reserved_key(TAGS[item])),
                    Some(symbol) if self.shared => table.word(lexer.symbol_text(symbol).as_bytes()),
                    Some(symbol) => table.new_word(|out| lexer.spell(symbol, out)),
                };
                self.entries[item] = entry as i32;
            }
            out[at] = self.entries[item];
        }
    }
}

impl Numbering for Tabled {
    fn begin_block(&mut self, _: bool) {
        self.entries.clear();
    }

    fn write(
        &mut self,
        row: &[u32],
        lexer: &Lexer,
        orders: usize,
        out: &mut Vec<i32>,
        tables: &mut [Entries],
    ) {
        let (table, first, words) = (&mut tables[self.table], out.len(), row.len());
        self.words(row, lexer, out, table);
        let mut prefixes = first;
        for shorter in 1..orders.min(words) {
            let start = out.len();
            table.extend_grams(out, prefixes, first + shorter, words - shorter);
            prefixes = start;
        }
        table.count(&out[first..]);
    }
}

/// Numbers by the hashing trick. Nothing is shared between threads, or kept between blocks but a cache.
pub(super) struct Hashing {
    slots: HashRange,
    items: Vec<HashedToken>,
    row: HashedRow,
}

impl Hashing {
    pub fn new(slots: HashRange) -> Self {
        Self { slots, items: Vec::new(), row: HashedRow::default() }
    }
}

impl Numbering for Hashing {
    fn begin_block(&mut self, forgotten: bool) {
        if forgotten {
            self.items.clear();
        }
    }

    fn write(&mut self, row: &[u32], lexer: &Lexer, orders: usize, out: &mut Vec<i32>, _: &mut [Entries]) {
        self.items.reserve_exact((TAGS.len() + lexer.room()).saturating_sub(self.items.len()));
        let unseen = self.items.len()..TAGS.len() + lexer.symbols();
        self.items.extend(unseen.map(|item| HashedToken::new(text_of(item, lexer).as_bytes())));
        self.row.fill(&self.items, row);
        self.row.write_ids(orders, self.slots, |at| text_of(row[at] as usize, lexer).as_bytes(), out);
    }
}
