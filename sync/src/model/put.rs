//! Stores a saver's checkpoint. No checkpoint is stored with holes.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;

use super::{
    Step,
    change::Change,
    codec::{Short, decode, encode},
    commit::Origin,
    guard::{Guard, Proposal},
    json,
    metadata::{COUNTERS, Metadata},
    read::Found,
    record::{Body, Channel, Header, Kind, Manifest, Slot, Tagged},
    render::is_delta_snapshot,
    thread::Thread,
};
use crate::api::{
    batch::{Blob, Put, Version},
    error::{Code, Error, Result},
    limits,
    names::{ThreadId, check_name, check_size},
};

/// A checkpoint that is ready to be added to a change.
pub(super) struct Finished<'a> {
    pub name: &'a ThreadId,
    pub ns: &'a str,
    pub id: &'a str,
    pub parent: Option<&'a str>,
    /// The stored checkpoint that it most resembles, and that has its labels indexed.
    pub base: Option<&'a Found<'a>>,
    pub metadata: (Tagged<'a>, &'a Metadata),
    pub runtime: Option<&'a str>,
    pub manifest: &'a Manifest<'a>,
    pub warning: Option<&'a str>,
    pub arrival: Arrival,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    /// It replaces a checkpoint with the same id.
    Again,
    New,
    /// It becomes the latest whatever its id.
    Newest,
}

pub(super) fn check_address(ns: &str, id: &str) -> Result<()> {
    check_size("checkpoint_ns", ns.len(), limits::PATH_BYTES)?;
    check_name("the checkpoint id", id, limits::CHECKPOINT_ID_BYTES)
}

pub(super) fn check_channel(name: &str, value: Option<&Blob>) -> Result<()> {
    check_size("a channel's name", name.len(), limits::NAME_BYTES)?;
    let Some(Blob(tag, bytes)) = value else { return Ok(()) };
    check_size("a type tag", tag.len(), limits::NAME_BYTES)?;
    check_size("a value", bytes.len(), limits::VALUE_BYTES)?;
    if tag == Blob::PLAIN { json::check_depth("a value's nesting", bytes) } else { Ok(()) }
}

/// Checks what can be checked without the thread, and reads the metadata.
pub fn validate(put: &Put) -> Result<Metadata> {
    check_address(&put.ns, &put.id)?;
    check_size("the parent's id", put.parent.as_ref().map_or(0, String::len), limits::CHECKPOINT_ID_BYTES)?;
    check_size("ts", put.ts.len(), limits::NAME_BYTES)?;
    check_channel("", Some(&put.body))?;
    for (name, version) in &put.versions {
        check_channel(name, put.values.get(name).and_then(Option::as_ref))?;
        match version {
            Version::Text(text) => check_size("a version", text.len(), limits::NAME_BYTES)?,
            Version::Float(number) if number.is_nan() => return Err(Code::InvalidRequest.because("a version is NaN")),
            _ => {}
        }
    }
    put.transcripts.iter().try_for_each(|(channel, write)| super::transcript::validate(channel, write))?;
    Metadata::parse("metadata", &(&put.metadata).into())
}

pub fn size(put: &Put) -> usize {
    let entries = put.transcripts.values().flat_map(|write| &write.entries).map(|entry| &entry.2);
    put.values.values().flatten().chain(entries).chain([&put.body, &put.metadata]).map(|blob| blob.1.len()).sum()
}

pub(super) fn deleted() -> Error {
    Code::ThreadDeleted.because("the thread was deleted while this run continued it; start a new run")
}

impl Thread {
    /// The answer is the guard's warning, if it has one.
    pub fn put(&mut self, put: &Put, metadata: &Metadata, guard: Option<&Guard>) -> Step<Option<String>> {
        let Some((change, warning)) = self.plan_put(put, metadata, guard)? else { return Ok(None) };
        self.stage(change)?;
        Ok(warning)
    }

    fn plan_put(
        &self,
        put: &Put,
        metadata: &Metadata,
        guard: Option<&Guard>,
    ) -> Step<Option<(Change, Option<String>)>> {
        let stored = self.locate(&put.ns, Some(&put.id))?;
        if stored.is_some() && put.import {
            return Ok(None);
        }
        let parent_id = match &stored {
            Some(stored) => stored.parent_id(),
            None => put.parent.as_deref().filter(|parent| !parent.is_empty() && *parent != put.id),
        };
        let parent = parent_id.map_or(Ok(None), |id| self.checkpoint(&put.ns, id))?;
        if stored.is_none() && !put.import {
            self.check_continuity(put, metadata, parent_id.is_some() && parent.is_none())?;
        }
        let latest = self.latest(&put.ns)?;
        let is_fork = metadata.text("source") == Some("fork");
        let fallback = latest.as_ref().filter(|_| parent_id.is_none() && !is_fork);
        let base = stored.as_ref().or(parent.as_ref()).or(fallback);
        let base_bytes = base.map(|base| self.manifest_bytes(base)).transpose()?;
        let before: Option<Manifest> = base_bytes.as_deref().map(decode).transpose()?;
        let known = before.as_ref().map(Manifest::by_name).unwrap_or_default();

        let mut change = Change::write(self);
        if stored.is_some() {
            self.check_transcripts_repeat(put, &known)?;
        } else {
            self.append_transcripts(&mut change, put, before.as_ref().filter(|_| parent.is_some()))?;
        }
        // A first checkpoint may name versions that it has no value for. Any other must not guess.
        let may_lack = put.whole || (parent_id.is_none() && !is_fork);
        let channels = self.store_channels(&mut change, put, &known, may_lack)?;
        let delta_channels = delta_channels(put, metadata, before.as_ref().filter(|_| parent_id.is_some()));
        let manifest = Manifest { v: put.v, delta_channels, body: Some((&put.body).into()), channels, ts: &put.ts };
        let tagged = Tagged::from(&put.metadata);
        if stored.as_ref().is_some_and(|stored| stored.header.metadata == tagged) && before.as_ref() == Some(&manifest)
        {
            return Ok(None);
        }

        let mut warning = None;
        if let Some(guard) = guard.filter(|_| put.ns.is_empty() && !put.import) {
            let deliberate = stored.is_some() || put.fork || is_fork || metadata.text("source") == Some("update");
            let overtakes = latest.as_ref().map(|latest| latest.id).filter(|id| !deliberate && parent_id != Some(id));
            let changed =
                put.values.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?))).collect();
            let proposal = Proposal { before: before.as_ref(), after: &manifest, changed, overtakes };
            warning = guard.check(put.thread.as_str(), &proposal)?;
        }
        let finished = Finished {
            name: &put.thread,
            ns: &put.ns,
            id: &put.id,
            parent: parent_id,
            base,
            metadata: (tagged, metadata),
            runtime: None,
            manifest: &manifest,
            warning: warning.as_deref(),
            arrival: if stored.is_some() { Arrival::Again } else { Arrival::New },
        };
        self.add_checkpoint(&mut change, finished, latest.as_ref())?;
        Ok(Some((change, warning)))
    }

    fn check_continuity(&self, put: &Put, metadata: &Metadata, parent_is_missing: bool) -> Result<()> {
        let was_deleted = matches!(self.summary.origin, Origin::Deleted { .. });
        if (was_deleted && parent_is_missing) || (self.summary.is_deleted() && !put.ns.is_empty()) {
            return Err(deleted());
        }
        // A channel that was not sent may yet have a snapshot, which the whole state will show.
        let needs_ancestors = |name: &&str| match put.values.get(*name) {
            Some(value) => value.is_none(),
            None if put.versions.contains_key(*name) => put.whole,
            None => metadata.0[COUNTERS][*name][0] != 0,
        };
        if parent_is_missing && let Some(channel) = metadata.delta_channels().find(needs_ancestors) {
            return Err(Code::ParentMissing.because(format!(
                "the parent is not stored, and the delta channel {channel:?} cannot be rebuilt without it"
            )));
        }
        Ok(())
    }

    fn store_channels<'a>(
        &self,
        change: &mut Change,
        put: &'a Put,
        known: &HashMap<&str, &Channel<'a>>,
        may_lack: bool,
    ) -> Result<Vec<Channel<'a>>> {
        let mut channels = Vec::with_capacity(put.versions.len());
        for (name, version) in &put.versions {
            let (version, old) = (version.into(), known.get(name.as_str()));
            let slot = match (put.transcripts.get(name), put.values.get(name)) {
                (Some(write), _) => Slot::Transcript { id: &write.id, head: write.head },
                (None, Some(None)) => Slot::Absent,
                (None, Some(Some(blob))) => {
                    change.store(self, blob, [old.and_then(|old| old.slot.seq()), self.last_written.get(name).copied()])
                }
                (None, None) => match old.filter(|old| old.version == version) {
                    Some(old) => old.slot.clone(),
                    None if may_lack => Slot::Absent,
                    None => {
                        return Err(Code::WholeStateNeeded
                            .because(format!("no stored parent has this version of the channel {name:?}")));
                    }
                },
            };
            channels.push(Channel { name, version, slot });
        }
        self.memo.lock().make_room_for(channels.iter().map(|channel| channel.slot.size()).sum());
        Ok(channels)
    }

    /// Adds the checkpoint's own record and its index entries, and moves the latest.
    pub(super) fn add_checkpoint(&self, change: &mut Change, new: Finished, latest: Option<&Found>) -> Step<()> {
        let (tagged, metadata) = new.metadata.clone();
        if metadata.has_labels() {
            let known = new.base.map(|base| Metadata::parse("metadata", &base.header.metadata)).transpose()?;
            for label in metadata.labels(&known.unwrap_or_default()) {
                change.add(label, 0, &Body::Marker);
            }
        }
        if !new.ns.is_empty() && latest.is_none() {
            change.add(Kind::Subgraph.hashed_key(&[new.ns]), 0, &Body::Marker);
        }
        let is_latest = match (new.arrival, latest) {
            (Arrival::Newest, _) | (_, None) => true,
            (Arrival::Again, Some(latest)) => latest.id == new.id,
            (Arrival::New, Some(latest)) => new.id > latest.id || new.parent == Some(latest.id),
        };
        let bytes = Bytes::from(encode(new.manifest));
        let (lookup, base) = (Kind::Checkpoint.key(new.id.as_bytes()), new.base.map(|base| base.record.seq));
        let seq = change.add_packed(lookup, base.and_then(|seq| self.base(seq)), base, &bytes, |manifest| {
            let Finished { ns, parent, runtime, warning, .. } = new;
            let parent = parent.map(Short::from);
            Body::Checkpoint(Header { ns, parent, metadata: tagged, runtime, latest: is_latest, warning, manifest })
        });

        let summary = &mut change.summary;
        summary.name = Some(new.name.clone());
        summary.checkpoints += u64::from(new.arrival != Arrival::Again);
        if summary.is_deleted() {
            summary.origin = Origin::Deleted { reopened: seq };
        }
        if is_latest && new.ns.is_empty() {
            summary.latest = Some((new.id.to_owned(), seq));
            summary.waiting = super::writes::waiting_tasks(&self.pending("", new.id, None)?);
        } else if is_latest {
            summary.pinned.retain(|(ns, _)| ns != new.ns);
            if self.greatest_in_subgraph(new.ns)?.is_some_and(|greatest| greatest.id > new.id) {
                summary.pinned.push((new.ns.to_owned(), new.id.to_owned()));
            }
        }
        Ok(())
    }
}

/// LangGraph names a delta channel only on some checkpoints, so the knowledge is handed down until a run of the graph
/// gives the channel an ordinary value.
fn delta_channels<'a>(put: &'a Put, metadata: &'a Metadata, parent: Option<&Manifest<'a>>) -> Vec<&'a str> {
    let mut names: BTreeSet<&str> = parent.iter().flat_map(|parent| &parent.delta_channels).copied().collect();
    for (name, blob) in put.values.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?))) {
        match is_delta_snapshot(blob) {
            Some(true) => names.insert(name),
            Some(false) if metadata.text("source") == Some("loop") => names.remove(name),
            _ => false,
        };
    }
    names.extend(metadata.delta_channels());
    names.into_iter().collect()
}
