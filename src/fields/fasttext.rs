//! The text of MindSpore's fastText script, with every quirk that decides an id.
//!
//! A row is its untagged tokens, whitespace included, then the n-grams of one order over the tagged
//! text tokenized again. The script knows an n-gram only by its text, so here each one is a word.

use std::ops::Range;
use std::sync::Arc;

use super::{Cells, ColumnPlan, FieldScanner, FieldStage, Notes, Refusal, Setup, TablePlan, first_list};
use crate::Result;
use crate::ids::Entries;
use crate::recipe::{TextField, VocabSpec};
use crate::shard::Column;
use crate::text::clean::fasttext_text;
use crate::text::tokenize::{Lexer, Token, Tokenizer, sentence_starts};

pub(super) struct Stage {
    name: String,
    tokenizer: Arc<Tokenizer>,
    order: usize,
    table: usize,
}

impl Stage {
    pub fn new(field: &TextField, tokenizer: Arc<Tokenizer>, setup: &mut Setup<'_>) -> Result<Self> {
        // These two are ordinary words to the script, so text can spell them.
        let seeds = vec![b"PAD".to_vec(), b"UNK".to_vec()];
        let table = setup.table(TablePlan {
            composite: None,
            name: field.name.clone(),
            seeds,
            closed: false,
            vocabulary: Some(VocabSpec::default()),
        })?;
        Ok(Self { name: field.name.clone(), tokenizer, order: field.ngrams.unwrap_or(1) as usize, table })
    }
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        vec![ColumnPlan::ids(&self.name, Some(self.table), 0)]
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            lexer: Lexer::new(self.tokenizer.clone()),
            order: self.order,
            table: self.table,
            text: String::new(),
            tagged: String::new(),
            spans: Vec::new(),
            tokens: Vec::new(),
            tagged_tokens: Vec::new(),
        })
    }
}

struct Scanner {
    lexer: Lexer,
    order: usize,
    table: usize,
    text: String,
    tagged: String,
    spans: Vec<Range<usize>>,
    tokens: Vec<Token>,
    tagged_tokens: Vec<Token>,
}

impl Scanner {
    fn tag_sentences(&mut self) {
        self.spans.clear();
        self.spans.extend(self.lexer.spans(&self.text, &self.tokens));
        self.tagged.clear();
        self.tagged.push_str("<p> ");
        let mut start = 0;
        for end in sentence_starts(&self.tokens).chain([self.tokens.len()]).filter(|end| *end > 0) {
            if start > 0 {
                self.tagged.push_str(" </s> ");
            }
            self.tagged.push_str(&self.text[self.spans[start].start..self.spans[end - 1].end]);
            start = end;
        }
        self.tagged.push_str(" </p>");
    }
}

impl FieldScanner for Scanner {
    fn begin_block(&mut self) {
        self.lexer.trim();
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
        self.tokens.clear();
        self.lexer.tokenize(&self.text, &mut self.tokens)?;
        self.tag_sentences();
        self.tagged_tokens.clear();
        Ok(self.lexer.tokenize(&self.tagged, &mut self.tagged_tokens)?)
    }

    /// A row is never cut, and is written even with no text, so it counts as one token.
    fn tokens(&self) -> usize {
        1
    }

    fn length(&self, _: Range<usize>) -> usize {
        self.tokens.len() + self.tagged_tokens.windows(self.order).len()
    }

    fn write(&mut self, _: Range<usize>, columns: &mut [Column], tables: &mut [Entries]) -> Result<()> {
        let (list, entries) = (first_list(columns)?, &mut tables[self.table]);
        let first = list.values.len();
        list.values
            .extend(self.tokens.iter().map(|token| entries.word(self.lexer.text(*token).as_bytes()) as i32));
        // With the tokens joined by spaces, each n-gram's text is one stretch of the whole.
        self.tagged.clear();
        self.spans.clear();
        for token in &self.tagged_tokens {
            let start = self.tagged.len();
            self.tagged.push_str(self.lexer.text(*token));
            self.spans.push(start..self.tagged.len());
            self.tagged.push(' ');
        }
        let joined = self.tagged.as_bytes();
        let grams =
            self.spans.windows(self.order).map(|gram| &joined[gram[0].start..gram[self.order - 1].end]);
        list.values.extend(grams.map(|gram| entries.word(gram) as i32));
        entries.count(&list.values[first..]);
        list.end_row();
        Ok(())
    }
}
