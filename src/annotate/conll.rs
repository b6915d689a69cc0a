//! Parses one sentence of a CoNLL column file: a word a line, with its entity tag.

use super::annotation::{Annotation, Layer, Reason};
use super::locate::excerpt;

/// Which columns hold what, counted from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ConllColumns {
    pub word: usize,
    /// The last one, unless set.
    pub tag: Option<usize>,
}

/// Whether a line that has one column is a word and a tag as a spreadsheet saves them.
fn hides_a_tag(line: &str) -> bool {
    line.rsplit_once([',', ';'])
        .is_some_and(|(_, tag)| matches!(tag.as_bytes(), b"O" | [b'B' | b'I' | b'U', b'-', ..]))
}

impl Annotation {
    /// Reads the lines of one sentence. There are no comments and no quoting: `#` and `"` are words.
    pub(crate) fn read_conll(&mut self, block: &str, columns: ConllColumns) -> Result<(), Reason> {
        self.reset(block.len())?;
        let mut cells = Vec::new();
        let mut width = None;
        for line in block.lines().map(|line| line.trim_ascii()).filter(|line| !line.is_empty()) {
            // Where tabs separate the columns, a word may hold a space.
            let separator = if line.contains('\t') { '\t' } else { ' ' };
            cells.clear();
            cells.extend(line.split(separator).map(str::trim_ascii).filter(|cell| !cell.is_empty()));
            if cells.first() == Some(&"-DOCSTART-") {
                continue;
            }
            let (count, width) = (cells.len(), *width.get_or_insert(cells.len()));
            if count != width {
                let line = excerpt(line);
                return Err(format!(
                    "columns of unequal length: {count} in {line:?}, after lines of {width}"
                ));
            }
            if count == 1 && hides_a_tag(line) {
                return Err(format!(
                    "{:?} has one column; columns are separated by tabs or spaces",
                    excerpt(line)
                ));
            }
            let cell = |column: usize| {
                cells.get(column).ok_or_else(|| format!("{:?} has no column {}", excerpt(line), column + 1))
            };
            self.forms.push(self.strings.add(cell(columns.word)?));
            let tag = columns.tag.unwrap_or(count - 1);
            if tag != columns.word {
                self.tags.push(self.strings.add(cell(tag)?));
                self.has_entities = true;
            }
            // As in CoNLL-2002 and 2003, a column between the word and the tag is the part of speech.
            if columns.word + 1 < tag {
                self.layers[Layer::Xpos as usize].push(self.strings.add(cell(columns.word + 1)?));
            }
        }
        let count = self.forms.len();
        self.sent_starts.extend((0..count).map(|word| word == 0));
        self.spell_text(|word| word + 1 < count);
        self.settle()
    }
}
