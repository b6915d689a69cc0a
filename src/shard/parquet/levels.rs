//! Repetition and definition levels, as runs of Parquet's RLE encoding.

use super::varint;

const STARTS_ROW: u8 = 0;
const CONTINUES_ROW: u8 = 1;
const SCALAR: u8 = 1;
const EMPTY_LIST: u8 = 1;
const ELEMENT: u8 = 3;

/// Writes the levels of a column with a value in each of its rows.
pub(super) fn put_scalars(rows: usize, out: &mut Vec<u8>) {
    put_runs([(SCALAR, rows)].into_iter(), out);
}

/// Writes the levels of a list column, and returns the number of repetition (or definition) levels.
pub(super) fn put_lists(lengths: &[usize], out: &mut Vec<u8>) -> usize {
    let repetitions = |length: &usize| [(STARTS_ROW, 1), (CONTINUES_ROW, length.saturating_sub(1))];
    let definitions = |&length: &usize| if length == 0 { (EMPTY_LIST, 1) } else { (ELEMENT, length) };
    put_runs(lengths.iter().flat_map(repetitions), out);
    put_runs(lengths.iter().map(definitions), out);
    lengths.iter().map(|&length| length.max(1)).sum()
}

fn put_runs(runs: impl Iterator<Item = (u8, usize)>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let mut runs = runs.filter(|&(_, count)| count > 0).peekable();
    while let Some((level, mut count)) = runs.next() {
        while let Some((_, more)) = runs.next_if(|&(next, _)| next == level) {
            count += more;
        }
        varint::put(out, (count as u64) << 1);
        out.push(level);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Passes over the levels that `put_scalars` wrote.
pub(super) fn take_scalars(page: &mut &[u8], rows: usize) -> Option<()> {
    let mut runs = take_prefixed(page)?;
    (take_run(&mut runs)? == (SCALAR, rows) && runs.is_empty()).then_some(())
}

/// Reads the levels that `put_lists` wrote, and returns where each row ends among the values.
pub(super) fn take_lists(page: &mut &[u8], rows: usize) -> Option<Vec<usize>> {
    // First the number of levels in each row.
    let mut ends: Vec<usize> = Vec::new();
    let mut repetitions = take_prefixed(page)?;
    while !repetitions.is_empty() {
        match take_run(&mut repetitions)? {
            (STARTS_ROW, count) if count <= rows - ends.len() => ends.resize(ends.len() + count, 1),
            (CONTINUES_ROW, count) => *ends.last_mut()? = ends.last()?.checked_add(count)?,
            _ => return None,
        }
    }

    let mut definitions = take_prefixed(page)?;
    let (mut level, mut left, mut end) = (ELEMENT, 0, 0usize);
    for row in &mut ends {
        if left == 0 {
            (level, left) = take_run(&mut definitions)?;
        }
        left = left.checked_sub(*row)?;
        match (level, *row) {
            (ELEMENT, length) => end = end.checked_add(length)?,
            (EMPTY_LIST, 1) => {}
            _ => return None,
        }
        *row = end;
    }
    (ends.len() == rows && left == 0 && definitions.is_empty()).then_some(ends)
}

/// Takes bytes that follow their 32-bit length.
pub(super) fn take_prefixed<'a>(page: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(*page.split_off(..4)?.first_chunk()?);
    page.split_off(..length as usize)
}

fn take_run(runs: &mut &[u8]) -> Option<(u8, usize)> {
    let header = u32::try_from(varint::take(runs)?).ok()?;
    let is_bit_packed = header & 1 == 1;
    (!is_bit_packed).then_some((*runs.split_off_first()?, header as usize >> 1))
}
