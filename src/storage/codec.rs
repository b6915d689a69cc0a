//! Compressed streams, told apart by their first bytes.

use std::fmt;
use std::io::{self, BufReader, Cursor, Read};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Lender, Stream, frames, unlent};
use crate::chores::Lookahead;

const START_BYTES: usize = 16 << 10;
const BUFFER_BYTES: usize = 128 << 10;

/// The compression of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Codec {
    /// The endings of compressed files' names.
    pub const EXTENSIONS: [&str; 7] = ["gz", "gzip", "zst", "zstd", "bz2", "bzip2", "xz"];

    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second form is a skippable frame, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            // `BZh9` alone could be text. The mark of a block or of the end follows it.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Self::Bzip2
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => return None,
        })
    }

    /// Decodes every member or frame, as parallel compressors write several.
    pub(super) fn decoder<'a>(self, compressed: impl Read + Send + 'a) -> io::Result<Stream<'a>> {
        let buffered = |compressed| BufReader::with_capacity(BUFFER_BYTES, compressed);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(compressed))),
            Self::Zstd => Box::new(Self::zstd_decoder(compressed)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(compressed))),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(buffered(compressed))),
        })
    }

    pub(super) fn zstd_decoder<R: Read>(compressed: R) -> io::Result<zstd::Decoder<'static, BufReader<R>>> {
        let mut decoder = zstd::Decoder::with_buffer(BufReader::with_capacity(BUFFER_BYTES, compressed))?;
        // Large corpora are often compressed with `zstd --long=31`.
        decoder.window_log_max(31)?;
        Ok(decoder)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        })
    }
}

/// The content of a stream that may be compressed.
pub(crate) struct Decompressed<'a> {
    pub codec: Option<Codec>,
    /// The first bytes of the content: `START_BYTES`, or all that there are.
    pub start: Vec<u8>,
    pub rest: Box<dyn Lender + 'a>,
}

impl Decompressed<'static> {
    /// Leaves frames for other threads to unpack, where the stream has several.
    pub fn with_lookahead(stream: Box<dyn Lender>, lookahead: &Lookahead) -> io::Result<Self> {
        Self::by(stream, |codec, start, rest| frames::decoder(codec, start, rest, lookahead))
    }
}

impl<'a> Decompressed<'a> {
    pub fn new(stream: Stream<'a>) -> io::Result<Self> {
        Self::by(Box::new(stream), |codec, start, rest| {
            codec.decoder(Cursor::new(start).chain(rest)).map(unlent)
        })
    }

    fn by(
        mut rest: Box<dyn Lender + 'a>,
        decoder: impl FnOnce(Codec, Vec<u8>, Stream<'a>) -> io::Result<Box<dyn Lender + 'a>>,
    ) -> io::Result<Self> {
        let mut start = read_start(&mut rest)?;
        let codec = Codec::of(&start);
        if let Some(codec) = codec {
            rest = decoder(codec, start, rest)?;
            start = read_start(&mut rest)?;
        }
        Ok(Self { codec, start, rest })
    }

    pub fn into_stream(self) -> Stream<'a> {
        Box::new(Cursor::new(self.start).chain(self.rest))
    }
}

fn read_start(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(START_BYTES);
    stream.take(START_BYTES as u64).read_to_end(&mut start)?;
    Ok(start)
}
