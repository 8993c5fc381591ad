//! What the importer needs from an official saver's tables.

use anyhow::Result;
use bytes::Bytes;
use checkgate_sync::api::batch::Blob;
use indexmap::IndexMap;

use super::{checkpoint::Parts, loader::Loader};

/// Threads that are next to each other in the source's own order, from `first` to `last`.
pub struct Run {
    pub first: String,
    pub last: String,
}

#[derive(Clone)]
pub struct Key {
    pub thread: String,
    pub ns: String,
    pub id: String,
}

pub struct Checkpoint {
    pub parent: Option<String>,
    pub parts: Parts,
    /// JSON.
    pub metadata: Bytes,
    /// The channels that differ from the parent's, or all of them if `whole`.
    pub values: IndexMap<String, Option<Blob>>,
    pub whole: bool,
}

/// Thread, `checkpoint_ns`, checkpoint, task, task path, index, channel, type tag, value.
pub type WriteRow = (String, String, String, String, String, i32, String, String, Vec<u8>);

pub trait Source {
    /// How many checkpoints and how many writes there are.
    async fn counts(&self) -> Result<(i64, i64)>;

    /// Up to `limit` thread ids from `first` on, each with its number of checkpoints.
    async fn threads(&self, first: &str, limit: i64) -> Result<Vec<(String, i64)>>;

    /// Hands over the run's checkpoints and then its writes, each in key order, all from one snapshot.
    async fn read(&self, run: &Run, loader: &mut Loader<'_>) -> Result<()>;
}
