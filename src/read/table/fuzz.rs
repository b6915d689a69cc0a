//! The fast scanner of tables against plain twins, for tests and fuzzers.

use super::Dialect;

/// The last row end, found a byte at a time.
fn plain_last_boundary(bytes: &[u8]) -> Option<usize> {
    let (mut inside, mut may_open, mut boundary) = (false, true, None);
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == b'"' && (inside || may_open) {
            (inside, may_open) = (!inside, true);
        } else if !inside {
            may_open = b",\r\n".contains(&byte);
            if byte == b'\n' || (byte == b'\r' && bytes.get(at + 1).is_some_and(|&next| next != b'\n')) {
                boundary = Some(at + 1);
            }
        }
    }
    boundary
}

pub(in crate::read) fn compare_scanners(bytes: &[u8]) {
    let (dialect, mut fast, mut bytewise) = (Dialect::new(","), Vec::new(), Vec::new());
    assert_eq!(dialect.split(bytes, &mut fast), dialect.split_bytewise(bytes, &mut bytewise));
    assert_eq!(fast, bytewise);
    assert_eq!(dialect.last_boundary(bytes), plain_last_boundary(bytes));
    for start in (0..bytes.len()).take(64) {
        let in_tail = dialect.last_boundary_in_tail(&bytes[start..]).map(|end| start + end);
        assert!(in_tail.is_none() || in_tail == dialect.last_boundary(bytes));
    }
}
