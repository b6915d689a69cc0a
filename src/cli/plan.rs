//! `shardwright plan`.

use std::path::PathBuf;

use super::compile::JobArgs;
use super::run::{print_json, runs};
use super::terminal::{attend, print, tell};
use crate::recipe::Size;
use crate::{Result, RunOptions, TaskStage, Tasks};

const RUNS_NAMED: usize = 5;

/// Plan a compile as tasks that any scheduler can run
#[derive(clap::Args)]
#[command(after_help = "Example:
  shardwright plan corpus/ --hash 10000000 --out dataset --work work
  shardwright run work --all
  shardwright link work --clean")]
pub(super) struct Args {
    /// The dataset's folder, which `link` writes
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A folder or s3:// URL that all workers share. Finished tasks in it are kept if they still hold
    #[arg(long, value_name = "WORK")]
    work: PathBuf,
    /// The input that one task reads [default: 32MiB to 1GiB, by the size of the input]
    #[arg(long, value_name = "SIZE")]
    task_size: Option<Size>,
    /// Let `link` replace the dataset in DIR
    #[arg(long)]
    overwrite: bool,
    /// Fail, and publish nothing, if there is any warning
    #[arg(long)]
    strict: bool,
    /// Print the stages as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: JobArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let recipe = self.job.into_recipe()?;
        let task_size = self.task_size.map(|size| size.0);
        let options = RunOptions {
            overwrite: self.overwrite,
            strict: self.strict,
            work: Some(self.work),
            task_size,
            ..RunOptions::default()
        };
        let tasks = attend(options, false, |options| Tasks::plan(&recipe, &self.out, options))?;
        tasks.notices.iter().for_each(|notice| tell("note", notice));
        let stages = tasks.stages()?;
        if self.json { print_json(&stages) } else { print_table(&stages) }
    }
}

/// A table for people. Tasks appear by their names, so that none can be taken for a count.
fn print_table(stages: &[TaskStage]) -> Result<()> {
    let line = |TaskStage { name, tasks, missing }: &TaskStage| {
        let named = |(first, last)| match first == last {
            true => format!("{name}-{first}"),
            false => format!("{name}-{first} to {name}-{last}"),
        };
        let mut to_run: Vec<String> = runs(missing).take(RUNS_NAMED + 1).map(named).collect();
        if let Some(one_too_many) = to_run.get_mut(RUNS_NAMED) {
            *one_too_many = "and more".into();
        }
        let to_run = if to_run.is_empty() { "nothing".into() } else { to_run.join(", ") };
        format!("{name:<8} {:>16}  {to_run}\n", format!("{} of {tasks}", tasks - missing.len()))
    };
    print(&format!(
        "{:<8} {:>16}  still to run\n{}",
        "stage",
        "tasks done",
        stages.iter().map(line).collect::<String>()
    ))
}
