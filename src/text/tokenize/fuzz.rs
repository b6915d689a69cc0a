//! Fuzz targets for the pattern engine and for rule files, with `fancy-regex` as the plain twin.

use std::sync::{Arc, LazyLock};

use super::pattern::{Builder, CharSet, Matcher, Node, States};
use super::plain::{self, Plain};
use super::{ENGLISH, ENGLISH_2_3, Lexer, Tokenizer, sentence_starts};
use crate::fuzz_input::{Choices, first_part, texts};
use crate::text::is_space;

static BUILT_IN: LazyLock<[(Arc<Tokenizer>, Plain); 2]> = LazyLock::new(|| {
    [ENGLISH, ENGLISH_2_3].map(|json| (Arc::new(Tokenizer::from_rules(json, "").unwrap()), Plain::new(json)))
});

/// The texts of the tokens, having checked that their spans say the same.
pub(super) fn words(lexer: &mut Lexer, text: &str) -> Vec<String> {
    let earlier = lexer.intern(":");
    let mut tokens = vec![earlier];
    lexer.tokenize(text, &mut tokens).unwrap();
    assert_eq!(tokens.remove(0), earlier);
    let words: Vec<String> = tokens.iter().map(|&token| lexer.text(token).to_owned()).collect();
    assert_eq!(lexer.spans(text, &tokens).map(|span| &text[span]).collect::<Vec<_>>(), words);
    words
}

pub(super) fn compare_tokens(lexer: &mut Lexer, plain: &Plain, text: &str) {
    let expected = plain.tokenize(text);
    assert_eq!(words(lexer, text), expected);
    assert_eq!(words(lexer, text), expected, "from the cache");
}

/// The first part is a rule file, unless a built-in one is chosen. The others are texts.
pub(crate) fn rules(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let parts = texts(content);
    if let Some(version) = choices.pick(&[None, Some(0), Some(1)]) {
        let (tokenizer, plain) = &BUILT_IN[version];
        let mut lexer = Lexer::new(tokenizer.clone());
        // The twin backtracks, and gives up on a long word.
        for text in parts.iter().filter(|text| text.split(is_space).all(|word| word.len() < 100)) {
            compare_tokens(&mut lexer, plain, text);
        }
    } else if let Ok(tokenizer) = Tokenizer::from_rules(&parts[0], "") {
        let mut lexer = Lexer::new(Arc::new(tokenizer));
        for text in &parts[1..] {
            let mut tokens = Vec::new();
            if lexer.tokenize(text, &mut tokens).is_ok() {
                assert_eq!(words(&mut lexer, text).concat().replace(' ', ""), text.replace(' ', ""));
                assert!(sentence_starts(&tokens).all(|start| start < tokens.len()));
            }
        }
    }
}

/// The first part is the choices that build a pattern, and each later byte is a character or a text's end.
pub(crate) fn pattern(input: &[u8]) {
    let (choices, letters) = first_part(Choices::split(input).1);
    let letter = |byte: &u8| ['a', 'b', 'é', '😀', '\n', 'Z', ' '][usize::from(*byte) % 7];
    let letters: String = letters.iter().map(letter).collect();
    let texts: Vec<_> = letters.split(' ').map(|text| text.chars().take(16).collect()).collect();
    compare_pattern(&any_node(&mut Choices(choices), 4), &texts);
}

fn reading_node(choices: &mut Choices) -> Node {
    let text = choices.pick(&[Some("a"), Some("b"), Some("é"), Some("ab"), Some("\n"), None]);
    text.map_or(Node::Set(0), |text| Node::Text(text.into()))
}

/// Whatever is repeated reads a character, as engines differ on empty loops.
fn any_node(choices: &mut Choices, depth: u32) -> Node {
    let inner = |choices: &mut Choices| any_node(choices, depth - 1);
    match choices.byte() % if depth == 0 { 8 } else { 16 } {
        0..=2 => reading_node(choices),
        3 => Node::Start,
        4 => Node::End,
        5 => Node::Dollar,
        6 => Node::Behind(reading_node(choices).into()),
        7 => Node::NotBehind(reading_node(choices).into()),
        8 | 9 => Node::All((0..choices.pick(&[2, 3])).map(|_| inner(choices)).collect()),
        10 | 11 => Node::Any((0..choices.pick(&[2, 3])).map(|_| inner(choices)).collect()),
        12 => Node::Ahead(inner(choices).into()),
        13 => Node::NotAhead(inner(choices).into()),
        _ => {
            let (min, max) = choices.pick(&[(0, None), (1, None), (0, Some(1)), (2, Some(3))]);
            let (lazy, of) = (choices.flag(), Node::All(vec![reading_node(choices), inner(choices)]));
            Node::Repeat { min, max, lazy, of: of.into() }
        }
    }
}

pub(super) fn compare_pattern(node: &Node, texts: &[String]) {
    let sets = [CharSet(vec![('a'.into(), 'b'.into()), ('😀'.into(), '😀'.into())])];
    let source = plain::source(node, &sets);
    let regex = fancy_regex::Regex::new(&source).unwrap();
    let mut builder = Builder::new(&sets);
    let pattern = builder.add(node).unwrap();
    let (automata, mut states) = (builder.finish().unwrap(), States::default());
    for text in texts {
        let mut matcher = Matcher::new(&automata, &mut states, usize::MAX);
        let found = matcher.search(pattern, text);
        if let Ok(expected) = regex.find(text) {
            assert_eq!(found, expected.map(|found| found.range()), "{source} in {text:?}");
        }
    }
}
