//! `shardwright._native`: the Rust library as the Python package calls it. Users see only the package.

mod array;
mod compile;
mod dataset;
mod encoder;
mod error;
mod frames;
mod loader;
mod mixture;
mod tasks;
mod waiting;

use pyo3::prelude::*;

// As in the command: the system allocator is slow to free on another thread. Python's own memory is not affected.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::compile::{Recipe, compile, convert, keywords};
    #[pymodule_export]
    use super::dataset::Dataset;
    #[pymodule_export]
    use super::encoder::Encoder;
    #[pymodule_export]
    use super::error::printable;
    #[pymodule_export]
    use super::loader::Loader;
    #[pymodule_export]
    use super::mixture::Mixture;
    #[pymodule_export]
    use super::tasks::{link_tasks, plan_tasks, remove_tasks, run_task};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| {
            let status = shardwright::run_command(args);
            // Nothing flushes a library's output at exit, and there is nowhere to report a failure.
            let _ = std::io::stdout().flush();
            status
        })
    }
}
