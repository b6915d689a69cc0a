//! The scan that every byte of a corpus goes through, and the step for control characters.

use super::Splicer;

/// Fixed-size groups of bytes, tested without branches, compile to vector instructions.
const LANES: usize = 16;

const LESS_THAN: u8 = 1;
const AMPERSAND: u8 = 2;
const MAYBE_CONTROL: u8 = 4;

/// Which bytes that call for a cleaning step a text holds.
#[derive(Clone, Copy)]
pub(super) struct Marks(u8);

impl Marks {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let Some(last) = bytes.last_chunk::<LANES>() else {
            return Self(marks(bytes));
        };
        // The last group overlaps the others, so no byte is left for a slow loop.
        Self(marks(&bytes[..bytes.len() / LANES * LANES]) | marks(last))
    }

    pub fn less_than(self) -> bool {
        self.0 & LESS_THAN != 0
    }

    pub fn ampersand(self) -> bool {
        self.0 & AMPERSAND != 0
    }

    pub fn maybe_control(self) -> bool {
        self.0 & MAYBE_CONTROL != 0
    }
}

#[inline(always)]
fn marks(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |marks, &byte| {
        marks
            | (u8::from(byte == b'<') * LESS_THAN)
            | (u8::from(byte == b'&') * AMPERSAND)
            | (u8::from(may_start_control(byte)) * MAYBE_CONTROL)
    })
}

/// Tabs and line ends are white space already. U+0080 to U+009F share their first byte with `£` and others.
#[inline(always)]
fn may_start_control(byte: u8) -> bool {
    ((byte < 0x20) & (byte != b'\t') & (byte != b'\n') & (byte != b'\r')) | (byte == 0x7F) | (byte == 0xC2)
}

/// Turns control characters into spaces.
pub(super) fn blank_controls(text: &str, out: &mut String) -> u64 {
    let bytes = text.as_bytes();
    let mut splicer = Splicer::new(text, out);
    let mut blank = |start: usize, group: &[u8]| {
        for (at, &byte) in (start..).zip(group) {
            if byte == 0xC2 {
                if bytes[at + 1] < 0xA0 {
                    splicer.cut(at..at + 2).push(' ');
                }
            } else if may_start_control(byte) {
                splicer.cut(at..at + 1).push(' ');
            }
        }
    };
    let (groups, rest) = bytes.as_chunks::<LANES>();
    for (index, group) in groups.iter().enumerate() {
        if group.iter().fold(false, |found, &byte| found | may_start_control(byte)) {
            blank(index * LANES, group);
        }
    }
    blank(bytes.len() - rest.len(), rest);
    splicer.finish()
}
