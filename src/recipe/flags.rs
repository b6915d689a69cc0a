//! The flags that build or override a recipe, for the command line and the library alike.

use clap::{Args, Parser};

use super::annotated::AnnotationFlags;
use super::conflicts::NO_LABEL;
use super::language_model::LanguageModelFlags;
use super::select::SelectFlags;
use super::units::keyword;
use super::{
    CleanStep, Compression, Edges, Field, Ids, InputFormat, LabelField, LabelKind, Missing, Overflow,
    Packing, Pad, Percent, Recipe, RejectLimit, Reuse, ShardFormat, Size, TextField, VectorsSpec, VocabOrder,
    VocabSpec,
};
use crate::{Error, Result};

#[derive(Debug, Parser)]
#[command(name = "compile", no_binary_name = true, args_override_self = true)]
pub(crate) struct Flags {
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    select: SelectFlags,
    #[command(flatten)]
    text: TextFlags,
    #[command(flatten)]
    ids: IdFlags,
    #[command(flatten)]
    annotations: AnnotationFlags,
    #[command(flatten)]
    language_model: LanguageModelFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Columns")]
struct ColumnFlags {
    /// The columns that hold the text, by name or by number from 1 [default: found by name]
    #[arg(long, value_name = "C[,C]", value_delimiter = ',')]
    text: Vec<String>,
    /// A second text: its own field `pair_ids`, or a subword tokenizer's second segment
    #[arg(long, value_name = "C")]
    pair: Option<String>,
    /// The label column, or several columns of 0 and 1 [default: found by name]
    #[arg(long, value_name = "C[,C]", value_delimiter = ',')]
    label: Vec<String>,
    /// Write no label
    #[arg(long, conflicts_with_all = ["label", "label_kind", "label_base", "classes", "label_map", "label_names"])]
    no_label: bool,
    /// What the label column holds [default: judged from the first 1,000 records]
    #[arg(long, value_name = "KIND", value_parser = keyword::<LabelKind>)]
    label_kind: Option<LabelKind>,
    /// Subtract this from whole-number labels
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    label_base: Option<i64>,
    /// Class names in id order, or @FILE with a name a line [default: as first seen]
    #[arg(long, value_name = "A,B|@FILE")]
    classes: Option<String>,
    /// Rename and merge classes; nothing after = drops the class
    #[arg(long, value_name = "A=B,C=", value_delimiter = ',', value_parser = renaming, allow_hyphen_values = true)]
    label_map: Vec<(String, String)>,
    /// Names for the labels 0, 1 and so on [default: from Hugging Face's metadata]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    label_names: Vec<String>,
    /// Also write this column, as real numbers (float), whole numbers (int) or classes (class); repeatable
    #[arg(long, value_name = "C:KIND", value_delimiter = ',', value_parser = feature)]
    feature: Vec<(String, LabelKind)>,
    /// Source columns to copy through as text
    #[arg(long, value_name = "C[,C]", value_delimiter = ',')]
    keep: Vec<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Reading")]
struct ReadingFlags {
    /// The format of the input files [default: from the file]
    #[arg(long, value_name = "FORMAT", value_parser = keyword::<InputFormat>)]
    input_format: Option<InputFormat>,
    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// The separator: one or more characters, or tab [default: from the file]
    #[arg(long, value_name = "C")]
    delimiter: Option<String>,
    /// The quote character, or none [default: from the file]
    #[arg(long, value_name = "C|none")]
    quote: Option<String>,
    /// The character that escapes quotes, separators and line ends, as Spark and MySQL write them
    #[arg(long, value_name = "C")]
    escape: Option<String>,
    /// Lines that start with this are not records
    #[arg(long, value_name = "C")]
    comment: Option<String>,
    /// The records of a JSON file are the array under this dotted key
    #[arg(long, value_name = "KEY")]
    records: Option<String>,
    /// The sheet of an .xlsx file [default: the first that has cells]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Drop this many lines from the top of each file
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,
    /// The encoding of text files, such as windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The largest record accepted [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    max_record_size: Option<Size>,
    /// Fail, and publish nothing, past this many rejected rows [default: 0]
    #[arg(long, value_name = "N|P%")]
    max_rejects: Option<RejectLimit>,
    /// Move this share of train to a split of its own, as in test=10%
    #[arg(long, value_name = "NAME=P%", value_delimiter = ',', value_parser = holdout)]
    holdout: Vec<(String, Percent)>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Text")]
struct TextFlags {
    /// How text is cleaned before it is tokenized [default: entities,tags,controls]
    #[arg(long, value_name = "STEP[,STEP]", value_parser = clean_steps)]
    clean: Option<std::vec::Vec<CleanStep>>,
    /// How text is cut into tokens [default: en]
    #[arg(long, value_name = "T")]
    tokenizer: Option<String>,
    /// Lower-case each token
    #[arg(long)]
    lowercase: bool,
    /// Wrap the tokens as <p> sentence </s> sentence </p> [default, except with subwords or vectors]
    #[arg(long, conflicts_with = "no_sentence_tags")]
    sentence_tags: bool,
    /// Write no sentence tags
    #[arg(long)]
    no_sentence_tags: bool,
    /// 1 writes words alone, 2 adds pairs of words, and so on [default: 2, or 1 with subwords or vectors]
    #[arg(long, value_name = "N")]
    ngrams: Option<u32>,
    /// Keep only the first N tokens of each text
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Ids")]
struct IdFlags {
    /// Hash into ids 1..N instead of building a vocabulary
    #[arg(long, value_name = "N", conflicts_with_all = ["vocab_order", "min_count", "max_vocab", "specials", "vectors"])]
    hash: Option<u32>,
    /// The order in which a vocabulary's entries get their ids [default: first-seen]
    #[arg(long, value_name = "ORDER", value_parser = keyword::<VocabOrder>)]
    vocab_order: Option<VocabOrder>,
    /// Leave out entries seen fewer than N times
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
    /// Keep the N most frequent entries, specials included
    #[arg(long, value_name = "N")]
    max_vocab: Option<u32>,
    /// The first entries: the padding, the unknown token, then any others [default: <PAD>,<UNK>]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    specials: Vec<String>,
    /// Use another dataset's ids, classes and text settings, frozen
    #[arg(long, value_name = "DIR", conflicts_with = "extend_vocab")]
    vocab: Option<String>,
    /// As --vocab, but append new entries
    #[arg(long, value_name = "DIR")]
    extend_vocab: Option<String>,
    /// Write embeddings.npy from a vector file, or an alias such as glove.6B.100d
    #[arg(long, value_name = "FILE|ALIAS")]
    vectors: Option<String>,
    /// Give new ids to words of any split that have a vector, instead of <UNK>
    #[arg(long)]
    extend_from_vectors: bool,
    /// Read only the first N vectors
    #[arg(long, value_name = "N")]
    max_vectors: Option<u64>,
    /// Look up a token in lower case when it has no vector as written
    #[arg(long)]
    vectors_lowercase_backup: bool,
    /// What a token without a vector gets [default: zeros]
    #[arg(long, value_name = "KIND", value_parser = keyword::<Missing>)]
    missing_vectors: Option<Missing>,
    /// The seed of random vectors [default: 0]
    #[arg(long, value_name = "N")]
    vectors_seed: Option<u64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Buckets and shards")]
pub(crate) struct OutputFlags {
    /// The row lengths. Each row is padded to the shortest that holds it [default: ladder]
    #[arg(long, value_name = "EDGES")]
    buckets: Option<Edges>,
    /// What to do with a row that is longer than the last bucket [default: truncate]
    #[arg(long, value_name = "MODE", value_parser = keyword::<Overflow>)]
    overflow: Option<Overflow>,
    /// Where a row is padded [default: right]
    #[arg(long, value_name = "SIDE", value_parser = keyword::<Pad>)]
    pad: Option<Pad>,
    /// The id that pads rows [default: the tokenizer's]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pad_id: Option<i32>,
    /// In place of buckets, write rows of N ids that hold several documents
    #[arg(long, value_name = "N")]
    pack: Option<u32>,
    /// How --pack fits documents into rows [default: best-fit]
    #[arg(long, value_name = "METHOD", value_parser = keyword::<Packing>)]
    packing: Option<Packing>,
    /// Store the training split in a random order, which --seed decides
    #[arg(long, conflicts_with = "no_shuffle")]
    shuffle: bool,
    /// Store it in input order [default]
    #[arg(long)]
    no_shuffle: bool,
    /// The file format of the shards [default: parquet]
    #[arg(long, value_parser = keyword::<ShardFormat>)]
    format: Option<ShardFormat>,
    /// How Parquet shards are compressed [default: none]
    #[arg(long, value_name = "CODEC", value_parser = keyword::<Compression>)]
    compression: Option<Compression>,
    /// Close a shard before it passes this size [default: 256MB]
    #[arg(long, value_name = "SIZE")]
    shard_size: Option<Size>,
}

fn holdout(text: &str) -> Result<(String, Percent), String> {
    let (name, share) = text.split_once('=').ok_or("write it as validation=10%")?;
    Ok((name.to_owned(), share.parse()?))
}

/// Splits `old=new` at the last `=`, or at the only one that is no part of a comparison, as in `<=50K.=<=50K`.
pub(crate) fn renaming(text: &str) -> Result<(String, String), String> {
    let signs = || text.match_indices('=').map(|(at, _)| at);
    let lone: Vec<_> = signs().filter(|at| !text[..*at].ends_with(['<', '>', '!'])).collect();
    let at = if let [at] = lone[..] { Some(at) } else { signs().next_back() };
    let at = at.ok_or("write it as old=new, or as old= to drop the class")?;
    Ok((text[..at].trim().to_owned(), text[at + 1..].trim().to_owned()))
}

/// Python's `{"weight": "float"}` arrives as `weight=float`.
fn feature(text: &str) -> Result<(String, LabelKind), String> {
    let parts = text
        .rsplit_once([':', '='])
        .and_then(|(column, kind)| Some((column.to_owned(), keyword(kind).ok()?)));
    parts
        .filter(|(_, kind)| *kind != LabelKind::Multi)
        .ok_or_else(|| "write it as weight:float, year:int or topic:class".into())
}

fn clean_steps(text: &str) -> Result<Vec<CleanStep>, String> {
    if text.trim().eq_ignore_ascii_case("none") {
        Ok(Vec::new())
    } else {
        text.split(',').map(keyword).collect()
    }
}

fn class_list(text: &str) -> Result<Vec<String>> {
    let Some(path) = text.strip_prefix('@') else {
        return Ok(text.split(',').map(|name| name.trim().to_owned()).collect());
    };
    crate::storage::require_local(path, "--classes @FILE")?;
    let lines =
        std::fs::read_to_string(path).map_err(|error| Error::usage(format!("--classes {path}: {error}")))?;
    let names = lines.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

pub(super) fn set<T>(setting: &mut T, flag: Option<impl Into<T>>) {
    if let Some(value) = flag {
        *setting = value.into();
    }
}

/// A pair of flags such as `--header` and `--no-header`.
pub(super) fn switch(on: bool, off: bool) -> Option<bool> {
    (on || off).then_some(on)
}

fn non_empty(list: Vec<String>) -> Option<Vec<String>> {
    (!list.is_empty()).then_some(list)
}

impl Flags {
    pub fn from_words(words: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Self::try_parse_from(words.into_iter().map(|word| word.as_ref().to_owned())).map_err(Self::explain)
    }

    /// The parser's message without the usage line, which is that of no real command.
    pub fn explain(error: clap::Error) -> Error {
        let text = error.render().to_string();
        let message = text.split("\nUsage:").next().unwrap_or_default();
        Error::usage(message.trim_start_matches("error: ").trim_end())
    }

    /// Notes the flags whose settings look the same when they ask for the default as when they are left out.
    fn note_stated(&self, recipe: &mut Recipe) {
        for (key, is_given) in [
            (NO_LABEL, self.columns.no_label),
            ("inputs.max_rejects", self.reading.max_rejects.is_some()),
            ("vectors.missing", self.ids.missing_vectors.is_some()),
            ("vectors.seed", self.ids.vectors_seed.is_some()),
            ("buckets.edges", self.output.buckets.is_some()),
            ("buckets.overflow", self.output.overflow.is_some()),
            ("buckets.pad", self.output.pad.is_some()),
            ("output.shuffle", self.output.no_shuffle),
            ("output.format", self.output.format.is_some()),
            ("output.compression", self.output.compression.is_some()),
            ("output.shard_size", self.output.shard_size.is_some()),
        ] {
            recipe.stated.note(key, is_given);
        }
    }

    pub fn apply(self, mut recipe: Recipe) -> Result<Recipe> {
        self.note_stated(&mut recipe);
        self.reading.apply(&mut recipe);
        self.select.apply(&mut recipe);
        self.output.apply(&mut recipe)?;
        self.columns.apply(&mut recipe)?;
        self.annotations.apply(&mut recipe, self.text.tokenizer.is_some())?;
        for field in recipe.text_fields_mut() {
            self.text.apply(field);
            self.language_model.apply(field)?;
            self.ids.apply(field)?;
        }
        let frozen = self.ids.vocab.map(|dataset| Reuse { dataset, extend: false });
        set(
            &mut recipe.reuse,
            frozen.or(self.ids.extend_vocab.map(|dataset| Reuse { dataset, extend: true })),
        );
        Ok(recipe)
    }
}

impl ColumnFlags {
    fn apply(self, recipe: &mut Recipe) -> Result<()> {
        if self.pair.is_some() || !self.text.is_empty() {
            let first = recipe.text_fields_mut().next();
            let first =
                first.ok_or_else(|| Error::usage("--text and --pair need a text field in the recipe"))?;
            set(&mut first.columns, non_empty(self.text));
            set(&mut first.pair, self.pair);
        }
        if self.no_label {
            recipe.fields.retain(|field| !field.is_target());
        }
        let classes = self.classes.as_deref().map(class_list).transpose()?;
        if !self.label.is_empty()
            || self.label_kind.is_some()
            || self.label_base.is_some()
            || classes.is_some()
            || !self.label_map.is_empty()
            || !self.label_names.is_empty()
        {
            let found = recipe
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.is_target())
                .find_map(|(at, field)| Some((at, field.label()?)));
            let (at, kind, mut label) = match found {
                Some((at, (kind, label))) => (at, kind, label.clone()),
                None => {
                    (recipe.fields.len(), None, LabelField { name: "label".into(), ..LabelField::default() })
                }
            };
            set(&mut label.columns, non_empty(self.label));
            set(&mut label.base, self.label_base);
            set(&mut label.classes, classes);
            let names = self.label_names.iter().map(|name| name.trim().to_owned());
            set(&mut label.names, non_empty(names.collect()));
            label.map.extend(self.label_map);
            let replaced = at..recipe.fields.len().min(at + 1);
            recipe.fields.splice(replaced, [Field::labelled(self.label_kind.or(kind), label)]);
        }
        recipe.add_features(&self.feature);
        recipe.keep(&self.keep);
        Ok(())
    }
}

impl ReadingFlags {
    fn apply(self, recipe: &mut Recipe) {
        let inputs = &mut recipe.inputs;
        set(&mut inputs.format, self.input_format);
        set(&mut inputs.header, switch(self.header, self.no_header));
        set(&mut inputs.delimiter, self.delimiter);
        set(&mut inputs.quote, self.quote);
        set(&mut inputs.escape, self.escape);
        set(&mut inputs.comment, self.comment);
        set(&mut inputs.records, self.records);
        set(&mut inputs.sheet, self.sheet);
        set(&mut inputs.skip_rows, self.skip_rows);
        set(&mut inputs.encoding, self.encoding);
        set(&mut inputs.max_record_size, self.max_record_size);
        set(&mut inputs.max_rejects, self.max_rejects);
        inputs.holdout.extend(self.holdout);
    }
}

impl TextFlags {
    fn apply(&self, field: &mut TextField) {
        set(&mut field.clean, self.clean.clone());
        set(&mut field.tokenizer, self.tokenizer.clone());
        set(&mut field.lowercase, switch(self.lowercase, false));
        set(&mut field.sentence_tags, switch(self.sentence_tags, self.no_sentence_tags));
        set(&mut field.ngrams, self.ngrams);
        set(&mut field.max_tokens, self.max_tokens);
    }
}

impl IdFlags {
    fn apply(&self, field: &mut TextField) -> Result<()> {
        set(&mut field.ids, self.hash.map(Ids::Hash));
        let mut spec = field.vocabulary().cloned().unwrap_or_default();
        set(&mut spec.order, self.vocab_order);
        set(&mut spec.min_count, self.min_count);
        set(&mut spec.max_size, self.max_vocab);
        set(&mut spec.specials, non_empty(self.specials.clone()));
        let mut vectors = spec.vectors.take().unwrap_or_default();
        set(&mut vectors.source, self.vectors.clone());
        set(&mut vectors.extend, switch(self.extend_from_vectors, false));
        set(&mut vectors.limit, self.max_vectors);
        set(&mut vectors.lowercase_backup, switch(self.vectors_lowercase_backup, false));
        set(&mut vectors.missing, self.missing_vectors);
        set(&mut vectors.seed, self.vectors_seed);
        spec.vectors = (vectors != VectorsSpec::default()).then_some(vectors);
        if spec != VocabSpec::default() {
            if matches!(field.ids, Some(Ids::Hash(_))) {
                return Err(Error::usage(format!(
                    "field {:?} is hashed, so it has no vocabulary to set",
                    field.name
                )));
            }
            field.ids = Some(Ids::Vocab(spec));
        }
        Ok(())
    }
}

impl OutputFlags {
    pub fn apply(self, recipe: &mut Recipe) -> Result<()> {
        // Buckets, packing and Megatron's documents each take the place of the others in the recipe.
        if self.buckets.is_some() || self.pack.is_some() || self.format == Some(ShardFormat::Megatron) {
            recipe.buckets.edges = self.buckets.unwrap_or_default();
            recipe.buckets.split_edges.clear();
            recipe.buckets.pack = self.pack;
            recipe.buckets.packing.take_if(|_| self.pack.is_none());
        }
        if self.format.is_some_and(|format| format != ShardFormat::Parquet) {
            recipe.output.compression = Compression::default();
        }
        set(&mut recipe.buckets.packing, self.packing);
        set(&mut recipe.buckets.overflow, self.overflow);
        set(&mut recipe.buckets.pad, self.pad);
        set(&mut recipe.buckets.pad_id, self.pad_id);
        set(&mut recipe.output.shuffle, switch(self.shuffle, self.no_shuffle));
        set(&mut recipe.output.format, self.format);
        set(&mut recipe.output.compression, self.compression);
        set(&mut recipe.output.shard_size, self.shard_size);
        if self.overflow == Some(Overflow::Truncate) && recipe.is_packed() && recipe.packing_limit().is_none()
        {
            return Err(Error::usage(
                "--pack cuts a long document into pieces and keeps them all; to truncate it, use --max-tokens",
            ));
        }
        Ok(())
    }
}
