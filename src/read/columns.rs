//! The columns of a file: finding the ones asked for, and guessing the text and the label.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::json::array_index;
use super::path_columns::{PathColumns, is_path_column};

const TEXT_NAMES: [&str; 7] = ["text", "sentence", "review", "title", "description", "content", "body"];
const LABEL_NAMES: [&str; 8] =
    ["label", "labels", "class", "class index", "category", "sentiment", "target", "cats"];
/// The most columns of a table, and the most JSON keys that count as columns.
pub(super) const MAX_COLUMNS: usize = 10_000;
/// How much of a file's columns a message shows.
pub(super) const LISTED_COLUMNS: usize = 40;
const LISTED_CHARS: usize = 40;

/// What a column is selected for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Text,
    Label,
    Feature,
    Conversation,
    Other,
}

/// A column to select: a name, a dotted path, or digits for a position counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub column: String,
    /// Whether a file without it is an error. Otherwise its cells are absent.
    pub required: bool,
    pub role: Role,
}

pub(super) fn same_name(left: &str, right: &str) -> bool {
    folded_letters(left).eq(folded_letters(right))
}

/// A name as it is compared: without outer spaces, and in lower case.
pub(super) fn folded(name: &str) -> String {
    folded_letters(name).collect()
}

fn folded_letters(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase)
}

/// The columns that the user named, which help to find a header.
#[derive(Default)]
pub(crate) struct Requested {
    pub columns: Vec<String>,
    spelled: HashSet<String>,
    /// Those that are not positions, folded.
    names: HashSet<String>,
}

impl Requested {
    pub fn new(columns: &[String]) -> Self {
        let columns: Vec<_> = columns.iter().filter(|column| !is_path_column(column)).cloned().collect();
        let names = columns.iter().filter(|column| position(column).is_none()).map(|name| folded(name));
        Self { spelled: columns.iter().cloned().collect(), names: names.collect(), columns }
    }

    /// Whether the user gave this very name or position, so that it is no guess.
    pub fn contains(&self, column: &str) -> bool {
        self.spelled.contains(column)
    }

    /// Whether a cell of a header would be one of these columns.
    pub(super) fn names(&self, cell: &str) -> bool {
        !self.names.is_empty() && self.names.contains(&folded(cell))
    }
}

fn is_among(name: &str, names: &[impl AsRef<str>]) -> bool {
    names.iter().any(|other| same_name(name, other.as_ref()))
}

pub(super) fn is_text_name(name: &str) -> bool {
    is_among(name, &TEXT_NAMES)
}

pub(crate) fn is_label_name(name: &str) -> bool {
    is_among(name, &LABEL_NAMES)
}

pub(super) fn is_well_known(name: &str) -> bool {
    is_text_name(name) || is_label_name(name)
}

/// The position, counted from 1, that `column` gives if it is all digits.
pub(crate) fn position(column: &str) -> Option<usize> {
    let column = column.trim();
    column.parse().ok().filter(|_| !column.starts_with('+'))
}

/// Whether the columns have names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Naming {
    #[default]
    Named,
    /// A table without a header.
    Unnamed {
        /// How many columns are in use; any others are nearly always empty.
        used: usize,
        /// Whether the first column holds whole numbers.
        label_first: bool,
        /// For each column, whether it holds nothing but numbers.
        numeric: Vec<bool>,
    },
    /// A table whose first row may or may not be a header.
    Unclear,
}

/// A file's columns. Errors are messages, to which the caller adds the path.
#[derive(Clone, Debug, Default)]
pub(super) struct Columns {
    /// The names in file order or, for a table without a header, the cells of its first row.
    pub names: Vec<String>,
    /// Dotted paths into objects and structs. Their indexes follow those of `names`.
    pub nested: Vec<String>,
    pub naming: Naming,
    /// Whether the writer may leave out a column that is null in every record, as Spark does in JSON.
    pub omits_nulls: bool,
    /// For a column of class ids, the names that the file's metadata gives them.
    pub class_names: HashMap<String, Vec<String>>,
    /// They have no index, and give way to the file's own columns.
    pub of_path: PathColumns,
    /// The indexes for each folded name, made on the first look-up.
    by_name: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Columns {
    pub fn new(names: Vec<String>, nested: Vec<String>) -> Self {
        Self { names, nested, ..Self::default() }
    }

    pub fn of_table(names: Vec<String>, naming: Naming) -> Self {
        Self { names, naming, ..Self::default() }
    }

    /// The name or dotted path at an index.
    pub fn name(&self, index: usize) -> &str {
        self.names.get(index).unwrap_or_else(|| &self.nested[index - self.names.len()])
    }

    pub fn named(names: &[&str]) -> Self {
        Self::new(names.iter().map(|&name| name.to_owned()).collect(), Vec::new())
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.names.iter().chain(&self.nested)
    }

    /// The columns that `column` may mean. An exact spelling wins over one that differs in case.
    pub fn matches(&self, column: &str) -> Vec<usize> {
        if let Some(position) = position(column) {
            return position.checked_sub(1).filter(|&index| index < self.names.len()).into_iter().collect();
        }
        if self.naming != Naming::Named {
            return Vec::new();
        }
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            self.all()
                .enumerate()
                .for_each(|(index, name)| by_name.entry(folded(name)).or_default().push(index));
            by_name
        });
        let alike = by_name.get(&folded(column)).cloned().unwrap_or_default();
        let exact: Vec<_> =
            alike.iter().copied().filter(|&index| self.name(index).trim() == column.trim()).collect();
        if exact.is_empty() { alike } else { exact }
    }

    /// Whether `column` is one of these, an item of one, or a column of the path.
    pub fn has(&self, column: &str) -> bool {
        !self.matches(column).is_empty()
            || self.split_at_index(column).is_some()
            || self.of_path.value(column).is_some()
    }

    /// Splits a path such as `answers.0.text` into the column `answers` and the path within it.
    pub fn split_at_index<'c>(&self, path: &'c str) -> Option<(&'c str, &'c str)> {
        let mut splits = path.match_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
        let starts_with_index = |rest: &str| rest.split('.').next().and_then(array_index).is_some();
        let split = splits.find(|(list, rest)| starts_with_index(rest) && !self.matches(list).is_empty());
        split.filter(|_| self.matches(path).is_empty())
    }

    /// The index of a column, if the file has it.
    pub fn resolve(&self, column: &str, required: bool) -> Result<Option<usize>, String> {
        match self.matches(column)[..] {
            [] if required => Err(self.missing(column)),
            _ if self.naming == Naming::Unclear => Err(self.unclear_header()),
            [] => Ok(None),
            [index] => Ok(Some(index)),
            _ => {
                Err(format!("several columns are named {column:?}; give a position instead. {}", self.list()))
            }
        }
    }

    pub fn guess_text(&self, taken: &[String]) -> Result<Vec<String>, String> {
        let free = self.free(taken);
        let guess = match &self.naming {
            Naming::Unclear => return Err(self.unclear_header()),
            Naming::Named if self.names.len() == 1 && !is_label_name(&self.names[0]) => free,
            Naming::Named => self.among(&free, &TEXT_NAMES),
            Naming::Unnamed { used: 1, .. } => free,
            Naming::Unnamed { label_first, numeric, .. } => {
                let first_is_label = *label_first || !free.contains(&0);
                let rest: Vec<_> = free.into_iter().filter(|&index| index > 0 || !label_first).collect();
                // Numbers beside the text are more likely an id or the real label than words.
                let all_text = first_is_label && rest.iter().all(|&index| !numeric[index]);
                if rest.len() == 1 || all_text { rest } else { Vec::new() }
            }
        };
        if guess.is_empty() {
            return Err(format!(
                "cannot tell which column holds the text. {} Add --text COLUMN, and --label COLUMN or --no-label",
                self.list()
            ));
        }
        Ok(guess.into_iter().map(|index| self.spelling(index)).collect())
    }

    pub fn guess_label(&self, taken: &[String]) -> Result<Vec<String>, String> {
        let free = self.free(taken);
        let (guess, clear) = match &self.naming {
            Naming::Unclear => return Err(self.unclear_header()),
            Naming::Named => {
                let candidates = self.among(&free, &LABEL_NAMES);
                let clear = candidates.len() < 2;
                (candidates, clear)
            }
            Naming::Unnamed { used: 1, .. } => (Vec::new(), true),
            Naming::Unnamed { label_first: true, .. } if free.contains(&0) => (vec![0], true),
            Naming::Unnamed { .. } => (Vec::new(), free.is_empty()),
        };
        let mut guess: Vec<_> = guess.into_iter().map(|index| self.spelling(index)).collect();
        let is_free_label = |key: &&String| is_label_name(key) && !is_among(key, taken);
        let folder = self.of_path.keys().find(is_free_label).filter(|_| guess.is_empty());
        guess.extend(folder.cloned());
        if clear || folder.is_some() {
            return Ok(guess);
        }
        let candidates = if guess.is_empty() { String::new() } else { format!(": {}", guess.join(" or ")) };
        let text = if taken.is_empty() && guess.is_empty() { "--text COLUMN, and " } else { "" };
        Err(format!(
            "cannot tell which column holds the label{candidates}. {} Add {text}--label COLUMN or --no-label",
            self.list()
        ))
    }

    /// Positions that were guessed from another file must be the ones that this file suggests too.
    pub fn confirm_guesses(&self, wanted: &[Wanted], requested: &Requested) -> Result<(), String> {
        let is_guess =
            |wanted: &&Wanted| position(&wanted.column).is_some() && !requested.contains(&wanted.column);
        let (guessed, known): (Vec<_>, Vec<_>) = wanted
            .iter()
            .filter(|wanted| !matches!(wanted.role, Role::Conversation | Role::Other))
            .partition(is_guess);
        let mut taken: Vec<String> = known.iter().map(|wanted| wanted.column.clone()).collect();
        let indexes = |columns: &[String]| -> HashSet<usize> {
            columns.iter().flat_map(|it| self.matches(it)).collect()
        };
        for (role, name) in [(Role::Label, "label"), (Role::Text, "text")] {
            let theirs: Vec<String> =
                guessed.iter().filter(|it| it.role == role).map(|it| it.column.clone()).collect();
            let own = if role == Role::Label { self.guess_label(&taken) } else { self.guess_text(&taken) };
            if !theirs.is_empty() && own.is_ok_and(|own| indexes(&own) != indexes(&theirs)) {
                return Err(format!(
                    "the first file has its {name} at position {}, and this one seems laid out otherwise. {} \
                     Give the files one layout, or read the same positions from all with --text and --label",
                    theirs.join(","),
                    self.list()
                ));
            }
            taken.extend(theirs);
        }
        Ok(())
    }

    /// The columns in use that have no role yet.
    fn free(&self, taken: &[String]) -> Vec<usize> {
        let taken: HashSet<_> = taken.iter().flat_map(|column| self.matches(column)).collect();
        (0..self.width()).filter(|index| !taken.contains(index)).collect()
    }

    /// The number of columns, less those at the end of a table without a header that are nearly always empty.
    fn width(&self) -> usize {
        if let Naming::Unnamed { used, .. } = self.naming { used } else { self.names.len() }
    }

    /// The columns that someone meant to write: not the unnamed index or padding of a table with a header.
    pub fn in_use(&self) -> impl Iterator<Item = usize> {
        (0..self.width())
            .filter(|index| self.naming != Naming::Named || !self.names[*index].trim().is_empty())
    }

    fn among(&self, indexes: &[usize], names: &[&str]) -> Vec<usize> {
        indexes.iter().copied().filter(|&index| is_among(&self.names[index], names)).collect()
    }

    /// How a user would ask for a column.
    pub fn spelling(&self, index: usize) -> String {
        let name = self.names[index].trim();
        let by_name = self.naming == Naming::Named && !name.is_empty() && position(name).is_none();
        if by_name { name.to_owned() } else { (index + 1).to_string() }
    }

    pub fn missing(&self, column: &str) -> String {
        let wanted = column.trim().to_lowercase();
        let hint = if position(column).is_some() {
            " (positions count from 1)".to_owned()
        } else if matches!(self.naming, Naming::Unnamed { .. }) {
            " (the file is read without a header: give a position, or --header)".to_owned()
        } else {
            let scored = self.all().filter(|name| name.len() < 256).map(|name| {
                (strsim::normalized_damerau_levenshtein(&wanted, &name.trim().to_lowercase()), name.trim())
            });
            let best = scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0));
            best.map(|(_, name)| format!(" (did you mean {name:?}?)")).unwrap_or_default()
        };
        format!("there is no column {column:?}{hint}. {}", self.list().trim_end_matches('.'))
    }

    fn unclear_header(&self) -> String {
        format!(
            "cannot tell whether the first row is a header. {} Add --header or --no-header, with --text COLUMN \
             and --label COLUMN or --no-label (--skip-rows N drops lines above the table; --input-format text \
             reads a text a line)",
            self.list()
        )
    }

    fn list(&self) -> String {
        let shown = |(index, name): (usize, &String)| {
            let name = name.trim();
            let cut = name.char_indices().nth(LISTED_CHARS).map(|(end, _)| format!("{}...", &name[..end]));
            let name = cut.as_deref().unwrap_or(name);
            if index < self.names.len() { format!("{} {name:?}", index + 1) } else { format!("{name:?}") }
        };
        let mut items: Vec<_> = self.all().enumerate().take(LISTED_COLUMNS).map(shown).collect();
        if let more @ 1.. = self.all().count() - items.len() {
            items.push(format!("and {more} more"));
        }
        let lead = if self.naming == Naming::Named { "The columns are" } else { "The columns start with" };
        format!("{lead}: {}.", items.join(", "))
    }
}
