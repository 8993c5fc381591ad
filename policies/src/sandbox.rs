//! Compiles modules and calls them within bounds.
//!
//! No call sees anything that an earlier one did. Making an instance costs several times a whole decision, so a small
//! one is kept and put back as it was: its memory and mutable globals are overwritten. An instance that grew, or whose
//! code can change a table or drop a segment, is thrown away instead.

use std::sync::OnceLock;

use checkgate_sync::{Code, Result};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::{
    Caller, Config, Engine, Extern, Global, InstancePre, Linker, Memory, Module, ResourceLimiter, Store, Trap,
    TypedFunc, Val, WasmFeatures, bail, error::Context,
};

use crate::{
    failure::{Cause, Failure},
    limits,
    prepare::prepare,
};

/// Past these, a new instance is cheaper than a reset.
const RESET_BYTES: usize = 256 * 1024;
const RESET_GLOBALS: usize = 256;
/// Ordinary code takes a twentieth of this.
const NANOS_PER_FUEL: u64 = 10;

#[derive(Clone)]
pub struct Sandbox(Linker<Bounds>);

impl Sandbox {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .max_wasm_stack(limits::STACK_BYTES)
            // `prepare` must know every instruction that changes state, so later proposals stay off.
            .wasm_features(WasmFeatures::all().difference(WasmFeatures::WASM2 | WasmFeatures::TAIL_CALL), false)
            .wasm_backtrace_max_frames(None)
            // The default of 4 GiB of address space an instance would limit how many namespaces have a policy.
            .memory_reservation(limits::MEMORY_BYTES as u64)
            .memory_guard_size(64 * 1024)
            .memory_may_move(false)
            // A copy-on-write image holds a file descriptor for each module.
            .memory_init_cow(false);
        let start = || {
            let mut linker = Linker::new(&Engine::new(&config)?);
            linker.func_wrap("env", "abort", abort)?;
            wasmtime::error::Ok(Self(linker))
        };
        start().map_err(|error| Code::Internal.because(format!("cannot start the WebAssembly engine: {error:#}")))
    }

    /// Takes the binary or the text format. Blocks, for seconds at worst.
    pub fn compile(&self, source: &[u8]) -> Result<Program> {
        if source.len() > limits::MODULE_BYTES {
            let (size, limit) = (source.len(), limits::MODULE_BYTES);
            return Err(Code::TooLarge.because(format!("the module is {size} bytes; the limit is {limit}")));
        }
        self.link(source).map_err(|error| Code::InvalidPolicy.because(format!("the module is not a policy: {error:#}")))
    }

    fn link(&self, source: &[u8]) -> wasmtime::Result<Program> {
        let prepared = prepare(&to_binary(source)?)?;
        let module = Module::from_binary(self.0.engine(), &prepared.wasm)?;
        let program = Program {
            digest: digest(source),
            size: source.len(),
            tabulated: module.get_export("tabulated_v1").is_some(),
            linked: self.0.instantiate_pre(&module)?,
            resettable: prepared.resettable && prepared.globals.len() <= RESET_GLOBALS,
            globals: prepared.globals,
            initial_memory: OnceLock::new(),
            idle: Mutex::default(),
        };
        program.instantiate().map_err(failure)?;
        Ok(program)
    }
}

pub(crate) fn digest(source: &[u8]) -> String {
    hex::encode(Sha256::digest(source))
}

fn to_binary(source: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    if !source.starts_with(b"\0asm") && !source.trim_ascii_start().starts_with(b"(") && !source.starts_with(b";;") {
        bail!("it is not WebAssembly; with curl, send the file with --data-binary, since -d drops bytes");
    }
    Ok(wat::parse_bytes(source)?.into_owned())
}

/// A compiled module, shared by every namespace that installed the same bytes.
pub struct Program {
    pub(crate) digest: String,
    pub(crate) size: usize,
    pub(crate) tabulated: bool,
    linked: InstancePre<Bounds>,
    globals: Vec<String>,
    resettable: bool,
    /// The same for every instance, since a module has no source of chance.
    initial_memory: OnceLock<Box<[u8]>>,
    /// At most one for each thread that has called at the same time.
    idle: Mutex<Vec<Instance>>,
}

impl Program {
    /// Also gives a rough ceiling on the nanoseconds of processor time that the call can have taken.
    pub(crate) fn call<T>(
        &self,
        input: &[u8],
        read: impl FnOnce(&[u8]) -> Result<T, Failure>,
    ) -> (Result<T, Failure>, u64) {
        let idle = self.idle.lock().pop();
        let fresh = idle.is_none();
        let mut instance = match idle.map_or_else(|| self.instantiate(), Ok) {
            Ok(instance) => instance,
            Err(error) => return (Err(failure(error)), u64::MAX),
        };
        let start_fuel = if fresh { limits::START_FUEL - instance.fuel_left() } else { 0 };
        let fuel = limits::FUEL + limits::FUEL_PER_INPUT_BYTE * input.len() as u64;
        let answer = instance.decide(input, fuel).map_err(failure).and_then(read);

        // A trap can leave the count of fuel behind.
        let burnt = start_fuel + if answer.is_ok() { fuel - instance.fuel_left() } else { fuel };
        let mut ceiling = burnt * NANOS_PER_FUEL + instance.memory.data_size(&instance.store) as u64 / 2;
        if fresh {
            ceiling += self.size as u64;
        }
        if self.initial_memory.get().is_some_and(|memory| instance.reset(memory)) {
            self.idle.lock().push(instance);
        }
        (answer, ceiling)
    }

    fn instantiate(&self) -> wasmtime::Result<Instance> {
        let mut store = Store::new(self.linked.module().engine(), Bounds);
        store.limiter(|bounds| bounds);
        store.set_fuel(limits::START_FUEL)?;
        let instance = self.linked.instantiate(&mut store)?;
        let memory = instance.get_memory(&mut store, "memory").context("it does not export `memory`")?;
        let alloc = instance.get_typed_func(&mut store, "alloc").context("it needs `alloc(i32) -> i32`")?;
        let decide =
            instance.get_typed_func(&mut store, "decide_v1").context("it needs `decide_v1(i32, i32) -> i64`")?;

        let mut globals = Vec::new();
        if self.resettable && memory.data_size(&store) <= RESET_BYTES {
            self.initial_memory.get_or_init(|| memory.data(&store).into());
            for name in &self.globals {
                let global = instance.get_global(&mut store, name).context("a global was not exported")?;
                globals.push((global, global.get(&mut store)));
            }
        }
        Ok(Instance { store, memory, alloc, decide, globals })
    }
}

struct Instance {
    store: Store<Bounds>,
    memory: Memory,
    alloc: TypedFunc<u32, u32>,
    decide: TypedFunc<(u32, u32), u64>,
    /// Each with its first value.
    globals: Vec<(Global, Val)>,
}

impl Instance {
    fn decide(&mut self, input: &[u8], fuel: u64) -> wasmtime::Result<&[u8]> {
        self.store.set_fuel(fuel)?;
        let length = u32::try_from(input.len())?;
        let pointer = self.alloc.call(&mut self.store, length)?;
        self.memory
            .write(&mut self.store, pointer as usize, input)
            .map_err(|_| Cause::Memory.because("`alloc` gave a buffer outside its memory"))?;

        let packed = self.decide.call(&mut self.store, (pointer, length))?;
        let (start, length, limit) = ((packed >> 32) as usize, packed as u32 as usize, limits::ANSWER_BYTES);
        if length > limit {
            return Err(Cause::Answer.because(format!("its answer is {length} bytes; the limit is {limit}")).into());
        }
        let answer = self.memory.data(&self.store).get(start..start + length);
        Ok(answer.ok_or_else(|| Cause::Answer.because("its answer lies outside its memory"))?)
    }

    fn fuel_left(&self) -> u64 {
        self.store.get_fuel().expect("fuel is on")
    }

    fn reset(&mut self, initial_memory: &[u8]) -> bool {
        let memory = self.memory.data_mut(&mut self.store);
        if memory.len() != initial_memory.len() {
            return false;
        }
        memory.copy_from_slice(initial_memory);
        self.globals.iter().all(|(global, value)| global.set(&mut self.store, *value).is_ok())
    }
}

struct Bounds;

impl ResourceLimiter for Bounds {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        allow("bytes of memory", desired, limits::MEMORY_BYTES)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        allow("table elements", desired, limits::TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        1
    }
}

fn allow(what: &str, desired: usize, limit: usize) -> wasmtime::Result<bool> {
    if desired > limit {
        return Err(Cause::Memory.because(format!("it asked for {desired} {what}; the limit is {limit}")).into());
    }
    Ok(true)
}

/// AssemblyScript's `abort`. Its message is UTF-16, after its length in bytes.
fn abort(mut caller: Caller<'_, Bounds>, message: u32, _file: u32, line: u32, _column: u32) -> wasmtime::Result<()> {
    let mut read = || {
        let memory = caller.get_export("memory").and_then(Extern::into_memory)?.data(&caller);
        let (length, text) = memory.get((message as usize).checked_sub(4)?..)?.split_first_chunk()?;
        let (units, _) = text.get(..u32::from_le_bytes(*length).min(1_000) as usize)?.as_chunks();
        Some(String::from_utf16_lossy(&units.iter().copied().map(u16::from_le_bytes).collect::<Vec<_>>()))
    };
    Err(Cause::Trap.because(format!("it aborted at line {line}: {}", read().unwrap_or_default())).into())
}

fn failure(error: wasmtime::Error) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => Cause::Fuel.because("it ran out of fuel"),
        Some(Trap::StackOverflow) => Cause::Stack.because("it ran out of stack"),
        _ => Cause::Trap.because(format!("{error:#}")),
    }
}
