//! The engine's state, for operators and for metrics.

use std::sync::atomic::Ordering::Relaxed;

use metrics::{counter, gauge};

use super::Engine;
use crate::{
    api::status::{Mode, Status},
    tasks::serving::Tier,
};

impl Engine {
    /// Also brings the engine's gauges up to date.
    pub fn status(&self) -> Status {
        let (shared, state) = (&self.shared, &self.shared.state);
        let ((load, backlog_bytes), (connections, busy)) = (shared.load(), shared.sql.connections());
        let (mode, epoch) = match shared.tier_now() {
            Some(Tier::Hot(session)) => (Mode::Hot, session.era.epoch),
            Some(Tier::Direct(direct)) => (Mode::Direct, direct.era.epoch),
            None => (Mode::Switching, state.epoch.load(Relaxed)),
        };
        let status = Status {
            mode,
            epoch,
            blocked: shared.blocked(),
            database: if shared.sql.is_shared() { "postgres" } else { "sqlite" }.to_owned(),
            durable_up: load.durable_up,
            redis_up: self.running.has_redis.then(|| state.redis_up.load(Relaxed)),
            replicas: state.replicas.load(Relaxed),
            backlog: load.backlog,
            backlog_bytes: backlog_bytes as u64,
            lag_ms: load.lag_ms,
            commits: state.commits.load(Relaxed),
            hits: state.hits.load(Relaxed),
            misses: state.misses.load(Relaxed),
            dead_letters: shared.sql.dead_letter_count(),
            cache_bytes: shared.threads.cached_bytes() as u64,
            sql_connections: connections as u64,
            sql_connections_busy: busy as u64,
        };
        record(&status);
        status
    }
}

fn record(status: &Status) {
    for (name, mode) in [("hot", Mode::Hot), ("direct", Mode::Direct), ("switching", Mode::Switching)] {
        gauge!("checkgate_mode", "mode" => name).set(u8::from(status.mode == mode));
    }
    gauge!("checkgate_blocked").set(u8::from(status.blocked.is_some()));
    gauge!("checkgate_store_up", "store" => "sql").set(u8::from(status.durable_up));
    if let Some(up) = status.redis_up {
        gauge!("checkgate_store_up", "store" => "redis").set(u8::from(up));
    }
    gauge!("checkgate_epoch").set(status.epoch as f64);
    gauge!("checkgate_replicas").set(status.replicas as f64);
    gauge!("checkgate_backlog_commits").set(status.backlog as f64);
    gauge!("checkgate_backlog_bytes").set(status.backlog_bytes as f64);
    gauge!("checkgate_backlog_age_seconds").set(status.lag_ms as f64 / 1000.0);
    gauge!("checkgate_dead_letters").set(status.dead_letters as f64);
    gauge!("checkgate_cache_bytes").set(status.cache_bytes as f64);
    gauge!("checkgate_sql_connections").set(status.sql_connections as f64);
    gauge!("checkgate_sql_connections_busy").set(status.sql_connections_busy as f64);
    counter!("checkgate_commits_total").absolute(status.commits);
    counter!("checkgate_hits_total").absolute(status.hits);
    counter!("checkgate_misses_total").absolute(status.misses);
    // An alert on an increase needs the series to exist before it.
    counter!("checkgate_losses_total").increment(0);
    counter!("checkgate_promotions_total").increment(0);
}
