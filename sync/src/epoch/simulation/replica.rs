//! One simulated gateway: the protocol's effects, and a writer, a reader and a sync that run beside it.

use std::{cell::RefCell, future::poll_fn, rc::Rc, task::Poll};

use super::stores::{Letter, Marker, Omission, Universe, head, holds};
use crate::{
    epoch::{
        control::{Amendment, Control, Era, Member, Phase},
        protocol::{Outlook, World, step},
    },
    model::commit::Head,
    tiers::{Fault, Tiered, redis::Seal},
};

#[derive(Clone)]
pub struct Replica {
    universe: Rc<RefCell<Universe>>,
    local: Rc<RefCell<Local>>,
}

#[derive(Default)]
struct Local {
    id: u64,
    direct: Option<Era>,
    entered: Option<u64>,
    session: Option<Rc<RefCell<Session>>>,
}

struct Session {
    era: Era,
    nonce: u64,
    member: u64,
    has_failed: bool,
    is_sealed: bool,
    kept: Vec<Letter>,
}

/// Here the scheduler may run others for any time, or kill this replica.
async fn pause() {
    let mut paused = false;
    poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

impl Replica {
    pub fn new(universe: Rc<RefCell<Universe>>) -> Self {
        Self { universe, local: Rc::default() }
    }

    pub fn die(&self) {
        self.universe.borrow_mut().dead.insert(self.local.borrow().id);
    }

    /// One round trip, whose answer may be lost after it took effect.
    async fn call<T>(&self, effect: impl FnOnce(&mut Universe) -> Tiered<T>) -> Tiered<T> {
        pause().await;
        let answer = effect(&mut self.universe.borrow_mut());
        pause().await;
        if self.universe.borrow_mut().mishap(150) { Err(Fault::Switch) } else { answer }
    }

    /// A failure ends the session.
    async fn call_redis<T>(
        &self,
        session: &RefCell<Session>,
        effect: impl FnOnce(&mut Universe, u64, u64) -> Tiered<T>,
    ) -> Tiered<T> {
        let (nonce, member) = (session.borrow().nonce, session.borrow().member);
        self.call(|universe| effect(universe, nonce, member))
            .await
            .inspect_err(|_| session.borrow_mut().has_failed = true)
    }

    fn session(&self) -> Tiered<Rc<RefCell<Session>>> {
        let session = self.local.borrow().session.clone();
        session.filter(|session| !session.borrow().has_failed && !session.borrow().is_sealed).ok_or(Fault::Switch)
    }

    pub async fn coordinate(mut self) {
        loop {
            let id = self.local.borrow().id;
            let read = self.call(|universe| {
                let others: Vec<u64> = universe.control.members.keys().copied().filter(|other| *other != id).collect();
                let gone: Vec<u64> = others.iter().copied().filter(|other| universe.dead.contains(other)).collect();
                let silent = others.into_iter().filter(|other| gone.contains(other) || universe.mishap(12)).collect();
                Ok((universe.control.clone(), Outlook { id, silent, gone }))
            });
            if let Ok((control, outlook)) = read.await {
                _ = step(&mut self, &control, &outlook).await;
            }
        }
    }

    pub async fn write(self) {
        loop {
            pause().await;
            let (direct, losses) = (self.local.borrow().direct, self.universe.borrow().losses);
            let written = match direct {
                Some(era) => {
                    self.call(|universe| {
                        universe.fence(era)?;
                        universe.sql.push(universe.dice.u64(1..));
                        Ok(head(&universe.sql))
                    })
                    .await
                }
                None => self.write_to_redis().await,
            };
            let mut universe = self.universe.borrow_mut();
            if let Ok(commit) = written
                && universe.losses == losses
            {
                universe.promise(commit);
            }
        }
    }

    async fn write_to_redis(&self) -> Tiered<Head> {
        let session = self.session()?;
        let before =
            self.call_redis(&session, |universe, nonce, member| Ok(head(universe.log(nonce, member)?))).await?;
        let commit = Head { number: before.number + 1, id: self.universe.borrow_mut().dice.u64(1..) };
        if session.borrow().is_sealed {
            return Err(Fault::Switch);
        }
        session.borrow_mut().kept.push(Letter { head: commit, previous: before.id, acknowledged: false });
        let append = |universe: &mut Universe, nonce, member| {
            let log = universe.log(nonce, member)?;
            Ok((head(log) == before).then(|| log.push(commit.id)).is_some())
        };
        let is_stored = self.call_redis(&session, append).await?;
        let mut session = session.borrow_mut();
        session.kept.retain(|kept| is_stored || kept.head != commit);
        if !is_stored || session.is_sealed {
            return Err(Fault::Switch);
        }
        session.kept.iter_mut().filter(|kept| kept.head == commit).for_each(|kept| kept.acknowledged = true);
        Ok(commit)
    }

    pub async fn read(self) {
        loop {
            pause().await;
            let (promised, losses) = (self.universe.borrow().promised, self.universe.borrow().losses);
            let direct = self.local.borrow().direct;
            let read = match (direct, self.session()) {
                (Some(era), _) => self.call(|universe| universe.fence(era).map(|()| universe.sql.clone())).await,
                (None, Ok(session)) => self.read_log(&session).await,
                (None, Err(fault)) => Err(fault),
            };
            let mut universe = self.universe.borrow_mut();
            if read.is_ok_and(|chain| !holds(&chain, promised)) && universe.losses == losses {
                universe.breach = Some("a read lacks an acknowledged write");
            }
        }
    }

    async fn read_log(&self, session: &RefCell<Session>) -> Tiered<Vec<u64>> {
        self.call_redis(session, |universe, nonce, member| universe.log(nonce, member).cloned()).await
    }

    pub async fn sync(self) {
        loop {
            for _ in 0..20 {
                pause().await;
            }
            _ = self.sync_once().await;
        }
    }

    async fn sync_once(&self) -> Tiered<()> {
        let session = self.session()?;
        let (log, era) = (self.read_log(&session).await?, session.borrow().era);
        let store = |universe: &mut Universe| {
            universe.fence(era)?;
            if log.starts_with(&universe.sql) {
                universe.sql.clone_from(&log);
            } else if !universe.sql.starts_with(&log) {
                universe.breach = Some("SQL holds no prefix of the thread");
            }
            Ok(())
        };
        self.call(store).await?;
        session.borrow_mut().kept.retain(|kept| kept.head.number > log.len() as u64);
        Ok(())
    }
}

impl World for Replica {
    async fn amend(&mut self, era: Era, amendment: Amendment) -> Tiered<bool> {
        self.call(|universe| {
            let Some(control) = universe.control.clone().amended(era, &amendment) else { return Ok(false) };
            universe.control = control;
            match amendment {
                Amendment::Finish => universe.inbox.clear(),
                Amendment::Replay { loses: true, .. } => {
                    (universe.losses, universe.promised) = (universe.losses + 1, Head::default())
                }
                _ => {}
            }
            Ok(true)
        })
        .await
    }

    fn start_afresh(&mut self) -> (u64, Member) {
        self.stop_serving(None);
        self.die();
        let id = self.universe.borrow_mut().dice.u64(1..);
        *self.local.borrow_mut() = Local { id, ..Local::default() };
        (id, Member::default())
    }

    fn serving(&self) -> Option<Era> {
        self.session().ok().map(|session| session.borrow().era).or(self.local.borrow().direct)
    }

    fn serve_from_sql(&mut self, era: Era) {
        let mut local = self.local.borrow_mut();
        (local.direct, local.session, local.entered) = (Some(era), None, None);
    }

    fn stop_serving(&mut self, _blocked: Option<String>) {
        let mut local = self.local.borrow_mut();
        local.direct = None;
        local.session.iter().for_each(|session| session.borrow_mut().is_sealed = true);
    }

    fn has_entered(&self, epoch: u64) -> bool {
        self.local.borrow().entered == Some(epoch)
    }

    async fn enter(&mut self, control: &Control) -> Tiered<()> {
        self.stop_serving(None);
        self.local.borrow_mut().entered = Some(control.era.epoch);
        let (era, nonce, member) = (control.era, control.nonce, self.local.borrow().id);
        self.call(|universe| {
            universe.reach_redis()?;
            universe.markers.get_mut(&nonce).map(|marker| marker.members.entry(member).or_insert(true));
            universe.admit(nonce, member).map(drop)
        })
        .await?;
        let session = Session { era, nonce, member, has_failed: false, is_sealed: false, kept: Vec::new() };
        self.local.borrow_mut().session = Some(Rc::new(RefCell::new(session)));
        Ok(())
    }

    async fn probe(&mut self, _control: &Control) -> Option<u64> {
        self.call(|universe| universe.reach_redis().map(|()| 1)).await.ok()
    }

    async fn prepare(&mut self, control: &Control) -> Tiered<u64> {
        assert_eq!(control.era.phase, Phase::Direct);
        self.call(|universe| {
            universe.reach_redis()?;
            let nonce = universe.dice.u64(1..);
            universe.markers.insert(nonce, Marker { server: universe.server, ..Marker::default() });
            Ok(nonce)
        })
        .await
    }

    async fn expel(&mut self, silent: u64) -> Tiered<()> {
        self.call_redis(&*self.session()?, |universe, nonce, member| {
            let stays = universe.omits(Omission::Expulsion);
            universe.admit(nonce, member).map(|marker| marker.members.extend([(silent, stays)]))
        })
        .await
    }

    async fn drain(&mut self) -> Tiered<()> {
        if self.universe.borrow().omits(Omission::Drain) { Ok(()) } else { self.sync_once().await }
    }

    async fn hand_over(&mut self, era: Era) -> Tiered<()> {
        let kept =
            self.local.borrow().session.iter().flat_map(|session| session.borrow().kept.clone()).collect::<Vec<_>>();
        self.call(|universe| {
            universe.fence(era)?;
            if !universe.omits(Omission::Handover) {
                kept.into_iter().for_each(|letter| universe.deliver(letter));
            }
            Ok(())
        })
        .await
    }

    async fn seal(&mut self, control: &Control) -> Tiered<Seal> {
        self.call(|universe| {
            universe.reach_redis()?;
            let (server, seals) = (universe.server, !universe.omits(Omission::Seal));
            let Some(marker) = universe.markers.get_mut(&control.nonce) else { return Ok(Seal::Missing) };
            marker.sealed = seals;
            Ok(if marker.server == server { Seal::Intact } else { Seal::Restored })
        })
        .await
    }

    async fn salvage(&mut self, control: &Control, seal: Seal) -> Tiered<bool> {
        let read = |universe: &mut Universe| {
            universe.reach_redis()?;
            Ok(universe.markers.get(&control.nonce).and_then(|marker| marker.log.clone()).unwrap_or_default())
        };
        let log = self.call(read).await?;
        self.call(|universe| {
            universe.fence(control.era)?;
            for end in universe.sql.len()..log.len() {
                let (head, previous) = (head(&log[..=end]), head(&log[..end]).id);
                universe.deliver(Letter { head, previous, acknowledged: seal == Seal::Intact });
            }
            Ok(())
        })
        .await?;
        Ok(self.seal(control).await? == seal)
    }

    async fn replay(&mut self, era: Era) -> Tiered<()> {
        self.call(|universe| universe.fence(era).map(|()| universe.replay())).await
    }
}
