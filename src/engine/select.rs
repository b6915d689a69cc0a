//! The part of scanning that applies `[select]`.

use std::collections::VecDeque;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::plan::Plan;
use super::scan::{Scanner, SplitPlan};
use super::segment::RecordKey;
use crate::Result;
use crate::account::{DropCode, Verdict};
use crate::fields::{Cells, LabelValue, Notes};
use crate::read::{Cell, Record};
use crate::recipe::{Dedup, Field, Overflow};
use crate::select::{Benchmarks, Selector, failed_condition};
use crate::text::clean::{CleanCounts, Cleaner};

/// What is dropped from the training split alone.
#[derive(Default)]
pub(crate) struct Exclusions {
    pub benchmarks: Option<Arc<Benchmarks>>,
    /// The duplicates and leaks of the next block, by their number in it, ascending.
    pub repeats: VecDeque<(u64, Verdict)>,
}

/// One thread's selector, with what prepares its text.
pub(super) struct Selecting {
    pub selector: Selector,
    /// A cleaner for each field.
    cleaners: Vec<Cleaner>,
    /// Whether the selector holds the text of the current record, and that is not blank.
    has_text: bool,
}

impl Selecting {
    /// None if the recipe drops nothing.
    pub fn new(plan: &Plan) -> Option<Self> {
        let cleaner = |field: &Field| match field {
            Field::Text(text) => Cleaner::of(text, &plan.masks),
            _ => Cleaner::new(&[]),
        };
        let selector = plan.selector.as_ref()?.fork();
        Some(Self { selector, cleaners: plan.recipe.fields.iter().map(cleaner).collect(), has_text: false })
    }
}

impl Scanner {
    /// The filters that need no tokens. They come first, so a record that they drop is never rejected.
    pub(super) fn filter<'a>(&mut self, record: &'a dyn Fn(usize) -> Cell<'a>) -> Result<Option<Verdict>> {
        let Some(Selecting { selector, .. }) = &self.selecting else { return Ok(None) };
        if let Some(verdict) = self.failed_condition(record) {
            return Ok(Some(verdict));
        }
        if selector.filters_text() || self.exclusions.benchmarks.is_some() {
            self.gather_text(record);
        }
        self.failed_text_filter()
    }

    /// The rules that come after the fields have read the record.
    pub(super) fn filter_after_reading(&mut self) -> Option<Verdict> {
        let least = self.plan.recipe.select.min_tokens;
        if let Some(least) = least
            && self.fields.iter().map(|field| field.tokens()).sum::<usize>() < least as usize
        {
            return Some(Verdict::skip(DropCode::TooShort, format!("under {least} tokens")));
        }
        self.contamination()
    }

    /// Why the record is a duplicate or a leak, if it is.
    pub(super) fn repetition(&mut self, number: u64) -> Option<Verdict> {
        let repeats = &mut self.exclusions.repeats;
        while repeats.front()?.0 < number {
            repeats.pop_front();
        }
        repeats.pop_front_if(|(marked, _)| *marked == number).map(|(_, verdict)| verdict)
    }

    fn failed_condition<'a>(&self, record: &'a dyn Fn(usize) -> Cell<'a>) -> Option<Verdict> {
        let mut conditions = self.selecting.as_ref()?.selector.conditions.iter().zip(self.plan.field_cells..);
        conditions.find_map(|(condition, cell)| failed_condition(condition, record(cell)))
    }

    fn failed_text_filter(&mut self) -> Result<Option<Verdict>> {
        self.selecting.as_mut().filter(|it| it.has_text).map_or(Ok(None), |it| it.selector.failed_filter())
    }

    fn contamination(&mut self) -> Option<Verdict> {
        let selecting = self.selecting.as_mut().filter(|it| it.has_text)?;
        selecting.selector.contamination(self.exclusions.benchmarks.as_deref()?)
    }

    /// Gives the selector the record's cleaned text. A text that is blank or unreadable is left for its
    /// field to refuse.
    fn gather_text<'a>(&mut self, record: &'a dyn Fn(usize) -> Cell<'a>) {
        let Some(Selecting { selector, cleaners, has_text }) = &mut self.selecting else { return };
        let text = &mut selector.text;
        text.clear();
        let fields = self.fields.iter_mut().zip(&self.plan.fields).zip(cleaners);
        let gathered =
            fields.filter(|((_, plan), _)| plan.is_sequence).try_for_each(|((field, plan), cleaner)| {
                let cells = Cells { record, start: plan.cells.start, count: plan.cells.len() };
                if let Some(inner) = field.inner_text(cells)? {
                    text.push(inner);
                    return Ok(());
                }
                (0..cells.count).try_for_each(|index| {
                    cells.each_text(index, |raw| {
                        text.push(cleaner.clean(raw, &mut CleanCounts::default()));
                        Ok(())
                    })
                })
            });
        *has_text = gathered.is_ok() && !text.is_blank();
    }

    /// Adds the keys of a record, unless it will be dropped for another reason, and so must not make a
    /// later one a duplicate.
    pub(super) fn sketch(&mut self, number: u64, record: &Record<'_>, split: &SplitPlan) -> Result<()> {
        let (cell, count, notes) = (&|index| record.cell(index), record.len(), &mut Notes::default());
        if record.problem().is_some() || self.failed_condition(cell).is_some() {
            return Ok(());
        }
        self.gather_text(cell);
        // A rule that goes by the text alone drops all exact copies or none, so it can wait for a later pass.
        let recipe = &self.plan.recipe;
        let select = &recipe.select;
        let is_near = select.dedup == Some(Dedup::Near);
        let length_matters =
            select.min_tokens.is_some() || matches!(split.overflow, Overflow::Skip | Overflow::Reject);
        let needs_tokens = recipe.annotations().is_some() || recipe.is_chat() || is_near && length_matters;
        let is_dropped = is_near && self.failed_text_filter()?.is_some()
            || if needs_tokens {
                self.read(cell, count, notes)?.is_some()
                    || self.filter_after_reading().is_some()
                    || self.cut(split, notes).is_err()
            } else {
                self.read_fields(false, cell, count, notes)?.is_some()
                    || is_near && self.contamination().is_some()
            };
        if is_dropped {
            return Ok(());
        }
        let mut labels = 0u64;
        for (field, _) in self.fields.iter().zip(&self.plan.recipe.fields).filter(|(_, it)| it.is_target()) {
            labels = labels.rotate_left(7);
            // The order of a list of labels means nothing.
            field.each_label(&mut |label| labels = labels.wrapping_add(label_hash(label)));
        }
        if let Some(selecting) = self.selecting.as_mut().filter(|it| it.has_text) {
            let keys = &mut self.segment.keys;
            selecting
                .selector
                .each_key(|key| keys.push(RecordKey { key, record: number, labels: labels as u32 }));
        }
        Ok(())
    }

    /// Notes the classes of the record just read, for the warning about a split that lacks one.
    pub(super) fn note_classes(&mut self) {
        let fields = self.fields.iter().zip(&self.plan.recipe.fields).enumerate();
        for (at, (scanner, field)) in fields.filter(|(_, (_, field))| field.is_target()) {
            scanner.each_label(&mut |label| {
                if !matches!(label, LabelValue::Real(_)) && self.noted_classes.insert((at, label_hash(label)))
                {
                    self.segment.account.summary.add_class(field.name(), label.to_string());
                }
            });
        }
    }
}

fn label_hash(label: LabelValue<'_>) -> u64 {
    match label {
        LabelValue::Name(name) => xxh3_64(name),
        LabelValue::Number(number) => xxh3_64(&number.to_le_bytes()),
        LabelValue::Real(real) => xxh3_64(&real.to_le_bytes()),
    }
}
