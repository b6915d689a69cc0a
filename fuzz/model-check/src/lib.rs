//! Runs the real n-gram table and ordered channel under loom, which tries each order of their threads' steps
//! and each stale value that a load may see.

#![cfg(test)]

// `ordered.rs` imports its queue by this name.
extern crate self as crossbeam_channel;

#[expect(dead_code, reason = "some methods involve no second thread")]
#[path = "../../../src/ids/grams.rs"]
mod grams;
#[path = "../../../src/ordered.rs"]
mod ordered;
#[expect(dead_code)]
#[path = "../../../src/ids/pages.rs"]
mod pages;
#[expect(dead_code)]
#[path = "../../../src/ids/parts.rs"]
mod parts;

mod grams_tests;
mod ordered_tests;
mod queue;
mod sync;

use queue::{Receiver, Sender, unbounded};

mod hot_loop {
    pub const AHEAD: usize = 2;
}

type Result<T> = std::result::Result<T, &'static str>;

/// Runs `test` once for each execution in which running threads are interrupted at most three times.
/// `LOOM_MAX_PREEMPTIONS` sets another bound.
fn explore(test: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.max_branches = 100_000;
    model.check(move || spawn(test).join().unwrap());
}

/// Loom's default stack is too small for a page of entries.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}
