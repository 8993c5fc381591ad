//! For scratch threads: synced lazily, limited in size, and deleted an hour after their last change.

use std::num::NonZeroU64;

use checkgate_policy::{Decision, Op, Request, policy};
use serde::Deserialize;

policy!(decide);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The largest write that is accepted.
    max_bytes: u64,
    flush_ms: u64,
    ttl_seconds: u64,
    retention_seconds: Option<NonZeroU64>,
    keep_last: Option<NonZeroU64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_bytes: 1024 * 1024,
            flush_ms: 1_000,
            ttl_seconds: 10 * 60,
            retention_seconds: NonZeroU64::new(60 * 60),
            keep_last: None,
        }
    }
}

fn decide(Request { op, bytes, settings, .. }: Request<Settings>) -> Decision {
    let Settings { max_bytes, flush_ms, ttl_seconds, retention_seconds, keep_last } = settings;
    match op {
        Op::Sweep => Decision { retention_seconds, keep_last, ..Decision::default() },
        _ if bytes > max_bytes => Decision::reject(format!("the write is {bytes} bytes; the limit is {max_bytes}")),
        _ => Decision { flush_ms: Some(flush_ms), ttl_seconds: Some(ttl_seconds), ..Decision::write_behind() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_past_the_limit_is_refused() {
        let refused = |bytes| decide(Request { bytes, ..Default::default() }).reject.is_some();
        assert!(!refused(1024 * 1024));
        assert!(refused(1024 * 1024 + 1));
    }

    #[test]
    fn a_large_thread_is_still_swept() {
        let decision = decide(Request { op: Op::Sweep, bytes: u64::MAX, ..Default::default() });
        assert_eq!(decision.retention_seconds, NonZeroU64::new(3_600));
    }
}
