//! Checkpoints and threads as JSON.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    Step,
    codec::decode,
    commit::{Position, Summary},
    history::is_trigger,
    read::{Found, answer_bytes},
    record::{Channel, Header, Manifest, Slot, WriteRow},
    render::{render, render_text},
    rfc3339,
    thread::Thread,
};
use crate::api::{
    batch::Blob,
    names::ThreadId,
    readable::{CheckpointView, Json, PendingWrite, ThreadStatus, ThreadView, Unresolved},
    rendering::Share,
    status::Durability,
};

/// A view whose `durability` is known only once the tier has answered.
pub struct Unsettled {
    view: CheckpointView,
    position: Position,
    _share: Share,
}

impl Unsettled {
    pub(super) fn unresolved(&self) -> &IndexMap<String, Unresolved> {
        &self.view.unresolved
    }

    /// `unsynced` is the first record that SQL lacks.
    pub fn settle(mut self, unsynced: Option<Position>) -> CheckpointView {
        if self.view.id.is_some() && unsynced.is_some_and(|first| first <= self.position) {
            self.view.durability = Durability::Hot;
        }
        self.view
    }
}

pub(super) fn empty_object() -> Json {
    RawValue::from_string("{}".to_owned()).expect("this is JSON")
}

pub fn metadata(header: Option<&Header>) -> Json {
    header.and_then(|header| render(header.metadata.tag, &header.metadata.bytes).ok()).unwrap_or_else(empty_object)
}

/// LangGraph's triggers are not state. A posted channel of such a name is.
pub(super) fn is_shown(channel: &Channel) -> bool {
    let tag = match &channel.slot {
        Slot::Inline(value) => value.tag,
        Slot::Stored { tag, .. } => tag,
        _ => "",
    };
    tag == Blob::PLAIN || !is_trigger(channel.name)
}

impl Summary {
    pub fn view(&self, metadata: Json) -> Option<ThreadView> {
        Some(ThreadView {
            thread_id: self.name.clone().filter(|_| self.exists())?,
            status: if self.waiting > 0 { ThreadStatus::Interrupted } else { ThreadStatus::Idle },
            latest_id: self.latest.as_ref().map(|(id, _)| id.clone()),
            metadata,
            checkpoints: self.checkpoints,
            bytes: self.bytes,
            created_at: rfc3339(self.created_at),
            updated_at: rfc3339(self.updated_at),
            durability: Durability::Durable,
            dead_letter: false,
        })
    }
}

impl Thread {
    /// The view of a `checkpoint_ns` that has no checkpoint.
    pub(super) fn empty_view(&self, name: &ThreadId, ns: &str) -> Unsettled {
        let view = CheckpointView {
            id: None,
            parent_id: None,
            thread_id: name.clone(),
            checkpoint_ns: ns.to_owned(),
            created_at: None,
            values: IndexMap::new(),
            unresolved: IndexMap::new(),
            metadata: empty_object(),
            pending_writes: Vec::new(),
            durability: Durability::Durable,
        };
        Unsettled { view, position: self.summary.position(0), _share: Share::default() }
    }

    pub fn view(&self, name: &ThreadId, found: &Found, with_values: bool) -> Step<Unsettled> {
        let bytes = self.manifest_bytes(found)?;
        let manifest: Manifest = decode(&bytes)?;
        let writes = self.pending(found.header.ns, found.id, None)?;
        let mut view = self.empty_view(name, found.header.ns).view;
        let _share = Share::take(if with_values { answer_bytes(&manifest, &writes) } else { 0 })?;
        if with_values {
            self.gather(&manifest, &writes)?;
            for channel in manifest.channels.iter().filter(|channel| is_shown(channel)) {
                match self.channel_json(found.header.ns, &manifest, channel)? {
                    Some(Ok(value)) => drop(view.values.insert(channel.name.to_owned(), value)),
                    Some(Err(reason)) => drop(view.unresolved.insert(channel.name.to_owned(), reason)),
                    None => {}
                }
            }
        }
        for write in &writes {
            view.pending_writes.push(self.write_view(&write.task, &write.path, &write.row, with_values)?);
        }
        view.id = Some(found.id.to_owned());
        view.parent_id = found.parent_id().map(str::to_owned);
        view.created_at = Some(manifest.ts.to_owned());
        view.metadata = metadata(Some(&found.header));
        Ok(Unsettled { view, position: self.summary.position(found.record.seq), _share })
    }

    pub(super) fn write_view(&self, task: &str, path: &str, row: &WriteRow, with_value: bool) -> Step<PendingWrite> {
        let blob = with_value.then(|| self.written_blob(row)).transpose()?;
        let rendered = blob.map(|Blob(tag, bytes)| render(&tag, &bytes));
        Ok(PendingWrite {
            task_id: task.to_owned(),
            task_path: path.to_owned(),
            channel: row.channel.to_owned(),
            unresolved: rendered.as_ref().and_then(|rendered| rendered.as_ref().err().copied()),
            value: rendered.and_then(Result::ok),
        })
    }

    /// `None` if the channel is empty.
    pub(super) fn channel_json(
        &self,
        ns: &str,
        manifest: &Manifest,
        channel: &Channel,
    ) -> Step<Option<Result<Json, Unresolved>>> {
        Ok(match &channel.slot {
            Slot::Absent => manifest.delta_channels.contains(&channel.name).then_some(Err(Unresolved::Delta)),
            Slot::Inline(value) => Some(render(value.tag, &value.bytes)),
            Slot::Stored { tag, seq, .. } => Some(render(tag, &self.unpack(*seq)?)),
            Slot::Transcript { id, head } => {
                let entries = self.entries_through(ns, id, *head)?;
                let texts: Result<Vec<_>, _> =
                    entries.iter().map(|(_, value)| render_text(value.tag, &value.bytes)).collect();
                Some(texts.and_then(|texts| render(Blob::PLAIN, format!("[{}]", texts.join(",")).as_bytes())))
            }
        })
    }
}
