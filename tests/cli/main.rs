//! The real program, run in scratch folders. One binary with a module for each topic, so that it links once.

mod annotated;
mod common;
#[cfg(unix)]
mod faults;
mod loading;
mod reports;
