//! A saver's value, on its way to readable JSON.
#![no_main]

use checkgate_sync::fuzz::{render, seeds};

libfuzzer_sys::fuzz_target!(init: checkgate_fuzz::sow(&seeds::render()), |input: &[u8]| {
    render(input);
});
