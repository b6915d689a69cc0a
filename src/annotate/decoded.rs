//! Rebuilds an annotation from a row of a dataset.

use serde_json::{Map, Value};

use super::annotation::{Annotation, Layer, Mention, Span};

const LAYERS: [(Layer, &str); 6] = [
    (Layer::Lemma, "lemma"),
    (Layer::Upos, "upos"),
    (Layer::Xpos, "xpos"),
    (Layer::Feats, "feats"),
    (Layer::Deprel, "deprel"),
    (Layer::Link, "link"),
];

impl Annotation {
    /// `row` holds unpadded lists by column name, with names for ids; `ids` is the column of the tokens.
    pub(crate) fn from_row(row: &Map<String, Value>, ids: &str) -> Self {
        let column = |name: &str| row.get(name).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let place = |value: &Value| value.as_u64().and_then(|place| u32::try_from(place).ok());
        let mut this = Self::default();
        let mut strings = |name: &str| -> Vec<Span> {
            column(name).iter().map(|value| this.strings.add(value.as_str().unwrap_or_default())).collect()
        };
        let (forms, tags, labels, groups) =
            (strings(ids), strings("ner"), strings("span_label"), strings("span_group"));
        for (layer, name) in LAYERS {
            this.layers[layer as usize] = strings(name);
        }
        this.cats = strings("cats").into_iter().map(|name| (name, 1.0)).collect();
        this.forms = forms;
        this.spell_text(|word| column("space").get(word).is_none_or(|space| space != 0));
        this.heads = column("head").iter().map(place).collect();
        this.sent_starts = column("sent_start").iter().map(|start| start == 1).collect();
        this.read_row_tags(&tags[..tags.len().min(this.words.len())]);
        let bounds = column("span_start").iter().zip(column("span_end"));
        for ((start, end), (label, group)) in bounds.zip(labels.into_iter().zip(groups)) {
            let words = place(start).zip(place(end)).map(|(start, end)| Span { start, end });
            let words =
                words.filter(|words| words.start < words.end && words.end as usize <= this.words.len());
            this.spans.push(Mention { words, label, group, ..Mention::default() });
        }
        this
    }

    /// A row holds only whole entities, so a missing tag inside one is a subword that was not labelled.
    fn read_row_tags(&mut self, tags: &[Span]) {
        self.has_entities = !tags.is_empty();
        for (word, &tag) in (0..).zip(tags) {
            let open = self.entities.last_mut().and_then(|entity| entity.words.as_mut());
            match (self.strings.get(tag).as_bytes(), open) {
                ([b'I' | b'L', b'-', ..], Some(words)) => words.end = word + 1,
                ([_, b'-', ..], _) => self.entities.push(Mention {
                    words: Some(Span { start: word, end: word + 1 }),
                    label: Span { start: tag.start + 2, end: tag.end },
                    ..Mention::default()
                }),
                ([], _) => self.untagged.push(word),
                _ => {}
            }
        }
    }
}
