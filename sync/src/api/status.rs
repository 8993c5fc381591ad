//! The state of the stores, as an operator sees it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::names::ThreadId;

/// Where an acknowledged write is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Durability {
    /// In Redis and in a gateway's memory, on its way to SQL.
    Hot,
    /// Committed in SQL, with everything before it in its thread.
    Durable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Redis answers and SQL follows.
    Hot,
    /// SQL answers alone.
    Direct,
    /// Moving between the two; requests wait.
    Switching,
}

/// One gateway's view. Counters run from its start.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub mode: Mode,
    pub epoch: u64,
    /// Why a switch cannot finish, and what to do about it.
    pub blocked: Option<String>,
    /// `postgres` or `sqlite`.
    pub database: String,
    pub durable_up: bool,
    /// Null if no Redis is configured.
    pub redis_up: Option<bool>,
    /// Gateways that share the database.
    pub replicas: u64,
    /// Commits that this gateway took and SQL does not have yet.
    pub backlog: u64,
    pub backlog_bytes: u64,
    /// The age of the oldest of them.
    pub lag_ms: u64,
    pub commits: u64,
    /// Uses of a thread that Redis answered.
    pub hits: u64,
    /// Uses of a thread that had to be promoted from SQL.
    pub misses: u64,
    pub dead_letters: u64,
    pub cache_bytes: u64,
    pub sql_connections: u64,
    pub sql_connections_busy: u64,
}

/// A thread whose commits SQL refused to unpack. They are safe and readable, and are retried.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLetter {
    /// Null if the thread was deleted.
    pub thread_id: Option<ThreadId>,
    pub commits: u64,
    /// RFC 3339.
    pub since: String,
    pub error: String,
}
