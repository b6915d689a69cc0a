//! The columns of an Arrow schema, and the cells that a job takes from each row.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Fields, Schema};

use super::batches::NextBatch;
use super::values::{NullFields, write_cell};
use crate::read::block::{BlockError, check_size};
use crate::read::columns::{Columns, Role};
use crate::read::format::{Selected, Visit};
use crate::read::record::{CellBuffer, CellPlace, Record};

/// The names that lead to a column through structs.
type FieldPath = Vec<String>;

/// Which columns become cells.
#[derive(Clone)]
pub(super) struct Projection {
    /// The path of each of the file's [`Columns`], by index.
    available: Vec<FieldPath>,
    /// For each cell, an index into `available`.
    cells: Vec<Option<usize>>,
    /// For each cell, what becomes of the null fields of its structs.
    null_fields: Vec<NullFields>,
    max_record_bytes: usize,
}

impl Projection {
    /// A projection of no column, and the columns that it can select.
    pub fn new(schema: &Schema, max_record_bytes: usize) -> (Self, Columns) {
        let mut available = field_paths(schema.fields(), &[]);
        available.sort_by_key(|path| path.len() > 1);
        let mut names: Vec<_> = available.iter().map(|path| path.join(".")).collect();
        let nested = names.split_off(schema.fields().len());
        (
            Self { available, cells: Vec::new(), null_fields: Vec::new(), max_record_bytes },
            Columns::new(names, nested),
        )
    }

    pub fn select(&mut self, selected: &[Selected]) {
        self.cells = selected.iter().map(|column| column.index).collect();
        let nulls = |it: &Selected| {
            if it.wanted.role == Role::Conversation { NullFields::Omitted } else { NullFields::Written }
        };
        self.null_fields = selected.iter().map(nulls).collect();
    }

    /// The paths of the selected columns.
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.cells.iter().flatten().map(|index| &self.available[*index][..])
    }

    /// Visits each row of the batches, which share a schema, and returns how many there were.
    pub fn visit(&self, next: NextBatch, visit: Visit) -> Result<u64, BlockError> {
        let (mut text, mut cells, mut line) = (String::new(), CellBuffer::default(), 0);
        let mut routes = None;
        while let Some(batch) = next().map_err(|message| BlockError::At { line, message })? {
            let routes = routes.get_or_insert_with(|| self.routes(batch.schema_ref().fields()));
            let columns: Vec<_> =
                routes.iter().map(|route| descend(batch.columns(), route.as_ref()?)).collect();
            for row in 0..batch.num_rows() {
                text.clear();
                cells.clear();
                let filled = columns.iter().zip(&self.null_fields).try_for_each(|(arrays, nulls)| {
                    if !cells.slots.is_empty() {
                        text.push('\t');
                    }
                    let slot = arrays
                        .as_ref()
                        .map(|arrays| write_cell(arrays, row, *nulls, &mut text))
                        .transpose()?;
                    cells.slots.push(slot.unwrap_or(CellPlace::Absent));
                    Ok(())
                });
                check_size(line, text.len(), self.max_record_bytes)?;
                visit(&Record::new(line, text.as_bytes(), filled.map(|()| text.as_str()), &cells))?;
                line += 1;
            }
        }
        Ok(line)
    }

    /// For each cell, the indexes that lead to its column in batches with these fields. They differ from
    /// the file's own where the decoder has left columns out.
    fn routes(&self, fields: &Fields) -> Vec<Option<Vec<usize>>> {
        let mut routes = HashMap::new();
        let mut pending = vec![(fields, Vec::new(), Vec::new())];
        while let Some((fields, names, indexes)) = pending.pop() {
            for (index, field) in fields.iter().enumerate() {
                let (names, indexes) =
                    ([&names[..], &[field.name()]].concat(), [&indexes[..], &[index]].concat());
                if let DataType::Struct(children) = field.data_type() {
                    pending.push((children, names.clone(), indexes.clone()));
                }
                routes.entry(names).or_insert(indexes);
            }
        }
        let route = |index: usize| routes.get(&self.available[index].iter().collect::<Vec<_>>()).cloned();
        self.cells.iter().map(|index| index.and_then(route)).collect()
    }
}

/// The structs on the way to a column, and then the column.
fn descend<'b>(columns: &'b [ArrayRef], route: &[usize]) -> Option<Vec<&'b dyn Array>> {
    let mut arrays = vec![columns.get(*route.first()?)?.as_ref()];
    for index in &route[1..] {
        let parent: &'b dyn Array = *arrays.last()?;
        arrays.push(parent.as_struct_opt()?.columns().get(*index)?.as_ref());
    }
    Some(arrays)
}

pub(super) fn field_paths(fields: &Fields, parents: &[String]) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    for field in fields {
        let path = [parents, std::slice::from_ref(field.name())].concat();
        paths.push(path.clone());
        if let DataType::Struct(children) = field.data_type() {
            paths.extend(field_paths(children, &path));
        }
    }
    paths
}
