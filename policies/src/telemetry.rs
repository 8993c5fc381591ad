//! Counts decisions and failures by policy, and logs failures without flooding the log.

use std::{
    collections::BTreeSet,
    sync::OnceLock,
    time::{Duration, Instant},
};

use checkgate_sync::api::policy::{Consistency, Decision, Op, Question};
use metrics::{Counter, counter};
use parking_lot::Mutex;

use crate::failure::Failure;

/// Policies after this many in one process share the label `other`.
const LABELS: usize = 100;
const LOG_INTERVAL: Duration = Duration::from_secs(10);
const DECISIONS: [&str; 4] = ["sweep", "reject", "write-behind", "write-through"];

pub(crate) struct Telemetry {
    /// `default`, or the start of a digest. Never a namespace, which would show one tenant another's name.
    policy: String,
    /// Made at first use, by when the recorder is installed.
    decisions: [OnceLock<Counter>; DECISIONS.len()],
    logged_at: Mutex<Option<Instant>>,
}

impl Telemetry {
    pub fn new(digest: Option<&str>) -> Self {
        let policy = digest.map_or("default", |digest| digest.get(..12).unwrap_or(digest)).into();
        Self { policy, decisions: Default::default(), logged_at: Mutex::default() }
    }

    pub fn decided(&self, op: Op, decision: &Decision) {
        let index = match decision.consistency {
            _ if op == Op::Sweep => 0,
            _ if decision.reject.is_some() => 1,
            Consistency::WriteBehind => 2,
            Consistency::WriteThrough => 3,
        };
        let register =
            || counter!("checkgate_policy_decisions_total", "policy" => self.label(), "decision" => DECISIONS[index]);
        self.decisions[index].get_or_init(register).increment(1);
    }

    pub fn failed(&self, question: &Question<'_>, failure: &Failure) {
        let cause = failure.cause.label();
        counter!("checkgate_policy_failures_total", "policy" => self.label(), "cause" => cause).increment(1);

        let mut logged_at = self.logged_at.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            *logged_at = Some(Instant::now());
            drop(logged_at);
            tracing::warn!(
                namespace = %question.namespace,
                thread = ?question.thread_id,
                policy = %self.policy,
                cause,
                detail = ?failure.detail,
                "a policy failed, so the write goes write-through and nothing is deleted"
            );
        }
    }

    fn label(&self) -> String {
        static IN_USE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let mut in_use = IN_USE.lock();
        if in_use.len() < LABELS || self.policy == "default" {
            in_use.insert(self.policy.clone());
        }
        in_use.get(&self.policy).map_or("other", String::as_str).into()
    }
}
