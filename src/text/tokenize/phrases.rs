//! spaCy 3's second pass, which restores special cases that splitting a larger chunk took apart.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::rule_file::RuleFile;
use super::symbols::Symbols;
use super::token::Token;
use crate::text::is_space;

/// A trie of token sequences, whose root is node 0.
#[derive(Default)]
pub(super) struct Phrases {
    edges: HashMap<(u32, Token), u32>,
    /// The nodes at which a phrase ends, and whether its replacement can differ from it.
    ends: HashMap<u32, bool>,
    replacements: HashMap<Box<str>, Box<[Token]>>,
    /// The longest token of each phrase that spans several chunks. A chunk that holds one needs the second pass.
    telltales: HashSet<Token>,
    /// No phrase holds a symbol from this one up.
    symbols: usize,
}

impl Phrases {
    pub fn new(rules: &RuleFile, symbols: &mut Symbols) -> Self {
        let mut phrases = Self::default();
        for (text, pieces) in &rules.phrases {
            let mut intern = |pieces: &[String]| pieces.iter().map(|piece| symbols.intern(piece)).collect();
            let tokens: Box<[Token]> = intern(pieces);
            let replacement = intern(&rules.special_cases[text]);
            let end = tokens.iter().fold(0, |node, &token| {
                let new = phrases.edges.len() as u32 + 1;
                *phrases.edges.entry((node, token)).or_insert(new)
            });
            *phrases.ends.entry(end).or_default() |= tokens != replacement;
            if text.contains(is_space) && tokens != replacement {
                phrases.telltales.extend(tokens.iter().max_by_key(|&&token| symbols.text(token).len()));
            }
            phrases.replacements.insert(text.as_str().into(), replacement);
        }
        phrases.symbols = symbols.len();
        phrases
    }

    /// Whether a text with this chunk in it can be changed by the pass. Few are, so most texts skip it.
    pub fn may_change(&self, chunk: &[Token]) -> bool {
        (0..chunk.len()).any(|start| {
            chunk[start].symbol() < self.symbols
                && (self.telltales.contains(&chunk[start])
                    || self.matches_at(chunk, start).any(|(_, changes)| changes))
        })
    }

    /// Rewrites `out[first..]`, the tokens of `text`.
    pub fn apply(&self, text: &str, symbols: &Symbols, out: &mut Vec<Token>, first: usize) {
        let tokens = out.split_off(first);
        let mut spans = symbols.spans(text, &tokens);
        let (mut copied, mut measured) = (0, 0);
        for found in self.choose(&tokens) {
            let Some(head) = spans.nth(found.start - measured) else { break };
            let end = spans.by_ref().take(found.len() - 1).last().map_or(head.end, |tail| tail.end);
            measured = found.end;
            // Phrases match across spaces, but only the exact text of a special case is replaced.
            if let Some(replacement) = text.get(head.start..end).and_then(|text| self.replacements.get(text))
            {
                out.extend_from_slice(&tokens[copied..found.start]);
                out.extend_from_slice(replacement);
                copied = found.end;
            }
        }
        out.extend_from_slice(&tokens[copied..]);
    }

    /// The matches that win, in order. Longer and then earlier ones go first, and one that loses still blocks
    /// later ones.
    fn choose(&self, tokens: &[Token]) -> Vec<Range<usize>> {
        let mut matches: Vec<_> = (0..tokens.len())
            .flat_map(|start| self.matches_at(tokens, start).map(move |(end, _)| start..end))
            .collect();
        matches.sort_unstable_by_key(|found| (Reverse(found.len()), found.start));
        let mut taken = vec![false; tokens.len()];
        matches.retain(|found| {
            let free = !taken[found.start] && !taken[found.end - 1];
            taken[found.clone()].fill(true);
            free
        });
        matches.sort_unstable_by_key(|found| found.start);
        matches
    }

    /// The end of each phrase that starts at `start`, and whether its replacement can differ from it.
    fn matches_at(&self, tokens: &[Token], start: usize) -> impl Iterator<Item = (usize, bool)> {
        let known = tokens[start..].iter().take_while(|token| token.symbol() < self.symbols);
        let nodes = known.scan(0, |node, &token| {
            *node = *self.edges.get(&(*node, token))?;
            Some(*node)
        });
        nodes.zip(start + 1..).filter_map(|(node, end)| Some((end, *self.ends.get(&node)?)))
    }
}
