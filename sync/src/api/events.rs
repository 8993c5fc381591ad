//! The events of a thread and of a namespace.

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    names::{Namespace, ThreadId},
    readable::{Json, PendingWrite, Unresolved},
};

/// Which `checkpoint_ns` a stream follows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Follow {
    One(String),
    All,
}

/// One rendered event. No field holds a line break.
#[derive(Debug)]
pub struct Event {
    /// `snapshot`, `checkpoint`, `writes`, `interrupt`, `warning`, `pruned`, `deleted` or `reset`.
    pub name: &'static str,
    /// The cursor that resumes after this event.
    pub id: String,
    /// JSON.
    pub data: String,
}

/// What follows a cursor. It depends only on the thread, the [`Follow`] and the cursor, so listeners can share it.
#[derive(Debug)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// Where to ask next. It can move on past records that make no event.
    pub cursor: String,
    /// More is stored already: ask again without waiting for a change.
    pub more: bool,
}

/// A hint to look again. Events themselves always come from the stores.
#[derive(Clone, Debug)]
pub enum Change {
    Thread {
        namespace: Namespace,
        thread: ThreadId,
        deleted: bool,
    },
    /// Some thread of this namespace changed that can no longer be named, because it was deleted.
    Unnamed {
        namespace: Namespace,
    },
    /// Hints may have been lost: anything may have changed.
    Missed,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CheckpointEvent {
    pub id: String,
    pub parent_id: Option<String>,
    pub checkpoint_ns: String,
    pub created_at: String,
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub metadata: Json,
    /// Whether it became the latest of its `checkpoint_ns`.
    pub latest: bool,
    /// The previous checkpoint that the stream gave for this `checkpoint_ns`. If null, the patch applies to `{}`.
    pub base_id: Option<String>,
    /// A JSON Patch on the base's `values`.
    pub patch: Vec<PatchStep>,
    pub unresolved: IndexMap<String, Unresolved>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PatchStep {
    /// `add`, `remove` or `replace`.
    pub op: &'static str,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Option<Json>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WritesEvent {
    pub checkpoint_id: String,
    pub checkpoint_ns: String,
    pub task_id: String,
    pub writes: Vec<PendingWrite>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct InterruptEvent {
    pub checkpoint_id: String,
    pub checkpoint_ns: String,
    pub task_id: String,
    /// What the task wrote to `__interrupt__`; null if `unresolved` is set.
    #[schema(value_type = serde_json::Value)]
    pub value: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unresolved: Option<Unresolved>,
}

/// The state guard, in `warn` mode, let this checkpoint through.
#[derive(Debug, Serialize, ToSchema)]
pub struct WarningEvent {
    pub checkpoint_id: String,
    pub detail: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PrunedEvent {
    /// How many checkpoints were removed.
    pub removed: u64,
}

/// What came after the cursor is no longer kept. A snapshot follows.
#[derive(Debug, Serialize, ToSchema)]
pub struct ResetEvent {
    pub reason: &'static str,
}
