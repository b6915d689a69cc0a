//! `shardwright completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::terminal::print;
use crate::Result;

/// Print a script that makes a shell complete commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  shardwright completions bash > ~/.local/share/bash-completion/completions/shardwright
  shardwright completions fish > ~/.config/fish/completions/shardwright.fish
  source <(shardwright completions zsh)")]
pub(super) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        // The generator panics if a write fails, as it would on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "shardwright", &mut script);
        print(&String::from_utf8_lossy(&script))
    }
}
