//! Bounds the time that one namespace's policy takes over many calls, as fuel does for one.
//!
//! Policies run on the threads that serve every namespace, so a thousand calls that each burn all their fuel would
//! stall the others. A call is free up to about the cost of the write that it is asked about; the rest is a debt, which
//! drains at a fixed share of the clock. While the debt is over its limit, calls fail without running.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::failure::{Cause, Failure};

const FREE_PER_CALL: Duration = Duration::from_micros(50);
/// A debt takes this many times as long to drain as it took to run up.
const DRAIN_FACTOR: u32 = 20;
const DEBT_LIMIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Budget {
    drained_at: Mutex<Option<Instant>>,
}

impl Budget {
    /// `call` also gives a ceiling on its nanoseconds, so that it is not blamed for a pause of the whole thread.
    pub fn spend<T>(&self, call: impl FnOnce() -> (Result<T, Failure>, u64)) -> Result<T, Failure> {
        let start = Instant::now();
        if self.exhausted(start) {
            return Err(Cause::Throttled.because("it has used up its share of the gateway's time"));
        }
        let (answer, ceiling) = call();
        self.charge(start, start.elapsed().min(Duration::from_nanos(ceiling)));
        answer
    }

    fn exhausted(&self, now: Instant) -> bool {
        self.drained_at.lock().is_some_and(|drained_at| drained_at > now + DEBT_LIMIT * DRAIN_FACTOR)
    }

    fn charge(&self, now: Instant, took: Duration) {
        if let Some(debt) = took.checked_sub(FREE_PER_CALL) {
            let mut drained_at = self.drained_at.lock();
            *drained_at = Some(drained_at.map_or(now, |at| at.max(now)) + debt * DRAIN_FACTOR);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a minute that a policy runs for, if it is asked without pause and each call takes `took`.
    fn share(took: Duration) -> f64 {
        let (budget, start) = (Budget::default(), Instant::now());
        let calls = (60.0 / took.as_secs_f64()) as u32;
        let ran = (0..calls).map(|call| start + took * call).filter(|&now| {
            let runs = !budget.exhausted(now);
            if runs {
                budget.charge(now, took);
            }
            runs
        });
        ran.count() as f64 / f64::from(calls)
    }

    #[test]
    fn a_quick_policy_is_never_throttled() {
        assert_eq!(share(FREE_PER_CALL), 1.0);
    }

    #[test]
    fn a_slow_policy_gets_about_a_twentieth_of_the_time() {
        assert!((0.05..0.06).contains(&share(Duration::from_millis(2))));
    }
}
