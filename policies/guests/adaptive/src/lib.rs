//! Syncs small batches at once while SQL keeps up, and wider, rarer ones as the backlog grows.

use std::num::NonZeroU64;

use checkgate_policy::{Decision, Request, policy};
use serde::Deserialize;

policy!(decide);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    min_batch_size: u64,
    max_batch_size: u64,
    min_flush_ms: u64,
    max_flush_ms: u64,
    /// The backlog at which both reach their maximum.
    full_backlog: NonZeroU64,
    ttl_seconds: Option<u64>,
    retention_seconds: Option<NonZeroU64>,
    keep_last: Option<NonZeroU64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            min_batch_size: 50,
            max_batch_size: 5_000,
            min_flush_ms: 10,
            max_flush_ms: 1_000,
            full_backlog: NonZeroU64::new(10_000).unwrap(),
            ttl_seconds: None,
            retention_seconds: None,
            keep_last: None,
        }
    }
}

fn decide(Request { interrupt, load, settings, .. }: Request<Settings>) -> Decision {
    let full = settings.full_backlog;
    let widen = |min: u64, max: u64| min + max.saturating_sub(min).saturating_mul(load.backlog.min(full.get())) / full;
    let base = if interrupt && load.durable_up { Decision::write_through() } else { Decision::write_behind() };
    Decision {
        batch_size: Some(widen(settings.min_batch_size, settings.max_batch_size)),
        flush_ms: Some(widen(settings.min_flush_ms, settings.max_flush_ms)),
        ttl_seconds: settings.ttl_seconds,
        retention_seconds: settings.retention_seconds,
        keep_last: settings.keep_last,
        ..base
    }
}

#[cfg(test)]
mod tests {
    use checkgate_policy::Load;

    use super::*;

    #[test]
    fn batches_widen_with_the_backlog_up_to_the_maximum() {
        let at = |backlog| {
            let decision = decide(Request { load: Load { backlog, ..Default::default() }, ..Default::default() });
            (decision.batch_size.unwrap(), decision.flush_ms.unwrap())
        };
        assert_eq!([0, 5_000, 10_000, u64::MAX].map(at), [(50, 10), (2_525, 505), (5_000, 1_000), (5_000, 1_000)]);
    }
}
