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
    for (quad, codes) in out[start..].chunks_mut(4).zip(codes) {
        for (value, shift) in quad.iter_mut().zip([6, 4, 2, 0]) {
            let width = 1usize << (codes >> shift & 3);
            let rest = packed.get(used..)?;
            let word = rest.first_chunk().copied().unwrap_or_else(|| {
                let mut word = [0; 8];
                word[..rest.len()].copy_from_slice(rest);
                word
            });
            let spare_bits = 64 - 8 * width;
            *value = (i64::from_le_bytes(word) << spare_bits >> spare_bits) as i32;
            used += width;
        }
    }
    (used == packed.len()).then_some(())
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
