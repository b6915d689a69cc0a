//! One message of a conversation.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::ValueKind;

pub(super) const ASSISTANT: &str = "assistant";
pub(super) const CONTENT: &str = "content";
pub(super) const TOOL_CALLS: &str = "tool_calls";
/// The keys under which templates look for an answer's reasoning.
const REASONING: [&str; 3] = ["reasoning_content", "reasoning", "thinking"];

/// A message's keys and values, as the template gets them.
#[derive(Clone, Debug)]
pub(super) struct Message(pub Arc<[(Value, Value)]>);

impl Message {
    pub fn new(role: &str, content: Value) -> Self {
        Self([("role".into(), role.into()), (CONTENT.into(), content)].into())
    }

    /// An assistant's message that only calls tools. Each function has a `name` and `arguments`.
    pub fn calling(functions: impl IntoIterator<Item = Value>) -> Self {
        let calls: Vec<Value> = functions.into_iter().map(as_function).collect();
        Self::new(ASSISTANT, "".into()).with(TOOL_CALLS, calls.into())
    }

    /// The same message with this value for a key.
    pub fn with(&self, key: &str, value: Value) -> Self {
        let mut entries = self.0.to_vec();
        match entries.iter_mut().find(|(own, _)| own.as_str() == Some(key)) {
            Some((_, own)) => *own = value,
            None => entries.push((key.into(), value)),
        }
        Self(entries.into())
    }

    /// Of a key that is given twice, the last value counts.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().rfind(|(own, _)| own.as_str() == Some(key)).map(|(_, value)| value)
    }

    pub fn role(&self) -> &str {
        self.get("role").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn is_assistants(&self) -> bool {
        self.role() == ASSISTANT
    }

    pub fn is_tool_result(&self) -> bool {
        matches!(self.role(), "tool" | "ipython")
    }

    /// Whether its content is a list of parts.
    pub fn has_parts(&self) -> bool {
        self.get(CONTENT).is_some_and(|content| content.kind() == ValueKind::Seq)
    }

    /// Its content, or the text of each part of that.
    pub fn texts(&self) -> impl Iterator<Item = Value> {
        let content = self.get(CONTENT);
        let parts =
            list(content).map(|part| part.get_attr("text").ok().filter(Value::is_true).unwrap_or(part));
        content.cloned().into_iter().chain(parts).filter(|text| text.as_str().is_some())
    }

    pub fn reasoning(&self) -> Option<&Value> {
        REASONING.iter().find_map(|key| self.get(key).filter(|value| value.is_true()))
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = Value> + use<> {
        list(self.get(TOOL_CALLS))
    }

    /// The last word of its content. Templates trim content and cut reasoning off its front, but they keep this.
    pub fn last_word(&self) -> Option<String> {
        let word = |text: Value| {
            let words = text.as_str()?.rsplit(|letter: char| !letter.is_alphanumeric());
            words.chain(text.as_str()?.split_whitespace()).find(|word| !word.is_empty()).map(str::to_owned)
        };
        self.texts().filter_map(word).last()
    }
}

/// The items of a list. Any other value has none.
pub(super) fn list(value: Option<&Value>) -> impl Iterator<Item = Value> + use<> {
    value.filter(|it| it.kind() == ValueKind::Seq).and_then(|it| it.try_iter().ok()).into_iter().flatten()
}

/// A tool or a call in the wrapping that templates expect, unless it has that already.
pub(super) fn as_function(function: Value) -> Value {
    if function.get_attr("function").is_ok_and(|inner| inner.is_true()) {
        return function;
    }
    Value::from_pairs([("type", Value::from("function")), ("function", function)])
}

/// The name of a tool, or of the tool that is called.
pub(super) fn function_name(tool: Value) -> Option<Arc<str>> {
    let function = tool.get_attr("function").ok().filter(Value::is_true).unwrap_or(tool);
    function.get_attr("name").ok()?.to_str()
}
