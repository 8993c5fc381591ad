//! The body of a batch request.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| checkgate_sync::fuzz::batch(input));
