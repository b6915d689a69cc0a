//! A record of any of the usual shapes, as the messages and tools that `apply_chat_template` takes.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::json::{ValueReader, items};
use super::message::{ASSISTANT, CONTENT, Message, TOOL_CALLS, as_function, function_name, list};
use crate::read::Cell;
use crate::recipe::{Chat, ChatPart, TrainOn};
use crate::text::clean::{CleanCounts, Cleaner};

#[derive(Clone)]
pub(crate) struct Conversation {
    pub(super) messages: Vec<Message>,
    /// A list, or none.
    pub(super) tools: Value,
    /// Further variables of the template: an object, or none.
    pub(super) variables: Value,
    /// How many of the first messages are a prompt, whose answers are not trained.
    prompt: usize,
    /// The size of its record, and of its tools. The limits on rendering grow with them.
    pub(super) bytes: usize,
    pub(super) tool_bytes: usize,
    is_sharegpt: bool,
}

fn written(cell: Cell<'_>) -> &str {
    match cell {
        Cell::Text(text) | Cell::Json(text) => text,
        Cell::Absent | Cell::Null => "",
    }
}

impl Conversation {
    pub(super) fn of(messages: Vec<Message>) -> Self {
        let (tools, variables) = (Value::from(()), Value::from(()));
        Self { messages, tools, variables, prompt: 0, bytes: 0, tool_bytes: 0, is_sharegpt: false }
    }

    /// `cells` are the messages, or a prompt and its completion, and then a cell for each of `chat.columns`.
    pub fn read(
        chat: &Chat,
        cells: &[Cell<'_>],
        cleaner: &mut Cleaner,
        counts: &mut CleanCounts,
    ) -> Result<Self, String> {
        let reader = &mut ValueReader { cleaner, counts };
        let (main, optional) = cells.split_at(cells.len().saturating_sub(chat.columns.len()));
        let part = |wanted| {
            let cell = chat.columns.keys().zip(optional).find(|(part, _)| **part == wanted);
            cell.map(|(_, cell)| *cell).filter(|cell| !cell.is_blank())
        };
        let mut own = Self::of(Vec::new());
        own.bytes = cells.iter().map(|cell| written(*cell).len()).sum();
        part(ChatPart::History).map_or(Ok(()), |history| own.add_history(written(history), reader))?;
        match *main {
            [] | [Cell::Absent | Cell::Null] => return Err("the record has no conversation".into()),
            [Cell::Absent | Cell::Null, _] => return Err("the record has no prompt".into()),
            [messages] | [messages @ Cell::Json(_), Cell::Absent] => {
                own.add_list(written(messages), reader)?
            }
            [_, Cell::Absent | Cell::Null] => return Err("the record has no completion".into()),
            [prompt, completion, ..] => {
                let history = own.messages.len();
                match (prompt, part(ChatPart::Input)) {
                    (Cell::Text(prompt), Some(Cell::Text(input))) => {
                        let texts = [prompt, input].into_iter().filter(|text| !text.is_empty());
                        own.add("user", Cell::Text(&Vec::from_iter(texts).join("\n\n")), reader)?;
                    }
                    (_, Some(_)) => return Err("an instruction and its input must both be text".into()),
                    (_, None) => own.add("user", prompt, reader)?,
                }
                own.prompt = if history == 0 { own.messages.len() } else { 0 };
                own.add(ASSISTANT, completion, reader)?;
            }
        }
        if let Some(system) = part(ChatPart::System)
            && own.messages.first().is_some_and(|first| first.role() != "system")
        {
            let Cell::Text(system) = system else { return Err("the system message is not text".into()) };
            own.messages.insert(0, Message::new("system", reader.text(system)));
            own.prompt += 1;
        }
        part(ChatPart::Tools).map_or(Ok(()), |tools| own.set_tools(written(tools), reader))?;
        if let Some(variables) = part(ChatPart::Variables) {
            own.variables =
                reader.value(written(variables)).map_err(|why| format!("the variables: {why}"))?;
            if !matches!(own.variables.kind(), ValueKind::Map | ValueKind::None) {
                return Err("the variables of the template are not an object".into());
            }
        }
        Ok(own)
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// The text that filters judge and duplicates are found by: all that is said, a message a line.
    pub fn write_what_is_said(&self, out: &mut String) {
        for message in &self.messages {
            for said in
                message.reasoning().cloned().into_iter().chain(message.texts()).chain(message.tool_calls())
            {
                if !out.is_empty() {
                    out.push('\n');
                }
                out.push_str(&said.to_string());
            }
        }
    }

    /// For each message, whether it is an answer to train on. OpenAI's `"weight": 0` leaves one out.
    pub(super) fn trained(&self, train_on: TrainOn) -> Vec<bool> {
        let last = self.messages.iter().rposition(Message::is_assistants);
        let first = if train_on == TrainOn::Last { last.unwrap_or(0).max(self.prompt) } else { self.prompt };
        let is_trained = |(at, message): (usize, &Message)| {
            at >= first && message.is_assistants() && message.get("weight").is_none_or(Value::is_true)
        };
        self.messages.iter().enumerate().map(is_trained).collect()
    }

    /// Adds text as a message of `role`, or else the messages that the cell holds.
    fn add(&mut self, role: &str, cell: Cell<'_>, reader: &mut ValueReader<'_>) -> Result<(), String> {
        match cell {
            Cell::Json(json) if json.starts_with('{') => self.add_message(json, reader),
            Cell::Json(json) => self.add_list(json, reader),
            _ => {
                self.messages.push(Message::new(role, reader.text(written(cell))));
                Ok(())
            }
        }
    }

    fn add_list(&mut self, json: &str, reader: &mut ValueReader<'_>) -> Result<(), String> {
        if !json.trim_start().starts_with('[') {
            return Err("the conversation is not a JSON list of messages".into());
        }
        if json.trim_start().starts_with("[{'") {
            return Err(
                "the conversation is a list as Python prints it; save it as JSON, as `to_json` does".into()
            );
        }
        items(json)?.into_iter().try_for_each(|message| self.add_message(message, reader))
    }

    fn add_history(&mut self, json: &str, reader: &mut ValueReader<'_>) -> Result<(), String> {
        let pairs: Vec<[String; 2]> = serde_json::from_str(json)
            .map_err(|_| "the history is not a list of pairs of a prompt and its answer")?;
        for (role, text) in pairs.iter().flat_map(|pair| ["user", ASSISTANT].into_iter().zip(pair)) {
            self.messages.push(Message::new(role, reader.text(text)));
        }
        Ok(())
    }

    fn add_message(&mut self, json: &str, reader: &mut ValueReader<'_>) -> Result<(), String> {
        let number = self.messages.len() + 1;
        let message = self.message(json, reader).map_err(|why| format!("message {number}: {why}"))?;
        self.messages.push(message);
        Ok(())
    }

    fn message(&mut self, json: &str, reader: &mut ValueReader<'_>) -> Result<Message, String> {
        if json.starts_with("\"{") {
            return self.message(&serde_json::from_str::<String>(json).unwrap_or_default(), reader);
        }
        if !json.starts_with('{') {
            return Err("it is not an object".into());
        }
        let mut entries = reader.entries(json, 0)?;
        // Parquet gives every message every key, and templates ask whether `tool_calls` is there.
        entries.retain(|(key, value)| !value.is_none() || key.as_str() == Some(CONTENT));
        let mut message = Message(entries.into());
        if message.get("role").is_none() {
            self.is_sharegpt = true;
            message = from_sharegpt(&message, reader)?;
        }
        if let Some(calls) = message.get(TOOL_CALLS).and_then(Value::as_str).filter(|it| !it.is_empty()) {
            message = message.with(TOOL_CALLS, reader.value(calls)?);
        }
        let has_text = message.get(CONTENT).is_some_and(|content| !content.is_none());
        match message.role() {
            "" => Err("its role is empty, or is not text".into()),
            role if role != ASSISTANT && is_assistants_name(&role.to_lowercase()) => {
                Err(format!("its role is {role:?}, and templates know answers only as {ASSISTANT:?}"))
            }
            _ if has_text || message.reasoning().is_some() || message.get(TOOL_CALLS).is_some() => {
                Ok(message)
            }
            _ => Err("it has no content".into()),
        }
    }

    fn set_tools(&mut self, json: &str, reader: &mut ValueReader<'_>) -> Result<(), String> {
        let tools = reader.value(json).map_err(|why| format!("the tools: {why}"))?;
        let are_objects = list(Some(&tools)).all(|tool| tool.kind() == ValueKind::Map);
        if !(tools.is_none() || tools.kind() == ValueKind::Seq && are_objects) {
            return Err("the tools are not a list of objects".into());
        }
        self.tool_bytes = json.len();
        if !self.is_sharegpt {
            self.tools = tools;
        } else if tools.is_true() {
            self.tools = list(Some(&tools)).map(as_function).collect();
        }
        Ok(())
    }
}

fn is_assistants_name(name: &str) -> bool {
    matches!(name, "gpt" | "assistant" | "chatgpt" | "bard" | "bing" | "model")
}

fn from_sharegpt(message: &Message, reader: &mut ValueReader<'_>) -> Result<Message, String> {
    let (Some(speaker), Some(value)) = (message.get("from").and_then(Value::as_str), message.get("value"))
    else {
        return Err("it has neither `role`, nor `from` and `value`".into());
    };
    let converted = match &*speaker.to_lowercase() {
        "human" | "user" => Message::new("user", value.clone()),
        name if is_assistants_name(name) => Message::new(ASSISTANT, value.clone()),
        "system" => Message::new("system", value.clone()),
        "observation" | "tool" | "function_response" => Message::new("tool", value.clone()),
        "function_call" => {
            let calls = value.as_str().map_or_else(|| Ok(value.clone()), |json| reader.value(json))?;
            let calls =
                if calls.kind() == ValueKind::Seq { list(Some(&calls)).collect() } else { vec![calls] };
            if !calls.iter().all(|call| function_name(call.clone()).is_some()) {
                return Err("its function call has no `name`".into());
            }
            Message::calling(calls)
        }
        _ => {
            return Err(format!(
                "it is from {speaker:?}, and not from human, gpt, system, function_call or observation"
            ));
        }
    };
    Ok(message
        .get("weight")
        .map_or_else(|| converted.clone(), |weight| converted.with("weight", weight.clone())))
}
