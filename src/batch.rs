//! Rows as flat columns: what the stages hand to writers, and readers hand back.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum ColumnType {
    #[serde(rename = "int32")]
    Int32,
    #[serde(rename = "int64")]
    Int64,
    #[serde(rename = "float32")]
    Float32,
    #[serde(rename = "string")]
    Text,
    #[serde(rename = "list<int32>")]
    Int32List,
}

/// A column of every shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ColumnSpec {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
}

impl ColumnSpec {
    pub fn new(name: impl Into<String>, kind: ColumnType) -> Self {
        Self { name: name.into(), kind }
    }
}

/// Rows of varying length, laid end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ragged<T> {
    pub values: Vec<T>,
    /// Where each row stops in `values`.
    pub ends: Vec<usize>,
}

impl<T: Copy> Ragged<T> {
    /// Takes no more memory than the rows need.
    pub fn from_rows<'a>(rows: impl Iterator<Item = &'a [T]> + Clone) -> Self
    where
        T: 'a,
    {
        let values = Vec::with_capacity(rows.clone().map(<[T]>::len).sum());
        let mut ragged = Self { values, ends: Vec::with_capacity(rows.size_hint().0) };
        rows.for_each(|row| ragged.push(row));
        ragged
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The part of `values` that `rows` cover.
    pub fn span(&self, rows: Range<usize>) -> Range<usize> {
        let start_of = |row: usize| if row == 0 { 0 } else { self.ends[row - 1] };
        start_of(rows.start)..start_of(rows.end)
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.span(row..row + 1)]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[T]> {
        (0..self.len()).map(|row| self.row(row))
    }

    pub fn push(&mut self, row: &[T]) {
        self.values.extend_from_slice(row);
        self.end_row();
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.ends.clear();
    }

    /// Makes a row of the values added since the last one.
    pub fn end_row(&mut self) {
        self.ends.push(self.values.len());
    }
}

/// The values of one column. Columns never hold nulls.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Column {
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float32(Vec<f32>),
    /// Each row is UTF-8.
    Text(Ragged<u8>),
    Int32List(Ragged<i32>),
}

impl Column {
    pub fn empty(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Int32 => Self::Int32(Vec::new()),
            ColumnType::Int64 => Self::Int64(Vec::new()),
            ColumnType::Float32 => Self::Float32(Vec::new()),
            ColumnType::Text => Self::Text(Ragged::default()),
            ColumnType::Int32List => Self::Int32List(Ragged::default()),
        }
    }

    /// Copies cells, each given as a column of this kind and a row of it, into a new column.
    pub fn gather<'a>(kind: ColumnType, cells: impl Iterator<Item = (&'a Self, usize)> + Clone) -> Self {
        macro_rules! numbers {
            ($kind:ident) => {{
                let number = |(column, row): (&Self, usize)| match column {
                    Self::$kind(values) => values[row],
                    _ => Default::default(),
                };
                Self::$kind(cells.map(number).collect())
            }};
        }
        match kind {
            ColumnType::Int32 => numbers!(Int32),
            ColumnType::Int64 => numbers!(Int64),
            ColumnType::Float32 => numbers!(Float32),
            ColumnType::Text => Self::Text(Ragged::from_rows(cells.map(|(column, row)| match column {
                Self::Text(texts) => texts.row(row),
                _ => &[],
            }))),
            ColumnType::Int32List => {
                Self::Int32List(Ragged::from_rows(cells.map(|(column, row)| column.list(row))))
            }
        }
    }

    /// A row of a list column. Empty for any other kind.
    pub fn list(&self, row: usize) -> &[i32] {
        match self {
            Self::Int32List(lists) => lists.row(row),
            _ => &[],
        }
    }

    pub fn kind(&self) -> ColumnType {
        match self {
            Self::Int32(_) => ColumnType::Int32,
            Self::Int64(_) => ColumnType::Int64,
            Self::Float32(_) => ColumnType::Float32,
            Self::Text(_) => ColumnType::Text,
            Self::Int32List(_) => ColumnType::Int32List,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Int32(values) => values.len(),
            Self::Int64(values) => values.len(),
            Self::Float32(values) => values.len(),
            Self::Text(rows) => rows.len(),
            Self::Int32List(rows) => rows.len(),
        }
    }

    /// About the bytes that it occupies.
    pub fn memory(&self) -> usize {
        let values = match self {
            Self::Text(rows) => rows.values.capacity(),
            Self::Int32List(rows) => rows.values.capacity() * size_of::<i32>(),
            _ => 0,
        };
        values + self.len() * size_of::<u64>()
    }
}

/// Columns of equal length, in the order of the schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Batch {
    pub columns: Vec<Column>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }
}

/// Some consecutive rows of a batch.
#[derive(Clone, Debug)]
pub(crate) struct BatchSlice {
    pub batch: Arc<Batch>,
    pub rows: Range<usize>,
}

impl BatchSlice {
    pub fn whole(batch: Batch) -> Self {
        Self { rows: 0..batch.rows(), batch: Arc::new(batch) }
    }
}
