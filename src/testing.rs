//! Shared by the unit tests.

use std::path::Path;
use std::{env, fs};

use proptest::test_runner::{Config, RngSeed};

use crate::fuzz_input::{CHOICE_BYTES, PART_END};

/// A larger input slows a fuzzer down more than it helps.
const MAX_CORPUS_INPUT_BYTES: usize = 8 << 10;

/// Property tests run the same cases every time, unless `SHARDWRIGHT_TEST_SEED` names another seed.
pub(crate) fn seed() -> u64 {
    env::var("SHARDWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().expect("a seed is a number"))
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(seed()), failure_persistence: None, ..Config::default() }
}

pub(crate) fn fuzz_input(choices: &[u8], parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut input = choices.to_vec();
    input.resize(CHOICE_BYTES, 0);
    input.extend(parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(&PART_END));
    input
}

/// Saves a test's input for a fuzz target to start from, if `SHARDWRIGHT_FUZZ_CORPUS` names a folder.
pub(crate) fn add_to_corpus(target: &str, choices: &[u8], parts: &[impl AsRef<[u8]>]) {
    let Some(corpus) = env::var_os("SHARDWRIGHT_FUZZ_CORPUS") else { return };
    let input = fuzz_input(choices, parts);
    if input.len() <= MAX_CORPUS_INPUT_BYTES {
        let folder = Path::new(&corpus).join(target);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(&blake3::hash(&input).to_hex()[..16]), input).unwrap();
    }
}
