//! A large local file in extents: ranges of its bytes, which other threads read before they are needed.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Ranges;
use crate::chores::{Deferred, Lookahead};

const EXTENT_BYTES: u64 = 256 << 10;
/// A smaller file is read in about the time that it takes to hand out its extents.
const LEAST_EXTENTS: u64 = 8;

pub(crate) struct Extents {
    file: Arc<dyn Ranges>,
    /// What no extent covers yet.
    rest: Range<u64>,
    coming: VecDeque<Deferred<io::Result<Bytes>>>,
    lookahead: Lookahead,
}

impl Extents {
    /// None for a file that is better read as a stream.
    pub fn of(file: &Arc<dyn Ranges>, size: u64, lookahead: &Lookahead) -> Option<Self> {
        (file.is_local_file() && size >= LEAST_EXTENTS * EXTENT_BYTES).then(|| Self {
            file: file.clone(),
            rest: 0..size,
            coming: VecDeque::new(),
            lookahead: lookahead.clone(),
        })
    }
}

impl Iterator for Extents {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.coming.len() <= self.lookahead.depth() && !self.rest.is_empty() {
            let (file, start) = (self.file.clone(), self.rest.start);
            self.rest.start = self.rest.end.min(start + EXTENT_BYTES);
            let length = (self.rest.start - start) as usize;
            self.coming.push_back(self.lookahead.defer(move || {
                let mut extent = vec![0; length];
                file.read_at(start, &mut extent).map(|()| extent.into())
            }));
        }
        self.coming.pop_front()?.take()
    }
}
