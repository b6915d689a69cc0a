//! Values written as Python writes them: by `json.dumps`, and by `str`.

use std::fmt::Write;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};
use unicode_categories::UnicodeCategories;

const MAX_DEPTH: usize = 100;

/// What `str.strip` removes.
pub(super) fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

/// How a value is spelled.
pub(super) struct Notation<'a> {
    /// JSON, or else Python's `repr`.
    pub is_json: bool,
    pub ensure_ascii: bool,
    pub sort_keys: bool,
    pub indent: Option<String>,
    pub item_separator: &'a str,
    pub key_separator: &'a str,
}

impl Notation<'_> {
    pub fn repr() -> Self {
        let (item_separator, key_separator) = (", ", ": ");
        Self {
            is_json: false,
            ensure_ascii: false,
            sort_keys: false,
            indent: None,
            item_separator,
            key_separator,
        }
    }

    /// Fails past `limit` bytes, since a small value that holds one list many times over can spell a huge text.
    pub fn spell(&self, value: &Value, limit: usize) -> Result<String, Error> {
        let mut out = String::new();
        self.write(value, 0, limit, &mut out).map(|()| out)
    }

    fn write(&self, value: &Value, depth: usize, limit: usize, out: &mut String) -> Result<(), Error> {
        if depth > MAX_DEPTH || out.len() > limit {
            return Err(ErrorKind::OutOfFuel.into());
        }
        match value.kind() {
            ValueKind::String if self.is_json => self.json_string(value.as_str().unwrap_or_default(), out),
            ValueKind::String => repr_string(value.as_str().unwrap_or_default(), out),
            ValueKind::None if self.is_json => out.push_str("null"),
            ValueKind::Bool if self.is_json => out.push_str(if value.is_true() { "true" } else { "false" }),
            ValueKind::Number if !value.is_integer() => float(f64::try_from(value.clone())?, out),
            ValueKind::None | ValueKind::Bool | ValueKind::Number => out.push_str(&value.to_string()),
            ValueKind::Seq | ValueKind::Iterable => {
                let brackets = match value.is_tuple() && !self.is_json {
                    true if value.len() == Some(1) => ["(", ",)"],
                    true => ["(", ")"],
                    false => ["[", "]"],
                };
                self.joined(brackets, value.try_iter()?, depth, out, |item, out| {
                    self.write(item, depth + 1, limit, out)
                })?;
            }
            ValueKind::Map => {
                let mut keys: Vec<Value> = value.try_iter()?.collect();
                if self.sort_keys {
                    keys.sort();
                }
                self.joined(["{", "}"], keys.into_iter(), depth, out, |key, out| {
                    let quoted = (self.is_json && key.as_str().is_none())
                        .then(|| self.spell(key, limit))
                        .transpose()?;
                    self.write(&quoted.map_or_else(|| key.clone(), Value::from), depth + 1, limit, out)?;
                    out.push_str(self.key_separator);
                    self.write(&value.get_item(key)?, depth + 1, limit, out)
                })?;
            }
            ValueKind::Undefined if !self.is_json => out.push_str("Undefined"),
            kind => {
                return Err(Error::new(
                    ErrorKind::InvalidOperation,
                    format!("cannot write a value that is {kind}"),
                ));
            }
        }
        Ok(())
    }

    fn joined(
        &self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = Value>,
        depth: usize,
        out: &mut String,
        write: impl Fn(&Value, &mut String) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let new_line = |depth: usize, out: &mut String| {
            if let Some(indent) = &self.indent {
                out.push('\n');
                out.extend(std::iter::repeat_n(indent.as_str(), depth));
            }
        };
        out.push_str(open);
        let mut is_empty = true;
        for item in items {
            if !std::mem::take(&mut is_empty) {
                out.push_str(self.item_separator);
            }
            new_line(depth + 1, out);
            write(&item, out)?;
        }
        if !is_empty {
            new_line(depth, out);
        }
        out.push_str(close);
        Ok(())
    }

    fn json_string(&self, text: &str, out: &mut String) {
        let quoted = serde_json::to_string(text).unwrap_or_default();
        if !self.ensure_ascii {
            return out.push_str(&quoted);
        }
        for unit in quoted.encode_utf16() {
            // Writing to a String cannot fail.
            let _ = if unit < 0x7f {
                out.write_char(char::from(unit as u8))
            } else {
                write!(out, "\\u{unit:04x}")
            };
        }
    }
}

fn repr_string(text: &str, out: &mut String) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for character in text.chars() {
        let code = u32::from(character);
        let _ = match character {
            '\n' | '\r' | '\t' | '\\' => write!(out, "{}", character.escape_default()),
            _ if character == quote => write!(out, "\\{quote}"),
            ' '..='~' => out.write_char(character),
            _ if !(character.is_other() || character.is_separator()) => out.write_char(character),
            ..='\u{ff}' => write!(out, "\\x{code:02x}"),
            ..='\u{ffff}' => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
    }
    out.push(quote);
}

/// Rust and Python turn to exponents at the same sizes, but Python gives them a sign and two digits.
fn float(number: f64, out: &mut String) {
    let text = format!("{number:?}");
    let parts = text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    out.push_str(&parts.map_or_else(|| text.clone(), |(digits, power)| format!("{digits}e{power:+03}")));
}
