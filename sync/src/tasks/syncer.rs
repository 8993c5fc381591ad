//! Moves unsynced commits from Redis to SQL.
//!
//! It reads them from Redis, which has every gateway's commits in order. Only once SQL has committed are they marked
//! as synced and dropped from the backlog, so a crash in between leaves work that is harmless to repeat.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::backlog::Backlog;
use crate::{
    api::error::{Error, Result},
    epoch::control::Era,
    model::key::{Key, Scope},
    tiers::{
        Fault, Tiered,
        redis::{
            Redis, Trim, Unsynced,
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
    /// Syncs each namespace when it is due, until it is cancelled.
    pub async fn run(self: Arc<Self>) {
        let mut last_cause = String::new();
        loop {
            let keys = self.backlog.due().await;
            while let Err(fault) = self.sync_all(keys.clone()).await {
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
        self.sync_all(try_join_all(queues).await?.concat()).await
    }

    pub async fn sync_all(&self, keys: Vec<Key>) -> Tiered<()> {
        let chunks: Vec<Vec<Key>> = keys.chunks(THREADS_AT_ONCE).map(<[Key]>::to_vec).collect();
        stream::iter(chunks).map(|keys| self.sync(keys)).buffer_unordered(2).try_collect().await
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

    /// Gives the threads that need another turn.
    async fn sync_some(&self, keys: Vec<Key>) -> Tiered<Vec<Key>> {
        let (began, mut synced) = (Instant::now(), self.backlog.acknowledged(&keys));
        let partitions = self.by_partition(keys, |key| key);
        let reads = partitions.iter().map(|(partition, keys)| self.redis.unsynced(*partition, keys));
        let reads = try_join_all(reads).await?.into_iter().flatten();
        let (mut again, mut chains, mut trims) = (Vec::new(), Vec::new(), Vec::new());
        for (key, unsynced) in partitions.values().flatten().zip(reads) {
            match unsynced {
                Unsynced::Nothing => {}
                Unsynced::Later => again.extend(synced.remove_entry(key).map(|(key, _)| key)),
                Unsynced::Lost => return Err(self.redis.end("it has evicted a thread that was not synced")),
                Unsynced::Frames { offset, bytes } => {
                    let (chain, trim) = read_chain(*key, offset, &bytes).map_err(|error| self.redis.end(error))?;
                    chains.push(chain);
                    trims.push(trim);
                }
            }
        }

        if !chains.is_empty() {
            let heads = self.sql.store(self.era, &chains, false).await.map_err(|fault| match fault {
                Fault::Switch => self.redis.end("another gateway has closed the epoch"),
                fault => fault,
            })?;
            for (chain, head) in chains.iter().zip(heads) {
                let last = chain.last().head;
                if head != last && head.number <= last.number {
                    return Err(self
                        .redis
                        .end("the database lacks commits that it had; was it restored or failed over?"));
                }
                synced.entry(chain.key).and_modify(|number| *number = last.number.max(*number));
            }
            let commits = chains.iter().map(|chain| chain.commits.len()).sum::<usize>();
            metrics::histogram!("checkgate_sync_commits").record(commits as f64);
            metrics::histogram!("checkgate_sync_seconds").record(began.elapsed());
            drop(chains);

            let partitions = self.by_partition(trims, |trim| &trim.key);
            let trimmed = partitions.iter().map(|(partition, trims)| self.redis.trim(*partition, trims));
            for (trim, done) in partitions.values().flatten().zip(try_join_all(trimmed).await?.concat()) {
                again.extend((!done).then_some(trim.key));
            }
        }
        if let Some(lag) = self.backlog.release(synced) {
            metrics::histogram!("checkgate_sync_lag_seconds").record(lag);
        }
        Ok(again)
    }

    fn by_partition<T>(&self, items: Vec<T>, key: impl Fn(&T) -> &Key) -> HashMap<usize, Vec<T>> {
        let mut partitions: HashMap<usize, Vec<T>> = HashMap::new();
        items
            .into_iter()
            .for_each(|item| partitions.entry(self.redis.partition_of(key(&item))).or_default().push(item));
        partitions
    }
}

fn read_chain(key: Key, offset: usize, bytes: &Bytes) -> Result<(Chain, Trim)> {
    let frames = Frame::split(bytes)?;
    let commits = frames.iter().map(Frame::decode_commit).collect::<Result<Vec<_>>>()?;
    let last = commits.last().ok_or_else(|| Error::corrupt("a log is empty"))?;
    let trim = Trim {
        key,
        scope: Scope::of(&last.summary.namespace),
        head: last.head.id,
        offset: offset + bytes.len(),
        position: last.summary.position(last.summary.next_seq),
        cut: frames.iter().rfind(|frame| !frame.image.is_empty()).map_or(0, |frame| offset + frame.span.start),
        ttl_seconds: ttl_seconds(&last.summary),
    };
    Ok((Chain { key, commits }, trim))
}
