//! The HTTP limits that no flag changes. Those of stored data are in `checkgate_sync::api::limits`.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The request line and headers. The longest `checkpoint_ns` and a cursor that names it fit, percent-encoded.
pub const HEAD_BYTES: usize = 128 * KIB;
/// A body that carries state: a checkpoint, writes or a batch.
pub const STATE_BODY_BYTES: usize = 128 * MIB;
/// Any other JSON body.
pub const SMALL_BODY_BYTES: usize = MIB;
/// Entries in the top two levels of a JSON body, each of which costs far more memory than its text.
pub const BODY_ENTRIES: usize = 500_000;
/// Once a batch's response passes this, its remaining large answers fail and are asked for again.
pub const BATCH_RESPONSE_BYTES: usize = 128 * MIB;
/// Bodies up to this size do not count as bytes in flight, so large ones cannot crowd them out.
pub const UNCOUNTED_BYTES: usize = 64 * KIB;
/// The slowest upload, once the client timeout is used up.
pub const UPLOAD_BYTES_PER_SECOND: usize = 64 * KIB;
/// Connections besides those of event streams.
pub const REQUEST_CONNECTIONS: usize = 10_000;
