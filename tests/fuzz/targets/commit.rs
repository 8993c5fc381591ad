//! A commit as Redis and SQL store it.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| checkgate_sync::fuzz::commit(input));
