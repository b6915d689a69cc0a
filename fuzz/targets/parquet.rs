#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| shardwright::fuzzing::check("parquet", input));
