//! The two ways in which a row of tokens and its n-grams become numbers.
//!
//! Both read tables that outgrow a core's cache, so each works in short loops without branches, whose
//! misses overlap, and leaves the rare cases to a loop of their own.

use std::ops::Range;

use crate::fast::positions;
use crate::ids::{Entries, HashedRow, HashedToken, Slots, reserved_key};
use crate::text::tokenize::{Lexer, Token};

const TAGS: [&str; 3] = ["<p>", "</s>", "</p>"];

/// A row before it has ids: each item is the index of a tag, or a lexer's symbol counted after the tags.
#[derive(Default)]
pub(super) struct Sequence(Vec<u32>);

impl Sequence {
    /// `breaks` says where sentences start within the range, if the row is tagged.
    pub fn fill(&mut self, tokens: &[Token], range: Range<usize>, breaks: Option<&[usize]>) {
        let items =
            |range: Range<usize>| tokens[range].iter().map(|token| (token.symbol() + TAGS.len()) as u32);
        self.0.clear();
        let Some(breaks) = breaks else { return self.0.extend(items(range)) };
        let mut start = range.start;
        self.0.push(0);
        for (end, tag) in breaks.iter().map(|end| (*end, 1)).chain([(range.end, 2)]) {
            self.0.extend(items(start..end));
            self.0.push(tag);
            start = end;
        }
    }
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
        row: &Sequence,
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
        row: &Sequence,
        lexer: &Lexer,
        orders: usize,
        out: &mut Vec<i32>,
        tables: &mut [Entries],
    ) {
        let (table, first, words) = (&mut tables[self.table], out.len(), row.0.len());
        self.words(&row.0, lexer, out, table);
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
    slots: Slots,
    items: Vec<HashedToken>,
    row: HashedRow,
}

impl Hashing {
    pub fn new(slots: Slots) -> Self {
        Self { slots, items: Vec::new(), row: HashedRow::default() }
    }
}

impl Numbering for Hashing {
    fn begin_block(&mut self, forgotten: bool) {
        if forgotten {
            self.items.clear();
        }
    }

    fn write(&mut self, row: &Sequence, lexer: &Lexer, orders: usize, out: &mut Vec<i32>, _: &mut [Entries]) {
        let unseen = self.items.len()..TAGS.len() + lexer.symbols();
        self.items.extend(unseen.map(|item| HashedToken::new(text_of(item, lexer).as_bytes())));
        self.row.fill(&self.items, &row.0);
        self.row.write_ids(orders, self.slots, |at| text_of(row.0[at] as usize, lexer).as_bytes(), out);
    }
}
