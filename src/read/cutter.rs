//! A buffer over a text stream that can be looked into, and cut at record boundaries.

use std::io::{self, Cursor, ErrorKind, Read};

use bytes::Bytes;

use super::lines;
use super::source::{READ_UNIT, Stream, explain};
use crate::storage::{Lender, unlent};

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
    stream: Box<dyn Lender>,
    buffer: Vec<u8>,
    /// Where the bytes not yet taken start.
    start: usize,
    /// The bytes read so far.
    total: usize,
    ended: bool,
    pub max_record_bytes: usize,
}

impl Cutter {
    pub fn new(stream: Box<dyn Lender>, max_record_bytes: usize) -> Self {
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

    fn drop_taken(&mut self) {
        self.buffer.drain(..std::mem::take(&mut self.start));
    }

    fn read(&mut self, bytes: usize) -> Result<(), ReadFailure> {
        self.drop_taken();
        let mut filled = self.buffer.len();
        let (end, mut failure) = (filled + bytes, None);
        self.buffer.reserve(bytes);
        while filled < end && !self.ended && failure.is_none() {
            self.buffer.resize(end.min(filled + READ_STEP), 0);
            match self.stream.read(&mut self.buffer[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => (filled, self.total) = (filled + count, self.total.saturating_add(count)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => failure = Some(error),
            }
        }
        self.buffer.truncate(filled);
        failure.map_or(Ok(()), |error| Err(self.failed(&error)))
    }

    fn failed(&self, error: &io::Error) -> ReadFailure {
        let is_explained = error.get_ref().is_some_and(|cause| cause.is::<Malformed>());
        let message = if is_explained { error.to_string() } else { explain(error) };
        ReadFailure { line: lines::count(self.pending()), message }
    }

    /// Takes what `cut` and `take` would, in the buffers that the stream lends. None if it lends too little, or if
    /// the last buffer does not show where the records end. What was lent is then pending.
    pub fn take_lent(
        &mut self,
        target: usize,
        last_boundary_in_tail: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<Vec<Bytes>>, ReadFailure> {
        // One more byte shows that the stream does not end with the block.
        let mut lacking = target.saturating_add(1).saturating_sub(self.pending().len());
        let (mut runs, mut failure) = (Vec::new(), None);
        while lacking > 0 {
            let run = self.stream.lend(lacking).map_err(|error| failure = Some(error)).unwrap_or_default();
            if run.is_empty() {
                break;
            }
            (lacking, self.total) = (lacking - run.len(), self.total.saturating_add(run.len()));
            runs.push(run);
        }
        if let Some(tail) = runs.last_mut().filter(|_| lacking == 0)
            && let Some(end) = last_boundary_in_tail(&tail[..tail.len() - 1])
        {
            self.drop_taken();
            let head = std::mem::replace(&mut self.buffer, tail.split_off(end).to_vec());
            runs.insert(0, head.into());
            return Ok(Some(runs));
        }
        for run in runs {
            self.drop_taken();
            self.buffer.extend_from_slice(&run);
        }
        failure.map_or(Ok(None), |error| Err(self.failed(&error)))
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
        let rest = std::mem::replace(&mut self.stream, unlent(io::empty()));
        *self = Self::new(
            unlent(rewrite(Box::new(Cursor::new(self.pending().to_vec()).chain(rest)))),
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::read::table::Dialect;
    use crate::storage::split_front;

    /// Lends runs of these lengths in turn. A length of 0 stands for bytes that must be read.
    struct Runs(Bytes, std::iter::Cycle<std::vec::IntoIter<usize>>);

    impl Read for Runs {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            split_front(&mut self.0, buffer.len()).as_ref().read(buffer)
        }
    }

    impl Lender for Runs {
        fn lend(&mut self, most: usize) -> io::Result<Bytes> {
            Ok(split_front(&mut self.0, most.min(self.1.next().unwrap())))
        }
    }

    /// Each block, and whether it is the last.
    fn blocks(stream: Box<dyn Lender>, dialect: &Dialect, target: usize) -> Vec<(Vec<u8>, bool)> {
        let (mut cutter, mut blocks) = (Cutter::new(stream, 1000), Vec::<(_, bool)>::new());
        while !blocks.last().is_some_and(|(_, last)| *last) {
            let lent = cutter.take_lent(target, |tail| dialect.last_boundary_in_tail(tail)).ok().unwrap();
            blocks.push(lent.map(|runs| (runs.concat(), false)).unwrap_or_else(|| {
                let end = cutter.cut(0, target, |bytes| dialect.last_boundary(bytes)).ok().unwrap();
                (cutter.take(end.bytes), end.last)
            }));
            assert!(cutter.buffer.len() <= 2 * READ_UNIT);
        }
        blocks
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        /// Duplicates are marked block by block, so the cuts must not depend on what was read in time.
        #[test]
        fn blocks_are_the_same_whatever_is_lent(
            text in "([ab]{0,3},(\"[a,\n]{0,3}(\"\")?b\"|b\"?)(\n|\r\n)|[a,\"\r\n]){0,60}",
            copies in prop_oneof![9 => Just(1), 1 => Just(200)],
            lengths in prop::collection::vec(prop_oneof![1 => Just(0), 20 => 1..60usize], 1..9),
            target in 1..90usize,
            has_quotes: bool,
        ) {
            let mut dialect = Dialect::new(",");
            dialect.quote = dialect.quote.filter(|_| has_quotes);
            let text = Bytes::from(text.repeat(copies));
            let lender = Runs(text.clone(), lengths.into_iter().cycle());
            let read = blocks(unlent(Cursor::new(text)), &dialect, target);
            prop_assert_eq!(blocks(Box::new(lender), &dialect, target), read);
        }
    }
}
