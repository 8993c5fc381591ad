//! Stores a checkpoint that was posted as JSON: a partial update that LangGraph can continue from.

use std::{
    collections::HashSet,
    time::{SystemTime, UNIX_EPOCH},
};

use indexmap::IndexMap;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Step,
    change::Change,
    codec::decode,
    commit::Origin,
    guard::{Guard, Proposal},
    key::digest,
    metadata::{COUNTERS, Metadata},
    put::{Arrival, Finished, check_address, check_channel, deleted},
    read::Found,
    record::{Body, Channel, Kind, Manifest, Receipt, Slot, Version},
    rfc3339,
    thread::Thread,
};
use crate::api::{
    batch::{self, Blob},
    error::{Code, Result},
    limits,
    names::{ThreadId, check_name, check_size},
    readable::{Conditions, NewCheckpoint},
};

/// The checkpoint format that today's LangGraph writes.
const CURRENT_FORMAT: i64 = 4;

pub struct Post {
    pub thread: ThreadId,
    pub ns: String,
    values: IndexMap<String, Blob>,
    remove: HashSet<String>,
    metadata: Blob,
    pub fields: Metadata,
    id: Option<String>,
    parent: Option<String>,
    if_match: Option<Vec<String>>,
    /// The hashes of the idempotency key and of the request.
    receipt: Option<([u8; 12], [u8; 12])>,
    /// The id that it gets if it names none. It stays the same while history is loaded for it.
    generated: Uuid,
    /// The ids that earlier tries chose. A try whose outcome is unknown may have been stored.
    tried: Vec<String>,
}

pub struct Posted {
    pub id: String,
    pub parent: Option<String>,
    pub warning: Option<String>,
}

impl Post {
    pub fn new(thread: ThreadId, ns: String, new: NewCheckpoint, conditions: Conditions) -> Result<Self> {
        let plain = |json| Blob::plain(Box::<str>::from(json).into_string());
        check_address(&ns, new.id.as_deref().unwrap_or("generated"))?;
        check_size("the parent's id", new.parent_id.as_ref().map_or(0, String::len), limits::CHECKPOINT_ID_BYTES)?;
        check_size("the checkpoint, in channels,", new.values.len(), limits::CHANNELS)?;
        let values: IndexMap<_, _> = new.values.into_iter().map(|(name, json)| (name, plain(json))).collect();
        values.iter().try_for_each(|(name, value)| check_channel(name, Some(value)))?;
        if let Some(name) = new.remove.iter().find(|name| values.contains_key(*name)) {
            return Err(Code::InvalidRequest.because(format!("the channel {name:?} is in both values and remove")));
        }
        let metadata = new.metadata.map_or_else(|| Blob::plain("{}"), plain);
        let fields = Metadata::parse("metadata", &(&metadata).into())?;

        let mut receipt = None;
        if let Some(key) = conditions.idempotency_key {
            check_name("the idempotency key", &key, limits::NAME_BYTES)?;
            let address = super::codec::encode(&(&ns, &new.id, &new.parent_id, &new.remove));
            let content = values.iter().flat_map(|(name, value)| [name.as_bytes(), &value.1]);
            receipt = Some((digest([key.as_bytes()]), digest([&address[..], &metadata.1].into_iter().chain(content))));
        }
        let (remove, if_match) = (new.remove.into_iter().collect(), conditions.if_match);
        let (id, parent) = (new.id, new.parent_id);
        Ok(Self {
            thread,
            ns,
            values,
            remove,
            metadata,
            fields,
            id,
            parent,
            if_match,
            receipt,
            generated: new_id(ticks_now()),
            tried: Vec::new(),
        })
    }

    pub fn size(&self) -> usize {
        self.values.values().chain([&self.metadata]).map(|value| value.1.len()).sum()
    }
}

impl Posted {
    fn earlier(id: &str, parent: Option<&str>) -> Self {
        Self { id: id.to_owned(), parent: parent.map(str::to_owned), warning: None }
    }
}

impl Thread {
    pub fn post(&mut self, post: &mut Post, guard: Option<&Guard>) -> Step<Posted> {
        self.check_complete()?;
        if let Some(posted) = self.find_repeat(post)? {
            return Ok(posted);
        }
        // The latest may have come from a clock that is ahead.
        let latest = self.latest(&post.ns)?.and_then(|latest| Uuid::try_parse(latest.id).ok());
        if let Some(time) =
            latest.filter(|id| id.get_version_num() == 6 && *id >= post.generated).and_then(|id| id.get_timestamp())
            && let next = new_id(time.to_gregorian().0 + 1)
            && next > post.generated
        {
            post.generated = next;
        }
        let (change, posted) = self.plan_post(post, guard)?;
        self.stage(change)?;
        post.tried.push(posted.id.clone());
        Ok(posted)
    }

    fn find_repeat(&self, post: &Post) -> Step<Option<Posted>> {
        if let Some((key, request)) = post.receipt {
            let (low, high) = Kind::Receipt.range();
            for record in self.descend(low, high).take(limits::IDEMPOTENCY_KEYS) {
                if let Body::Receipt(receipt) = record?.body()?
                    && receipt.key == key
                {
                    if receipt.request != request {
                        let detail = "this Idempotency-Key was used for a different request; use a new one";
                        return Err(Code::IdempotencyMismatch.because(detail).into());
                    }
                    return Ok(Some(Posted::earlier(receipt.id, receipt.parent)));
                }
            }
        }
        for id in post.id.iter().chain(&post.tried) {
            let Some(found) = self.checkpoint(&post.ns, id)? else { continue };
            if self.is_result_of(&found, post)? {
                return Ok(Some(Posted::earlier(id, found.parent_id())));
            }
            if post.id.is_some() {
                let detail = format!("the checkpoint {id:?} exists with other content; leave out id to get a new one");
                return Err(Code::CheckpointExists.because(detail).into());
            }
        }
        Ok(None)
    }

    fn is_result_of(&self, found: &Found, post: &Post) -> Step<bool> {
        let bytes = self.manifest_bytes(found)?;
        let manifest: Manifest = decode(&bytes)?;
        let channels = manifest.by_name();
        for (name, value) in &post.values {
            let Some(channel) = channels.get(name.as_str()) else { return Ok(false) };
            if self.blob(&channel.slot)?.as_ref() != Some(value) {
                return Ok(false);
            }
        }
        Ok(found.header.metadata == (&post.metadata).into()
            && post.parent.as_deref().is_none_or(|parent| found.parent_id() == Some(parent))
            && !post.remove.iter().any(|name| channels.contains_key(name.as_str())))
    }

    fn plan_post(&self, post: &Post, guard: Option<&Guard>) -> Step<(Change, Posted)> {
        let latest = self.latest(&post.ns)?;
        check_precondition(post, latest.as_ref())?;
        let parent = self.parent_of_post(post, latest.as_ref())?;
        let parent_bytes = parent.as_ref().map(|parent| self.manifest_bytes(parent)).transpose()?;
        let before: Option<Manifest> = parent_bytes.as_deref().map(decode).transpose()?;
        if let Some((parent, before)) = parent.as_ref().zip(before.as_ref()) {
            self.check_writable(post, parent, before)?;
        }

        let mut change = Change::write(self);
        let (version, ts) = (next_version(before.as_ref()), rfc3339(change.summary.written_at));
        let old = before.iter().flat_map(|before| &before.channels);
        let mut channels: IndexMap<_, _> =
            old.filter(|old| !post.remove.contains(old.name)).map(|old| (old.name, old.clone())).collect();
        for (name, value) in &post.values {
            let similar = channels.get(name.as_str()).and_then(|old| old.slot.seq());
            let slot = change.store(self, value, [similar, None]);
            channels.insert(name, Channel { name, version: (&version).into(), slot });
        }
        check_size("the checkpoint, in channels,", channels.len(), limits::CHANNELS)?;
        let manifest = Manifest {
            v: before.as_ref().map_or(CURRENT_FORMAT, |before| before.v),
            delta_channels: before.as_ref().map(|before| before.delta_channels.clone()).unwrap_or_default(),
            body: before.as_ref().and_then(|before| before.body.clone()),
            channels: channels.into_values().collect(),
            ts: &ts,
        };
        let mut warning = None;
        if let Some(guard) = guard.filter(|_| post.ns.is_empty()) {
            let changed = post.values.iter().map(|(name, value)| (name.as_str(), value)).collect();
            let proposal = Proposal { before: before.as_ref(), after: &manifest, changed, overtakes: None };
            warning = guard.check(post.thread.as_str(), &proposal)?;
        }

        let id = post.id.clone().unwrap_or_else(|| post.generated.to_string());
        let parent_id = parent.as_ref().map(|parent| parent.id);
        if let Some((key, request)) = post.receipt {
            let lookup = Kind::Receipt.key(&change.summary.next_seq.to_be_bytes());
            change.add(lookup, 0, &Body::Receipt(Receipt { key, request, id: &id, parent: parent_id }));
        }
        let runtime = runtime_metadata(parent.as_ref())?;
        let finished = Finished {
            name: &post.thread,
            ns: &post.ns,
            id: &id,
            parent: parent_id,
            base: parent.as_ref(),
            metadata: ((&post.metadata).into(), &post.fields),
            runtime: Some(&runtime),
            manifest: &manifest,
            warning: warning.as_deref(),
            arrival: if post.id.is_some() { Arrival::New } else { Arrival::Newest },
        };
        self.add_checkpoint(&mut change, finished, latest.as_ref())?;
        Ok((change, Posted { id, parent: parent_id.map(str::to_owned), warning }))
    }

    fn parent_of_post<'a>(&'a self, post: &Post, latest: Option<&Found<'a>>) -> Step<Option<Found<'a>>> {
        if self.summary.is_deleted() && !post.ns.is_empty() {
            return Err(deleted().into());
        }
        let Some(id) = &post.parent else { return Ok(latest.cloned()) };
        match self.checkpoint(&post.ns, id)? {
            None if matches!(self.summary.origin, Origin::Deleted { .. }) => Err(deleted().into()),
            None => Err(Code::ParentMissing.because(format!("the thread has no checkpoint {id:?} to continue")).into()),
            parent => Ok(parent),
        }
    }

    fn check_writable(&self, post: &Post, parent: &Found, before: &Manifest) -> Step<()> {
        let transcripts = before.channels.iter().filter(|channel| matches!(channel.slot, Slot::Transcript { .. }));
        let mut reserved = transcripts.map(|channel| channel.name).chain(before.delta_channels.iter().copied());
        if let Some(name) = reserved.find(|name| post.values.contains_key(*name) || post.remove.contains(*name)) {
            let detail = format!("{name:?} is a delta or transcript channel; change it through the graph");
            return Err(Code::ChannelNotWritable.because(detail).into());
        }
        if before.delta_channels.is_empty() {
            return Ok(());
        }
        // A child would take these writes for applied, and their step would then run again.
        let pending = self.pending(&post.ns, parent.id, None)?;
        let Some(write) = pending.iter().find(|write| before.delta_channels.contains(&write.row.channel)) else {
            return Ok(());
        };
        let name = write.row.channel;
        let detail =
            format!("the parent has pending writes to the delta channel {name:?}; update it through the graph");
        Err(Code::ChannelNotWritable.because(detail).into())
    }
}

fn check_precondition(post: &Post, latest: Option<&Found>) -> Result<()> {
    let Some(expected) = &post.if_match else { return Ok(()) };
    let detail = match latest {
        Some(latest) if expected.iter().any(|id| id == "*" || id == latest.id) => return Ok(()),
        Some(latest) => format!("the latest checkpoint is now {:?}; read it and try again", latest.id),
        None => "the thread has no checkpoint; leave out If-Match to start it".to_owned(),
    };
    Err(Code::PreconditionFailed.because(detail))
}

fn runtime_metadata(parent: Option<&Found>) -> Result<String> {
    let mut before = parent.map(|parent| Metadata::for_langgraph(&parent.header)).transpose()?.unwrap_or_default();
    let mut runtime = json!({"source": "update", "step": before.step().map_or(0, |step| step.saturating_add(1))});
    runtime["parents"] = before.0.remove("parents").unwrap_or_else(|| Value::Object(Default::default()));
    for name in [COUNTERS, "delta_writes_versioned"] {
        if let Some(value) = before.0.remove(name) {
            runtime[name] = value;
        }
    }
    Ok(runtime.to_string())
}

/// LangGraph compares a thread's versions with each other, so the next one has the type of the greatest.
fn next_version(parent: Option<&Manifest>) -> batch::Version {
    let versions = parent.iter().flat_map(|parent| &parent.channels).map(|channel| match channel.version {
        Version::Integer(count) => (count, channel.version),
        Version::Float(number) => (number as i64, channel.version),
        Version::Text(text) => {
            (text.split('.').next().and_then(|count| count.parse().ok()).unwrap_or(0), channel.version)
        }
    });
    let (count, greatest) = versions.max_by_key(|(count, _)| *count).unwrap_or((0, Version::Integer(0)));
    let count = count.saturating_add(1);
    match greatest {
        Version::Integer(_) => batch::Version::Integer(count),
        Version::Float(_) => batch::Version::Float(count as f64 + fastrand::f64()),
        Version::Text(_) => batch::Version::Text(format!("{count:032}.{:016x}", fastrand::u64(..))),
    }
}

/// A UUIDv6, as LangGraph makes them.
fn new_id(ticks: u64) -> Uuid {
    let node = std::array::from_fn(|_| fastrand::u8(..));
    uuid::Builder::from_sorted_gregorian_timestamp(ticks, fastrand::u16(..), &node).into_uuid()
}

fn ticks_now() -> u64 {
    const TICKS_BEFORE_1970: u64 = 0x01b2_1dd2_1381_4000;
    TICKS_BEFORE_1970 + (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() / 100) as u64
}
