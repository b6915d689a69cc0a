//! How a model lays out a row: its special tokens around one text or two.

use tokenizers::{Encoding, PostProcessor, PostProcessorWrapper, Token};

use super::reference::catching_panics;

/// Stand-ins for the two texts. No real token has such an id.
const FIRST: u32 = u32::MAX;
const SECOND: u32 = u32::MAX - 1;

#[derive(Clone, Copy, PartialEq)]
enum TemplatePart {
    Special(i32),
    First,
    Second,
}

/// The parts of a row in order, each with its type id.
#[derive(Clone)]
pub(crate) struct Template(Vec<(TemplatePart, i32)>);

impl Template {
    /// Learns the layout by running the post-processor on texts of one stand-in token.
    pub(super) fn of(processor: Option<&PostProcessorWrapper>, pair: bool) -> tokenizers::Result<Self> {
        let text = |id, type_id| Encoding::from_tokens(vec![Token::new(id, "x".into(), (0, 1))], type_id);
        let (first, second) = (text(FIRST, 0), pair.then(|| text(SECOND, 1)));
        let row = match processor {
            Some(processor) => catching_panics(|| processor.process(first, second, true))?,
            None => Encoding::merge([first].into_iter().chain(second), false),
        };
        let parts = row.get_ids().iter().zip(row.get_type_ids()).map(|(&id, &type_id)| {
            let part = match id {
                FIRST => TemplatePart::First,
                SECOND => TemplatePart::Second,
                _ => TemplatePart::Special(id.try_into()?),
            };
            Ok((part, type_id.try_into()?))
        });
        parts.collect::<tokenizers::Result<_>>().map(Self)
    }

    /// The same layout with `id` at its end, unless it ends so already.
    pub fn ending_with(&self, id: i32) -> Self {
        let mut parts = self.0.clone();
        match parts.last() {
            Some((TemplatePart::Special(last), _)) if *last == id => {}
            last => parts.push((TemplatePart::Special(id), last.map_or(0, |(_, type_id)| *type_id))),
        }
        Self(parts)
    }

    /// The ids in a row whose texts have this many pieces.
    pub fn length(&self, first: usize, second: usize) -> usize {
        self.0.iter().map(|(part, _)| part.length(first, second)).sum()
    }

    /// How many special tokens stand before a single text and how many after, if a row holds it exactly once.
    pub fn margins(&self) -> Option<(usize, usize)> {
        let before = self.0.iter().position(|(part, _)| *part == TemplatePart::First)?;
        (self.length(0, 0) + 1 == self.0.len()).then_some((before, self.0.len() - before - 1))
    }

    pub fn write_ids(&self, first: &[i32], second: &[i32], out: &mut Vec<i32>) {
        for (part, _) in &self.0 {
            match part {
                TemplatePart::Special(id) => out.push(*id),
                TemplatePart::First => out.extend_from_slice(first),
                TemplatePart::Second => out.extend_from_slice(second),
            }
        }
    }

    /// As `write_ids` for a single text, but `out` takes over its buffer, so that it is never in memory twice.
    pub fn move_ids(&self, mut text: Vec<i32>, out: &mut Vec<i32>) {
        let Some((_, after)) = self.margins() else { return self.write_ids(&text, &[], out) };
        self.write_ids(&[], &[], out);
        text.extend(out.drain(out.len() - after..));
        text.splice(..0, out.drain(..));
        *out = text;
    }

    pub fn write_type_ids(&self, first: usize, second: usize, out: &mut Vec<i32>) {
        for (part, type_id) in &self.0 {
            out.resize(out.len() + part.length(first, second), *type_id);
        }
    }
}

impl TemplatePart {
    fn length(self, first: usize, second: usize) -> usize {
        match self {
            Self::Special(_) => 1,
            Self::First => first,
            Self::Second => second,
        }
    }
}

/// The lengths to keep of two texts that share `room`: the longer is cut first, and gets the extra token if
/// `room` is odd.
pub(crate) fn cut_pair(first: usize, second: usize, room: usize) -> (usize, usize) {
    let shorter = first.min(second).min(room / 2);
    let longer = first.max(second).min(room - shorter);
    if first > second { (longer, shorter) } else { (shorter, longer) }
}
