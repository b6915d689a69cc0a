#![no_main]

mod json_mutator;

libfuzzer_sys::fuzz_target!(|input: &[u8]| shardwright::fuzzing::check("rules", input));
