//! A buffer over a text stream that can be looked into, and cut at record boundaries.

use std::io::{Cursor, ErrorKind, Read};

use super::lines;
use super::source::{READ_UNIT, Stream, explain};

const MAX_READ: usize = 4 << 20;
/// The buffer grows by this much at a time, so that the bytes just zeroed are still in a core's cache when it is filled.
const READ_STEP: usize = 128 << 10;

/// A failed read. Its `line` counts from 0 at the bytes not yet taken.
pub(super) struct ReadFailure {
    pub line: u64,
    pub message: String,
}

/// The error of a stream that rewrites a file and finds it wrongly made. Its text is the whole message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Malformed(pub String);

/// The size of the next block, and whether the stream ends with it.
pub(super) struct BlockEnd {
    pub bytes: usize,
    pub last: bool,
}

pub(super) struct Cutter {
    stream: Stream,
    buffer: Vec<u8>,
    /// Where the bytes not yet taken start.
    start: usize,
    /// The bytes read so far.
    total: usize,
    ended: bool,
    pub max_record_bytes: usize,
}

impl Cutter {
    pub fn new(stream: Stream, max_record_bytes: usize) -> Self {
        Self { stream, buffer: Vec::new(), start: 0, total: 0, ended: false, max_record_bytes }
    }

    /// The bytes that were read and not yet taken.
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// The next `bytes` bytes or fewer, and whether the stream ends with them.
    pub fn peek(&mut self, bytes: usize) -> Result<(&[u8], bool), ReadFailure> {
        while !self.ended && self.pending().len() <= bytes {
            // Reads grow with the stream, so that a large request costs a small file nothing.
            let missing = (bytes - self.pending().len()).min(self.total).min(MAX_READ) + 1;
            self.read(missing.next_multiple_of(READ_UNIT))?;
        }
        let pending = self.pending();
        Ok((&pending[..bytes.min(pending.len())], pending.len() <= bytes))
    }

    fn read(&mut self, bytes: usize) -> Result<(), ReadFailure> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let mut filled = self.buffer.len();
        let (end, mut failure) = (filled + bytes, None);
        self.buffer.reserve(bytes);
        while filled < end && !self.ended && failure.is_none() {
            self.buffer.resize(end.min(filled + READ_STEP), 0);
            match self.stream.read(&mut self.buffer[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => (filled, self.total) = (filled + count, self.total.saturating_add(count)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.get_ref().is_some_and(|cause| cause.is::<Malformed>()) => {
                    failure = Some(error.to_string());
                }
                Err(error) => failure = Some(explain(&error)),
            }
        }
        self.buffer.truncate(filled);
        failure.map_or(Ok(()), |message| Err(ReadFailure { line: lines::count(&self.buffer), message }))
    }

    /// Finds whole records of about `target` bytes, `offset` bytes into the pending ones.
    ///
    /// A record past the limit is cut anywhere beyond it; its parser refuses it and names the line.
    pub fn cut(
        &mut self,
        offset: usize,
        target: usize,
        last_boundary: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<BlockEnd, ReadFailure> {
        let longest = self.max_record_bytes.saturating_add("\r\n".len());
        let mut window = target.max(1);
        loop {
            let (bytes, last) = self.peek(offset.saturating_add(window))?;
            let bytes = &bytes[offset..];
            let end = if last { Some(bytes.len()) } else { last_boundary(bytes) };
            if end.is_some() || window >= longest {
                return Ok(BlockEnd { bytes: end.unwrap_or(window), last });
            }
            window = window.saturating_mul(2).min(longest);
        }
    }

    /// Puts `rewrite` between the stream and the bytes not yet taken.
    pub fn rewrite(&mut self, rewrite: impl FnOnce(Stream) -> Stream) {
        let rest = std::mem::replace(&mut self.stream, Box::new(std::io::empty()));
        *self = Self::new(
            rewrite(Box::new(Cursor::new(self.pending().to_vec()).chain(rest))),
            self.max_record_bytes,
        );
    }

    pub fn skip(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Takes the next `bytes` pending bytes, copying either them or what follows, whichever is less.
    pub fn take(&mut self, bytes: usize) -> Vec<u8> {
        if self.start > 0 || bytes < self.buffer.len() / 2 {
            let taken = self.pending()[..bytes].to_vec();
            self.skip(bytes);
            return taken;
        }
        let mut rest = Vec::with_capacity(if self.ended { 0 } else { self.buffer.len() + READ_UNIT });
        rest.extend_from_slice(&self.buffer[bytes..]);
        self.buffer.truncate(bytes);
        std::mem::replace(&mut self.buffer, rest)
    }
}
