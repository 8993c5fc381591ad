//! Keeps an eye on SQL: beats, notices outages and changes to the catalog, and retries dead letters.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::Shared;

const PULSE: Duration = Duration::from_millis(200);
const PULSE_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub async fn keep_pulse(shared: Arc<Shared>) {
    loop {
        let member = Some(shared.state.member.load(Relaxed)).filter(|member| *member != 0);
        let pulse = match timeout(PULSE_TIMEOUT, shared.sql.pulse(member)).await {
            Ok(pulse) => pulse.map_err(|fault| fault.to_string()),
            Err(_) => Err("it did not answer in time".to_owned()),
        };
        match (shared.state.durable_up.swap(pulse.is_ok(), Relaxed), &pulse) {
            (true, Err(cause)) => tracing::warn!(cause, "the database is away"),
            (false, Ok(_)) => tracing::info!("the database is back"),
            _ => {}
        }
        if let Ok(revision) = pulse {
            shared.note_catalog_revision(revision);
        }
        sleep(PULSE).await;
    }
}

pub async fn retry_dead_letters(shared: Arc<Shared>) {
    loop {
        sleep(RETRY_INTERVAL).await;
        if shared.sql.dead_letter_count() == 0 || !shared.state.leads.load(Relaxed) {
            continue;
        }
        for key in shared.sql.some_parked().await.unwrap_or_default() {
            if shared.sql.retry_parked(&key).await.is_ok() {
                tracing::info!("a dead letter is synced");
            }
        }
    }
}
