//! What `-h` and `--help` print beyond the flags' own lines.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory};

use super::{Cli, choices};

/// The flags that most runs need. Commands that take a whole job show only these under `-h`.
const COMMON_FLAGS: [&str; 12] = [
    "out",
    "preset",
    "text",
    "label",
    "holdout",
    "dedup",
    "tokenizer",
    "ngrams",
    "max-tokens",
    "buckets",
    "format",
    "overwrite",
];

/// Answers a request for help from a fuller description of the commands, and leaves any other error as it is.
/// That description is built only here, so an ordinary run does not pay for it.
pub(super) fn improve(error: clap::Error, args: &[OsString]) -> clap::Error {
    if error.kind() != ErrorKind::DisplayHelp {
        return error;
    }
    let command = Cli::command().mut_subcommands(|command| shorten(command.mut_args(choices::explain)));
    command.try_get_matches_from(args).err().unwrap_or(error)
}

fn shorten(command: Command) -> Command {
    if command.get_arguments().all(|arg| arg.get_long() != Some("preset")) {
        return command;
    }
    let examples = command.get_after_help().cloned().unwrap_or_default();
    let name = command.get_name();
    let pointer = format!("`shardwright {name} --help` has the other flags, and explains each named choice.");
    command.after_help(format!("{examples}\n\n{pointer}")).after_long_help(examples).mut_args(|arg| {
        let is_common = arg.is_required_set() || arg.get_long().is_none_or(|it| COMMON_FLAGS.contains(&it));
        arg.hide_short_help(!is_common)
    })
}
