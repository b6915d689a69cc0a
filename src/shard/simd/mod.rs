//! Integers packed and unpacked with AVX2. Where the processor lacks AVX2 or the input does not suit it, a function
//! does nothing, and its caller uses plain code. Tests compare the two.

#[cfg(target_arch = "x86_64")]
mod avx2;

/// Calls the function of this name in `avx2`, or gives `$otherwise` on a processor that cannot run it.
macro_rules! with_avx2 {
    ($function:ident($($argument:ident),*), $otherwise:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has just been found to have AVX2, which is all that the function asks.
            return unsafe { avx2::$function($($argument),*) };
        }
        let _ = ($($argument),*);
        $otherwise
    }};
}

/// Four miniblocks of the widest deltas that are written, and room to store eight bytes at their end.
pub(super) type PackedDeltas = [u8; 4 * 4 * 28 + 8];

/// Packs the 128 deltas between `values`, in four miniblocks. Returns the least delta, and each miniblock's width.
#[inline(always)]
pub(super) fn pack_deltas(values: &[i32; 129], out: &mut PackedDeltas) -> Option<(i32, [u8; 4])> {
    with_avx2!(pack_deltas(values, out), None)
}

/// Undoes the delta packing of 32 values, and returns the last.
#[inline(always)]
pub(super) fn unpack_deltas(
    packed: &[u8],
    width: u8,
    base: i32,
    last: i32,
    out: &mut [i32; 32],
) -> Option<i32> {
    with_avx2!(unpack_deltas(packed, width, base, last, out), None)
}

/// Packs the first quads as MindRecord does. Returns how many, and the bytes of `elements` that they took.
#[inline(always)]
pub(super) fn pack_quads(quads: &[[i32; 4]], codes: &mut [u8], elements: &mut [u8]) -> (usize, usize) {
    with_avx2!(pack_quads(quads, codes, elements), (0, 0))
}

/// Fills the first quads of MindRecord's packed integers. Returns how many, and the bytes that they took.
#[inline(always)]
pub(super) fn unpack_quads(codes: &[u8], elements: &[u8], out: &mut [[i32; 4]]) -> (usize, usize) {
    with_avx2!(unpack_quads(codes, elements, out), (0, 0))
}
