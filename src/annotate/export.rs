//! Writes an annotation as spaCy's `Example.to_dict` does.

use serde_json::{Map, Value, json};

use super::align::Alignment;
use super::annotation::{Annotation, Layer, Span};
use super::entities::{Carried, Owner};
use crate::recipe::{Misaligned, TagScheme};

/// Features in spaCy's order: by name, and a feature's values by value.
fn sorted_features(features: &str) -> String {
    let sort_values = |feature: &str| {
        let Some((name, values)) = feature.split_once('=') else { return feature.to_owned() };
        let mut values: Vec<_> = values.split(',').collect();
        values.sort_unstable();
        format!("{name}={}", values.join(","))
    };
    let mut features: Vec<_> = features.split('|').map(sort_values).collect();
    features.sort_unstable();
    features.join("|")
}

impl Annotation {
    /// The annotation as JSON in the form of spaCy's `Example.to_dict`.
    ///
    /// Offsets count the characters of the text that `ORTH` and `SPACY` spell. A link's key is the string
    /// `"(start, end)"`. Where spaCy would write a guess, a missing entity tag is `-` and the missing head of
    /// a labelled word is null.
    pub fn to_dict(&self) -> Value {
        let words = 0..self.words.len();
        let value = |layer, word| self.agreed(layer, Span::new(word, word + 1)).unwrap_or_default();
        let column = |layer| words.clone().map(|word| value(layer, word)).collect::<Vec<_>>();
        let tag = |layer, word| Some(value(layer, word)).filter(|&tag| tag != "_").unwrap_or_default();
        let spaces: Vec<_> = words.clone().map(|word| self.space_after(&self.words, word)).collect();
        let mut starts = vec![0];
        for word in words.clone() {
            starts.push(starts[word] + self.form(word).chars().count() + usize::from(spaces[word]));
        }
        let offsets = |run: Span| {
            let last = run.end as usize - 1;
            (starts[run.start as usize], starts[last + 1] - usize::from(spaces[last]))
        };
        let head = |word: usize| {
            let unlabelled = value(Layer::Deprel, word).is_empty().then_some(word as u32);
            self.heads.get(word).copied().flatten().or(unlabelled)
        };

        let mut spans = Map::new();
        for (span, run) in self.spans.iter().filter_map(|span| Some((span, span.words?))) {
            let (start, end) = offsets(run);
            if let Value::Array(group) = spans.entry(self.string(span.group)).or_insert(json!([])) {
                group.push(json!([start, end, self.string(span.label), self.string(span.kb_id)]));
            }
        }
        let mut links = Map::new();
        for run in self.entities.iter().filter_map(|entity| entity.words) {
            if let Some(id) = self.agreed(Layer::Link, Span { start: run.start, end: run.start + 1 }) {
                links.insert(format!("{:?}", offsets(run)), json!({ id: 1.0 }));
            }
        }
        let sent_start = |word: usize| u8::from(word == 0 || self.sent_starts.get(word) == Some(&true));
        json!({
            "doc_annotation": {
                "cats": self.cats().map(|(name, score)| (name.to_owned(), json!(score))).collect::<Map<_, _>>(),
                "entities": self.biluo_tags(),
                "spans": spans,
                "links": links,
            },
            "token_annotation": {
                "ORTH": self.words().collect::<Vec<_>>(),
                "SPACY": spaces,
                "TAG": words.clone().map(|word| tag(Layer::Xpos, word)).collect::<Vec<_>>(),
                "LEMMA": column(Layer::Lemma),
                "POS": column(Layer::Upos),
                "MORPH": words.clone().map(|word| sorted_features(tag(Layer::Feats, word))).collect::<Vec<_>>(),
                "HEAD": words.clone().map(head).collect::<Vec<_>>(),
                "DEP": column(Layer::Deprel),
                "SENT_START": words.clone().map(sent_start).collect::<Vec<_>>(),
            },
        })
    }

    fn biluo_tags(&self) -> Vec<String> {
        let mut alignment = Alignment::default();
        alignment.keep_words(self.words.len(), |_| true);
        let mut carried = Carried::default();
        carried.entities(self, (&self.words, &alignment), Misaligned::Missing);
        let tag = |(word, owner): (usize, &Owner)| match *owner {
            Owner::Entity(index) => {
                let placed = carried.placed[index as usize];
                [TagScheme::Biluo.prefix(placed.tokens, word), self.string(placed.mention.label)].concat()
            }
            Owner::Missing if self.has_entities => "-".to_owned(),
            _ => "O".to_owned(),
        };
        carried.owners.iter().enumerate().map(tag).collect()
    }
}
