//! The state that all gateways share in SQL, and every change that may be made to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::error::{Error, Result};

const REMEMBERED_ADDRESSES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// SQL answers alone.
    Direct = 0,
    /// Redis answers. An epoch begins here.
    Hot = 1,
    /// Members stop using Redis and hand their unsynced commits to the inbox.
    Closing = 2,
    /// The inbox is complete and is being applied.
    Replaying = 3,
}

/// Never repeats, so it fences off whatever was begun in an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era {
    pub epoch: u64,
    pub phase: Phase,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    /// Random. It keeps deployments apart in a shared Redis.
    pub database: u64,
    pub era: Era,
    /// Tells the epoch's keys from those of a rival attempt to open it.
    pub nonce: u64,
    pub members: BTreeMap<u64, Member>,
    /// The operator lets this closing go on without its silent members.
    pub accepts_loss: bool,
    /// How many closings may have lost acknowledged writes.
    pub losses: u64,
    /// Hashes of Redis addresses that have worked. Any other that fails at start is taken for a mistake.
    pub addresses: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Member {
    /// The host and the address that it listens on.
    pub seat: String,
    /// Where `pid` means this process.
    pub process_space: String,
    pub pid: u32,
    /// The hash of its Redis address.
    pub address: Option<u64>,
    /// While SQL answers: the Redis that it finds healthy.
    pub redis: Option<u64>,
    /// While closing: its commits are in the inbox, and it makes no more.
    pub handed_over: bool,
}

#[derive(Clone, Debug)]
pub enum Amendment {
    Join(u64, Member),
    Report(u64, Option<u64>),
    /// For a member that holds nothing unsynced, and can come to hold nothing.
    Remove(u64),
    Open {
        nonce: u64,
    },
    Close,
    HandOver(u64),
    AcceptLoss,
    /// Goes on without these members, which are removed. `loses` says that their share was not recovered in full.
    Replay {
        excused: Vec<u64>,
        loses: bool,
    },
    Finish,
}

impl Amendment {
    pub fn changes_era(&self) -> bool {
        matches!(self, Self::Open { .. } | Self::Close | Self::Replay { .. } | Self::Finish)
    }
}

impl Control {
    pub fn new(database: u64) -> Self {
        let era = Era { epoch: 0, phase: Phase::Direct };
        Self {
            database,
            era,
            nonce: 0,
            members: BTreeMap::new(),
            accepts_loss: false,
            losses: 0,
            addresses: Vec::new(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("the control state is JSON")
    }

    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(Error::corrupt)
    }

    /// Whether every member finds the same Redis healthy.
    pub fn agrees_on_redis(&self) -> bool {
        let mut reports = self.members.values().map(|member| member.redis);
        reports.next().flatten().is_some_and(|first| reports.all(|report| report == Some(first)))
    }

    /// The members that a closing waits for.
    pub fn awaited(&self) -> Vec<u64> {
        self.members.iter().filter(|(_, member)| !member.handed_over).map(|(id, _)| *id).collect()
    }

    /// `None` if the amendment was decided in another era, or no longer fits.
    pub fn amended(mut self, decided_in: Era, amendment: &Amendment) -> Option<Self> {
        match (self.era.phase, amendment) {
            _ if self.era != decided_in => return None,
            (_, Amendment::Join(id, member)) => {
                if let Some(address) = member.address.filter(|address| !self.addresses.contains(address)) {
                    self.addresses.insert(0, address);
                    self.addresses.truncate(REMEMBERED_ADDRESSES);
                }
                self.members.insert(*id, member.clone());
            }
            (_, Amendment::Remove(id)) => drop(self.members.remove(id)?),
            (Phase::Direct, Amendment::Report(id, redis)) => self.members.get_mut(id)?.redis = *redis,
            (Phase::Direct, Amendment::Open { nonce }) if self.agrees_on_redis() => {
                (self.era, self.nonce) = (Era { epoch: self.era.epoch + 1, phase: Phase::Hot }, *nonce);
            }
            (Phase::Hot, Amendment::Close) => self.era.phase = Phase::Closing,
            (Phase::Closing, Amendment::HandOver(id)) => self.members.get_mut(id)?.handed_over = true,
            (Phase::Closing, Amendment::AcceptLoss) if !self.awaited().is_empty() => self.accepts_loss = true,
            (Phase::Closing, Amendment::Replay { excused, loses })
                if self.awaited().iter().all(|id| excused.contains(id)) =>
            {
                self.members.retain(|_, member| member.handed_over);
                self.era.phase = Phase::Replaying;
                self.losses += u64::from(*loses);
            }
            (Phase::Replaying, Amendment::Finish) => {
                (self.era.phase, self.accepts_loss) = (Phase::Direct, false);
                self.members.values_mut().for_each(|member| (member.redis, member.handed_over) = (None, false));
            }
            _ => return None,
        }
        Some(self)
    }
}
