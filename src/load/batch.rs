//! What a loader yields.

/// The elements of an [`Array`], in row-major order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// Ids, lengths, labels, masks and offsets.
    Int32(Vec<i32>),
    /// `row`.
    Int64(Vec<i64>),
    /// Real and multi-hot labels.
    Float32(Vec<f32>),
    /// `valid`.
    Bool(Vec<bool>),
    /// Columns kept as text.
    Text(Vec<String>),
}

/// One column of a [`Batch`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Array {
    /// Its extent along each axis. The first is the rows, except for flat sequences.
    pub shape: Vec<usize>,
    /// As many elements as the product of `shape`.
    pub values: Values,
}

/// One rank's rows of one step, all from one bucket, as named arrays.
///
/// | Stored column | Shape |
/// |---|---|
/// | a number or text | `[rows]` |
/// | a sequence | `[rows, width]`: the bucket's length if the shards are padded, or else the longest row's |
/// | a list for each token | `[rows, width, longest list]`, padded on the right |
/// | `multi` labels and spans | `[rows, most in a row]`, padded with -100 |
/// | `seq_lengths`, `seq_sources`, `seq_rows` | `[rows, most in a row]`; lengths are padded with 0, the others with -100 |
///
/// `head`, `span_start` and `span_end` are positions in the row as the batch holds it, whichever side it is
/// padded on. A position that `max_length` cuts off is -100.
///
/// The last array is `valid`. It is false only for a filler, the one row that a rank gets when a short step
/// has none for it. A filler's `row` and `source` are -1, its class labels are -100, and each of its
/// sequences is one padding id long, so that a mean or softmax over it stays finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub(super) rows: usize,
    pub(super) arrays: Vec<(String, Array)>,
}

impl Batch {
    /// How many rows it has, a filler included.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The array of this name.
    pub fn get(&self, name: &str) -> Option<&Array> {
        self.arrays.iter().find(|(own, _)| own == name).map(|(_, array)| array)
    }
}

impl IntoIterator for Batch {
    type Item = (String, Array);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.arrays.into_iter()
    }
}
