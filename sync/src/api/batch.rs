//! The operations of the batch route, which the savers use. Their serde form is the MessagePack wire format.
//!
//! A request is an array of [`Operation`]. The response is a run of frames, each a big-endian `u32` length and an
//! array of [`Outcome`], sent as operations finish. Operations that name one thread take effect in request order.

use std::fmt;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use super::{
    error::{Code, Error, Result},
    limits,
    names::{ThreadId, check_size},
    status::Durability,
};
use crate::model::msgpack;

/// `[type tag, bytes]`, as a LangGraph serializer makes them.
///
/// The tag `plain` marks JSON that was posted over REST: a saver parses it and revives nothing in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob(pub String, pub Bytes);

impl Blob {
    pub const PLAIN: &'static str = "plain";

    pub fn plain(json: impl Into<Bytes>) -> Self {
        Self(Self::PLAIN.to_owned(), json.into())
    }
}

/// A channel's version, which comes back with its type and exact value.
#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Integer(i64),
    Float(f64),
    Text(String),
}

/// A map with one key, the operation's name.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the largest is also the most common")]
pub enum Operation {
    /// Answers `Written`.
    Put(Put),
    /// Answers `Written`.
    PutWrites(PutWrites),
    /// Answers a `Checkpoint`, or nil if it is known not to exist.
    Get(Get),
    /// Answers a `CheckpointPage`.
    List(List),
    /// Answers a map from channel to `ChannelHistory`.
    DeltaHistory(DeltaHistory),
    /// Answers a `Transcript`.
    GetTranscript(GetTranscript),
    /// Answers nil.
    Delete(Delete),
    /// Answers `Pruned`.
    DeleteForRuns(DeleteForRuns),
    /// Answers nil.
    Copy(CopyThread),
    /// Answers `Pruned`.
    Prune(Prune),
    /// Answers `Dumped`.
    Dump(Dump),
    /// Answers nil.
    Restore(Restore),
}

impl Operation {
    /// As it is spelt on the wire.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Put(_) => "put",
            Self::PutWrites(_) => "put_writes",
            Self::Get(_) => "get",
            Self::List(_) => "list",
            Self::DeltaHistory(_) => "delta_history",
            Self::GetTranscript(_) => "get_transcript",
            Self::Delete(_) => "delete",
            Self::DeleteForRuns(_) => "delete_for_runs",
            Self::Copy(_) => "copy",
            Self::Prune(_) => "prune",
            Self::Dump(_) => "dump",
            Self::Restore(_) => "restore",
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Put {
    pub thread: ThreadId,
    #[serde(default)]
    pub ns: String,
    pub id: String,
    #[serde(default)]
    pub parent: Option<String>,
    /// The checkpoint's `v`.
    pub v: i64,
    /// The checkpoint's `ts`.
    pub ts: String,
    /// Every other key of the checkpoint but `id`, `channel_values` and `channel_versions`. The gateway never reads it.
    pub body: Blob,
    /// A map, tagged `msgpack`, `json` or `plain`, and never encrypted: filters read it.
    pub metadata: Blob,
    /// The checkpoint's `channel_versions`.
    pub versions: IndexMap<String, Version>,
    /// The channels of `new_versions`, nil where one has no value. The others are taken from the parent.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    pub values: IndexMap<String, Option<Blob>>,
    /// Every transcript channel of the checkpoint, changed or not. These are left out of `values`.
    #[serde(default)]
    pub transcripts: IndexMap<String, TranscriptWrite>,
    /// `values` holds the whole state: the answer to `whole_state_needed`.
    #[serde(default)]
    pub whole: bool,
    /// The run was started from this parent on purpose, so a `linear` guard lets it branch.
    #[serde(default)]
    pub fork: bool,
    /// History from another store: it reopens a deleted thread, may lack its parent, skips the guard,
    /// and leaves a checkpoint that is already stored as it is.
    #[serde(default)]
    pub import: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscriptWrite {
    pub id: String,
    pub base: i64,
    pub head: i64,
    /// Whether the channel is in `new_versions`.
    pub changed: bool,
    #[serde(default)]
    pub entries: Vec<TranscriptEntry>,
    #[serde(default)]
    pub parent: Option<String>,
    #[serde(default)]
    pub fork_seq: Option<i64>,
}

/// `[seq, message id, value]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TranscriptEntry(pub i64, pub String, pub Blob);

/// `[transcript id, head]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TranscriptRef(pub String, pub i64);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PutWrites {
    pub thread: ThreadId,
    #[serde(default)]
    pub ns: String,
    /// The checkpoint, which need not be stored yet.
    pub id: String,
    pub task: String,
    #[serde(default)]
    pub path: String,
    /// `[channel, value]` in call order. The gateway numbers them.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    pub writes: Vec<(String, Blob)>,
    /// For an import: the number that each write had in its old store. Writes already stored stay as they are.
    #[serde(default)]
    pub indexes: Option<Vec<i32>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    pub thread: ThreadId,
    #[serde(default)]
    pub ns: String,
    /// Nil for the latest.
    #[serde(default)]
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct List {
    /// Nil for every thread of the namespace.
    pub thread: Option<ThreadId>,
    /// Nil for every `checkpoint_ns`.
    pub ns: Option<String>,
    /// Only the checkpoint with this id.
    pub id: Option<String>,
    /// Only ids smaller than this.
    pub before: Option<String>,
    /// A map, tagged like metadata, that the metadata must contain in the sense of PostgreSQL's `@>`.
    pub filter: Option<Blob>,
    /// The most this page may hold, 0 to 1,000; 100 if nil. It may hold fewer and still have a `next`.
    pub limit: Option<usize>,
    /// The `next` of the previous page of the same query.
    pub cursor: Option<String>,
    /// The read is no reason to keep the thread in Redis, as in an export.
    pub visit: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeltaHistory {
    pub thread: ThreadId,
    #[serde(default)]
    pub ns: String,
    #[serde(default)]
    pub id: Option<String>,
    pub channels: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GetTranscript {
    pub thread: ThreadId,
    #[serde(default)]
    pub ns: String,
    pub id: String,
    pub head: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    pub thread: ThreadId,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteForRuns {
    pub runs: Vec<String>,
}

/// Copies `thread` to `target`, which must have no checkpoints. A missing source copies nothing.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CopyThread {
    pub thread: ThreadId,
    pub target: ThreadId,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    pub thread: ThreadId,
    /// How many checkpoints of each `checkpoint_ns` stay, 1 or more, besides those that they are rebuilt from.
    pub keep: usize,
}

/// Reads a thread as it is stored, in parts of a few megabytes.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dump {
    pub thread: ThreadId,
    #[serde(default)]
    #[schema(value_type = Option<String>, format = Binary)]
    pub cursor: Option<Bytes>,
}

/// Stores the parts of a dump, in order, into a thread with no checkpoints. Repeating any part is harmless.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    pub thread: ThreadId,
    #[schema(value_type = String, format = Binary)]
    pub part: Bytes,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Answer {
    Written(Written),
    Checkpoint(Box<Checkpoint>),
    Page(CheckpointPage),
    History(IndexMap<String, ChannelHistory>),
    Transcript(Transcript),
    Pruned(Pruned),
    Dumped(Dumped),
    Nothing,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Written {
    pub durability: Durability,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SaverCheckpoint)]
pub struct Checkpoint {
    pub thread: ThreadId,
    pub ns: String,
    pub id: String,
    pub parent: Option<String>,
    pub v: i64,
    pub ts: String,
    /// Nil in a thread that only REST has written: `versions_seen` is then empty.
    pub body: Option<Blob>,
    pub metadata: Blob,
    pub versions: IndexMap<String, Version>,
    /// The channels that have a value.
    pub values: IndexMap<String, Blob>,
    pub transcripts: IndexMap<String, TranscriptRef>,
    /// Sorted by task path, task id and index.
    pub writes: Vec<Write>,
    /// For `v` below 4: the parent's writes to `__pregel_tasks`, in order. Otherwise empty.
    pub sends: Vec<Blob>,
}

/// `[task id, channel, value, task path, index]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write(pub String, pub String, pub Blob, pub String, pub i32);

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = SaverCheckpointPage)]
pub struct CheckpointPage {
    /// Greatest id first.
    pub items: Vec<Checkpoint>,
    pub next: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ChannelHistory {
    /// Oldest first.
    pub writes: Vec<Write>,
    /// Nil if no ancestor has a value.
    pub seed: Option<Blob>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Transcript {
    pub entries: Vec<TranscriptEntry>,
    pub has_later_entries: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Pruned {
    /// How many checkpoints were removed.
    pub removed: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Dumped {
    /// Nil if the thread does not exist.
    #[schema(value_type = Option<String>, format = Binary)]
    pub part: Option<Bytes>,
    /// The cursor of the next part; nil after the last.
    #[schema(value_type = Option<String>, format = Binary)]
    pub next: Option<Bytes>,
    /// How many checkpoints the whole dump holds.
    pub checkpoints: u64,
}

/// `[position in the request, answer, failure]`. The failure is nil on success.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome<A = Answer>(pub usize, pub Option<A>, pub Option<Failure>);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: Code,
    pub detail: String,
    /// Whether sending the operation again may succeed.
    pub retry: bool,
}

impl Outcome {
    pub fn new(position: usize, result: Result<Answer>) -> Self {
        match result {
            Ok(answer) => Self(position, Some(answer), None),
            Err(Error { code, detail }) => {
                Self(position, None, Some(Failure { code, detail, retry: code.is_retryable() }))
            }
        }
    }
}

/// Decodes a request. An operation that does not decode fails alone.
pub fn decode(request: &[u8]) -> Result<Vec<Result<Operation>>> {
    let malformed = || Code::InvalidRequest.because("a batch is one MessagePack array of operations");
    let (count, mut rest) = msgpack::array_header(request).ok_or_else(malformed)?;
    check_size("the batch, in operations,", count, limits::BATCH_OPERATIONS)?;
    let mut operations = Vec::with_capacity(count);
    for _ in 0..count {
        let (operation, longest) = msgpack::take_measured_value(&mut rest).ok_or_else(malformed)?;
        operations.push(check_size("a list or map in the operation", longest, limits::CHANNELS).and_then(|()| {
            rmp_serde::from_slice(operation)
                .map_err(|error| Code::InvalidRequest.because(format!("malformed operation: {error}")))
        }));
    }
    if rest.is_empty() { Ok(operations) } else { Err(malformed()) }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Integer(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Text(text) => serializer.serialize_str(text),
        }
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;

        impl de::Visitor<'_> for Scalar {
            type Value = Version;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a version: a string or a number")
            }

            fn visit_i64<E>(self, number: i64) -> Result<Version, E> {
                Ok(Version::Integer(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Version, E> {
                number.try_into().map(Version::Integer).map_err(E::custom)
            }

            fn visit_f64<E>(self, number: f64) -> Result<Version, E> {
                Ok(Version::Float(number))
            }

            fn visit_str<E>(self, text: &str) -> Result<Version, E> {
                Ok(Version::Text(text.to_owned()))
            }
        }

        deserializer.deserialize_any(Scalar)
    }
}
