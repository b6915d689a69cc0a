//! Vectors handed to NumPy without a copy, through its array interface.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};

/// A type that NumPy stores as Rust does.
pub trait Element: Send + Sync + 'static {
    const TYPE: &str;
}

impl Element for i32 {
    const TYPE: &str = "=i4";
}

impl Element for i64 {
    const TYPE: &str = "=i8";
}

impl Element for f32 {
    const TYPE: &str = "=f4";
}

impl Element for bool {
    const TYPE: &str = "|b1";
}

/// Owns the memory of an array, whose `base` it is. Rust never touches the values again.
#[pyclass(frozen, module = "shardwright._native")]
struct Memory {
    _values: Box<dyn Send + Sync>,
    address: usize,
    shape: Vec<usize>,
    element: &'static str,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, read_only) = (PyDict::new(py), false);
        interface.set_item(intern!(py, "version"), 3)?;
        interface.set_item(intern!(py, "shape"), PyTuple::new(py, &self.shape)?)?;
        interface.set_item(intern!(py, "typestr"), self.element)?;
        interface.set_item(intern!(py, "data"), (self.address, read_only))?;
        Ok(interface)
    }
}

/// A writable, C-ordered `numpy.ndarray`.
pub fn array<T: Element>(
    py: Python<'_>,
    mut values: Vec<T>,
    shape: Vec<usize>,
) -> PyResult<Bound<'_, PyAny>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    assert_eq!(values.len(), shape.iter().product::<usize>(), "NumPy would read past the values");
    let address = values.as_mut_ptr().expose_provenance();
    let memory = Memory { _values: Box::new(values), address, shape, element: T::TYPE };
    AS_ARRAY.import(py, "numpy", "asarray")?.call1((memory,))
}
