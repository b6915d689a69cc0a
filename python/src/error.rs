//! The library's errors as the exceptions of `shardwright._errors`.

use std::io::ErrorKind;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use shardwright::{Error, binding};

mod raised {
    pyo3::import_exception!(shardwright._errors, Error);
    pyo3::import_exception!(shardwright._errors, UsageError);
    pyo3::import_exception!(shardwright._errors, DataError);
    pyo3::import_exception!(shardwright._errors, FileError);
    pyo3::import_exception!(shardwright._errors, MissingFileError);
}

/// Messages quote file names and data, and Python prints them as they are.
#[pyfunction]
pub fn printable(text: &str) -> String {
    binding::printable(text)
}

pub fn exception(error: Error) -> PyErr {
    let message = printable(&error.to_string());
    match error {
        Error::Usage(_) => raised::UsageError::new_err(message),
        Error::Input { .. } | Error::Data(_) | Error::Dataset { .. } => raised::DataError::new_err(message),
        Error::Io { error, .. } if error.kind() == ErrorKind::NotFound => {
            raised::MissingFileError::new_err(message)
        }
        Error::Io { .. } => raised::FileError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => raised::Error::new_err(message),
    }
}

/// JSON that the package passes on from its caller.
pub fn bad_json(error: serde_json::Error) -> PyErr {
    raised::UsageError::new_err(printable(&error.to_string()))
}
