//! The bytes of an input: fetched, checksummed, decompressed and decoded.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};

use crate::checksum::{Checksum, PendingHashes};
use crate::chores::Lookahead;
use crate::error::{Error, Result};
pub(super) use crate::storage::Ranges;
use crate::storage::{
    Codec, Decompressed, Extents, Lender, StoredFile, is_web, read_failure, split_front, unlent,
};
use crate::sync::lock;

/// Reads come in multiples of this, so that a request for a few bytes is not a system call of its own.
pub(super) const READ_UNIT: usize = 16 << 10;
const BUFFER_BYTES: usize = 8 * READ_UNIT;

pub(super) type Stream = crate::storage::Stream<'static>;

/// The size and BLAKE3 checksum of an input as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub bytes: u64,
    pub checksum: String,
}

/// The stored bytes, checksummed as they pass. One handle is read through the decoders and one is kept.
#[derive(Clone)]
pub(super) struct Stored(Arc<Mutex<(Supply, Checksum)>>);

enum Supply {
    Stream(Stream),
    /// The checksum has taken in the `unread` rest of the last extent.
    Extents {
        extents: Extents,
        unread: Bytes,
    },
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let (Supply::Stream(stream), checksum) = &mut *lock(&self.0) {
            return stream.read(buffer).inspect(|count| checksum.update(&buffer[..*count]));
        }
        self.lend(buffer.len())?.as_ref().read(buffer)
    }
}

impl Lender for Stored {
    fn lend(&mut self, most: usize) -> io::Result<Bytes> {
        let (Supply::Extents { extents, unread }, checksum) = &mut *lock(&self.0) else {
            return Ok(Bytes::new());
        };
        if unread.is_empty() {
            *unread = extents.next().transpose()?.unwrap_or_default();
            checksum.update_shared(unread.clone());
        }
        Ok(split_front(unread, most))
    }
}

impl Stored {
    pub fn new(stream: Stream) -> Self {
        Self::of(Supply::Stream(stream))
    }

    fn of(supply: Supply) -> Self {
        Self(Arc::new(Mutex::new((supply, Checksum::default()))))
    }

    pub fn position(&self) -> u64 {
        lock(&self.0).1.count()
    }

    pub fn pending_hashes(&self) -> PendingHashes {
        lock(&self.0).1.pending_hashes()
    }

    /// Reads on, at least to this position, for the checksum alone.
    pub fn advance_to(&self, position: u64) -> io::Result<()> {
        match &mut *lock(&self.0) {
            (Supply::Stream(stream), checksum) => {
                checksum.read_from(&mut stream.take(position.saturating_sub(checksum.count())))
            }
            (Supply::Extents { extents, .. }, checksum) => {
                while checksum.count() < position
                    && let Some(extent) = extents.next()
                {
                    checksum.update_shared(extent?);
                }
                Ok(())
            }
        }
    }

    /// Reads whatever is left, so that the checksum is that of the whole input.
    pub fn finish(self) -> io::Result<Fingerprint> {
        self.advance_to(u64::MAX)?;
        let checksum = std::mem::take(&mut lock(&self.0).1);
        Ok(Fingerprint { bytes: checksum.count(), checksum: checksum.finish() })
    }
}

/// An opened input, decompressed.
pub(super) struct UnpackedInput {
    pub stored: Stored,
    pub lookahead: Lookahead,
    pub compression: Option<Codec>,
    /// The first bytes after decompression.
    pub start: Vec<u8>,
    rest: Box<dyn Lender>,
    /// The content at any offset, if that is how it is stored.
    pub ranges: Option<Arc<dyn Ranges>>,
}

impl UnpackedInput {
    pub fn open(path: &str) -> Result<Self> {
        Self::new(path, StoredFile::open(path)?)
    }

    pub fn new(path: &str, StoredFile { stream, ranges, stamp }: StoredFile) -> Result<Self> {
        let lookahead = Lookahead::default();
        let extents =
            ranges.as_ref().zip(stamp).and_then(|(file, stamp)| Extents::of(file, stamp.bytes, &lookahead));
        let stored = Stored::of(match extents {
            Some(extents) => Supply::Extents { extents, unread: Bytes::new() },
            None => Supply::Stream(stream),
        });
        let content = Decompressed::with_lookahead(Box::new(stored.clone()), &lookahead);
        let Decompressed { codec: compression, start, rest } =
            content.map_err(|error| match error.raw_os_error() {
                Some(_) => Error::Io { path: path.into(), error },
                None => Error::input(path, None, explain(&error)),
            })?;
        if is_page_in_place_of_file(path, &start) {
            let message = "the server sent a web page, not this file; give the address that its download or \
                           raw link leads to";
            return Err(Error::input(path, None, message));
        }
        Ok(Self {
            stored,
            lookahead,
            compression,
            start,
            rest,
            ranges: ranges.filter(|_| compression.is_none()),
        })
    }

    /// The content as UTF-8, and the encoding it had. UTF-8 itself is checked later, record by record.
    pub fn into_text(self, encoding: Option<&'static Encoding>) -> (Box<dyn Lender>, &'static Encoding) {
        let (encoding, mark) = Encoding::for_bom(&self.start).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        let mut start = Cursor::new(self.start);
        start.set_position(mark as u64);
        let bytes = start.chain(self.rest);
        if encoding == UTF_8 {
            return (Box::new(bytes), encoding);
        }
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        (unlent(DecodingReader::new(bytes, encoding.new_decoder_without_bom_handling())), encoding)
    }

    /// The content for reading at any offset. A pipe or a compressed file is copied to a temporary file.
    pub fn into_ranges(self) -> io::Result<Arc<dyn Ranges>> {
        if let Some(ranges) = self.ranges {
            return Ok(ranges);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut Cursor::new(self.start).chain(self.rest), &mut copy)?;
        Ok(Arc::new(copy))
    }
}

/// GitHub and the Hub show a file on a page whose address ends in the file's name, and sign-in pages stand in too.
fn is_page_in_place_of_file(path: &str, start: &[u8]) -> bool {
    let opens_with = |mark: &[u8]| {
        start.trim_ascii_start().get(..mark.len()).is_some_and(|found| found.eq_ignore_ascii_case(mark))
    };
    is_web(path)
        && (opens_with(b"<!doctype html") || opens_with(b"<html"))
        && !super::detect::extension(path).is_some_and(|extension| extension.contains("htm"))
}

/// Why a read through the decoders failed.
pub(super) fn explain(error: &io::Error) -> String {
    if MalformedError::wrapped_in(error).is_some() {
        "the bytes are not valid in this encoding; name the right one with --encoding".to_owned()
    } else {
        read_failure(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_extents_has_its_bytes_and_checksum_whoever_reads_them() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (size, depth, wanted) in
            [(2 << 20, 0, 2 << 20), ((3 << 20) + 1, 4, 4 << 20), (2_500_000, 2, 700_000)]
        {
            let bytes: Vec<u8> = (0..size).map(|at: u32| b'a' + (at % 23 + at / 1000 % 3) as u8).collect();
            std::fs::write(&file, &bytes).unwrap();
            let input = UnpackedInput::open(file.path().to_str().unwrap()).unwrap();
            let (stored, lookahead, mut read) = (input.stored.clone(), input.lookahead.clone(), Vec::new());
            lookahead.set_depth(depth);
            let (mut text, mut chores) = (input.into_text(None).0.take(wanted), 0);
            while text.by_ref().take(300_000).read_to_end(&mut read).unwrap() > 0 {
                chores += lookahead.chores().into_iter().step_by(2).map(|chore| chore()).count();
            }
            assert!(read == bytes[..bytes.len().min(wanted as usize)] && (chores > 0) == (depth > 0));
            let whole = Fingerprint { bytes: size.into(), checksum: blake3::hash(&bytes).to_string() };
            assert_eq!(stored.finish().unwrap(), whole);
        }
    }
}
