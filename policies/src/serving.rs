//! What answers for one namespace, from one revision of its document.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use checkgate_sync::{
    Guard, Result,
    api::policy::{Decision, Op, Question},
};

use crate::{budget::Budget, evaluator::Evaluator, failure::Cause, telemetry::Telemetry};

pub(crate) struct Serving {
    pub revision: u64,
    pub guard: Option<Arc<Guard>>,
    /// An error if what is stored does not load. Every call then fails, which is safer than another policy's answer.
    evaluator: Result<Evaluator>,
    budget: Budget,
    telemetry: Telemetry,
    superseded: AtomicBool,
}

impl Serving {
    pub fn new(revision: u64, digest: Option<&str>, evaluator: Result<Evaluator>, guard: Option<Arc<Guard>>) -> Self {
        let (budget, telemetry) = (Budget::default(), Telemetry::new(digest));
        Self { revision, guard, evaluator, budget, telemetry, superseded: AtomicBool::new(false) }
    }

    pub fn decide(&self, question: &Question<'_>) -> Option<Decision> {
        if question.op == Op::Sweep && self.superseded.load(Relaxed) {
            return Some(Decision::default());
        }
        let answer = match &self.evaluator {
            Ok(evaluator) => evaluator.decide_within(question, &self.budget),
            Err(error) => Err(Cause::Unloadable.because(&error.detail)),
        };
        answer
            .inspect(|decision| self.telemetry.decided(question.op, decision))
            .inspect_err(|failure| self.telemetry.failed(question, failure))
            .ok()
    }

    pub fn may_sweep(&self) -> bool {
        self.evaluator.as_ref().is_ok_and(Evaluator::may_sweep)
    }

    /// Goes on answering for writes while its successor compiles, but deletes nothing more.
    pub fn supersede(&self) {
        self.superseded.store(true, Relaxed);
    }
}
