//! The fuzz target for `--replace`, with the `regex` crate as its twin.

use regex::{NoExpand, Regex, RegexBuilder};

use super::linear_regex::LinearRegex;
use super::mask::MaskRule;
use crate::fuzz_input::{Choices, texts};
use crate::recipe::Select;

/// The first part is the pattern, and the others are texts.
pub(crate) fn replace(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let parts = texts(content);
    // The crate's own limit allows patterns that take seconds to compile.
    let Ok(twin) = RegexBuilder::new(&parts[0]).size_limit(200 << 10).build() else { return };
    if let Some(crate_searches) = choices.pick(&[Some(0), Some(1), Some(2), None]) {
        return compare_matches(&twin, crate_searches, &parts[1..]);
    }
    let Ok(replacement) = format!("{twin}=>$0").parse() else { return };
    let rules = MaskRule::all(&Select { replace: vec![replacement], ..Select::default() }).unwrap();
    for text in &parts[1..] {
        let mut masked = String::new();
        let matches = rules[0].apply(text, &mut masked);
        assert_eq!(matches, twin.find_iter(text).count() as u64);
        assert_eq!(if matches > 0 { &masked } else { &**text }, twin.replace_all(text, NoExpand("$0")));
    }
}

/// Our backtracker takes over after `crate_searches` matches.
pub(super) fn compare_matches(twin: &Regex, crate_searches: usize, texts: &[impl AsRef<str>]) {
    let mut ours = LinearRegex::new(twin.clone()).unwrap();
    ours.crate_searches = crate_searches;
    for text in texts.iter().map(AsRef::as_ref) {
        let mut found = Vec::new();
        ours.for_each_match(text, |range| found.push(range));
        let expected: Vec<_> = twin.find_iter(text).map(|it| it.range()).collect();
        assert_eq!(found, expected, "{twin} in {text:?}");
    }
}
