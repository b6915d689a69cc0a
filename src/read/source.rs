//! The bytes of an input: fetched, checksummed, decompressed and decoded.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};

use super::layout::Packing;
use crate::checksum::{Backlog, Checksum};
use crate::error::{AtPath, Error, Result};
use crate::storage::{BlockCache, Location, Object, storage_failure};
use crate::sync::lock;

/// Reads come in multiples of this, so that a request for a few bytes is not a system call of its own.
pub(super) const READ_UNIT: usize = 16 << 10;
const BUFFER_BYTES: usize = 8 * READ_UNIT;

pub(super) type Stream = Box<dyn Read + Send>;

/// The size and BLAKE3 checksum of an input as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub bytes: u64,
    pub checksum: String,
}

/// Reads at any offset, from any thread.
pub(super) trait Ranges: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl Ranges for Mutex<File> {
    fn size(&self) -> io::Result<u64> {
        Ok(lock(self).metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = lock(self);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

impl Ranges for BlockCache {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_at(offset, buffer)
    }
}

/// The only place that knows where inputs live. A pipe has no ranges.
fn fetch(path: &str) -> Result<(Stream, Option<Arc<dyn Ranges>>)> {
    if path == "-" {
        return Ok((Box::new(io::stdin()), None));
    }
    if let Location::Remote(key) = Location::of(path)? {
        let object = Object::open(&key).at(path)?;
        return Ok((Box::new(object.clone().stream()), Some(Arc::new(BlockCache::new(object)))));
    }
    let file = File::open(path).at(path)?;
    if !file.metadata().at(path)?.is_file() {
        return Ok((Box::new(file), None));
    }
    Ok((Box::new(file), Some(Arc::new(Mutex::new(File::open(path).at(path)?)))))
}

/// The stored bytes, checksummed as they pass. One handle is read through the decoders and one is kept.
#[derive(Clone)]
pub(super) struct Stored(Arc<Mutex<(Stream, Checksum)>>);

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stream, checksum) = &mut *lock(&self.0);
        let count = stream.read(buffer)?;
        checksum.update(&buffer[..count]);
        Ok(count)
    }
}

impl Stored {
    pub fn position(&self) -> u64 {
        lock(&self.0).1.count()
    }

    pub fn backlog(&self) -> Backlog {
        lock(&self.0).1.backlog()
    }

    /// Reads whatever is left, so that the checksum is that of the whole input.
    pub fn finish(self) -> io::Result<Fingerprint> {
        let (stream, checksum) = &mut *lock(&self.0);
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, stream), checksum)?;
        Ok(Fingerprint { bytes: checksum.count(), checksum: std::mem::take(checksum).finish() })
    }
}

/// An opened input, decompressed.
pub(super) struct Source {
    pub stored: Stored,
    pub packing: Option<Packing>,
    /// The first bytes after decompression.
    pub start: Vec<u8>,
    rest: Stream,
    /// The content at any offset, if that is how it is stored.
    pub ranges: Option<Arc<dyn Ranges>>,
}

impl Source {
    pub fn open(path: &str) -> Result<Self> {
        let (stream, ranges) = fetch(path)?;
        let stored = Stored(Arc::new(Mutex::new((stream, Checksum::default()))));
        let mut rest: Stream = Box::new(stored.clone());
        let mut start = read_start(&mut rest).at(path)?;
        let packing = match start[..] {
            [0x1f, 0x8b, ..] => Some(Packing::Gzip),
            // The second form is a skippable frame, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Packing::Zstd),
            _ => None,
        };
        if let Some(packing) = packing {
            rest = unpack(Cursor::new(start).chain(rest), packing).at(path)?;
            start = read_start(&mut rest).map_err(|error| Error::input(path, None, explain(&error)))?;
        }
        Ok(Self { stored, packing, start, rest, ranges: ranges.filter(|_| packing.is_none()) })
    }

    /// The content as UTF-8, and the encoding it had. UTF-8 itself is checked later, record by record.
    pub fn into_text(self, encoding: Option<&'static Encoding>) -> (Stream, &'static Encoding) {
        let (encoding, mark) = Encoding::for_bom(&self.start).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        let mut start = Cursor::new(self.start);
        start.set_position(mark as u64);
        let bytes = start.chain(self.rest);
        if encoding == UTF_8 {
            return (Box::new(bytes), encoding);
        }
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        (Box::new(DecodingReader::new(bytes, encoding.new_decoder_without_bom_handling())), encoding)
    }

    /// The content for reading at any offset. A pipe or a compressed file is copied to a temporary file.
    pub fn into_ranges(self) -> io::Result<Arc<dyn Ranges>> {
        if let Some(ranges) = self.ranges {
            return Ok(ranges);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut Cursor::new(self.start).chain(self.rest), &mut copy)?;
        Ok(Arc::new(Mutex::new(copy)))
    }
}

fn read_start(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(READ_UNIT);
    stream.take(READ_UNIT as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn unpack(packed: impl Read + Send + 'static, packing: Packing) -> io::Result<Stream> {
    let packed = BufReader::with_capacity(BUFFER_BYTES, packed);
    Ok(match packing {
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Packing::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            // Large corpora are often packed with `zstd --long=31`.
            decoder.window_log_max(31)?;
            Box::new(decoder)
        }
    })
}

/// Why a read through the decoders failed.
pub(super) fn explain(error: &io::Error) -> String {
    if MalformedError::wrapped_in(error).is_some() {
        "the bytes are not valid in this encoding; name the right one with --encoding".to_owned()
    } else if error.raw_os_error().is_some() || storage_failure(&error.to_string()).is_some() {
        error.to_string()
    } else {
        format!("the file is cut short or damaged: {error}")
    }
}
