//! The one error type of the engine: a stable code, and a sentence that says what to do.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The request is malformed.
    InvalidRequest,
    /// A size, count or nesting limit was passed.
    TooLarge,
    /// No valid token was given.
    Unauthorized,
    /// The token, `Host` or `Origin` does not allow this.
    Forbidden,
    /// The thing is known not to exist.
    NotFound,
    /// The route exists, but not with this method.
    MethodNotAllowed,
    /// The client took too long to send its request.
    RequestTimeout,
    /// `If-Match` no longer names the latest checkpoint.
    PreconditionFailed,
    /// The write continues a thread that was deleted.
    ThreadDeleted,
    /// The target of a copy or import already has checkpoints.
    ThreadExists,
    /// A copy or import of this thread has not finished.
    ThreadIncomplete,
    /// The id is taken by a checkpoint with other content.
    CheckpointExists,
    /// The parent is not stored, and the state cannot be whole without it.
    ParentMissing,
    /// The put must be sent again with every channel's value.
    WholeStateNeeded,
    /// The channel is a delta or transcript channel, which only a saver can write.
    ChannelNotWritable,
    /// The idempotency key was used for a different request.
    IdempotencyMismatch,
    /// Another run already wrote these transcript entries.
    TranscriptConflict,
    /// The put or read breaks a transcript rule.
    TranscriptInvalid,
    /// The state guard found a dropped channel or a breach of its schema.
    GuardViolation,
    /// Under `linear`, another run already continued this checkpoint.
    GuardConflict,
    /// The namespace's policy refused the write.
    PolicyRejected,
    /// The module, its settings or the guard cannot be installed.
    InvalidPolicy,
    /// A store that the answer needs is away. A write may have happened; repeating it is safe.
    Unavailable,
    /// Too much is waiting for SQL. Nothing was written.
    BacklogFull,
    /// The gateway is at a limit of its own. Nothing was written.
    Overloaded,
    /// Stored data does not decode, or the gateway has a bug.
    Internal,
}

impl Code {
    /// Whether the same request may succeed later.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::Unavailable | Self::BacklogFull | Self::Overloaded)
    }

    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { code: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub code: Code,
    pub detail: String,
}

impl Error {
    pub(crate) fn corrupt(what: impl std::fmt::Display) -> Self {
        Code::Internal.because(format!("stored data does not decode: {what}"))
    }
}
