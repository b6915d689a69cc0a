//! Entities, span groups and links: tying them to words, and carrying them over to tokens.

use super::align::Alignment;
use super::annotation::{Annotation, Layer, Mention, Reason, Span};
use super::locate::excerpt;
use crate::recipe::Misaligned;

/// The run of `units` that overlap `bytes`.
fn touched(units: &[Span], bytes: Span) -> Span {
    let start = units.partition_point(|unit| unit.end <= bytes.start);
    Span::new(start, units.partition_point(|unit| unit.start < bytes.end))
}

/// The run of `units` that lie within `bytes`.
fn enclosed(units: &[Span], bytes: Span) -> Span {
    let start = units.partition_point(|unit| unit.start < bytes.start);
    Span::new(start, units.partition_point(|unit| unit.end <= bytes.end))
}

fn spelled_by(units: &[Span], bytes: Span) -> Option<Span> {
    let run = touched(units, bytes);
    let inside = &units[run.range()];
    (inside.first()?.start == bytes.start && inside.last()?.end == bytes.end).then_some(run)
}

impl Annotation {
    /// A mention as messages name it.
    pub(crate) fn describe(&self, mention: &Mention) -> String {
        format!("{:?} ({})", excerpt(&self.text[mention.bytes.range()]), excerpt(self.string(mention.label)))
    }

    /// Sorts entities and links that were given by offsets, and checks that they are apart.
    pub(super) fn check_overlaps(&mut self) -> Result<(), Reason> {
        self.entities.sort_by_key(|entity| entity.bytes.start);
        self.links.sort_by_key(|link| link.bytes.start);
        for (mentions, trouble) in [(&self.entities, "overlapping entities"), (&self.links, "two true links")]
        {
            if let Some([first, second]) = mentions.array_windows().find(|[a, b]| b.bytes.start < a.bytes.end)
            {
                return Err(format!("{trouble}: {} and {}", self.describe(first), self.describe(second)));
            }
        }
        Ok(())
    }

    pub(super) fn resolve_mentions(&mut self) -> Result<(), Reason> {
        for mention in self.entities.iter_mut().chain(&mut self.spans) {
            mention.words = mention.words.or_else(|| spelled_by(&self.words, mention.bytes));
        }
        for link in &self.links {
            let Some(words) = spelled_by(&self.words, link.bytes) else {
                return Err(format!(
                    "the link {} does not start and end where words do",
                    self.describe(link)
                ));
            };
            let ids = &mut self.layers[Layer::Link as usize];
            ids.resize(self.words.len(), Span::default());
            ids[words.range()].fill(link.label);
        }
        Ok(())
    }
}

/// What a token's entity tag says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Missing,
    Outside,
    /// An index into `Carried::placed`.
    Entity(u32),
}

/// A mention on tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub tokens: Span,
    pub mention: Mention,
}

/// The entities, or the spans, of a record on other tokens.
#[derive(Debug, Default)]
pub(crate) struct Carried {
    pub placed: Vec<Placed>,
    /// Those that miss a token boundary, and whether the policy found them a place.
    pub misses: Vec<(Mention, bool)>,
    /// One per token; entities only.
    pub owners: Vec<Owner>,
}

impl Carried {
    /// Places a mention, unless it misses a boundary and what `policy` makes of it is empty or not `free`.
    fn place(
        &mut self,
        mention: Mention,
        (tokens, alignment): (&[Span], &Alignment),
        policy: Misaligned,
        free: impl Fn(Span) -> bool,
    ) -> bool {
        let exact = mention.words.and_then(|words| alignment.exactly(words));
        let found = exact.or_else(|| match policy {
            Misaligned::Expand => {
                Some(touched(tokens, mention.bytes)).filter(|&run| !run.is_empty() && free(run))
            }
            Misaligned::Contract => Some(enclosed(tokens, mention.bytes)).filter(|&run| !run.is_empty()),
            Misaligned::Missing | Misaligned::Reject => None,
        });
        if exact.is_none() {
            self.misses.push((mention, found.is_some()));
        }
        self.placed.extend(found.map(|tokens| Placed { tokens, mention }));
        found.is_some()
    }

    /// Carries over span groups, whose members may overlap.
    pub fn spans(&mut self, annotation: &Annotation, onto: (&[Span], &Alignment), policy: Misaligned) {
        self.placed.clear();
        self.misses.clear();
        for &span in &annotation.spans {
            self.place(span, onto, policy, |_| true);
        }
    }

    /// Carries over entities. A token is outside only if all its words are known to be.
    pub fn entities(&mut self, annotation: &Annotation, onto: (&[Span], &Alignment), policy: Misaligned) {
        let (tokens, alignment) = onto;
        self.placed.clear();
        self.misses.clear();
        self.owners.clear();
        self.owners
            .resize(tokens.len(), if annotation.has_entities { Owner::Outside } else { Owner::Missing });
        // Runs come in order, so no token is marked twice. Many entities on one long word then take linear time.
        let mut reached = 0;
        for &word in &annotation.untagged {
            mark_missing(
                &mut self.owners,
                alignment.cover(Span { start: word, end: word + 1 }),
                &mut reached,
            );
        }
        let entities = &annotation.entities;
        reached = 0;
        for (index, &entity) in entities.iter().enumerate() {
            // Two entities that would expand into one token both stay missing.
            let free = |run: Span| {
                let (start, end) = (tokens[run.start as usize].start, tokens[run.end as usize - 1].end);
                entities[..index].last().is_none_or(|before| before.bytes.end <= start)
                    && entities.get(index + 1).is_none_or(|after| end <= after.bytes.start)
            };
            if !self.place(entity, onto, policy, free) {
                let words = entity.words.unwrap_or_else(|| touched(&annotation.words, entity.bytes));
                mark_missing(&mut self.owners, alignment.cover(words), &mut reached);
            }
        }
        for (index, placed) in self.placed.iter().enumerate() {
            self.owners[placed.tokens.range()].fill(Owner::Entity(index as u32));
        }
    }
}

fn mark_missing(owners: &mut [Owner], run: Span, reached: &mut usize) {
    let run = Span::new((run.start as usize).max(*reached), run.end as usize);
    owners[run.range()].fill(Owner::Missing);
    *reached = run.end as usize;
}
