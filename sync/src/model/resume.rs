//! The part of a long thread that resuming it needs. Redis and the cache keep only this.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;

use super::{
    Halt, Need, Step,
    codec::decode,
    commit::Image,
    ranges::Ranges,
    read::Found,
    record::{Kind, Manifest, Record},
    thread::Thread,
};
use crate::api::limits;

impl Thread {
    /// Up to this size, all of a thread is worth keeping.
    pub const SMALL_BYTES: u64 = 128 << 10;
    const LARGEST_IMAGE_BYTES: usize = 64 << 20;

    /// What a tier keeps of it.
    pub fn image(&self) -> Step<Image> {
        if self.summary.bytes <= Self::SMALL_BYTES && self.is_whole() {
            return Ok(self.image_of(self.keys.clone(), self.seqs.clone(), self.records.values()));
        }
        let image = self.resume_image(24, |_| true)?;
        Ok(if image.bytes() <= Self::LARGEST_IMAGE_BYTES { image } else { self.bare_image() })
    }

    /// Only the summary: every record is then read from SQL.
    pub fn bare_image(&self) -> Image {
        let Self { keys, seqs, .. } = Self::unread(self.head, self.summary.clone());
        self.image_of(keys, seqs, [].into_iter())
    }

    /// A copy with only what the next write needs. `None` if that is not all at hand.
    pub fn shrunk(&mut self) -> Option<Self> {
        let mut shrunk = Self::from_image(self.resume_image(1, |seq| !self.memo.lock().contains(seq)).ok()?).ok()?;
        let mut memo = std::mem::take(self.memo.get_mut());
        memo.retain(|seq| shrunk.records.contains_key(&seq));
        *shrunk.memo.get_mut() = memo;
        Some(shrunk)
    }

    /// `needs_base` says which records cannot be read without the ones that they are differences from.
    fn resume_image(&self, recent: usize, needs_base: impl Fn(u64) -> bool) -> Step<Image> {
        let (bottom, top) = Kind::Checkpoint.range();
        let (mut floor, mut heads) = self.recent_heads(recent)?;
        heads.extend(self.latest("")?);
        let mut seqs = Vec::new();
        for head in &heads {
            seqs.extend(self.value_seqs(head)?);
            let bytes = self.manifest_bytes(head)?;
            let ancestors = self.loaded_ancestry(head, decode::<Manifest>(&bytes)?.open_channels())?;
            seqs.extend(ancestors.iter().flat_map(|ancestor| ancestor.value_seqs()));
            let lookups = ancestors.iter().map(|ancestor| &ancestor.found.record.lookup);
            floor = lookups.chain([&head.record.lookup]).fold(floor, |floor, key| floor.min(key.clone()));
        }
        self.require(seqs.iter().copied())?;

        let mut keys = Ranges::of(floor.clone().max(bottom), top.clone());
        for record in self.descend(floor, top) {
            seqs.push(record?.seq);
        }
        for kind in [Kind::Receipt, Kind::Subgraph, Kind::Transcript] {
            let (mut low, high) = kind.range();
            let most = if kind == Kind::Receipt { limits::IDEMPOTENCY_KEYS } else { usize::MAX };
            let records = self.descend(low.clone(), high.clone()).take(most).collect::<Step<Vec<_>>>()?;
            if records.len() == most {
                low = records[most - 1].lookup.clone();
            }
            keys.add(low, high);
            seqs.extend(records.iter().map(|record| record.seq));
        }
        // An idle event stream checks its cursor against the last record.
        let last = self.summary.next_seq - 1;
        seqs.extend(self.at(last)?.map(|record| record.seq));

        let mut records = BTreeMap::new();
        for mut seq in seqs {
            while seq != 0 && !records.contains_key(&seq) {
                let record = self.record(seq)?;
                records.insert(seq, record);
                seq = if needs_base(seq) { record.base } else { 0 };
            }
        }
        Ok(self.image_of(keys, Ranges::of(last, u64::MAX), records.into_values()))
    }

    /// The key from which on there are `recent` checkpoints, or as many as are at hand, and the greatest of each
    /// subgraph among them.
    fn recent_heads(&self, recent: usize) -> Step<(Bytes, Vec<Found<'_>>)> {
        let (bottom, top) = Kind::Checkpoint.range();
        let (mut heads, mut subgraphs, mut count) = (Vec::new(), HashSet::new(), 0);
        for record in self.descend(bottom.clone(), top.clone()) {
            let record = match record {
                Err(Halt::Need(Need::Keys { high, .. })) if high != top => return Ok((high, heads)),
                record => record?,
            };
            if record.is_checkpoint() {
                let found = Found::new(record)?;
                if !found.header.ns.is_empty() && subgraphs.insert(found.header.ns) {
                    heads.push(found);
                }
                count += 1;
                if count == recent {
                    return Ok((record.lookup.clone(), heads));
                }
            }
        }
        Ok((bottom, heads))
    }

    fn image_of<'a>(&self, keys: Ranges<Bytes>, seqs: Ranges<u64>, records: impl Iterator<Item = &'a Record>) -> Image {
        Image { head: self.head, summary: self.summary.clone(), keys, seqs, records: records.cloned().collect() }
    }
}
