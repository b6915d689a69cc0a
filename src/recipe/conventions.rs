//! What `compat` stands for, as plain settings. Apart from validation, no other code asks which program is being reproduced.

use super::{Compat, Recipe};

/// How records become rows, where another program does that in its own way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conventions {
    /// Inputs are CSV as Python's `csv` module reads it, with no header. The first cell is the label, and
    /// all others are text.
    pub columns_by_position: bool,
    /// Text goes through the fastText script's fixed steps, and not through those that its field lists.
    pub fasttext_text: bool,
    /// Bucket edges are tried in the order given, and are not sorted.
    pub edges_as_listed: bool,
    /// A row that is too long for any bucket still adds its words to the vocabulary.
    pub numbers_overflow: bool,
    /// A whole-number label is stored as a list of one.
    pub labels_as_lists: bool,
    /// Rows have `length`, `source` and `row`. Otherwise they have only their padded length, as a list of one.
    pub has_row_columns: bool,
    /// Whether flags can change how text is handled, so that it is worth advising them.
    pub is_tunable: bool,
    /// The description of the schema, in formats that store one.
    pub schema_description: &'static str,
}

impl Recipe {
    pub(crate) fn conventions(&self) -> Conventions {
        match self.compat {
            None => Conventions {
                columns_by_position: false,
                fasttext_text: false,
                edges_as_listed: false,
                numbers_overflow: false,
                labels_as_lists: false,
                has_row_columns: true,
                is_tunable: true,
                schema_description: "shardwright",
            },
            Some(Compat::MindsporeFasttext) => Conventions {
                columns_by_position: true,
                fasttext_text: true,
                edges_as_listed: true,
                numbers_overflow: true,
                labels_as_lists: true,
                has_row_columns: false,
                is_tunable: false,
                schema_description: "fasttext",
            },
        }
    }
}
