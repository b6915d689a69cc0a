//! JSON Lines, and one JSON array of objects. Only the selected values are decoded.

mod as_array;
mod path;
mod shape;

use std::fmt;
use std::ops::Range;

pub(super) use as_array::as_array;
use memchr::memchr2;
use path::Found;
pub(super) use path::{KeyList, KeyPath, KeyPaths, array_index, value_at};
pub(crate) use path::{each_entry, look_up};
use serde::de::{DeserializeSeed, Deserializer, Visitor};
use serde_json::value::RawValue;
pub(super) use shape::FirstObject;

use super::block::{BlockError, BlockText, Visit};
use super::lines;
use super::record::{CellBuffer, CellPlace, Problem, Record};
use crate::recipe::ANNOTATED_COLUMNS;

const MAX_NESTING: usize = 128;

pub(super) fn line_records(keys: &KeyPaths, chunk: &BlockText, visit: Visit) -> Result<u64, BlockError> {
    let mut found = Vec::new();
    lines::records(chunk, false, visit, |text, cells| fill(keys, text, &mut found, cells))
}

/// Parses elements of an array whose `[` is already behind.
pub(super) fn array_records(keys: &KeyPaths, chunk: &BlockText, visit: Visit) -> Result<u64, BlockError> {
    let bytes = chunk.bytes;
    let (mut cells, mut found) = (CellBuffer::default(), Vec::new());
    let (mut at, mut line) = (0, 0);
    while at < bytes.len() || chunk.last {
        let end = element_end(bytes, at).unwrap_or(bytes.len());
        let start = end - bytes[at..end].trim_ascii_start().len();
        let raw = bytes[start..end].trim_ascii_end();
        line += lines::count(chunk.within_limit(at..start));
        // A block cannot end in the spaces after the array, so they count as part of its last element.
        let rest = if bytes.get(end) == Some(&b']') { &bytes[end + 1..] } else { &[] };
        chunk.check_size(line, end - at + rest.len() - rest.trim_ascii_start().len())?;
        let broken = |message: &str| Err(BlockError::At { line, message: message.to_owned() });
        let closes = match bytes.get(end) {
            Some(b',') => false,
            Some(b']') => true,
            Some(_) => return broken("invalid JSON: a } closes nothing"),
            None => return broken("the JSON array is never closed; the file is cut short or damaged"),
        };
        if !(closes && raw.is_empty()) {
            cells.clear();
            let text = chunk.text(start..start + raw.len());
            let text = text.and_then(|text| fill(keys, text, &mut found, &mut cells).map(|()| text));
            // After a syntax error there is no telling where the next element starts.
            if text.is_err()
                && let Err(error) = serde_json::from_str::<&RawValue>(&String::from_utf8_lossy(raw))
            {
                return broken(&invalid(&error));
            }
            visit(&Record::new(line, raw, text, &cells))?;
        }
        line += lines::count(&bytes[start..end]);
        at = end + 1;
        if closes {
            let extra = bytes[at..].trim_ascii_start().len();
            line += lines::count(&bytes[at..bytes.len() - extra]);
            if extra > 0 || !chunk.last {
                return Err(BlockError::At {
                    line,
                    message: "more follows the end of the JSON array".into(),
                });
            }
            break;
        }
    }
    Ok(line)
}

/// The end of the last comma between elements.
pub(super) fn last_boundary(bytes: &[u8]) -> Option<usize> {
    let mut boundary = 0;
    while let Some(comma) = element_end(bytes, boundary).filter(|&end| bytes[end] == b',') {
        boundary = comma + 1;
    }
    (boundary > 0).then_some(boundary)
}

/// The brackets and commas outside strings, from `at` on.
fn punctuation(bytes: &[u8], mut at: usize) -> impl Iterator<Item = (usize, u8)> {
    std::iter::from_fn(move || {
        loop {
            let byte = *bytes.get(at)?;
            at += 1;
            match byte {
                b'[' | b']' | b'{' | b'}' | b',' => return Some((at - 1, byte)),
                b'"' => loop {
                    at += memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                },
                _ => {}
            }
        }
    })
}

/// The comma or closing bracket after the element that starts at `start`.
fn element_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut depth = 0usize;
    for (at, byte) in punctuation(bytes, start) {
        match byte {
            b'[' | b'{' => depth += 1,
            _ if depth == 0 => return Some(at),
            b',' => {}
            _ => depth -= 1,
        }
    }
    None
}

/// Whether a value inside a record takes the record past the limit.
fn nests_too_deep(value: &str) -> bool {
    let mut depth = 1usize;
    value.len() >= 2 * MAX_NESTING
        && value.starts_with(['[', '{'])
        && punctuation(value.as_bytes(), 0).any(|(_, byte)| {
            match byte {
                b'[' | b'{' => depth += 1,
                b',' => {}
                // A damaged record may close more than it opens.
                _ => depth = depth.saturating_sub(1),
            }
            depth > MAX_NESTING
        })
}

/// Adds the cells of one record.
fn fill(keys: &KeyPaths, text: &str, found: &mut Vec<Found>, cells: &mut CellBuffer) -> Result<(), Problem> {
    let Err(problem) = fill_strictly(keys, text, found, cells) else { return Ok(()) };
    let repaired = non_finite_as_null(text).ok_or(problem)?;
    cells.clear();
    fill_strictly(keys, &repaired, found, cells)?;
    // The slots point into the repaired copy, so that copy is appended to the built values.
    let moved = |range: &Range<usize>| cells.built.len() + range.start..cells.built.len() + range.end;
    for slot in &mut cells.slots {
        match slot {
            CellPlace::Text(range) => *slot = CellPlace::BuiltText(moved(range)),
            CellPlace::Json(range) => *slot = CellPlace::BuiltJson(moved(range)),
            _ => {}
        }
    }
    cells.built.push_str(&repaired);
    Ok(())
}

/// A copy with `null` for each bare `NaN` and `Infinity`, if there are any. Python's `json` writes them.
pub(crate) fn non_finite_as_null(text: &str) -> Option<String> {
    let (mut repaired, mut copied) = (String::new(), 0);
    for (end, _) in punctuation(text.as_bytes(), 0) {
        let before = text[copied..end].trim_ascii_end();
        if let Some(kept) = ["NaN", "-Infinity", "Infinity"].iter().find_map(|word| before.strip_suffix(word))
        {
            repaired.extend([kept, "null"]);
            copied = end;
        }
    }
    (copied > 0).then(|| repaired + &text[copied..])
}

fn fill_strictly(
    keys: &KeyPaths,
    text: &str,
    found: &mut Vec<Found>,
    cells: &mut CellBuffer,
) -> Result<(), Problem> {
    let is_whole = |key: &KeyPath| key.expected && key.path == ANNOTATED_COLUMNS[0];
    let object = match text.trim_ascii_start().as_bytes() {
        [b'{', ..] => text,
        // An annotated record may be a pair, of which no key can be selected.
        [b'[', ..] if keys.list.iter().any(is_whole) && !nests_too_deep(text.trim_ascii_start()) => "{}",
        _ => return Err(Problem::Bad("the record is not a JSON object".into())),
    };
    found.clear();
    found.resize(keys.list.len(), None);
    let mut too_deep = false;
    each_entry(object, &mut |name, value| {
        too_deep |= nests_too_deep(value);
        if !too_deep {
            keys.candidates(name, |at| look_up(&keys.list[at].path, name, value, text, &mut found[at]));
        }
    })
    .map_err(|error| Problem::Bad(invalid(&error)))?;
    if too_deep {
        return Err(Problem::Bad(format!("the JSON nests deeper than the limit of {MAX_NESTING}")));
    }
    for (key, found) in keys.list.iter().zip(found.drain(..)) {
        let whole = is_whole(key).then(|| text.len() - text.trim_ascii_start().len()..text.len());
        let Some(range) = whole.or(found.map(|(range, _)| range)) else {
            cells.slots.push(if key.expected { CellPlace::Null } else { CellPlace::Absent });
            continue;
        };
        let value = &text[range.clone()];
        match value.as_bytes() {
            [b'"', inner @ ..] if memchr::memchr(b'\\', inner).is_some() => {
                let slot = built_slot(value, cells)?;
                cells.slots.push(slot);
            }
            [b'"', ..] => cells.slots.push(CellPlace::Text(range.start + 1..range.end - 1)),
            [b'[' | b'{', ..] => cells.slots.push(CellPlace::Json(range)),
            b"null" => cells.slots.push(CellPlace::Null),
            _ => cells.slots.push(CellPlace::Text(range)),
        }
    }
    Ok(())
}

/// Decodes a value into the built values of `cells`.
pub(super) fn built_slot(value: &str, cells: &mut CellBuffer) -> Result<CellPlace, Problem> {
    Ok(match value.as_bytes() {
        [b'"', ..] => {
            let (start, mut reader) = (cells.built.len(), serde_json::Deserializer::from_str(value));
            Append(&mut cells.built).deserialize(&mut reader).map_err(|error| undecodable(value, &error))?;
            CellPlace::BuiltText(start..cells.built.len())
        }
        [b'[' | b'{', ..] => CellPlace::BuiltJson(cells.append(value)),
        b"null" => CellPlace::Null,
        _ => CellPlace::BuiltText(cells.append(value)),
    })
}

/// Why a string cannot be decoded. JavaScript and Python write half of a surrogate pair where they cut an emoji.
fn undecodable(string: &str, error: &serde_json::Error) -> Problem {
    let (mut units, mut rest) = (Vec::new(), string);
    while let Some((before, escape)) = rest.split_once('\\') {
        let unit = escape.strip_prefix('u').and_then(|digits| u16::from_str_radix(digits.get(..4)?, 16).ok());
        // A space stands for any other text, which only has to keep two halves apart.
        units.extend((!before.is_empty()).then_some(0x20).into_iter().chain([unit.unwrap_or(0x20)]));
        rest = escape.get(if unit.is_some() { 5 } else { 1 }..).unwrap_or_default();
    }
    Problem::Bad(match char::decode_utf16(units).find_map(Result::err) {
        Some(half) => format!(
            "invalid JSON: \\u{:04x} is half of a surrogate pair, as when a text is cut within an emoji",
            half.unpaired_surrogate()
        ),
        None => invalid(error),
    })
}

/// Serde's message without its position, which counts from the record and not from the file.
fn invalid(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!("invalid JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
}

/// Appends a decoded JSON string.
struct Append<'s>(&'s mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push_str(text);
        Ok(())
    }
}
