//! Where one file has the columns that a job reads.

use std::collections::HashSet;

use super::annotated_row;
use super::columns::{Columns, LISTED_COLUMNS, Requested, Role, Wanted, is_text_name};
use super::derived::{Derivation, DerivedCells};
use super::format::Selected;
use crate::recipe::ANNOTATED_COLUMNS;
use crate::recipe::shell::quoted;

pub(super) struct Selection<'a> {
    /// What the format is asked for.
    pub columns: Vec<Selected<'a>>,
    pub derived: DerivedCells,
}

impl<'a> Selection<'a> {
    /// The file's own columns come first, then the items of its lists, then the columns of its path.
    pub fn new(wanted: &'a [Wanted], file: &Columns) -> Result<Self, String> {
        let mut selection = Self { columns: Vec::new(), derived: DerivedCells::default() };
        // The columns that an annotated record is made of follow the wanted ones.
        let (mut parts, first_part) = (Vec::new(), wanted.len());
        for (cell, wanted) in wanted.iter().enumerate() {
            let (mut path, mut derivation) = (&wanted.column[..], None);
            if let Some((list, rest)) = file.split_at_index(path) {
                (path, derivation) = (list, Some(Derivation::Within(rest.to_owned())));
            } else if path == ANNOTATED_COLUMNS[0] && !file.has(path) {
                let (members, first) = (annotated_row::members(file)?, first_part + parts.len());
                parts.extend(members.iter().map(|it| Selected {
                    wanted,
                    path: it.key,
                    index: Some(it.column),
                }));
                derivation = Some(Derivation::AnnotatedRow(first, members));
            } else if path == ANNOTATED_COLUMNS[1] && !file.has(path) {
                derivation = Some(Derivation::Constant(None));
            } else if file.matches(path).is_empty() {
                derivation = file.of_path.value(path).map(Derivation::Constant);
            }
            let index = file.resolve(path, wanted.required && derivation.is_none() && !file.omits_nulls)?;
            selection.columns.push(Selected { wanted, path, index });
            selection.derived.0.extend(derivation.map(|derivation| (cell, derivation)));
        }
        selection.columns.extend(parts);
        Ok(selection)
    }

    /// Whether a cell is an item of a list. The file's columns do not show whether there is such an item.
    pub fn reaches_within(&self, cell: usize) -> bool {
        self.columns[cell].path != self.columns[cell].wanted.column
    }

    /// The first few columns of which nothing is read.
    pub fn unused(&self, file: &Columns) -> Vec<String> {
        if self.columns.iter().any(|column| column.path == ANNOTATED_COLUMNS[0] && column.index.is_some()) {
            return Vec::new();
        }
        let indexes: HashSet<usize> = self.columns.iter().filter_map(|column| column.index).collect();
        let nested = indexes.iter().filter(|index| **index >= file.names.len());
        let parents: HashSet<&str> =
            nested.filter_map(|index| Some(file.name(*index).split_once('.')?.0)).collect();
        let is_unused = |index: &usize| !indexes.contains(index) && !parents.contains(file.name(*index));
        file.in_use().filter(is_unused).take(LISTED_COLUMNS).map(|index| file.spelling(index)).collect()
    }

    /// Warnings for a file whose text columns differ from those of the file that they were chosen from.
    pub fn doubts(&self, file: &Columns, requested: &Requested) -> Vec<String> {
        let texts = self.columns.iter().filter(|column| column.wanted.role == Role::Text);
        let texts: Vec<&str> = texts.map(|column| &column.wanted.column[..]).collect();
        let mut doubts = Vec::new();
        if !texts.is_empty()
            && texts[0] != ANNOTATED_COLUMNS[0]
            && !texts.iter().any(|column| file.has(column))
        {
            doubts.push(format!("the first records lack the key {:?}, so they have no text", texts[0]));
        }
        if !texts.is_empty()
            && !texts.iter().any(|column| requested.contains(column))
            && let Some(unread) = self.unused(file).into_iter().find(|column| is_text_name(column))
        {
            let own = file.names.iter().filter(|name| is_text_name(name)).map(|name| name.trim());
            let all: Vec<&str> =
                own.chain(texts.iter().copied().filter(|column| !file.has(column))).collect();
            // Only JSON files may differ in their keys.
            let advice = if file.omits_nulls {
                format!("--text {} would read it, and ", quoted(&all.join(",")))
            } else {
                String::new()
            };
            doubts.push(format!(
                "{unread:?} is not read, because the first file lacks it; {advice}--text {} would say that this is meant",
                quoted(&texts.join(","))
            ));
        }
        doubts
    }
}
