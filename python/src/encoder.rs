//! New text to ids, from any number of Python threads.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use shardwright::{Error, Result, binding};

use crate::array::array;
use crate::dataset::Dataset;
use crate::error::exception;
use crate::waiting::{PULSE, interruptible};

/// A text or a record, and whether it is a record, written as JSON.
type Item = (String, bool);

#[pyclass(frozen, module = "shardwright._native")]
pub struct Encoder {
    dataset: shardwright::Dataset,
    /// Each call borrows one, so threads never wait for each other. The lock is only taken while attached
    /// to the interpreter, so a fork never finds it held.
    idle: Mutex<Vec<shardwright::Encoder>>,
}

#[pymethods]
impl Encoder {
    #[new]
    fn new(dataset: &Dataset) -> Self {
        Self { dataset: dataset.0.clone(), idle: Mutex::default() }
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        items: Vec<Item>,
        column: Option<&str>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let idle = self.idle().pop();
        let dataset = self.dataset.clone();
        let mut encoder = idle.map_or_else(|| interruptible(py, None, move || dataset.encoder()), Ok)?;
        let mut rows = Vec::with_capacity(items.len());
        while rows.len() < items.len() {
            let left = &items[rows.len()..];
            let some = py.detach(|| encode_for_a_pulse(&mut encoder, left, column));
            for ids in some.map_err(exception)? {
                let shape = vec![ids.len()];
                rows.push(array(py, ids, shape)?);
            }
            py.check_signals()?;
        }
        self.idle().push(encoder);
        Ok(rows)
    }
}

impl Encoder {
    fn idle(&self) -> MutexGuard<'_, Vec<shardwright::Encoder>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The ids of the first item, and of as many more as there is time for.
fn encode_for_a_pulse(
    encoder: &mut shardwright::Encoder,
    items: &[Item],
    column: Option<&str>,
) -> Result<Vec<Vec<i32>>> {
    let (start, mut rows) = (Instant::now(), Vec::new());
    for (text, is_json) in items {
        let mut columns =
            if *is_json { binding::encode_json(encoder, text)? } else { encoder.encode_record(&[text])? };
        let Some(wanted) = columns.iter().position(|(name, _)| column.is_none_or(|column| column == name))
        else {
            let names: Vec<&String> = columns.iter().map(|(name, _)| name).collect();
            return Err(Error::Usage(format!("text gives the columns {names:?}; choose one of those")));
        };
        rows.push(columns.swap_remove(wanted).1);
        if start.elapsed() > PULSE {
            break;
        }
    }
    Ok(rows)
}
