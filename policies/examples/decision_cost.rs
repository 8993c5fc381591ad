//! Times compiling and asking each module given: `cargo run --release --example decision_cost policies/wasm/*.wasm`.

use std::{hint::black_box, sync::Arc, time::Instant};

use checkgate_policies::{Evaluator, Sandbox, Settings};
use checkgate_sync::{
    Namespace,
    api::policy::{Load, Op, Question},
};

const ROUNDS: usize = 200;
const CALLS: u32 = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sandbox, namespace) = (Sandbox::new()?, Namespace::new("default")?);
    let question = Question {
        namespace: &namespace,
        thread_id: "1f0e4c52-7d1b-6f3a-8001-5b2c9a7e3d10",
        checkpoint_ns: "",
        op: Op::Checkpoint,
        bytes: 2_048,
        source: Some("loop"),
        step: Some(17),
        interrupt: false,
        load: Load { backlog: 120, lag_ms: 35, durable_up: true },
    };
    for path in std::env::args().skip(1) {
        let start = Instant::now();
        let program = sandbox.compile(&std::fs::read(&path)?)?;
        let compiled = start.elapsed();
        let evaluator = Evaluator::new(Arc::new(program), Settings::default(), &namespace)?;

        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let start = Instant::now();
            for _ in 0..CALLS {
                black_box(evaluator.decide(black_box(&question))?);
            }
            rounds.push(start.elapsed() / CALLS);
        }
        rounds.sort();
        println!("{path}: compiled in {compiled:.0?}, median {:.2?} a decision", rounds[ROUNDS / 2]);
    }
    Ok(())
}
