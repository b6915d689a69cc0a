//! The flags for documents and conversations that a language model is trained on.

use clap::Args;

use super::flags::{set, switch};
use super::units::keyword;
use super::{TextField, TrainOn};
use crate::{Error, Result};

#[derive(Debug, Args)]
#[command(next_help_heading = "Language models")]
pub(super) struct LanguageModelFlags {
    /// End each document with the model's EOS token [default with --preset pretrain]
    #[arg(long, conflicts_with = "no_eos")]
    eos: bool,
    /// Add no EOS token
    #[arg(long, conflicts_with = "eos_token")]
    no_eos: bool,
    /// The token that ends a document [default: the model's]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    eos_token: Option<String>,
    /// Text that spells a special token, such as </s>, is plain text [default with --preset pretrain]
    #[arg(long, conflicts_with = "no_split_special_tokens")]
    split_special_tokens: bool,
    /// Text that spells a special token becomes that token
    #[arg(long)]
    no_split_special_tokens: bool,
    /// With --preset chat, the tokens that the model learns to write [default: assistant]
    #[arg(long, value_name = "TURNS", value_parser = keyword::<TrainOn>)]
    train_on: Option<TrainOn>,
    /// A Jinja template for conversations [default: the model's]
    #[arg(long, value_name = "FILE")]
    chat_template: Option<String>,
    /// The date that a chat template takes for today [default: 2024-07-26]
    #[arg(long, value_name = "YYYY-MM-DD")]
    chat_date: Option<String>,
}

impl LanguageModelFlags {
    pub fn apply(&self, field: &mut TextField) -> Result<()> {
        set(&mut field.eos, switch(self.eos, self.no_eos));
        set(&mut field.eos_token, self.eos_token.clone());
        field.eos_token.take_if(|_| self.no_eos);
        set(&mut field.split_special_tokens, switch(self.split_special_tokens, self.no_split_special_tokens));
        if self.train_on.is_none() && self.chat_template.is_none() && self.chat_date.is_none() {
            return Ok(());
        }
        let chat = field.chat.as_mut();
        let chat = chat
            .ok_or_else(|| Error::usage("--train-on, --chat-template and --chat-date need --preset chat"))?;
        set(&mut chat.train_on, self.train_on);
        set(&mut chat.template, self.chat_template.as_deref().map(read_template).transpose()?);
        set(&mut chat.date, self.chat_date.clone());
        Ok(())
    }
}

/// The recipe holds the template's text, so that tasks and `encode` do not need the file.
fn read_template(path: &str) -> Result<String> {
    crate::storage::require_local(path, "--chat-template")?;
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::usage(format!("--chat-template {path}: {error}")))?;
    if serde_json::from_str::<serde_json::Value>(&text).is_ok() {
        return Err(Error::usage(format!(
            "--chat-template {path} is JSON; give a file that holds the Jinja text alone"
        )));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
