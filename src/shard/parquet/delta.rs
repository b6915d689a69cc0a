//! The DELTA_BINARY_PACKED encoding of 32-bit integers.

use std::array;
use std::ops::Range;

use prefetch_index::prefetch_index;

use super::varint;
use crate::shard::simd::{self, PackedDeltas};

const MINIBLOCK: usize = 32;
const MINIBLOCKS: usize = 4;
const BLOCK: usize = MINIBLOCK * MINIBLOCKS;

/// The widest miniblock, and room to move eight bytes at a time at its end.
const PACKED: usize = MINIBLOCK * 4 + 8;

/// The most bits that a packed delta may take. The format allows 32, but fastparquet returns wrong values
/// for wider ones, without an error.
const MAX_WRITTEN_WIDTH: usize = 28;

/// Appends the values of `runs`, end to end. Returns false, and appends nothing, if neighbours lie too far
/// apart. Packing such values would save little anyway.
///
/// Deltas wrap at 32 bits, so the values of an INT64 column must lie in `0..=i32::MAX`.
#[must_use]
pub(super) fn encode(runs: &[&[i32]], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let fits = put_page(runs, out).is_some();
    if !fits {
        out.truncate(start);
    }
    fits
}

fn put_page(runs: &[&[i32]], out: &mut Vec<u8>) -> Option<()> {
    let count: usize = runs.iter().map(|run| run.len()).sum();
    out.reserve(count * 4 + count / 8 + 2 * BLOCK * 4);
    for number in [BLOCK, MINIBLOCKS, count] {
        varint::put(out, number as u64);
    }
    varint::put_signed(out, runs.iter().find_map(|run| run.first().copied()).unwrap_or(0));

    // A block's deltas come from BLOCK + 1 values. Those that straddle runs are gathered here.
    let mut window = [0; BLOCK + 1];
    let (mut filled, mut packed) = (0, [0; size_of::<PackedDeltas>()]);
    for mut run in runs.iter().copied() {
        if filled > 0 {
            let taken = run.len().min(BLOCK + 1 - filled);
            window[filled..filled + taken].copy_from_slice(&run[..taken]);
            filled += taken;
            if filled <= BLOCK {
                continue;
            }
            put_whole_block(&window, &mut packed, out)?;
            run = &run[taken - 1..];
        }
        while let Some(values) = run.first_chunk() {
            put_whole_block(values, &mut packed, out)?;
            run = &run[BLOCK..];
        }
        filled = run.len();
        window[..filled].copy_from_slice(run);
    }
    if filled > 1 {
        let last = window[filled - 1];
        window[filled..].fill(last);
        put_block(&window, (filled - 1).div_ceil(MINIBLOCK), out)?;
    }
    Some(())
}

fn put_whole_block(values: &[i32; BLOCK + 1], packed: &mut PackedDeltas, out: &mut Vec<u8>) -> Option<()> {
    let Some((base, widths)) = simd::pack_deltas(values, packed) else {
        return put_block(values, MINIBLOCKS, out);
    };
    varint::put_signed(out, base);
    out.extend_from_slice(&widths);
    out.extend_from_slice(&packed[..widths.map(usize::from).iter().sum::<usize>() * MINIBLOCK / 8]);
    Some(())
}

fn put_block(values: &[i32; BLOCK + 1], miniblocks: usize, out: &mut Vec<u8>) -> Option<()> {
    let deltas: [i32; BLOCK] = array::from_fn(|at| values[at + 1].wrapping_sub(values[at]));
    let (parts, _) = deltas.as_chunks::<MINIBLOCK>();
    let base = deltas.iter().copied().fold(i32::MAX, i32::min);
    let widths: [u8; MINIBLOCKS] = array::from_fn(|part| {
        let bits = parts[part].iter().fold(0, |bits, delta| bits | delta.wrapping_sub(base));
        if part < miniblocks { (32 - bits.leading_zeros()) as u8 } else { 0 }
    });
    varint::put_signed(out, base);
    out.extend_from_slice(&widths);
    for (part, width) in parts.iter().zip(widths) {
        if width > 0 {
            PACKERS.get(usize::from(width) - 1)?(part, base, out);
        }
    }
    Some(())
}

/// Decodes these ascending parts of a page that should hold `count` values, end to end.
pub(super) fn decode(mut input: &[u8], count: usize, parts: &[Range<usize>]) -> Option<Vec<i32>> {
    for expected in [BLOCK, MINIBLOCKS, count] {
        (varint::take(&mut input)? == expected as u64).then_some(())?;
    }
    let mut last = varint::take_signed(&mut input)?;
    let smallest_block = 1 + MINIBLOCKS;
    (count / BLOCK <= input.len() / smallest_block + 1).then_some(())?;

    let mut values = Vec::with_capacity(parts.iter().map(Range::len).sum());
    let (mut block, mut held) = ([last; BLOCK], 0..1);
    for Range { mut start, end } in parts.iter().cloned() {
        while start < end {
            while start >= held.end {
                // Prefetch the output, so that it is in the cache once the block is unpacked.
                (BLOCK..2 * BLOCK)
                    .step_by(16)
                    .for_each(|ahead| prefetch_index(&values, values.len() + ahead));
                held = held.end..count.min(held.end + BLOCK);
                last = take_block(&mut input, last, &mut block[..held.len().next_multiple_of(MINIBLOCK)])?;
            }
            let stop = end.min(held.end);
            values.extend_from_slice(block.get(start.checked_sub(held.start)?..stop - held.start)?);
            start = stop;
        }
    }
    Some(values)
}

/// Fills `out`, which is some miniblocks long, and returns its last value.
#[inline]
fn take_block(input: &mut &[u8], mut last: i32, out: &mut [i32]) -> Option<i32> {
    let base = varint::take_signed(input)?;
    for (&width, out) in input.split_off(..MINIBLOCKS)?.iter().zip(out.as_chunks_mut().0) {
        let packed = *input;
        input.split_off(..usize::from(width) * MINIBLOCK / 8)?;
        last = simd::unpack_deltas(packed, width, base, last, out)
            .or_else(|| unpack_plainly(packed, width, base, last, out))?;
    }
    Some(last)
}

fn unpack_plainly(packed: &[u8], width: u8, base: i32, last: i32, out: &mut [i32; MINIBLOCK]) -> Option<i32> {
    let unpack = UNPACKERS.get(usize::from(width))?;
    Some(match packed.first_chunk() {
        Some(packed) => unpack(packed, base, last, out),
        None => unpack(&array::from_fn(|at| packed.get(at).copied().unwrap_or(0)), base, last, out),
    })
}

/// Repeats a statement for each position of a miniblock, so that every shift and offset is a constant.
macro_rules! unrolled {
    ($at:ident => $body:block) => {
        unrolled!($at $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($at:ident $body:block $($position:literal)*) => { $({ let $at: usize = $position; $body })* };
}

fn pack<const WIDTH: usize>(deltas: &[i32; MINIBLOCK], base: i32, out: &mut Vec<u8>) {
    let mut words = [0u64; MINIBLOCK / 2 + 1];
    unrolled!(at => {
        let value = u64::from(deltas[at].wrapping_sub(base) as u32);
        let (word, shift) = (at * WIDTH / 64, at * WIDTH % 64);
        words[word] |= value << shift;
        if shift + WIDTH > 64 {
            words[word + 1] |= value >> (64 - shift);
        }
    });
    out.extend_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..WIDTH * MINIBLOCK / 8]);
}

fn unpack<const WIDTH: usize>(
    packed: &[u8; PACKED],
    base: i32,
    mut last: i32,
    out: &mut [i32; MINIBLOCK],
) -> i32 {
    unrolled!(at => {
        let mut word = [0; 8];
        word.copy_from_slice(&packed[at * WIDTH / 8..][..8]);
        let delta = (u64::from_le_bytes(word) >> (at * WIDTH % 8)) & ((1 << WIDTH) - 1);
        last = last.wrapping_add(base.wrapping_add(delta as i32));
        out[at] = last;
    });
    last
}

/// An array of a function for each width from 1 to 28, with these before and after.
macro_rules! by_width {
    ($function:ident: $($first:literal)?; $($last:literal)*) => {
        by_width!(@ $function $($first)? 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 $($last)*)
    };
    (@ $function:ident $($width:literal)*) => { [$($function::<$width>),*] };
}

type Packer = fn(&[i32; MINIBLOCK], i32, &mut Vec<u8>);
type Unpacker = fn(&[u8; PACKED], i32, i32, &mut [i32; MINIBLOCK]) -> i32;

static PACKERS: [Packer; MAX_WRITTEN_WIDTH] = by_width!(pack: ; );
/// The first release wrote every width.
static UNPACKERS: [Unpacker; 33] = by_width!(unpack: 0; 29 30 31 32);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn no_miniblock_is_too_wide_for_fastparquet() {
        for bits in 0..32 {
            let ids: Vec<i32> = (0..40).map(|at| (at % 2) * (i32::MAX >> (31 - bits))).collect();
            for row in [[&ids[..], &[0; 89]], [&[0; 89], &ids[..]]] {
                let mut page = vec![7];
                assert_eq!(encode(&row, &mut page), bits < 28);
                let mut rest = &page[1..];
                for _ in 0..5 {
                    varint::take(&mut rest);
                }
                assert!(rest.iter().take(MINIBLOCKS).all(|width| *width <= 28), "{bits}");
                assert_eq!(page == [7], bits >= 28);
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn simd_and_plain_packing_agree(
            steps in prop::collection::vec(any::<u32>(), BLOCK),
            widths in prop::array::uniform4(prop_oneof![Just(0), 4..=28u32, 4..=28u32, 0..=32u32]),
            least in prop_oneof![-9..9, any::<i32>()],
        ) {
            let mut values = [7i32; BLOCK + 1];
            for (at, step) in steps.iter().enumerate() {
                let step = if at == 0 { 0 } else { step.unbounded_shr(32 - widths[at / MINIBLOCK]) };
                values[at + 1] = values[at].wrapping_add(least).wrapping_add_unsigned(step);
            }
            let (mut wide, mut plain) = (Vec::new(), Vec::new());
            let fits = put_whole_block(&values, &mut [0xaa; size_of::<PackedDeltas>()], &mut wide);
            prop_assert_eq!(fits, put_block(&values, MINIBLOCKS, &mut plain));
            prop_assert_eq!(wide, plain);
        }

        #[test]
        fn simd_and_plain_unpacking_agree(packed in prop::collection::vec(any::<u8>(), 100..150), width in 0..=32u8, base: i32, last: i32) {
            let (mut wide, mut plain) = ([0; MINIBLOCK], [0; MINIBLOCK]);
            let expected = unpack_plainly(&packed, width, base, last, &mut plain);
            if let Some(end) = simd::unpack_deltas(&packed, width, base, last, &mut wide) {
                prop_assert_eq!((Some(end), wide), (expected, plain));
            }
        }

        #[test]
        fn any_parts_of_a_page_are_decoded(
            values in (0..28u32).prop_flat_map(|bits| prop::collection::vec(0..1i32 << bits, 0..700)),
            mut cuts in prop::collection::vec(0..700usize, 0..12),
        ) {
            let mut page = Vec::new();
            prop_assert!(encode(&[&values], &mut page));
            cuts.iter_mut().for_each(|cut| *cut %= values.len() + 1);
            cuts.sort_unstable();
            let parts: Vec<_> = cuts.as_chunks().0.iter().map(|[start, end]| *start..*end).collect();
            let expected = parts.iter().flat_map(|part| values[part.clone()].to_vec()).collect();
            prop_assert_eq!(decode(&page, values.len(), &parts), Some(expected));
        }
    }
}
