//! Parses one sentence of a CoNLL column file: a word a line, with its entity tag.

use super::annotation::{Annotation, Layer, Reason};
use super::locate::excerpt;
use super::tags::is_tag;

/// Which columns hold what, counted from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ConllColumns {
    /// Unless set, the first one, or the second in a numbered file.
    pub word: Option<usize>,
    /// The last one, unless set.
    pub tag: Option<usize>,
    /// Whether the file's first column counts its words.
    pub is_numbered: bool,
}

/// Where tabs separate the columns, a word may hold a space.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_ascii();
    let separator = if line.contains('\t') { '\t' } else { ' ' };
    line.split(separator).map(str::trim_ascii).filter(|cell| !cell.is_empty())
}

fn starts_like_comment(line: &str) -> bool {
    line.split_ascii_whitespace().next() == Some("#")
}

/// Tells a comment from the word `#`, which has a tag and as many columns as the sentence's other words.
fn is_comment(line: &str, width: Option<usize>, tag: Option<usize>) -> bool {
    let count = cells(line).count();
    let is_tagged = || cells(line).nth(tag.unwrap_or(count - 1)).is_some_and(is_tag);
    let is_word = || width.is_none_or(|width| width == count) && (count == 1 || is_tagged());
    starts_like_comment(line) && !is_word()
}

/// Whether a line that has one column is a word and a tag as a spreadsheet saves them.
fn hides_a_tag(line: &str) -> bool {
    line.rsplit_once([',', ';']).is_some_and(|(_, tag)| is_tag(tag))
}

/// Names the first line that has a tag, but only whitespace where its word should be.
fn find_empty_word(sentence: &str, word: usize) -> Option<Reason> {
    let width = sentence.lines().map(|line| cells(line).count()).max()?.max(word + 2);
    let lacks_word = |line: &str| {
        let place = line.split(if line.contains('\t') { '\t' } else { ' ' }).nth(word);
        place.is_some_and(|cell| cell.trim_ascii().is_empty())
            && cells(line).count() < width
            && cells(line).any(is_tag)
    };
    let number = sentence.lines().position(lacks_word)? + 1;
    Some(format!("line {number} of the sentence has a tag, but an empty word"))
}

impl Annotation {
    /// Reads the lines of one sentence. Comments may stand above its words. There is no quoting: `"` is a word.
    pub(crate) fn read_conll(&mut self, sentence: &str, columns: ConllColumns) -> Result<(), Reason> {
        self.reset(sentence.len())?;
        let word = columns.word.unwrap_or(usize::from(columns.is_numbered));
        let is_content =
            |line: &&str| line.split_ascii_whitespace().next().is_some_and(|it| it != "-DOCSTART-");
        let lines = sentence.lines().filter(is_content);
        let usual_width =
            lines.clone().find(|line| !starts_like_comment(line)).map(|line| cells(line).count());
        let (mut row, mut width) = (Vec::new(), None);
        for line in lines.skip_while(|line| is_comment(line, usual_width, columns.tag)) {
            row.clear();
            row.extend(cells(line));
            let (count, width) = (row.len(), *width.get_or_insert(row.len()));
            let shown = || excerpt(line.trim_ascii());
            if count != width {
                return Err(find_empty_word(sentence, word).unwrap_or_else(|| {
                    format!("columns of unequal length: {count} in {:?}, after lines of {width}", shown())
                }));
            }
            if count == 1 && hides_a_tag(row[0]) {
                return Err(format!("{:?} has one column; columns are separated by tabs or spaces", shown()));
            }
            if count <= word + 1
                && let Some(reason) = find_empty_word(line, word)
            {
                return Err(find_empty_word(sentence, word).unwrap_or(reason));
            }
            if columns.is_numbered
                && columns.word.is_none()
                && !row[0].starts_with(|c: char| c.is_ascii_digit())
            {
                return Err(format!(
                    "{:?} has no number, unlike the file's first lines; see --word-column",
                    shown()
                ));
            }
            let cell = |column: usize| {
                row.get(column).ok_or_else(|| format!("{:?} has no column {}", shown(), column + 1))
            };
            self.forms.push(self.strings.add(cell(word)?));
            let tag = columns.tag.unwrap_or(count - 1);
            if tag != word {
                self.tags.push(self.strings.add(cell(tag)?));
                self.has_entities = true;
            }
            // As in CoNLL-2002 and 2003, a column between the word and the tag is the part of speech.
            if word + 1 < tag {
                self.layers[Layer::Xpos as usize].push(self.strings.add(cell(word + 1)?));
            }
        }
        let count = self.forms.len();
        self.sent_starts.extend((0..count).map(|word| word == 0));
        self.spell_text(|word| word + 1 < count);
        self.resolve_layers()
    }
}
