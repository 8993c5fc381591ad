//! Bounds the states that are rebuilt, for a saver or as JSON, and still wait for a store to confirm them.
//!
//! Readers that arrive together are all rebuilt before any is answered, which is before their responses can be counted.
//! Like the memory that it guards, the count belongs to the process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{
    error::{Code, Result},
    limits::PAGE_BYTES,
};

/// With a state counting for at most half the limit, one page alone always fits.
const LEAST_LIMIT: usize = 4 * PAGE_BYTES;
/// States up to this size have twice the room, so that large ones cannot crowd them out.
const SMALL_BYTES: usize = 64 << 10;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static HELD: AtomicUsize = AtomicUsize::new(0);

pub fn set_limit(bytes: usize) {
    LIMIT.store(bytes.max(LEAST_LIMIT), Relaxed);
}

/// One state's share, given back on drop.
#[derive(Default)]
pub(crate) struct Share(usize);

impl Share {
    pub fn take(bytes: usize) -> Result<Self> {
        let limit = LIMIT.load(Relaxed);
        let room = if bytes <= SMALL_BYTES { limit.saturating_mul(2) } else { limit };
        let share = Self(bytes.min(limit / 2));
        if HELD.fetch_add(share.0, Relaxed).saturating_add(share.0) > room {
            let detail = "too many large states are being read at once; try again, or raise --in-flight-bytes";
            return Err(Code::Overloaded.because(detail));
        }
        Ok(share)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Relaxed);
    }
}
