//! Turns a policy's JSON into a decision that is safe to act on.

use std::time::Duration;

use checkgate_sync::api::policy::{Consistency, Decision, Op};
use serde::Deserialize;

use crate::failure::{Cause, Failure};

const DAY: f64 = 24.0 * 60.0 * 60.0;

/// Unknown fields are refused: a mistyped `consistency` would otherwise weaken durability without a word.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    consistency: Option<Consistency>,
    batch_size: Option<f64>,
    flush_ms: Option<f64>,
    ttl_seconds: Option<f64>,
    reject: Option<String>,
    retention_seconds: Option<f64>,
    keep_last: Option<f64>,
    error: Option<String>,
}

pub(crate) fn read(json: &[u8], op: Op) -> Result<Decision, Failure> {
    // serde would also read an array, as the fields in order.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Cause::Answer.because("its answer is not a JSON object"));
    }
    let answer: Answer = serde_json::from_slice(json)
        .map_err(|error| Cause::Answer.because(format!("its answer is not a decision: {error}")))?;
    if let Some(error) = answer.error {
        return Err(Cause::Error.because(error));
    }

    let sweep = op == Op::Sweep;
    // Clamping 0 or -1 up to 1 would turn "off" into "delete nearly everything".
    let armed = |number: Option<f64>| number.filter(|number| sweep && *number >= 1.0);
    let seconds = |number: f64, most: f64| Duration::from_secs(number.clamp(1.0, most).ceil() as u64);
    let default = Decision::default();
    Ok(Decision {
        consistency: answer.consistency.unwrap_or(default.consistency),
        batch_size: answer.batch_size.map_or(default.batch_size, |size| size.clamp(1.0, 10_000.0) as u32),
        flush: answer.flush_ms.map_or(default.flush, |ms| Duration::from_millis(ms.clamp(0.0, 60_000.0) as u64)),
        ttl: answer.ttl_seconds.map_or(default.ttl, |ttl| seconds(ttl, 365.0 * DAY)),
        reject: answer.reject.filter(|_| !sweep),
        retention: armed(answer.retention_seconds).map(|retention| seconds(retention, 36_500.0 * DAY)),
        keep_last: armed(answer.keep_last).map(|count| count.ceil() as u32),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep_with_every_number(number: &str) -> Decision {
        let fields = ["batch_size", "flush_ms", "ttl_seconds", "retention_seconds", "keep_last"];
        let json = format!("{{{}}}", fields.map(|field| format!(r#""{field}":{number}"#)).join(","));
        read(json.as_bytes(), Op::Sweep).unwrap()
    }

    #[test]
    fn small_numbers_are_raised_but_never_arm_deletion() {
        for number in ["0", "-1", "-1e300", "0.5"] {
            let least =
                Decision { batch_size: 1, flush: Duration::ZERO, ttl: Duration::from_secs(1), ..Decision::default() };
            assert_eq!(sweep_with_every_number(number), least);
        }
    }

    #[test]
    fn large_numbers_are_lowered() {
        let decision = sweep_with_every_number("1e300");
        assert_eq!((decision.batch_size, decision.flush.as_secs(), decision.ttl.as_secs()), (10_000, 60, 31_536_000));
        assert_eq!((decision.retention.unwrap().as_secs(), decision.keep_last), (3_153_600_000, Some(u32::MAX)));
    }

    #[test]
    fn null_is_the_default() {
        assert_eq!(sweep_with_every_number("null"), Decision::default());
    }

    #[test]
    fn only_a_sweep_can_delete() {
        assert_eq!(read(br#"{"retention_seconds":1,"keep_last":1}"#, Op::Checkpoint).unwrap(), Decision::default());
    }

    #[test]
    fn anything_but_a_decision_fails() {
        let nulls = b"[null,null,null,null,null,null,null,null]";
        for json in
            [&b""[..], nulls, b"{} x", br#"{"consistancy":1}"#, br#"{"flush_ms":"1"}"#, b"{\"reject\":\"\xff\"}"]
        {
            assert_eq!(read(json, Op::Writes).unwrap_err().cause, Cause::Answer);
        }
    }
}
