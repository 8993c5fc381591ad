//! A commit as Redis and SQL store it.
#![no_main]

use checkgate_sync::fuzz::{commit, seeds};

libfuzzer_sys::fuzz_target!(init: checkgate_fuzz::sow(&seeds::commit()), |input: &[u8]| {
    commit(input);
});
