//! `shardwright compile`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::terminal::{attend, is_closed_pipe, print, tell, tell_remarks};
use crate::pipeline::Appended;
use crate::recipe::{Flags, Size};
use crate::report::{append_outcome, summary, summary_json};
use crate::storage::fs::with_slashes;
use crate::{Dataset, Recipe, Result, RunOptions, compile, pipeline};

/// Compile text files into a dataset
#[derive(clap::Args)]
#[command(after_help = "Examples:
  shardwright compile train=train.csv test=test.csv --out reviews
  shardwright compile 'logs/*.jsonl.gz' --text message.body --no-label --hash 10000000 --out logs
  shardwright compile exports --out reviews --append
  shardwright compile --recipe job.toml --format mindrecord --out shards --overwrite")]
pub(super) struct Args {
    /// The folder to write the dataset to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    run: RunArgs,
}

/// The arguments that describe a job.
#[derive(clap::Args)]
pub(super) struct JobArgs {
    /// Files, folders or globs; - is standard input. A bare path belongs to train
    #[arg(value_name = "[SPLIT=]PATH")]
    inputs: Vec<String>,
    /// Start from this TOML file of settings, such as `init` prints; inputs and flags override it
    #[arg(long, value_name = "FILE", conflicts_with = "preset")]
    recipe: Option<PathBuf>,
    /// Start from a built-in recipe
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
struct RunArgs {
    /// Replace the dataset in DIR
    #[arg(long)]
    overwrite: bool,
    /// Add the files that the dataset in DIR does not hold yet, by its own recipe
    #[arg(long, conflicts_with_all = ["overwrite", "resume", "work", "task_size"])]
    append: bool,
    /// Fail, and publish nothing, if there is any warning
    #[arg(long)]
    strict: bool,
    /// Save work as it is done, and continue a run that was begun with this flag
    #[arg(long)]
    resume: bool,
    /// Where --resume saves its work [default: a hidden folder beside DIR]
    #[arg(long, value_name = "WORK", requires = "resume")]
    work: Option<PathBuf>,
    /// How much input --resume saves at a time [default: 32MiB to 1GiB, by the size of the input]
    #[arg(long, value_name = "SIZE", requires = "resume")]
    task_size: Option<Size>,
    /// The most threads busy at once [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Stay within this much memory, such as 256MB; counting spills to disk
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// List every row that is not written in this file, even if the run fails
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(long, short)]
    quiet: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Print the seconds spent in each step to standard error; given twice, each piece of work too
    #[arg(long, action = clap::ArgAction::Count)]
    timings: u8,
}

impl JobArgs {
    pub fn into_recipe(self) -> Result<Recipe> {
        let inputs: Vec<_> = self.inputs.iter().map(|input| split_and_path(input)).collect();
        self.flags.apply(Recipe::starting_from(self.recipe.as_deref(), self.preset.as_deref(), &inputs)?)
    }
}

/// What comes before `=` names a split, unless the argument starts as only a path would.
fn split_and_path(input: &str) -> (&str, &str) {
    let is_path = |start: &str| {
        let start = with_slashes(start);
        start.contains("://")
            || Path::new(&*start).has_root()
            || start.starts_with("./")
            || start.contains('/') && is_there(input)
    };
    input.split_once('=').filter(|(start, _)| !is_path(start)).unwrap_or(("train", input))
}

fn is_there(pattern: &str) -> bool {
    crate::read::expand(pattern).is_ok()
}

impl Args {
    pub fn run(self) -> Result<()> {
        let recipe = self.job.into_recipe()?;
        let RunArgs {
            overwrite,
            append,
            strict,
            resume,
            work,
            task_size,
            threads,
            memory,
            rejects,
            quiet,
            json,
            timings,
        } = self.run;
        let (threads, memory) = (threads.map(usize::from), memory.map(|size| size.0));
        let task_size = task_size.map(|size| size.0);
        let options = RunOptions {
            threads,
            memory,
            overwrite,
            append,
            strict,
            rejects,
            resume,
            work,
            task_size,
            ..RunOptions::default()
        };
        let (timed, start) = (options.timings.clone(), std::time::Instant::now());
        if timings > 1 {
            timed.start_timeline();
        }
        if append {
            let appended = attend(options, quiet, |options| pipeline::append(&recipe, &self.out, options))?;
            print_summary(&appended.dataset, Some(&appended), json, quiet);
            // The run has told its own warnings, and the hints are those of the first compile.
            if appended.dataset.manifest().appends.is_empty() && appended.files > 0 {
                tell_remarks(&appended.dataset, quiet);
            }
        } else {
            report(&attend(options, quiet, |options| compile(&recipe, &self.out, options))?, json, quiet);
        }
        if timings > 1 {
            tell("timeline", &timed.timeline(start).to_string());
        }
        if timings > 0 {
            tell("timings", &json!(timed.seconds()).to_string());
        }
        Ok(())
    }
}

/// Prints the summary of a new dataset, then its warnings and hints.
pub(super) fn report(dataset: &Dataset, json: bool, quiet: bool) {
    print_summary(dataset, None, json, quiet);
    tell_remarks(dataset, quiet);
}

fn print_summary(dataset: &Dataset, appended: Option<&Appended>, json: bool, quiet: bool) {
    let added =
        appended.map(|it| json!({"files": it.files, "rows": it.rows, "skipped_files": it.skipped.count}));
    let printed = match (json, quiet) {
        (true, _) => summary_json(dataset, added).and_then(|json| print(&json)),
        (false, false) => print(&(summary(dataset) + &appended.map(append_outcome).unwrap_or_default())),
        (false, true) => Ok(()),
    };
    if let Err(error) = printed
        && !is_closed_pipe(&error)
    {
        tell("warning", &format!("the dataset is published, but its summary was not printed: {error}"));
    }
}
