//! The scan step: records to rows.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::plan::Plan;
use super::segment::{RowInfo, Segment};
use super::select::{Exclusions, Selecting};
use crate::Result;
use crate::account::{DropCode, Dropped, LabelRange, PlacedMiss, Verdict};
use crate::batch::Column;
use crate::bucket::Ladder;
use crate::fields::{Cells, FieldScanner, IGNORED, Notes, Refusal};
use crate::ids::{Entries, Murmur};
use crate::read::{Block, BlockError, Cell, Problem, Record};
use crate::recipe::Overflow;

/// How much of a dropped record is listed.
const RAW_BYTES: usize = 1024;

/// What differs between the splits of a job.
#[derive(Clone, Debug)]
pub(crate) struct SplitPlan {
    pub ladder: Ladder,
    pub overflow: Overflow,
    /// Where holdouts share a file: the hashes of the texts that are this split's.
    pub share: Option<Range<u64>>,
    pub depth: Depth,
}

/// How far a scan goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Only the keys by which duplicates and leaks are found.
    Keys,
    /// Only the length of each row.
    Lengths,
    Rows,
}

impl SplitPlan {
    /// One more than the greatest hash of a text.
    pub const HASHES: u64 = 1 << 32;
}

/// Turns blocks into segments. Each thread has its own.
pub(crate) struct Scanner {
    pub(super) plan: Arc<Plan>,
    pub(super) fields: Vec<Box<dyn FieldScanner>>,
    tables: Vec<Entries>,
    /// The size that each list column reached in the last block.
    room: Vec<usize>,
    /// The runs of tokens that become the current record's rows.
    parts: Vec<Range<usize>>,
    pub(super) segment: Segment,
    pub(super) selecting: Option<Selecting>,
    /// What to drop from the next block. The caller sets it before each one.
    pub exclusions: Exclusions,
    /// The classes in the block's summary, as the number of their field and their hash.
    pub(super) noted_classes: HashSet<(usize, u64)>,
}

impl Scanner {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            fields: plan.fields.iter().map(|field| field.stage.scanner()).collect(),
            tables: vec![Entries::default(); plan.tables.len()],
            room: vec![0; plan.columns.len()],
            parts: Vec::new(),
            segment: Segment::default(),
            selecting: Selecting::new(&plan),
            exclusions: Exclusions::default(),
            noted_classes: HashSet::default(),
            plan,
        }
    }

    pub fn scan(&mut self, block: &Block, split: &SplitPlan) -> Result<Segment, BlockError> {
        self.begin();
        let mut line = 0;
        let lines = block.records(|record| {
            line = record.line;
            self.record(record, split)
        });
        let segment = self.finish();
        // A stage that gives up on a record does not know where it is.
        let lines = lines.map_err(|error| match error {
            BlockError::Other(crate::Error::Data(message)) => BlockError::At { line, message },
            other => other,
        });
        Ok(Segment { lines: lines?, ..segment })
    }

    /// Starts a segment.
    pub fn begin(&mut self) {
        self.fields.iter_mut().for_each(|field| field.begin_block());
        self.selecting.iter_mut().for_each(|selecting| selecting.selector.begin_block());
        self.noted_classes.clear();
        let columns = self.plan.columns.iter().zip(&self.room).map(|(column, room)| {
            let mut column = Column::empty(column.spec.kind);
            if let Column::Int32List(list) = &mut column {
                list.values.reserve(room + room / 8);
            }
            column
        });
        self.segment = Segment { columns: columns.collect(), ..Segment::default() };
    }

    pub fn finish(&mut self) -> Segment {
        for (field, plan) in self.fields.iter_mut().zip(&self.plan.fields) {
            field.flush(&mut self.segment.columns[plan.columns.clone()], &mut self.tables);
        }
        for (room, column) in self.room.iter_mut().zip(&self.segment.columns) {
            *room = if let Column::Int32List(list) = column { list.values.len() } else { 0 };
        }
        self.summarize();
        Segment {
            tables: self.tables.iter_mut().map(Entries::take).collect(),
            ..std::mem::take(&mut self.segment)
        }
    }

    /// Adds the figures that are quicker to take for a whole block than row by row.
    fn summarize(&mut self) {
        let Segment { rows, columns, account, .. } = &mut self.segment;
        account.summary.lengths =
            rows.iter().filter(|row| row.bucket.is_some()).map(|row| row.length).collect();
        account.summary.misaligned = account.misaligned.len() as u64;
        for (field, plan) in self.plan.recipe.fields.iter().zip(&self.plan.fields) {
            let at = plan.columns.start;
            let values = match &columns[at] {
                _ if field.label().is_none() => continue,
                Column::Int32(values) => values,
                Column::Int32List(list) => &list.values,
                _ => continue,
            };
            let labels = values.iter().copied().filter(|label| *label != IGNORED);
            let table = self.plan.columns[at].table.map(|table| &self.tables[table]);
            if let (None, Some((least, greatest))) = (table, labels.clone().min().zip(labels.clone().max())) {
                account.summary.add_labels(field.name(), LabelRange { least, greatest });
            }
            let name = |label: i32| match table {
                Some(table) => {
                    String::from_utf8_lossy(table.word_key(table.parts()[label as usize].last)).into()
                }
                None => label.to_string(),
            };
            if field.is_target() && labels.clone().next().is_some() {
                account.summary.class_counts.count(field.name(), labels.collect(), name);
            }
        }
    }

    fn record(&mut self, record: &Record<'_>, split: &SplitPlan) -> Result<()> {
        let number = self.segment.records;
        self.segment.records += 1;
        if split.share.as_ref().is_some_and(|share| !share.contains(&self.holdout_hash(record))) {
            return Ok(());
        }
        if split.depth == Depth::Keys {
            return self.sketch(number, record, split);
        }
        let listed = self.segment.account.misaligned.len();
        let verdict = match record.problem() {
            Some(Problem::Blank) => Some(Verdict::skip(DropCode::Blank, "the row holds only separators")),
            Some(Problem::Bad(reason)) => Some(Verdict::reject(DropCode::Malformed, reason)),
            None => self.add(number, &|index| record.cell(index), record.len(), split)?,
        };
        let account = &mut self.segment.account;
        let Some(mut verdict) = verdict else {
            account.misaligned[listed..].iter_mut().for_each(|missed| missed.line = record.line);
            account.summary.spilled += u64::from(record.spilled);
            return Ok(());
        };
        let mut raw = String::new();
        if verdict.code.filter_name().is_some() {
            // `filtered.parquet` holds no text.
        } else if self.plan.masks.is_empty() {
            let start = String::from_utf8_lossy(&record.raw[..record.raw.len().min(RAW_BYTES + 3)]);
            raw.push_str(&start[..start.floor_char_boundary(RAW_BYTES)]);
        } else if let Some((first, last)) = verdict.reason.find('"').zip(verdict.reason.rfind('"')) {
            // Patterns miss text that is escaped or cut short, so none of the record is quoted.
            verdict.reason.replace_range(first..=last, "\"…\"");
        }
        account.drop_record(Dropped { record: number, line: record.line, verdict, raw });
        Ok(())
    }

    /// MurmurHash3 of any seed and the raw text cells, joined by line feeds. A value in the column of
    /// `--holdout-by` takes the place of the texts. An unreadable record stays in training.
    fn holdout_hash(&mut self, record: &Record<'_>) -> u64 {
        let unreadable = SplitPlan::HASHES - 1;
        if record.problem().is_some() {
            return unreadable;
        }
        let recipe = &self.plan.recipe;
        let mut state = recipe.seed.filter(|seed| *seed != 0).map(|seed| Murmur::of(&seed.to_le_bytes()));
        let mut add = |text: &str| {
            let before = state.map_or_else(Murmur::default, |state| state.then_bytes(b"\n"));
            state = Some(before.then_bytes(text.as_bytes()));
        };
        let cell = |index| record.cell(index);
        if recipe.inputs.holdout_by.is_some()
            && let Cell::Text(group) | Cell::Json(group) =
                cell(self.plan.field_cells + recipe.select.conditions.len())
            && !group.trim().is_empty()
        {
            add(group.trim());
            return state.unwrap_or_default().finish().into();
        }
        for (field, plan) in self.fields.iter_mut().zip(&self.plan.fields).filter(|(_, it)| it.is_sequence) {
            match field.inner_text(Cells { record: &cell, start: plan.cells.start, count: plan.cells.len() })
            {
                Err(_) => return unreadable,
                Ok(Some(text)) => add(text),
                Ok(None) => plan.cells.clone().for_each(|index| match cell(index) {
                    Cell::Text(text) | Cell::Json(text) => add(text),
                    Cell::Absent | Cell::Null => add(""),
                }),
            }
        }
        state.unwrap_or_default().finish().into()
    }

    /// Adds the rows of a record with `count` cells, or returns why it has none.
    pub fn add<'a>(
        &mut self,
        number: u64,
        record: &'a dyn Fn(usize) -> Cell<'a>,
        count: usize,
        split: &SplitPlan,
    ) -> Result<Option<Verdict>> {
        let mut notes = Notes::default();
        if let Some(verdict) = self.filter(record)? {
            return Ok(Some(verdict));
        }
        let verdict = self.read(record, count, &mut notes)?;
        for (field, key) in notes.mapped.drain(..) {
            self.segment.account.summary.mapped.entry(field).or_default().insert(key);
        }
        if let Some(verdict) = verdict.or_else(|| self.filter_after_reading()) {
            return Ok(Some(verdict));
        }
        if let Err(verdict) = self.cut(split, &mut notes) {
            if self.plan.numbers_overflow {
                self.write(number, 0, 0..self.fields[self.plan.by].tokens(), split)?;
            }
            return Ok(Some(verdict));
        }
        if let Some(verdict) = self.repetition(number) {
            return Ok(Some(verdict));
        }
        if split.share.is_some() {
            self.note_classes();
        }
        for part in 0..self.parts.len() {
            self.write(number, part as u32, self.parts[part].clone(), split)?;
        }
        let account = &mut self.segment.account;
        account.summary.add_written(notes.truncated);
        for doubt in notes.chat_doubts {
            *account.summary.chat_doubts.entry(doubt).or_default() += 1;
        }
        account.summary.cleaned += &notes.cleaned;
        account.misaligned.extend(notes.misaligned.into_iter().map(|miss| PlacedMiss {
            record: number,
            line: 0,
            miss,
        }));
        Ok(None)
    }

    /// Has every field read the record. Text comes first, because a row with none is skipped whatever its label.
    pub(super) fn read<'a>(
        &mut self,
        record: &'a dyn Fn(usize) -> Cell<'a>,
        count: usize,
        notes: &mut Notes,
    ) -> Result<Option<Verdict>> {
        if let Some(verdict) = self.read_fields(true, record, count, notes)? {
            return Ok(Some(verdict));
        }
        if self.fields.iter().all(|field| field.tokens() == 0) {
            return Ok(Some(Verdict::skip(DropCode::NoText, "no text")));
        }
        self.read_fields(false, record, count, notes)
    }

    /// Reads the fields that are `sequences`, or else the others.
    pub(super) fn read_fields<'a>(
        &mut self,
        sequences: bool,
        record: &'a dyn Fn(usize) -> Cell<'a>,
        count: usize,
        notes: &mut Notes,
    ) -> Result<Option<Verdict>> {
        let fault = if sequences { DropCode::BadText } else { DropCode::BadValue };
        let fields = self.fields.iter_mut().zip(&self.plan.fields);
        for (field, plan) in fields.filter(|(_, plan)| plan.is_sequence == sequences) {
            let Range { start, end } = plan.cells;
            let end = if end == usize::MAX { count } else { end };
            match field.read(Cells { record, start, count: end.saturating_sub(start) }, notes) {
                Ok(()) => {}
                Err(Refusal::Skip(code, reason)) => return Ok(Some(Verdict::skip(code, reason))),
                Err(Refusal::Reject(reason)) => return Ok(Some(Verdict::reject(fault, reason))),
                Err(Refusal::Fail(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Fills `parts` with the runs of tokens that become rows.
    pub(super) fn cut(&mut self, split: &SplitPlan, notes: &mut Notes) -> Result<(), Verdict> {
        self.parts.clear();
        let mut start = 0;
        for at in 0..=self.fields[self.plan.by].breaks().len() {
            let field = &self.fields[self.plan.by];
            let end = field.breaks().get(at).copied().unwrap_or(field.tokens());
            self.cut_run(start..end, split, notes)?;
            start = end;
        }
        if self.parts.iter().any(|part| self.fields[self.plan.by].trains_any(part.clone())) {
            return Ok(());
        }
        let reason = if notes.truncated {
            "no answer is left after truncation"
        } else {
            "there is no answer to train on"
        };
        Err(Verdict::skip(DropCode::NothingToTrain, reason))
    }

    fn cut_run(&mut self, run: Range<usize>, split: &SplitPlan, notes: &mut Notes) -> Result<(), Verdict> {
        let field = &self.fields[self.plan.by];
        let length = field.length(run.clone());
        if split.ladder.bucket(length).is_some() {
            self.parts.push(run);
            return Ok(());
        }
        let longest = split.ladder.longest();
        let too_long = || format!("the row has {length} ids, and the last bucket holds {longest}");
        match split.overflow {
            Overflow::Skip => return Err(Verdict::skip(DropCode::TooLong, too_long())),
            Overflow::Reject => {
                return Err(Verdict::reject(DropCode::TooLong, format!("{}; see --overflow", too_long())));
            }
            Overflow::Truncate => notes.truncated = true,
            Overflow::Split => {}
        }
        let mut start = run.start;
        while start == run.start || split.overflow == Overflow::Split && start < run.end {
            let (mut fits, mut too_many) = (start, run.end + 1);
            while too_many - fits > 1 {
                let middle = fits.midpoint(too_many);
                *if field.length(start..middle) <= longest { &mut fits } else { &mut too_many } = middle;
            }
            if fits == start {
                return Err(Verdict::reject(
                    DropCode::TooLong,
                    format!("{}, too few for one token; raise --buckets", too_long()),
                ));
            }
            self.parts.push(start..fits);
            start = fits;
        }
        Ok(())
    }

    fn write(&mut self, record: u64, part: u32, tokens: Range<usize>, split: &SplitPlan) -> Result<()> {
        let length = self.fields[self.plan.by].length(tokens.clone());
        self.segment.rows.push(RowInfo {
            record,
            part,
            length: length as u32,
            bucket: split.ladder.bucket(length),
        });
        if split.depth == Depth::Lengths {
            return Ok(());
        }
        for (at, (field, plan)) in self.fields.iter_mut().zip(&self.plan.fields).enumerate() {
            let tokens = if at == self.plan.by { tokens.clone() } else { 0..field.tokens() };
            if plan.is_sequence || part == 0 {
                field.write(tokens, &mut self.segment.columns[plan.columns.clone()], &mut self.tables)?;
            }
        }
        Ok(())
    }
}
