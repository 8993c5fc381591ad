//! A Checkgate policy: threads that handle payments wait for SQL, and the rest do not.

use checkgate_policy::{Decision, Request, policy};
use serde::Deserialize;

policy!(decide);

/// The namespace's settings. The gateway refuses any that do not fit this type.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    durable_prefix: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { durable_prefix: "payment-".into() }
    }
}

fn decide(request: Request<Settings>) -> Decision {
    if request.thread_id.starts_with(&request.settings.durable_prefix) {
        Decision::write_through()
    } else {
        Decision::write_behind()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_payments_wait_for_sql() {
        let thread = |id: &'static str| Request { thread_id: id.into(), ..Default::default() };
        assert_eq!(decide(thread("payment-17")), Decision::write_through());
        assert_eq!(decide(thread("chat-17")), Decision::write_behind());
    }
}
