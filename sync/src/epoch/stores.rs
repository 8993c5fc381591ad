//! The protocol's effects on the real stores.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{
    control::{Amendment, Control, Era, Member, Phase},
    liveness::Liveness,
    protocol::World,
};
use crate::{
    tasks::{
        Shared,
        direct::Direct,
        serving::{Serving, Tier},
        session::Session,
    },
    tiers::{
        Fault, Tiered,
        redis::{Address, Link, Redis, Seal, Unsynced, frame::Frame},
        sql::Letter,
    },
};

/// How long Redis must be healthy before it is used again. It doubles with each epoch that ends early.
const SHORTEST_PROBATION: Duration = Duration::from_millis(250);
const LONGEST_PROBATION: Duration = Duration::from_secs(8);
const LASTING_EPOCH: Duration = Duration::from_secs(10);

pub struct Stores {
    pub shared: Arc<Shared>,
    pub liveness: Liveness,
    address: Option<Address>,
    /// The link that probes use.
    link: Option<Link>,
    /// The last epoch that it tried to enter, and when.
    entered: Option<(u64, Instant)>,
    session: Option<Arc<Session>>,
    /// The last epoch whose keys it has removed, over the link that it still has.
    purged: Option<u64>,
    probation: Duration,
    healthy_since: Option<Instant>,
}

fn away(cause: impl ToString) -> Fault {
    Fault::Away(cause.to_string())
}

impl Stores {
    pub fn new(shared: Arc<Shared>, address: Option<Address>, liveness: Liveness) -> Self {
        let probation = Duration::ZERO;
        Self {
            shared,
            liveness,
            address,
            link: None,
            entered: None,
            session: None,
            purged: None,
            probation,
            healthy_since: None,
        }
    }

    pub fn keeps_commits(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.backlog.load().commits > 0)
    }

    pub async fn flush(&self) {
        if let Some(session) = &self.session {
            // What is still kept afterwards shows whether it worked.
            _ = session.syncer.sync_own(session.backlog.keys()).await;
        }
    }

    async fn connect(&self) -> Tiered<Link> {
        Link::connect(self.address.as_ref().ok_or_else(|| away("this gateway has no Redis"))?).await.map_err(away)
    }

    async fn probe_once(&mut self, control: &Control) -> Tiered<u64> {
        let link = match self.link.take() {
            Some(link) => link,
            None => {
                self.purged = None;
                self.connect().await?
            }
        };
        // Old keys may hold what has since been deleted, or be what keeps Redis full.
        if self.purged != Some(control.era.epoch) {
            link.purge(control.database, control.era.epoch).await.map_err(away)?;
            self.purged = Some(control.era.epoch);
        }
        let identity = link.probe(control.database).await.map_err(away)?;
        self.link = Some(link);
        Ok(identity)
    }

    fn session(&self) -> Tiered<&Session> {
        self.session.as_deref().ok_or(Fault::Switch)
    }
}

impl World for Stores {
    async fn amend(&mut self, era: Era, amendment: Amendment) -> Tiered<bool> {
        let amended = self.shared.sql.amend(era, &amendment).await?;
        match amendment {
            Amendment::HandOver(_) if amended => self.session = None,
            Amendment::Remove(_) if amended => {
                tracing::warn!("a silent gateway was struck off; nothing of it is unsynced")
            }
            _ => {}
        }
        Ok(amended)
    }

    fn start_afresh(&mut self) -> (u64, Member) {
        self.stop_serving(None);
        (self.session, self.entered) = (None, None);
        let id = fastrand::u64(1..);
        self.shared.state.member.store(id, Relaxed);
        (id, self.liveness.me())
    }

    fn serving(&self) -> Option<Era> {
        self.shared.tier_now().map(|tier| tier.era())
    }

    fn serve_from_sql(&mut self, era: Era) {
        self.session = None;
        if let Some((_, at)) = self.entered.take() {
            let doubled = (2 * self.probation).clamp(SHORTEST_PROBATION, LONGEST_PROBATION);
            self.probation = if at.elapsed() > LASTING_EPOCH { SHORTEST_PROBATION } else { doubled };
            tracing::warn!(epoch = era.epoch, "serving from SQL alone");
        } else {
            tracing::info!(epoch = era.epoch, "serving from SQL");
        }
        self.shared.serving.send_replace(Serving::On(Tier::Direct(Direct::start(&self.shared, era))));
    }

    fn stop_serving(&mut self, blocked: Option<String>) {
        if let Some(session) = &self.session {
            session.end();
        }
        if let Some(reason) = blocked.as_ref().filter(|reason| self.shared.blocked().as_ref() != Some(reason)) {
            tracing::error!("refusing requests: {reason}");
        }
        self.shared.serving.send_replace(Serving::Paused { blocked });
    }

    fn has_entered(&self, epoch: u64) -> bool {
        self.entered.is_some_and(|(entered, _)| entered == epoch)
    }

    async fn enter(&mut self, control: &Control) -> Tiered<()> {
        self.stop_serving(None);
        (self.entered, self.link, self.healthy_since) = (Some((control.era.epoch, Instant::now())), None, None);
        let entered = async {
            let redis = Redis::new(self.connect().await?, control, Some(self.shared.state.member.load(Relaxed)));
            redis.enter().await.map_err(|_| away(redis.cause().unwrap_or_default()))?;
            Tiered::Ok(redis)
        };
        let redis = entered.await.inspect_err(|fault| {
            tracing::warn!(epoch = control.era.epoch, cause = fault.to_string(), "cannot join the others on Redis");
        })?;
        let session = Session::start(&self.shared, redis, control.era).await;
        self.session = Some(session.clone());
        self.shared.state.redis_up.store(true, Relaxed);
        self.shared.serving.send_replace(Serving::On(Tier::Hot(session)));
        tracing::info!(epoch = control.era.epoch, "serving from Redis");
        Ok(())
    }

    async fn probe(&mut self, control: &Control) -> Option<u64> {
        let identity = self.probe_once(control).await.ok();
        self.shared.state.redis_up.store(identity.is_some(), Relaxed);
        self.healthy_since = identity.map(|_| self.healthy_since.unwrap_or_else(Instant::now));
        identity.filter(|_| self.healthy_since.is_some_and(|since| since.elapsed() >= self.probation))
    }

    async fn prepare(&mut self, control: &Control) -> Tiered<u64> {
        let link = self.link.take().ok_or(Fault::Switch)?;
        let era = Era { epoch: control.era.epoch + 1, phase: Phase::Hot };
        let next = Control { era, nonce: fastrand::u32(..).into(), ..control.clone() };
        Redis::new(link, &next, None).open().await?;
        Ok(next.nonce)
    }

    async fn expel(&mut self, member: u64) -> Tiered<()> {
        self.session()?.redis.expel(member).await
    }

    async fn drain(&mut self) -> Tiered<()> {
        self.session()?.syncer.drain(None).await
    }

    async fn hand_over(&mut self, era: Era) -> Tiered<()> {
        match &self.session {
            Some(session) if !cfg!(feature = "test-without-handover") => {
                self.shared.sql.deliver(era, session.backlog.letters()).await
            }
            _ => Ok(()),
        }
    }

    async fn seal(&mut self, control: &Control) -> Tiered<Seal> {
        let link = self.connect().await?;
        self.link = Some(link.clone());
        Redis::new(link, control, None).seal().await
    }

    async fn salvage(&mut self, control: &Control, seal: Seal) -> Tiered<bool> {
        let redis = Redis::new(self.link.take().ok_or(Fault::Switch)?, control, None);
        let mut is_whole = true;
        for partition in 0..redis.partitions() {
            let mut keys = redis.queue(partition, None).await?;
            while !keys.is_empty() {
                let asked = keys.split_off(keys.len().saturating_sub(1000));
                let mut letters = Vec::new();
                for (key, unsynced) in asked.iter().zip(redis.unsynced(partition, &asked).await?) {
                    match unsynced {
                        Unsynced::Later => keys.push(*key),
                        Unsynced::Nothing | Unsynced::Lost => is_whole = false,
                        Unsynced::Frames { bytes, .. } => {
                            letters.extend(Frame::split(&bytes)?.into_iter().map(|frame| Letter {
                                key: *key,
                                id: frame.id,
                                acknowledged: seal == Seal::Intact,
                                data: frame.commit,
                            }))
                        }
                    }
                }
                self.shared.sql.deliver(control.era, letters).await?;
            }
        }
        // It may have lost its data while it was read.
        Ok(is_whole && redis.seal().await? == seal)
    }

    async fn replay(&mut self, era: Era) -> Tiered<()> {
        let stranded = self.shared.sql.replay(era).await?;
        if stranded > 0 {
            metrics::counter!("checkgate_losses_total").increment(1);
            tracing::error!(commits = stranded, "acknowledged writes are lost, because they follow a lost one");
        }
        Ok(())
    }
}
