//! Every write waits for SQL, and fails while SQL is down.

use std::num::NonZeroU64;

use checkgate_policy::{Decision, Situation, policy};
use serde::Deserialize;

policy!(tabulated decide);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    ttl_seconds: Option<u64>,
    retention_seconds: Option<NonZeroU64>,
    keep_last: Option<NonZeroU64>,
}

fn decide(situation: Situation<Settings>) -> Decision {
    let Settings { ttl_seconds, retention_seconds, keep_last } = situation.settings;
    Decision { ttl_seconds, retention_seconds, keep_last, ..Decision::write_through() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_does_not_weaken_it() {
        assert_eq!(decide(Situation { durable_up: false, ..Default::default() }), Decision::write_through());
    }
}
