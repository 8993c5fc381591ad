//! Bounds the bytes of all large request and response bodies that the gateway holds at once.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use checkgate_sync::{Code, Result};

use crate::limits::UNCOUNTED_BYTES;

#[derive(Clone)]
pub struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// A body's share of the budget, given back on drop.
pub struct Lease {
    budget: Budget,
    bytes: usize,
}

struct Leased {
    bytes: Bytes,
    _lease: Lease,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn lease(&self) -> Lease {
        Lease { budget: self.clone(), bytes: 0 }
    }

    /// Counts `bytes` until their last clone is dropped.
    pub fn hold(&self, bytes: Bytes) -> Result<Bytes> {
        let mut lease = self.lease();
        lease.cover(bytes.len())?;
        Ok(lease.attach(bytes))
    }
}

impl Lease {
    /// Grows to `size`. A body that is alone may pass the limit, so that nothing stored is too large to read.
    pub fn cover(&mut self, size: usize) -> Result<()> {
        if size <= UNCOUNTED_BYTES.max(self.bytes) {
            return Ok(());
        }
        let more = size - self.bytes;
        let fits = |used: usize| (used == self.bytes || used + more <= self.budget.limit).then_some(used + more);
        self.budget.used.fetch_update(Relaxed, Relaxed, fits).map_err(|_| {
            Code::Overloaded.because("too many large bodies are in flight; try again, or raise --in-flight-bytes")
        })?;
        self.bytes = size;
        Ok(())
    }

    pub fn attach(self, bytes: Bytes) -> Bytes {
        if self.bytes == 0 { bytes } else { Bytes::from_owner(Leased { bytes, _lease: self }) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl AsRef<[u8]> for Leased {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn megabytes(count: usize) -> Bytes {
        vec![0; count << 20].into()
    }

    #[test]
    fn bytes_count_until_their_last_clone_goes() {
        let budget = Budget::new(3 << 20);
        let first = budget.hold(megabytes(2)).unwrap();
        let clone = first.clone();
        drop(first);
        assert_eq!(budget.hold(megabytes(2)).unwrap_err().code, Code::Overloaded);
        assert!(budget.hold(megabytes(1)).is_ok());
        drop(clone);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_lone_body_and_small_ones_always_fit() {
        let budget = Budget::new(1 << 20);
        let _lone = budget.hold(megabytes(2)).unwrap();
        assert!(budget.hold(vec![0; UNCOUNTED_BYTES].into()).is_ok());
        assert!(budget.hold(vec![0; UNCOUNTED_BYTES + 1].into()).is_err());
    }
}
