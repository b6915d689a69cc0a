//! MindRecord's packed integer arrays: a big-endian count, a 2-bit width code for each element, then the
//! elements in 1, 2 or 4 little-endian bytes.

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
    let mut used = 0;
    for (quad, codes) in quads.iter().zip(&mut *codes) {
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

/// Appends the elements of one array.
pub(super) fn unpack(mut packed: &[u8], out: &mut Vec<i32>) -> Option<()> {
    if packed == EMPTY {
        return Some(());
    }
    let count = u32::from_be_bytes(*packed.split_off(..4)?.first_chunk()?) as usize;
    let codes = packed.split_off(..count.div_ceil(4))?;
    let start = out.len();
    out.resize(start + count, 0);
    let mut used = 0;
    let mut tail = [0; QUAD_BYTES];
    let mut unpack_next = |codes: u8, quad: &mut [i32; 4]| {
        let rest = packed.get(used..)?;
        let bytes = rest.first_chunk().unwrap_or_else(|| {
            tail[..rest.len()].copy_from_slice(rest);
            &tail
        });
        used += unpack_quad(codes, bytes, quad);
        Some(())
    };
    let (quads, rest) = out[start..].as_chunks_mut::<4>();
    for (quad, codes) in quads.iter_mut().zip(codes) {
        unpack_next(*codes, quad)?;
    }
    if !rest.is_empty() {
        // The places after the last element are read as a byte each, and given back.
        let (mut quad, spare) = ([0; 4], 4 - rest.len());
        unpack_next(codes[quads.len()] >> (2 * spare) << (2 * spare), &mut quad)?;
        rest.copy_from_slice(&quad[..4 - spare]);
        used -= spare;
    }
    (used == packed.len()).then_some(())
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

/// Fills a quad of zeros, and returns the bytes used.
#[inline(always)]
fn unpack_quad(codes: u8, bytes: &[u8; QUAD_BYTES], quad: &mut [i32; 4]) -> usize {
    // Padding.
    if codes == 0 && bytes[..4] == [0; 4] {
        return 4;
    }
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
            let mut read = Vec::new();
            unpack(&packed(values), &mut read).unwrap();
            assert_eq!(read, values);
        }
    }
}
