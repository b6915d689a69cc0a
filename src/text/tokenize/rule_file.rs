//! The JSON that `tools/export_spacy_rules.py` writes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pattern::{CharSet, Node};

const FORMAT_VERSION: u32 = 1;
/// Looking for a special case costs its length at every token, so that length is bounded.
const MAX_SPECIAL_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    format_version: u32,
    #[serde(rename = "source")]
    _source: String,
    /// Whether a suffix is sought in what the prefix leaves (spaCy 3) or in the whole word (spaCy 2).
    pub suffix_after_prefix: bool,
    pub prefix: Option<Node>,
    pub suffix: Option<Node>,
    pub infix: Option<Node>,
    pub token_match: Option<Node>,
    pub url_match: Option<Node>,
    pub sets: Vec<CharSet>,
    /// The tokens of each text that the patterns do not decide.
    pub special_cases: BTreeMap<String, Vec<String>>,
    /// For the second pass: special cases, and the tokens that the patterns alone make of them.
    pub phrases: BTreeMap<String, Vec<String>>,
    pub punctuation: CharSet,
    pub sentence_ends: Vec<String>,
}

impl RuleFile {
    pub fn parse(json: &str) -> Result<Self, String> {
        let rules: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if rules.format_version != FORMAT_VERSION {
            return Err(format!("its format_version is {}, not {FORMAT_VERSION}", rules.format_version));
        }
        for (text, tokens) in &rules.special_cases {
            if text.len() > MAX_SPECIAL_BYTES {
                return Err(format!("a special case is longer than {MAX_SPECIAL_BYTES} bytes"));
            }
            if tokens.concat() != *text || tokens.iter().any(String::is_empty) {
                return Err(format!("the tokens of the special case {text:?} do not spell it"));
            }
        }
        for (text, tokens) in &rules.phrases {
            if !rules.special_cases.contains_key(text) || !(1..=text.len()).contains(&tokens.len()) {
                return Err(format!("the phrase {text:?} is not a split of a special case"));
            }
        }
        Ok(rules)
    }
}
