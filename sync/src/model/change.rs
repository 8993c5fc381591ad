//! How operations write. Each builds a [`Change`] aside, so that one that stops halfway leaves nothing behind;
//! finished changes gather in the thread's draft, which becomes one commit or is undone.

use bytes::Bytes;

use super::{
    commit::{Commit, Head, Summary},
    delta::Delta,
    now,
    record::{Body, Record, Slot, encode},
    thread::Thread,
};
use crate::api::{batch::Blob, error::Result};

/// A value up to this size is kept in the record that uses it.
const INLINE_BYTES: usize = 128;

pub struct Change {
    pub summary: Summary,
    wipe: bool,
    removed: Vec<u64>,
    records: Vec<Record>,
    /// What new records unpack to, with their seq and the base that they supersede in the memo.
    unpacked: Vec<(u64, u64, Bytes)>,
}

pub(super) struct Draft {
    before: Summary,
    wipe: bool,
    removed: Vec<u64>,
    records: Vec<Record>,
    bytes: usize,
}

impl Change {
    /// A change that is no activity of the thread's users.
    pub fn upkeep(thread: &Thread) -> Self {
        let summary = thread.summary.clone();
        Self { summary, wipe: false, removed: Vec::new(), records: Vec::new(), unpacked: Vec::new() }
    }

    pub fn write(thread: &Thread) -> Self {
        let mut change = Self::upkeep(thread);
        change.touch();
        change
    }

    /// Starts the thread's next life.
    pub fn wipe(thread: &Thread) -> Self {
        let life = thread.head.number + 1;
        let Summary { namespace, deleted_at, ttl_seconds, .. } = thread.summary.clone();
        let summary = Summary { life, generation: life, deleted_at, ttl_seconds, ..Summary::new(namespace, None) };
        let mut change = Self { summary, wipe: true, ..Self::upkeep(thread) };
        change.touch();
        change
    }

    fn touch(&mut self) {
        let (summary, now) = (&mut self.summary, now());
        if summary.checkpoints == 0 {
            summary.created_at = now;
        }
        (summary.written_at, summary.updated_at) = (now, now);
    }

    pub fn add(&mut self, lookup: Bytes, base: u64, body: &Body) -> u64 {
        let seq = self.summary.next_seq;
        self.summary.next_seq += 1;
        self.insert(Record { seq, base, lookup, data: encode(body).into() });
        seq
    }

    pub fn insert(&mut self, record: Record) {
        self.summary.bytes += record.size() as u64;
        if let Some(kind @ b'a'..=b'z') = record.lookup.first() {
            self.summary.kinds |= 1 << (kind - b'a');
        }
        self.records.push(record);
    }

    pub fn remove(&mut self, thread: &Thread, record: &Record) {
        self.summary.generation = thread.head.number + 1;
        self.summary.bytes = self.summary.bytes.saturating_sub(record.size() as u64);
        self.removed.push(record.seq);
    }

    /// Adds a record that holds `bytes` as a difference from `base`, or whole if that is better.
    pub fn add_packed<'a>(
        &mut self,
        thread: &Thread,
        lookup: Bytes,
        base: Option<u64>,
        bytes: &'a Bytes,
        body: impl FnOnce(Delta<'a>) -> Body<'a>,
    ) -> u64 {
        let (used_base, delta) = pack(thread, base, bytes);
        let seq = self.add(lookup, used_base, &body(delta));
        self.unpacked.push((seq, base.unwrap_or(0), bytes.clone()));
        seq
    }

    /// Stores a value, unless one of the `similar` records holds it already. The first of them is its base.
    pub fn store<'a>(&mut self, thread: &Thread, blob: &'a Blob, similar: [Option<u64>; 2]) -> Slot<'a> {
        let Blob(tag, bytes) = blob;
        if bytes.len() <= INLINE_BYTES {
            return Slot::Inline(blob.into());
        }
        let holds_it = |seq: &u64| {
            let size = thread.records.get(seq).and_then(|record| Some(record.delta().ok()?.size));
            size == Some(bytes.len()) && thread.unpack(*seq).is_ok_and(|stored| stored == bytes)
        };
        let mut similar = similar.into_iter().flatten();
        let seq = similar.clone().find(holds_it);
        let seq = seq.unwrap_or_else(|| self.add_packed(thread, Bytes::new(), similar.next(), bytes, Body::Value));
        Slot::Stored { tag, seq, size: bytes.len() }
    }
}

/// A base that is not at hand is passed over: a write must not wait for SQL only to be smaller.
pub(super) fn pack<'a>(thread: &Thread, base: Option<u64>, bytes: &'a [u8]) -> (u64, Delta<'a>) {
    let continued = base.and_then(|base| {
        let cost = thread.records.get(&base)?.delta().ok()?.cost;
        Some((base, Delta::continuing(&thread.unpack(base).ok()?, cost, bytes)?))
    });
    continued.unwrap_or_else(|| (0, Delta::whole(bytes)))
}

impl Thread {
    /// A change that removes records must be the only one in its commit.
    pub fn stage(&mut self, Change { summary, wipe, removed, records, unpacked }: Change) -> Result<()> {
        let mut draft = self.draft.take().unwrap_or_else(|| Draft::on(self));
        self.edit(summary, wipe, &removed, records.iter().cloned())?;
        for (seq, base, bytes) in unpacked {
            self.memo.get_mut().remove(base);
            self.memo.get_mut().insert(seq, bytes);
        }
        draft.wipe |= wipe;
        draft.removed.extend(removed);
        draft.bytes += records.iter().map(Record::size).sum::<usize>();
        draft.records.extend(records);
        self.draft = Some(draft);
        Ok(())
    }

    pub fn has_draft(&self) -> bool {
        self.draft.is_some()
    }

    pub fn draft_bytes(&self) -> usize {
        self.draft.as_ref().map_or(0, |draft| draft.bytes)
    }

    /// The summary at `head`, without the draft.
    pub fn committed_summary(&self) -> &Summary {
        self.draft.as_ref().map_or(&self.summary, |draft| &draft.before)
    }

    /// The draft, even an empty one, as the next commit. [`Self::accept`] or [`Self::undo`] must follow.
    pub fn propose(&mut self, ttl_seconds: Option<u32>) -> Commit {
        let mut draft = self.draft.take().unwrap_or_else(|| Draft::on(self));
        self.summary.ttl_seconds = ttl_seconds.unwrap_or(self.summary.ttl_seconds);
        let commit = Commit {
            head: Head { number: self.head.number + 1, id: fastrand::u64(1..) },
            previous: self.head.id,
            summary: self.summary.clone(),
            wipe: draft.wipe,
            removed: draft.removed.clone(),
            records: std::mem::take(&mut draft.records),
        };
        self.draft = Some(draft);
        commit
    }

    pub fn accept(&mut self, head: Head) {
        (self.head, self.draft) = (head, None);
    }

    /// False if the draft removed records: this copy of the thread is then of no further use.
    #[must_use]
    pub fn undo(&mut self) -> bool {
        let Some(draft) = self.draft.take() else { return true };
        let added: Vec<u64> = self.records.range(draft.before.next_seq..).map(|(seq, _)| *seq).collect();
        added.into_iter().for_each(|seq| self.remove(seq));
        self.summary = draft.before;
        !draft.wipe && draft.removed.is_empty()
    }
}

impl Draft {
    fn on(thread: &Thread) -> Self {
        Self { before: thread.summary.clone(), wipe: false, removed: Vec::new(), records: Vec::new(), bytes: 0 }
    }
}
