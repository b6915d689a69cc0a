//! Long work that leaves Python free to run other threads and to handle Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;
use shardwright::{Error, Result};

use crate::error::exception;

/// How often Python's signal handlers get to run.
pub const PULSE: Duration = Duration::from_millis(50);
/// How long cancelled work has to clear up. Work that is stuck in a read ends when the read does.
const GRACE: Duration = Duration::from_secs(2);
/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on a thread of its own. If a signal handler raises, `cancel` is set and the exception passed on.
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    cancel: Option<&AtomicBool>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(PULSE) {
                Ok(outcome) => return outcome.map_err(exception),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(exception(Error::Internal("a thread panicked".into())));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            // An interpreter that is shutting down has no signals to handle.
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                if let Some(cancel) = cancel {
                    cancel.store(true, Ordering::SeqCst);
                    drop(receiver.recv_timeout(GRACE));
                }
                return Err(raised);
            }
        }
    })
}
