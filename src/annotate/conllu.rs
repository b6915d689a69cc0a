//! Parses one sentence of a CoNLL-U file.

use super::annotation::{Annotation, Layer, Reason, Span};
use super::locate::{Locator, excerpt};

/// Each token that overlaps a multi-word token looks at all its words.
const MAX_TOKEN_WORDS: usize = 100;

/// A token of the text: one word, or a multi-word token.
struct Surface<'a> {
    form: &'a str,
    words: Span,
    space_after: bool,
}

/// A bit for each tab in up to 64 bytes. Cells are too short for a search, and too uneven for a branch a byte.
fn tab_bits(bytes: &[u8]) -> u64 {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let mut padded = [0; 64];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded.as_chunks().0.iter().rev().fold(0, |bits, eight| {
        let other = u64::from_le_bytes(*eight) ^ u64::from_ne_bytes([b'\t'; 8]);
        let zeros = !(((other & LOW) + LOW) | other | LOW);
        bits << 8 | (zeros >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

fn cells(line: &str) -> Result<[&str; 10], Reason> {
    let mut cells = [""; 10];
    let (mut count, mut start) = (0, 0);
    for (first, stretch) in (0..).step_by(64).zip(line.as_bytes().chunks(64)) {
        let mut tabs = tab_bits(stretch);
        while tabs != 0 {
            let at = first + tabs.trailing_zeros() as usize;
            cells[count.min(9)] = &line[start..at];
            (count, start, tabs) = (count + 1, at + 1, tabs & (tabs - 1));
        }
    }
    cells[9] = line[start..].trim_ascii_end();
    if count != 9 {
        let (count, line) = (count + 1, excerpt(line));
        return Err(format!("columns of unequal length: {count} tab-separated columns, not 10, in {line:?}"));
    }
    Ok(cells)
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
    pub(crate) fn read_conllu(&mut self, block: &str) -> Result<(), Reason> {
        self.reset(block.len())?;
        // The block is copied once, and each cell is named by its place in the copy.
        self.strings.add(block);
        let span_of = |cell: &str| {
            let start = cell.as_ptr().addr() - block.as_ptr().addr();
            Span::new(start, start + cell.len())
        };
        let known = |cell: &str| if cell == "_" { Span::default() } else { span_of(cell) };
        let outside = self.strings.add("O");
        let mut text = None;
        let mut surfaces: Vec<Surface> = Vec::with_capacity(block.len() / 40);
        let ends = memchr::memchr_iter(b'\n', block.as_bytes()).chain([block.len()]);
        let lines = ends.scan(0, |start, end| Some(&block[std::mem::replace(start, end + 1)..end]));
        for line in lines.filter(|line| !line.trim_ascii_start().is_empty()) {
            if let Some(comment) = line.strip_prefix('#') {
                text = text.or_else(|| text_comment(comment));
                continue;
            }
            let [id, form, lemma, upos, xpos, feats, head, deprel, _, rest] = cells(line)?;
            let (word, (space_after, tag)) = (self.forms.len(), misc(rest));
            let in_token = surfaces.last().is_some_and(|last| word < last.words.end as usize);
            if form.is_empty() {
                return Err(format!("word {} has no form", excerpt(id)));
            }
            if id.parse() != Ok(word + 1) {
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
                    }
                    None if pair('.').is_some() => {}
                    _ => return Err(format!("the id {:?} stands where {} is due", excerpt(id), word + 1)),
                }
                continue;
            }
            if !in_token {
                surfaces.push(Surface { form, words: Span::new(word, word + 1), space_after });
            }
            self.forms.push(span_of(form));
            self.layers[Layer::Lemma as usize].push(if form == "_" { span_of(lemma) } else { known(lemma) });
            self.layers[Layer::Upos as usize].push(known(upos));
            // In a composite tag `_` is a value: it says that no part applies.
            self.layers[Layer::Xpos as usize].push(span_of(xpos));
            self.layers[Layer::Feats as usize].push(span_of(feats));
            self.layers[Layer::Deprel as usize].push(known(deprel));
            self.heads.push(match head.parse::<u32>() {
                Ok(head) => Some(head.checked_sub(1).unwrap_or(word as u32)),
                Err(_) if head == "_" => None,
                Err(_) => return Err(format!("the head of word {id} is out of range: {:?}", excerpt(head))),
            });
            if head == id {
                return Err(format!("the heads form a cycle: word {id} is its own head"));
            }
            self.has_entities |= tag.is_some();
            self.tags.push(tag.map_or(outside, span_of));
        }
        if surfaces.last().is_some_and(|last| last.words.end as usize > self.forms.len()) {
            return Err("a multi-word token reaches past the last word".into());
        }
        if !self.has_entities {
            self.tags.clear();
        }
        self.sent_starts.extend((0..self.forms.len()).map(|word| word == 0));
        self.place_surfaces(text, &surfaces)?;
        self.settle()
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
            self.text.push_str(surface.form);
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
            let whole = locator.next(surface.form)?;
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
            self.words.resize(surface.words.end as usize, whole);
        }
        locator.finish()
    }
}
