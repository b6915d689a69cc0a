//! A text with annotations: its ids, and beside them a column for each layer.

mod recent;
mod record;
mod row;

use std::ops::Range;
use std::sync::Arc;

use self::record::Tokenized;
use self::row::Writer;
use super::{
    AnyTokenizer, Cells, ColumnPlan, FieldScanner, FieldStage, IGNORED, ListValues, Notes, Refusal, Setup,
    TablePlan,
};
use crate::batch::{Column, ColumnType};
use crate::ids::{Entries, STANZA_SPECIALS, TagSyntax};
use crate::recipe::{AnnotationLayer, Annotations, TextField, VocabOrder, VocabSpec, word_for};
use crate::shard::ColumnRole;
use crate::text::subword::{Subwords, Template};
use crate::text::tokenize::Tokenizer;
use crate::{Error, Result};

/// What every thread's scanner works from.
struct AnnotatedSettings {
    field: TextField,
    annotations: Annotations,
    /// Makes the tokens or, under a subword tokenizer, the words of a record that has none.
    words: Arc<Tokenizer>,
    subwords: Option<Arc<Subwords>>,
    template: Option<Template>,
    /// The special tokens before a row's pieces, and after.
    margins: (usize, usize),
    /// How many tokens `--max-tokens` leaves room for.
    room: usize,
    /// The ids, then the columns of each layer in turn.
    columns: Vec<ColumnPlan>,
}

pub(super) struct Stage(Arc<AnnotatedSettings>);

impl Stage {
    pub fn new(field: &TextField, annotations: &Annotations, setup: &mut Setup<'_>) -> Result<Self> {
        let (words, subwords, mut columns) =
            match setup.tokenizers.get(field.tokenizer.as_deref().unwrap_or_default())? {
                AnyTokenizer::Words(words) => {
                    (words.clone(), None, super::text::Stage::new(field, words, setup)?.columns())
                }
                AnyTokenizer::Subwords(_)
                    if field.lowercase == Some(true) || annotations.retokenize == Some(false) =>
                {
                    return Err(Error::usage(
                        "annotations on subwords do not go with --lowercase, which would move their offsets, \
                         nor with retokenize = false",
                    ));
                }
                AnyTokenizer::Subwords(pieces) => {
                    let ids = super::subword::Stage::new(field, pieces.clone(), setup)?.columns();
                    (Arc::new(Tokenizer::english()?), Some(pieces), ids)
                }
            };
        let template = subwords.as_ref().map(|subwords| subwords.template(false)).transpose()?;
        let margins = template.as_ref().map_or(Some((0, 0)), Template::margins).ok_or_else(|| {
            Error::usage("annotations need a tokenizer whose post_processor writes the text exactly once")
        })?;
        let room =
            field.max_tokens.map_or(usize::MAX, |most| (most as usize).saturating_sub(margins.0 + margins.1));
        for layer in &annotations.layers {
            columns.extend(declare(*layer, annotations, setup)?);
        }
        for column in columns.iter_mut().filter(|column| column.role.refers_to_ids()) {
            column.of = Some(field.name.clone());
        }
        let (field, annotations) = (field.clone(), annotations.clone());
        Ok(Self(Arc::new(AnnotatedSettings {
            field,
            annotations,
            words,
            subwords,
            template,
            margins,
            room,
            columns,
        })))
    }
}

/// The columns of a layer. Tags are classes, to which any split may add, so that none becomes unknown.
fn declare(
    layer: AnnotationLayer,
    annotations: &Annotations,
    setup: &mut Setup<'_>,
) -> Result<Vec<ColumnPlan>> {
    use ColumnRole::{
        EntityTags, Heads, MultiLabel, SpanEnds, SpanLabels, SpanStarts, TokenLengths, TokenLists,
    };
    let name = &word_for(layer);
    let lengths = |pad| ColumnPlan {
        role: TokenLengths,
        of: Some(name.clone()),
        ..ColumnPlan::ids(&format!("{name}_lengths"), None, pad)
    };
    let list = |name: &str, table| ColumnPlan { table, ..ColumnPlan::plain(name, ColumnType::Int32List) };
    let vocabulary = |name: &str, specials: usize, order| {
        let specials = Some(STANZA_SPECIALS[..specials].iter().map(|&special| special.to_owned()).collect());
        TablePlan::vocabulary(name, &VocabSpec { specials, order: Some(order), ..VocabSpec::default() })
    };
    let classes = |name: &str| TablePlan::classes(name, Vec::new());
    let mut table = |table| setup.table(table).map(Some);
    let syntax = match layer {
        AnnotationLayer::Feats => Some(TagSyntax { keyed: true, separator: "|".into() }),
        AnnotationLayer::Xpos => {
            annotations.positional_xpos.clone().map(|separator| TagSyntax { keyed: false, separator })
        }
        _ => None,
    };
    Ok(match layer {
        _ if syntax.is_some() => {
            let whole_tags = vocabulary(&format!("{name}_tags"), 2, VocabOrder::FirstSeen);
            let table = table(TablePlan { composite: syntax, ..whole_tags })?;
            vec![
                ColumnPlan {
                    values: ListValues::Parts,
                    role: TokenLists,
                    ..ColumnPlan::ids(name, table, IGNORED)
                },
                ColumnPlan { values: ListValues::PartCounts, table, ..lengths(0) },
            ]
        }
        AnnotationLayer::Chars => {
            vec![
                list(name, table(vocabulary(name, 4, VocabOrder::StanzaChars))?).with_role(TokenLists),
                lengths(0),
            ]
        }
        AnnotationLayer::Lemma | AnnotationLayer::Link => {
            vec![ColumnPlan::ids(name, table(vocabulary(name, 2, VocabOrder::FirstSeen))?, IGNORED)]
        }
        AnnotationLayer::Upos | AnnotationLayer::Xpos | AnnotationLayer::Feats | AnnotationLayer::Deprel => {
            vec![ColumnPlan::ids(name, table(classes(name))?, IGNORED)]
        }
        AnnotationLayer::Ner => {
            vec![
                ColumnPlan::ids(name, table(TablePlan::classes(name, vec![b"O".to_vec()]))?, IGNORED)
                    .with_role(EntityTags),
            ]
        }
        AnnotationLayer::Head => {
            vec![ColumnPlan {
                values: ListValues::Positions,
                role: Heads,
                ..ColumnPlan::ids(name, None, IGNORED)
            }]
        }
        AnnotationLayer::SentStart | AnnotationLayer::Space => vec![ColumnPlan::ids(name, None, IGNORED)],
        AnnotationLayer::Spans => vec![
            list("span_start", None).with_role(SpanStarts),
            list("span_end", None).with_role(SpanEnds),
            list("span_label", table(classes("span_label"))?).with_role(SpanLabels),
            list("span_group", table(classes("span_group"))?).with_role(SpanLabels),
        ],
        AnnotationLayer::Cats => vec![list(name, table(classes(name))?).with_role(MultiLabel)],
    })
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        self.0.columns.clone()
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            record: Tokenized::new(&self.0),
            writer: Writer::default(),
            settings: self.0.clone(),
        })
    }
}

struct Scanner {
    settings: Arc<AnnotatedSettings>,
    record: Tokenized,
    writer: Writer,
}

impl FieldScanner for Scanner {
    fn begin_block(&mut self) {
        self.record.lexer.trim();
        self.writer = Writer::default();
    }

    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        self.record.read(cells, &self.settings, notes)
    }

    fn inner_text(&mut self, cells: Cells<'_>) -> Result<Option<&str>, Refusal> {
        self.record.parse(cells, &self.settings)?;
        Ok(Some(self.record.annotation.text()))
    }

    fn tokens(&self) -> usize {
        self.record.tokens.len().min(self.settings.room)
    }

    fn breaks(&self) -> &[usize] {
        &self.record.breaks[..self.record.breaks.partition_point(|token| *token < self.tokens())]
    }

    fn length(&self, tokens: Range<usize>) -> usize {
        self.settings.margins.0 + tokens.len() + self.settings.margins.1
    }

    fn write(&mut self, tokens: Range<usize>, columns: &mut [Column], tables: &mut [Entries]) -> Result<()> {
        self.writer.write(&self.record, tokens, &self.settings, columns, tables)
    }
}
