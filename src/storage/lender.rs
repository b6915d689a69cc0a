//! Streams whose bytes other threads have already put in memory, so that the serial step need not copy them.

use std::io::{self, Chain, Cursor, Read};

use bytes::Bytes;

use super::Stream;

pub(crate) trait Lender: Read + Send {
    /// Takes up to `most` of the next bytes without a copy. It gives none at the end, and none of those that
    /// must be read.
    fn lend(&mut self, most: usize) -> io::Result<Bytes>;
}

impl Lender for Stream<'_> {
    fn lend(&mut self, _: usize) -> io::Result<Bytes> {
        Ok(Bytes::new())
    }
}

impl Lender for Chain<Cursor<Vec<u8>>, Box<dyn Lender + '_>> {
    fn lend(&mut self, most: usize) -> io::Result<Bytes> {
        let (start, rest) = self.get_mut();
        if start.position() < start.get_ref().len() as u64 { Ok(Bytes::new()) } else { rest.lend(most) }
    }
}

/// A stream with nothing to lend.
pub(crate) fn unlent<'a>(stream: impl Read + Send + 'a) -> Box<dyn Lender + 'a> {
    Box::new(Box::new(stream) as Stream<'a>)
}

/// Takes up to `most` bytes from the front.
pub(crate) fn split_front(bytes: &mut Bytes, most: usize) -> Bytes {
    bytes.split_to(most.min(bytes.len()))
}
