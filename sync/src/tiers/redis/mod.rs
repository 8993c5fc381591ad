//! The hot tier: Redis or Valkey, through scripts of core commands.
//!
//! Threads hash to partitions: one, or 64 in a Cluster. Every key of a partition starts with `cg:{DATABASE:PARTITION}:`.
//!
//! | Key, after that | Type | Holds | Lives |
//! |---|---|---|---|
//! | `probe` | string | a random number, by which gateways tell that they reach the same Redis | for ever |
//! | `EPOCH-NONCE:marker` | hash | the server's replication id, the members, a seal, and how far each unsynced thread is synced | for the epoch |
//! | `EPOCH-NONCE:filter` | string | a builder's token, a "complete" bit, and two bits for each thread that exists | for the epoch |
//! | `EPOCH-NONCE:THREAD` | string | the thread's [`frame`]s, or a promotion's 8-byte token | until its TTL, once synced |
//!
//! The queue of unsynced threads shares a key with the marker, so that neither can be evicted unnoticed. Any failure
//! ends this gateway's use of the epoch: nothing in Redis is ever repaired.

mod address;
mod epochs;
mod filter;
pub mod frame;
mod link;
mod threads;

use std::{sync::OnceLock, time::Duration};

pub use address::Address;
pub use epochs::Seal;
pub use link::Link;
use link::{Call, Lane};
use redis::FromRedisValue;
pub use threads::{Exchange, Install, News, SYNC_BYTES, Trim, Unsynced};
use tokio_util::sync::CancellationToken;

use super::{Fault, Tiered};
use crate::{epoch::control::Control, model::key::Key};

/// One epoch's keys, as one member uses them.
pub struct Redis {
    link: Link,
    /// For each partition, the start of this epoch's keys.
    prefixes: Vec<String>,
    channel: String,
    /// The member's field in each marker. Empty for one who only reads a sealed epoch.
    member: String,
    ended: CancellationToken,
    cause: OnceLock<String>,
}

fn partition_prefix(database: u64, partition: usize) -> String {
    format!("cg:{{{database:x}:{partition}}}:")
}

fn member_field(member: u64) -> String {
    format!("member:{member:x}")
}

impl Redis {
    pub fn new(link: Link, control: &Control, member: Option<u64>) -> Self {
        let Control { database, era, nonce, .. } = control;
        let prefix = |partition| format!("{}{}-{nonce:x}:", partition_prefix(*database, partition), era.epoch);
        Self {
            prefixes: (0..link.partitions()).map(prefix).collect(),
            link,
            channel: format!("cg:{database:x}:changes"),
            member: member.map(member_field).unwrap_or_default(),
            ended: CancellationToken::new(),
            cause: OnceLock::new(),
        }
    }

    pub fn partitions(&self) -> usize {
        self.prefixes.len()
    }

    pub fn partition_of(&self, key: &Key) -> usize {
        usize::from(key.0[0]) % self.partitions()
    }

    /// Where hints of changes are published.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// Cancelled once this member may no longer use the epoch.
    pub fn ended(&self) -> &CancellationToken {
        &self.ended
    }

    pub fn end(&self, cause: impl ToString) -> Fault {
        self.cause.get_or_init(|| cause.to_string());
        self.ended.cancel();
        Fault::Switch
    }

    pub fn cause(&self) -> Option<&str> {
        self.cause.get().map(String::as_str)
    }

    /// Starts a call whose first key is the marker, and whose first argument is the member.
    fn prepare(&self, script: &'static link::Script, partition: usize) -> Call<'_> {
        Call::new(script).key(format!("{}marker", self.prefixes[partition])).arg(self.member.as_bytes())
    }

    fn filter_key(&self, partition: usize) -> String {
        format!("{}filter", self.prefixes[partition])
    }

    fn thread_key(&self, key: &Key) -> String {
        let (prefix, mut digits) = (&self.prefixes[self.partition_of(key)], [0; 32]);
        hex::encode_to_slice(key.0, &mut digits).expect("a key has 32 digits");
        [prefix, str::from_utf8(&digits).expect("digits are text")].concat()
    }

    async fn run<T: FromRedisValue>(&self, lane: Lane, call: Call<'_>) -> Tiered<T> {
        // A server that has frozen is noticed sooner, by the watch.
        let patience = Duration::from_millis(5_000 + call.bytes() as u64 / 5_000);
        let answer = self.ended.run_until_cancelled(self.link.run(lane, &call, patience)).await;
        answer.ok_or(Fault::Switch)?.map_err(|cause| self.end(cause))
    }
}
