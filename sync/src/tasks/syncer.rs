//! Moves unsynced commits to SQL.
//!
//! A gateway's own come from its backlog. Where those are not enough, it reads Redis, which has every gateway's commits
//! in order. Only once SQL has committed are they marked as synced and dropped from the backlog, so a crash in between
//! leaves work that is harmless to repeat.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::backlog::{Backlog, Stretch};
use crate::{
    api::error::{Error, Result},
    epoch::control::Era,
    model::{
        commit::Commit,
        key::{Key, Scope},
    },
    tiers::{
        Fault, Tiered,
        redis::{
            Redis, SYNC_BYTES, Trim, Unsynced,
            frame::{Frame, ttl_seconds},
        },
        sql::{Chain, Sql},
    },
};

const THREADS_AT_ONCE: usize = 1_000;
const RETRY: Duration = Duration::from_millis(200);

pub struct Syncer {
    pub sql: Arc<Sql>,
    pub redis: Arc<Redis>,
    pub backlog: Arc<Backlog>,
    pub era: Era,
}

impl Syncer {
    /// Syncs each namespace when it is due, until the guard is dropped. Preparing a transaction takes milliseconds, so
    /// this has a thread of its own, where no request waits behind it.
    pub fn start(self: Arc<Self>) -> DropGuard {
        let (runtime, stop) = (Handle::current(), CancellationToken::new());
        let syncing = stop.clone().run_until_cancelled_owned(self.run());
        tokio::task::spawn_blocking(move || runtime.block_on(syncing));
        stop.drop_guard()
    }

    async fn run(self: Arc<Self>) {
        let mut last_cause = String::new();
        loop {
            let keys = self.backlog.due().await;
            while let Err(fault) = self.sync_own(keys.clone()).await {
                if let Fault::Refused(cause) = fault
                    && cause != last_cause
                {
                    tracing::error!(cause, "the database refuses the sync; it is retried");
                    last_cause = cause;
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Syncs whatever any gateway has left unsynced, in one namespace or in all.
    pub async fn drain(&self, scope: Option<Scope>) -> Tiered<()> {
        let queues = (0..self.redis.partitions()).map(|partition| self.redis.queue(partition, scope));
        in_chunks(try_join_all(queues).await?.concat(), |keys| self.sync(keys)).await
    }

    /// Afterwards SQL has all that this gateway had acknowledged of these threads when it was called.
    pub async fn sync_own(&self, keys: Vec<Key>) -> Tiered<()> {
        in_chunks(keys, |keys| async move { self.sync(self.sync_from_backlog(keys).await?).await }).await
    }

    /// Afterwards SQL has all that these threads had when it was called.
    pub async fn sync(&self, mut keys: Vec<Key>) -> Tiered<()> {
        keys.sort_unstable();
        keys.dedup();
        while !keys.is_empty() {
            keys = self.sync_some(keys).await?;
        }
        Ok(())
    }

    /// Gives the threads whose logs have to be read after all.
    async fn sync_from_backlog(&self, mut keys: Vec<Key>) -> Tiered<Vec<Key>> {
        let mut unsettled = Vec::new();
        while !keys.is_empty() {
            let mut turn = Turn::default();
            while turn.bytes < SYNC_BYTES
                && let Some(key) = keys.pop()
            {
                match self.backlog.stretch(&key) {
                    Some(stretch) => turn.add(key, stretch),
                    None => unsettled.push(key),
                }
            }
            let Stored { synced, unconnected, untrimmed } = self.store(turn).await?;
            unsettled.extend(unconnected.into_iter().chain(untrimmed));
            self.release(synced);
        }
        Ok(unsettled)
    }

    /// Gives the threads that need another turn.
    async fn sync_some(&self, keys: Vec<Key>) -> Tiered<Vec<Key>> {
        let mut acknowledged = self.backlog.acknowledged(&keys);
        let partitions = self.by_partition(keys, |key| key);
        let reads = partitions.iter().map(|(partition, keys)| self.redis.unsynced(*partition, keys));
        let reads = try_join_all(reads).await?.into_iter().flatten();
        let (mut again, mut turn) = (Vec::new(), Turn::default());
        for (key, unsynced) in partitions.values().flatten().zip(reads) {
            match unsynced {
                Unsynced::Nothing => {}
                Unsynced::Later => again.extend(acknowledged.remove_entry(key).map(|(key, _)| key)),
                Unsynced::Lost => return Err(self.redis.end("it has evicted a thread that was not synced")),
                Unsynced::Frames { offset, bytes } => {
                    turn.add(*key, read_stretch(offset, &bytes).map_err(|error| self.redis.end(error))?);
                }
            }
        }
        let Stored { synced, unconnected, untrimmed } = self.store(turn).await?;
        if !unconnected.is_empty() {
            return Err(self.redis.end("the database lacks commits that it had; was it restored or failed over?"));
        }
        untrimmed.iter().for_each(|key| _ = acknowledged.remove(key));
        self.release(acknowledged.into_iter().chain(synced));
        again.extend(untrimmed);
        Ok(again)
    }

    async fn store(&self, Turn { chains, trims, .. }: Turn) -> Tiered<Stored> {
        let (began, mut stored) = (Instant::now(), Stored::default());
        if chains.is_empty() {
            return Ok(stored);
        }
        let heads = self.sql.store(self.era, &chains, false).await.map_err(|fault| match fault {
            Fault::Switch => self.redis.end("another gateway has closed the epoch"),
            fault => fault,
        })?;
        let commits = chains.iter().map(|chain| chain.commits.len()).sum::<usize>();
        metrics::histogram!("checkgate_sync_commits").record(commits as f64);
        metrics::histogram!("checkgate_sync_seconds").record(began.elapsed());

        let mut due = Vec::with_capacity(trims.len());
        for ((chain, head), trim) in chains.into_iter().zip(heads).zip(trims) {
            let last = chain.last().head;
            if head == last || head.number > last.number {
                due.push((trim, last.number));
            } else {
                stored.unconnected.push(chain.key);
            }
        }
        let partitions = self.by_partition(due, |(trim, _)| &trim.key);
        let trimmed =
            partitions.iter().map(|(partition, due)| self.redis.trim(*partition, due.iter().map(|(trim, _)| trim)));
        for ((trim, number), done) in partitions.values().flatten().zip(try_join_all(trimmed).await?.concat()) {
            if done { stored.synced.push((trim.key, *number)) } else { stored.untrimmed.push(trim.key) }
        }
        Ok(stored)
    }

    fn release(&self, synced: impl IntoIterator<Item = (Key, u64)>) {
        if let Some(lag) = self.backlog.release(synced) {
            metrics::histogram!("checkgate_sync_lag_seconds").record(lag);
        }
    }

    fn by_partition<T>(&self, items: Vec<T>, key: impl Fn(&T) -> &Key) -> HashMap<usize, Vec<T>> {
        let mut partitions: HashMap<usize, Vec<T>> = HashMap::new();
        items
            .into_iter()
            .for_each(|item| partitions.entry(self.redis.partition_of(key(&item))).or_default().push(item));
        partitions
    }
}

/// What one transaction stores.
#[derive(Default)]
struct Turn {
    chains: Vec<Chain>,
    trims: Vec<Trim>,
    bytes: usize,
}

#[derive(Default)]
struct Stored {
    /// The threads that SQL now has up to these numbers.
    synced: Vec<(Key, u64)>,
    /// SQL lacks the commit before the first that it was given.
    unconnected: Vec<Key>,
    /// In SQL, but not marked so in Redis. They stay in the backlog, so that a gateway does not leave before they are.
    untrimmed: Vec<Key>,
}

impl Turn {
    fn add(&mut self, key: Key, Stretch { commits, extents, end }: Stretch) {
        // Counted back from the end, since a cut may have shifted the log between two of these commits.
        let start_of = |frame: usize| end.saturating_sub(extents[frame..].iter().map(|extent| extent.length).sum());
        let chain = Chain { key, commits };
        let Commit { head, summary, .. } = chain.last();
        self.trims.push(Trim {
            key,
            scope: Scope::of(&summary.namespace),
            span: start_of(0)..end,
            head: head.id,
            position: summary.position(summary.next_seq),
            cut: extents.iter().rposition(|extent| extent.has_image).map_or(0, start_of),
            ttl_seconds: ttl_seconds(summary),
        });
        self.bytes += extents.iter().map(|extent| extent.length).sum::<usize>();
        self.chains.push(chain);
    }
}

fn read_stretch(offset: usize, bytes: &Bytes) -> Result<Stretch> {
    let frames = Frame::split(bytes)?;
    if frames.is_empty() {
        return Err(Error::corrupt("a log is empty"));
    }
    Ok(Stretch {
        commits: frames.iter().map(Frame::decode_commit).collect::<Result<_>>()?,
        extents: frames.iter().map(Frame::extent).collect(),
        end: offset + bytes.len(),
    })
}

async fn in_chunks<F: Future<Output = Tiered<()>>>(keys: Vec<Key>, sync: impl Fn(Vec<Key>) -> F) -> Tiered<()> {
    let chunks: Vec<Vec<Key>> = keys.chunks(THREADS_AT_ONCE).map(<[Key]>::to_vec).collect();
    stream::iter(chunks).map(sync).buffer_unordered(2).try_collect().await
}
