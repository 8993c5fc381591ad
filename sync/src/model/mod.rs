//! The rules, with no I/O: "this thread, this operation" becomes "these records, this answer".
//!
//! A thread may be in memory only in part. An operation that reaches past that part changes nothing and stops with a
//! [`Need`]; its caller loads what is named and runs it again.

pub mod change;
pub mod codec;
pub mod commit;
pub mod delta;
pub mod dump;
pub mod events;
pub mod guard;
pub mod history;
pub mod json;
pub mod key;
pub mod list;
mod memo;
pub mod metadata;
pub mod msgpack;
mod packing;
mod patch;
pub mod post;
pub mod prune;
pub mod put;
pub mod ranges;
pub mod read;
pub mod record;
pub mod render;
mod resume;
#[cfg(test)]
mod tests;
pub mod thread;
pub mod transcript;
pub mod view;
pub mod writes;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::api::error::Error;

/// Records that an operation cannot go on without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// Those with the greatest lookup keys in `low..high`. Their number is the loader's choice.
    Keys {
        low: Bytes,
        high: Bytes,
    },
    /// The first of those in `from..to`.
    Span {
        from: u64,
        to: u64,
    },
    Records(Vec<u64>),
    Whole,
}

#[derive(Debug)]
pub enum Halt {
    Need(Need),
    Fail(Error),
}

pub type Step<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub fn rfc3339(milliseconds: u64) -> String {
    const YEAR_9999: u64 = 253_370_764_800_000;
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(milliseconds.min(YEAR_9999))).to_string()
}
