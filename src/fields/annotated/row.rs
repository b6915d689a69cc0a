//! Writes a run of a record's tokens as one row.

use std::iter::repeat_n;
use std::ops::Range;

use super::AnnotatedSettings;
use super::recent::{LongRecent, Recent, ShortRecent};
use super::record::Tokenized;
use crate::Result;
use crate::annotate::{Layer, Owner, Span, is_blank};
use crate::batch::Column;
use crate::fields::{IGNORED, ListValues, mismatch};
use crate::ids::{Entries, HashRange, Murmur};
use crate::recipe::{AnnotationLayer, Ids, LabelPieces};

/// The score from which a category counts as true.
const TRUE_FROM: f64 = 0.5;

/// What a thread keeps while it writes one block.
#[derive(Default)]
pub(super) struct Writer {
    /// The entry of each character met, by code point, up to the end of the alphabets.
    letters: Vec<Option<i32>>,
    words: ShortRecent,
    /// The entries of recent tags, by table.
    recent: Vec<ShortRecent>,
    features: LongRecent,
    scratch: ColumnBuffers,
    key: String,
}

/// The strings of one column of a row, and their entries.
#[derive(Default)]
struct ColumnBuffers {
    parts: Vec<Span>,
    entries: Vec<i32>,
}

/// The part of a record that a row holds.
struct RowExtent<'a> {
    record: &'a Tokenized,
    settings: &'a AnnotatedSettings,
    tokens: Range<usize>,
    /// The units that have a token in the row.
    units: Range<usize>,
}

fn entry(table: &mut Entries, key: &str) -> i32 {
    table.word(key.as_bytes()) as i32
}

impl RowExtent<'_> {
    /// A string, and the parts of it that spell the row's tokens.
    fn spellings<'a>(&'a self, forms: &'a mut Vec<Span>) -> (&'a str, &'a [Span]) {
        let Tokenized { annotation, alignment, tokens, keeps_words, .. } = self.record;
        if !keeps_words {
            return (annotation.text(), &tokens[self.tokens.clone()]);
        }
        forms.clear();
        let words = &alignment.words()[self.tokens.clone()];
        forms.extend(words.iter().map(|word| annotation.form_span(word.start as usize)));
        (annotation.strings(), forms)
    }

    /// Where a token is in the row, if it is.
    fn position(&self, token: u32) -> Option<i32> {
        let token = token as usize;
        self.tokens.contains(&token).then(|| (self.settings.margins.0 + token - self.tokens.start) as i32)
    }

    /// The tokens of a run of units, if the row holds them all.
    fn whole(&self, units: Span) -> Option<Span> {
        let pieces = &self.record.pieces[units.range()];
        let tokens = Span { start: pieces.first()?.start, end: pieces.last()?.end };
        Span::new(self.tokens.start, self.tokens.end).holds(tokens).then_some(tokens)
    }

    /// Appends a value for each token, and `special` for each special token.
    fn per_token(&self, out: &mut Vec<i32>, special: i32, value: impl FnMut(usize) -> i32) {
        out.extend(repeat_n(special, self.settings.margins.0));
        out.extend(self.tokens.clone().map(value));
        out.extend(repeat_n(special, self.settings.margins.1));
    }

    /// Appends what `value` gives for each unit and each of its tokens that is to be labelled.
    fn per_unit(&self, out: &mut Vec<i32>, mut value: impl FnMut(usize, usize) -> Option<i32>) {
        if self.settings.subwords.is_none() {
            return out.extend(self.units.clone().map(|unit| value(unit, unit).unwrap_or(IGNORED)));
        }
        let first = out.len() + self.settings.margins.0;
        out.resize(first + self.tokens.len() + self.settings.margins.1, IGNORED);
        let all = self.settings.annotations.label_pieces == LabelPieces::All;
        for unit in self.units.clone() {
            let pieces = self.record.pieces[unit].range();
            let end = if all { pieces.end } else { pieces.start + 1 };
            for token in pieces.start.max(self.tokens.start)..end.min(self.tokens.end) {
                out[first + token - self.tokens.start] = value(unit, token).unwrap_or(IGNORED);
            }
        }
    }

    /// Appends the entry of each unit's tag in a layer. `blank` says whether `_` stands for a missing tag.
    fn tags<const LANES: usize>(
        &self,
        (layer, blank): (Layer, bool),
        out: &mut Vec<i32>,
        (recent, table): (&mut Recent<LANES>, &mut Entries),
        ColumnBuffers { parts, entries }: &mut ColumnBuffers,
    ) {
        let Tokenized { annotation, alignment, pieces, .. } = self.record;
        let (values, words) = (annotation.layer(layer), &alignment.words()[self.units.clone()]);
        parts.clear();
        parts.extend(words.iter().map(|words| values.get(words.start as usize).copied().unwrap_or_default()));
        for at in (0..words.len()).filter(|at| words[*at].len() != 1) {
            parts[at] = match layer {
                // Units that cover the same words have the same tag, so it is worked out once.
                _ if at > 0 && words[at] == words[at - 1] => Some(parts[at - 1]),
                Layer::Deprel => {
                    annotation.agreed_span(layer, alignment.labelled_words(annotation, self.units.start + at))
                }
                _ => annotation.agreed_span(layer, words[at]),
            }
            .unwrap_or_default();
        }
        // A tag that no token takes must not become an entry.
        if let Some(first) = parts.first_mut()
            && (pieces[self.units.start].start as usize) < self.tokens.start
            && self.settings.annotations.label_pieces == LabelPieces::First
        {
            *first = Span::default();
        }
        let mut look_up =
            |tag: &str| if tag.is_empty() || blank && tag == "_" { IGNORED } else { entry(table, tag) };
        recent.get_all(annotation.strings(), parts, entries, &mut look_up);
        self.per_unit(out, |unit, _| entries.get(unit - self.units.start).copied());
    }

    fn spans(&self, lists: [&mut Vec<i32>; 4], [labels, groups]: [usize; 2], tables: &mut [Entries]) {
        let Tokenized { annotation, spans, .. } = self.record;
        let [starts, ends, label_ids, group_ids] = lists;
        let before = |unit: usize| spans.placed.partition_point(|span| (span.tokens.start as usize) < unit);
        for span in &spans.placed[before(self.units.start)..before(self.units.end)] {
            let Some(tokens) = self.whole(span.tokens) else { continue };
            let (start, label) = (self.position(tokens.start), annotation.string(span.mention.label));
            starts.extend(start);
            ends.extend(start.map(|start| start + tokens.len() as i32));
            label_ids.push(if label.is_empty() { IGNORED } else { entry(&mut tables[labels], label) });
            group_ids.push(entry(&mut tables[groups], annotation.string(span.mention.group)));
        }
    }
}

impl Writer {
    pub fn write(
        &mut self,
        record: &Tokenized,
        tokens: Range<usize>,
        settings: &AnnotatedSettings,
        columns: &mut [Column],
        tables: &mut [Entries],
    ) -> Result<()> {
        let first = record.pieces.partition_point(|pieces| pieces.end as usize <= tokens.start);
        let units =
            first..record.pieces.partition_point(|pieces| (pieces.start as usize) < tokens.end).max(first);
        let row = RowExtent { record, settings, tokens, units };
        let mut lists = columns.iter_mut().zip(&settings.columns);
        let mut next = || match lists.next() {
            Some((Column::Int32List(list), plan)) => Ok((&mut list.values, plan.table.unwrap_or_default())),
            _ => Err(mismatch()),
        };
        self.recent.resize_with(tables.len(), Recent::default);
        let (ids, table) = next()?;
        self.ids(&row, ids, tables, table);
        let Tokenized { annotation, alignment, .. } = record;
        for layer in &settings.annotations.layers {
            let (out, table) = next()?;
            let positional = settings.annotations.positional_xpos.is_some();
            let mut tags = |layer, blank| {
                row.tags(
                    (layer, blank),
                    out,
                    (&mut self.recent[table], &mut tables[table]),
                    &mut self.scratch,
                )
            };
            match layer {
                AnnotationLayer::Lemma => tags(Layer::Lemma, false),
                AnnotationLayer::Upos => tags(Layer::Upos, true),
                AnnotationLayer::Deprel => tags(Layer::Deprel, true),
                AnnotationLayer::Link => tags(Layer::Link, true),
                AnnotationLayer::Xpos if !positional => tags(Layer::Xpos, true),
                AnnotationLayer::Xpos | AnnotationLayer::Feats => {
                    if *layer == AnnotationLayer::Xpos {
                        tags(Layer::Xpos, false);
                    } else {
                        row.tags(
                            (Layer::Feats, false),
                            out,
                            (&mut self.features, &mut tables[table]),
                            &mut self.scratch,
                        );
                    }
                    // The number of parts is known only once the training split has been counted.
                    row.per_token(next()?.0, 1, |_| 1);
                }
                AnnotationLayer::Chars => self.chars(&row, out, next()?.0, &mut tables[table]),
                AnnotationLayer::Head => {
                    row.per_unit(out, |unit, _| {
                        row.position(record.pieces[alignment.head(annotation, unit)?].start)
                    });
                }
                AnnotationLayer::SentStart => row.per_unit(out, |unit, token| {
                    Some(i32::from(
                        *record.sent_starts.get(unit)? && token == record.pieces[unit].start as usize,
                    ))
                }),
                AnnotationLayer::Space => row.per_token(out, IGNORED, |token| {
                    if record.keeps_words {
                        return i32::from(annotation.space_after(&record.tokens, token));
                    }
                    // Pieces may overlap, or lie apart where a normalizer has dropped a mark.
                    let text = annotation.text();
                    let next = record.tokens.get(token + 1).map_or(text.len(), |next| next.start as usize);
                    let gap = text.get(record.tokens[token].end as usize..next);
                    i32::from(gap.is_some_and(|gap| {
                        gap.contains(|letter: char| is_blank(letter.encode_utf8(&mut [0; 4])))
                    }))
                }),
                AnnotationLayer::Ner => self.entities(&row, out, &mut tables[table]),
                AnnotationLayer::Spans => {
                    let ((ends, _), (labels, label_table), (groups, group_table)) =
                        (next()?, next()?, next()?);
                    row.spans([out, ends, labels, groups], [label_table, group_table], tables);
                }
                AnnotationLayer::Cats => {
                    let names = annotation.cats().filter(|(_, score)| *score >= TRUE_FROM);
                    out.extend(names.map(|(name, _)| entry(&mut tables[table], name)));
                }
            }
        }
        for (column, plan) in columns.iter_mut().zip(&settings.columns) {
            let Column::Int32List(list) = column else { continue };
            list.end_row();
            if let Some(table) = plan.table.filter(|_| plan.values != ListValues::PartCounts) {
                tables[table].count(list.row(list.len() - 1));
            }
        }
        Ok(())
    }

    fn ids(&mut self, row: &RowExtent<'_>, out: &mut Vec<i32>, tables: &mut [Entries], table: usize) {
        let AnnotatedSettings { field, template, .. } = row.settings;
        if let Some(template) = template {
            return template.write_ids(&row.record.piece_ids[row.tokens.clone()], &[], out);
        }
        let slots = if let Some(Ids::Hash(slots)) = field.ids { Some(HashRange::new(slots)) } else { None };
        let mut id = |text: &str| {
            let lowered = (field.lowercase == Some(true)).then(|| text.to_lowercase());
            let text = lowered.as_deref().unwrap_or(text);
            slots.map_or_else(
                || entry(&mut tables[table], text),
                |slots| slots.id(Murmur::of(text.as_bytes())),
            )
        };
        let (all, parts) = row.spellings(&mut self.scratch.parts);
        self.words.get_all(all, parts, &mut self.scratch.entries, &mut id);
        out.extend_from_slice(&self.scratch.entries);
    }

    fn chars(
        &mut self,
        row: &RowExtent<'_>,
        out: &mut Vec<i32>,
        lengths: &mut Vec<i32>,
        table: &mut Entries,
    ) {
        self.letters.resize(0x3100, None);
        let (all, parts) = row.spellings(&mut self.scratch.parts);
        row.per_token(lengths, 0, |token| {
            let (before, text) =
                (out.len(), all.get(parts[token - row.tokens.start].range()).unwrap_or_default());
            out.extend(text.chars().map(|letter| {
                let mut look_up = || entry(table, letter.encode_utf8(&mut [0; 4]));
                match self.letters.get_mut(letter as usize) {
                    Some(known) => *known.get_or_insert_with(look_up),
                    None => look_up(),
                }
            }));
            (out.len() - before) as i32
        });
    }

    fn entities(&mut self, row: &RowExtent<'_>, out: &mut Vec<i32>, table: &mut Entries) {
        let (Tokenized { annotation, entities, .. }, options) = (row.record, &row.settings.annotations);
        let mut outside = None;
        row.per_unit(out, |unit, token| match entities.owners[unit] {
            Owner::Missing => None,
            Owner::Outside => Some(*outside.get_or_insert_with(|| entry(table, "O"))),
            Owner::Entity(index) => {
                let entity = entities.placed[index as usize];
                let tokens = row.whole(entity.tokens)?;
                self.key.clear();
                self.key.push_str(match options.label_pieces {
                    LabelPieces::First => options.tag_scheme.prefix(entity.tokens, unit),
                    LabelPieces::All => options.tag_scheme.prefix(tokens, token),
                });
                self.key.push_str(annotation.string(entity.mention.label));
                Some(entry(table, &self.key))
            }
        });
    }
}
