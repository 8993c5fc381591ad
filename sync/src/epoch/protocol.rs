//! What one member does next, given what it last read. It may stall between any two steps, and for any time.

use super::control::{Amendment, Control, Era, Member, Phase};
use crate::tiers::{Tiered, redis::Seal};

/// What a member knows beyond the control state.
pub struct Outlook {
    pub id: u64,
    /// Members whose beats have stopped. They may be dead, frozen or cut off.
    pub silent: Vec<u64>,
    /// Those of them that are known to be dead.
    pub gone: Vec<u64>,
}

/// The effects of the protocol.
pub trait World {
    async fn amend(&mut self, era: Era, amendment: Amendment) -> Tiered<bool>;
    /// Stops serving, drops every kept commit, and takes a new id.
    fn start_afresh(&mut self) -> (u64, Member);
    /// The era that it serves in, unless that has failed.
    fn serving(&self) -> Option<Era>;
    fn serve_from_sql(&mut self, era: Era);
    /// Once this returns, nothing more is acknowledged from Redis.
    fn stop_serving(&mut self, blocked: Option<String>);
    /// Whether it has tried to enter this epoch.
    fn has_entered(&self, epoch: u64) -> bool;
    /// Joins every marker and serves from Redis.
    async fn enter(&mut self, control: &Control) -> Tiered<()>;
    /// Removes old keys, and gives the Redis that it has found healthy for long enough.
    async fn probe(&mut self, control: &Control) -> Option<u64>;
    /// Leaves the next epoch's markers, under the nonce that it gives.
    async fn prepare(&mut self, control: &Control) -> Tiered<u64>;
    async fn expel(&mut self, member: u64) -> Tiered<()>;
    /// Syncs everything that is unsynced.
    async fn drain(&mut self) -> Tiered<()>;
    /// Puts its kept commits into the inbox.
    async fn hand_over(&mut self, era: Era) -> Tiered<()>;
    async fn seal(&mut self, control: &Control) -> Tiered<Seal>;
    /// Puts what a sealed Redis has unsynced into the inbox. False if some of it is missing.
    async fn salvage(&mut self, control: &Control, seal: Seal) -> Tiered<bool>;
    async fn replay(&mut self, era: Era) -> Tiered<()>;
}

/// True if it changed something, so that the next step may be due at once.
pub async fn step(world: &mut impl World, control: &Control, outlook: &Outlook) -> Tiered<bool> {
    let era = control.era;
    let Some(member) = control.members.get(&outlook.id) else {
        // Whoever removed it has seen to what it kept.
        let (id, member) = world.start_afresh();
        return world.amend(era, Amendment::Join(id, member)).await;
    };
    let leads = outlook.leads(control);
    match era.phase {
        Phase::Direct => {
            if world.serving() != Some(era) {
                world.serve_from_sql(era);
            }
            if let Some(silent) = outlook.silent.first() {
                return world.amend(era, Amendment::Remove(*silent)).await;
            }
            let redis = world.probe(control).await;
            if redis != member.redis {
                return world.amend(era, Amendment::Report(outlook.id, redis)).await;
            }
            if !leads || !control.agrees_on_redis() {
                return Ok(false);
            }
            let nonce = world.prepare(control).await?;
            world.amend(era, Amendment::Open { nonce }).await
        }
        Phase::Hot if !world.has_entered(era.epoch) => {
            // A failure shows at the next step.
            _ = world.enter(control).await;
            Ok(true)
        }
        Phase::Hot if world.serving() != Some(era) => world.amend(era, Amendment::Close).await,
        Phase::Hot => {
            let Some(silent) = outlook.silent.first().filter(|_| leads) else { return Ok(false) };
            world.expel(*silent).await?;
            world.drain().await?;
            world.amend(era, Amendment::Remove(*silent)).await
        }
        Phase::Closing if !member.handed_over => {
            world.stop_serving(None);
            world.hand_over(era).await?;
            world.amend(era, Amendment::HandOver(outlook.id)).await
        }
        Phase::Closing => excuse_the_silent(world, control, outlook).await,
        Phase::Replaying => {
            world.stop_serving(None);
            if !leads {
                return Ok(false);
            }
            world.replay(era).await?;
            world.amend(era, Amendment::Finish).await
        }
    }
}

/// Takes the share of silent members from the old Redis. Refuses to go on while a missing part may yet come back.
async fn excuse_the_silent(world: &mut impl World, control: &Control, outlook: &Outlook) -> Tiered<bool> {
    let excused = control.awaited();
    if !excused.iter().all(|member| outlook.silent.contains(member)) {
        return Ok(false);
    }
    let mut is_whole = excused.is_empty();
    if !is_whole {
        let seal = world.seal(control).await.ok();
        is_whole = match seal {
            Some(seal @ (Seal::Intact | Seal::Restored)) => world.salvage(control, seal).await? && seal == Seal::Intact,
            _ => false,
        };
        // An empty Redis at another address says nothing about the one that they used.
        let address = |member: &u64| control.members[member].address;
        let is_theirs = world.has_entered(control.era.epoch)
            || excused.iter().all(|member| address(member).is_none() || address(member) == address(&outlook.id));
        let has_answered = seal.is_some_and(|seal| seal != Seal::Missing || is_theirs);
        let is_final = has_answered && excused.iter().all(|member| outlook.gone.contains(member));
        if !(is_whole || is_final || control.accepts_loss) {
            let redis = if has_answered { "has lost data" } else { "cannot be reached" };
            world.stop_serving(Some(format!(
                "{} silent gateway(s) may hold unsynced writes, and their Redis {redis}. Bring either back, \
                 or give those writes up with `checkgate recover --accept-loss`",
                excused.len()
            )));
            return Ok(false);
        }
    }
    world.amend(control.era, Amendment::Replay { excused, loses: !is_whole }).await
}

impl Outlook {
    /// One member does the work that needs doing only once. Two at a time would be wasteful, not wrong.
    pub fn leads(&self, control: &Control) -> bool {
        control.members.keys().find(|member| !self.silent.contains(member)) == Some(&self.id)
    }
}
