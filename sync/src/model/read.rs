//! Finds a checkpoint, and rebuilds it as a saver wants it.

use bytes::Bytes;
use indexmap::IndexMap;

use super::{
    Step,
    codec::{Short, decode},
    metadata,
    record::{Body, Header, Kind, Manifest, Record, Slot, TaskWrites, WriteRow},
    thread::{Thread, task_group},
};
use crate::api::{
    batch::{Blob, Checkpoint, TranscriptRef, Write},
    error::{Code, Error, Result},
    names::ThreadId,
    rendering::Share,
};

pub(super) const TASKS: &str = "__pregel_tasks";
/// Below this `v`, a checkpoint's pending sends are among its parent's writes.
pub const SENDS_IN_CHANNEL_SINCE: i64 = 4;

/// A stored checkpoint.
#[derive(Clone)]
pub struct Found<'a> {
    pub record: &'a Record,
    pub id: &'a str,
    pub header: Header<'a>,
}

/// A pending write as it now stands.
pub struct Pending<'a> {
    pub record: &'a Record,
    pub path: Short<'a>,
    pub task: Short<'a>,
    /// Seconds since 1970.
    pub at: u64,
    pub row: WriteRow<'a>,
}

/// The slots of a checkpoint's channels and writes.
pub(super) fn slots<'a>(manifest: &'a Manifest, writes: &'a [Pending]) -> impl Iterator<Item = &'a Slot<'a>> {
    manifest.slots().chain(writes.iter().map(|write| &write.row.slot))
}

/// About the size of a checkpoint in an answer, which repeats a task's id and path for each of its writes.
pub(super) fn answer_bytes(manifest: &Manifest, writes: &[Pending]) -> usize {
    let repeated = writes.iter().map(|write| write.task.len() + write.path.len());
    slots(manifest, writes).map(Slot::size).chain(repeated).fold(0, usize::saturating_add)
}

impl<'a> Found<'a> {
    pub fn new(record: &'a Record) -> Result<Self> {
        match record.body()? {
            Body::Checkpoint(header) => Ok(Self { record, id: record.id()?, header }),
            _ => Err(Error::corrupt("a checkpoint was expected")),
        }
    }

    pub fn parent_id(&self) -> Option<&str> {
        self.header.parent.as_deref()
    }
}

impl Thread {
    pub fn check_complete(&self) -> Result<()> {
        if self.summary.is_incomplete() {
            return Err(Code::ThreadIncomplete
                .because("a copy or import into this thread has not finished; repeat it, or delete the thread"));
        }
        Ok(())
    }

    pub(super) fn checkpoint(&self, ns: &str, id: &str) -> Step<Option<Found<'_>>> {
        for record in self.find(&Kind::Checkpoint.key(id.as_bytes()), 0..=0)?.rev() {
            let found = Found::new(record)?;
            if found.header.ns == ns {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(super) fn latest(&self, ns: &str) -> Step<Option<Found<'_>>> {
        if ns.is_empty() {
            let Some((_, seq)) = &self.summary.latest else { return Ok(None) };
            return Ok(Some(Found::new(self.record(*seq)?)?));
        }
        match self.summary.pinned.iter().find(|(pinned, _)| pinned == ns) {
            Some((_, id)) => self.checkpoint(ns, id),
            None => self.greatest_in_subgraph(ns),
        }
    }

    pub(super) fn has_subgraph(&self, ns: &str) -> Step<bool> {
        Ok(self.find(&Kind::Subgraph.hashed_key(&[ns]), 0..=0)?.next().is_some())
    }

    pub(super) fn greatest_in_subgraph(&self, ns: &str) -> Step<Option<Found<'_>>> {
        if !self.has_subgraph(ns)? {
            return Ok(None);
        }
        let (low, high) = Kind::Checkpoint.range();
        self.descend_subgraph(ns, low, high).next().map(|record| Ok(Found::new(record?)?)).transpose()
    }

    /// The checkpoint with this id, or the latest.
    pub fn locate(&self, ns: &str, id: Option<&str>) -> Step<Option<Found<'_>>> {
        self.check_complete()?;
        match id {
            Some(id) => self.checkpoint(ns, id),
            None => self.latest(ns),
        }
    }

    pub(super) fn parent(&self, child: &Found) -> Step<Option<Found<'_>>> {
        child.parent_id().map_or(Ok(None), |parent| self.checkpoint(child.header.ns, parent))
    }

    /// The writes of one task or of all, sorted by task path, task id and index.
    pub(super) fn pending(&self, ns: &str, id: &str, task: Option<&str>) -> Step<Vec<Pending<'_>>> {
        let groups = task.map(task_group).map_or(1..=u64::MAX, |group| group..=group);
        let mut rows = Vec::new();
        for record in self.find(&Kind::Checkpoint.key(id.as_bytes()), groups)?.rev() {
            if let Body::Writes(writes) = record.body()?
                && writes.ns == ns
                && task.is_none_or(|task| *task == *writes.task)
            {
                let TaskWrites { task, path, at, .. } = writes;
                rows.extend(writes.rows.into_iter().map(|row| Pending {
                    record,
                    path: path.clone(),
                    task: task.clone(),
                    at,
                    row,
                }));
            }
        }
        // Of the rows with one task and index, the newest comes first and stays.
        rows.sort_by(|a, b| (&*a.task, a.row.index).cmp(&(&*b.task, b.row.index)));
        rows.dedup_by(|a, b| (&*a.task, a.row.index) == (&*b.task, b.row.index));
        rows.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(rows)
    }

    /// The parent's writes that an old checkpoint's sends are made from.
    pub(super) fn sends(&self, found: &Found, manifest: &Manifest) -> Step<Vec<Pending<'_>>> {
        let Some(parent) = found.parent_id().filter(|_| manifest.v < SENDS_IN_CHANNEL_SINCE) else {
            return Ok(Vec::new());
        };
        let mut writes = self.pending(found.header.ns, parent, None)?;
        writes.retain(|write| write.row.channel == TASKS);
        Ok(writes)
    }

    pub(super) fn blob(&self, slot: &Slot) -> Step<Option<Blob>> {
        Ok(match slot {
            Slot::Inline(value) => Some(value.to_blob()),
            Slot::Stored { tag, seq, .. } => Some(Blob((*tag).to_owned(), self.unpack(*seq)?)),
            Slot::Absent | Slot::Transcript { .. } => None,
        })
    }

    pub(super) fn written_blob(&self, row: &WriteRow) -> Step<Blob> {
        Ok(self.blob(&row.slot)?.ok_or_else(|| Error::corrupt("a write has no value"))?)
    }

    pub(super) fn write(&self, Pending { path, task, row, .. }: &Pending) -> Step<Write> {
        Ok(Write(task.to_string(), row.channel.into(), self.written_blob(row)?, path.to_string(), row.index))
    }

    /// Makes sure that all of a checkpoint's values are at hand, and that the memo can hold them.
    pub(super) fn gather(&self, manifest: &Manifest, writes: &[Pending]) -> Step<()> {
        self.memo.lock().make_room_for(slots(manifest, writes).map(Slot::size).fold(0, usize::saturating_add));
        self.require(slots(manifest, writes).filter_map(Slot::seq))
    }

    pub(super) fn manifest_bytes(&self, found: &Found) -> Step<Bytes> {
        self.unpack(found.record.seq)
    }

    /// With its share of the bytes that reads may hold until they are answered.
    pub fn tuple(&self, name: &ThreadId, found: &Found) -> Step<(Checkpoint, Share)> {
        let bytes = self.manifest_bytes(found)?;
        let manifest: Manifest = decode(&bytes)?;
        let writes = self.pending(found.header.ns, found.id, None)?;
        self.gather(&manifest, &writes)?;
        let share = Share::take(answer_bytes(&manifest, &writes))?;
        let sends = self.sends(found, &manifest)?;
        self.require(sends.iter().filter_map(|send| send.row.slot.seq()))?;

        let (mut values, mut transcripts) = (IndexMap::new(), IndexMap::new());
        for channel in &manifest.channels {
            if let Slot::Transcript { id, head } = channel.slot {
                transcripts.insert(channel.name.to_owned(), TranscriptRef(id.to_owned(), head));
            } else if let Some(blob) = self.blob(&channel.slot)? {
                values.insert(channel.name.to_owned(), blob);
            }
        }
        let checkpoint = Checkpoint {
            thread: name.clone(),
            ns: found.header.ns.to_owned(),
            id: found.id.to_owned(),
            parent: found.parent_id().map(str::to_owned),
            v: manifest.v,
            ts: manifest.ts.to_owned(),
            body: manifest.body.as_ref().map(|body| body.to_blob()),
            metadata: metadata::for_saver(&found.header)?,
            versions: manifest.channels.iter().map(|channel| (channel.name.into(), channel.version.into())).collect(),
            values,
            transcripts,
            writes: writes.iter().map(|write| self.write(write)).collect::<Step<_>>()?,
            sends: sends.iter().map(|send| self.written_blob(&send.row)).collect::<Step<_>>()?,
        };
        Ok((checkpoint, share))
    }
}
