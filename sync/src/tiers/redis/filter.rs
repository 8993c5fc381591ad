//! A Bloom filter of the threads that exist, so that a brand-new one needs no query. It counts only once complete.

use super::{
    Redis,
    link::{Lane, script},
};
use crate::{model::key::Key, tiers::Tiered};

/// 4 MiB over all partitions. With a million threads, 3 new ones in 1,000 are taken for old.
const BITS: u32 = 1 << 25;
/// The builder's token and the "complete" bit come first.
const HEADER_BITS: u32 = 72;

script!(START, "", "admit() redis.call('SETRANGE', KEYS[2], 0, ARGV[2]) redis.call('SETBIT', KEYS[2], ARGV[3], 0)");
script!(
    ADD,
    "",
    "admit() for at = 1, #ARGV[2], 4 do redis.call('SETBIT', KEYS[2], (struct.unpack('>I4', ARGV[2], at)), 1) end"
);
// If the token is gone, so are bits: the filter was evicted meanwhile.
script!(
    FINISH,
    "",
    "admit() if redis.call('GETRANGE', KEYS[2], 0, 7) == ARGV[2] then redis.call('SETBIT', KEYS[2], 64, 1) end"
);

impl Redis {
    fn filter_bits(&self) -> u32 {
        BITS / self.partitions() as u32
    }

    pub(super) fn bits_of(&self, key: &Key) -> [[u8; 4]; 2] {
        let bit = |word: [u8; 4]| (HEADER_BITS + u32::from_be_bytes(word) % self.filter_bits()).to_be_bytes();
        let (words, _) = key.0.as_chunks();
        [bit(words[1]), bit(words[2])]
    }

    /// From here on, commits keep the filter up to date. The answer is the token for [`Self::finish_filter`].
    pub async fn start_filter(&self) -> Tiered<[u8; 8]> {
        let token = fastrand::u64(1..).to_be_bytes();
        for partition in 0..self.partitions() {
            let call = self.prepare(&START, partition).key(self.filter_key(partition));
            self.run::<()>(Lane::Sync, call.arg(&token).text(HEADER_BITS + self.filter_bits())).await?;
        }
        Ok(token)
    }

    pub async fn add_to_filter(&self, keys: &[Key]) -> Tiered<()> {
        let mut bits = vec![Vec::new(); self.partitions()];
        keys.iter().for_each(|key| bits[self.partition_of(key)].extend(self.bits_of(key).as_flattened()));
        for (partition, bits) in bits.into_iter().enumerate().filter(|(_, bits)| !bits.is_empty()) {
            self.run::<()>(Lane::Sync, self.prepare(&ADD, partition).key(self.filter_key(partition)).arg(bits)).await?;
        }
        Ok(())
    }

    pub async fn finish_filter(&self, token: [u8; 8]) -> Tiered<()> {
        for partition in 0..self.partitions() {
            self.run::<()>(Lane::Sync, self.prepare(&FINISH, partition).key(self.filter_key(partition)).arg(&token))
                .await?;
        }
        Ok(())
    }
}
