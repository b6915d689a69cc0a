//! What commands share: output, messages, the progress bar and signals.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::AtPath;
use crate::report::printable;
use crate::storage::fs::catch_stop_signals;
use crate::sync::lock;
use crate::{Dataset, Error, Progress, Result, RunOptions};

pub(super) const STDOUT: &str = "standard output";
/// How long a run has to clear up after a signal. Whatever it leaves, the next run clears.
const GRACE: Duration = Duration::from_secs(2);

static SIGNAL: AtomicU8 = AtomicU8::new(0);

pub(super) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).at(STDOUT)
}

pub(super) fn is_closed_pipe(error: &Error) -> bool {
    matches!(error, Error::Io { path, error } if path.as_os_str() == STDOUT && error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints a message such as `warning: ...` to standard error.
pub(super) fn tell(kind: &str, message: &str) {
    // There is nowhere left to report a failure to print.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(message));
}

/// Prints a warning, unless the run has told it already.
fn warn_once(warning: &str) {
    static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if lock(&TOLD).insert(warning.to_owned()) {
        tell("warning", warning);
    }
}

/// Warnings are told even to those who asked for quiet.
pub(super) fn tell_remarks(dataset: &Dataset, quiet: bool) {
    let manifest = dataset.manifest();
    manifest.warnings.iter().for_each(|warning| warn_once(warning));
    manifest.hints.iter().filter(|_| !quiet).for_each(|hint| tell("hint", hint));
}

/// The exit status, if a signal has asked the command to stop.
pub(super) fn signal_status() -> Option<u8> {
    Some(SIGNAL.load(Ordering::SeqCst)).filter(|signal| *signal != 0).map(|signal| 128 + signal)
}

fn cancel_on_signal(cancel: Arc<AtomicBool>) -> io::Result<()> {
    let wait_for_signal = catch_stop_signals()?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = wait_for_signal() {
            SIGNAL.store(signal as u8, Ordering::SeqCst);
            cancel.store(true, Ordering::SeqCst);
            std::thread::sleep(GRACE);
            std::process::exit(128 + signal);
        }
    })?;
    Ok(())
}

/// Runs a job that a signal cancels, with a progress bar and its warnings.
pub(super) fn attend<T>(
    mut options: RunOptions,
    quiet: bool,
    job: impl FnOnce(&RunOptions) -> Result<T>,
) -> Result<T> {
    cancel_on_signal(options.cancel.clone()).at("signal handler")?;
    options.on_warning = Some(Arc::new(warn_once));
    with_progress_bar(options, quiet, job)
}

/// Runs a job with a progress bar, if there is a terminal to draw it on.
pub fn with_progress_bar<T>(
    mut options: RunOptions,
    quiet: bool,
    job: impl FnOnce(&RunOptions) -> Result<T>,
) -> Result<T> {
    let bar = (!quiet && io::stderr().is_terminal()).then(ProgressBar::no_length);
    if let Some(bar) = bar.clone() {
        options.progress = Some(Arc::new(move |progress| draw(&bar, progress)));
    }
    let outcome = job(&options);
    bar.inspect(ProgressBar::finish_and_clear);
    outcome
}

fn draw(bar: &ProgressBar, progress: Progress<'_>) {
    let task = printable(progress.task);
    if bar.message() != task {
        let template = match progress.total {
            Some(_) => {
                "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left"
            }
            None => "{msg} {decimal_bytes}, {decimal_bytes_per_sec}",
        };
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        bar.set_length(progress.total.unwrap_or(0));
        bar.reset();
        bar.set_message(task);
    }
    bar.set_position(progress.done);
}
