//! Chooses how a value or manifest is stored: inline, in a record that has it already, as a difference, or whole.

use bytes::Bytes;

use super::{
    change::Change,
    delta::{Delta, resembles},
    record::{Body, Slot},
    thread::Thread,
};
use crate::api::batch::Blob;

/// A value up to this size is kept in the record that uses it.
const INLINE_BYTES: usize = 128;
/// A value is compared with the values among this many of the thread's last records.
const RECENT_RECORDS: usize = 10;
/// The search for a base reads this much, and four times the value's own size.
const SCANNED_BYTES: usize = 8 << 10;
/// Below this size, trying a channel's previous value as the base costs less than asking whether they are alike.
const TRUSTING_BYTES: usize = 1024;

/// A record that others can be differences from.
#[derive(Clone)]
pub struct Base {
    pub seq: u64,
    cost: usize,
    pub bytes: Bytes,
}

impl Base {
    pub(super) fn resembles(&self, bytes: &[u8]) -> bool {
        resembles(&self.bytes, bytes)
    }
}

/// The difference, and the seq of its base or 0.
pub(super) fn pack(base: Option<Base>, bytes: &[u8]) -> (u64, Delta<'_>) {
    let continued = base.and_then(|base| Some((base.seq, Delta::continuing(&base.bytes, base.cost, bytes)?)));
    continued.unwrap_or_else(|| (0, Delta::whole(bytes)))
}

impl Thread {
    /// `None` if it is not at hand: a write must not wait for SQL only to be smaller.
    pub(super) fn base(&self, seq: u64) -> Option<Base> {
        Some(Base { seq, cost: self.records.get(&seq)?.delta().ok()?.cost, bytes: self.unpack(seq).ok()? })
    }
}

impl Change {
    /// Adds a record that holds `bytes` as a difference from `base`, or whole if that is better.
    /// It takes the place of `superseded` in the memo.
    pub fn add_packed<'a>(
        &mut self,
        lookup: Bytes,
        base: Option<Base>,
        superseded: Option<u64>,
        bytes: &'a Bytes,
        body: impl FnOnce(Delta<'a>) -> Body<'a>,
    ) -> u64 {
        let (base, delta) = pack(base, bytes);
        let cost = delta.cost;
        let seq = self.add(lookup, base, &body(delta));
        self.unpacked.push((Base { seq, cost, bytes: bytes.clone() }, superseded));
        seq
    }

    /// Stores a value, unless a record holds it already. `similar` are the channel's own earlier values, likeliest
    /// first. Graphs also pass values from channel to channel, so the thread's last few are tried as well.
    pub fn store<'a>(&mut self, thread: &Thread, blob: &'a Blob, similar: [Option<u64>; 2]) -> Slot<'a> {
        let Blob(tag, bytes) = blob;
        if bytes.len() <= INLINE_BYTES {
            return Slot::Inline(blob.into());
        }
        let own = || similar.into_iter().flatten();
        let mut bases: Vec<Base> = own().filter_map(|seq| thread.base(seq)).collect();
        let own_bases = bases.len();
        bases.extend(self.recent_values(thread).filter(|base| own().all(|seq| seq != base.seq)));
        if let Some(same) = bases.iter().find(|base| base.bytes == bytes) {
            return Slot::Stored { tag, seq: same.seq, size: bytes.len() };
        }
        let fallback = bases[..own_bases].first().filter(|_| bytes.len() < TRUSTING_BYTES).cloned();
        let mut unscanned = SCANNED_BYTES + 4 * bytes.len();
        let affordable =
            |base: &Base| unscanned.checked_sub(base.bytes.len()).inspect(|rest| unscanned = *rest).is_some();
        let base = bases.into_iter().filter(affordable).find(|base| base.resembles(bytes)).or(fallback);
        let seq = self.add_packed(Bytes::new(), base, own().next(), bytes, Body::Value);
        Slot::Stored { tag, seq, size: bytes.len() }
    }

    /// Newest first, and only those that need no rebuilding.
    fn recent_values(&self, thread: &Thread) -> impl Iterator<Item = Base> {
        let added = self.unpacked.iter().rev().map(|(base, _)| Some(base.clone()));
        let stored = thread.records.values().rev().map(|record| {
            let is_at_hand = record.lookup.is_empty() && thread.memo.lock().contains(record.seq);
            is_at_hand.then(|| thread.base(record.seq))?
        });
        added.chain(stored).take(RECENT_RECORDS).flatten()
    }
}
