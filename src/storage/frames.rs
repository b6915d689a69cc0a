//! Compressed streams whose frames can be told apart without unpacking them, so that several threads can unpack
//! one file: those of `bgzip`, and zstd files of several frames, as `pzstd` writes.

use std::collections::VecDeque;
use std::io::{self, BufReader, Cursor, Read};

use bytes::Bytes;

use super::{Codec, Lender, Stream, split_front, unlent};
use crate::chores::{Deferred, Lookahead};

type Compressed = BufReader<Stream<'static>>;

/// Frames are unpacked together, as a bundle, until they have this many compressed bytes.
const BUNDLE_BYTES: usize = 256 << 10;
/// From a longer frame on, the rest of the stream is unpacked in order.
const LONGEST_FRAME: usize = 8 << 20;
/// What a bundle holds beyond this is unpacked only as it is read.
const MOST_UNPACKED: u64 = 16 << 20;

/// The content of a stream that starts with `start`.
pub(super) fn decoder(
    codec: Codec,
    start: Vec<u8>,
    rest: Stream<'static>,
    lookahead: &Lookahead,
) -> io::Result<Box<dyn Lender>> {
    let is_bgzip = codec == Codec::Gzip && bgzip_length(&start).is_some();
    let compressed: Stream = Box::new(Cursor::new(start).chain(rest));
    match codec {
        Codec::Gzip if is_bgzip => Ok(Box::new(Frames::new(codec, compressed, lookahead))),
        Codec::Zstd => {
            let first = Codec::zstd_decoder(compressed)?.single_frame();
            Ok(Box::new(ZstdFrames { first: Some(first), later: None, lookahead: lookahead.clone() }))
        }
        _ => codec.decoder(compressed).map(unlent),
    }
}

/// The size that a gzip member states in its header, if bgzip wrote it.
fn bgzip_length(member: &[u8]) -> Option<usize> {
    let [0x1f, 0x8b, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high, ..] = *member else {
        return None;
    };
    Some(usize::from(u16::from_le_bytes([low, high])) + 1)
}

/// Most zstd files are one long frame, so the search for frames starts only after the first has ended.
struct ZstdFrames {
    first: Option<zstd::Decoder<'static, Compressed>>,
    later: Option<Frames>,
    lookahead: Lookahead,
}

impl Read for ZstdFrames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.first.as_mut().map_or(Ok(0), |first| first.read(buffer))?;
        if count > 0 || buffer.is_empty() {
            return Ok(count);
        }
        if let Some(first) = self.first.take() {
            self.later = Some(Frames::new(Codec::Zstd, Box::new(first.finish()), &self.lookahead));
        }
        self.later.as_mut().map_or(Ok(0), |later| later.read(buffer))
    }
}

impl Lender for ZstdFrames {
    fn lend(&mut self, most: usize) -> io::Result<Bytes> {
        self.later.as_mut().map_or(Ok(Bytes::new()), |later| later.lend(most))
    }
}

/// Frames that one thread unpacks.
#[derive(Default)]
struct Bundle {
    /// The start of their content.
    start: Bytes,
    /// The decoder of the rest, or its error. None if there is no more.
    rest: Option<io::Result<Stream<'static>>>,
}

impl Bundle {
    fn unpack(codec: Codec, frames: impl Read + Send + 'static, most: u64) -> Self {
        let mut start = Vec::with_capacity(most.min(4 * BUNDLE_BYTES as u64) as usize);
        let rest = codec.decoder(frames).and_then(|mut decoder| {
            let count = decoder.by_ref().take(most).read_to_end(&mut start)?;
            Ok((count as u64 == most).then_some(decoder))
        });
        Self { start: start.into(), rest: rest.transpose() }
    }

    fn has_ended(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }
}

impl Read for Bundle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (split_front(&mut self.start, buffer.len()).as_ref().read(buffer)?, &mut self.rest) {
            (0, Some(Ok(rest))) => rest.read(buffer),
            (0, Some(Err(damage))) => Err(io::Error::new(damage.kind(), damage.to_string())),
            (count, _) => Ok(count),
        }
    }
}

struct Frames {
    codec: Codec,
    lookahead: Lookahead,
    /// None once all of it is in bundles.
    compressed: Option<Stream<'static>>,
    /// What has been read of it and is in no bundle. It starts at a frame.
    unsplit: Vec<u8>,
    /// Whether the stream may end after the frames that are in bundles. That of bgzip ends in an empty one.
    may_end: bool,
    bundles: VecDeque<Deferred<Bundle>>,
    current: Bundle,
}

impl Frames {
    fn new(codec: Codec, compressed: Stream<'static>, lookahead: &Lookahead) -> Self {
        let (lookahead, compressed) = (lookahead.clone(), Some(compressed));
        let (unsplit, bundles, current) = Default::default();
        Self { codec, lookahead, compressed, unsplit, may_end: true, bundles, current }
    }

    /// The bytes of the whole frames that make the next bundle, as far as they have been read.
    fn whole_frames(&self) -> usize {
        let length = |rest: &[u8]| match self.codec {
            Codec::Zstd => zstd::zstd_safe::find_frame_compressed_size(rest).ok(),
            _ => bgzip_length(rest).filter(|length| *length <= rest.len()),
        };
        let mut end = 0;
        while end < BUNDLE_BYTES
            && let Some(length) = length(&self.unsplit[end..]).filter(|length| *length > 0)
        {
            end += length;
        }
        end
    }

    fn add_bundle(&mut self, mut compressed: Stream<'static>) -> io::Result<()> {
        let mut read_more = |unsplit: &mut Vec<u8>| {
            unsplit.reserve(BUNDLE_BYTES);
            compressed.by_ref().take(BUNDLE_BYTES as u64).read_to_end(unsplit).map(|count| count > 0)
        };
        if self.unsplit.len() < BUNDLE_BYTES {
            read_more(&mut self.unsplit)?;
        }
        while self.whole_frames() == 0 && self.unsplit.len() < LONGEST_FRAME && read_more(&mut self.unsplit)?
        {
        }
        let (codec, rest) = (self.codec, self.unsplit.split_off(self.whole_frames()));
        let frames = std::mem::replace(&mut self.unsplit, rest);
        if !frames.is_empty() {
            // A gzip member ends in the size of its content.
            self.may_end = codec != Codec::Gzip || frames.ends_with(&[0; 4]);
            let most = if self.lookahead.depth() > 0 { MOST_UNPACKED } else { 0 };
            self.bundles
                .push_back(self.lookahead.defer(move || Bundle::unpack(codec, Cursor::new(frames), most)));
            self.compressed = Some(compressed);
        } else if !self.unsplit.is_empty() {
            // A long frame, another kind of member, or damage, which the decoder then names.
            let rest = Cursor::new(std::mem::take(&mut self.unsplit)).chain(compressed);
            self.bundles.push_back(self.lookahead.defer(move || Bundle::unpack(codec, rest, 0)));
        } else if !self.may_end {
            let fault =
                "it lacks bgzip's end marker; if you know that it is whole, unpack it with gzip first";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, fault));
        }
        Ok(())
    }

    /// Moves on to the next bundle, and says whether there was one.
    fn advance(&mut self) -> bool {
        self.current = Bundle::default();
        while self.bundles.len() <= self.lookahead.depth()
            && let Some(compressed) = self.compressed.take()
        {
            // A failure takes its place among the bundles, so that the stream never seems to have ended.
            if let Err(failure) = self.add_bundle(compressed) {
                let bundle = Bundle { start: Bytes::new(), rest: Some(Err(failure)) };
                self.bundles.push_back(self.lookahead.defer(|| bundle));
            }
        }
        self.bundles.pop_front().and_then(Deferred::take).map(|next| self.current = next).is_some()
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() || !self.advance() {
                return Ok(count);
            }
        }
    }
}

impl Lender for Frames {
    fn lend(&mut self, most: usize) -> io::Result<Bytes> {
        while self.current.has_ended() && self.advance() {}
        Ok(split_front(&mut self.current.start, most))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    fn frame(codec: Codec, content: &[u8], states_size: bool) -> Vec<u8> {
        if codec == Codec::Zstd {
            return zstd::encode_all(content, 1).unwrap();
        }
        let extra = if states_size { *b"BC\x02\0\0\0" } else { *b"XY\x02\0\0\0" };
        let mut member = flate2::GzBuilder::new().extra(extra).write(Vec::new(), flate2::Compression::none());
        member.write_all(content).unwrap();
        let mut member = member.finish().unwrap();
        let size = (member.len() - 1) as u16;
        member[16..18].copy_from_slice(&size.to_le_bytes());
        member
    }

    #[test]
    fn bgzip_that_is_cut_between_frames_is_an_error() {
        let frames = [&b"one"[..], b"", b"two", b""].map(|content| frame(Codec::Gzip, content, true));
        let is_whole = [1, 2, 3, 4].map(|count| {
            let decoder =
                decoder(Codec::Gzip, frames[..count].concat(), Box::new(io::empty()), &Lookahead::default());
            decoder.unwrap().read_to_end(&mut Vec::new()).is_ok()
        });
        assert_eq!(is_whole, [false, true, false, true]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(60))]

        #[test]
        fn frames_give_what_one_decoder_gives(
            codec in prop_oneof![Just(Codec::Gzip), Just(Codec::Zstd)],
            frames in prop::collection::vec((prop_oneof![0..3usize, 50_000..60_000usize], 0..20u8), 1..30),
            depth in 0..4usize,
            damage in prop::option::of((any::<prop::sample::Index>(), any::<bool>())),
        ) {
            let (mut file, mut noise) = (Vec::new(), blake3::Hasher::new().finalize_xof());
            for (size, kind) in frames {
                let mut content = vec![0; size];
                noise.fill(&mut content);
                file.extend(frame(codec, &content, kind > 0));
            }
            file.extend(frame(codec, b"", true));
            match damage.map(|(at, is_cut)| (1 + at.index(file.len() - 1), is_cut)) {
                Some((at, true)) => file.truncate(at),
                Some((at, false)) => file[at] ^= 1,
                None => {}
            }
            let lookahead = Lookahead::default();
            lookahead.set_depth(depth);
            let (mut plain, mut ours) = (Vec::new(), Vec::new());
            let is_whole = codec.decoder(&file[..]).unwrap().read_to_end(&mut plain).is_ok();
            let mut decoder = decoder(codec, file, Box::new(io::empty()), &lookahead).unwrap();
            let outcome = loop {
                ours.extend(decoder.lend(70_000).unwrap());
                match Read::by_ref(&mut decoder).take(100_000).read_to_end(&mut ours) {
                    Ok(1..) => lookahead.chores().into_iter().step_by(2).for_each(|chore| chore()),
                    outcome => break outcome,
                }
            };
            let lacks_marker = outcome.as_ref().is_err_and(|error| error.to_string().contains("end marker"));
            prop_assert_eq!(outcome.is_ok() || lacks_marker && damage.is_some(), is_whole);
            prop_assert!(!is_whole || ours == plain);
        }
    }
}
