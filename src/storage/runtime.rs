//! The threads that carry requests, started on first use and anew in a forked child.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

use super::client::Clients;
use crate::sync::lock;

/// They mostly wait; their work is TLS and the checksums of uploads.
const THREADS: usize = 2;

/// What one process owns. A forked child inherits its parent's threads as dead, its locks perhaps as held and
/// its connections as shared, so it leaves all that untouched and adds a link of its own to the chain.
#[derive(Default)]
pub(super) struct Process {
    id: u32,
    runtime: Mutex<Option<Runtime>>,
    pub clients: Mutex<Clients>,
    child: OnceLock<Box<Process>>,
}

impl Process {
    pub fn current() -> &'static Self {
        static FIRST: OnceLock<Box<Process>> = OnceLock::new();
        let (id, mut link) = (std::process::id(), &FIRST);
        loop {
            let process = link.get_or_init(|| Box::new(Self { id, ..Self::default() }));
            if process.id == id && process.child.get().is_none() {
                return process;
            }
            link = &process.child;
        }
    }

    pub fn runtime(&self) -> io::Result<Handle> {
        let runtime = match &mut *lock(&self.runtime) {
            Some(runtime) => runtime.handle().clone(),
            none => {
                let mut builder = Builder::new_multi_thread();
                builder.worker_threads(THREADS).thread_name("storage").enable_all();
                none.insert(builder.build()?).handle().clone()
            }
        };
        Ok(runtime)
    }
}

/// The result of work that runs in the background. Waiting is safe inside a caller's own async runtime.
pub(super) struct Pending<T>(Receiver<io::Result<T>>);

impl<T: Send + 'static> Pending<T> {
    pub fn spawn(runtime: &Handle, work: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        let (sender, receiver) = sync_channel(1);
        runtime.spawn(async move { drop(sender.send(work.await)) });
        Self(receiver)
    }

    pub fn wait(self) -> io::Result<T> {
        self.0.recv().unwrap_or_else(|_| Err(lost()))
    }

    /// The result, if it comes within `patience`. It is given once.
    pub fn poll(&self, patience: Duration) -> Option<io::Result<T>> {
        match self.0.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => None,
            received => Some(received.unwrap_or_else(|_| Err(lost()))),
        }
    }
}

fn lost() -> io::Error {
    io::Error::other("a request to object storage ended without a result")
}
