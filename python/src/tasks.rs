//! The steps of a compile that runs as tasks. Each opens the work folder anew, on whichever worker it runs.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use shardwright::{Recipe, Tasks};

use crate::compile::{Run, attend};
use crate::waiting::interruptible;

/// A stage's name, its number of tasks, and those that are missing.
type Stage = (&'static str, usize, Vec<usize>);

/// `recipe` is TOML. Returns the work folder, as a string since it may be a URL, and the stages.
#[pyfunction]
pub fn plan_tasks(
    py: Python<'_>,
    recipe: String,
    out: PathBuf,
    run: Run,
) -> PyResult<(OsString, Vec<Stage>)> {
    let options = run.options()?;
    interruptible(py, Some(&options.cancel.clone()), move || {
        let tasks = Tasks::plan(&Recipe::from_toml(&recipe)?, out, &options)?;
        let stages = tasks.stages()?.into_iter().map(|stage| (stage.name, stage.tasks, stage.missing));
        Ok((tasks.work().into(), stages.collect()))
    })
}

#[pyfunction]
pub fn run_task(
    py: Python<'_>,
    work: PathBuf,
    stage: String,
    index: usize,
    run: Run,
) -> PyResult<Vec<String>> {
    attend(py, run.options()?, Vec::new(), move |options| {
        Tasks::open(work)?.run(&stage, index, &options).map(drop)
    })
}

#[pyfunction]
pub fn link_tasks(py: Python<'_>, work: PathBuf, run: Run) -> PyResult<Vec<String>> {
    attend(py, run.options()?, Vec::new(), move |options| Tasks::open(work)?.link(&options).map(drop))
}

#[pyfunction]
pub fn remove_tasks(py: Python<'_>, work: PathBuf) -> PyResult<()> {
    interruptible(py, None, move || Tasks::open(work)?.remove())
}
