//! Turns the rows of a step into arrays.

use std::iter::repeat_n;

use prefetch_index::prefetch_index;

use super::causal;
use super::schema::{ArrayKind, ArraySpec, BatchSchema, Positions, VALID};
use super::stream::ScatteredRows;
use super::truncate::{TokenRuns, cut_entity};
use super::{Array, Batch, PadSide, Values};
use crate::batch::Column;
use crate::fields::IGNORED;
use crate::recipe::Pad;
use crate::{Error, Result};

/// The most elements in one array, which is 4 GiB of ids.
const MAX_ELEMENTS: usize = 1 << 30;

/// Makes the batch of a step. If the step has no rows for this rank, the batch is one filler row.
pub(super) fn assemble(schema: &BatchSchema, edge: u32, rows: ScatteredRows<'_>) -> Result<Batch> {
    let assembler = Assembler { schema, edge: edge as usize, rows, is_filler: rows.places.is_empty() };
    let count = rows.places.len().max(1);
    let mut arrays = Vec::with_capacity(schema.arrays.len() + 1);
    for spec in &schema.arrays {
        let mut array = assembler.array(spec)?;
        if let Some(positions) = spec.positions {
            assembler.shift_positions(&mut array, spec.column, positions);
        }
        if let Some(runs) = &spec.runs {
            assembler.clear_truncated_runs(&mut array, spec.column, runs);
        }
        if schema.causal.is_some() && schema.flat && matches!(spec.kind, ArrayKind::Sequence) {
            array.shape.insert(0, 1);
        }
        arrays.push((spec.name.clone(), array));
    }
    if let Some(columns) = schema.causal {
        arrays.extend(
            causal::array_names(schema.flat).map(str::to_owned).zip(assembler.causal_arrays(columns)?),
        );
    }
    let valid = Values::Bool(vec![!assembler.is_filler; count]);
    arrays.push((VALID.to_owned(), Array { shape: vec![count], values: valid }));
    Ok(Batch { rows: count, arrays })
}

pub(super) struct Assembler<'a> {
    pub schema: &'a BatchSchema,
    edge: usize,
    rows: ScatteredRows<'a>,
    is_filler: bool,
}

impl Assembler<'_> {
    fn array(&self, spec: &ArraySpec) -> Result<Array> {
        let ArraySpec { name, column, kind, .. } = spec;
        let pad = [self.schema.columns[*column].pad.unwrap_or_default()];
        let ints = |shape, values| Ok(Array { shape, values: Values::Int32(values) });
        match *kind {
            ArrayKind::Scalar { filler } => Ok(self.scalars(*column, filler)),
            ArrayKind::Length => {
                let mut array = self.scalars(*column, 1);
                if let Values::Int32(lengths) = &mut array.values {
                    let limit = i32::try_from(self.schema.max_length).unwrap_or(i32::MAX);
                    lengths.iter_mut().for_each(|length| *length = limit.min(*length));
                }
                Ok(array)
            }
            ArrayKind::PieceLengths => {
                let rows = self.lists(*column, &[1]);
                let shape = vec![rows.len(), longest(&rows)];
                let mut values = allocate(name, &shape)?;
                for row in rows {
                    // They add up to `length`, also where `max_length` cuts the row.
                    let mut room = i32::try_from(self.schema.max_length).unwrap_or(i32::MAX);
                    for length in row.iter().chain(repeat_n(&0, shape[1] - row.len())) {
                        let kept = (*length).clamp(0, room);
                        room -= kept;
                        values.push(kept);
                    }
                }
                ints(shape, values)
            }
            ArrayKind::Sequence if self.schema.flat => {
                let rows = self.sequences(*column, &pad);
                let shape = vec![rows.iter().map(|row| row.len()).sum()];
                let mut values = allocate(name, &shape)?;
                rows.iter().for_each(|row| values.extend_from_slice(row));
                ints(shape, values)
            }
            ArrayKind::Offsets => {
                let rows = self.sequences(*column, &pad);
                let starts =
                    rows.iter().scan(0, |end, row| Some(std::mem::replace(end, *end + row.len()) as i32));
                ints(vec![rows.len()], starts.collect())
            }
            ArrayKind::Sequence | ArrayKind::Mask => {
                let rows = self.sequences(*column, &pad);
                let shape = vec![rows.len(), self.width(*column, &rows)];
                let mut values = allocate(name, &shape)?;
                for (at, row) in rows.iter().enumerate() {
                    // Prefetch the next row: rows lie far apart, so the processor cannot predict it.
                    let next = rows.get(at + 1).unwrap_or(row);
                    (0..next.len().min(128)).step_by(16).for_each(|id| prefetch_index(next, id));
                    let padding = shape[1] - row.len();
                    if matches!(kind, ArrayKind::Mask) {
                        self.padded(&mut values, 0, padding, |out| out.extend(repeat_n(1, row.len())));
                    } else {
                        self.padded(&mut values, pad[0], padding, |out| out.extend_from_slice(row));
                    }
                }
                ints(shape, values)
            }
            ArrayKind::PerToken { lengths } => self.per_token(name, *column, lengths, pad[0]),
            ArrayKind::List => {
                let rows = self.lists(*column, &[]);
                let shape = vec![rows.len(), longest(&rows)];
                let mut values = allocate(name, &shape)?;
                rows.iter().for_each(|row| push_padded(&mut values, row, IGNORED, shape[1]));
                ints(shape, values)
            }
            ArrayKind::MultiHot { classes } => {
                let rows = self.lists(*column, &[]);
                let shape = vec![rows.len(), classes];
                let mut values = allocate(name, &shape)?;
                for row in rows {
                    let start = values.len();
                    values.extend(repeat_n(0.0, classes));
                    for class in row.iter().filter_map(|class| usize::try_from(*class).ok()) {
                        let unknown = || Error::Data(format!("{name} holds class {class} of only {classes}"));
                        *values.get_mut(start + class).ok_or_else(unknown)? = 1.0;
                    }
                }
                Ok(Array { shape, values: Values::Float32(values) })
            }
        }
    }

    /// Moves positions from the stored padding to the batch's. Those past `max_length` become missing.
    fn shift_positions(&self, array: &mut Array, column: usize, Positions { into, are_ends }: Positions) {
        let Values::Int32(values) = &mut array.values else { return };
        let (whole, kept) = (self.lists(into, &[]), self.sequences(into, &[]));
        // Only a column that is padded with the row counts that padding in its places.
        let was_left = self.schema.columns[column].bucketed && self.schema.stored_pad == Pad::Left;
        let is_left = self.schema.side == PadSide::Left && !self.schema.flat;
        let old_width = if was_left { self.edge } else { 0 };
        let new_width = if is_left { self.width(into, &kept) } else { 0 };
        let mut rest = &mut values[..];
        for ((whole, kept), own) in whole.iter().zip(&kept).zip(self.sequences(column, &[])) {
            let positions = array.shape.get(1).copied().unwrap_or(own.len());
            for value in rest.split_off_mut(..positions).unwrap_or_default() {
                *value = usize::try_from(*value)
                    .ok()
                    .and_then(|place| place.checked_sub(old_width.saturating_sub(whole.len())))
                    .filter(|place| *place < kept.len() + usize::from(are_ends))
                    .map_or(IGNORED, |place| (place + new_width.saturating_sub(kept.len())) as i32);
            }
        }
    }

    fn clear_truncated_runs(&self, array: &mut Array, column: usize, runs: &TokenRuns) {
        let Values::Int32(values) = &mut array.values else { return };
        let (mut rest, limit) = (&mut values[..], self.schema.max_length);
        for stored in self.lists(if let TokenRuns::Spans { ends } = runs { *ends } else { column }, &[]) {
            let kept = stored.len().min(limit);
            let row = rest.split_off_mut(..array.shape.get(1).copied().unwrap_or(kept)).unwrap_or_default();
            if let TokenRuns::Tags { continues } = runs {
                let padding =
                    if self.schema.side == PadSide::Left { row.len().saturating_sub(kept) } else { 0 };
                let cut = cut_entity(stored, kept, continues);
                row[padding..].get_mut(cut).unwrap_or_default().fill(IGNORED);
            } else {
                let is_cut = |end: i32| usize::try_from(end).is_ok_and(|end| end > limit);
                row.iter_mut().zip(stored).filter(|(_, end)| is_cut(**end)).for_each(|(it, _)| *it = IGNORED);
            }
        }
    }

    fn scalars(&self, column: usize, filler: i32) -> Array {
        let values =
            match (Column::gather(self.schema.columns[column].kind, self.rows.cells(column)), self.is_filler)
            {
                (Column::Int32(values), false) => Values::Int32(values),
                (Column::Int64(values), false) => Values::Int64(values),
                (Column::Float32(values), false) => Values::Float32(values),
                (Column::Text(texts), false) => Values::Text(
                    texts.rows().map(|text| String::from_utf8_lossy(text).into_owned()).collect(),
                ),
                (Column::Int64(_), true) => Values::Int64(vec![filler.into()]),
                (Column::Float32(_), true) => Values::Float32(vec![0.0]),
                (Column::Text(_), true) => Values::Text(vec![String::new()]),
                (Column::Int32(_) | Column::Int32List(_), _) => Values::Int32(vec![filler]),
            };
        Array { shape: vec![self.rows.places.len().max(1)], values }
    }

    pub fn lists<'a>(&'a self, column: usize, filler: &'a [i32]) -> Vec<&'a [i32]> {
        if self.is_filler {
            vec![filler]
        } else {
            self.rows.cells(column).map(|(lists, row)| lists.list(row)).collect()
        }
    }

    pub fn sequences<'a>(&'a self, column: usize, filler: &'a [i32]) -> Vec<&'a [i32]> {
        let mut rows = self.lists(column, filler);
        rows.iter_mut().for_each(|row| *row = &row[..row.len().min(self.schema.max_length)]);
        rows
    }

    pub fn width(&self, column: usize, rows: &[&[i32]]) -> usize {
        let is_padded = self.schema.columns[column].bucketed && self.schema.stored_pad != Pad::None;
        longest(rows).max(if is_padded { self.edge.min(self.schema.max_length) } else { 0 })
    }

    /// How much of the padding goes before a row's ids, and how much after them.
    pub fn margins(&self, padding: usize) -> (usize, usize) {
        if self.schema.side == PadSide::Left { (padding, 0) } else { (0, padding) }
    }

    fn padded(&self, out: &mut Vec<i32>, pad: i32, padding: usize, write: impl FnOnce(&mut Vec<i32>)) {
        let (before, after) = self.margins(padding);
        out.extend(repeat_n(pad, before));
        write(out);
        out.extend(repeat_n(pad, after));
    }

    /// Makes an array with a list for each token. With `flat`, the tokens of all rows share the first axis.
    fn per_token(&self, name: &str, column: usize, lengths: usize, pad: i32) -> Result<Array> {
        let rows = self.sequences(lengths, &[0]);
        let size = |length: &i32| usize::try_from(*length).unwrap_or(0);
        let depth = rows.iter().copied().flatten().map(size).fold(1, usize::max);
        let width = self.width(lengths, &rows);
        let tokens = rows.iter().map(|row| row.len()).sum();
        let shape = if self.schema.flat { vec![tokens, depth] } else { vec![rows.len(), width, depth] };
        let mut values = allocate(name, &shape)?;
        for (lengths, mut rest) in rows.into_iter().zip(self.lists(column, &[])) {
            if lengths.iter().map(size).sum::<usize>() > rest.len() {
                return Err(Error::Data(format!(
                    "a row of {name} is shorter than {name}_lengths says; shardwright verify names the damaged shard"
                )));
            }
            let padding = if self.schema.flat { 0 } else { (width - lengths.len()) * depth };
            self.padded(&mut values, pad, padding, |out| {
                for length in lengths {
                    push_padded(out, rest.split_off(..size(length)).unwrap_or_default(), pad, depth);
                }
            });
        }
        Ok(Array { shape, values: Values::Int32(values) })
    }
}

/// The length of the longest row, and at least 1, since few models accept an empty axis.
fn longest(rows: &[&[i32]]) -> usize {
    rows.iter().map(|row| row.len()).fold(1, usize::max)
}

fn push_padded(out: &mut Vec<i32>, row: &[i32], pad: i32, width: usize) {
    out.extend_from_slice(row);
    out.extend(repeat_n(pad, width - row.len()));
}

/// An empty vector with room for an array of this shape, unless that is too large.
pub(super) fn allocate<T>(name: &str, shape: &[usize]) -> Result<Vec<T>> {
    match shape.iter().copied().fold(1, usize::saturating_mul) {
        elements @ ..=MAX_ELEMENTS => Ok(Vec::with_capacity(elements)),
        _ => Err(Error::usage(format!(
            "{name} would have the shape {shape:?}, which is over 2^30 elements; lower batch_size or max_length"
        ))),
    }
}
