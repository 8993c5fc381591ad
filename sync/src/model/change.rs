//! How operations write. Each builds a [`Change`] aside, so that one that stops halfway leaves nothing behind;
//! finished changes gather in the thread's draft, which becomes one commit or is undone.

use bytes::Bytes;

use super::{
    codec::encode,
    commit::{Commit, Head, Summary},
    now,
    packing::Base,
    record::{Body, Kind, Record},
    thread::Thread,
};
use crate::api::error::Result;

pub struct Change {
    pub summary: Summary,
    wipe: bool,
    removed: Vec<u64>,
    records: Vec<Record>,
    /// What new records unpack to, each with the record that it supersedes in the memo.
    pub(super) unpacked: Vec<(Base, Option<u64>)>,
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
        self.summary.kinds |= Kind::bit_of(&record.lookup);
        self.records.push(record);
    }

    pub fn remove(&mut self, thread: &Thread, record: &Record) {
        self.summary.generation = thread.head.number + 1;
        self.summary.bytes = self.summary.bytes.saturating_sub(record.size() as u64);
        self.removed.push(record.seq);
    }
}

impl Thread {
    /// A change that removes records must be the only one in its commit.
    pub fn stage(&mut self, Change { summary, wipe, removed, records, unpacked }: Change) -> Result<()> {
        let mut draft = self.draft.take().unwrap_or_else(|| Draft::on(self));
        self.edit(summary, wipe, &removed, records.iter().cloned())?;
        for (Base { seq, bytes, .. }, superseded) in unpacked {
            superseded.inspect(|seq| self.memo.get_mut().remove(*seq));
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
