//! The running parts: an actor for each busy thread, the two ways of serving, and the sync between them.

mod actor;
mod backlog;
pub mod direct;
mod group;
mod held;
mod hints;
pub mod job;
pub mod monitor;
pub mod serving;
pub mod session;
mod syncer;
pub mod threads;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64},
};

use serving::Serving;
use threads::Threads;
use tokio::sync::{Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;

use crate::{api::events::Change, tiers::sql::Sql};

/// Hints that a slow listener may fall behind by. Past them it is told that it missed some.
const HINTS: usize = 16_384;

pub struct Shared {
    pub sql: Arc<Sql>,
    pub serving: watch::Sender<Serving>,
    pub threads: Threads,
    pub changes: broadcast::Sender<Change>,
    pub catalog_revision: watch::Sender<u64>,
    /// Wakes the epoch's driver when a way of serving fails.
    pub trouble: Notify,
    /// Refuses new operations.
    pub stopping: CancellationToken,
    pub backlog_bytes: usize,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    /// This gateway's id among the members, or 0.
    pub member: AtomicU64,
    pub epoch: AtomicU64,
    pub replicas: AtomicU64,
    /// Whether this gateway does the work that only one needs to.
    pub leads: AtomicBool,
    pub durable_up: AtomicBool,
    pub redis_up: AtomicBool,
    pub commits: AtomicU64,
    pub hits: AtomicU64,
    pub misses: AtomicU64,
}

impl Shared {
    pub fn new(sql: Sql, cache_bytes: usize, backlog_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            sql: Arc::new(sql),
            serving: watch::Sender::new(Serving::Paused { blocked: None }),
            threads: Threads::new(cache_bytes),
            changes: broadcast::Sender::new(HINTS),
            catalog_revision: watch::Sender::new(0),
            trouble: Notify::new(),
            stopping: CancellationToken::new(),
            backlog_bytes,
            state: State { durable_up: true.into(), ..State::default() },
        })
    }

    pub fn announce(&self, change: Change) {
        // This fails only if nobody listens.
        _ = self.changes.send(change);
    }

    pub fn note_catalog_revision(&self, revision: u64) {
        self.catalog_revision.send_if_modified(|known| std::mem::replace(known, revision.max(*known)) < revision);
    }
}
