//! Turns one thread's checkpoints into the rows of the official PostgreSQL schema.
//!
//! That schema stores a value once per channel and version. Forks with integer versions share a version but not a
//! value, so the later one found gets a version just above, in `versions_seen` too.

use std::collections::{HashMap, hash_map::Entry};

use anyhow::Result;
use bytes::Bytes;
use checkgate_sync::{
    ThreadId,
    api::batch::{Blob, Checkpoint, Version, Write},
};
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use super::{
    json,
    language::{Language, Placement},
};
use crate::transfer::version;

/// The entry of `versions_seen` whose keys are `node|channel`.
const SNAPSHOT_BUMPS: &str = "__snapshot_bumps__";

type Object = IndexMap<String, Box<RawValue>>;
/// The SHA-256 of tag and bytes, or `None` for no value, by `checkpoint_ns`, channel and version.
pub type Digests = HashMap<(String, String, String), Option<[u8; 32]>>;

pub struct CheckpointRow {
    pub thread: ThreadId,
    pub ns: String,
    pub id: String,
    pub parent: Option<String>,
    pub checkpoint: String,
    pub metadata: String,
}

pub struct BlobRow {
    pub thread: ThreadId,
    pub ns: String,
    pub channel: String,
    pub version: String,
    pub tag: String,
    pub bytes: Bytes,
}

pub struct WriteRow {
    pub thread: ThreadId,
    pub ns: String,
    pub id: String,
    pub task: String,
    pub path: String,
    pub index: i32,
    pub channel: String,
    pub tag: String,
    pub bytes: Bytes,
}

#[derive(Default)]
pub struct Rows {
    pub checkpoints: Vec<CheckpointRow>,
    pub blobs: Vec<BlobRow>,
    pub writes: Vec<WriteRow>,
    /// Of the values and the JSON.
    pub bytes: usize,
}

pub struct Converter {
    language: Language,
    taken: Digests,
}

impl Converter {
    /// `taken` holds the blobs that the target already has for this thread.
    pub fn new(language: Language, taken: Digests) -> Self {
        Self { language, taken }
    }

    /// Takes a checkpoint whose transcripts are already among its values.
    pub fn add(&mut self, checkpoint: Checkpoint, rows: &mut Rows) -> Result<()> {
        let Checkpoint { thread, ns, id, parent, v, ts, body, metadata, versions, mut values, writes, .. } = checkpoint;
        let mut inline = IndexMap::new();
        let mut placed = IndexMap::new();
        for (channel, version) in versions {
            let mut value = values.swap_remove(&channel).map(|value| self.language.value(value)).transpose()?;
            let placement = value.as_ref().map_or(Placement::Blob, |value| self.language.placement(value));
            if placement != Placement::Blob {
                inline.insert(channel.clone(), true);
            }
            value.take_if(|_| placement == Placement::InlineTrue);
            let wanted = self.language.version(version)?;
            let (given, is_new) = self.place(&ns, &channel, wanted.clone(), value.as_ref());
            if let Some(Blob(tag, bytes)) = value.filter(|_| is_new) {
                let (thread, ns, channel) = (thread.clone(), ns.clone(), channel.clone());
                rows.bytes += bytes.len();
                rows.blobs.push(BlobRow { thread, ns, channel, version: version::text(&given), tag, bytes });
            }
            placed.insert(channel, (wanted, given));
        }

        let mut fields: Object =
            body.map_or(Ok(Object::new()), |body| anyhow::Ok(serde_json::from_str(&json::from_blob(&body)?)?))?;
        // The official savers rebuild these from the parent's writes.
        fields.shift_remove("pending_sends");
        let seen = self.versions_seen(fields.get("versions_seen").map_or("{}", |seen| seen.get()), &placed)?;
        let versions = placed.iter().map(|(channel, (_, given))| Ok((channel.clone(), version::to_json(given)?)));
        let mut set = |key: &str, json| fields.insert(key.to_owned(), json);
        set("v", to_raw_value(&v)?);
        set("id", to_raw_value(&id)?);
        set("ts", to_raw_value(&ts)?);
        set("versions_seen", to_raw_value(&seen)?);
        set("channel_versions", to_raw_value(&versions.collect::<Result<Object>>()?)?);
        if self.language == Language::Python {
            set("channel_values", to_raw_value(&inline)?);
        }

        for Write(task, channel, value, path, index) in writes {
            let Blob(tag, bytes) = self.language.value(value)?;
            let (thread, ns, id) = (thread.clone(), ns.clone(), id.clone());
            rows.bytes += bytes.len();
            rows.writes.push(WriteRow { thread, ns, id, task, path, index, channel, tag, bytes });
        }
        let (checkpoint, metadata) = (serde_json::to_string(&fields)?, json::without_nul(&json::from_blob(&metadata)?));
        rows.bytes += checkpoint.len() + metadata.len();
        rows.checkpoints.push(CheckpointRow { thread, ns, id, parent, checkpoint, metadata });
        Ok(())
    }

    /// The first version from `version` up that is free or already stands for this value, and whether it was free.
    fn place(&mut self, ns: &str, channel: &str, mut version: Version, value: Option<&Blob>) -> (Version, bool) {
        let digest = value.map(|Blob(tag, bytes)| Sha256::new_with_prefix(tag).chain_update(bytes).finalize().into());
        loop {
            match self.taken.entry((ns.to_owned(), channel.to_owned(), version::text(&version))) {
                Entry::Occupied(taken) if *taken.get() == digest => return (version, false),
                Entry::Occupied(_) => version = version::nudged(&version),
                Entry::Vacant(free) => {
                    free.insert(digest);
                    return (version, true);
                }
            }
        }
    }

    /// A node that had seen a channel's version has also seen the one given in its place.
    fn versions_seen(
        &self,
        json: &str,
        placed: &IndexMap<String, (Version, Version)>,
    ) -> Result<IndexMap<String, Object>> {
        let mut seen: IndexMap<String, Object> = serde_json::from_str(json)?;
        for (node, channels) in &mut seen {
            for (key, json) in channels {
                let Ok(version) = version::from_json(json) else { continue };
                let version = self.language.version(version)?;
                let channel = key.split_once('|').filter(|_| node == SNAPSHOT_BUMPS).map_or(&key[..], |(_, rest)| rest);
                let moved = placed.get(channel).filter(|(wanted, _)| *wanted == version);
                *json = version::to_json(moved.map_or(&version, |(_, given)| given))?;
            }
        }
        Ok(seen)
    }
}
