//! The AVX2 code behind each function of `simd`.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::PackedDeltas;

#[target_feature(enable = "avx2")]
pub fn pack_deltas(values: &[i32; 129], out: &mut PackedDeltas) -> Option<(i32, [u8; 4])> {
    let (earlier, later) = (values.as_chunks::<8>().0, values[1..].as_chunks::<8>().0);
    let (mut deltas, mut least) = ([_mm256_setzero_si256(); 16], _mm256_set1_epi32(i32::MAX));
    for ((delta, earlier), later) in deltas.iter_mut().zip(earlier).zip(later) {
        *delta = _mm256_sub_epi32(cast(*later), cast(*earlier));
        least = _mm256_min_epi32(least, *delta);
    }
    least = _mm256_min_epi32(least, _mm256_permute2x128_si256::<1>(least, least));
    least = _mm256_min_epi32(least, _mm256_shuffle_epi32::<0b01_00_11_10>(least));
    least = _mm256_min_epi32(least, _mm256_shuffle_epi32::<0b10_11_00_01>(least));
    let (mut widths, mut end) = ([0; 4], 0);
    for (miniblock, width) in deltas.as_chunks_mut::<4>().0.iter_mut().zip(&mut widths) {
        let mut bits = _mm256_setzero_si256();
        for delta in miniblock.iter_mut() {
            *delta = _mm256_sub_epi32(*delta, least);
            bits = _mm256_or_si256(bits, *delta);
        }
        let bits = cast::<_, [u64; 4]>(bits).into_iter().fold(0, |all, pair| all | pair);
        *width = (u32::BITS - ((bits | bits >> 32) as u32).leading_zeros()) as u8;
        match usize::from(*width) {
            0 => {}
            width @ 4..=28 => pack_miniblock(miniblock, width, out[end..].first_chunk_mut()?),
            _ => return None,
        }
        end += 4 * usize::from(*width);
    }
    Some((_mm256_cvtsi256_si32(least), widths))
}

/// Stores each two values as eight bytes, which the next two partly overwrite. Those bytes start with the last
/// bits of the two before. From a width of 4 on that fills the first byte, and up to 28 it all fits.
#[inline]
#[target_feature(enable = "avx2")]
fn pack_miniblock(values: &[__m256i; 4], width: usize, out: &mut [u8; 4 * 28 + 8]) {
    let (starts, widths) = ([0, 2 * width, 4 * width, 6 * width], _mm256_set1_epi64x(width as i64));
    let shifts = _mm256_and_si256(cast(starts), _mm256_set1_epi64x(7));
    let stored_bits = _mm256_sub_epi64(_mm256_add_epi64(widths, widths), shifts);
    for (eighth, values) in values.iter().enumerate() {
        let low = _mm256_and_si256(*values, _mm256_set1_epi64x(u32::MAX.into()));
        let pairs = _mm256_or_si256(low, _mm256_sllv_epi64(_mm256_srli_epi64::<32>(*values), widths));
        let before = _mm256_srlv_epi64(_mm256_permute4x64_epi64::<0b10_01_00_00>(pairs), stored_bits);
        let words: [u64; 4] = cast(_mm256_or_si256(_mm256_sllv_epi64(pairs, shifts), before));
        for (word, start) in words.into_iter().zip(starts) {
            out[eighth * width + start / 8..][..8].copy_from_slice(&word.to_le_bytes());
        }
    }
}

/// A wider delta may reach into a fifth byte.
const MAX_WIDTH: usize = 25;

/// For each width: which bytes each of eight lanes takes from its half, and the bits to drop from them.
static DELTAS: [([u32; 8], [u32; 8]); MAX_WIDTH + 1] = {
    let mut table = [([0; 8], [0; 8]); MAX_WIDTH + 1];
    let mut at = 0;
    while at < 8 * table.len() {
        let (width, lane) = (at / 8, at % 8);
        let bit = (lane * width - lane / 4 * (width / 2 * 8)) as u32;
        table[width].0[lane] = bit / 8 * 0x0101_0101 + 0x0302_0100;
        table[width].1[lane] = bit % 8;
        at += 1;
    }
    table
};

#[target_feature(enable = "avx2")]
pub fn unpack_deltas(packed: &[u8], width: u8, base: i32, last: i32, out: &mut [i32; 32]) -> Option<i32> {
    let width = usize::from(width);
    let (picks, shifts) = *DELTAS.get(width)?;
    let packed: &[u8; 4 * MAX_WIDTH + 16] = packed.first_chunk()?;
    let half = |start: usize| Some(cast::<[u8; 16], __m128i>(*packed[start..].first_chunk()?));
    let (mask, mut last) = (_mm256_set1_epi32((1 << width) - 1), _mm256_set1_epi32(last));
    for (eighth, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let bytes = _mm256_set_m128i(half(eighth * width + width / 2)?, half(eighth * width)?);
        let bits = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, cast(picks)), cast(shifts));
        let mut sums = _mm256_add_epi32(_mm256_and_si256(bits, mask), _mm256_set1_epi32(base));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256::<4>(sums));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256::<8>(sums));
        let totals = _mm256_shuffle_epi32::<0xff>(sums);
        sums = _mm256_add_epi32(sums, _mm256_permute2x128_si256::<0x08>(totals, totals));
        *out = cast(_mm256_add_epi32(sums, last));
        last = _mm256_add_epi32(last, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
    }
    Some(_mm256_cvtsi256_si32(last))
}

/// For each byte of width codes: the bytes that end each lane, and how far to shift them down with
/// their sign. Then the bytes of all four elements.
static QUADS: ([[[u32; 4]; 2]; 256], [u8; 256]) = {
    let (mut lanes, mut sizes) = ([[[0; 4]; 2]; 256], [0u8; 256]);
    let mut at = 0;
    while at < 4 * sizes.len() {
        let (codes, lane) = (at / 4, at % 4);
        let width = 1u8 << (codes >> (6 - 2 * lane) & 3);
        let spare_bits = 8 * 4u32.saturating_sub(width as u32);
        lanes[codes][0][lane] = (sizes[codes] as u32 * 0x0101_0101 + 0x0302_0100) << spare_bits;
        lanes[codes][1][lane] = spare_bits;
        sizes[codes] += width;
        at += 1;
    }
    (lanes, sizes)
};

/// For each byte of width codes: which bytes of the four elements are kept.
static KEPT_BYTES: [[u8; 16]; 256] = {
    let (mut kept, mut sizes) = ([[0; 16]; 256], [0; 256]);
    let mut at = 0;
    while at < 16 * kept.len() {
        let (codes, byte) = (at / 16, at % 16);
        if byte % 4 < 1 << (codes >> (6 - 2 * (byte / 4)) & 3) {
            kept[codes][sizes[codes]] = byte as u8;
            sizes[codes] += 1;
        }
        at += 1;
    }
    kept
};

#[target_feature(enable = "avx2")]
pub fn pack_quads(quads: &[[i32; 4]], codes: &mut [u8], elements: &mut [u8]) -> (usize, usize) {
    /// Moves two bits from each byte into the top byte, those of the lowest byte first.
    const GATHER: u32 = 0x4010_0401;
    let (mut done, mut used) = (0, 0);
    for (quad, codes) in quads.iter().zip(codes) {
        let Some(out) = elements.get_mut(used..).and_then(<[u8]>::first_chunk_mut::<16>) else { break };
        let quad: __m128i = cast(*quad);
        let magnitudes = _mm_xor_si128(quad, _mm_srai_epi32::<31>(quad));
        let is_above = |most: i32| _mm_cmpgt_epi32(magnitudes, _mm_set1_epi32(most));
        let lanes = _mm_abs_epi32(_mm_add_epi32(is_above(i8::MAX.into()), is_above(i16::MAX.into())));
        let bytes = _mm_cvtsi128_si32(_mm_shuffle_epi8(lanes, _mm_cvtsi32_si128(0x0c08_0400)));
        *codes = (bytes.cast_unsigned().wrapping_mul(GATHER) >> 24) as u8;
        *out = cast(_mm_shuffle_epi8(quad, cast(KEPT_BYTES[usize::from(*codes)])));
        (done, used) = (done + 1, used + usize::from(QUADS.1[usize::from(*codes)]));
    }
    (done, used)
}

#[target_feature(enable = "avx2")]
pub fn unpack_quads(codes: &[u8], elements: &[u8], out: &mut [[i32; 4]]) -> (usize, usize) {
    let (mut done, mut rest) = (0, elements);
    for (quad, codes) in out.iter_mut().zip(codes) {
        let ([picks, shifts], size) =
            (QUADS.0[usize::from(*codes)], usize::from(QUADS.1[usize::from(*codes)]));
        let Some(bytes) = rest.first_chunk::<16>().filter(|_| size <= 16) else { break };
        *quad = cast(_mm_srav_epi32(_mm_shuffle_epi8(cast(*bytes), cast(picks)), cast(shifts)));
        (done, rest) = (done + 1, &rest[size..]);
    }
    (done, elements.len() - rest.len())
}
