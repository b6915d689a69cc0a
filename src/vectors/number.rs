//! Decimal numbers, as fast as vector files need them.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The number that starts `text` and its length. Rounding through f64 gives the bits Python's loaders give.
#[inline]
pub(super) fn leading_number(text: &[u8]) -> Option<(f32, usize)> {
    short_decimal(text).or_else(|| any_number(text))
}

fn any_number(text: &[u8]) -> Option<(f32, usize)> {
    fast_float2::parse_partial::<f64, _>(text).ok().map(|(number, used)| (number as f32, used))
}

/// Nearly every value is like `-0.12345`, with a sign and length that a branch would guess wrong.
/// This reads one digit, a point and up to eight more before a space, without branching on either.
#[inline]
fn short_decimal(text: &[u8]) -> Option<(f32, usize)> {
    let text: &[u8; 12] = text.first_chunk()?;
    let sign = usize::from(text[0] == b'-');
    let whole = text[sign].wrapping_sub(b'0');
    let digits = u64::from_le_bytes(*text[sign + 2..].first_chunk()?) ^ (ONES * u64::from(b'0'));
    let above_nine = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
    let count = above_nine.trailing_zeros() / 8;
    let used = sign + 2 + count as usize;
    if whole > 9 || text[sign + 1] != b'.' || count == 0 || text[used] != b' ' {
        return None;
    }
    // With zeros after them, the digits fold pairwise into hundred-millionths.
    let digits = digits & (u64::MAX >> (64 - 8 * count));
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let fraction = fours as u32 * 10_000 + (fours >> 32) as u32;
    // Both operands are exact, so the one division rounds correctly.
    let size = (f64::from(u32::from(whole) * 100_000_000 + fraction) / 1e8) as f32;
    Some((f32::from_bits(size.to_bits() | (sign as u32) << 31), used))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_short_way_gives_the_same_bits() {
        assert_eq!(short_decimal(b"-1.25 0.5 0.5"), Some((-1.25, 5)));
        proptest!(crate::testing::seeded(5000), |(text in r"-?[0-9]{1,2}\.[0-9]{0,9}(e-5|[/:é]| | | ) 0\.123456")| {
            crate::vectors::fuzz::compare_number(&text);
        });
    }
}
