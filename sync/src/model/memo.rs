//! A thread's recently rebuilt values, so that the next difference or read does not walk their chains.

use bytes::Bytes;
use hashlink::LinkedHashMap;

const SPARE_BYTES: usize = 256 << 10;
const ENTRY_BYTES: usize = 96;

#[derive(Default)]
pub struct Memo {
    /// By seq, least recently used first.
    values: LinkedHashMap<u64, Bytes>,
    bytes: usize,
    /// The size of the largest state seen. There is room for two.
    state_bytes: usize,
}

impl Memo {
    pub fn get(&mut self, seq: u64) -> Option<Bytes> {
        self.values.to_back(&seq).cloned()
    }

    pub fn insert(&mut self, seq: u64, value: Bytes) {
        self.remove(seq);
        self.make_room_for(value.len());
        self.bytes += value.len() + ENTRY_BYTES;
        self.values.insert(seq, value);
        while self.bytes > SPARE_BYTES + 2 * self.state_bytes
            && let Some(oldest) = self.values.front().map(|(seq, _)| *seq)
        {
            self.remove(oldest);
        }
    }

    pub fn remove(&mut self, seq: u64) {
        if let Some(value) = self.values.remove(&seq) {
            self.bytes -= value.len() + ENTRY_BYTES;
        }
    }

    pub fn contains(&self, seq: u64) -> bool {
        self.values.contains_key(&seq)
    }

    pub fn retain(&mut self, keeps: impl Fn(u64) -> bool) {
        self.values.retain(|seq, _| keeps(*seq));
        self.values.shrink_to_fit();
        self.bytes = self.values.values().map(|value| value.len() + ENTRY_BYTES).sum();
    }

    pub fn make_room_for(&mut self, state_bytes: usize) {
        self.state_bytes = self.state_bytes.max(state_bytes);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
