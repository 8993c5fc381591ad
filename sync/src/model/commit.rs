//! What the tiers store: a thread's commits, and images of its state.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ranges::Ranges, record::Record};
use crate::api::names::{Namespace, ThreadId};

/// A place in a thread's chain. All zero before its first commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Never restarts, even when the thread is deleted.
    pub number: u64,
    /// Random, since rival commits share a number.
    pub id: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub head: Head,
    /// The id of the commit before it.
    pub previous: u64,
    /// The thread's summary once it is applied.
    pub summary: Summary,
    /// Removes every earlier record.
    pub wipe: bool,
    /// Records that go. One that is also in `records` is rewritten.
    pub removed: Vec<u64>,
    pub records: Vec<Record>,
}

impl Commit {
    pub fn is_destructive(&self) -> bool {
        self.wipe || !self.removed.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub namespace: Namespace,
    /// None while the thread is deleted.
    pub name: Option<ThreadId>,
    pub next_seq: u64,
    /// The number of the last commit that removed records. Records read at different generations do not mix.
    pub generation: u64,
    /// The number of the last commit that removed them all.
    pub life: u64,
    pub origin: Origin,
    /// The latest root checkpoint's id and seq.
    pub latest: Option<(String, u64)>,
    /// The other `checkpoint_ns` whose latest is not their greatest id, each with its latest.
    pub pinned: Vec<(String, String)>,
    /// Tasks of the latest root checkpoint that wait on an interrupt.
    pub waiting: u32,
    /// The bit of each kind of lookup key that may be in use.
    pub kinds: u32,
    pub checkpoints: u64,
    pub bytes: u64,
    /// Milliseconds since 1970. Of these only `updated_at` counts a prune.
    pub created_at: u64,
    pub written_at: u64,
    pub updated_at: u64,
    pub deleted_at: u64,
    pub ttl_seconds: u32,
    /// The `keep_last` and `next_seq` at the last sweep, which need not be repeated while both stand.
    pub swept: (u32, u64),
}

/// How this life of a thread began.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    New,
    /// With a delete. `reopened` is the seq of the first checkpoint since, or 0.
    Deleted {
        reopened: u64,
    },
    /// With a copy of `source`, whose records before `reached` have arrived.
    Copied {
        source: u64,
        reached: u64,
        complete: bool,
    },
}

/// Orders a thread's records across its lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub life: u64,
    pub seq: u64,
}

impl Summary {
    const DEFAULT_TTL_SECONDS: u32 = 24 * 60 * 60;

    pub fn new(namespace: Namespace, name: Option<ThreadId>) -> Self {
        Self {
            namespace,
            name,
            next_seq: 1,
            generation: 0,
            life: 0,
            origin: Origin::New,
            latest: None,
            pinned: Vec::new(),
            waiting: 0,
            kinds: 0,
            checkpoints: 0,
            bytes: 0,
            created_at: 0,
            written_at: 0,
            updated_at: 0,
            deleted_at: 0,
            ttl_seconds: Self::DEFAULT_TTL_SECONDS,
            swept: (0, 0),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.origin == Origin::Deleted { reopened: 0 }
    }

    pub fn is_incomplete(&self) -> bool {
        matches!(self.origin, Origin::Copied { complete: false, .. })
    }

    pub fn exists(&self) -> bool {
        self.checkpoints > 0 && !self.is_incomplete()
    }

    pub fn position(&self, seq: u64) -> Position {
        Position { life: self.life, seq }
    }
}

/// A thread at one commit: all of its records, or those in the given ranges and some others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub head: Head,
    pub summary: Summary,
    pub keys: Ranges<Bytes>,
    pub seqs: Ranges<u64>,
    pub records: Vec<Record>,
}

impl Image {
    pub fn bytes(&self) -> usize {
        self.records.iter().map(Record::size).sum()
    }
}
