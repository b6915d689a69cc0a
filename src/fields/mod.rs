//! Field kinds: how the cells of a record become the values of output columns.
//!
//! A kind has a shared [`FieldStage`], which declares its columns, and a [`FieldScanner`] for each
//! thread. A record is first read by all its fields, any of which may refuse it, and only then written,
//! so a refused row leaves no trace in a vocabulary.

mod annotated;
mod chat;
mod class_map;
mod fasttext;
mod keep;
mod label;
mod label_cell;
mod numbering;
mod subword;
mod text;
mod tokenizers;

use std::fmt;
use std::ops::Range;

pub(crate) use class_map::{Translated, stored_classes, translate};
pub(crate) use label_cell::{Shape, is_multi_hot, shape};
pub(crate) use tokenizers::{AnyTokenizer, Tokenizers};

use crate::account::{DropCode, Miss};
use crate::batch::{Column, ColumnSpec, ColumnType};
use crate::chat::ChatDoubt;
use crate::ids::{Entries, TagSyntax, reserved_key};
use crate::read::Cell;
use crate::recipe::{Field, Recipe, VocabSpec};
use crate::shard::ColumnRole;
use crate::text::clean::CleanCounts;
use crate::text::mask::MaskRule;
use crate::{Error, Result};

/// Marks a label or annotation that is not there. PyTorch's cross-entropy ignores it.
pub(crate) const IGNORED: i32 = -100;

/// Why a record is not written.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// The recipe leaves such a record out.
    Skip(DropCode, String),
    /// The cells are faulty, which counts against `--max-rejects`.
    Reject(String),
    /// The job cannot go on.
    Fail(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

/// The cells of a record that one field reads.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub record: &'a dyn Fn(usize) -> Cell<'a>,
    pub start: usize,
    pub count: usize,
}

impl<'a> Cells<'a> {
    pub fn get(self, index: usize) -> Cell<'a> {
        (self.record)(self.start + index)
    }

    /// Calls `each` with the text of a cell or, if it holds a list of strings, with each of them.
    pub fn each_text(
        self,
        index: usize,
        mut each: impl FnMut(&str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if let Cell::Json(json) = self.get(index)
            && let Ok(texts) = serde_json::from_str::<Vec<Option<String>>>(json)
        {
            return texts.iter().flatten().try_for_each(|text| each(text));
        }
        each(self.text(index)?)
    }

    pub fn text(self, index: usize) -> Result<&'a str, Refusal> {
        match self.get(index) {
            Cell::Text(text) => Ok(text),
            Cell::Absent | Cell::Null => Ok(""),
            Cell::Json(_) => Err(Refusal::Reject(
                "the text is an object, or an array of other things than strings; name a part of it, as in \
                 --text KEY.INNER or --text KEY.0.INNER"
                    .into(),
            )),
        }
    }
}

/// One label of a record, after `--label-map` and `--label-base`.
#[derive(Clone, Copy)]
pub(crate) enum LabelValue<'a> {
    Name(&'a [u8]),
    Number(i32),
    Real(f32),
}

impl fmt::Display for LabelValue<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => String::from_utf8_lossy(name).fmt(out),
            Self::Number(number) => number.fmt(out),
            Self::Real(real) => real.fmt(out),
        }
    }
}

/// What reading a record did to it.
#[derive(Default)]
pub(crate) struct Notes {
    pub truncated: bool,
    pub chat_doubts: Vec<ChatDoubt>,
    pub cleaned: CleanCounts,
    pub misaligned: Vec<Miss>,
    /// Each field whose `map` applied, with the key that did.
    pub mapped: Vec<(String, String)>,
}

/// What the values of a list are, where that matters once they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ListValues {
    Plain,
    /// Positions in the row, which move when it is padded on the left.
    Positions,
    /// Entries of a composite table, each of which becomes an id for each part.
    Parts,
    /// Stand-ins for the number of those parts.
    PartCounts,
}

/// An output column.
#[derive(Clone, Debug)]
pub(crate) struct ColumnPlan {
    pub spec: ColumnSpec,
    /// If set, values of 0 and up are entries of this table, which linking turns into ids.
    pub table: Option<usize>,
    /// Set for a list with a value for each id of its field: what pads it.
    pub pad: Option<i32>,
    pub values: ListValues,
    pub role: ColumnRole,
    /// The column that this one describes, if its role refers to another. The manifest has it as `of`.
    pub of: Option<String>,
}

impl ColumnPlan {
    pub fn plain(name: &str, kind: ColumnType) -> Self {
        Self {
            spec: ColumnSpec::new(name, kind),
            table: None,
            pad: None,
            values: ListValues::Plain,
            role: ColumnRole::Value,
            of: None,
        }
    }

    pub fn ids(name: &str, table: Option<usize>, pad: i32) -> Self {
        Self { table, pad: Some(pad), role: ColumnRole::Tags, ..Self::plain(name, ColumnType::Int32List) }
    }

    pub fn with_role(self, role: ColumnRole) -> Self {
        Self { role, ..self }
    }
}

/// A table that gives ids as the job goes: a vocabulary, or the classes of a label.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TablePlan {
    pub name: String,
    /// The keys of its first entries.
    pub seeds: Vec<Vec<u8>>,
    /// Whether the seeds are all that it may hold.
    pub closed: bool,
    /// None for classes, which every split may add to.
    pub vocabulary: Option<VocabSpec>,
    /// Set if its entries are whole tags, whose parts get the ids.
    pub composite: Option<TagSyntax>,
}

impl TablePlan {
    pub fn vocabulary(name: &str, spec: &VocabSpec) -> Self {
        let seeds = spec.specials.iter().flatten().map(|special| reserved_key(special)).collect();
        Self { name: name.to_owned(), seeds, closed: false, vocabulary: Some(spec.clone()), composite: None }
    }

    pub fn classes(name: &str, seeds: Vec<Vec<u8>>) -> Self {
        Self { name: name.to_owned(), seeds, closed: false, vocabulary: None, composite: None }
    }

    pub fn extends_from_vectors(&self) -> bool {
        self.vocabulary.as_ref().is_some_and(VocabSpec::extends_from_vectors)
    }
}

/// What a field kind is built from.
pub(crate) struct Setup<'a> {
    pub recipe: &'a Recipe,
    pub tokenizers: &'a Tokenizers,
    pub masks: &'a [MaskRule],
    pub tables: Vec<TablePlan>,
}

impl Setup<'_> {
    /// The table's number, shared with any earlier field that named it.
    pub fn table(&mut self, table: TablePlan) -> Result<usize> {
        match self.tables.iter().position(|known| known.name == table.name) {
            Some(number) if self.tables[number] == table => Ok(number),
            Some(_) => {
                Err(Error::usage(format!("fields that share {:?} give it different settings", table.name)))
            }
            None => {
                self.tables.push(table);
                Ok(self.tables.len() - 1)
            }
        }
    }

    pub fn stage(&mut self, field: &Field) -> Result<Box<dyn FieldStage>> {
        let is_fasttext = self.recipe.conventions().fasttext_text;
        Ok(match (field, field.label()) {
            (Field::Text(text), _) if let Some(annotations) = &text.annotations => {
                Box::new(annotated::Stage::new(text, annotations, self)?)
            }
            (Field::Text(text), _) => match self
                .tokenizers
                .get(text.tokenizer.as_deref().unwrap_or_default())?
            {
                AnyTokenizer::Words(tokenizer) if is_fasttext => {
                    Box::new(fasttext::Stage::new(text, tokenizer, self)?)
                }
                AnyTokenizer::Words(tokenizer) => Box::new(text::Stage::new(text, tokenizer, self)?),
                AnyTokenizer::Subwords(tokenizer) if let Some(chat) = &text.chat => {
                    Box::new(chat::Stage::new(text, chat, tokenizer, self)?)
                }
                AnyTokenizer::Subwords(tokenizer) => Box::new(subword::Stage::new(text, tokenizer, self)?),
            },
            (_, Some((Some(kind), label))) => Box::new(label::Stage::new(kind, label, self)?),
            (Field::Keep(keep), _) => Box::new(keep::Stage::new(keep, self)),
            _ => return Err(Error::usage(format!("the kind of field {:?} is not settled", field.name()))),
        })
    }

    /// What pads the ids of the field: the recipe's choice if rows are bucketed by it, or else its own.
    pub fn pad_id(&self, field: &str, own: i32) -> i32 {
        let buckets = &self.recipe.buckets;
        buckets.pad_id.filter(|_| buckets.by.as_deref() == Some(field)).unwrap_or(own)
    }
}

/// The half of a field kind that all threads share. `keep.rs` is the shortest example, and
/// [`Setup::stage`] is where a new kind is named.
pub(crate) trait FieldStage: Send + Sync {
    /// The columns that the field writes, in the order that [`FieldScanner::write`] is given them.
    fn columns(&self) -> Vec<ColumnPlan>;

    /// Makes the state of one thread. It is kept from block to block, so it may hold caches.
    fn scanner(&self) -> Box<dyn FieldScanner>;

    /// Set if the field stores something other than its table's ids. It then rewrites each row's final ids.
    fn id_rewriter(&self) -> Option<&dyn IdRewriter> {
        None
    }
}

pub(crate) trait IdRewriter {
    fn rewrite(&self, row: &mut [i32]);
}

/// One thread's half of a field kind.
///
/// A block is `begin_block`, then `read` for each record, and last `flush`. If no field refuses a record,
/// `write` follows its `read`. A field with tokens is written once for each row that the record becomes,
/// and any other field once.
pub(crate) trait FieldScanner: Send {
    /// Called before each block. Entry numbers from the last block are no longer valid.
    fn begin_block(&mut self) {}

    /// Parses a record's cells, and keeps the result for `write`. It must not add to a table, since another
    /// field may still refuse the record.
    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal>;

    /// The record's raw text, for a field whose cells hold more than the text, as annotated records do.
    fn inner_text(&mut self, _cells: Cells<'_>) -> Result<Option<&str>, Refusal> {
        Ok(None)
    }

    /// Visits the labels of the record just read, before it is written. A field that is no label has none.
    fn each_label(&self, _visit: &mut dyn FnMut(LabelValue<'_>)) {}

    /// The number of tokens in the record just read. Zero for a field that is not text.
    fn tokens(&self) -> usize {
        0
    }

    /// Whether a row of these tokens gives a model anything to learn. A conversation's prompt does not.
    fn trains_any(&self, _tokens: Range<usize>) -> bool {
        true
    }

    /// The positions of tokens that must start a new row, ascending and without 0.
    fn breaks(&self) -> &[usize] {
        &[]
    }

    /// The number of ids in a row made of these tokens, with its tags and n-grams. A longer range must never
    /// give a smaller number, because rows are cut by binary search.
    fn length(&self, tokens: Range<usize>) -> usize {
        tokens.len()
    }

    /// Appends one row, made of these tokens, to each of the field's columns. It may leave that to `flush`.
    /// `tables` holds all the block's tables, numbered as [`Setup::table`] numbered them.
    fn write(&mut self, tokens: Range<usize>, columns: &mut [Column], tables: &mut [Entries]) -> Result<()>;

    /// Appends the rows that `write` has put off. Called at the end of each block.
    fn flush(&mut self, _columns: &mut [Column], _tables: &mut [Entries]) {}
}

fn mismatch() -> Error {
    Error::Internal("a field was given columns that it did not declare".into())
}
