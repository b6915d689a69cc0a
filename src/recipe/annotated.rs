//! The `annotations` table of a text field, and its flags.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::set;
use super::{Overflow, Recipe, TextField};
use crate::{Error, Result};

/// The columns of an annotated file: the whole record, and the name of its syntax where that is not JSON.
pub(crate) const ANNOTATED_COLUMNS: [&str; 2] = ["*", "*syntax"];

/// One kind of annotation, written as the column of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum AnnotationLayer {
    /// The characters of each token.
    Chars,
    /// Each word's dictionary form.
    Lemma,
    /// Its universal part of speech.
    Upos,
    /// Its part of speech in the treebank's own tags.
    Xpos,
    /// Its grammatical features, such as tense and number.
    Feats,
    /// The position of the word that it depends on.
    Head,
    /// How it depends on that word.
    Deprel,
    /// Whether it starts a sentence.
    SentStart,
    /// Whether whitespace follows it.
    Space,
    /// Its named-entity tag.
    Ner,
    /// The id of its entity in a knowledge base.
    Link,
    /// Labelled spans of tokens, which may overlap.
    Spans,
    /// The categories of the whole text.
    Cats,
}

/// Which pieces of a word get its annotations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LabelPieces {
    /// Only the word's first subword. The others get -100.
    #[default]
    First,
    /// Every subword of the word.
    All,
}

/// How entities are written as one tag per token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TagScheme {
    /// B begins an entity, I is inside it, L is its last token, U is a whole one, and O is outside.
    #[default]
    Biluo,
    /// B begins an entity, I continues it, and O is outside.
    Iob2,
}

/// What becomes of an entity or span that starts or ends inside a token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Misaligned {
    /// Its tokens get no tag.
    #[default]
    Missing,
    /// It takes in every token it touches.
    Expand,
    /// It keeps the tokens that are wholly inside it.
    Contract,
    /// The record is rejected.
    Reject,
}

/// Makes a text field read whole annotated records, and write their annotations beside its ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Annotations {
    /// What to write.
    pub layers: Vec<AnnotationLayer>,
    /// Tokenize the text afresh even where the file has words. By default, whether a tokenizer is named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retokenize: Option<bool>,
    pub tag_scheme: TagScheme,
    pub label_pieces: LabelPieces,
    pub misaligned: Misaligned,
    /// Lift crossing arcs, and label them `own||head's`.
    pub projectivize: bool,
    /// Write a row for each annotated sentence.
    pub split_sentences: bool,
    /// Write `xpos` as a composite of the parts between this separator; `""` makes each character a part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positional_xpos: Option<String>,
    /// The column of a CoNLL file, counted from 1, that holds the word. By default the first, or the second
    /// if the first counts the words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub word_column: Option<u32>,
    /// The column of a CoNLL file, counted from 1, that holds the entity tag. The last by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag_column: Option<u32>,
    /// The names of entity tags that a record gives as numbers, from 0 on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tag_names: Vec<String>,
}

impl Annotations {
    pub fn has(&self, layer: AnnotationLayer) -> bool {
        self.layers.contains(&layer)
    }

    /// Takes over from a reused dataset what this job leaves at its default.
    pub fn inherit(own: &mut Option<Self>, base: Option<&Self>) {
        let Some(base) = base else { return };
        let own = own.get_or_insert_with(|| Self {
            word_column: None,
            tag_column: None,
            tag_names: Vec::new(),
            ..base.clone()
        });
        own.retokenize = own.retokenize.or(base.retokenize);
        own.positional_xpos = own.positional_xpos.take().or_else(|| base.positional_xpos.clone());
        own.projectivize |= base.projectivize;
        if own.tag_scheme == TagScheme::default() {
            own.tag_scheme = base.tag_scheme;
        }
        if own.label_pieces == LabelPieces::default() {
            own.label_pieces = base.label_pieces;
        }
    }

    /// Whether a layer's ids depend on the whole training split.
    pub fn needs_census(&self) -> bool {
        self.has(AnnotationLayer::Chars)
            || self.has(AnnotationLayer::Feats)
            || self.has(AnnotationLayer::Xpos) && self.positional_xpos.is_some()
    }
}

impl Recipe {
    /// The settings of its annotated field, if it has one.
    pub(crate) fn annotations(&self) -> Option<&Annotations> {
        self.text_fields().find_map(|field| field.annotations.as_ref())
    }

    /// Whether a record may become several rows, numbered by a `part` column.
    pub(crate) fn has_parts(&self) -> bool {
        self.buckets.overflow == Overflow::Split || self.annotations().is_some_and(|own| own.split_sentences)
    }
}

impl TextField {
    /// Fills in what annotations decide, before any other default, and refuses what would break them.
    pub fn apply_annotation_defaults(&mut self) -> Result<()> {
        let Some(annotations) = &mut self.annotations else { return Ok(()) };
        annotations.retokenize.get_or_insert(self.tokenizer.is_some());
        if self.columns.is_empty() {
            self.columns = ANNOTATED_COLUMNS.map(str::to_owned).into();
        }
        let refused = [
            (!self.clean.get_or_insert_default().is_empty(), "--clean, which would move their offsets"),
            (
                *self.sentence_tags.get_or_insert(false),
                "--sentence-tags; the sent_start column marks sentences",
            ),
            (*self.ngrams.get_or_insert(1) > 1, "--ngrams, since each id must be one token"),
            (
                self.columns != ANNOTATED_COLUMNS || self.pair.is_some(),
                "--text or --pair; whole records are read",
            ),
            (
                [annotations.word_column, annotations.tag_column].contains(&Some(0)),
                "a column 0; they count from 1",
            ),
        ];
        match refused.iter().find(|(given, _)| *given) {
            Some((_, what)) => Err(Error::usage(format!("annotations do not go with {what}"))),
            None => Ok(()),
        }
    }
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Annotations (with --preset ud or ner)")]
pub(super) struct AnnotationFlags {
    /// What to write beside input_ids [default: the preset's]
    #[arg(long, value_name = "LAYER[,LAYER]", value_delimiter = ',')]
    annotations: Vec<AnnotationLayer>,
    /// How entities are tagged [default: biluo]
    #[arg(long, value_name = "SCHEME")]
    tag_scheme: Option<TagScheme>,
    /// Which subwords of a word get its annotations [default: first]
    #[arg(long, value_name = "PIECES")]
    label_pieces: Option<LabelPieces>,
    /// For an entity or span that misses a token boundary [default: missing]
    #[arg(long, value_name = "MODE")]
    misaligned: Option<Misaligned>,
    /// Make dependency trees projective, as spaCy does
    #[arg(long)]
    projectivize: bool,
    /// Write a row for each annotated sentence, with a `part` column
    #[arg(long)]
    split_sentences: bool,
    /// Write xpos as a composite of its characters, or of the parts between SEP
    #[arg(long, value_name = "SEP", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    positional_xpos: Option<String>,
    /// The column of a CoNLL file that holds the word [default: 1, or 2 after a count]
    #[arg(long, value_name = "N")]
    word_column: Option<u32>,
    /// The column of a CoNLL file that holds the entity tag [default: the last]
    #[arg(long, value_name = "N")]
    tag_column: Option<u32>,
    /// The names of entity tags that are given as numbers, from 0 on
    #[arg(long, value_name = "O,B-PER,...", value_delimiter = ',')]
    tag_names: Vec<String>,
}

impl AnnotationFlags {
    pub fn apply(self, recipe: &mut Recipe, names_tokenizer: bool) -> Result<()> {
        recipe.stated.note("annotations.tag_scheme", self.tag_scheme.is_some());
        recipe.stated.note("annotations.label_pieces", self.label_pieces.is_some());
        recipe.stated.note("annotations.misaligned", self.misaligned.is_some());
        let mut fields = recipe.text_fields_mut().filter_map(|field| field.annotations.as_mut());
        let Some(annotations) = fields.next() else {
            if self == Self::default() {
                return Ok(());
            }
            return Err(Error::usage("the flags for annotations need --preset ud or --preset ner"));
        };
        if !self.annotations.is_empty() {
            annotations.layers = self.annotations;
        }
        annotations.retokenize = names_tokenizer.then_some(true).or(annotations.retokenize);
        set(&mut annotations.tag_scheme, self.tag_scheme);
        set(&mut annotations.label_pieces, self.label_pieces);
        set(&mut annotations.misaligned, self.misaligned);
        annotations.projectivize |= self.projectivize;
        annotations.split_sentences |= self.split_sentences;
        set(&mut annotations.positional_xpos, self.positional_xpos);
        set(&mut annotations.word_column, self.word_column);
        set(&mut annotations.tag_column, self.tag_column);
        if !self.tag_names.is_empty() {
            annotations.tag_names = self.tag_names;
        }
        Ok(())
    }
}
