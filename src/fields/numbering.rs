//! The two ways in which a row of tokens and its n-grams become numbers.

use std::ops::Range;

use crate::ids::{Entries, Murmur, Piece, Slots, reserved_key};
use crate::text::tokenize::{Lexer, Token};

const TAGS: [&str; 3] = ["<p>", "</s>", "</p>"];

/// The tokens of one row.
pub(super) struct Row<'a> {
    pub lexer: &'a Lexer,
    pub tokens: &'a [Token],
    pub range: Range<usize>,
    /// Where sentences start within the range, if the row is tagged.
    pub breaks: Option<&'a [usize]>,
    pub orders: usize,
}

enum Run<'a> {
    /// An index into `TAGS`.
    Tag(usize),
    Tokens(&'a [Token]),
}

impl Row<'_> {
    #[inline]
    fn each_run(&self, mut visit: impl FnMut(Run<'_>)) {
        let Some(breaks) = self.breaks else { return visit(Run::Tokens(&self.tokens[self.range.clone()])) };
        let mut start = self.range.start;
        visit(Run::Tag(0));
        for (end, tag) in breaks.iter().map(|end| (*end, 1)).chain([(self.range.end, 2)]) {
            visit(Run::Tokens(&self.tokens[start..end]));
            visit(Run::Tag(tag));
            start = end;
        }
    }
}

pub(super) trait Numbering: Send {
    /// `forgotten` says that the lexer has started its symbols afresh.
    fn begin_block(&mut self, forgotten: bool);

    /// Appends the row's tokens, then its 2-grams, and so on.
    fn write(&mut self, row: &Row<'_>, out: &mut Vec<i32>, tables: &mut [Entries]);
}

/// Numbers by the block's table of entries, for a vocabulary to link.
pub(super) struct Tabled {
    table: usize,
    /// The entry of each symbol in this block, or a negative number.
    symbols: Vec<i32>,
    tags: [Option<u32>; 3],
}

impl Tabled {
    pub fn new(table: usize) -> Self {
        Self { table, symbols: Vec::new(), tags: [None; 3] }
    }
}

impl Numbering for Tabled {
    fn begin_block(&mut self, _: bool) {
        self.symbols.clear();
        self.tags = [None; 3];
    }

    fn write(&mut self, row: &Row<'_>, out: &mut Vec<i32>, tables: &mut [Entries]) {
        let entries = &mut tables[self.table];
        self.symbols.resize(row.lexer.symbols(), -1);
        let first = out.len();
        row.each_run(|run| match run {
            Run::Tag(tag) => {
                out.push(*self.tags[tag].get_or_insert_with(|| entries.word(&reserved_key(TAGS[tag]))) as i32);
            }
            Run::Tokens(tokens) => out.extend(tokens.iter().map(|token| {
                let entry = &mut self.symbols[token.symbol()];
                if *entry < 0 {
                    *entry = entries.word(row.lexer.text(*token).as_bytes()) as i32;
                }
                *entry
            })),
        });
        let words = out.len() - first;
        let mut prefixes = first;
        for shorter in 1..row.orders.min(words) {
            let start = out.len();
            entries.extend_grams(out, prefixes, first + shorter, words - shorter);
            prefixes = start;
        }
        entries.count(&out[first..]);
    }
}

/// What hashing needs of one token.
#[derive(Clone, Copy, Default)]
struct Hashed {
    /// The state after its text, which starts an n-gram.
    alone: Murmur,
    /// A space and its text, which continue one.
    spaced: Piece,
    /// Its id, or zero until it is worked out.
    id: i32,
}

/// Numbers by the hashing trick. Nothing is shared between threads or kept between blocks but a cache.
pub(super) struct Hashing {
    slots: Slots,
    symbols: Vec<Hashed>,
    tags: [Hashed; 3],
    states: Vec<Murmur>,
    pieces: Vec<Piece>,
    /// The row's tokens that are too long for a piece, by position.
    long: Vec<(usize, Token)>,
}

impl Hashing {
    pub fn new(slots: Slots) -> Self {
        let tags = TAGS.map(|tag| Hashed::new(tag, slots));
        Self { slots, symbols: Vec::new(), tags, states: Vec::new(), pieces: Vec::new(), long: Vec::new() }
    }
}

impl Hashed {
    #[cold]
    fn new(text: &str, slots: Slots) -> Self {
        let alone = Murmur::of(text.as_bytes());
        Self { alone, spaced: Piece::spaced(text.as_bytes()), id: slots.id(alone) }
    }
}

impl Numbering for Hashing {
    fn begin_block(&mut self, forgotten: bool) {
        if forgotten {
            self.symbols.clear();
        }
    }

    fn write(&mut self, row: &Row<'_>, out: &mut Vec<i32>, _: &mut [Entries]) {
        let Self { slots, symbols, tags, states, pieces, long } = self;
        symbols.resize(row.lexer.symbols(), Hashed::default());
        states.clear();
        pieces.clear();
        long.clear();
        let mut add = |hashed: Hashed, token: Option<Token>| {
            if hashed.spaced.is_full() {
                long.extend(token.map(|token| (pieces.len(), token)));
            }
            out.push(hashed.id);
            states.push(hashed.alone);
            pieces.push(hashed.spaced);
        };
        row.each_run(|run| match run {
            Run::Tag(tag) => add(tags[tag], None),
            Run::Tokens(tokens) => {
                for token in tokens {
                    let hashed = &mut symbols[token.symbol()];
                    if hashed.id == 0 {
                        *hashed = Hashed::new(row.lexer.text(*token), *slots);
                    }
                    add(*hashed, Some(*token));
                }
            }
        });
        for shorter in 1..row.orders.min(pieces.len()) {
            states.pop();
            for (state, piece) in states.iter_mut().zip(&pieces[shorter..]) {
                *state = state.then(*piece);
            }
            for (at, token) in long.iter().filter(|(at, _)| *at >= shorter) {
                let rest = &row.lexer.text(*token).as_bytes()[Piece::CAPACITY - 1..];
                states[at - shorter] = states[at - shorter].then_bytes(rest);
            }
            out.extend(states.iter().map(|state| slots.id(*state)));
        }
    }
}
