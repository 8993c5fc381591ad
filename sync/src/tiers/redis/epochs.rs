//! The life of an epoch's markers: opened, entered, watched, sealed and removed.

use std::time::Duration;

use futures_util::future::try_join_all;
use redis::{FromRedisValue, RedisResult};

use super::{
    Link, Redis,
    link::{Call, Lane, Script, script},
    member_field, partition_prefix,
};
use crate::tiers::Tiered;

/// A Redis that is silent for this long is given up.
const WATCH_TIMEOUT: Duration = Duration::from_millis(1_500);

script!(PROBE, "", "redis.call('SET', KEYS[1], ARGV[1], 'NX') return redis.call('GET', KEYS[1]), server()");
script!(PURGE, "allow-oom", include_str!("scripts/purge.lua"));
script!(OPEN, "", "return redis.call('HSETNX', marker, 'server', server())");
script!(ENTER, "", "if redis.call('EXISTS', marker) == 1 then redis.call('HSETNX', marker, ARGV[1], 1) end admit()");
script!(EXPEL, "allow-oom", "admit() redis.call('HSET', marker, ARGV[2], 0)");
script!(WATCH, "no-writes", "admit() return redis.call('GETBIT', KEYS[2], 64)");
script!(
    SEAL,
    "allow-oom",
    "local began_on = redis.call('HGET', marker, 'server')
     if not began_on then return 0 end
     redis.call('HSET', marker, 'sealed', 1)
     return began_on == server() and 2 or 1"
);

/// What a Redis was found to hold of an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seal {
    Missing,
    /// The markers are there, on a server that may have lost later writes.
    Restored,
    Intact,
}

impl Link {
    /// Succeeds if every partition takes writes. The number is the same for all who reach this Redis.
    pub async fn probe(&self, database: u64) -> RedisResult<u64> {
        let probes = (0..self.partitions()).map(|partition| async move {
            let call = Call::new(&PROBE).key(partition_prefix(database, partition) + "probe").text(fastrand::u32(..));
            self.run::<u64>(Lane::Watch, &call, WATCH_TIMEOUT).await
        });
        Ok(try_join_all(probes).await?[0])
    }

    /// Removes the keys of this epoch and of all before it.
    pub async fn purge(&self, database: u64, epoch: u64) -> RedisResult<()> {
        for prefix in (0..self.partitions()).map(|partition| partition_prefix(database, partition)) {
            let mut cursor = 0_u64;
            loop {
                let call = Call::new(&PURGE).key(format!("{prefix}probe")).text(cursor).text(&prefix).text(epoch);
                cursor = self.run(Lane::Watch, &call, WATCH_TIMEOUT).await?;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Redis {
    async fn on_each_marker<T: FromRedisValue>(&self, script: &'static Script, argument: &str) -> Tiered<Vec<T>> {
        let calls = (0..self.partitions()).map(|partition| async move {
            let call = self.prepare(script, partition).key(self.filter_key(partition)).text(argument);
            self.link.run(Lane::Watch, &call, WATCH_TIMEOUT).await
        });
        try_join_all(calls).await.map_err(|cause| self.end(cause))
    }

    pub async fn open(&self) -> Tiered<()> {
        self.on_each_marker::<()>(&OPEN, "").await.map(drop)
    }

    /// Fails for a member that was expelled, even before it first entered.
    pub async fn enter(&self) -> Tiered<()> {
        self.on_each_marker::<()>(&ENTER, "").await.map(drop)
    }

    pub async fn expel(&self, member: u64) -> Tiered<()> {
        self.on_each_marker::<()>(&EXPEL, &member_field(member)).await.map(drop)
    }

    /// Checks every marker. The answer is whether the filter is complete.
    pub async fn watch(&self) -> Tiered<bool> {
        Ok(self.on_each_marker::<bool>(&WATCH, "").await?.into_iter().all(|complete| complete))
    }

    /// Shuts every member out for good.
    pub async fn seal(&self) -> Tiered<Seal> {
        Ok(match self.on_each_marker::<u8>(&SEAL, "").await? {
            seals if seals.iter().all(|seal| *seal == 2) => Seal::Intact,
            seals if seals.iter().all(|seal| *seal == 0) => Seal::Missing,
            _ => Seal::Restored,
        })
    }

    pub fn link(&self) -> &Link {
        &self.link
    }
}
