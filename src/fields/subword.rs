//! Text as the ids of a subword tokenizer, one segment or a pair.

use std::ops::Range;
use std::sync::Arc;

use super::{Cells, ColumnPlan, FieldScanner, FieldStage, Notes, Refusal, Setup, mismatch};
use crate::ids::Entries;
use crate::recipe::{Overflow, TextField};
use crate::shard::Column;
use crate::text::clean::Cleaner;
use crate::text::subword::{Subwords, cut_pair};
use crate::{Error, Result};

pub(super) struct Stage {
    field: TextField,
    tokenizer: Arc<Subwords>,
    pad: i32,
    /// How many pieces `--max-tokens` leaves room for.
    room: usize,
}

impl Stage {
    pub fn new(field: &TextField, tokenizer: Arc<Subwords>, setup: &Setup<'_>) -> Result<Self> {
        let refused = [
            (setup.recipe.compat.is_some(), "the mindspore-fasttext preset"),
            (field.ids.is_some(), "--hash, --vectors or the options of a vocabulary"),
            (field.sentence_tags == Some(true), "sentence tags"),
            (field.ngrams.is_some_and(|order| order > 1), "--ngrams"),
            (
                field.pair.is_some() && setup.recipe.buckets.overflow == Overflow::Split,
                "--pair and --overflow split",
            ),
        ];
        if let Some((_, what)) = refused.iter().find(|(given, _)| *given) {
            return Err(Error::usage(format!(
                "a subword tokenizer brings its own ids, and does not go with {what}"
            )));
        }
        let specials = tokenizer.specials(field.pair.is_some());
        let room = field.max_tokens.map_or(usize::MAX, |most| (most as usize).saturating_sub(specials));
        if room == 0 {
            return Err(Error::usage(format!(
                "--max-tokens must be above the tokenizer's {specials} special tokens"
            )));
        }
        let pad = setup.pad_id(&field.name, tokenizer.pad_id().unwrap_or(0));
        Ok(Self { field: field.clone(), tokenizer, pad, room })
    }
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        let types = self.field.pair.as_ref().map(|_| ColumnPlan::ids("token_type_ids", None, 0));
        [ColumnPlan::ids(&self.field.name, None, self.pad)].into_iter().chain(types).collect()
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            tokenizer: self.tokenizer.clone(),
            cleaner: Cleaner::new(self.field.clean.as_deref().unwrap_or_default()),
            lowercase: self.field.lowercase.unwrap_or_default(),
            paired: self.field.pair.is_some(),
            room: self.room,
            joined: String::new(),
            segments: Default::default(),
            unused_types: Vec::new(),
        })
    }
}

struct Scanner {
    tokenizer: Arc<Subwords>,
    cleaner: Cleaner,
    lowercase: bool,
    paired: bool,
    room: usize,
    joined: String,
    segments: [Vec<i32>; 2],
    unused_types: Vec<i32>,
}

impl FieldScanner for Scanner {
    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        let second = cells.count.saturating_sub(usize::from(self.paired));
        for (segment, columns) in self.segments.iter_mut().zip([0..second, second..cells.count]) {
            self.joined.clear();
            for index in columns {
                let text = self.cleaner.clean(cells.text(index)?, &mut notes.cleaned);
                if !self.joined.is_empty() && !text.is_empty() {
                    self.joined.push(' ');
                }
                self.joined.push_str(text);
            }
            if self.lowercase {
                self.joined = self.joined.to_lowercase();
            }
            segment.clear();
            if !self.joined.trim().is_empty() {
                self.tokenizer.pieces(&self.joined, segment)?;
            }
        }
        notes.truncated |= self.tokens() > self.room;
        let [first, second] = &mut self.segments;
        let kept = cut_pair(first.len(), second.len(), self.room);
        first.truncate(kept.0);
        second.truncate(kept.1);
        Ok(())
    }

    fn tokens(&self) -> usize {
        self.segments.iter().map(Vec::len).sum()
    }

    fn length(&self, tokens: Range<usize>) -> usize {
        tokens.len() + self.tokenizer.specials(self.paired)
    }

    fn write(&mut self, tokens: Range<usize>, columns: &mut [Column], _: &mut [Entries]) -> Result<()> {
        let [first, second] = &self.segments;
        match columns {
            [Column::Int32List(ids)] => {
                self.unused_types.clear();
                self.tokenizer.assemble(&first[tokens], None, &mut ids.values, &mut self.unused_types);
                ids.end_row();
            }
            [Column::Int32List(ids), Column::Int32List(types)] => {
                let kept = cut_pair(first.len(), second.len(), tokens.len());
                self.tokenizer.assemble(
                    &first[..kept.0],
                    Some(&second[..kept.1]),
                    &mut ids.values,
                    &mut types.values,
                );
                ids.end_row();
                types.end_row();
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }
}
