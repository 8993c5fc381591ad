//! The body of a batch request.
#![no_main]

use checkgate_sync::fuzz::{batch, seeds};

libfuzzer_sys::fuzz_target!(init: checkgate_fuzz::sow(&seeds::batch()), |input: &[u8]| {
    batch(input);
});
