//! The bounds on a policy. docs/policies.md states them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const MODULE_BYTES: usize = 2 * MIB;
pub const SETTINGS_BYTES: usize = 16 * KIB;
pub const GUARD_BYTES: usize = 256 * KIB;
pub const ANSWER_BYTES: usize = 16 * KIB;

/// About one unit an instruction.
pub const FUEL: u64 = 1_000_000;
/// Keeps a long id from exhausting a policy that would have rejected the write.
pub const FUEL_PER_INPUT_BYTE: u64 = 300;
/// For the start function, in which a runtime may clear its heap.
pub const START_FUEL: u64 = 4_000_000;
pub const MEMORY_BYTES: usize = 16 * MIB;
/// Comes out of the calling thread's own stack.
pub const STACK_BYTES: usize = 256 * KIB;
pub const TABLE_ELEMENTS: usize = 10_000;

/// Functions, types, globals, exports and segments, each. A compilation cannot be interrupted, so this and the next
/// bounds refuse beforehand what would make it long.
pub const MODULE_ITEMS: u32 = 5_000;
/// The parameters and results of one type.
pub const SIGNATURE_VALUES: usize = 32;
pub const LOOP_DEPTH: u32 = 16;
/// See `prepare::function_cost`.
pub const COMPILE_COST: u64 = 4_000_000;

/// Modules kept for each namespace.
pub const VERSIONS: usize = 10;
/// Changes that can be rolled back one after another.
pub const UNDO_STEPS: usize = 20;
