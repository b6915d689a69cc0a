//! The `shardwright` command.

use std::process::ExitCode;

// Blocks are allocated on one thread and freed on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    shardwright::run_command(std::env::args_os()).into()
}
