//! Serving from Redis, for one epoch.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Shared,
    backlog::Backlog,
    direct::{Reader, reader},
    group::{Group, Pace},
    held::{Held, Proposal, Verdict},
    hints,
    syncer::Syncer,
};
use crate::{
    api::error::{Code, Error},
    epoch::control::Era,
    model::{
        commit::{Head, Position, Summary},
        key::{Key, Scope},
        thread::Thread,
    },
    tiers::{
        Tiered,
        redis::{
            Exchange, Install, News, Redis,
            frame::{Frame, ttl_seconds},
        },
        sql::Known,
    },
};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// How long a thread stays in Redis if only a search, an export or a sweep wanted it.
const VISIT_TTL_SECONDS: u32 = 30;

pub struct Session {
    pub era: Era,
    pub redis: Arc<Redis>,
    pub backlog: Arc<Backlog>,
    pub syncer: Arc<Syncer>,
    shared: Arc<Shared>,
    /// For each partition.
    exchanges: Vec<Arc<Group<Exchange, News>>>,
    installs: Vec<Arc<Group<Install, bool>>>,
    reader: Arc<Reader>,
    urgent: Arc<Group<Key, ()>>,
}

impl Session {
    pub async fn start(shared: &Arc<Shared>, redis: Redis, era: Era) -> Arc<Self> {
        let (redis, backlog) = (Arc::new(redis), Arc::new(Backlog::new(shared.backlog_bytes)));
        let syncer = Arc::new(Syncer { sql: shared.sql.clone(), redis: redis.clone(), backlog: backlog.clone(), era });
        macro_rules! for_each_partition {
            ($call:ident) => {
                Vec::from_iter((0..redis.partitions()).map(|partition| {
                    let redis = redis.clone();
                    Group::new(Pace::REDIS, move |requests: Vec<_>| {
                        let redis = redis.clone();
                        async move { redis.$call(partition, &requests).await }
                    })
                }))
            };
        }
        let urgent_syncer = syncer.clone();
        let urgent = Group::new(Pace::SQL, move |keys: Vec<Key>| {
            let (syncer, answers) = (urgent_syncer.clone(), vec![(); keys.len()]);
            async move { syncer.sync(keys).await.map(|()| answers) }
        });
        let (exchanges, installs) = (for_each_partition!(exchange), for_each_partition!(install));
        let (shared, reader) = (shared.clone(), reader(&shared.sql, None));
        let session = Arc::new(Self { era, redis, backlog, syncer, shared, exchanges, installs, reader, urgent });

        // With few threads this is done before the first request, which then need not ask SQL about a new one.
        if session.shared.state.leads.load(Relaxed) && session.redis.watch().await.is_ok_and(|complete| !complete) {
            _ = timeout(Duration::from_millis(250), session.clone().build_filter()).await;
        }
        tokio::spawn(session.clone().run());
        session
    }

    /// Once this returns, nothing more is acknowledged.
    pub fn end(&self) {
        self.backlog.seal();
        self.redis.ended().cancel();
    }

    pub async fn sync_now(&self, key: Key) -> Tiered<()> {
        self.urgent.ask(key, 0).await
    }

    async fn run(self: Arc<Self>) {
        let _syncing = self.syncer.clone().start();
        let _hearing = AbortOnDropHandle::new(tokio::spawn(hints::subscribe(self.shared.clone(), self.redis.clone())));
        self.redis.ended().run_until_cancelled(self.clone().watch()).await;
        if let Some(cause) = self.redis.cause() {
            self.shared.state.redis_up.store(false, Relaxed);
            tracing::warn!(epoch = self.era.epoch, cause, "leaving Redis; its backlog goes to SQL");
        }
        self.shared.trouble.notify_one();
    }

    async fn watch(self: Arc<Self>) {
        let mut building: Option<AbortOnDropHandle<_>> = None;
        while let Ok(is_complete) = self.redis.watch().await {
            if !is_complete
                && self.shared.state.leads.load(Relaxed)
                && building.as_ref().is_none_or(AbortOnDropHandle::is_finished)
            {
                building = Some(AbortOnDropHandle::new(tokio::spawn(self.clone().build_filter())));
            }
            sleep(WATCH_INTERVAL).await;
        }
    }

    async fn build_filter(self: Arc<Self>) -> Tiered<()> {
        let token = self.redis.start_filter().await?;
        // If the filter was evicted, it has forgotten threads that SQL does not know yet.
        self.syncer.drain(None).await?;
        let mut keys = self.shared.sql.keys_after(&[]).await?;
        while let Some(last) = keys.last().copied() {
            self.redis.add_to_filter(&keys).await?;
            keys = self.shared.sql.keys_after(&last.0).await?;
        }
        self.redis.finish_filter(token).await
    }

    pub async fn exchange(&self, held: &mut Held, mut proposal: Proposal, blank: &Summary) -> Tiered<Verdict> {
        let (key, scope, before) = (proposal.key, Scope::of(&blank.namespace), held.thread.committed_summary());
        let mut request = Exchange {
            key,
            scope,
            head: held.thread.head.id,
            offset: held.offset,
            frame: Bytes::new(),
            position: before.position(before.next_seq),
            renews_ttl: proposal.is_use,
            hint: proposal.hint.as_ref().map(hints::encode).unwrap_or_default(),
        };
        let mut sent = None;
        if let Some(commit) = proposal.commit.take() {
            let frame;
            (request.frame, frame) = held.frame_of(&commit);
            let head = commit.head;
            self.backlog.keep(key, commit, &frame)?;
            sent = Some((head, frame));
        }

        let bytes = request.frame.len();
        let news = self.exchanges[self.redis.partition_of(&key)].ask(request, bytes).await?;
        // A Cluster client repeats a call after a broken connection, and may then meet its own commit.
        let is_stored = |head: &Head| match &news {
            News::Current { .. } => true,
            News::Moved { frames, .. } => {
                Frame::split(frames).is_ok_and(|frames| frames.iter().any(|frame| frame.id == head.id))
            }
            News::Cold { .. } | News::Full => false,
        };
        let sent = sent.filter(|(head, _)| {
            let is_stored = is_stored(head);
            if !is_stored {
                self.backlog.withdraw(&key, *head);
            }
            is_stored
        });
        let state = &self.shared.state;
        (if matches!(news, News::Cold { .. }) { &state.misses } else { &state.hits }).fetch_add(1, Relaxed);
        match (news, sent) {
            (News::Current { unsynced, .. }, None) => Ok(Verdict::Accepted(unsynced)),
            (News::Current { length, unsynced }, Some(sent)) => {
                self.accept(held, scope, &proposal, sent, length, unsynced)
            }
            (News::Moved { unsynced, .. }, Some(sent)) => self.accept(held, scope, &proposal, sent, 0, unsynced),
            (News::Moved { frames, whole, unsynced }, None) => match held.take_frames(&frames, whole, blank) {
                Ok(is_usable) => Ok(if is_usable { Verdict::Moved(unsynced) } else { Verdict::Stale }),
                Err(error) => Err(self.redis.end(error)),
            },
            (News::Full, _) => {
                Err(Code::BacklogFull.because("too much of this thread is waiting for the database; try again").into())
            }
            (News::Cold { token }, _) => Box::pin(self.promote(held, &proposal, token, blank)).await,
        }
    }

    fn accept(
        &self,
        held: &mut Held,
        scope: Scope,
        proposal: &Proposal,
        (head, frame): (Head, Frame),
        length: usize,
        unsynced: Option<Position>,
    ) -> Tiered<Verdict> {
        self.backlog.acknowledge(scope, proposal, length)?;
        held.thread.accept(head);
        held.count(&frame);
        held.offset = length;
        Ok(Verdict::Accepted(unsynced))
    }

    async fn promote(&self, held: &mut Held, proposal: &Proposal, token: Bytes, blank: &Summary) -> Tiered<Verdict> {
        *held = Held::blank(self.era, blank.clone());
        let looked = self.reader.ask((proposal.key, Known::of(&held.thread)), 0).await??;
        held.take_look(looked)?;
        let Thread { head, summary, .. } = &held.thread;
        let image = held.thread.image().map_err(|_| Error::corrupt("a thread cannot be resumed"))?;
        let (bytes, frame) = Frame::build(*head, summary, None, Some(&image));
        let longest = if proposal.is_use && head.number > 0 { u32::MAX } else { VISIT_TTL_SECONDS };
        let install =
            Install { key: proposal.key, token, ttl_seconds: ttl_seconds(summary).min(longest), frame: bytes };
        if !self.installs[self.redis.partition_of(&proposal.key)].ask(install, frame.span.len()).await? {
            return Ok(Verdict::Stale);
        }
        metrics::counter!("checkgate_promotions_total").increment(1);
        held.count(&frame);
        Ok(Verdict::Moved(None))
    }
}
