//! The rows of a thread. Reordering a field or a variant here changes their stored form.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    codec::{Raw, Short, decode, tag},
    delta::Delta,
    key::digest,
};
use crate::api::{
    batch::{self, Blob},
    error::{Error, Result},
};

/// A row as the tiers see it. Only prune changes one, and never what it means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Counts from 1 in each life of a thread, in the order of writing.
    pub seq: u64,
    /// The earlier record that this one is a difference from, or 0.
    pub base: u64,
    /// What it is found by: a [`Kind`] and a name. Empty if only other records lead to it.
    pub lookup: Bytes,
    /// A [`Body`].
    pub data: Bytes,
}

/// The first byte of a lookup key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A checkpoint's id: the checkpoint and its writes, in every `checkpoint_ns`.
    Checkpoint = b'c',
    /// The seq of an idempotency key's receipt.
    Receipt = b'i',
    /// The hash of a metadata field that some checkpoint of the thread has.
    Label = b'l',
    /// The hash of a `checkpoint_ns`, other than the root, that has checkpoints.
    Subgraph = b'n',
    /// The hash of a transcript's `checkpoint_ns` and id.
    Transcript = b't',
}

impl Kind {
    pub fn key(self, name: &[u8]) -> Bytes {
        [&[self as u8], name].concat().into()
    }

    pub fn hashed_key(self, names: &[&str]) -> Bytes {
        self.key(&digest::<12>(names.iter().map(|name| name.as_bytes())))
    }

    /// The bounds of every key of this kind.
    pub fn range(self) -> (Bytes, Bytes) {
        (self.key(&[]), vec![self as u8 + 1].into())
    }

    pub fn bit(self) -> u32 {
        Self::bit_of(&[self as u8])
    }

    /// The bit of a lookup key's kind, or 0 if it has none.
    pub fn bit_of(key: &[u8]) -> u32 {
        if let [kind @ b'a'..=b'z', ..] = key { 1 << (kind - b'a') } else { 0 }
    }
}

/// The least key that is greater than this one.
pub fn just_above(key: &[u8]) -> Bytes {
    [key, &[0]].concat().into()
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Body<'a> {
    #[serde(borrow)]
    Checkpoint(Header<'a>),
    Writes(TaskWrites<'a>),
    Value(Delta<'a>),
    Entries(Entries<'a>),
    Receipt(Receipt<'a>),
    /// Its lookup key says it all.
    Marker,
    Pruned {
        removed: u64,
    },
}

/// What a walk through history reads of a checkpoint, uncompressed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header<'a> {
    pub ns: &'a str,
    pub parent: Option<Short<'a>>,
    pub metadata: Tagged<'a>,
    /// For a checkpoint posted over REST: the metadata that LangGraph needs to continue from it, as a JSON object.
    pub runtime: Option<&'a str>,
    /// Whether it was the latest of its `checkpoint_ns` once it was stored.
    pub latest: bool,
    pub warning: Option<&'a str>,
    /// A [`Manifest`].
    pub manifest: Delta<'a>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest<'a> {
    pub v: i64,
    /// Channels that LangGraph rebuilds from earlier writes wherever they have no value.
    pub delta_channels: Vec<&'a str>,
    pub body: Option<Tagged<'a>>,
    pub channels: Vec<Channel<'a>>,
    pub ts: &'a str,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel<'a> {
    pub name: &'a str,
    pub version: Version<'a>,
    pub slot: Slot<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Version<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
}

/// Where a value is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Slot<'a> {
    Absent,
    #[serde(borrow)]
    Inline(Tagged<'a>),
    Stored {
        #[serde(with = "tag")]
        tag: &'a str,
        seq: u64,
        size: usize,
    },
    Transcript {
        id: &'a str,
        head: i64,
    },
}

/// The rows of one call that took effect.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskWrites<'a> {
    pub ns: &'a str,
    pub task: Short<'a>,
    pub path: Short<'a>,
    /// Seconds since 1970.
    pub at: u64,
    pub rows: Vec<WriteRow<'a>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriteRow<'a> {
    pub index: i32,
    pub channel: &'a str,
    pub slot: Slot<'a>,
}

/// Entries `base + 1..` of a transcript, each a message id and a value.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entries<'a> {
    /// The parent transcript, and the last entry taken from it.
    #[serde(borrow)]
    pub fork: Option<(&'a str, i64)>,
    pub base: i64,
    pub entries: Vec<(&'a str, Tagged<'a>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt<'a> {
    pub key: [u8; 12],
    pub request: [u8; 12],
    pub id: &'a str,
    pub parent: Option<&'a str>,
}

/// A borrowed [`Blob`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tagged<'a> {
    #[serde(with = "tag")]
    pub tag: &'a str,
    pub bytes: Raw<'a>,
}

impl Record {
    pub fn body(&self) -> Result<Body<'_>> {
        decode(&self.data)
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.lookup.first() == Some(&(kind as u8))
    }

    pub fn is_checkpoint(&self) -> bool {
        self.data.first() == Some(&0)
    }

    /// Whether searches across threads look for it.
    pub fn is_searched(&self) -> bool {
        self.is_checkpoint() || self.is(Kind::Label)
    }

    /// The id of a checkpoint, or of the checkpoint that writes belong to.
    pub fn id(&self) -> Result<&str> {
        str::from_utf8(self.lookup.get(1..).unwrap_or_default()).map_err(Error::corrupt)
    }

    pub fn delta(&self) -> Result<Delta<'_>> {
        match self.body()? {
            Body::Value(delta) | Body::Checkpoint(Header { manifest: delta, .. }) => Ok(delta),
            _ => Err(Error::corrupt("a base holds no value")),
        }
    }

    pub fn size(&self) -> usize {
        self.lookup.len() + self.data.len()
    }
}

impl Slot<'_> {
    pub fn seq(&self) -> Option<u64> {
        match self {
            Self::Stored { seq, .. } => Some(*seq),
            _ => None,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Stored { size, .. } => *size,
            Self::Inline(value) => value.bytes.len(),
            _ => 0,
        }
    }
}

impl<'a> Manifest<'a> {
    pub fn by_name(&self) -> std::collections::HashMap<&'a str, &Channel<'a>> {
        self.channels.iter().map(|channel| (channel.name, channel)).collect()
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.channels.iter().map(|channel| &channel.slot)
    }
}

impl Tagged<'_> {
    pub fn to_blob(&self) -> Blob {
        Blob(self.tag.to_owned(), Bytes::copy_from_slice(&self.bytes))
    }
}

impl<'a> From<&'a Blob> for Tagged<'a> {
    fn from(Blob(tag, bytes): &'a Blob) -> Self {
        Self { tag, bytes: bytes[..].into() }
    }
}

impl<'a> From<&'a batch::Version> for Version<'a> {
    fn from(version: &'a batch::Version) -> Self {
        match version {
            batch::Version::Integer(number) => Self::Integer(*number),
            batch::Version::Float(number) => Self::Float(*number),
            batch::Version::Text(text) => Self::Text(text),
        }
    }
}

impl From<Version<'_>> for batch::Version {
    fn from(version: Version<'_>) -> Self {
        match version {
            Version::Integer(number) => Self::Integer(number),
            Version::Float(number) => Self::Float(number),
            Version::Text(text) => Self::Text(text.to_owned()),
        }
    }
}
