//! Building a recipe and running it.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use pyo3::prelude::*;
use shardwright::{RunOptions, binding};

use crate::dataset::Dataset;
use crate::error::{bad_json, exception};
use crate::frames::PythonFrame;
use crate::waiting::CallingThread;

#[pyclass(frozen, module = "shardwright._native")]
pub struct Recipe(pub shardwright::Recipe);

#[pymethods]
impl Recipe {
    /// `inputs` are pairs of a split and a path, and `keywords` is a JSON object.
    #[new]
    fn new(
        inputs: Vec<(String, String)>,
        file: Option<PathBuf>,
        preset: Option<&str>,
        keywords: &str,
    ) -> PyResult<Self> {
        let keywords = serde_json::from_str(keywords).map_err(bad_json)?;
        let start = binding::starting_recipe(file, preset, &inputs).map_err(exception)?;
        binding::with_keywords(start, &keywords).map(Self).map_err(exception)
    }

    /// As the constructor, with the recipe's own tables as a JSON object.
    #[staticmethod]
    fn of_tables(inputs: Vec<(String, String)>, tables: &str, keywords: &str) -> PyResult<Self> {
        let keywords = serde_json::from_str(keywords).map_err(bad_json)?;
        let start = binding::recipe_of_tables(&serde_json::from_str(tables).map_err(bad_json)?, &inputs);
        start.and_then(|start| binding::with_keywords(start, &keywords)).map(Self).map_err(exception)
    }

    fn to_toml(&self) -> PyResult<String> {
        self.0.to_toml().map_err(exception)
    }
}

#[pyfunction]
pub fn keywords() -> Vec<String> {
    binding::keywords()
}

/// The options of a run, read from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Run {
    overwrite: bool,
    #[pyo3(default)]
    append: bool,
    strict: bool,
    threads: Option<usize>,
    memory: Option<String>,
    rejects: Option<PathBuf>,
    work: Option<PathBuf>,
    task_size: Option<String>,
}

impl Run {
    pub fn options(self) -> PyResult<RunOptions> {
        let size = |text: Option<String>| text.as_deref().map(binding::size).transpose().map_err(exception);
        let mut options = RunOptions::default();
        options.overwrite = self.overwrite;
        options.append = self.append;
        options.strict = self.strict;
        options.threads = self.threads;
        options.memory = size(self.memory)?;
        options.rejects = self.rejects;
        options.work = self.work;
        options.task_size = size(self.task_size)?;
        Ok(options)
    }
}

/// Runs a job that Ctrl-C cancels, and returns its warnings.
pub fn attend(
    py: Python<'_>,
    mut options: RunOptions,
    frames: Vec<PythonFrame>,
    job: impl FnOnce(RunOptions) -> shardwright::Result<()> + Send + 'static,
) -> PyResult<Vec<String>> {
    let caller = CallingThread::default();
    for frame in frames {
        binding::add_frame(&mut options, frame.name.clone(), frame.into_frame(py, &caller)?);
    }
    let ((sender, warnings), cancel) = (mpsc::channel(), options.cancel.clone());
    options.on_warning = Some(Arc::new(move |warning| drop(sender.send(warning.to_owned()))));
    caller.wait_for(py, Some(&cancel), move || job(options))?;
    Ok(warnings.try_iter().collect())
}

#[pyfunction]
pub fn compile(
    py: Python<'_>,
    recipe: &Recipe,
    frames: Vec<PythonFrame>,
    out: PathBuf,
    run: Run,
    resume: bool,
    quiet: bool,
) -> PyResult<Vec<String>> {
    let mut options = run.options()?;
    options.resume = resume;
    let recipe = recipe.0.clone();
    let job = move |options: &RunOptions| shardwright::compile(&recipe, out, options).map(drop);
    attend(py, options, frames, move |options| binding::with_progress_bar(options, quiet, job))
}

/// `keywords` is a JSON object of the settings that change.
#[pyfunction]
pub fn convert(
    py: Python<'_>,
    dataset: &Dataset,
    keywords: &str,
    out: PathBuf,
    run: Run,
    quiet: bool,
) -> PyResult<Vec<String>> {
    let (dataset, keywords) = (dataset.0.clone(), serde_json::from_str(keywords).map_err(bad_json)?);
    let recipe = binding::with_keywords(dataset.recipe().clone(), &keywords).map_err(exception)?;
    let job = move |options: &RunOptions| shardwright::convert(&dataset, &recipe, out, options).map(drop);
    attend(py, run.options()?, Vec::new(), move |options| binding::with_progress_bar(options, quiet, job))
}
