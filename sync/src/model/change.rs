//! How operations write. Each builds a [`Change`] aside, so that one that stops halfway leaves nothing behind;
//! finished changes gather in the thread's draft, which becomes one commit or is undone.

use bytes::Bytes;

use super::{
    codec::encode,
    commit::{Commit, Head, Summary},
    delta::{Delta, resembles},
    now,
    record::{Body, Kind, Record, Slot},
    thread::Thread,
};
use crate::api::{batch::Blob, error::Result};

/// A value up to this size is kept in the record that uses it.
const INLINE_BYTES: usize = 128;
/// A value is compared with the values among this many of the thread's last records.
const RECENT_RECORDS: usize = 10;
/// The search for a base reads this much, and four times the value's own size.
const SCANNED_BYTES: usize = 8 << 10;
/// Below this size, trying a channel's previous value as the base costs less than asking whether they are alike.
const TRUSTING_BYTES: usize = 1024;

pub struct Change {
    pub summary: Summary,
    wipe: bool,
    removed: Vec<u64>,
    records: Vec<Record>,
    /// What new records unpack to, each with the record that it supersedes in the memo.
    unpacked: Vec<(Base, Option<u64>)>,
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

    /// Adds a record that holds `bytes` as a difference from `base`, or whole if that is better.
    pub fn add_packed<'a>(
        &mut self,
        lookup: Bytes,
        (base, superseded): (Option<Base>, Option<u64>),
        bytes: &'a Bytes,
        body: impl FnOnce(Delta<'a>) -> Body<'a>,
    ) -> u64 {
        let (base, delta) = pack(base, bytes);
        let cost = delta.cost;
        let seq = self.add(lookup, base, &body(delta));
        self.unpacked.push((Base { seq, cost, bytes: bytes.clone() }, superseded));
        seq
    }

    /// Stores a value, unless a record holds it already. `similar` are the channel's own earlier values, likeliest
    /// first. Graphs also pass values from channel to channel, so the thread's last few are tried as well.
    pub fn store<'a>(&mut self, thread: &Thread, blob: &'a Blob, similar: [Option<u64>; 2]) -> Slot<'a> {
        let Blob(tag, bytes) = blob;
        if bytes.len() <= INLINE_BYTES {
            return Slot::Inline(blob.into());
        }
        let own = || similar.into_iter().flatten();
        let mut bases: Vec<Base> = own().filter_map(|seq| thread.base(seq)).collect();
        let own_bases = bases.len();
        bases.extend(self.recent_values(thread).filter(|base| own().all(|seq| seq != base.seq)));
        if let Some(same) = bases.iter().find(|base| base.bytes == bytes) {
            return Slot::Stored { tag, seq: same.seq, size: bytes.len() };
        }
        let fallback = bases[..own_bases].first().filter(|_| bytes.len() < TRUSTING_BYTES).cloned();
        let mut unscanned = SCANNED_BYTES + 4 * bytes.len();
        let affordable =
            |base: &Base| unscanned.checked_sub(base.bytes.len()).inspect(|rest| unscanned = *rest).is_some();
        let base = bases.into_iter().filter(affordable).find(|base| base.resembles(bytes)).or(fallback);
        let seq = self.add_packed(Bytes::new(), (base, own().next()), bytes, Body::Value);
        Slot::Stored { tag, seq, size: bytes.len() }
    }

    /// Newest first, and only those that need no rebuilding.
    fn recent_values(&self, thread: &Thread) -> impl Iterator<Item = Base> {
        let added = self.unpacked.iter().rev().map(|(base, _)| Some(base.clone()));
        let stored = thread.records.values().rev().map(|record| {
            let is_at_hand = record.lookup.is_empty() && thread.memo.lock().contains(record.seq);
            is_at_hand.then(|| thread.base(record.seq))?
        });
        added.chain(stored).take(RECENT_RECORDS).flatten()
    }
}

/// A record that others can be differences from.
#[derive(Clone)]
pub struct Base {
    seq: u64,
    cost: usize,
    bytes: Bytes,
}

impl Base {
    pub(super) fn resembles(&self, bytes: &[u8]) -> bool {
        resembles(&self.bytes, bytes)
    }
}

/// The difference, and the seq of its base or 0.
pub(super) fn pack(base: Option<Base>, bytes: &[u8]) -> (u64, Delta<'_>) {
    let continued = base.and_then(|base| Some((base.seq, Delta::continuing(&base.bytes, base.cost, bytes)?)));
    continued.unwrap_or_else(|| (0, Delta::whole(bytes)))
}

impl Thread {
    /// `None` if it is not at hand: a write must not wait for SQL only to be smaller.
    pub(super) fn base(&self, seq: u64) -> Option<Base> {
        Some(Base { seq, cost: self.records.get(&seq)?.delta().ok()?.cost, bytes: self.unpack(seq).ok()? })
    }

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
