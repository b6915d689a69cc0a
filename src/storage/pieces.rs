//! A large local file in pieces, which other threads read before they are needed.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Ranges;
use crate::chores::{Deferred, Lookahead};

const PIECE_BYTES: u64 = 256 << 10;
/// A smaller file is read in about the time that it takes to hand out its pieces.
const LEAST_PIECES: u64 = 8;

pub(crate) struct Pieces {
    file: Arc<dyn Ranges>,
    /// What no piece covers yet.
    rest: Range<u64>,
    coming: VecDeque<Deferred<io::Result<Bytes>>>,
    lookahead: Lookahead,
}

impl Pieces {
    /// None for a file that is better read as a stream.
    pub fn of(file: &Arc<dyn Ranges>, size: u64, lookahead: &Lookahead) -> Option<Self> {
        (file.is_local_file() && size >= LEAST_PIECES * PIECE_BYTES).then(|| Self {
            file: file.clone(),
            rest: 0..size,
            coming: VecDeque::new(),
            lookahead: lookahead.clone(),
        })
    }
}

impl Iterator for Pieces {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.coming.len() <= self.lookahead.depth() && !self.rest.is_empty() {
            let (file, start) = (self.file.clone(), self.rest.start);
            self.rest.start = self.rest.end.min(start + PIECE_BYTES);
            let length = (self.rest.start - start) as usize;
            self.coming.push_back(self.lookahead.defer(move || {
                let mut piece = vec![0; length];
                file.read_at(start, &mut piece).map(|()| piece.into())
            }));
        }
        self.coming.pop_front()?.take()
    }
}
