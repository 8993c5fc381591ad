//! Which tier answers now.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::timeout;

use super::{Shared, direct::Direct, session::Session};
use crate::{
    api::{
        error::{Code, Result},
        policy::Load,
    },
    epoch::control::Era,
    model::key::{Key, Scope},
    tiers::{Fault, Tiered},
};

/// How long an operation waits for a switch to finish.
pub const PATIENCE: Duration = Duration::from_secs(10);

pub enum Serving {
    On(Tier),
    /// `blocked` says why the switch cannot finish by itself.
    Paused {
        blocked: Option<String>,
    },
}

#[derive(Clone)]
pub enum Tier {
    Hot(Arc<Session>),
    Direct(Arc<Direct>),
}

impl Tier {
    pub fn era(&self) -> Era {
        match self {
            Self::Hot(session) => session.era,
            Self::Direct(direct) => direct.era,
        }
    }
}

impl Serving {
    fn tier(&self) -> Option<&Tier> {
        match self {
            Self::On(Tier::Hot(session)) if session.redis.ended().is_cancelled() => None,
            Self::On(Tier::Direct(direct)) if direct.has_ended() => None,
            Self::On(tier) => Some(tier),
            Self::Paused { .. } => None,
        }
    }
}

impl Shared {
    pub fn tier_now(&self) -> Option<Tier> {
        self.serving.borrow().tier().cloned()
    }

    pub fn blocked(&self) -> Option<String> {
        match &*self.serving.borrow() {
            Serving::Paused { blocked } => blocked.clone(),
            Serving::On(_) => None,
        }
    }

    /// Waits through a switch.
    pub async fn tier(&self) -> Result<Tier> {
        if let Some(tier) = self.tier_now() {
            return Ok(tier);
        }
        self.trouble.notify_one();
        let mut serving = self.serving.subscribe();
        let settled =
            |serving: &Serving| serving.tier().is_some() || matches!(serving, Serving::Paused { blocked: Some(_) });
        let Ok(Ok(serving)) = timeout(PATIENCE, serving.wait_for(settled)).await else {
            return Err(Fault::Switch.into());
        };
        match &*serving {
            Serving::On(tier) => Ok(tier.clone()),
            Serving::Paused { .. } => Err(Code::Unavailable.because(
                "two components have failed, and the latest state is not known; `checkgate status` says more",
            )),
        }
    }

    /// Waits until SQL has every write of the namespace that was acknowledged before the call.
    pub async fn settle_namespace(&self, scope: Option<Scope>) -> Result<()> {
        self.settle(|session| async move { session.syncer.drain(scope).await }).await
    }

    pub async fn settle_thread(&self, key: Key) -> Result<()> {
        self.settle(|session| async move { session.sync_now(key).await }).await
    }

    async fn settle<F: Future<Output = Tiered<()>>>(&self, sync: impl Fn(Arc<Session>) -> F) -> Result<()> {
        let began = Instant::now();
        loop {
            let settled = match self.tier().await? {
                Tier::Hot(session) => sync(session).await,
                Tier::Direct(direct) => direct.confirm_era().await,
            };
            if !matches!(settled, Err(Fault::Switch)) || began.elapsed() > PATIENCE {
                return Ok(settled?);
            }
        }
    }

    /// What a policy is told, and the bytes of the backlog.
    pub fn load(&self) -> (Load, usize) {
        let durable_up = self.state.durable_up.load(std::sync::atomic::Ordering::Relaxed);
        let Serving::On(Tier::Hot(session)) = &*self.serving.borrow() else {
            return (Load { backlog: 0, lag_ms: 0, durable_up }, 0);
        };
        let load = session.backlog.load();
        (Load { backlog: load.commits as u64, lag_ms: load.lag.as_millis() as u64, durable_up }, load.bytes)
    }
}
