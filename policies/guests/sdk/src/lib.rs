//! Write a Checkgate policy as one function from a [`Request`] to a [`Decision`], and export it with [`policy!`].

#[doc(hidden)]
pub mod abi;

use std::{borrow::Cow, num::NonZeroU64};

use serde::{Deserialize, Serialize};

/// A write, or a thread that the retention sweep visits. `S` is the type of the namespace's settings.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Request<'a, S> {
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub thread_id: Cow<'a, str>,
    /// The path of the subgraph; empty for the root graph.
    #[serde(borrow)]
    pub checkpoint_ns: Cow<'a, str>,
    pub op: Op,
    /// The size of the write, or for a sweep the stored size of the thread.
    pub bytes: u64,
    /// LangGraph's `metadata.source`: `input`, `loop`, `update` or `fork`.
    pub source: Option<String>,
    pub step: Option<i64>,
    /// The write holds an interrupt, or for a sweep the thread waits on one.
    pub interrupt: bool,
    pub load: Load,
    pub settings: S,
}

/// The part of a [`Request`] that has few possible values: all that a tabulated policy is told.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Situation<S> {
    pub op: Op,
    pub interrupt: bool,
    pub durable_up: bool,
    pub settings: S,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    Checkpoint,
    Writes,
    Sweep,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Load {
    /// Commits of this gateway that SQL does not have yet.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub lag_ms: u64,
    /// Whether SQL answers.
    pub durable_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consistency {
    /// Acknowledge once Redis has the write.
    WriteBehind,
    /// Acknowledge once SQL has it.
    WriteThrough,
}

/// The gateway fills in what is `None`, and clamps numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consistency: Option<Consistency>,
    /// Sync when this many commits are waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_size: Option<u64>,
    /// Sync when the oldest waiting commit is this old.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flush_ms: Option<u64>,
    /// How long the thread stays in Redis once it is idle and synced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds: Option<u64>,
    /// Refuse the write with this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reject: Option<String>,
    /// For a sweep: delete the thread if it has not changed for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention_seconds: Option<NonZeroU64>,
    /// For a sweep: prune all but this many of the newest checkpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_last: Option<NonZeroU64>,
}

impl Decision {
    pub fn write_behind() -> Self {
        Self { consistency: Some(Consistency::WriteBehind), ..Self::default() }
    }

    pub fn write_through() -> Self {
        Self { consistency: Some(Consistency::WriteThrough), ..Self::default() }
    }

    pub fn reject(reason: impl Into<String>) -> Self {
        Self { reject: Some(reason.into()), ..Self::default() }
    }
}

/// Exports `fn(Request<S>) -> Decision` as the module's policy.
///
/// `policy!(tabulated f)` takes `fn(Situation<S>) -> Decision`. The gateway asks such a policy about every situation
/// when it is installed, and looks the answers up afterwards.
#[macro_export]
macro_rules! policy {
    (tabulated $decide:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn tabulated_v1() {}

        $crate::policy!($decide);
    };
    ($decide:path) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn decide_v1(input: *const u8, length: usize) -> u64 {
            // SAFETY: the gateway passes the buffer that `alloc` gave it, filled.
            let input = unsafe { ::std::slice::from_raw_parts(input, length) };
            $crate::abi::pack($crate::abi::answer(input, $decide))
        }
    };
}
