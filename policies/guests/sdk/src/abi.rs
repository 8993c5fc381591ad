//! The calling convention. The gateway resets memory after each call, so nothing here is ever freed.

use serde::{Deserialize, Serialize};

use crate::Decision;

/// Input that does not parse, such as a mistyped setting, is reported as the policy's failure.
pub fn answer<'a, Input: Deserialize<'a>>(input: &'a [u8], decide: impl FnOnce(Input) -> Decision) -> Vec<u8> {
    #[derive(Serialize)]
    struct Failure<'a> {
        error: &'a str,
    }

    let text = str::from_utf8(input).expect("the gateway sends UTF-8");
    let answer = match serde_json::from_str(text) {
        Ok(input) => serde_json::to_vec(&decide(input)),
        Err(error) => {
            // The position is in the gateway's request, which the author of the settings never sees.
            let error = error.to_string();
            let (cause, _position) = error.rsplit_once(" at line ").unwrap_or((&error, ""));
            serde_json::to_vec(&Failure { error: cause })
        }
    };
    answer.expect("both answers are plain structs")
}

pub fn pack(answer: Vec<u8>) -> u64 {
    let answer = answer.leak();
    (answer.as_ptr() as u64) << 32 | answer.len() as u64
}

#[cfg(target_arch = "wasm32")]
mod heap {
    use std::{
        alloc::{GlobalAlloc, Layout},
        arch::wasm32::{memory_grow, memory_size},
        ptr,
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
    };

    const PAGE: usize = 64 * 1024;

    unsafe extern "C" {
        static __heap_base: u8;
    }

    /// Uses up the first page before it grows the memory, because the gateway cannot reuse an instance that grew.
    struct Bump {
        used: AtomicUsize,
    }

    #[global_allocator]
    static HEAP: Bump = Bump { used: AtomicUsize::new(0) };

    // SAFETY: there is one thread, and each block lies within the memory and after all earlier ones.
    unsafe impl GlobalAlloc for Bump {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let base = &raw const __heap_base as usize;
            let start = (base + self.used.load(Relaxed)).next_multiple_of(layout.align());
            let end = start.saturating_add(layout.size());
            let missing = end.div_ceil(PAGE).saturating_sub(memory_size(0));
            if missing > 0 && memory_grow(0, missing) == usize::MAX {
                return ptr::null_mut();
            }
            self.used.store(end - base, Relaxed);
            start as *mut u8
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[unsafe(no_mangle)]
    extern "C" fn alloc(length: usize) -> *mut u8 {
        Box::leak(Box::<[u8]>::new_uninit_slice(length)).as_mut_ptr().cast()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Request, Situation};

    #[test]
    fn unknown_input_is_ignored_and_escapes_are_read() {
        let input = br#"{"namespace":"n","thread_id":"a\"b","checkpoint_ns":"","op":"writes","bytes":1,"source":null,
            "step":-1,"interrupt":false,"load":{"backlog":0,"lag_ms":0,"durable_up":true},"settings":null,"new":[1]}"#;
        let answer = answer(input, |request: Request<()>| Decision::reject(request.thread_id));
        assert_eq!(answer, br#"{"reject":"a\"b"}"#);
    }

    #[test]
    fn a_mistyped_setting_is_an_error_that_names_it() {
        let input = br#"{"op":"sweep","interrupt":false,"durable_up":true,"settings":{"ttl":1}}"#;
        let answer = answer(input, |situation: Situation<Decision>| situation.settings);
        assert!(answer.starts_with(br#"{"error":"unknown field `ttl`"#));
    }
}
