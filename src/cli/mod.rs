//! The `shardwright` command: a file for each subcommand. Only this code prints or exits.

mod choices;
mod compile;
mod completions;
mod convert;
mod encode;
mod help;
mod init;
mod inspect;
mod link;
mod mindspore;
mod plan;
mod run;
mod schema;
mod show;
pub(crate) mod terminal;
mod trace;
mod verify;
mod vocab;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Parser, Subcommand};

use crate::report::printable;
use crate::{Error, Result};

/// Compiles text corpora into sharded, length-bucketed Parquet, MindRecord or Megatron files.
#[derive(Parser)]
#[command(
    name = "shardwright",
    bin_name = "shardwright",
    version,
    max_term_width = 110,
    args_override_self = true,
    after_help = "Examples:
  shardwright compile train=train.csv test=test.csv --out reviews
  shardwright inspect reviews --html report.html
  shardwright compile --help"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(Box<compile::Args>),
    Convert(convert::Args),
    MindsporeFasttext(mindspore::Args),
    Init(Box<init::Args>),
    Inspect(inspect::Args),
    Show(show::Args),
    Trace(trace::Args),
    Encode(encode::Args),
    Vocab(vocab::Args),
    Verify(verify::Args),
    Plan(Box<plan::Args>),
    Run(run::Args),
    Link(link::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Compile(args) => args.run(),
            Self::Convert(args) => args.run(),
            Self::MindsporeFasttext(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Trace(args) => args.run(),
            Self::Encode(args) => args.run(),
            Self::Vocab(args) => args.run(),
            Self::Verify(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Link(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
        }
    }
}

/// Runs the command with these arguments, the program's name first, and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args: Vec<_> = args.into_iter().collect();
    let cli = match Cli::try_parse_from(&args).map_err(|error| help::improve(error, &args)) {
        Ok(cli) => cli,
        Err(error) => {
            // There is nowhere left to report a failure to print. An error quotes what was typed.
            let _ = match error.use_stderr() {
                true => write!(io::stderr(), "{}", printable(&error.to_string())),
                false => error.print(),
            };
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    match cli.command.run() {
        Ok(()) => 0,
        Err(error) if terminal::is_closed_pipe(&error) => 0,
        Err(error) => {
            terminal::tell("error", &error.to_string());
            terminal::signal_status().unwrap_or(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}
