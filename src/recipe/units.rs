//! Values that are written as a number or a short phrase, in flags and recipes alike.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A number, or text that spells one with its unit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a whole number, or text such as \"256MB\" or \"1%\"")]
pub(super) enum Written {
    Number(u64),
    Text(String),
}

impl Written {
    fn parse<T: FromStr<Err = String>>(self) -> Result<T, String> {
        match self {
            Self::Number(number) => number.to_string().parse(),
            Self::Text(text) => text.parse(),
        }
    }
}

/// A number of bytes, such as `4096`, `"256MB"` or `"1GiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<bytesize::ByteSize>() {
            Ok(size) if (1..=i64::MAX as u64).contains(&size.0) => Ok(Self(size.0)),
            _ => Err(format!("{text:?} is not a size such as 256MB or 1GiB")),
        }
    }
}

impl TryFrom<Written> for Size {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.parse()
    }
}

impl From<Size> for Written {
    fn from(size: Size) -> Self {
        Self::Number(size.0)
    }
}

/// A share of the rows, such as `"2.5%"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Percent(pub f64);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok())
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a share from 0% to 100%"))
    }
}

impl TryFrom<String> for Percent {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Percent> for String {
    fn from(percent: Percent) -> Self {
        format!("{}%", percent.0)
    }
}

/// How many rows may be rejected: a count, or a share such as `"1%"` of all rows read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) enum RejectLimit {
    Rows(u64),
    Share(Percent),
}

impl Default for RejectLimit {
    fn default() -> Self {
        Self::Rows(0)
    }
}

impl RejectLimit {
    pub fn allows(self, rejected: u64, read: u64) -> bool {
        match self {
            Self::Rows(most) => rejected <= most,
            Self::Share(Percent(most)) => rejected as f64 * 100.0 <= most * read as f64,
        }
    }
}

impl FromStr for RejectLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('%') {
            return text.parse().map(Self::Share);
        }
        text.trim()
            .parse()
            .map(Self::Rows)
            .map_err(|_| format!("{text:?} is not a count or a share such as 1%"))
    }
}

impl fmt::Display for RejectLimit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rows(rows) => write!(out, "{rows}"),
            Self::Share(share) => out.write_str(&String::from(share)),
        }
    }
}

impl TryFrom<Written> for RejectLimit {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.parse()
    }
}

impl From<RejectLimit> for Written {
    fn from(limit: RejectLimit) -> Self {
        match limit {
            RejectLimit::Rows(rows) => Self::Number(rows),
            RejectLimit::Share(share) => Self::Text(share.into()),
        }
    }
}

/// Reads a flag's word as the recipe would read it.
pub(super) fn keyword<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, String> {
    serde_json::from_value(word.trim().to_lowercase().into())
        .map_err(|error| error.to_string().replace("unknown variant", "unknown choice"))
}

/// The word that flags and recipes use for a choice.
pub(crate) fn word_for(choice: impl Serialize) -> String {
    match serde_json::to_value(choice) {
        Ok(serde_json::Value::String(word)) => word,
        Ok(other) => other.to_string(),
        Err(error) => error.to_string(),
    }
}
