//! Small tools of the hot loops.

/// How many items ahead memory is fetched: about as many misses as a core keeps in flight.
pub(crate) const AHEAD: usize = 24;

/// Appends the first `length` bytes of `from`. Most words are short, and a copy of fixed size takes no call
/// and no branch on the length.
#[inline(always)]
pub(crate) fn append_start(out: &mut Vec<u8>, from: &[u8], length: usize) {
    const SHORT: usize = 32;
    // Kept apart, or the compiler makes one call of both copies.
    #[cold]
    #[inline(never)]
    fn append_exactly(out: &mut Vec<u8>, from: &[u8]) {
        out.extend_from_slice(from);
    }
    match from.first_chunk::<SHORT>() {
        Some(chunk) if length <= SHORT && out.capacity() - out.len() >= SHORT => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        _ => append_exactly(out, &from[..length]),
    }
}

/// Fills `out` with the positions that are true, without a branch to mispredict.
#[inline]
pub(crate) fn positions(flags: impl ExactSizeIterator<Item = bool>, out: &mut Vec<u32>) {
    out.resize(flags.len() + 1, 0);
    let mut found = 0;
    for (at, flag) in (0..).zip(flags) {
        out[found] = at;
        found += usize::from(flag);
    }
    out.truncate(found);
}

/// The positions of the items that pass a test without branches. It is quick where few do.
#[inline(always)]
pub(crate) fn rare_positions<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> impl Iterator<Item = usize> {
    let (mut next_block, mut passed) = (0, 0u64);
    std::iter::from_fn(move || {
        while passed == 0 {
            let rest = items.get(next_block..)?;
            passed = match (rest.first_chunk::<64>(), items.last_chunk::<64>()) {
                (Some(block), _) => mask(|at| test(block[at])),
                (None, Some(last)) => mask(|at| test(last[at])) >> 1 >> (63 - rest.len()),
                (None, None) => rest.iter().rfold(0, |bits, item| bits << 1 | u64::from(test(*item))),
            };
            next_block += 64;
        }
        let at = next_block - 64 + passed.trailing_zeros() as usize;
        passed &= passed - 1;
        Some(at)
    })
}

/// A bit for each of the indexes 0 to 63, set if it passes the test. A test without branches becomes
/// vector instructions.
#[inline(always)]
pub(crate) fn mask(test: impl Fn(usize) -> bool) -> u64 {
    /// Moves the lowest bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; 64];
    for (index, flag) in flags.iter_mut().enumerate() {
        *flag = u8::from(test(index));
    }
    let bytes = flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56);
    bytes.enumerate().fold(0, |mask, (index, byte)| mask | byte << (8 * index))
}

/// Runs `work`, which must be `#[inline(always)]`, compiled for AVX2 if this processor has it.
///
/// Baseline x86-64 has no vector multiplication of 32-bit lanes, nor shifts by a count for each lane, and
/// hashing n-grams needs both. The same code called directly is the safe twin that tests compare with.
#[inline]
pub(crate) fn with_wide_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has just been found to have AVX2, which is all that `wide` asks.
        return unsafe { wide(work) };
    }
    work()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn rare_positions_are_those_of_a_plain_search(items in prop::collection::vec(0..8u8, 0..200)) {
            let plain = (0..items.len()).filter(|at| items[*at] == 0);
            prop_assert!(super::rare_positions(&items, |item| item == 0).eq(plain));
        }
    }
}
