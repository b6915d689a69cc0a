//! Notes how much a template has written when it turns to each message.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use minijinja::value::{Enumerator, Object};
use minijinja::{Environment, State, Value};

use super::message::{ASSISTANT, CONTENT, Message, TOOL_CALLS};
use crate::sync::lock;

/// The names of the hooks, and of the variable in which they find the recorder.
pub(super) const ENTER: &str = "_shardwright_enter";
pub(super) const LEAVE: &str = "_shardwright_leave";
pub(super) const GENERATED: &str = "_shardwright_generated";
pub(super) const RECORDER: &str = "_shardwright_recorder";

#[derive(Debug)]
pub(super) enum Event {
    /// A pass of a loop starts.
    Enter(LoopItem),
    /// The loop is over.
    Leave,
    /// The content or the tool calls of this message are read.
    Read(usize),
    /// A `{% generation %}` block has made this text, and is about to write it.
    Generated(Value),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LoopItem {
    Message(usize),
    /// A message that the template has made itself.
    Rebuilt {
        is_assistants: bool,
    },
    /// Anything else, such as a message's number.
    Other,
}

#[derive(Debug, Default)]
pub(super) struct Recorder {
    written: AtomicUsize,
    events: Mutex<Vec<(usize, Event)>>,
}

impl Object for Recorder {}

impl Recorder {
    pub fn add_hooks(jinja: &mut Environment<'_>) {
        let note = |state: &State, event| {
            if let Some(recorder) =
                state.lookup(RECORDER).as_ref().and_then(Value::downcast_object_ref::<Self>)
            {
                recorder.note(event);
            }
        };
        jinja.add_function(ENTER, move |state: &State, item: &Value| {
            note(state, Event::Enter(loop_item(item)))
        });
        jinja.add_function(LEAVE, move |state: &State| note(state, Event::Leave));
        jinja.add_filter(GENERATED, move |state: &State, text: Value| {
            note(state, Event::Generated(text.clone()));
            text
        });
    }

    /// The messages as the template gets them.
    pub fn watch(self: &Arc<Self>, messages: &[Message]) -> Value {
        let watched = |(index, message): (usize, &Message)| {
            Value::from_object(WatchedMessage { index, message: message.clone(), recorder: self.clone() })
        };
        messages.iter().enumerate().map(watched).collect()
    }

    pub fn finish(&self, text: String) -> Recording {
        Recording { text, events: std::mem::take(&mut lock(&self.events)) }
    }

    fn note(&self, event: Event) {
        lock(&self.events).push((self.written.load(Ordering::Relaxed), event));
    }
}

/// Whether this is a message of the conversation, so that looking into it would count as the template's reading.
pub(super) fn is_watched(value: &Value) -> bool {
    value.downcast_object_ref::<WatchedMessage>().is_some()
}

fn loop_item(item: &Value) -> LoopItem {
    match item.downcast_object_ref::<WatchedMessage>() {
        Some(watched) => LoopItem::Message(watched.index),
        None => match item.get_attr("role").unwrap_or_default().as_str() {
            Some(role) => LoopItem::Rebuilt { is_assistants: role == ASSISTANT },
            None => LoopItem::Other,
        },
    }
}

/// Takes a template's output, up to a limit, and keeps the recorder's count of it.
pub(super) struct RecordedOutput<'a> {
    pub recorder: &'a Recorder,
    pub bytes: &'a mut Vec<u8>,
    pub limit: usize,
}

impl io::Write for RecordedOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.extend_from_slice(bytes);
        self.recorder.written.store(self.bytes.len(), Ordering::Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct WatchedMessage {
    index: usize,
    message: Message,
    recorder: Arc<Recorder>,
}

impl Object for WatchedMessage {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let value = self.message.get(key)?;
        if matches!(key, CONTENT | TOOL_CALLS) {
            self.recorder.note(Event::Read(self.index));
        }
        Some(value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let keys: Vec<Value> = self.message.0.iter().map(|(key, _)| key.clone()).collect();
        Enumerator::Iter(Box::new(keys.into_iter()))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.message.0.len())
    }
}

/// A rendered conversation.
pub(super) struct Recording {
    pub text: String,
    /// Each with the length that the text then had.
    pub events: Vec<(usize, Event)>,
}

/// One pass of a loop over the messages.
pub(super) struct Pass<'a> {
    pub message: usize,
    /// What it wrote, which is never empty.
    pub text: Range<usize>,
    pub events: &'a [(usize, Event)],
}

impl Recording {
    /// For each message, the pass that wrote it. None if no pass did, or if several did.
    pub fn passes(&self, messages: &[Message]) -> Vec<Option<Pass<'_>>> {
        let mut passes: Vec<(usize, Option<Pass<'_>>)> = messages.iter().map(|_| (0, None)).collect();
        let (mut next, mut runs) = (0, self.runs().peekable());
        while let Some(events) = runs.next() {
            let (start, Event::Enter(item)) = &events[0] else {
                next = 0;
                continue;
            };
            let message = match *item {
                LoopItem::Message(index) => Some(index),
                LoopItem::Rebuilt { is_assistants: false } => None,
                LoopItem::Rebuilt { .. } => (next..messages.len()).find(|at| messages[*at].is_assistants()),
                LoopItem::Other => events.iter().find_map(|(_, event)| event.read()),
            };
            let Some(message) = message else { continue };
            next = message + 1;
            let end = runs.peek().map_or(self.text.len(), |run| run[0].0);
            if *start < end {
                let count = passes[message].0 + 1;
                passes[message] =
                    (count, (count == 1).then_some(Pass { message, text: *start..end, events }));
            }
        }
        passes.into_iter().map(|(_, pass)| pass).collect()
    }

    /// The events, cut wherever a pass starts or a loop ends.
    fn runs(&self) -> impl Iterator<Item = &[(usize, Event)]> {
        self.events.chunk_by(|_, (_, next)| !matches!(next, Event::Enter(_) | Event::Leave))
    }

    /// The text of each `{% generation %}` block. None if one was written elsewhere, as it is inside a macro.
    pub fn generated(&self) -> Option<Vec<Range<usize>>> {
        let span = |(start, event): &(usize, Event)| {
            let Event::Generated(text) = event else { return None };
            let text = text.as_str().filter(|text| !text.is_empty())?;
            Some(self.text[*start..].starts_with(text).then(|| *start..start + text.len()))
        };
        self.events.iter().filter_map(span).collect()
    }
}

impl Event {
    pub fn read(&self) -> Option<usize> {
        if let Self::Read(message) = self { Some(*message) } else { None }
    }
}
