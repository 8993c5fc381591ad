//! The sizes past which the engine refuses input, before it acknowledges anything.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const THREAD_ID_BYTES: usize = KIB;
/// Keeps an index entry well under PostgreSQL's 2,704 bytes.
pub const CHECKPOINT_ID_BYTES: usize = KIB;
/// A `checkpoint_ns` or a task path, both of which grow with subgraph depth.
pub const PATH_BYTES: usize = 16 * KIB;
/// A channel name, version, type tag, task id, message id or idempotency key.
pub const NAME_BYTES: usize = 4 * KIB;
pub const VALUE_BYTES: usize = 64 * MIB;
pub const METADATA_BYTES: usize = MIB;
/// Channels in a checkpoint, or writes in one call.
pub const CHANNELS: usize = 100_000;
/// Nesting of a posted JSON value, of metadata and of a filter.
pub const DEPTH: usize = 100;
pub const BATCH_OPERATIONS: usize = 1_000;
pub const PAGE_ITEMS: usize = 1_000;
/// A page ends early, with a cursor, once its values pass this.
pub const PAGE_BYTES: usize = 8 * MIB;
/// How many of a thread's newest idempotency keys are remembered.
pub const IDEMPOTENCY_KEYS: usize = 1_024;
/// Operations that may wait on one thread in one gateway.
pub const WAITING_OPERATIONS: usize = 20_000;
/// A task's id and path, times the writes of one call. A read repeats them for each write.
pub const REPEATED_BYTES: usize = 32 * MIB;
