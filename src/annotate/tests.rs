use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::recipe::{Misaligned, TagScheme};
use crate::testing::add_to_corpus;

fn json(record: serde_json::Value) -> Annotation {
    add_to_corpus("conll", &[3], &[record.to_string()]);
    Annotation::from_json(&record.to_string()).unwrap()
}

fn reason(record: serde_json::Value) -> String {
    add_to_corpus("conll", &[3], &[record.to_string()]);
    Annotation::from_json(&record.to_string()).unwrap_err().to_string()
}

/// The tokens between the bars of `divided`, whose other characters spell the annotation's text.
fn tokens(annotation: &Annotation, divided: &str) -> (Vec<Span>, Alignment) {
    let mut locator = locate::Locator::new(annotation.text());
    let tokens: Vec<_> = divided.split('|').map(|token| locator.next(token).unwrap()).collect();
    let mut alignment = Alignment::default();
    alignment.relate(&tokens, annotation.word_spans());
    (tokens, alignment)
}

fn tags(annotation: &Annotation, divided: &str, policy: Misaligned) -> String {
    let (tokens, alignment) = tokens(annotation, divided);
    let mut carried = Carried::default();
    carried.entities(annotation, (&tokens, &alignment), policy);
    let tag = |(token, owner): (usize, &Owner)| match *owner {
        Owner::Missing => "-",
        Owner::Outside => "O",
        Owner::Entity(index) => &TagScheme::Biluo.prefix(carried.placed[index as usize].tokens, token)[..1],
    };
    carried.owners.iter().enumerate().map(tag).collect()
}

const FRENCH: &str = "# text = Vu du pont\n1\tVu\tvoir\tVERB\t_\t_\t0\troot\t_\t_\n\
    2-3\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n2\tde\tde\tADP\tP\t_\t4\tcase\t_\t_\n3\tle\tle\tDET\tP\t_\t4\tdet\t_\t_\n\
    3.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n4\tpont\tpont\tNOUN\t_\t_\t1\tobl\t_\tNE=B-LOC\n";

#[test]
fn a_multi_word_token_has_what_its_words_agree_on() {
    let french = Annotation::from_conllu(FRENCH).unwrap();
    assert_eq!(french.words().collect::<Vec<_>>(), ["Vu", "de", "le", "pont"]);
    let (_, alignment) = tokens(&french, "Vu|du|pont");
    let du = alignment.words()[1];
    assert_eq!((french.agreed(Layer::Upos, du), french.agreed(Layer::Xpos, du)), (None, Some("P")));
    assert_eq!([0, 1, 2].map(|token| alignment.head(&french, token)), [Some(0), Some(2), Some(0)]);
    assert_eq!(tags(&french, "Vu|du|pont", Misaligned::Missing), "OOU");
}

#[test]
fn every_tag_scheme_gives_the_same_entities() {
    for scheme in ["I-A I-A B-A O I-B", "B-A I-A B-A O B-B", "B-A L-A U-A O U-B", "B-A E-A S-A O S-B"] {
        let lines: String = scheme.split(' ').map(|tag| format!("# {tag}\n")).collect();
        let annotation = Annotation::from_conll(&lines).unwrap();
        let found: Vec<_> = annotation.entities().iter().map(|e| (e.start, e.end, e.label)).collect();
        assert_eq!(found, [(0, 3, "A"), (4, 5, "A"), (8, 9, "B")], "{scheme}");
    }
}

#[test]
fn policies_for_an_entity_that_misses_a_boundary() {
    let record = json(json!({"text": "to New Yorker é", "words": ["to", "New", "York", "er", "é"],
        "entities": [[3, 11, "X"], [14, 15, "Y"]]}));
    assert_eq!(tags(&record, "to|New|Yo|rk|er|é", Misaligned::Missing), "OBILOU");
    assert_eq!(tags(&record, "to|New|Yorker|é", Misaligned::Missing), "O--U");
    assert_eq!(tags(&record, "to|New|Yorker|é", Misaligned::Expand), "OBLU");
    assert_eq!(tags(&record, "to|New|Yorker|é", Misaligned::Contract), "OUOU");
    assert_eq!(tags(&record, "to|New|Yorker é", Misaligned::Expand), "O--");
}

#[test]
fn broken_records_say_why() {
    let words = json!(["a", "b"]);
    for (record, expected) in [
        (json!({"words": words, "entities": [[0, 3, "X"], [2, 3, "Y"]]}), "overlapping entities"),
        (json!({"words": words, "heads": [2, 1]}), "out of range"),
        (json!({"words": words, "heads": [-1, 1]}), "out of range"),
        (json!({"words": words, "heads": [1, 0]}), "cycle"),
        (json!({"words": words, "tags": ["N"]}), "unequal length"),
        (json!({"words": words, "links": {"(0, 1)": {"Q1": 1.0, "Q2": 1.0}}}), "two true links"),
        (json!({"words": words, "colour": 1}), "unknown key \"colour\""),
        (json!({"words": words, "entities": ["O", "PER"]}), "not an entity tag"),
        (json!({"text": "a", "entities": [[0, 2, "X"]]}), "not a part of a text"),
        (json!({"text": "a", "spans": [], "answer": "ignore"}), "\"ignore\""),
    ] {
        assert!(reason(record.clone()).contains(expected), "{}", reason(record));
    }
}

#[test]
fn an_id_hides_no_categories() {
    let record = json!({"id": 7, "text": "Ada", "entities": [[0, 3, "PER"]], "cats": {"bio": 1.0}});
    assert_eq!(json(record).cats().collect::<Vec<_>>(), [("bio", 1.0)]);
}

#[test]
fn offsets_in_either_form_need_words_that_spell_the_text() {
    let record = |entity| json!({"text": "Ada, x visits Rome", "words": ["Bo", "visits", "Rome"], "entities": [entity]});
    let as_object = json!({"start": 10, "end": 14, "label": "LOC"});
    assert_eq!(reason(record(as_object)), reason(record(json!([10, 14, "LOC"]))));
}

#[test]
fn tools_may_add_any_keys() {
    for record in [
        json!({"text": "é Ann", "spans": [{"start": 2, "end": 5, "label": "P", "x": 1}], "meta": {}}),
        json!({"id": 1, "text": "é Ann", "entities": [[2.0, 5.0, "P"]], "tokens": []}),
        json!({"id": 1, "text": "é Ann", "label": [[2, 5, "P"]], "Comments": []}),
        json!({"id": 1, "text": "é Ann", "entities": [{"start_offset": 2, "end_offset": 5, "label": "P"}]}),
    ] {
        assert_eq!(json(record).entities()[0].text, "Ann");
    }
}

#[test]
fn an_answer_hides_no_annotations_and_its_absence_invents_none() {
    let answered = json(json!({"words": ["a"], "tags": ["N"], "answer": "accept"}));
    assert_eq!(answered.agreed(Layer::Xpos, Span::new(0, 1)), Some("N"));
    let task = json(json!({"text": "a", "tokens": [{"text": "a"}], "_task_hash": 1}));
    assert_eq!(tags(&task, "a", Misaligned::Missing), "-");
}

#[test]
fn commas_do_not_separate_columns() {
    assert!(Annotation::from_conll("in,O\nParis,B-LOC").unwrap_err().to_string().contains("tabs or spaces"));
    assert_eq!(Annotation::from_conll("1,000\n,").unwrap().text(), "1,000 ,");
}

#[test]
fn an_export_reads_back_unchanged() {
    let dict = json(json!({"text": "Zoë  runs.", "words": ["Zoë", "runs", "."], "heads": [1, 1, null],
        "deps": ["nsubj", "ROOT", null], "morphs": ["B=2,1|A=1", {"C": "3"}, ""], "entities": ["U-P", "O", null],
        "spans": {"g": [[0, 9, "S"]]}, "links": [[0, 3, {"Q1": 1, "Q2": 0}]], "cats": {"c": 0.5}}))
    .to_dict();
    assert_eq!(dict["token_annotation"]["MORPH"], json!(["A=1|B=1,2", "C=3", ""]));
    assert_eq!(
        dict["doc_annotation"],
        json!({"cats": {"c": 0.5}, "entities": ["U-P", "O", "-"], "spans": {"g": [[0, 8, "S", ""]]},
            "links": {"(0, 3)": {"Q1": 1.0}}})
    );
    assert_eq!(json(dict.clone()).to_dict(), dict);
}

/// Lifts the shortest crossing arc until none is left, searching the whole tree each time.
fn plain_projectivize(mut heads: Vec<usize>) -> Vec<usize> {
    loop {
        let under = |mut word: usize, head: usize| {
            while word != head && heads[word] != word {
                word = heads[word];
            }
            word == head
        };
        let crosses = |&word: &usize| {
            (word.min(heads[word]) + 1..word.max(heads[word])).any(|k| !under(k, heads[word]))
        };
        let Some(word) = (0..heads.len()).filter(crosses).min_by_key(|&word| word.abs_diff(heads[word]))
        else {
            return heads;
        };
        let head = heads[word];
        heads[word] = if heads[head] == head { word } else { heads[head] };
    }
}

/// Cuts `text` after each marked character.
fn divide(text: &[(char, bool, bool)], marked: impl Fn(&(char, bool, bool)) -> bool) -> Vec<String> {
    text.split_inclusive(marked).map(|run| run.iter().map(|item| item.0).collect()).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn projectivizing_equals_the_plain_algorithm(
        order in (1..14usize).prop_flat_map(|count| Just((0..count).collect::<Vec<_>>()).prop_shuffle()),
        picks in prop::collection::vec(0..1000usize, 14),
    ) {
        let mut heads = vec![0; order.len()];
        for (rank, &word) in order.iter().enumerate() {
            heads[word] = order[picks[rank] % (rank + 1)];
        }
        let mut tree = json(json!({"words": vec!["w"; heads.len()], "heads": heads}));
        tree.projectivize().unwrap();
        let lifted: Vec<_> = tree.heads.iter().map(|head| head.unwrap() as usize).collect();
        prop_assert_eq!(lifted, plain_projectivize(heads));
    }

    #[test]
    fn tokens_get_only_what_all_their_characters_have(
        text in prop::collection::vec((prop::sample::select(&['a', 'é', '語'][..]), any::<bool>(), any::<bool>()), 1..24),
        marks in prop::collection::vec(prop::sample::select(&["O", "B-X", "I-X", "U-Y", "-"][..]), 24),
    ) {
        let (words, pieces) = (divide(&text, |item| item.1), divide(&text, |item| item.2));
        let marks = &marks[..words.len()];
        let gold = json(json!({"words": words, "tags": marks, "entities": marks}));
        let owners = |parts: &[String]| -> Vec<usize> {
            parts.iter().enumerate().flat_map(|(index, part)| part.chars().map(move |_| index)).collect()
        };
        let (word_at, piece_at) = (owners(&words), owners(&pieces));
        let (spans, alignment) = tokens(&gold, &pieces.join("|"));
        let mut carried = Carried::default();
        carried.entities(&gold, (&spans, &alignment), Misaligned::Missing);
        for (token, &covered) in alignment.words().iter().enumerate() {
            let under: Vec<_> = (0..text.len()).filter(|&at| piece_at[at] == token).map(|at| word_at[at]).collect();
            prop_assert_eq!(covered, Span::new(under[0], under[under.len() - 1] + 1));
            let agreed = Some(marks[under[0]]).filter(|&mark| under.iter().all(|&word| marks[word] == mark));
            prop_assert_eq!(gold.agreed(Layer::Xpos, covered), agreed);
            prop_assert_eq!(carried.owners[token] == Owner::Outside, agreed == Some("O"));
        }
        for placed in &carried.placed {
            prop_assert_eq!(pieces[placed.tokens.range()].concat(), words[placed.mention.words.unwrap().range()].concat());
        }
        prop_assert_eq!(carried.placed.len() + carried.misses.len(), gold.entities().len());
        for policy in [Misaligned::Expand, Misaligned::Contract] {
            carried.entities(&gold, (&spans, &alignment), policy);
            prop_assert!(carried.placed.is_sorted_by(|a, b| a.tokens.end <= b.tokens.start));
        }
    }

    #[test]
    fn damaged_sentences_never_panic(edits in prop::collection::vec((0..FRENCH.len(), "[0-9\t\n_ .é#-]?"), 1..4)) {
        let mut damaged = FRENCH.to_owned();
        for (at, replacement) in edits {
            let at = damaged.floor_char_boundary(at);
            damaged.replace_range(at..damaged.ceil_char_boundary(at + 1), &replacement);
        }
        add_to_corpus("conll", &[1], &[&damaged]);
        let read = [Annotation::from_conllu(&damaged), Annotation::from_conll(&damaged)];
        read.into_iter().flatten().for_each(fuzz::check_annotation);
    }
}

#[test]
fn a_word_is_its_own_head_however_the_number_is_written() {
    for head in ["1", "01", "+1"] {
        let read = Annotation::default().read_conllu(&format!("1\ta\ta\tX\tX\t_\t{head}\troot\t_\t_"));
        assert_eq!(read.unwrap_err(), "the heads form a cycle: word 1 is its own head");
    }
}
