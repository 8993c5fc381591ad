//! A saver's value, on its way to readable JSON.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| checkgate_sync::fuzz::render(input));
