//! A plain twin of the rule-driven tokenizer: a backtracking regex engine, owned strings and no shortcuts.

use fancy_regex::Regex;

use crate::text::is_space;
use crate::text::tokenize::pattern::{CharSet, Node};
use crate::text::tokenize::rule_file::RuleFile;

/// A pattern's tree as `fancy-regex` source.
pub fn source(node: &Node, sets: &[CharSet]) -> String {
    let join = |nodes: &[Node], between| {
        nodes.iter().map(|node| source(node, sets)).collect::<Vec<_>>().join(between)
    };
    match node {
        Node::Text(text) => fancy_regex::escape(text).into_owned(),
        Node::Set(set) => {
            let range = |(first, last): &(u32, u32)| format!(r"\x{{{first:x}}}-\x{{{last:x}}}");
            format!("[{}]", sets[*set].0.iter().map(range).collect::<String>())
        }
        Node::All(parts) => join(parts, ""),
        Node::Any(choices) => format!("(?:{})", join(choices, "|")),
        Node::Repeat { min, max, lazy, of } => {
            let max = max.map(|max| max.to_string()).unwrap_or_default();
            format!("(?:{}){{{min},{max}}}{}", source(of, sets), if *lazy { "?" } else { "" })
        }
        Node::Ahead(body) => format!("(?={})", source(body, sets)),
        Node::NotAhead(body) => format!("(?!{})", source(body, sets)),
        Node::Behind(body) => format!("(?<={})", source(body, sets)),
        Node::NotBehind(body) => format!("(?<!{})", source(body, sets)),
        Node::Start => r"\A".into(),
        Node::End => r"\z".into(),
        Node::Dollar => r"(?=\n?\z)".into(),
    }
}

/// Each chunk, and whether a space was dropped after it.
pub fn chunks(text: &str) -> Vec<(String, bool)> {
    let characters: Vec<char> = text.chars().collect();
    let mut chunks: Vec<(String, bool)> = Vec::new();
    for mut run in characters.chunk_by(|&left, &right| is_space(left) == is_space(right)) {
        if let (Some(word), [' ', rest @ ..]) = (chunks.last_mut(), run) {
            word.1 = true;
            run = rest;
        }
        if !run.is_empty() {
            chunks.push((run.iter().collect(), false));
        }
    }
    chunks
}

/// For rules without `token_match`, like the built-in ones.
pub struct Plain {
    rules: RuleFile,
    prefix: Regex,
    suffix: Regex,
    infix: Regex,
    url: Regex,
}

impl Plain {
    pub fn new(json: &str) -> Self {
        let rules = RuleFile::parse(json).unwrap();
        assert!(rules.token_match.is_none());
        let [prefix, suffix, infix, url] = [&rules.prefix, &rules.suffix, &rules.infix, &rules.url_match]
            .map(|node| Regex::new(&source(node.as_ref().unwrap(), &rules.sets)).unwrap());
        Self { rules, prefix, suffix, infix, url }
    }

    pub fn tokenize(&self, text: &str) -> Vec<String> {
        let (mut tokens, mut spaced) = (Vec::new(), Vec::new());
        for (chunk, space) in chunks(text) {
            tokens.extend(self.split(&chunk));
            spaced.extend_from_slice(&tokens[spaced.len()..]);
            spaced.last_mut().unwrap().push_str(if space { " " } else { "" });
        }

        let mut matches = Vec::new();
        for start in 0..tokens.len() {
            let found = self.rules.phrases.values().filter(|phrase| tokens[start..].starts_with(phrase));
            matches.extend(found.map(|phrase| start..start + phrase.len()));
        }
        matches.sort_by_key(|found| (usize::MAX - found.len(), found.start));
        let mut result: Vec<Vec<String>> = tokens.iter().map(|token| vec![token.clone()]).collect();
        for (rank, found) in matches.iter().enumerate() {
            let (first, last) = (found.start, found.end - 1);
            let blocked = matches[..rank].iter().any(|other| other.contains(&first) || other.contains(&last));
            let text = spaced[first..last].concat() + &tokens[last];
            if !blocked && let Some(special) = self.rules.special_cases.get(&text) {
                result[found.clone()].fill(Vec::new());
                result[first] = special.clone();
            }
        }
        result.concat()
    }

    fn split(&self, word: &str) -> Vec<String> {
        let special = |text: &str| self.rules.special_cases.get(text);
        let length =
            |regex: &Regex, text: &str| regex.find(text).unwrap().map_or(0, |found| found.range().len());
        if let Some(tokens) = special(word) {
            return tokens.clone();
        }
        let mut prefix = length(&self.prefix, word);
        let mut suffix =
            length(&self.suffix, if self.rules.suffix_after_prefix { &word[prefix..] } else { word });
        if prefix > 0 && special(&word[prefix..]).is_some() {
            suffix = 0;
        } else if suffix > 0 && special(&word[..word.len() - suffix]).is_some() {
            prefix = 0;
        } else if prefix + suffix > word.len() {
            suffix = 0;
        }

        let mut tokens = Vec::new();
        if prefix + suffix > 0 {
            let end = word.len() - suffix;
            tokens.push(word[..prefix].to_owned());
            tokens.extend(self.split(&word[prefix..end]));
            tokens.push(word[end..].to_owned());
        } else {
            let mut start = 0;
            let is_url = self.url.is_match(word).unwrap();
            for infix in self.infix.find_iter(word).map(Result::unwrap) {
                if infix.start() > 0 && !is_url {
                    tokens.extend([&word[start..infix.start()], infix.as_str()].map(str::to_owned));
                    start = infix.end();
                }
            }
            tokens.push(word[start..].to_owned());
        }
        tokens.retain(|token| !token.is_empty());
        tokens
    }
}
