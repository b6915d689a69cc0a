//! The `chat` table of a text field, whose records are then conversations.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Recipe;

/// The usual columns of a conversation, in the order that they are looked for.
pub(crate) const CONVERSATION_SHAPES: [&[&str]; 6] = [
    &["messages"],
    &["conversations"],
    &["conversation"],
    &["instruction", "output"],
    &["prompt", "completion"],
    &["prompt", "response"],
];
/// The date that Llama's templates fall back on when they have no clock.
const DEFAULT_DATE: &str = "2024-07-26";

/// The field reads one column of messages, or two columns: a prompt and its completion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Chat {
    pub train_on: TrainOn,
    /// The text of a Jinja template. The model's own by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// What the template takes for today, as YYYY-MM-DD.
    pub date: String,
    /// The source columns of the parts that a record may lack. By default they have their usual names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<ChatPart, String>,
    /// Whether a conversation with nothing to train is written. `encode` sets it.
    #[serde(skip)]
    pub keeps_untrained: bool,
}

impl Default for Chat {
    fn default() -> Self {
        Self {
            train_on: TrainOn::default(),
            template: None,
            date: DEFAULT_DATE.into(),
            columns: BTreeMap::new(),
            keeps_untrained: false,
        }
    }
}

/// Which tokens of a conversation get labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TrainOn {
    /// What the assistant says in each turn, and the token that ends the turn.
    #[default]
    Assistant,
    /// Only what the assistant says in its last turn, and the token that ends it.
    Last,
    /// Every token, the user's too.
    All,
}

/// An optional part of a conversation's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChatPart {
    /// A system message, for conversations that do not start with one.
    System,
    /// Earlier turns, as pairs of a prompt and its answer.
    History,
    /// Text that follows the prompt after a blank line.
    Input,
    /// The JSON schemas of the tools that the assistant may call.
    Tools,
    /// An object of further variables for the template.
    Variables,
}

impl ChatPart {
    pub fn usual_column(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::History => "history",
            Self::Input => "input",
            Self::Tools => "tools",
            Self::Variables => "chat_template_kwargs",
        }
    }
}

impl Recipe {
    pub(crate) fn chat(&self) -> Option<&Chat> {
        self.text_fields().find_map(|text| text.chat.as_ref())
    }

    pub(crate) fn is_chat(&self) -> bool {
        self.chat().is_some()
    }
}
