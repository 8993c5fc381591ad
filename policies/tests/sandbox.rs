//! Both sides of each bound on a module, and that no call sees what an earlier one did.

use std::sync::Arc;

use checkgate_policies::{Cause, DEFAULT_MODULE, Evaluator, Sandbox, Settings, limits};
use checkgate_sync::{
    Code, Namespace, Result,
    api::policy::{Consistency, Decision, Load, Op, Question},
};

const PAGE: usize = 64 * 1024;

/// Answers `{}`. Past its trial, whose inputs are shorter than `ask`'s, it first runs `body`.
fn module(pages: usize, items: &str, body: &str) -> String {
    format!(
        r#"(module {items}
            (memory (export "memory") {pages})
            (data (i32.const 0) "{{}}")
            (func (export "alloc") (param i32) (result i32) (i32.const 32768))
            (func (export "decide_v1") (param i32 i32) (result i64) (local i32)
                (if (i32.gt_u (local.get 1) (i32.const 300)) (then {body}))
                (i64.const 2)))"#
    )
}

fn install(source: impl AsRef<[u8]>) -> Result<Evaluator> {
    let program = Sandbox::new()?.compile(source.as_ref())?;
    Evaluator::new(Arc::new(program), Settings::default(), &Namespace::new("test")?)
}

fn question<'a>(namespace: &'a Namespace, thread_id: &'a str) -> Question<'a> {
    let load = Load { backlog: 0, lag_ms: 0, durable_up: true };
    let op = Op::Checkpoint;
    Question { namespace, thread_id, checkpoint_ns: "", op, bytes: 1, source: None, step: None, interrupt: false, load }
}

fn ask(evaluator: &Evaluator) -> Result<Decision, Cause> {
    evaluator.decide(&question(&Namespace::new("test").unwrap(), &"t".repeat(200))).map_err(|failure| failure.cause)
}

/// Why `body` fails, if it does.
fn failure(items: &str, body: &str) -> Option<Cause> {
    ask(&install(module(1, items, body)).unwrap()).err()
}

fn refusal(source: impl AsRef<[u8]>) -> String {
    let error = install(source).err().expect("the module was accepted");
    assert_eq!(error.code, Code::InvalidPolicy);
    error.detail
}

#[test]
fn fuel_is_bounded() {
    let count_to = |end: u64| {
        format!("(loop (br_if 0 (i32.lt_u (local.tee 2 (i32.add (local.get 2) (i32.const 1))) (i32.const {end}))))")
    };
    // A turn is seven instructions.
    assert_eq!(failure("", &count_to(limits::FUEL / 7)), None);
    assert_eq!(failure("", &count_to(limits::FUEL / 6)), Some(Cause::Fuel));
    assert!(refusal(module(1, "(func $spin (loop (br 0))) (start $spin)", "")).contains("fuel"));
}

#[test]
fn bulk_operations_burn_fuel_without_a_loop() {
    let fill = "(memory.fill (i32.const 2) (i32.const 0) (i32.const 60000))";
    assert_eq!(failure("", &fill.repeat(10)), None);
    assert_eq!(failure("", &fill.repeat(30)), Some(Cause::Fuel));
}

#[test]
fn memory_is_bounded() {
    let most = limits::MEMORY_BYTES / PAGE;
    let grow = |pages| format!("(drop (memory.grow (i32.const {pages})))");
    assert_eq!(failure("", &grow(most - 1)), None);
    assert_eq!(failure("", &grow(most)), Some(Cause::Memory));
    assert!(install(module(most, "", "")).is_ok());
    assert!(refusal(module(most + 1, "", "")).contains("bytes of memory"));
    assert!(refusal(module(1, "(memory 1)", "")).contains("multiple memories"));
}

#[test]
fn the_table_is_bounded() {
    let grow = |elements| format!("(drop (table.grow (ref.null func) (i32.const {elements})))");
    assert_eq!(failure("(table 0 funcref)", &grow(limits::TABLE_ELEMENTS)), None);
    assert_eq!(failure("(table 0 funcref)", &grow(limits::TABLE_ELEMENTS + 1)), Some(Cause::Memory));
    assert!(refusal(module(1, "(table 1 funcref) (table 1 funcref)", "")).contains("table"));
}

#[test]
fn the_stack_is_bounded() {
    let descend = "(func $descend (param i32)
        (if (local.get 0) (then (call $descend (i32.sub (local.get 0) (i32.const 1))))))";
    assert_eq!(failure(descend, "(call $descend (i32.const 1000))"), None);
    assert_eq!(failure(descend, "(call $descend (i32.const 100000))"), Some(Cause::Stack));
}

#[test]
fn the_answer_is_bounded() {
    let padded =
        |length| format!("(memory.fill (i32.const 2) (i32.const 32) (i32.const 20000)) (return (i64.const {length}))");
    assert_eq!(failure("", &padded(limits::ANSWER_BYTES)), None);
    assert_eq!(failure("", &padded(limits::ANSWER_BYTES + 1)), Some(Cause::Answer));
    for packed in ["0", "1", "-1", "0xffffffff00000002", "0xffff00000002"] {
        assert_eq!(failure("", &format!("(return (i64.const {packed}))")), Some(Cause::Answer), "{packed}");
    }
}

#[test]
fn the_module_is_bounded() {
    let padded = |size: usize| {
        let text = module(1, "", "");
        " ".repeat(size - text.len()) + &text
    };
    assert!(install(padded(limits::MODULE_BYTES)).is_ok());
    assert_eq!(install(padded(limits::MODULE_BYTES + 1)).err().unwrap().code, Code::TooLarge);
}

#[test]
fn what_would_be_slow_to_compile_is_refused() {
    let nested = |depth: u32| module(1, "", &("(loop ".repeat(depth as usize) + &")".repeat(depth as usize)));
    assert!(install(nested(limits::LOOP_DEPTH)).is_ok());
    assert!(refusal(nested(limits::LOOP_DEPTH + 1)).contains("loops nest"));

    let functions = |count: u32| module(1, &"(func)".repeat(count as usize - 2), "");
    assert!(install(functions(limits::MODULE_ITEMS)).is_ok());
    assert!(refusal(functions(limits::MODULE_ITEMS + 1)).contains("functions"));

    let signature = |values| module(1, &format!("(func (param {}))", "i32 ".repeat(values)), "");
    assert!(install(signature(limits::SIGNATURE_VALUES)).is_ok());
    assert!(refusal(signature(limits::SIGNATURE_VALUES + 1)).contains("parameters"));

    let wide = |n| module(1, &format!("(func (local {}) {})", "i32 ".repeat(n), "(block)".repeat(n)), "");
    assert!(install(wide(3_000)).is_ok());
    assert!(refusal(wide(4_000)).contains("too long to compile"));
}

#[test]
fn a_module_that_breaks_the_interface_is_told_how() {
    let wasi = r#"(import "wasi_snapshot_preview1" "sched_yield" (func (result i32)))"#;
    assert!(refusal(module(1, wasi, "")).contains("only env.abort"));
    assert!(refusal(module(1, "", "").replace("decide_v1", "decide_v2")).contains("decide_v1"));
    assert!(refusal(module(1, "", "").replace("32768", "65530")).contains("`alloc`"));
    assert!(refusal(b"\0asm\x0d\0\x01\0").contains("component"));
    assert!(refusal(b"").contains("not WebAssembly"));
}

#[test]
fn no_part_of_a_module_is_a_policy() {
    let whole = wat::parse_str(module(1, "", "")).unwrap();
    assert!(install(&whole).is_ok());
    for length in 0..whole.len() {
        refusal(&whole[..length]);
    }
}

#[test]
fn an_abort_with_any_pointer_is_a_trap() {
    let import = r#"(import "env" "abort" (func $abort (param i32 i32 i32 i32)))"#;
    for pointer in [0, 4, 65_535, -1] {
        let abort = format!("(call $abort (i32.const {pointer}) (i32.const 0) (i32.const 1) (i32.const 1))");
        assert_eq!(failure(import, &abort), Some(Cause::Trap));
    }
}

#[test]
fn no_call_sees_what_an_earlier_one_did() {
    let table = "(table 1 funcref) (func $f) (elem $passive func $f)";
    // Items, a test that is false in a new instance, and a change that makes it true.
    let cases = [
        ("", "(i32.load8_u (i32.const 65535))", "(i32.store8 (i32.const 65535) (i32.const 1))"),
        ("", "(i32.ne (memory.size) (i32.const 1))", "(drop (memory.grow (i32.const 1)))"),
        ("(global $g (mut i32) (i32.const 0))", "(global.get $g)", "(global.set $g (i32.const 1))"),
        (
            "(global $g (mut v128) (v128.const i64x2 0 0))",
            "(v128.any_true (global.get $g))",
            "(global.set $g (v128.const i64x2 0 1))",
        ),
        (
            "(func $f) (global $g (mut funcref) (ref.func $f))",
            "(ref.is_null (global.get $g))",
            "(global.set $g (ref.null func))",
        ),
        (table, "(i32.eqz (ref.is_null (table.get (i32.const 0))))", "(table.set (i32.const 0) (ref.func $f))"),
        (table, "(i32.ne (table.size) (i32.const 1))", "(drop (table.grow (ref.null func) (i32.const 1)))"),
        (
            table,
            "(table.init $passive (i32.const 0) (i32.const 0) (i32.const 1)) (i32.const 0)",
            "(elem.drop $passive)",
        ),
        (
            r#"(data $d "x")"#,
            "(memory.init $d (i32.const 9) (i32.const 0) (i32.const 1)) (i32.const 0)",
            "(data.drop $d)",
        ),
    ];
    for (items, changed, change) in cases {
        for (ending, expected) in
            [("", None), ("(return (i64.const 1))", Some(Cause::Answer)), ("(loop (br 0))", Some(Cause::Fuel))]
        {
            let check = format!("{changed} (if (then unreachable))");
            let evaluator = install(module(1, items, &format!("{check} {change} {ending}"))).unwrap();
            for _ in 0..3 {
                assert_eq!(ask(&evaluator).err(), expected, "{change}");
            }
            assert_eq!(
                failure(items, &format!("{change} {check}")),
                Some(Cause::Trap),
                "the check of {change} is blind"
            );
        }
    }
}

#[test]
fn what_a_start_function_did_is_kept() {
    let start = "(global $g (mut i32) (i32.const 0)) (func $start (global.set $g (i32.const 1))) (start $start)";
    let evaluator = install(module(1, start, "(if (i32.eqz (global.get $g)) (then unreachable))")).unwrap();
    assert!((0..3).all(|_| ask(&evaluator).is_ok()));
}

#[test]
fn a_tabulated_policy_answers_each_situation_on_its_own() {
    let (evaluator, namespace) = (install(DEFAULT_MODULE).unwrap(), Namespace::new("test").unwrap());
    for (interrupt, durable_up) in [(false, false), (false, true), (true, false), (true, true)] {
        let load = Load { backlog: 0, lag_ms: 0, durable_up };
        let decision = evaluator.decide(&Question { interrupt, load, ..question(&namespace, "t") }).unwrap();
        assert_eq!(decision.consistency == Consistency::WriteThrough, interrupt && durable_up);
    }
}

#[test]
fn the_longest_input_does_not_get_a_write_past_a_rejection() {
    let evaluator = install(include_bytes!("../wasm/ephemeral.wasm")).unwrap();
    let (namespace, long) = (Namespace::new("test").unwrap(), "\0".repeat(1 << 20));
    let (checkpoint_ns, source) = (&long[..16 << 10], Some(long.as_str()));
    let question = Question { checkpoint_ns, source, bytes: 1 << 30, ..question(&namespace, &long[..1 << 10]) };
    assert!(evaluator.decide(&question).unwrap().reject.is_some());
}
