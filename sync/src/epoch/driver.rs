//! Runs the protocol for this gateway, from joining to leaving.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    control::{Amendment, Phase},
    liveness::Liveness,
    protocol::{World, step},
    stores::Stores,
};
use crate::{
    api::error::{Code, Result},
    tasks::Shared,
    tiers::{
        Fault, Tiered,
        redis::{Address, Link},
    },
};

const POLL: Duration = Duration::from_millis(200);
/// Requests wait during a switch.
const POLL_WHILE_SWITCHING: Duration = Duration::from_millis(20);
const READ_TIMEOUT: Duration = Duration::from_secs(3);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Driver {
    stores: Stores,
    /// How many losses it has seen recorded.
    losses: u64,
}

impl Driver {
    /// Fails if Redis is misconfigured, as opposed to away.
    pub async fn new(shared: Arc<Shared>, address: Option<Address>, seat: &str) -> Result<Self> {
        let (control, _) = shared.sql.control().await?;
        if let Some(address) = &address {
            let probed = async { Link::connect(address).await?.probe(control.database).await }.await;
            if let Err(error) = probed {
                let is_refusal = error.kind() == redis::ErrorKind::AuthenticationFailed
                    || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"));
                if is_refusal || !control.addresses.contains(&address.hash) {
                    let advice = if is_refusal { "; check its user, password and rights" } else { "" };
                    return Err(Code::InvalidRequest.because(format!("cannot use --redis: {error}{advice}")));
                }
                tracing::warn!(cause = error.to_string(), "Redis is away; starting without it");
            }
        }
        let liveness = Liveness::new(seat, address.as_ref().map(|address| address.hash));
        Ok(Self { stores: Stores::new(shared, address, liveness), losses: control.losses })
    }

    /// Once `leave` is cancelled it syncs and leaves. An error means that it could not.
    pub async fn run(mut self, leave: CancellationToken) -> Result<()> {
        leave.run_until_cancelled(self.take_part()).await;
        let left = timeout(LEAVE_TIMEOUT, async {
            while !self.try_to_leave().await.unwrap_or(false) {
                sleep(POLL_WHILE_SWITCHING).await;
            }
        })
        .await;
        self.stores.stop_serving(None);
        match left {
            Err(_) if self.stores.keeps_commits() => Err(Code::Unavailable.because(
                "stopped before everything was synced; the backlog stays in Redis for the next gateway to drain",
            )),
            _ => Ok(()),
        }
    }

    async fn take_part(&mut self) {
        let mut last_fault = String::new();
        loop {
            let pause = match self.step().await {
                Ok(pause) => pause,
                Err(Fault::Refused(cause)) if cause != last_fault => {
                    tracing::error!(cause, "the database refuses a step of coordination");
                    last_fault = cause;
                    POLL
                }
                Err(_) => POLL,
            };
            _ = timeout(pause, self.stores.shared.trouble.notified()).await;
        }
    }

    /// Gives the time until the next step.
    async fn step(&mut self) -> Tiered<Duration> {
        let (shared, began) = (self.stores.shared.clone(), Instant::now());
        let read = timeout(READ_TIMEOUT, shared.sql.control()).await.unwrap_or(Err(Fault::Switch));
        let (control, beats) = read.inspect_err(|_| self.stores.liveness.forget())?;
        let outlook = self.stores.liveness.outlook(shared.state.member.load(Relaxed), &control, &beats, began);
        shared.state.epoch.store(control.era.epoch, Relaxed);
        shared.state.replicas.store(control.members.len() as u64, Relaxed);
        shared.state.leads.store(outlook.leads(&control), Relaxed);
        // Read from SQL, since the gateway that decided it may never have learnt that it did.
        if control.losses > std::mem::replace(&mut self.losses, control.losses) {
            metrics::counter!("checkgate_losses_total").increment(1);
            tracing::error!("a gateway and Redis failed together; that gateway's last unsynced writes may be lost");
        }
        let is_switching = matches!(control.era.phase, Phase::Closing | Phase::Replaying);
        Ok(match step(&mut self.stores, &control, &outlook).await? {
            true => Duration::ZERO,
            false if is_switching && shared.blocked().is_none() => POLL_WHILE_SWITCHING,
            false => POLL,
        })
    }

    async fn try_to_leave(&mut self) -> Tiered<bool> {
        let shared = self.stores.shared.clone();
        let id = shared.state.member.load(Relaxed);
        let Ok((control, _)) = shared.sql.control().await else { return Ok(!self.stores.keeps_commits()) };
        if !control.members.contains_key(&id) {
            return Ok(true);
        }
        self.stores.flush().await;
        if self.stores.keeps_commits() {
            self.step().await?;
            return Ok(false);
        }
        self.stores.stop_serving(None);
        Ok(!self.stores.keeps_commits() && shared.sql.amend(control.era, &Amendment::Remove(id)).await?)
    }
}
