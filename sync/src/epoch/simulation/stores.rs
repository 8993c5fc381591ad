//! SQL and Redis, reduced to one thread whose history is a list of commit ids.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    epoch::{
        chain::{Link, true_chain},
        control::{Control, Era},
    },
    model::commit::Head,
    tiers::{Fault, Tiered},
};

/// A part of the protocol that is left out, to show that the simulation notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Omission {
    Handover,
    Seal,
    Expulsion,
    Drain,
    SqlFence,
    ServerCheck,
}

#[derive(Clone, Copy)]
pub struct Letter {
    pub head: Head,
    pub previous: u64,
    pub acknowledged: bool,
}

#[derive(Clone, Default)]
pub struct Marker {
    pub server: u64,
    pub sealed: bool,
    pub members: BTreeMap<u64, bool>,
    /// `None` while the thread is cold.
    pub log: Option<Vec<u64>>,
}

pub struct Universe {
    pub dice: fastrand::Rng,
    pub omission: Option<Omission>,
    pub is_calm: bool,
    pub control: Control,
    pub sql: Vec<u64>,
    pub inbox: Vec<Letter>,
    pub redis_is_up: bool,
    pub server: u64,
    /// By nonce.
    pub markers: BTreeMap<u64, Marker>,
    backup: BTreeMap<u64, Marker>,
    pub dead: BTreeSet<u64>,
    /// The last acknowledged commit, which every later read must hold.
    pub promised: Head,
    pub losses: usize,
    pub breach: Option<&'static str>,
}

pub fn head(chain: &[u64]) -> Head {
    Head { number: chain.len() as u64, id: chain.last().copied().unwrap_or(0) }
}

pub fn holds(chain: &[u64], commit: Head) -> bool {
    chain.get(..commit.number as usize).is_some_and(|prefix| head(prefix) == commit)
}

impl Universe {
    pub fn new(dice: fastrand::Rng, omission: Option<Omission>) -> Self {
        Self {
            dice,
            omission,
            is_calm: false,
            control: Control::new(0),
            sql: Vec::new(),
            inbox: Vec::new(),
            redis_is_up: true,
            server: 0,
            markers: BTreeMap::new(),
            backup: BTreeMap::new(),
            dead: BTreeSet::new(),
            promised: Head::default(),
            losses: 0,
            breach: None,
        }
    }

    pub fn omits(&self, part: Omission) -> bool {
        self.omission == Some(part)
    }

    pub fn mishap(&mut self, one_in: u32) -> bool {
        !self.is_calm && self.dice.u32(..one_in) == 0
    }

    pub fn calm_down(&mut self) {
        (self.is_calm, self.redis_is_up) = (true, true);
    }

    pub fn break_redis(&mut self) {
        match self.dice.u32(..6) {
            _ if !self.redis_is_up => self.redis_is_up = true,
            0 => self.redis_is_up = false,
            1 => self.markers.clear(),
            2 | 3 => (self.markers, self.server) = (self.backup.clone(), self.server + 1),
            _ => self.backup = self.markers.clone(),
        }
    }

    pub fn fence(&self, era: Era) -> Tiered<()> {
        if self.control.era == era || self.omits(Omission::SqlFence) { Ok(()) } else { Err(Fault::Switch) }
    }

    pub fn reach_redis(&self) -> Tiered<()> {
        if self.redis_is_up { Ok(()) } else { Err(Fault::Switch) }
    }

    /// What every script checks.
    pub fn admit(&mut self, nonce: u64, member: u64) -> Tiered<&mut Marker> {
        self.reach_redis()?;
        let (server, trusts) = (self.server, self.omits(Omission::ServerCheck));
        let admits = |marker: &&mut Marker| {
            (trusts || marker.server == server) && !marker.sealed && marker.members.get(&member) == Some(&true)
        };
        self.markers.get_mut(&nonce).filter(admits).ok_or(Fault::Switch)
    }

    pub fn log(&mut self, nonce: u64, member: u64) -> Tiered<&mut Vec<u64>> {
        let stored = self.sql.clone();
        Ok(self.admit(nonce, member)?.log.get_or_insert(stored))
    }

    pub fn deliver(&mut self, letter: Letter) {
        match self.inbox.iter_mut().find(|known| known.head == letter.head) {
            Some(known) => known.acknowledged |= letter.acknowledged,
            None => self.inbox.push(letter),
        }
    }

    pub fn replay(&mut self) {
        let link =
            |&Letter { head, previous, acknowledged }: &Letter| Link { head, previous, acknowledged, commit: head.id };
        let (chain, _) = true_chain(head(&self.sql), self.inbox.iter().map(link).collect());
        self.sql.extend(chain);
    }

    pub fn promise(&mut self, commit: Head) {
        if commit.number > self.promised.number {
            self.promised = commit;
        }
    }
}
