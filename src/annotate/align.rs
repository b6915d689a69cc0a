//! Which words each token covers, and the other way round.

use super::annotation::{Annotation, Span};

/// Two divisions of one text, related by overlap. Tokens are what a tokenizer made; words are the annotator's.
#[derive(Debug, Default)]
pub(crate) struct Alignment {
    words_of: Vec<Span>,
    tokens_of: Vec<Span>,
}

/// For each of `these`, the run of `those` that it overlaps. An empty run still says where it would be.
fn overlaps(these: &[Span], those: &[Span], runs: &mut Vec<Span>) {
    let (mut first, mut last) = (0, 0);
    runs.clear();
    runs.extend(these.iter().map(|this| {
        while those.get(first).is_some_and(|that| that.end <= this.start) {
            first += 1;
        }
        while those.get(last).is_some_and(|that| that.start < this.end) {
            last += 1;
        }
        Span::new(first, last)
    }));
}

impl Alignment {
    /// Both lists hold byte spans in order.
    pub fn relate(&mut self, tokens: &[Span], words: &[Span]) {
        overlaps(tokens, words, &mut self.words_of);
        overlaps(words, tokens, &mut self.tokens_of);
    }

    /// Makes a token of each word that is to be kept.
    pub fn keep_words(&mut self, count: usize, keep: impl Fn(usize) -> bool) {
        self.words_of.clear();
        self.tokens_of.clear();
        for word in 0..count {
            let token = self.words_of.len();
            if keep(word) {
                self.words_of.push(Span::new(word, word + 1));
            }
            self.tokens_of.push(Span::new(token, self.words_of.len()));
        }
    }

    /// For each token, the words it overlaps.
    pub fn words(&self) -> &[Span] {
        &self.words_of
    }

    /// The tokens that overlap any of `words`.
    pub fn cover(&self, words: Span) -> Span {
        match &self.tokens_of[words.range()] {
            [] => Span::default(),
            all @ [first, ..] => Span::new(first.start as usize, all[all.len() - 1].end as usize),
        }
    }

    /// The tokens that spell `words` and nothing else.
    pub fn exactly(&self, words: Span) -> Option<Span> {
        let tokens = self.cover(words);
        let covered = &self.words_of[tokens.range()];
        (words.holds(*covered.first()?) && words.holds(*covered.last()?)).then_some(tokens)
    }

    /// The head of a token that lies within one word, if that word's head lies within one token. The words of
    /// a multi-word token count as one if they have the same head.
    pub fn head(&self, annotation: &Annotation, token: usize) -> Option<usize> {
        let words = self.words_of[token].range();
        let (&head, others) = annotation.heads.get(words.clone())?.split_first()?;
        let as_one = annotation.words[words.start] == annotation.words[words.end - 1];
        let tokens = self.tokens_of[head? as usize];
        (as_one && tokens.len() == 1 && others.iter().all(|&other| other == head))
            .then_some(tokens.start as usize)
    }

    /// The words whose dependency label a token may take: none if it joins words that the text keeps apart.
    pub fn labelled_words(&self, annotation: &Annotation, token: usize) -> Span {
        let words = self.words_of[token];
        let spans = &annotation.words[words.range()];
        if spans.first() == spans.last() { words } else { Span::default() }
    }

    /// Marks each token that holds the start of a sentence. Leaves `starts` empty if sentences are unknown.
    pub fn sent_starts(&self, annotation: &Annotation, starts: &mut Vec<bool>) {
        starts.clear();
        if !annotation.sent_starts.is_empty() {
            starts.resize(self.words_of.len(), false);
        }
        for (tokens, _) in self.tokens_of.iter().zip(&annotation.sent_starts).filter(|(_, start)| **start) {
            if let Some(start) = starts.get_mut(tokens.start as usize) {
                *start = true;
            }
        }
    }

    /// The tokens that start a sentence other than the first, when a token that reaches into two sentences
    /// goes with the earlier.
    pub fn sentence_breaks(&self, annotation: &Annotation, breaks: &mut Vec<usize>) {
        breaks.clear();
        for word in (1..annotation.sent_starts.len()).filter(|&word| annotation.sent_starts[word]) {
            let token = self.tokens_of[word - 1].end as usize;
            if token > breaks.last().copied().unwrap_or(0) && token < self.words_of.len() {
                breaks.push(token);
            }
        }
    }
}
