//! Parses one sentence of a CoNLL-U file.

use super::annotation::{Annotation, Layer, Reason, Span};
use super::locate::{Locator, excerpt};
use crate::hot_loop::mask;

/// Each token that overlaps a multi-word token looks at all its words.
const MAX_TOKEN_WORDS: usize = 100;

/// A token of the text: one word, or a multi-word token.
struct Surface {
    form: Span,
    words: Span,
    space_after: bool,
}

/// The places of all tabs. Cells are too short for a search, and too uneven for a branch a byte.
fn find_tabs(sentence: &str) -> Vec<u32> {
    let mut tabs = Vec::with_capacity(sentence.len() / 4);
    let (stretches, rest) = sentence.as_bytes().as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (first, stretch) in (0..).step_by(64).zip(stretches.iter().chain([&last])) {
        let mut bits = mask(|at| stretch[at] == b'\t');
        while bits != 0 {
            tabs.push(first + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    tabs
}

/// The cells of a line, if the next nine of `tabs` are all that it has.
#[inline(always)]
fn cells(line: Span, tabs: &mut &[u32]) -> Option<[Span; 10]> {
    let (own, later) = tabs.split_first_chunk::<9>()?;
    (own[8] < line.end && later.first().is_none_or(|next| *next >= line.end)).then_some(())?;
    *tabs = later;
    Some(std::array::from_fn(|at| Span {
        start: if at == 0 { line.start } else { own[at - 1] + 1 },
        end: own.get(at).copied().unwrap_or(line.end),
    }))
}

/// Ids and heads mostly have one digit or two, and are then read without a branch on which.
#[inline(always)]
fn number(cell: &str) -> Option<u32> {
    if let (Some(first), Some(last)) = (cell.as_bytes().first(), cell.as_bytes().last())
        && (cell.len() <= 2) & first.is_ascii_digit() & last.is_ascii_digit()
    {
        return Some(u32::from(first - b'0') * 10 * (cell.len() as u32 - 1) + u32::from(last - b'0'));
    }
    cell.parse().ok()
}

fn text_comment(comment: &str) -> Option<&str> {
    Some(comment.trim_start().strip_prefix("text")?.trim_start().strip_prefix('=')?.trim())
}

/// Whether a space follows, and the entity tag, from the MISC column.
fn misc(cell: &str) -> (bool, Option<&str>) {
    let (mut space_after, mut tag) = (cell != "SpaceAfter=No", None);
    if cell != "_" && space_after {
        for item in cell.split('|') {
            space_after &= item != "SpaceAfter=No";
            tag = tag
                .or_else(|| ["NE=", "NER=", "ner=", "name="].iter().find_map(|key| item.strip_prefix(key)));
        }
    }
    (space_after, tag.filter(|tag| *tag == "O" || tag.as_bytes().get(1) == Some(&b'-')))
}

impl Annotation {
    /// Reads the lines of one sentence, comments included. Empty nodes are left out.
    pub(crate) fn read_conllu(&mut self, sentence: &str) -> Result<(), Reason> {
        self.reset(sentence.len())?;
        // The sentence is copied once, and each cell is named by its place in the copy.
        self.strings.add(sentence);
        let span_of = |cell: &str| {
            let start = cell.as_ptr().addr() - sentence.as_ptr().addr();
            Span::new(start, start + cell.len())
        };
        let is_underscore =
            |cell: Span| (cell.len() == 1) & (sentence.as_bytes().get(cell.start as usize) == Some(&b'_'));
        let known = |cell: Span| if is_underscore(cell) { Span::default() } else { cell };
        let all_tabs = find_tabs(sentence);
        let mut tabs = &all_tabs[..];
        let outside = self.strings.add("O");
        let (mut text, mut token_tag) = (None, None);
        let mut surfaces: Vec<Surface> = Vec::with_capacity(sentence.len() / 40);
        let ends = memchr::memchr_iter(b'\n', sentence.as_bytes()).chain([sentence.len()]);
        let lines = ends.scan(0, |start, end| Some(&sentence[std::mem::replace(start, end + 1)..end]));
        for line in lines {
            if line.starts_with('#') || line.trim_ascii_start().is_empty() {
                text = text.or_else(|| text_comment(line.strip_prefix('#')?));
                tabs = &tabs[tabs.iter().take_while(|tab| **tab < span_of(line).end).count()..];
                continue;
            }
            let Some([id, form, lemma, upos, xpos, feats, head, deprel, _, rest]) =
                cells(span_of(line), &mut tabs)
            else {
                let (count, line) = (line.split('\t').count(), excerpt(line));
                return Err(format!(
                    "columns of unequal length: {count} tab-separated columns, not 10, in {line:?}"
                ));
            };
            let [id, head, rest] = [id, head, rest].map(|cell| &sentence[cell.range()]);
            let (word, (space_after, tag)) = (self.forms.len(), misc(rest.trim_ascii_end()));
            let in_token = surfaces.last().is_some_and(|last| word < last.words.end as usize);
            if form.is_empty() {
                return Err(format!("word {} has no form", excerpt(id)));
            }
            if number(id) != Some(word as u32 + 1) {
                let pair = |separator| {
                    let (first, last) = id.split_once(separator)?;
                    Some((first.parse::<usize>().ok()?, last.parse::<u32>().ok()? as usize))
                };
                match pair('-') {
                    Some((first, last)) if last.saturating_sub(first) >= MAX_TOKEN_WORDS => {
                        return Err(format!(
                            "a multi-word token has more than the limit of {MAX_TOKEN_WORDS} words"
                        ));
                    }
                    Some((first, last)) if first == word + 1 && last >= first && !in_token => {
                        surfaces.push(Surface { form, words: Span::new(word, last), space_after });
                        token_tag = tag.map(|tag| (tag, Span::new(word, last)));
                    }
                    None if pair('.').is_some() => {}
                    _ => return Err(format!("the id {:?} stands where {} is due", excerpt(id), word + 1)),
                }
                continue;
            }
            if !in_token {
                surfaces.push(Surface { form, words: Span::new(word, word + 1), space_after });
            }
            self.forms.push(form);
            self.layers[Layer::Lemma as usize].push(if is_underscore(form) { lemma } else { known(lemma) });
            self.layers[Layer::Upos as usize].push(known(upos));
            // In a composite tag `_` is a value: it says that no part applies.
            self.layers[Layer::Xpos as usize].push(xpos);
            self.layers[Layer::Feats as usize].push(feats);
            self.layers[Layer::Deprel as usize].push(known(deprel));
            self.heads.push(match number(head) {
                Some(head) if head == word as u32 + 1 => {
                    return Err(format!("the heads form a cycle: word {id} is its own head"));
                }
                Some(head) => Some(head.checked_sub(1).unwrap_or(word as u32)),
                None if head == "_" => None,
                None => return Err(format!("the head of word {id} is out of range: {:?}", excerpt(head))),
            });
            // Stanza tags a multi-word token, and not its words.
            let tag = match (tag, token_tag.filter(|_| in_token)) {
                (None, Some((tag, words))) => Some(self.share_of_tag(tag, words, word)?),
                _ => tag.map(span_of),
            };
            self.has_entities |= tag.is_some();
            self.tags.push(tag.unwrap_or(outside));
        }
        if surfaces.last().is_some_and(|last| last.words.end as usize > self.forms.len()) {
            return Err("a multi-word token reaches past the last word".into());
        }
        if !self.has_entities {
            self.tags.clear();
        }
        self.sent_starts.extend((0..self.forms.len()).map(|word| word == 0));
        self.place_surfaces(text, &surfaces)?;
        self.resolve_layers()
    }

    fn place_surfaces(&mut self, text: Option<&str>, surfaces: &[Surface]) -> Result<(), Reason> {
        if let Some(text) = text {
            self.text.push_str(text);
            self.mismatch = self.locate_surfaces(surfaces).err();
            if self.mismatch.is_none() {
                return Ok(());
            }
        }
        self.text.clear();
        for (index, surface) in surfaces.iter().enumerate() {
            self.text.push_str(self.strings.get(surface.form));
            if surface.space_after && index + 1 < surfaces.len() {
                self.text.push(' ');
            }
        }
        self.locate_surfaces(surfaces)
    }

    /// Words that spell their token (`do`, `n't`) each get their part of it; others all get the whole.
    fn locate_surfaces(&mut self, surfaces: &[Surface]) -> Result<(), Reason> {
        self.words.clear();
        let mut locator = Locator::new(&self.text);
        for surface in surfaces {
            let whole = locator.next(self.strings.get(surface.form))?;
            if surface.words.len() > 1 {
                let mut inner = Locator::new(&self.text[whole.range()]);
                let spelled = self.forms[surface.words.range()].iter().try_for_each(|&form| {
                    let part = inner.next(self.strings.get(form))?;
                    self.words.push(Span { start: whole.start + part.start, end: whole.start + part.end });
                    Ok(())
                });
                if spelled.and_then(|()| inner.finish()).is_err() {
                    self.words.truncate(surface.words.start as usize);
                }
            }
            (self.words.len()..surface.words.end as usize).for_each(|_| self.words.push(whole));
        }
        locator.finish()
    }
}
