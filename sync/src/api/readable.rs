//! Checkpoints and threads as JSON, for callers that are not savers. Their serde form is the REST wire format.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    names::{Namespace, ThreadId},
    status::Durability,
};

/// JSON kept as text, so that numbers come back as they were written.
pub type Json = Box<RawValue>;

/// An atomic partial update of a thread's state.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCheckpoint {
    /// Channels to set. The others carry over from the parent.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub values: IndexMap<String, Json>,
    #[serde(default)]
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub metadata: Option<Json>,
    /// Channels to drop.
    #[serde(default)]
    pub remove: Vec<String>,
    /// By default a new UUIDv6 that sorts after the thread's others.
    #[serde(default)]
    pub id: Option<String>,
    /// By default the latest.
    #[serde(default)]
    pub parent_id: Option<String>,
}

#[derive(Debug, Default)]
pub struct Conditions {
    /// The latest id must be one of these. `*` asks only that there is a latest.
    pub if_match: Option<Vec<String>>,
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Saved {
    pub id: String,
    #[schema(required)]
    pub parent_id: Option<String>,
    pub durability: Durability,
}

/// Why only a client can rebuild a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unresolved {
    /// Its reducer has to replay earlier writes.
    Delta,
    Encrypted,
    /// A serializer that the gateway does not know, or must not run, wrote it.
    Opaque,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Checkpoint)]
pub struct CheckpointView {
    /// Null only in the snapshot of a thread that has no checkpoint yet.
    #[schema(required)]
    pub id: Option<String>,
    #[schema(required)]
    pub parent_id: Option<String>,
    pub thread_id: ThreadId,
    pub checkpoint_ns: String,
    /// RFC 3339, by the writer's clock.
    #[schema(required)]
    pub created_at: Option<String>,
    /// The state, without the trigger channels (`branch:…`) that LangGraph schedules nodes by.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub values: IndexMap<String, Json>,
    /// Channels that exist but are not in `values`, and why.
    pub unresolved: IndexMap<String, Unresolved>,
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub metadata: Json,
    pub pending_writes: Vec<PendingWrite>,
    pub durability: Durability,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PendingWrite {
    pub task_id: String,
    pub task_path: String,
    pub channel: String,
    /// Left out if `unresolved` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unresolved: Option<Unresolved>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = CheckpointPage)]
pub struct CheckpointViews {
    /// Greatest id first.
    pub items: Vec<CheckpointView>,
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadStatus {
    /// The latest root checkpoint waits on an interrupt.
    Interrupted,
    Idle,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Thread)]
pub struct ThreadView {
    pub thread_id: ThreadId,
    pub status: ThreadStatus,
    /// The latest root checkpoint.
    #[schema(required)]
    pub latest_id: Option<String>,
    /// Its metadata.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub metadata: Json,
    /// In every `checkpoint_ns`.
    pub checkpoints: u64,
    /// Stored bytes, without indexes.
    pub bytes: u64,
    pub created_at: String,
    pub updated_at: String,
    /// `durable` once SQL has all of the thread.
    pub durability: Durability,
    /// SQL holds some of its commits unopened; see the dead letters.
    pub dead_letter: bool,
}

/// Newest first, by either time.
#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadOrder {
    /// A thread that changes between two pages moves to the front, and may be on neither.
    #[default]
    Changed,
    /// By when SQL first had the thread, which never changes.
    Created,
}

#[derive(Debug, Default)]
pub struct ThreadSearch {
    pub order: ThreadOrder,
    pub status: Option<ThreadStatus>,
    /// A JSON object that the latest root checkpoint's metadata must contain.
    pub metadata: Option<String>,
    /// Only threads changed at or after this many milliseconds since 1970.
    pub changed_since: Option<u64>,
    /// 100 by default.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ThreadPage {
    pub items: Vec<ThreadView>,
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct NamespacePage {
    /// Namespaces that hold a thread, by name.
    pub items: Vec<Namespace>,
    #[schema(required)]
    pub next: Option<String>,
}
