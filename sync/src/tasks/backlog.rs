//! The commits that this gateway has sent to Redis and SQL does not have yet. Each is kept from before it is sent, so
//! an acknowledged write is always in two places. The backlog also knows when each namespace is due for a sync.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::held::Proposal;
use crate::{
    api::error::Code,
    model::{
        codec::encode,
        commit::{Commit, Head},
        key::{Key, Scope},
    },
    tiers::{
        Fault, Tiered,
        redis::frame::{Extent, Frame},
        sql::Letter,
    },
};

/// What a kept commit, and each of its records, costs in memory beyond its bytes.
const COMMIT_OVERHEAD: usize = 500;
const RECORD_OVERHEAD: usize = 150;

pub struct Backlog {
    inner: Mutex<Inner>,
    capacity: usize,
    /// Something is due sooner than it was.
    hurried: Notify,
}

#[derive(Default)]
struct Inner {
    threads: HashMap<Key, VecDeque<Kept>>,
    /// When each commit was kept, by ticket.
    ages: BTreeMap<u64, Instant>,
    tickets: u64,
    bytes: usize,
    lanes: HashMap<Scope, Lane>,
    /// Nothing more is kept or acknowledged.
    sealed: bool,
}

struct Kept {
    commit: Arc<Commit>,
    extent: Extent,
    /// Where its frame ended in Redis, once it is acknowledged.
    end: Option<usize>,
    weight: usize,
    ticket: u64,
}

/// Consecutive commits of a thread, with their frames in Redis and where the last of those ends.
pub struct Stretch {
    pub commits: Vec<Commit>,
    pub extents: Vec<Extent>,
    pub end: usize,
}

/// The threads of one namespace that wait for its next sync.
struct Lane {
    keys: HashSet<Key>,
    writes: usize,
    due: Instant,
}

pub struct Load {
    pub commits: usize,
    pub bytes: usize,
    pub lag: Duration,
}

impl Backlog {
    pub fn new(capacity: usize) -> Self {
        Self { inner: Mutex::default(), capacity, hurried: Notify::new() }
    }

    pub fn load(&self) -> Load {
        let inner = self.inner.lock();
        let lag = inner.ages.first_key_value().map_or(Duration::ZERO, |(_, since)| since.elapsed());
        Load { commits: inner.ages.len(), bytes: inner.bytes, lag }
    }

    pub fn keep(&self, key: Key, commit: Commit, frame: &Frame) -> Tiered<()> {
        let parts = commit.records.len() * RECORD_OVERHEAD + size_of_val(&commit.removed[..]);
        let weight = COMMIT_OVERHEAD + parts + frame.commit.len();
        let mut inner = self.inner.lock();
        if inner.sealed {
            return Err(Fault::Switch);
        }
        let bytes = inner.bytes + weight;
        if bytes > self.capacity / 2 {
            let now = Instant::now();
            inner.lanes.values_mut().for_each(|lane| lane.due = lane.due.min(now));
            self.hurried.notify_one();
        }
        // One commit may be larger than the whole backlog.
        if bytes > self.capacity && inner.bytes > 0 {
            return Err(Code::BacklogFull.because("too much is waiting for the database; try again").into());
        }
        let ticket = inner.tickets;
        (inner.bytes, inner.tickets) = (bytes, ticket + 1);
        inner.ages.insert(ticket, Instant::now());
        let commits = inner.threads.entry(key).or_insert_with(|| VecDeque::with_capacity(1));
        commits.push_back(Kept { commit: commit.into(), extent: frame.extent(), end: None, weight, ticket });
        Ok(())
    }

    /// Redis has the thread's last kept commit, up to `end`. This fails once sealed: the inbox has that commit as of
    /// unknown outcome.
    pub fn acknowledge(&self, scope: Scope, proposal: &Proposal, end: usize) -> Tiered<()> {
        let mut inner = self.inner.lock();
        if inner.sealed {
            return Err(Fault::Switch);
        }
        // Another sync may have taken it already.
        let Some(kept) = inner.threads.get_mut(&proposal.key).and_then(VecDeque::back_mut) else { return Ok(()) };
        kept.end = Some(end);

        let (now, is_new) = (Instant::now(), !inner.lanes.contains_key(&scope));
        let lane =
            inner.lanes.entry(scope).or_insert(Lane { keys: HashSet::new(), writes: 0, due: now + proposal.flush });
        lane.keys.insert(proposal.key);
        lane.writes += proposal.writes;
        let due = if lane.writes >= proposal.batch_size { now } else { now + proposal.flush };
        if is_new || due < lane.due {
            lane.due = due;
            self.hurried.notify_one();
        }
        Ok(())
    }

    /// Redis refused the commit.
    pub fn withdraw(&self, key: &Key, head: Head) {
        self.inner.lock().remove(key, |commits| commits.pop_back_if(|kept| kept.commit.head == head));
    }

    /// The number of each thread's last acknowledged commit, or 0.
    pub fn acknowledged(&self, keys: &[Key]) -> HashMap<Key, u64> {
        let inner = self.inner.lock();
        let last = |key| inner.threads.get(key)?.iter().rfind(|kept| kept.end.is_some());
        keys.iter().map(|key| (*key, last(key).map_or(0, |kept| kept.commit.head.number))).collect()
    }

    /// A thread's acknowledged commits. `None` if it has none, or if another gateway's come between them.
    pub fn stretch(&self, key: &Key) -> Option<Stretch> {
        let inner = self.inner.lock();
        let kept: Vec<&Kept> = inner.threads.get(key)?.iter().take_while(|kept| kept.end.is_some()).collect();
        let is_unbroken = kept.array_windows().all(|[earlier, later]| later.commit.previous == earlier.commit.head.id);
        let end = kept.last()?.end.filter(|_| is_unbroken)?;
        let (commits, extents): (Vec<_>, _) = kept.iter().map(|kept| (kept.commit.clone(), kept.extent)).unzip();
        drop(inner);
        Some(Stretch { commits: commits.into_iter().map(Arc::unwrap_or_clone).collect(), extents, end })
    }

    /// SQL has these threads up to these numbers. Gives the age of the oldest commit that this frees.
    pub fn release(&self, synced: impl IntoIterator<Item = (Key, u64)>) -> Option<Duration> {
        let mut inner = self.inner.lock();
        let release = |(key, number)| {
            inner.remove(&key, |commits| commits.pop_front_if(|kept| kept.commit.head.number <= number))
        };
        synced.into_iter().filter_map(release).min().map(|since| since.elapsed())
    }

    pub fn keys(&self) -> Vec<Key> {
        self.inner.lock().threads.keys().copied().collect()
    }

    /// Waits until a namespace is due, and takes its threads.
    pub async fn due(&self) -> Vec<Key> {
        loop {
            let next = {
                let (mut inner, now) = (self.inner.lock(), Instant::now());
                let lanes: Vec<_> = inner.lanes.extract_if(|_, lane| lane.due <= now).collect();
                if !lanes.is_empty() {
                    // Those that a write-through has synced meanwhile need no visit.
                    let keys = lanes.into_iter().flat_map(|(_, lane)| lane.keys);
                    return keys.filter(|key| inner.threads.contains_key(key)).collect();
                }
                inner.lanes.values().map(|lane| lane.due).min()
            };
            match next {
                Some(next) => drop(tokio::time::timeout_at(next, self.hurried.notified()).await),
                None => self.hurried.notified().await,
            }
        }
    }

    pub fn seal(&self) {
        self.inner.lock().sealed = true;
    }

    pub fn letters(&self) -> Vec<Letter> {
        let letter = |key: &Key, kept: &Kept| Letter {
            key: *key,
            id: kept.commit.head.id,
            acknowledged: kept.end.is_some(),
            data: encode(&*kept.commit).into(),
        };
        self.inner
            .lock()
            .threads
            .iter()
            .flat_map(|(key, commits)| commits.iter().map(move |kept| letter(key, kept)))
            .collect()
    }
}

impl Inner {
    /// Removes a thread's commits for as long as `next` gives one. The answer is when the oldest was kept.
    fn remove(&mut self, key: &Key, mut next: impl FnMut(&mut VecDeque<Kept>) -> Option<Kept>) -> Option<Instant> {
        let (commits, mut oldest) = (self.threads.get_mut(key)?, None);
        while let Some(kept) = next(commits) {
            self.bytes -= kept.weight;
            let since = self.ages.remove(&kept.ticket);
            oldest = oldest.or(since);
        }
        if commits.is_empty() {
            self.threads.remove(key);
        }
        oldest
    }
}
