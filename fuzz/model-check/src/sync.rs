//! What `src/sync.rs` gives the checked files, in a form that loom can watch.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::sync::atomic::AtomicBool;
pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};

/// A lock with the orderings of the standard one. Loom's own never switches threads just before it is
/// released, which is where an item could be lost.
#[derive(Default)]
pub struct Mutex<T> {
    is_held: AtomicBool,
    value: std::sync::Mutex<T>,
}

pub struct MutexGuard<'a, T> {
    is_held: &'a AtomicBool,
    value: std::sync::MutexGuard<'a, T>,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { is_held: false.into(), value: value.into() }
    }

    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, bool> {
        self.is_held.compare_exchange(false, true, Acquire, Relaxed)?;
        Ok(MutexGuard { is_held: &self.is_held, value: self.value.try_lock().unwrap() })
    }
}

/// Both structures promise that no thread waits for another.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().expect("a thread would wait")
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.is_held.store(false, Release);
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
