//! Conversations through a model's chat template: the text that transformers renders, and its parts to train on.
//!
//! `conversation` reads a record. `template` renders it once, while hooks that `instrument` has put into the
//! template tell a `recorder` where each message starts. `turns` finds the assistant's turns from that, and
//! `framing` knows which part of a turn is its header. Errors here are the reasons for which a record is rejected.

mod conversation;
mod date;
mod doubts;
mod framing;
mod instrument;
mod jinja;
mod json;
mod marking;
mod message;
mod python;
mod recorder;
mod template;
mod turns;

use std::ops::Range;

pub(crate) use conversation::Conversation;
pub(crate) use doubts::ChatDoubt;
use framing::Framings;
use template::ChatTemplate;

use crate::recipe::{Chat, TrainOn};
use crate::text::subword::Subwords;
use crate::{Error, Result};

/// A conversation as text.
pub(crate) struct RenderedChat {
    pub text: String,
    /// The bytes of `text` to train on.
    pub trained: Vec<Range<usize>>,
    pub doubts: Vec<ChatDoubt>,
}

/// Renders conversations, and finds their parts to train on. Each thread has its own.
#[derive(Clone)]
pub(crate) struct ChatRenderer {
    default: (ChatTemplate, Framings),
    /// The model's `tool_use` template, which conversations with tools go through.
    for_tools: Option<(ChatTemplate, Framings)>,
    train_on: TrainOn,
}

impl ChatRenderer {
    /// `eos` takes the place of the model's `eos_token`.
    pub fn new(chat: &Chat, eos: Option<&str>, model: &Subwords) -> Result<Self> {
        let mut tokens = model.named_tokens();
        tokens.extend(eos.map(|eos| ("eos_token".to_owned(), eos.to_owned())));
        let compile = |source: String| -> Result<_> {
            let template = ChatTemplate::new(&source, &tokens, &chat.date);
            Ok((template.map_err(Error::Usage)?, Framings::default()))
        };
        let (default, for_tools) = match &chat.template {
            Some(source) => (Some(source.clone()), None),
            None => (model.chat_template("default")?, model.chat_template("tool_use")?),
        };
        let default = default.ok_or_else(|| {
            Error::usage(
                "the tokenizer has no chat template; use a chat model's, or give --chat-template FILE",
            )
        })?;
        let (default, for_tools) = (compile(default)?, for_tools.map(compile).transpose()?);
        Ok(Self { default, for_tools, train_on: chat.train_on })
    }

    pub fn render(&mut self, conversation: &Conversation) -> Result<RenderedChat, String> {
        let for_tools = self.for_tools.as_mut().filter(|_| !conversation.tools.is_none());
        let (template, framings) = for_tools.unwrap_or(&mut self.default);
        let recording = template.render(conversation, false).map_err(|error| template::explain(&error))?;
        let trained = match self.train_on {
            TrainOn::All => std::iter::once(0..recording.text.len()).collect(),
            train_on => turns::locate(conversation, train_on, &recording, template, framings)?,
        };
        let doubts = doubts::of_rendering(conversation, &recording.text);
        Ok(RenderedChat { text: recording.text, trained, doubts })
    }
}
