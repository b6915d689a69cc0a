//! Masking: addresses, and the matches of users' patterns, become fixed texts.

use std::ops::Range;

use regex::Regex;
use serde_json::Value;

use super::clean::{CleanCounts, Cleaner};
use super::linear_regex::LinearRegex;
use crate::recipe::{MaskKind, Recipe, Select};
use crate::{Error, Result};

/// Scripts without spaces are left out, since an address would take the words around it along.
const LETTER: &str = r"\p{Latin}\p{Greek}\p{Cyrillic}";
/// A boundary of ASCII words. The Unicode one would slow the search of any other text many times over.
const EDGE: &str = r"(?-u:\b)";

/// The token, and a pattern without groups. No pattern reads past the start of its next match, so finding all
/// matches takes linear time.
fn built_in(kind: MaskKind) -> (&'static str, String) {
    match kind {
        MaskKind::Email => {
            ("EMAIL", format!(r"[{LETTER}0-9_][{LETTER}0-9_%+.'\-]*@(?:[{LETTER}0-9\-]+\.)+[{LETTER}]{{2,}}"))
        }
        MaskKind::Url => {
            let outside = r#"\s<>"\u3000-\u303f\uff00-\uffef"#;
            let start = format!(r"(?i-u:https?://|ftp://|{EDGE}www\.)");
            ("URL", format!(r"{start}[^{outside}]*[^{outside}.,;:!?'’”)\]}}]"))
        }
        MaskKind::Ip => {
            let (byte, group) = ("(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])", "[0-9a-fA-F]{1,4}");
            let four = format!(r"(?:{byte}\.){{3}}{byte}{EDGE}");
            let six = format!("(?:{group}:){{7}}{group}{EDGE}");
            // Only the prefixes in use count before `::`, which code such as `Face::add` has too.
            let prefix = "(?:[23][0-9a-fA-F]|[fF][c-fC-F])[0-9a-fA-F]{2}";
            let short = format!("{prefix}(?::{group}){{0,6}}::(?:{group}(?::{group}){{0,6}}{EDGE})?");
            ("IP", format!("{EDGE}(?:{four}|{six}|{short})"))
        }
        MaskKind::Phone => {
            let international = r"\+[0-9]{1,3}(?:[ .\-]?\([0-9]{1,4}\))?(?:[ .\-]?[0-9]){7,12}";
            let area = format!(r"(?:{EDGE}1[ .\-])?(?:\([0-9]{{3}}\)[ \-]?|{EDGE}[0-9]{{3}}[ .\-])");
            let american = format!(r"{area}[0-9]{{3}}[ .\-][0-9]{{4}}");
            let national = format!(r"{EDGE}0[1-9][0-9]{{0,3}}[ \-][0-9]{{3,4}}[ \-]?[0-9]{{3,4}}");
            // Each space stands in a class. Web pages keep a number on one line with no-break spaces.
            let number =
                format!("(?:{international}|{american}|{national})").replace(' ', r" \x{a0}\x{202f}");
            ("PHONE", format!("{number}(?:x[0-9]{{1,5}})?{EDGE}"))
        }
    }
}

/// One search through a text.
#[derive(Clone)]
pub(crate) enum MaskRule {
    /// The kinds of `--mask`: a pattern with a group for each, and their tokens.
    Addresses(Regex, Vec<&'static str>),
    /// One `--replace`, and its text.
    Replacement(LinearRegex, String),
}

impl MaskRule {
    /// The rules of a recipe, in order. The built-in kinds share the first, so that where two overlap, as in
    /// `ann@www.example.org`, the one that starts first takes the whole.
    pub fn all(select: &Select) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        if !select.mask.is_empty() {
            let kinds = select.mask.iter().map(|kind| built_in(*kind));
            let (tokens, groups): (_, Vec<_>) =
                kinds.map(|(token, pattern)| (token, format!("({pattern})"))).unzip();
            let pattern =
                Regex::new(&groups.join("|")).map_err(|error| Error::Internal(error.to_string()))?;
            rules.push(Self::Addresses(pattern, tokens));
        }
        for rule in &select.replace {
            rules.push(Self::Replacement(LinearRegex::new(rule.pattern.clone())?, rule.text.clone()));
        }
        Ok(rules)
    }

    /// The rule of `--mask` among all the `rules` of a recipe.
    pub fn of_addresses<'r>(select: &Select, rules: &'r [Self]) -> Option<&'r Self> {
        rules.first().filter(|_| !select.mask.is_empty())
    }

    pub fn finds(&self, text: &str) -> bool {
        let (Self::Addresses(regex, _) | Self::Replacement(LinearRegex { regex, .. }, _)) = self;
        regex.is_match(text)
    }

    /// Returns the number of matches. If there are any, the masked text is appended to `out`.
    pub fn apply(&self, text: &str, out: &mut String) -> u64 {
        let (mut done, mut matches) = (0, 0);
        let mut replace = |found: Range<usize>, with: &str| {
            out.push_str(&text[done..found.start]);
            out.push_str(with);
            (done, matches) = (found.end, matches + 1);
        };
        match self {
            Self::Replacement(pattern, with) => pattern.for_each_match(text, |found| replace(found, with)),
            Self::Addresses(pattern, tokens) if let [only] = tokens[..] => {
                pattern.find_iter(text).for_each(|found| replace(found.range(), only));
            }
            Self::Addresses(pattern, tokens) if pattern.is_match(text) => {
                for groups in pattern.captures_iter(text) {
                    let mut groups = groups.iter().skip(1).zip(tokens);
                    if let Some((found, with)) = groups.find_map(|(found, with)| Some((found?, with))) {
                        replace(found.range(), with);
                    }
                }
            }
            Self::Addresses(..) => {}
        }
        if matches > 0 {
            out.push_str(&text[done..]);
        }
        matches
    }
}

/// Masks a cell that is otherwise stored as it was read.
#[derive(Clone)]
pub(crate) struct CellMasker {
    mask: Cleaner,
    clean: Cleaner,
    clean_and_mask: Cleaner,
}

impl CellMasker {
    /// None if there is nothing to mask.
    pub fn new(recipe: &Recipe, masks: &[MaskRule]) -> Option<Self> {
        let text = recipe.text_fields().next().filter(|_| !masks.is_empty())?;
        let (mask, clean) = (Cleaner::new(&[]).masking(masks), Cleaner::of(text, &[]));
        Some(Self { mask, clean, clean_and_mask: Cleaner::of(text, masks) })
    }

    /// Where markup hides a match, as in `ann&#64;example.org`, the text is cleaned too.
    pub fn text<'a>(&'a mut self, text: &'a str) -> &'a str {
        let (unused, mut counts) = (&mut CleanCounts::default(), CleanCounts::default());
        let (masked, cleaned) = (self.mask.clean(text, unused), self.clean_and_mask.clean(text, &mut counts));
        if counts.masked == 0 || self.clean.clean(masked, unused) == cleaned { masked } else { cleaned }
    }

    /// Masks each string of an array or object, whose escapes would hide matches.
    pub fn json(&mut self, json: &str) -> String {
        let Ok(value) = serde_json::from_str::<Value>(json) else { return self.text(json).to_owned() };
        let masked = self.value(&value);
        if masked == value { json.to_owned() } else { masked.to_string() }
    }

    fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(keys) => {
                keys.iter().map(|(key, item)| (self.text(key).to_owned(), self.value(item))).collect()
            }
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mask = vec![MaskKind::Email, MaskKind::Url, MaskKind::Ip, MaskKind::Phone];
        let (rules, mut out) = (MaskRule::all(&Select { mask, ..Select::default() }).unwrap(), String::new());
        let lines = text.lines().map(|line| match rules[0].apply(line, &mut out) {
            0 => line.to_owned(),
            _ => std::mem::take(&mut out),
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn each_address_becomes_one_token() {
        let cases = [
            ("Ask o'neil.j+x@mail.example.co.uk.", "Ask EMAIL."),
            ("'jürgen@bücher.example', <ann@www.example.org>", "'EMAIL', <EMAIL>"),
            ("请联系ann@example.org谢谢", "请联系EMAIL谢谢"),
            ("(see HTTPS://ann@example.org/a?b=1), www.example.org.", "(see URL), URL."),
            ("192.0.2.1:80, 2001:db8::1 or 2001:db8:0:0:0:0:0:1", "IP:80, IP or IP"),
            ("+44 20 7946 0958, (202) 555-0143, 1-800-555-0199", "PHONE, PHONE, PHONE"),
            ("+1 (202) 555-0143 or 020 7946 0958.", "PHONE or PHONE."),
        ];
        let (texts, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        assert_eq!(masked(&texts.join("\n")), expected.join("\n"));
    }

    #[test]
    fn lookalikes_stay() {
        let text = "@ann paid 3@4.50 on 2024-01-15 at 12:30:45\nawww.that was 1 000 000, in 1990-1995\n\
                    Face::add in 1.2.3 or 300.1.2.3, order 2025550143, up +12.5";
        assert_eq!(masked(text), text);
    }
}
