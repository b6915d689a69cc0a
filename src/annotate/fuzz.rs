//! The fuzz target for annotated files: CoNLL columns, CoNLL-U, and the shapes of annotated JSON.

use super::{Annotation, ConllColumns, Span};
use crate::fuzz_input::Choices;
use crate::read::fuzz::annotated_records;
use crate::read::{CONLLU, NUMBERED_CONLL};

pub(crate) fn conll(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let records = annotated_records(&mut choices, content);
    let [word, tag] = [(); 2].map(|()| choices.pick(&[None, Some(0), Some(1), Some(3)]));
    let mut reused = Annotation::default();
    for [record, syntax] in records {
        let columns = ConllColumns { word, tag, is_numbered: syntax == NUMBERED_CONLL };
        let read = |annotation: &mut Annotation| {
            match record.strip_prefix("<json>") {
                Some(json) => annotation.read_json(json, true, &[]).map(drop),
                None if syntax == CONLLU => annotation.read_conllu(&record),
                None => annotation.read_conll(&record, columns),
            }
            .map(|()| annotation.to_dict())
        };
        let mut fresh = Annotation::default();
        let outcome = read(&mut fresh);
        assert_eq!(read(&mut reused), outcome, "an earlier record left a trace");
        if outcome.is_ok() {
            check_annotation(fresh);
        }
    }
}

fn between_spaces(text: &str) -> Vec<Span> {
    let start = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    text.split_whitespace().map(|word| Span::new(start(word), start(word) + word.len())).collect()
}

/// Whatever was accepted must be usable.
pub(super) fn check_annotation(mut annotation: Annotation) {
    let (text, entities) = (annotation.text(), annotation.entities());
    assert!(annotation.word_spans().iter().all(|word| text.get(word.range()).is_some()));
    assert!(annotation.word_spans().is_sorted_by_key(|word| word.start));
    assert!(entities.is_sorted_by(|earlier, later| earlier.end <= later.start));
    assert_eq!(annotation.matching_entities(&annotation, true), entities);
    // As in a compile, a record without words gets them from a tokenizer, and may yet be rejected.
    if !annotation.has_words() && annotation.set_words(&between_spaces(text)).is_err() {
        return;
    }
    annotation.projectivize().unwrap();
    let heads = annotation.to_dict()["token_annotation"]["HEAD"].as_array().map_or(0, Vec::len);
    assert_eq!(heads, annotation.words().len());
}
