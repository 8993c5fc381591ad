//! `checkgate policy run`

use checkgate_policies::{Evaluator, Failure};
use checkgate_sync::api::policy::{Decision, Op, Question};
use serde_json::{Value, json};

/// Only the fields that the gateway would act on. A rejection is an answer like any other.
pub fn decision(evaluator: &Evaluator, question: &Question<'_>) -> Result<Value, Failure> {
    let Decision { consistency, batch_size, flush, ttl, reject, retention, keep_last } = evaluator.decide(question)?;
    Ok(match (question.op, reject) {
        (Op::Sweep, _) => json!({"retention_seconds": retention.map(|time| time.as_secs()), "keep_last": keep_last}),
        (_, Some(reason)) => json!({"reject": reason}),
        (_, None) => json!({
            "consistency": consistency,
            "batch_size": batch_size,
            "flush_ms": flush.as_millis() as u64,
            "ttl_seconds": ttl.as_secs(),
        }),
    })
}
