//! The fuzz target for vector files. The standard library's reader of numbers is the plain twin.

use std::collections::HashMap;

use super::Vectors;
use super::number::leading_number;
use crate::Error;
use crate::fuzz_input::Choices;

pub(crate) fn vectors(input: &[u8]) {
    let (_, content) = Choices::split(input);
    let text = String::from_utf8_lossy(content);
    text.match_indices(' ').for_each(|(space, _)| compare_number(&text[space + 1..]));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    let loaded = Vectors::load(file.path().to_str().unwrap());
    assert!(matches!(loaded, Ok(_) | Err(Error::Input { .. })));
    if let Some(expected) = plain_rows(&text) {
        let loaded = loaded.unwrap();
        assert_eq!(loaded.tokens().len(), expected.len());
        expected.iter().for_each(|(token, values)| assert_eq!(&loaded.vector(token), values));
    }
}

fn plain_number(field: &str) -> Option<f32> {
    field.parse::<f64>().ok().map(|number| number as f32).filter(|number| number.is_finite())
}

/// The first field of `text` must be read whole if it is a number, and otherwise not.
pub(super) fn compare_number(text: &str) {
    let field = text.split(' ').next().unwrap_or_default();
    let ours =
        leading_number(text.as_bytes()).filter(|(number, used)| *used == field.len() && number.is_finite());
    assert_eq!(ours.map(|(number, _)| number.to_bits()), plain_number(field).map(f32::to_bits), "{text:?}");
}

/// The rows of a file as GloVe writes it, with words in lower case and at least two dimensions.
fn plain_rows(text: &str) -> Option<HashMap<&str, Vec<f32>>> {
    let width = text.lines().next()?.matches(' ').count();
    let rows = text.lines().map(|line| {
        let (token, values) = line.split_once(' ')?;
        let values: Vec<_> = values.split(' ').map(plain_number).collect::<Option<_>>()?;
        let is_word = !token.is_empty() && token.chars().all(char::is_lowercase);
        (is_word && width >= 2 && values.len() == width).then_some((token, values))
    });
    rows.collect()
}
