//! Write-behind, but for an interrupt: a person may take days to answer one. Each setting overrides its field.

use checkgate_policy::{Consistency, Decision, Situation, policy};

policy!(tabulated decide);

fn decide(Situation { interrupt, durable_up, settings, .. }: Situation<Decision>) -> Decision {
    let consistency = if interrupt && durable_up { Consistency::WriteThrough } else { Consistency::WriteBehind };
    Decision {
        consistency: settings.consistency.or(Some(consistency)),
        flush_ms: settings.flush_ms.or(Some(100)),
        ttl_seconds: settings.ttl_seconds.or(Some(24 * 60 * 60)),
        ..settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupt_waits_for_sql_only_while_it_is_up() {
        let consistency =
            |interrupt, durable_up| decide(Situation { interrupt, durable_up, ..Default::default() }).consistency;
        assert_eq!(consistency(true, true), Some(Consistency::WriteThrough));
        assert_eq!(consistency(true, false), Some(Consistency::WriteBehind));
        assert_eq!(consistency(false, true), Some(Consistency::WriteBehind));
    }

    #[test]
    fn settings_override_each_field() {
        let settings = Decision {
            consistency: Some(Consistency::WriteBehind),
            batch_size: Some(1),
            flush_ms: Some(2),
            ttl_seconds: Some(3),
            reject: Some("read-only".into()),
            retention_seconds: 4.try_into().ok(),
            keep_last: 5.try_into().ok(),
        };
        let situation =
            Situation { interrupt: true, durable_up: true, settings: settings.clone(), ..Default::default() };
        assert_eq!(decide(situation), settings);
    }
}
