#![no_main]

mod json_mutator;

libfuzzer_sys::fuzz_target!(
    // We catch the panics of the `tokenizers` crate, but libFuzzer's hook would abort first. Others still abort.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| shardwright::fuzzing::check("subword", input)
);
