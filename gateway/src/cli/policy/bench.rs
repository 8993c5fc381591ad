//! `checkgate policy bench`

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use checkgate_policies::{Evaluator, Failure};
use checkgate_sync::api::policy::Question;
use serde_json::{Value, json};

const LENGTH: Duration = Duration::from_millis(300);
/// Enough that reading the clock does not count.
const CALLS_A_ROUND: u32 = 100;

/// The time of one decision in the median round, so that a pause of the process does not count either.
pub fn timing(evaluator: &Evaluator, question: &Question<'_>) -> Result<Value, Failure> {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.is_empty() || start.elapsed() < LENGTH {
        let round = Instant::now();
        for _ in 0..CALLS_A_ROUND {
            black_box(evaluator.decide(black_box(question))?);
        }
        rounds.push(round.elapsed());
    }
    rounds.sort();
    let nanoseconds = (rounds[rounds.len() / 2] / CALLS_A_ROUND).as_nanos();
    Ok(json!({"microseconds": nanoseconds as f64 / 1e3}))
}
