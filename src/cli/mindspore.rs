//! `shardwright mindspore-fasttext`.

use std::num::NonZeroUsize;

use super::compile::report;
use super::terminal::{attend, tell};
use crate::dataset::FolderLayout;
use crate::recipe::{Edges, Ids, length_list};
use crate::{Dataset, Recipe, Result, RunOptions, compile};

/// Stand in for the fastText preprocessing script of MindSpore's model zoo
///
/// Takes the script's flags, and writes the same MindRecord files into the current folder.
#[derive(clap::Args)]
#[command(
    rename_all = "snake_case",
    infer_long_args = true,
    after_help = "Example:
  shardwright mindspore-fasttext --train_file train.csv --test_file test.csv \\
    --class_num 4 --bucket [64,128,467]"
)]
pub(super) struct Args {
    /// CSV rows of a label, counted from 1, and one to three texts
    #[arg(long, value_name = "FILE")]
    train_file: String,
    /// As --train_file
    #[arg(long, value_name = "FILE")]
    test_file: String,
    /// The number of classes; a label outside it gets a warning
    #[arg(long, value_name = "N")]
    class_num: i64,
    /// The order of the n-grams
    #[arg(long, value_name = "N", default_value_t = 2)]
    ngram: u32,
    /// Ignored, as the script ignores it
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_len: Option<i64>,
    /// Bucket lengths for training rows; longer rows are dropped
    #[arg(long, value_name = "LIST", default_value = "[64,128,467]", value_parser = length_list)]
    bucket: std::vec::Vec<u32>,
    /// Bucket lengths for test rows
    #[arg(long, value_name = "LIST", default_value = "[467]", value_parser = length_list)]
    test_bucket: std::vec::Vec<u32>,
    /// True to hash the ids
    #[arg(long, value_name = "BOOL", default_value = "False", value_parser = truth, action = clap::ArgAction::Set)]
    is_hashed: bool,
    /// How many ids to hash into
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    feature_size: u32,
    /// The version of spaCy whose English rules cut the text into tokens
    #[arg(long, value_name = "VERSION", default_value = "2.3", value_parser = ["2.3", "3.8"])]
    spacy: String,
    /// The most threads busy at once [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

fn truth(word: &str) -> Result<bool, &'static str> {
    match word.trim().to_lowercase().as_str() {
        "true" | "1" | "yes" | "on" | "t" | "y" => Ok(true),
        "false" | "0" | "no" | "off" | "f" | "n" | "" => Ok(false),
        _ => Err("write True or False"),
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let preset = Recipe::preset("mindspore-fasttext")?;
        let mut recipe = preset.with_input("train", &self.train_file).with_input("test", &self.test_file);
        recipe.buckets.edges = Edges::Listed(self.bucket);
        recipe.buckets.split_edges.insert("test".into(), self.test_bucket);
        for text in recipe.text_fields_mut() {
            text.tokenizer = Some(if self.spacy == "3.8" { "en" } else { "en-2.3" }.into());
            text.ngrams = Some(self.ngram);
            text.ids = self.is_hashed.then_some(Ids::Hash(self.feature_size));
        }
        let threads = self.threads.map(usize::from);
        let options = RunOptions { threads, layout: FolderLayout::Script, ..RunOptions::default() };
        let dataset = attend(options, self.quiet, |options| compile(&recipe, ".", options))?;
        report(&dataset, false, self.quiet);
        warn_of_labels(&dataset, self.class_num);
        Ok(())
    }
}

fn warn_of_labels(dataset: &Dataset, classes: i64) {
    for (name, split) in dataset.manifest().splits_in_order() {
        for range in split.labels.values() {
            let (least, greatest) = (i64::from(range.least) + 1, i64::from(range.greatest) + 1);
            if least < 1 || greatest > classes {
                let expected = format!("--class_num {classes} expects 1 to {classes}");
                tell("warning", &format!("{name}: labels run from {least} to {greatest}, and {expected}"));
            }
        }
    }
}
