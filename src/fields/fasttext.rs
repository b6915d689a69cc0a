//! The text of MindSpore's fastText script, with every quirk that decides an id.
//!
//! A row is its untagged tokens, whitespace included, then the n-grams of one order over the tagged
//! text tokenized again. The script knows an n-gram only by its text, so here each one is a word.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use prefetch_index::prefetch_index;

use super::numbering::{Numbering, Sequences, Tabled, symbol_of};
use super::{Cells, ColumnPlan, FieldScanner, FieldStage, IdRewriter, Notes, Refusal, Setup, TablePlan};
use crate::Result;
use crate::batch::Column;
use crate::hot_loop::positions;
use crate::ids::{Entries, HashRange, Murmur};
use crate::recipe::{Ids, TextField, VocabSpec};
use crate::text::clean::fasttext_text;
use crate::text::tokenize::{Chunked, Lexer, Token, Tokenizer, sentence_starts};

pub(super) struct Stage {
    name: String,
    tokenizer: Arc<Tokenizer>,
    order: usize,
    table: usize,
    hashing: Option<IdHashing>,
}

/// The script hashes the decimal text of each vocabulary id, and sorts the row.
struct IdHashing(HashRange);

impl IdRewriter for IdHashing {
    fn rewrite(&self, row: &mut [i32]) {
        let mut digits = Vec::new();
        for id in row.iter_mut() {
            digits.clear();
            // Writing to a vector cannot fail.
            let _ = write!(digits, "{id}");
            *id = self.0.id(Murmur::of(&digits));
        }
        row.sort_unstable();
    }
}

impl Stage {
    pub fn new(field: &TextField, tokenizer: Arc<Tokenizer>, setup: &mut Setup<'_>) -> Result<Self> {
        // These two are ordinary words to the script, so text can spell them.
        let seeds = vec![b"PAD".to_vec(), b"UNK".to_vec()];
        let table =
            setup.table(TablePlan { seeds, ..TablePlan::vocabulary(&field.name, &VocabSpec::default()) })?;
        let hashing = if let Some(Ids::Hash(slots)) = field.ids {
            Some(IdHashing(HashRange::new(slots)))
        } else {
            None
        };
        Ok(Self {
            name: field.name.clone(),
            tokenizer,
            order: field.ngrams.unwrap_or(1) as usize,
            table,
            hashing,
        })
    }
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        vec![ColumnPlan::ids(&self.name, Some(self.table), 0)]
    }

    fn id_rewriter(&self) -> Option<&dyn IdRewriter> {
        Some(self.hashing.as_ref()?)
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            lexer: Lexer::new(self.tokenizer.clone()),
            table: self.table,
            text: String::new(),
            plain: Chunked::default(),
            tagged: Vec::new(),
            waiting: Sequences::default(),
            words: Tabled::new(self.table, false),
            grams: SpelledGrams::new(self.order),
        })
    }
}

/// Makes a word of each n-gram. It is found by its symbols, so its text is built once in a block.
struct SpelledGrams {
    /// A table for the 2-grams, one for the 3-grams, and so on.
    levels: Vec<Entries>,
    /// The word for each n-gram of the last level.
    entries: Vec<i32>,
    row: Vec<i32>,
    new: Vec<u32>,
}

impl SpelledGrams {
    fn new(order: usize) -> Self {
        let levels = vec![Entries::default(); order.saturating_sub(1)];
        Self { levels, entries: Vec::new(), row: Vec::new(), new: Vec::new() }
    }

    fn order(&self) -> usize {
        self.levels.len() + 1
    }

    fn begin_block(&mut self) {
        self.levels.iter_mut().for_each(|level| drop(level.take()));
        self.entries.clear();
    }

    /// Appends the entry of each n-gram of `tokens`. The order must be 2 or more.
    fn write(&mut self, tokens: &[u32], lexer: &Lexer, out: &mut Vec<i32>, table: &mut Entries) {
        let (order, mut last_level) = (self.order(), 0);
        if tokens.len() < order {
            return;
        }
        self.row.clear();
        self.row.extend(tokens.iter().map(|item| *item as i32));
        for (shorter, level) in (1..).zip(&mut self.levels) {
            let prefixes = std::mem::replace(&mut last_level, self.row.len());
            level.extend_grams(&mut self.row, prefixes, shorter, tokens.len() - shorter);
        }
        let grams = &self.row[last_level..];
        grams.iter().for_each(|gram| prefetch_index(&self.entries, *gram as usize));
        lexer.prefetch(tokens.iter().copied().map(symbol_of));
        positions(grams.iter().map(|gram| *gram as usize >= self.entries.len()), &mut self.new);
        for at in self.new.iter().map(|at| *at as usize) {
            let spell = |text: &mut Vec<u8>| {
                for token in &tokens[at..at + order] {
                    lexer.spell(symbol_of(*token), text);
                    text.push(b' ');
                }
                text.pop();
            };
            if grams[at] as usize == self.entries.len() {
                self.entries.push(table.new_word(spell) as i32);
            }
        }
        let first = out.len();
        out.extend(grams.iter().map(|gram| self.entries[*gram as usize]));
        table.count(&out[first..]);
    }
}

struct Scanner {
    lexer: Lexer,
    table: usize,
    text: String,
    plain: Chunked,
    /// The tokens of the text with tags around its sentences.
    tagged: Vec<Token>,
    /// Two for each row: its plain tokens, then its tagged ones.
    waiting: Sequences,
    words: Tabled,
    grams: SpelledGrams,
}

impl Scanner {
    /// Takes most tokens over from the plain text. Returns false for the few texts where that will not do.
    fn tag_tokens(&mut self) -> Result<bool> {
        let Self { lexer, text, plain, tagged, .. } = self;
        let mut joint = Vec::new();
        Ok(lexer.tokenize_marking("</s>", &mut joint, |_, _| ())?
            && lexer.tokenize_marking("<p>", tagged, |_, _| ())?
            && plain.rejoin(lexer, text, sentence_starts(&plain.tokens), &joint, tagged)?
            && lexer.tokenize_marking("</p>", tagged, |_, _| ())?)
    }

    fn tagged_text(&self) -> String {
        let tokens = &self.plain.tokens;
        let spans: Vec<_> = self.lexer.spans(&self.text, tokens).collect();
        let (mut sentences, mut start) = (Vec::new(), 0);
        for end in sentence_starts(tokens).chain([tokens.len()]).filter(|end| *end > 0) {
            sentences.push(&self.text[spans[start].start..spans[end - 1].end]);
            start = end;
        }
        format!("<p> {} </p>", sentences.join(" </s> "))
    }

    fn tokenize(&mut self) -> Result<()> {
        self.plain.fill(&mut self.lexer, &self.text)?;
        self.tagged.clear();
        if self.tag_tokens()? {
            return Ok(());
        }
        self.tagged.clear();
        self.lexer.tokenize(&self.tagged_text(), &mut self.tagged)
    }
}

impl FieldScanner for Scanner {
    fn begin_block(&mut self) {
        self.words.begin_block(self.lexer.trim());
        self.grams.begin_block();
    }

    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        let mut texts = [""; 3];
        if !(1..=texts.len()).contains(&cells.count) {
            let columns = cells.count + 1;
            let plural = if columns == 1 { "" } else { "s" };
            return Err(Refusal::Reject(format!(
                "the row has {columns} column{plural}; 2, 3 or 4 are expected"
            )));
        }
        for (index, text) in texts.iter_mut().enumerate().take(cells.count) {
            *text = cells.text(index)?;
        }
        self.text.clear();
        fasttext_text(&texts[..cells.count], &mut self.text, &mut notes.cleaned);
        Ok(self.tokenize()?)
    }

    /// A row is never cut, and is written even with no text, so it counts as one token.
    fn tokens(&self) -> usize {
        1
    }

    fn length(&self, _: Range<usize>) -> usize {
        self.plain.tokens.len() + self.tagged.windows(self.grams.order()).len()
    }

    fn write(&mut self, _: Range<usize>, _: &mut [Column], _: &mut [Entries]) -> Result<()> {
        for tokens in [&self.plain.tokens, &self.tagged] {
            self.waiting.push(tokens, 0..tokens.len(), None);
        }
        Ok(())
    }

    fn flush(&mut self, columns: &mut [Column], tables: &mut [Entries]) {
        let [Column::Int32List(list)] = columns else { return };
        self.waiting.drain(|at, row| {
            let is_tagged = at % 2 == 1;
            if is_tagged && self.grams.order() > 1 {
                self.grams.write(row, &self.lexer, &mut list.values, &mut tables[self.table]);
            } else {
                self.words.write(row, &self.lexer, 1, &mut list.values, tables);
            }
            if is_tagged {
                list.end_row();
            }
        });
    }
}
