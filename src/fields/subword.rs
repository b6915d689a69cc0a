//! A text, or a pair of texts, as the ids of a subword tokenizer.

use std::ops::Range;
use std::sync::Arc;

use super::{Cells, ColumnPlan, FieldScanner, FieldStage, Notes, Refusal, Setup, mismatch};
use crate::batch::Column;
use crate::ids::Entries;
use crate::read::Cell;
use crate::recipe::{Overflow, TextField};
use crate::shard::ColumnRole;
use crate::text::clean::Cleaner;
use crate::text::subword::{Respellings, SpecialTokens, SubwordEncoder, Subwords, Template, cut_pair};
use crate::{Error, Result};

/// A row of more ids than this is moved to its column, and not copied.
const LONG_ROW: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Stage {
    name: String,
    cleaner: Cleaner,
    lowercase: bool,
    paired: bool,
    tokenizer: Arc<Subwords>,
    template: Template,
    /// The template of every row of a text but its last. Under `--overflow split` it lacks the EOS.
    unfinished: Template,
    special: SpecialTokens,
    respellings: Respellings,
    pad: i32,
    /// How many pieces `--max-tokens` leaves room for.
    room: usize,
    /// Set if the recipe ends each text with it.
    eos: Option<i32>,
}

pub(super) fn refuse_word_settings(field: &TextField, setup: &Setup<'_>) -> Result<()> {
    let refused = [
        (setup.recipe.conventions().fasttext_text, "the mindspore-fasttext preset"),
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
    Ok(())
}

impl Stage {
    pub fn new(field: &TextField, tokenizer: Arc<Subwords>, setup: &Setup<'_>) -> Result<Self> {
        refuse_word_settings(field, setup)?;
        let own = tokenizer.template(field.pair.is_some())?;
        let eos =
            field.eos_token.as_ref().filter(|_| field.eos == Some(true)).and_then(|eos| tokenizer.id(eos));
        let template = eos.map_or_else(|| own.clone(), |eos| own.ending_with(eos));
        let unfinished =
            if setup.recipe.buckets.overflow == Overflow::Split { own } else { template.clone() };
        let (special, respellings) = match field.split_special_tokens {
            Some(true) => (SpecialTokens::Split, Respellings::find(&mut tokenizer.encoder())),
            _ => (SpecialTokens::Matched, Respellings::default()),
        };
        let specials = template.length(0, 0);
        let room = field.max_tokens.map_or(usize::MAX, |most| (most as usize).saturating_sub(specials));
        if room == 0 {
            return Err(Error::usage(format!(
                "--max-tokens must be above the tokenizer's {specials} special tokens"
            )));
        }
        let pad = setup.pad_id(&field.name, tokenizer.pad_id().unwrap_or(0));
        Ok(Self {
            name: field.name.clone(),
            cleaner: Cleaner::of(field, setup.masks),
            lowercase: field.lowercase.unwrap_or_default(),
            paired: field.pair.is_some(),
            tokenizer,
            template,
            unfinished,
            special,
            respellings,
            pad,
            room,
            eos,
        })
    }
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        let ids = ColumnPlan::ids(&self.name, None, self.pad);
        let types = ColumnPlan::ids("token_type_ids", None, 0).with_role(ColumnRole::TokenTypes);
        if self.paired { vec![ids, types] } else { vec![ids] }
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            stage: self.clone(),
            encoder: self.tokenizer.encoder(),
            texts: Default::default(),
            pieces: Default::default(),
        })
    }
}

struct Scanner {
    stage: Stage,
    encoder: SubwordEncoder,
    /// The two texts of a pair, cleaned. Without `--pair` the second stays empty.
    texts: [String; 2],
    /// The ids of each text, without special tokens.
    pieces: [Vec<i32>; 2],
}

impl FieldScanner for Scanner {
    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        self.pieces.iter_mut().for_each(Vec::clear);
        let texts = match cells.get(0) {
            // The usual record is tokenized where it lies, since a copy of a long document would be costly.
            Cell::Text(raw) if cells.count == 1 && !self.stage.paired && !self.stage.lowercase => {
                [clean(&mut self.stage.cleaner, &self.stage.tokenizer, raw, notes), ""]
            }
            _ => {
                self.join(cells, notes)?;
                self.texts.each_ref().map(String::as_str)
            }
        };
        let is_blank = texts.iter().all(|text| text.trim_start().is_empty());
        for (pieces, text) in self.pieces.iter_mut().zip(texts) {
            if !is_blank && !text.is_empty() {
                self.encoder.pieces(text, self.stage.special, pieces)?;
                self.stage.respellings.apply(pieces);
            }
        }
        // A text that ends with the EOS token gets no second one.
        self.pieces[usize::from(self.stage.paired)].pop_if(|last| Some(*last) == self.stage.eos);
        notes.truncated |= self.tokens() > self.stage.room;
        let [first, second] = &mut self.pieces;
        let kept = cut_pair(first.len(), second.len(), self.stage.room);
        first.truncate(kept.0);
        second.truncate(kept.1);
        Ok(())
    }

    fn tokens(&self) -> usize {
        self.pieces.iter().map(Vec::len).sum()
    }

    fn length(&self, tokens: Range<usize>) -> usize {
        let (first, second) = self.kept(tokens.clone());
        self.template_for(&tokens).length(first.len(), second.len())
    }

    fn write(&mut self, tokens: Range<usize>, columns: &mut [Column], _: &mut [Entries]) -> Result<()> {
        let [Column::Int32List(ids), types @ ..] = columns else { return Err(mismatch()) };
        if !self.stage.paired && tokens.len() > LONG_ROW && tokens.len() == self.tokens() {
            self.stage.template.move_ids(std::mem::take(&mut self.pieces[0]), &mut ids.values);
            ids.end_row();
            return Ok(());
        }
        let (template, (first, second)) = (self.template_for(&tokens), self.kept(tokens));
        template.write_ids(first, second, &mut ids.values);
        ids.end_row();
        if let [Column::Int32List(types)] = types {
            template.write_type_ids(first.len(), second.len(), &mut types.values);
            types.end_row();
        }
        Ok(())
    }
}

/// Cleans a text, and counts the special tokens that it loses by that.
fn clean<'a>(cleaner: &'a mut Cleaner, tokenizer: &Subwords, raw: &'a str, notes: &mut Notes) -> &'a str {
    let text = cleaner.clean(raw, &mut notes.cleaned);
    if text.len() != raw.len()
        && let spelled @ 1.. = tokenizer.count_special_tokens(raw)
    {
        notes.cleaned.special_tokens += spelled.saturating_sub(tokenizer.count_special_tokens(text));
    }
    text
}

impl Scanner {
    /// Fills `texts` from the cells.
    fn join(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        let second = cells.count.saturating_sub(usize::from(self.stage.paired));
        for (joined, columns) in self.texts.iter_mut().zip([0..second, second..cells.count]) {
            joined.clear();
            for index in columns {
                cells.each_text(index, |raw| {
                    let text = clean(&mut self.stage.cleaner, &self.stage.tokenizer, raw, notes);
                    if !joined.is_empty() && !text.is_empty() {
                        joined.push(' ');
                    }
                    joined.push_str(text);
                    Ok(())
                })?;
            }
            if self.stage.lowercase {
                *joined = joined.to_lowercase();
            }
        }
        Ok(())
    }

    fn template_for(&self, tokens: &Range<usize>) -> &Template {
        if tokens.end < self.tokens() { &self.stage.unfinished } else { &self.stage.template }
    }

    /// The pieces of each text in a row of these tokens. A pair is never split, only cut short.
    fn kept(&self, tokens: Range<usize>) -> (&[i32], &[i32]) {
        let [first, second] = &self.pieces;
        if !self.stage.paired {
            return (&first[tokens], &[]);
        }
        let kept = cut_pair(first.len(), second.len(), tokens.len());
        (&first[..kept.0], &second[..kept.1])
    }
}
