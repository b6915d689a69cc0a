//! MindRecord's packed integer arrays: a big-endian count, a 2-bit width code for each element, then the
//! elements in 1, 2 or 4 little-endian bytes.

use crate::shard::simd;

/// MindSpore misreads an empty array, so `[-100]` stands in for one. It is stored a byte wider than it needs,
/// which tells it from a real `[-100]`.
const EMPTY: [u8; 7] = [0, 0, 0, 1, 0b0100_0000, 0x9c, 0xff];

/// The most bytes that `pack` touches for an array of `count` elements.
pub(super) fn packed_bound(count: usize) -> usize {
    EMPTY.len() + count.div_ceil(4) * 17
}

/// Writes to the start of `out`, and returns the bytes used.
pub(super) fn pack(values: &[i32], out: &mut [u8]) -> usize {
    if values.is_empty() {
        out[..EMPTY.len()].copy_from_slice(&EMPTY);
        return EMPTY.len();
    }
    let (count, out) = out.split_at_mut(4);
    count.copy_from_slice(&(values.len() as u32).to_be_bytes());
    let (codes, elements) = out.split_at_mut(values.len().div_ceil(4));
    let (quads, rest) = values.as_chunks::<4>();
    let (done, mut used) = simd::pack_quads(quads, codes, elements);
    for (quad, codes) in quads[done..].iter().zip(&mut codes[done..]) {
        used += pack_quad(quad, codes, &mut elements[used..used + 16]);
    }
    if !rest.is_empty() {
        let mut quad = [0; 4];
        quad[..rest.len()].copy_from_slice(rest);
        used += pack_quad(&quad, &mut codes[quads.len()], &mut elements[used..used + 16]) - (4 - rest.len());
    }
    4 + codes.len() + used
}

/// Stores all four bytes of each element and lets the next overwrite the spare ones, so nothing branches.
#[inline(always)]
fn pack_quad(quad: &[i32; 4], codes: &mut u8, out: &mut [u8]) -> usize {
    let (mut used, mut packed_codes) = (0, 0);
    for &value in quad {
        let code = u8::from(value != i32::from(value as i8)) + u8::from(value != i32::from(value as i16));
        out[used..used + 4].copy_from_slice(&value.to_le_bytes());
        used += 1 << code;
        packed_codes = packed_codes << 2 | code;
    }
    *codes = packed_codes;
    used
}

/// The number of elements in an array, unless its bytes are too few for them.
pub(super) fn count(packed: &[u8]) -> Option<usize> {
    let count = if packed == EMPTY { 0 } else { u32::from_be_bytes(*packed.first_chunk()?) as usize };
    (4 + count.div_ceil(4) + count <= packed.len()).then_some(count)
}

/// The first `wanted` elements of an array. They are kept in `quads`, which only grows.
pub(super) fn unpack<'a>(packed: &[u8], wanted: usize, quads: &'a mut Vec<[i32; 4]>) -> Option<&'a [i32]> {
    let count = count(packed).filter(|count| wanted <= *count)?;
    let (codes, elements) = packed[4..].split_at(count.div_ceil(4));
    let whole = wanted / 4;
    quads.resize(quads.len().max(whole + 1), [0; 4]);
    let (done, mut used) = simd::unpack_quads(codes, elements, &mut quads[..whole]);
    for (quad, codes) in quads[done..whole].iter_mut().zip(&codes[done..]) {
        used += unpack_quad(*codes, elements.get(used..)?, quad);
    }
    if let spare @ 1..4 = 4 - wanted % 4 {
        // The spare places of the last quad are read as a byte each, which `used` must not count.
        let codes = codes[whole] >> (2 * spare) << (2 * spare);
        used += unpack_quad(codes, elements.get(used..)?, &mut quads[whole]) - spare;
    }
    let adds_up = if wanted < count { used < elements.len() } else { used == elements.len() };
    (adds_up || packed == EMPTY).then(|| &quads.as_flattened()[..wanted])
}

/// Four elements at their widest, which is eight bytes in MindSpore's own files.
const QUAD_BYTES: usize = 32;

/// For each byte of width codes: where each element starts, how many of the 32 bits there are not its own,
/// and the bytes of all four.
static QUADS: [([u8; 4], [u8; 4], u8); 256] = {
    let mut quads = [([0; 4], [0; 4], 0u8); 256];
    let mut at = 0;
    while at < 4 * quads.len() {
        let (starts, spare_bits, bytes) = &mut quads[at / 4];
        let width = 1u8 << ((at / 4) >> (6 - 2 * (at % 4)) & 3);
        starts[at % 4] = *bytes;
        spare_bits[at % 4] = 8 * 4u8.saturating_sub(width);
        *bytes += width;
        at += 1;
    }
    quads
};

/// Returns the bytes used, which are more than there are if the array is damaged.
#[inline(always)]
fn unpack_quad(codes: u8, bytes: &[u8], quad: &mut [i32; 4]) -> usize {
    let mut tail = [0; QUAD_BYTES];
    let bytes = bytes.first_chunk().unwrap_or_else(|| {
        tail[..bytes.len()].copy_from_slice(bytes);
        &tail
    });
    let (starts, spare_bits, used) = &QUADS[usize::from(codes)];
    for ((value, &start), spare_bits) in quad.iter_mut().zip(starts).zip(spare_bits) {
        let start = usize::from(start).min(QUAD_BYTES - 4);
        let word = [bytes[start], bytes[start + 1], bytes[start + 2], bytes[start + 3]];
        *value = i32::from_le_bytes(word) << spare_bits >> spare_bits;
    }
    usize::from(*used)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn packed(values: &[i32]) -> Vec<u8> {
        let mut out = vec![0xaa; packed_bound(values.len())];
        let used = pack(values, &mut out);
        out[..used].to_vec()
    }

    #[test]
    fn elements_take_their_narrowest_width() {
        assert_eq!(
            packed(&[127, 128, -129, 32768, -128]),
            [0, 0, 0, 5, 0x16, 0, 127, 128, 0, 127, 255, 0, 128, 0, 0, 128]
        );
    }

    #[test]
    fn an_empty_list_differs_from_its_stand_in() {
        for values in [&[][..], &[-100]] {
            let packed = packed(values);
            assert_eq!(unpack(&packed, count(&packed).unwrap(), &mut Vec::new()), Some(values));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn simd_and_plain_packing_agree(quad in prop::array::uniform4((any::<i32>(), 0..32))) {
            let quad = quad.map(|(value, shift)| value >> shift);
            let (mut codes, mut wide, mut plain_codes, mut plain) = ([0], [0; 16], 0, [0; 16]);
            let expected = pack_quad(&quad, &mut plain_codes, &mut plain);
            if let (1, used) = simd::pack_quads(&[quad], &mut codes, &mut wide) {
                prop_assert_eq!((codes, &wide[..used]), ([plain_codes], &plain[..expected]));
            }
        }

        #[test]
        fn simd_and_plain_unpacking_agree(codes: u8, bytes in prop::collection::vec(any::<u8>(), 10..40)) {
            let (mut wide, mut plain) = ([[0; 4]], [0; 4]);
            let expected = unpack_quad(codes, &bytes, &mut plain);
            if let (1, used) = simd::unpack_quads(&[codes], &bytes, &mut wide) {
                prop_assert_eq!((used, wide), (expected, [plain]));
            }
        }

        #[test]
        fn any_start_of_an_array_is_unpacked(values in prop::collection::vec((any::<i32>(), 0..32), 0..60), wanted: usize) {
            let values: Vec<i32> = values.into_iter().map(|(value, shift)| value >> shift).collect();
            let (start, mut quads) = (&values[..wanted % (values.len() + 1)], Vec::new());
            prop_assert_eq!(unpack(&packed(&values), start.len(), &mut quads), Some(start));
        }
    }
}
