//! Cells that are made from what a format yields, in the same way for every format.

use super::annotated_row::{self, ObjectMember};
use super::json;
use super::record::{Cell, CellBuffer, CellPlace, Record};

/// How one cell is made.
#[derive(Clone, Debug)]
pub(super) enum Derivation {
    /// It has this value, or a null, in every record: a column of the path.
    Constant(Option<String>),
    /// It is the value at this dotted path within the list that the format yields.
    Within(String),
    /// A blank cell counts as no such column: the label of an unlabelled split.
    BlankIsAbsent,
    /// Class numbers become these names. With `unlabelled`, -1 counts as no such column.
    Classes { names: Vec<String>, unlabelled: bool },
    /// It is an annotated record, made of the cells from this one on.
    AnnotatedRow(usize, Vec<ObjectMember>),
}

/// The derived cells of a selection, each with its index.
#[derive(Clone, Debug, Default)]
pub(super) struct DerivedCells(pub Vec<(usize, Derivation)>);

impl DerivedCells {
    /// Visits `record` with its derived cells in place. `cells` is a buffer for them.
    pub fn apply<T>(&self, record: &Record, cells: &mut CellBuffer, visit: impl FnOnce(&Record) -> T) -> T {
        let Some((text, original)) = record.content().filter(|_| !self.0.is_empty()) else {
            return visit(record);
        };
        cells.slots.clone_from(&original.slots);
        cells.built.clone_from(&original.built);
        let derive = |(index, derivation): &(usize, Derivation)| {
            cells.slots[*index] = match (derivation, record.cell(*index)) {
                (Derivation::Constant(Some(value)), _) => CellPlace::BuiltText(cells.append(value)),
                (Derivation::Within(path), Cell::Json(list)) => json::value_at(list, path)
                    .map_or(Ok(CellPlace::Null), |value| json::built_slot(value, cells))?,
                (Derivation::Constant(None) | Derivation::Within(_), _) => CellPlace::Null,
                (Derivation::AnnotatedRow(first_cell, members), _) => {
                    let start = cells.built.len();
                    annotated_row::write(members, *first_cell, record, &mut cells.built)?;
                    CellPlace::BuiltJson(start..cells.built.len())
                }
                (Derivation::Classes { unlabelled: true, .. }, Cell::Text("-1")) => CellPlace::Absent,
                (Derivation::Classes { names, .. }, Cell::Text(number)) => {
                    let Some(name) = number.parse().ok().and_then(|at: usize| names.get(at)) else {
                        return Ok(());
                    };
                    CellPlace::BuiltText(cells.append(name))
                }
                (Derivation::Classes { names, .. }, Cell::Json(list)) => {
                    let Some(named) = named_list(list, names) else { return Ok(()) };
                    CellPlace::BuiltJson(cells.append(&named))
                }
                (Derivation::Classes { .. }, _) => return Ok(()),
                (Derivation::BlankIsAbsent, _) => {
                    // An earlier derivation may have replaced a list with one of its items.
                    if !Record::new(record.line, record.raw, Ok(text), cells).cell(*index).is_blank() {
                        return Ok(());
                    }
                    CellPlace::Absent
                }
            };
            Ok(())
        };
        let text = self.0.iter().try_for_each(derive).map(|()| text);
        let mut derived = Record::new(record.line, record.raw, text, cells);
        derived.spilled = record.spilled;
        visit(&derived)
    }
}

/// A JSON list of class numbers as a list of their names, if each has a name.
fn named_list(list: &str, names: &[String]) -> Option<String> {
    let numbers: Vec<usize> = serde_json::from_str(list).ok().filter(|_| !names.is_empty())?;
    let named: Option<Vec<_>> = numbers.into_iter().map(|number| names.get(number)).collect();
    serde_json::to_string(&named?).ok()
}
