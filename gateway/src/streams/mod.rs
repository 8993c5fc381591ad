//! Event streams. The engine's hints only wake listeners; what they send is read from the stores, from their cursor.
//!
//! A listener reads its next text only once its client has taken the last, so a slow client queues nothing here.

mod hub;
mod namespace;
pub mod sse;
mod thread;

use std::time::Duration;

use bytes::Bytes;
use checkgate_sync::Result;
pub use hub::Streams;
pub use namespace::{ChangedEvent, NamespaceListener};
pub use thread::ThreadListener;

/// The least time that a stream stays silent before a keep-alive.
const QUIET: Duration = Duration::from_secs(10);

pub trait Listener: Send + 'static {
    /// The next text for the client. The first call does not wait for a change.
    fn next(&mut self) -> impl Future<Output = Result<Bytes>> + Send;
}

/// Up to 15 s, and random so that streams that opened together do not wake together.
fn until_keep_alive() -> Duration {
    QUIET.mul_f64(1.0 + fastrand::f64() / 2.0)
}
