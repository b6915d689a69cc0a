//! Reads an annotated record, finds its tokens and carries its annotations over to them.

use std::ops::Range;

use super::AnnotatedSettings;
use super::recent::LongRecent;
use crate::Result;
use crate::account::{DropCode, Miss};
use crate::annotate::{Acceptance, Alignment, Annotation, Carried, ConllColumns, Layer, Span, is_blank};
use crate::fields::{Cells, Notes, Refusal};
use crate::read::{CONLLU, Cell, NUMBERED_CONLL};
use crate::recipe::{AnnotationLayer, Misaligned};
use crate::text::subword::SubwordEncoder;
use crate::text::tokenize::{Lexer, Token};

/// An annotated record, with its annotations carried over to its tokens.
///
/// Annotations are aligned to units. A unit is one token or, with subwords, the pieces of one word.
pub(super) struct Tokenized {
    pub annotation: Annotation,
    /// Whether the tokens are the record's words, which need not be spelled as in the text.
    pub keeps_words: bool,
    /// The bytes of each token.
    pub tokens: Vec<Span>,
    /// The id of each token, if they are subwords.
    pub piece_ids: Vec<i32>,
    /// The bytes of each unit.
    units: Vec<Span>,
    /// The tokens of each unit. A piece that is only whitespace is in none.
    pub pieces: Vec<Span>,
    pub alignment: Alignment,
    /// For each unit; empty if unknown.
    pub sent_starts: Vec<bool>,
    /// The tokens that start a row of their own.
    pub breaks: Vec<usize>,
    pub entities: Carried,
    /// In the order of their first units.
    pub spans: Carried,
    pub lexer: Lexer,
    lexed: Vec<Token>,
    encoder: Option<SubwordEncoder>,
    traced: Vec<(i32, Range<usize>)>,
    /// Whether each list of features is well formed.
    checked: LongRecent,
    verdicts: Vec<i32>,
}

impl Tokenized {
    pub fn new(settings: &AnnotatedSettings) -> Self {
        Self {
            annotation: Annotation::default(),
            keeps_words: true,
            tokens: Vec::new(),
            piece_ids: Vec::new(),
            units: Vec::new(),
            pieces: Vec::new(),
            alignment: Alignment::default(),
            sent_starts: Vec::new(),
            breaks: Vec::new(),
            entities: Carried::default(),
            spans: Carried::default(),
            lexer: Lexer::new(settings.words.clone()),
            lexed: Vec::new(),
            encoder: settings.subwords.as_ref().map(|subwords| subwords.encoder()),
            traced: Vec::new(),
            checked: LongRecent::default(),
            verdicts: Vec::new(),
        }
    }

    pub fn read(
        &mut self,
        cells: Cells<'_>,
        settings: &AnnotatedSettings,
        notes: &mut Notes,
    ) -> Result<(), Refusal> {
        let options = &settings.annotations;
        self.parse(cells, settings)?;
        let afresh = options.retokenize == Some(true) || settings.subwords.is_some();
        if let Some(mismatch) = self.annotation.mismatch().filter(|_| afresh) {
            return Err(Refusal::Reject(format!("{mismatch}; without --tokenizer the words are kept")));
        }
        match &settings.subwords {
            Some(_) => self.find_pieces()?,
            None => self.find_tokens(afresh)?,
        }
        notes.truncated |= self.tokens.len() > settings.room;
        if options.projectivize {
            self.annotation.projectivize().map_err(Refusal::Reject)?;
        }
        if options.has(AnnotationLayer::Feats) {
            self.check_features()?;
        }
        self.alignment.sent_starts(&self.annotation, &mut self.sent_starts);
        if options.split_sentences {
            self.alignment.sentence_breaks(&self.annotation, &mut self.breaks);
            // A token that reaches into the next sentence stays in its row, and does not start one.
            self.sent_starts.iter_mut().skip(1).for_each(|start| *start = false);
            for unit in &mut self.breaks {
                self.sent_starts[*unit] = true;
                *unit = self.pieces[*unit].start as usize;
            }
        }
        self.carry_mentions(settings, notes)
    }

    pub fn parse(&mut self, cells: Cells<'_>, settings: &AnnotatedSettings) -> Result<(), Refusal> {
        let (annotation, options) = (&mut self.annotation, &settings.annotations);
        let index = |column: Option<u32>| column.map(|column| column.saturating_sub(1) as usize);
        let syntax = if cells.count > 1 { cells.get(1) } else { Cell::Absent };
        match (cells.get(0), syntax) {
            (Cell::Json(json), _) | (Cell::Text(json), Cell::Text("json")) => {
                match annotation.read_json(json, options.has(AnnotationLayer::Ner), &options.tag_names) {
                    Ok(Acceptance::Skip(reason)) => return Err(Refusal::Skip(DropCode::NotAccepted, reason)),
                    other => other.map(drop),
                }
            }
            (Cell::Text(sentence), Cell::Text(CONLLU)) => annotation.read_conllu(sentence),
            (Cell::Text(sentence), Cell::Text(syntax)) if !syntax.is_empty() => {
                let (word, tag) = (index(options.word_column), index(options.tag_column));
                annotation
                    .read_conll(sentence, ConllColumns { word, tag, is_numbered: syntax == NUMBERED_CONLL })
            }
            _ => annotation.read_plain(cells.text(0)?),
        }
        .map_err(Refusal::Reject)
    }

    /// Fills `units` with the lexer's tokens, whitespace included.
    fn lex(&mut self) -> Result<()> {
        let text = self.annotation.text();
        self.lexed.clear();
        self.lexer.tokenize(text, &mut self.lexed)?;
        self.units.clear();
        self.units.extend(self.lexer.spans(text, &self.lexed).map(|span| Span::new(span.start, span.end)));
        Ok(())
    }

    fn find_tokens(&mut self, afresh: bool) -> Result<(), Refusal> {
        self.keeps_words = !(afresh && self.annotation.has_words());
        if !self.annotation.has_words() {
            self.lex()?;
            self.annotation.set_words(&self.units).map_err(Refusal::Reject)?;
        }
        if self.keeps_words {
            let (annotation, words) = (&self.annotation, self.annotation.word_spans());
            self.alignment.keep_words(words.len(), |word| !is_blank(annotation.form(word)));
            self.units.clear();
            self.units.extend(self.alignment.words().iter().map(|word| words[word.start as usize]));
        } else {
            self.lex()?;
            let mut lexed = self.lexed.iter();
            self.units.retain(|_| lexed.next().is_some_and(|token| !token.is_space()));
            self.alignment.relate(&self.units, self.annotation.word_spans());
        }
        self.tokens.clone_from(&self.units);
        self.pieces.clear();
        self.pieces.extend((0..self.units.len()).map(|unit| Span::new(unit, unit + 1)));
        Ok(())
    }

    fn find_pieces(&mut self) -> Result<(), Refusal> {
        self.keeps_words = false;
        self.traced.clear();
        if let Some(encoder) = self.encoder.as_mut().filter(|_| !is_blank(self.annotation.text())) {
            encoder.piece_spans(self.annotation.text(), &mut self.traced)?;
        }
        self.piece_ids.clear();
        self.piece_ids.extend(self.traced.iter().map(|(id, _)| *id));
        self.tokens.clear();
        self.tokens.extend(self.traced.iter().map(|(_, span)| Span::new(span.start, span.end)));
        if !self.annotation.has_words() {
            self.lex()?;
            if !self.annotation.has_word_lists() {
                self.divide_words_at_mentions();
            }
            self.annotation.set_words(&self.units).map_err(Refusal::Reject)?;
        }
        let (text, words) = (self.annotation.text(), self.annotation.word_spans());
        self.units.clear();
        self.pieces.clear();
        for (at, &piece) in self.tokens.iter().enumerate() {
            let follows =
                self.units.last().is_none_or(|last| last.start <= piece.start && last.end <= piece.end);
            if follows && !text.get(piece.range()).is_none_or(is_blank) {
                self.units.push(piece);
                self.pieces.push(Span::new(at, at + 1));
            }
        }
        // Pieces that cover the same words are one unit.
        self.alignment.relate(&self.units, words);
        let (mut first, mut count) = (0, 0);
        for run in self.alignment.words().chunk_by(|a, b| a == b) {
            let last = first + run.len() - 1;
            self.units[count] = Span { start: self.units[first].start, end: self.units[last].end };
            self.pieces[count] = Span { start: self.pieces[first].start, end: self.pieces[last].end };
            (first, count) = (last + 1, count + 1);
        }
        self.units.truncate(count);
        self.pieces.truncate(count);
        self.alignment.relate(&self.units, words);
        Ok(())
    }

    /// Cuts words where a mention starts or ends at a piece. It is for records that bring no words of their own.
    fn divide_words_at_mentions(&mut self) {
        let mentions = self.annotation.entity_mentions().iter().chain(self.annotation.span_mentions());
        let mut cuts: Vec<u32> =
            mentions.flat_map(|mention| [mention.bytes.start, mention.bytes.end]).collect();
        cuts.retain(|cut| self.tokens.binary_search_by_key(cut, |piece| piece.start).is_ok());
        cuts.sort_unstable();
        let mut cuts = cuts.into_iter().peekable();
        for mut word in std::mem::take(&mut self.units) {
            while let Some(cut) = cuts.next_if(|cut| *cut < word.end) {
                if cut > word.start {
                    self.units.push(Span { start: word.start, end: cut });
                    word.start = cut;
                }
            }
            self.units.push(word);
        }
    }

    fn check_features(&mut self) -> Result<(), Refusal> {
        let mut is_well_formed = |features: &str| {
            let marks = features.bytes().filter(|byte| matches!(byte, b'=' | b'|')).chain([b'|']);
            i32::from(
                matches!(features, "" | "_") || marks.enumerate().all(|(at, mark)| mark == b"=|"[at % 2]),
            )
        };
        let lists = self.annotation.layer(Layer::Feats);
        self.checked.get_all(self.annotation.strings(), lists, &mut self.verdicts, &mut is_well_formed);
        let Some(word) = self.verdicts.iter().position(|verdict| *verdict == 0) else { return Ok(()) };
        let features = self.annotation.string(lists[word]);
        let features = &features[..features.floor_char_boundary(100)];
        Err(Refusal::Reject(format!("the features {features:?} are not Key=Value, joined by |")))
    }

    fn carry_mentions(&mut self, settings: &AnnotatedSettings, notes: &mut Notes) -> Result<(), Refusal> {
        let (annotation, options) = (&self.annotation, &settings.annotations);
        let (onto, policy) = ((&self.units[..], &self.alignment), options.misaligned);
        if options.has(AnnotationLayer::Ner) {
            self.entities.entities(annotation, onto, policy);
        }
        if options.has(AnnotationLayer::Spans) {
            self.spans.spans(annotation, onto, policy);
            self.spans.placed.sort_by_key(|span| span.tokens.start);
        }
        let Some((first, _)) = self.entities.misses.iter().chain(&self.spans.misses).next() else {
            return Ok(());
        };
        if policy == Misaligned::Reject {
            let first = annotation.describe(first);
            return Err(Refusal::Reject(format!("{first} misses a token boundary; see --misaligned")));
        }
        let offsets = annotation.offsets();
        for (layer, carried) in
            [(AnnotationLayer::Ner, &self.entities), (AnnotationLayer::Spans, &self.spans)]
        {
            notes.misaligned.extend(carried.misses.iter().map(|(mention, is_placed)| {
                let (start, end) = offsets.to_chars(mention.bytes);
                let text = &annotation.text()[mention.bytes.range()];
                Miss {
                    layer,
                    start,
                    end,
                    label: annotation.string(mention.label).to_owned(),
                    text: text[..text.floor_char_boundary(1024)].to_owned(),
                    outcome: if *is_placed { policy } else { Misaligned::Missing },
                }
            }));
        }
        Ok(())
    }
}
