//! What the engine asks of a namespace's policy, and what it may be told.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::names::Namespace;
use crate::model::guard::Guard;

pub trait Policy: Send + Sync + 'static {
    /// Called for each write, on an async thread. `None` means that the policy failed, which the implementation
    /// counts and logs: the write then goes write-through, and a sweep deletes nothing.
    fn decide(&self, question: &Question<'_>) -> Option<Decision>;

    /// False only if no answer to `sweep` in this namespace can delete anything, so that its threads need no visit.
    fn may_sweep(&self, namespace: &Namespace) -> bool;

    fn guard(&self, namespace: &Namespace) -> Option<Arc<Guard>>;
}

/// A policy's input, less the namespace's settings.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Question<'a> {
    pub namespace: &'a Namespace,
    pub thread_id: &'a str,
    pub checkpoint_ns: &'a str,
    pub op: Op,
    /// The size of the write, or for a sweep the stored size of the thread.
    pub bytes: u64,
    pub source: Option<&'a str>,
    pub step: Option<i64>,
    /// The write holds an interrupt, or for a sweep the thread waits on one.
    pub interrupt: bool,
    pub load: Load,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Checkpoint,
    Writes,
    Sweep,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Load {
    /// Commits of this gateway that SQL does not have yet.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub lag_ms: u64,
    pub durable_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consistency {
    WriteBehind,
    WriteThrough,
}

/// A policy's answer, with defaults filled in and numbers clamped by the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub consistency: Consistency,
    pub batch_size: u32,
    pub flush: Duration,
    pub ttl: Duration,
    pub reject: Option<String>,
    /// Read only from the answer to a sweep.
    pub retention: Option<Duration>,
    /// Read only from the answer to a sweep.
    pub keep_last: Option<u32>,
}

impl Default for Decision {
    fn default() -> Self {
        Self {
            consistency: Consistency::WriteBehind,
            batch_size: 1_000,
            flush: Duration::from_millis(100),
            ttl: Duration::from_secs(24 * 60 * 60),
            reject: None,
            retention: None,
            keep_last: None,
        }
    }
}
