//! The hashing trick, as scikit-learn's `FeatureHasher` does it: MurmurHash3 (x86, 32 bits, seed 0).
//!
//! The hash is written out here because an n-gram's hash carries on from the state its prefix left,
//! which no library offers, and which spares joining the tokens into text.

/// The state after some bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Murmur {
    pub(super) hash: u32,
    /// The last `length % 4` bytes, not yet mixed in.
    pub(super) tail: u32,
    pub(super) length: u32,
}

/// Up to 12 bytes, ready to be appended to any state without a branch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ShortBytes {
    pub(super) words: [u32; 3],
    pub(super) length: u32,
}

impl ShortBytes {
    pub const CAPACITY: usize = 12;

    /// The first `CAPACITY` bytes.
    pub fn new(bytes: &[u8]) -> Self {
        let length = bytes.len().min(Self::CAPACITY);
        let mut padded = [0; Self::CAPACITY];
        padded[..length].copy_from_slice(&bytes[..length]);
        let (words, _) = padded.as_chunks();
        Self { words: std::array::from_fn(|at| u32::from_le_bytes(words[at])), length: length as u32 }
    }

    /// A space, then as many of the bytes as fit.
    pub fn spaced(bytes: &[u8]) -> Self {
        let length = bytes.len().min(Self::CAPACITY - 1);
        let mut spaced = [b' '; Self::CAPACITY];
        spaced[1..=length].copy_from_slice(&bytes[..length]);
        Self::new(&spaced[..=length])
    }
}

#[inline(always)]
fn scramble(block: u32) -> u32 {
    block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}

impl Murmur {
    pub fn of(bytes: &[u8]) -> Self {
        Self::default().then_bytes(bytes)
    }

    pub fn then_bytes(self, bytes: &[u8]) -> Self {
        bytes.chunks(ShortBytes::CAPACITY).fold(self, |state, chunk| state.then(ShortBytes::new(chunk)))
    }

    #[inline(always)]
    pub(super) fn then(self, piece: ShortBytes) -> Self {
        let shift = self.length % 4 * 8;
        // Shifting twice keeps a shift of zero in range.
        let spill = |word: u32| word >> 1 >> (31 - shift);
        let [a, b, c] = piece.words;
        let blocks = [self.tail | a << shift, spill(a) | b << shift, spill(b) | c << shift, spill(c)];
        let whole = (self.length % 4 + piece.length) / 4;
        let (mut hash, mut tail) = (self.hash, blocks[0]);
        for at in 0..3 {
            let mixed =
                (hash ^ scramble(blocks[at])).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
            hash = std::hint::select_unpredictable(whole > at as u32, mixed, hash);
            tail = std::hint::select_unpredictable(whole > at as u32, blocks[at + 1], tail);
        }
        Self { hash, tail, length: self.length.wrapping_add(piece.length) }
    }

    #[inline(always)]
    pub fn finish(self) -> u32 {
        let mut hash = self.hash ^ scramble(self.tail) ^ self.length;
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        hash ^ hash >> 16
    }
}

/// Turns hashes into ids from 1 to a number of slots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HashRange {
    count: u32,
    /// About `2^32 / count`, which turns the remainder into two multiplications.
    inverse: u32,
}

impl HashRange {
    pub fn new(count: u32) -> Self {
        let count = count.max(1);
        Self { count, inverse: u32::MAX / count }
    }

    /// `FeatureHasher` takes the hash as signed, and its magnitude modulo the slots.
    #[inline(always)]
    pub fn id(self, state: Murmur) -> i32 {
        let magnitude = (state.finish() as i32).unsigned_abs();
        let quotient = ((u64::from(magnitude) * u64::from(self.inverse)) >> 32) as u32;
        // The quotient is at most one too low.
        let rest = magnitude.wrapping_sub(quotient.wrapping_mul(self.count));
        rest.min(rest.wrapping_sub(self.count)).wrapping_add(1) as i32
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn library(bytes: &[u8]) -> u32 {
        murmur3::murmur3_32(&mut std::io::Cursor::new(bytes), 0).unwrap()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn pieces_hash_as_their_joined_bytes_do(
            pieces in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..30), 0..5),
            slots in prop_oneof![1..20u32, 1..=i32::MAX as u32, Just(10_000_000), Just(1 << 20)],
        ) {
            let state = pieces.iter().fold(Murmur::default(), |state, piece| state.then_bytes(piece));
            let expected = library(&pieces.concat());
            prop_assert_eq!(state.finish(), expected);
            prop_assert_eq!(HashRange::new(slots).id(state) as u32, (expected as i32).unsigned_abs() % slots + 1);
        }
    }

    /// `murmurhash3` 0.0.5 transmutes `&[u8]` to `&[u32]`, which is unsound, so it serves only as this
    /// cross-check, on a buffer that is aligned and long enough for what it reads.
    #[test]
    fn agrees_with_the_murmurhash3_crate() {
        #[repr(align(4))]
        struct Aligned([u8; 128]);
        let buffer = Aligned(std::array::from_fn(|at| (at * 37) as u8));
        for length in 0..32 {
            let bytes = &buffer.0[..length];
            assert_eq!(Murmur::of(bytes).finish(), murmurhash3::murmurhash3_x86_32(bytes, 0));
        }
    }
}
