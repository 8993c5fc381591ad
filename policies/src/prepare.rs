//! Reads a module before the compiler does: refuses what would be slow to compile, and finds all of its state.

use wasm_encoder::{ExportKind, ExportSection, RawSection};
use wasmparser::{BlockType, CompositeInnerType, ExternalKind, FunctionBody, Operator, Parser, Payload};
use wasmtime::{Result, bail, ensure};

use crate::limits;

pub(crate) struct Prepared {
    /// The module, with its mutable globals exported.
    pub wasm: Vec<u8>,
    /// The names of those exports.
    pub globals: Vec<String>,
    /// Whether memory and globals are all that the code can change.
    pub resettable: bool,
}

pub(crate) fn prepare(wasm: &[u8]) -> Result<Prepared> {
    let mut output = wasm_encoder::Module::new();
    let mut mutable_globals = Vec::new();
    let mut resettable = true;
    let mut cost = 0;

    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        match &payload {
            Payload::Version { encoding: wasmparser::Encoding::Component, .. } => {
                bail!("it is a component; build a core module, as Rust's wasm32-unknown-unknown target does")
            }
            Payload::TypeSection(types) => {
                check_count("types", types.count())?;
                for group in types.clone() {
                    group?.types().try_for_each(|entry| check_signature(&entry.composite_type.inner))?;
                }
            }
            Payload::ImportSection(imports) => {
                for (position, import) in imports.clone().into_imports().enumerate() {
                    let wasmparser::Import { module, name, ty } = import?;
                    let is_abort = (module, name) == ("env", "abort") && matches!(ty, wasmparser::TypeRef::Func(_));
                    ensure!(is_abort && position == 0, "it imports {module}.{name}; only env.abort is supplied");
                }
            }
            Payload::FunctionSection(functions) => check_count("functions", functions.count())?,
            Payload::ElementSection(segments) => {
                check_count("element segments", segments.count())?;
                cost += segments.range().len() as u64 * COST_OF_INITIALISER_BYTE;
            }
            Payload::DataSection(segments) => check_count("data segments", segments.count())?,
            Payload::GlobalSection(globals) => {
                check_count("globals", globals.count())?;
                cost += globals.range().len() as u64 * COST_OF_INITIALISER_BYTE;
                for (index, global) in (0..).zip(globals.clone()) {
                    mutable_globals.extend(global?.ty.mutable.then_some(index));
                }
            }
            Payload::ExportSection(exports) => {
                check_count("exports", exports.count())?;
                output.section(&with_globals(exports.clone(), &mutable_globals)?);
                continue;
            }
            Payload::CodeSectionEntry(body) => cost += function_cost(body, &mut resettable)?,
            Payload::CustomSection(_) => continue,
            _ => {}
        }
        ensure!(
            cost <= limits::COMPILE_COST,
            "it would take too long to compile; shrink it or split its largest functions"
        );
        // The range of a code section is announced before its bytes are known to be there.
        if let Some((id, range)) = payload.as_section() {
            let Some(data) = wasm.get(range) else { bail!("it is cut short") };
            output.section(&RawSection { id, data });
        }
    }
    Ok(Prepared { wasm: output.finish(), globals: mutable_globals.into_iter().map(global_name).collect(), resettable })
}

fn check_count(what: &str, count: u32) -> Result<()> {
    ensure!(count <= limits::MODULE_ITEMS, "it has {count} {what}; the limit is {}", limits::MODULE_ITEMS);
    Ok(())
}

fn check_signature(entry: &CompositeInnerType) -> Result<()> {
    if let CompositeInnerType::Func(signature) = entry {
        let (values, limit) = (signature.params().len() + signature.results().len(), limits::SIGNATURE_VALUES);
        ensure!(values <= limit, "a function has {values} parameters and results; the limit is {limit}");
    }
    Ok(())
}

fn global_name(index: u32) -> String {
    format!("checkgate:global:{index}")
}

fn with_globals(exports: wasmparser::ExportSectionReader<'_>, globals: &[u32]) -> Result<ExportSection> {
    let mut section = ExportSection::new();
    for export in exports {
        let export = export?;
        let kind = match export.kind {
            ExternalKind::Func | ExternalKind::FuncExact => ExportKind::Func,
            ExternalKind::Table => ExportKind::Table,
            ExternalKind::Memory => ExportKind::Memory,
            ExternalKind::Global => ExportKind::Global,
            ExternalKind::Tag => ExportKind::Tag,
        };
        section.export(export.name, kind, export.index);
    }
    for &index in globals {
        section.export(&global_name(index), ExportKind::Global, index);
    }
    Ok(section)
}

const COST_OF_INITIALISER_BYTE: u64 = 16;

/// An estimate of compile time, in microseconds. It has a quadratic part because the compiler's own work does: each
/// local may have to be traced through each block.
fn function_cost(body: &FunctionBody<'_>, resettable: &mut bool) -> Result<u64> {
    use Operator::*;

    let mut locals = 0;
    for group in body.get_locals_reader()? {
        locals += u64::from(group?.0);
    }
    let (mut instructions, mut blocks) = (0u64, 1u64);
    // For each open block, how many loops it is in.
    let mut loop_depths = vec![0];
    for operator in body.get_operators_reader()? {
        let operator = operator?;
        match operator {
            Block { blockty } | If { blockty } | Loop { blockty } => {
                let depth = loop_depths.last().unwrap_or(&0) + u32::from(matches!(operator, Loop { .. }));
                ensure!(depth <= limits::LOOP_DEPTH, "its loops nest more than {} deep", limits::LOOP_DEPTH);
                loop_depths.push(depth);
                // The values that a block passes on are traced like locals.
                if let BlockType::FuncType(_) = blockty {
                    locals += limits::SIGNATURE_VALUES as u64;
                }
            }
            End => drop(loop_depths.pop()),
            _ => {}
        }
        instructions += 1;
        blocks += match operator {
            TableSet { .. }
            | TableGrow { .. }
            | TableFill { .. }
            | TableCopy { .. }
            | TableInit { .. }
            | MemoryInit { .. }
            | ElemDrop { .. }
            | DataDrop { .. } => {
                *resettable = false;
                16
            }
            Loop { .. }
            | CallIndirect { .. }
            | ReturnCallIndirect { .. }
            | TableGet { .. }
            | MemoryCopy { .. }
            | MemoryFill { .. }
            | MemoryGrow { .. } => 4,
            Block { .. } | If { .. } | Else | BrIf { .. } | Call { .. } => 1,
            BrTable { targets } => u64::from(targets.len()) + 1,
            _ => 0,
        };
    }
    let quadratic = blocks.saturating_mul(locals) / 4 + blocks * blocks / 64 + instructions * instructions / 4_096;
    Ok(100 + locals + instructions * 2 + blocks * 8 + quadratic)
}
