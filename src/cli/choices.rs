//! The meaning of each named choice of a flag, for `--help`.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};
use schemars::{JsonSchema, schema_for};

use crate::account::DropCode;
use crate::recipe::{
    CleanStep, Compression, Dedup, InputFormat, LabelKind, Missing, Overflow, Packing, Pad, RuleSet,
    ShardFormat, TrainOn, VocabOrder,
};

const PRESETS: &[(&str, &str)] = &[
    ("pretrain", "Documents for a language model. Nothing is cleaned, and each ends with the EOS token"),
    ("chat", "Conversations in the model's chat template, with labels for the assistant's turns"),
    ("ner", "Texts with named entities, written with a tag for each token"),
    ("ud", "Universal Dependencies treebanks, with lemmas, parts of speech and syntax trees"),
    ("mindspore-fasttext", "The rows that the fastText script of MindSpore's model zoo writes"),
];

const TOKENIZERS: &[(&str, &str)] = &[
    ("en", "English words and punctuation, exactly as spaCy 3.8 cuts them"),
    ("en-2.3", "The same, by the older rules of spaCy 2.3"),
    ("whitespace", "Whatever stands between spaces"),
    ("unicode", "Words and punctuation by Unicode's word boundaries, for any language that uses spaces"),
    ("chars", "Single characters"),
    ("FILE", "A model's tokenizer.json, or a file with spaCy's rules for another language"),
    ("FOLDER", "The subword tokenizer of the model that is saved in this folder"),
    ("hf:MODEL", "The subword tokenizer of this model, downloaded from the Hugging Face Hub"),
];

const BUCKETS: &[(&str, &str)] = &[
    ("ladder", "16, 24, 32, 48, 64, 96, 128 and so on without end, so that no row is too long"),
    ("N,N,...", "These lengths, such as 64,128,467"),
    ("auto", "The 8 lengths that give the training rows the least padding"),
    ("auto:K", "The same, with K lengths"),
    ("mean+std", "One length: the mean of the training rows plus one standard deviation"),
    ("none", "No buckets. Rows keep their own length and their input order"),
];

const MASKS: &[(&str, &str)] = &[
    ("email", "An email address becomes EMAIL"),
    ("url", "A web address that starts with its scheme or with www. becomes URL"),
    ("phone", "A phone number becomes PHONE, unless it is written as bare digits"),
    ("ip", "An IPv4 or IPv6 address becomes IP"),
];

/// Gives a flag its list of choices. The flag then accepts any value, so it serves only to print help.
pub(super) fn explain(flag: Arg) -> Arg {
    let choices = match flag.get_long().filter(|_| flag.get_action().takes_values()) {
        Some("preset") => listed(PRESETS),
        Some("tokenizer") => listed(TOKENIZERS),
        Some("buckets") => listed(BUCKETS),
        Some("mask") => listed(MASKS),
        Some("clean") => [variants::<CleanStep>(), listed(&[("none", "The text is left as it is")])].concat(),
        Some("label-kind") => variants::<LabelKind>(),
        Some("input-format") => variants::<InputFormat>(),
        Some("quality") => variants::<RuleSet>(),
        Some("dedup") => variants::<Dedup>(),
        Some("vocab-order") => variants::<VocabOrder>(),
        Some("missing-vectors") => variants::<Missing>(),
        Some("train-on") => variants::<TrainOn>(),
        Some("overflow") => variants::<Overflow>(),
        Some("pad") => variants::<Pad>(),
        Some("packing") => variants::<Packing>(),
        Some("format") => variants::<ShardFormat>(),
        Some("compression") => variants::<Compression>(),
        Some("dropped") => variants::<DropCode>(),
        _ => return flag,
    };
    flag.value_parser(Choices(choices))
}

fn listed(choices: &[(&'static str, &'static str)]) -> Vec<PossibleValue> {
    choices.iter().map(|&(name, meaning)| PossibleValue::new(name).help(meaning)).collect()
}

/// An enum's variants with their doc comments, so that the help and the recipe's schema say the same.
fn variants<T: JsonSchema>() -> Vec<PossibleValue> {
    let schema = schema_for!(T).to_value();
    let choice = |variant: &serde_json::Value| {
        // clap takes only static names, and the program ends once it has printed the help.
        let name: &'static str = variant["const"].as_str()?.to_owned().leak();
        let meaning = variant["description"].as_str()?.trim_end_matches('.').replace('\n', " ");
        Some(PossibleValue::new(name).help(meaning))
    };
    schema["oneOf"].as_array().into_iter().flatten().filter_map(choice).collect()
}

/// A parser that lists its choices and checks nothing, since some of them are patterns such as `auto:K`.
#[derive(Clone)]
struct Choices(Vec<PossibleValue>);

impl TypedValueParser for Choices {
    type Value = ();

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, _: &OsStr) -> Result<(), clap::Error> {
        Ok(())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().cloned()))
    }
}
