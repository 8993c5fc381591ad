//! A thread in memory: the records at hand, and which of the others are known not to exist.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    Halt, Need, Step,
    change::Draft,
    commit::{Commit, Head, Image, Summary},
    memo::Memo,
    ranges::Ranges,
    record::{Body, Kind, Record, just_above},
};
use crate::api::error::{Error, Result};

/// What a record costs in memory beyond its bytes.
const RECORD_OVERHEAD: usize = 300;
const ABOVE_ALL_KEYS: Bytes = Bytes::from_static(&[0xff]);

pub struct Thread {
    pub head: Head,
    pub summary: Summary,
    pub(super) records: BTreeMap<u64, Record>,
    /// Lookup key, group and seq. A checkpoint's group is 0; that of writes is their [`task_group`].
    index: BTreeSet<(Bytes, u64, u64)>,
    /// The `checkpoint_ns`, lookup key and seq of checkpoints outside the root.
    subgraphs: BTreeSet<(Bytes, Bytes, u64)>,
    /// Every record whose lookup key or seq is in these ranges is at hand.
    pub(super) keys: Ranges<Bytes>,
    pub(super) seqs: Ranges<u64>,
    pub(super) memo: Mutex<Memo>,
    /// The stored value that a task last wrote to each channel, which the next checkpoint often repeats.
    pub(super) last_written: HashMap<String, u64>,
    pub(super) draft: Option<Draft>,
    bytes: usize,
}

pub(super) fn task_group(task: &str) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(task) | 1
}

impl Thread {
    /// A thread that has no other records than those it will be given.
    pub fn whole(head: Head, summary: Summary) -> Self {
        Self {
            head,
            summary,
            records: BTreeMap::new(),
            index: BTreeSet::new(),
            subgraphs: BTreeSet::new(),
            keys: Ranges::of(Bytes::new(), ABOVE_ALL_KEYS),
            seqs: Ranges::of(0, u64::MAX),
            memo: Mutex::default(),
            last_written: HashMap::new(),
            draft: None,
            bytes: 0,
        }
    }

    /// A thread of which only the summary is known.
    pub fn unread(head: Head, summary: Summary) -> Self {
        let mut keys = Ranges::default();
        for kind in [Kind::Receipt, Kind::Subgraph, Kind::Transcript] {
            if summary.kinds & kind.bit() == 0 {
                let (low, high) = kind.range();
                keys.add(low, high);
            }
        }
        Self { keys, seqs: Ranges::of(summary.next_seq, u64::MAX), ..Self::whole(head, summary) }
    }

    pub fn from_image(Image { head, summary, keys, seqs, records }: Image) -> Result<Self> {
        check_counts(head, &summary)?;
        let mut thread = Self { keys, seqs, ..Self::whole(head, summary) };
        records.into_iter().try_for_each(|record| thread.insert(record))?;
        Ok(thread)
    }

    /// Follows a commit that was made elsewhere.
    pub fn apply(&mut self, commit: Commit) -> Result<()> {
        if commit.previous != self.head.id {
            return Err(Error::corrupt("a commit does not follow the one before it"));
        }
        check_counts(commit.head, &commit.summary)?;
        self.head = commit.head;
        self.edit(commit.summary, commit.wipe, &commit.removed, commit.records)
    }

    pub(super) fn edit(
        &mut self,
        summary: Summary,
        wipe: bool,
        removed: &[u64],
        records: impl IntoIterator<Item = Record>,
    ) -> Result<()> {
        if wipe {
            *self = Self::whole(self.head, summary);
        } else {
            self.summary = summary;
        }
        removed.iter().for_each(|seq| self.remove(*seq));
        records.into_iter().try_for_each(|record| self.insert(record))
    }

    /// Takes records that were loaded, and the need that they meet in full.
    pub fn supply(&mut self, met: Need, records: Vec<Record>) -> Result<()> {
        for record in records {
            // SQL can be ahead of this copy.
            if record.seq < self.summary.next_seq && !self.records.contains_key(&record.seq) {
                self.insert(record)?;
            }
        }
        match met {
            Need::Keys { low, high } => self.keys.add(low, high),
            Need::Span { from, to } => self.seqs.add(from, to),
            Need::Records(seqs) if seqs.iter().all(|seq| self.records.contains_key(seq)) => {}
            Need::Records(_) => return Err(Error::corrupt("a record is missing")),
            Need::Whole => (self.keys, self.seqs) = (Ranges::of(Bytes::new(), ABOVE_ALL_KEYS), Ranges::of(0, u64::MAX)),
        }
        Ok(())
    }

    fn insert(&mut self, record: Record) -> Result<()> {
        if self.records.contains_key(&record.seq) || !(record.base < record.seq && record.seq < self.summary.next_seq) {
            return Err(Error::corrupt("a record is out of sequence"));
        }
        if !record.lookup.is_empty() {
            let (group, ns) = placement(&record)?;
            self.index.insert((record.lookup.clone(), group, record.seq));
            if let Some(ns) = ns {
                self.subgraphs.insert((ns, record.lookup.clone(), record.seq));
            }
        }
        self.bytes += record.size() + RECORD_OVERHEAD;
        self.records.insert(record.seq, record);
        Ok(())
    }

    pub(super) fn remove(&mut self, seq: u64) {
        let Some(record) = self.records.remove(&seq) else { return };
        self.bytes -= record.size() + RECORD_OVERHEAD;
        self.memo.get_mut().remove(seq);
        self.last_written.clear();
        if let Ok((group, ns)) = placement(&record) {
            self.index.remove(&(record.lookup.clone(), group, seq));
            if let Some(ns) = ns {
                self.subgraphs.remove(&(ns, record.lookup, seq));
            }
        }
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        1500 + self.bytes + self.memo_bytes()
    }

    /// Follows the size of the state that was last used.
    pub fn memo_bytes(&self) -> usize {
        self.memo.lock().bytes()
    }

    pub fn is_whole(&self) -> bool {
        *self.seqs.floor(&u64::MAX) == 0 && self.keys.floor(&ABOVE_ALL_KEYS).is_empty()
    }

    /// A record that something refers to, and so has to exist.
    pub(super) fn record(&self, seq: u64) -> Step<&Record> {
        self.records.get(&seq).ok_or_else(|| Halt::Need(Need::Records(vec![seq])))
    }

    /// Asks for all that are missing in one go.
    pub(super) fn require(&self, seqs: impl IntoIterator<Item = u64>) -> Step<()> {
        let missing: BTreeSet<u64> = seqs.into_iter().filter(|seq| !self.records.contains_key(seq)).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Need(Need::Records(missing.into_iter().collect()))) }
    }

    /// `None` if it was pruned.
    pub(super) fn at(&self, seq: u64) -> Step<Option<&Record>> {
        match self.records.get(&seq) {
            None if (1..self.summary.next_seq).contains(&seq) && !self.seqs.contains(&seq) => {
                Err(Halt::Need(Need::Span { from: seq, to: self.summary.next_seq }))
            }
            record => Ok(record),
        }
    }

    /// The records with this key and a group in the range, oldest first within each group.
    pub(super) fn find(
        &self,
        key: &Bytes,
        groups: std::ops::RangeInclusive<u64>,
    ) -> Step<impl DoubleEndedIterator<Item = &Record> + use<'_>> {
        if !self.keys.contains(key) {
            // New checkpoints arrive at the top and walks through history go down, so those keys come along.
            let top = Bytes::from(vec![key[0] + 1]);
            let high = if *self.keys.floor(&top) == top { top } else { just_above(key) };
            return Err(Halt::Need(Need::Keys { low: key.slice(..1), high }));
        }
        let entries = self.index.range((key.clone(), *groups.start(), 0)..=(key.clone(), *groups.end(), u64::MAX));
        Ok(entries.map(|entry| &self.records[&entry.2]))
    }

    /// The records with keys in `low..high`, greatest key first, and newest first within a group.
    pub(super) fn descend(&self, low: Bytes, high: Bytes) -> impl Iterator<Item = Step<&Record>> {
        let floor = self.keys.floor(&high).max(&low).min(&high).clone();
        let known = self.index.range((floor.clone(), 0, 0)..(high, 0, 0)).rev();
        let rest = (low < floor).then(|| Err(Halt::Need(Need::Keys { low, high: floor })));
        known.map(|entry| Ok(&self.records[&entry.2])).chain(rest)
    }

    /// Like [`Self::descend`], for the checkpoints of one `checkpoint_ns` that is not the root.
    pub(super) fn descend_subgraph(&self, ns: &str, low: Bytes, high: Bytes) -> impl Iterator<Item = Step<&Record>> {
        let ns = Bytes::copy_from_slice(ns.as_bytes());
        let floor = self.keys.floor(&high).max(&low).min(&high).clone();
        let known = self.subgraphs.range((ns.clone(), floor.clone(), 0)..(ns, high, 0)).rev();
        let rest = (low < floor).then(|| Err(Halt::Need(Need::Keys { low, high: floor })));
        known.map(|entry| Ok(&self.records[&entry.2])).chain(rest)
    }

    /// The value or manifest that a record holds as a difference.
    pub(super) fn unpack(&self, seq: u64) -> Step<Bytes> {
        let mut memo = self.memo.lock();
        let (mut chain, mut at) = (Vec::new(), seq);
        let start = loop {
            match memo.get(at) {
                Some(bytes) if at == seq => return Ok(bytes),
                Some(bytes) => break bytes,
                None if at == 0 => break Bytes::new(),
                None => {}
            }
            let record = self.record(at)?;
            if record.base >= at {
                return Err(Error::corrupt("a base is not older than its record").into());
            }
            chain.push(record.delta()?);
            at = record.base;
        };
        let mut bytes = start.to_vec();
        chain.iter().rev().try_for_each(|delta| delta.apply(&mut bytes))?;
        bytes.shrink_to_fit();
        let bytes = Bytes::from(bytes);
        memo.insert(seq, bytes.clone());
        Ok(bytes)
    }
}

/// No real thread comes near these bounds, and sums of such numbers cannot overflow.
fn check_counts(head: Head, summary: &Summary) -> Result<()> {
    let counts = [head.number, summary.next_seq, summary.checkpoints, summary.bytes];
    let sound = summary.next_seq > 0 && counts.iter().all(|count| *count < 1 << 60);
    if sound { Ok(()) } else { Err(Error::corrupt("a summary's counts are impossible")) }
}

/// A record's group, and its `checkpoint_ns` if it is a checkpoint outside the root.
fn placement(record: &Record) -> Result<(u64, Option<Bytes>)> {
    if !record.is(Kind::Checkpoint) {
        return Ok((0, None));
    }
    Ok(match record.body()? {
        Body::Writes(writes) => (task_group(&writes.task), None),
        Body::Checkpoint(header) if !header.ns.is_empty() => (0, Some(record.data.slice_ref(header.ns.as_bytes()))),
        _ => (0, None),
    })
}
