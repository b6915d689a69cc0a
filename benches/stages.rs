//! Times each step of a compile on one thread: `CORPUS=file.csv cargo bench --features stages`.

use criterion::{Criterion, Throughput};
use shardwright::{Recipe, Result, each_step};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = std::env::var("CORPUS").unwrap_or_else(|_| "examples/reviews_train.csv".into());
    let scratch = tempfile::tempdir()?;
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for (name, flags) in [("hashing", &["--hash", "10000000"][..]), ("vocabulary", &[])] {
        let recipe = Recipe::default().with_input("train", &corpus).with_flags(flags)?;
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::BytesDecimal(std::fs::metadata(&corpus)?.len()));
        each_step(&recipe, scratch.path(), &mut |step, run| {
            group.bench_function(step, |bencher| bencher.iter(|| run().expect("the step failed")));
        })?;
    }
    criterion.final_summary();
    Ok(())
}
