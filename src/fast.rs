//! Two small tools of the hot loops.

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
