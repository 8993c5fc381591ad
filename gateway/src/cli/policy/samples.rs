//! A module and the input to try it on, as `run` and `bench` take them.

use std::{io::Write, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use checkgate_policies::{Evaluator, Failure, Sandbox, Settings};
use checkgate_sync::{
    Namespace,
    api::policy::{Load, Op, Question},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::arguments;

#[derive(clap::Args)]
pub struct Samples {
    /// A .wasm or .wat file, or a shipped policy: default, strict, adaptive, ephemeral
    module: PathBuf,
    /// Any fields of a policy's input, as JSON, a file or - for standard input. Several objects give a line each
    #[arg(long, default_value = "{}", value_name = "JSON")]
    input: String,
    /// The settings, for each input that has none of its own
    #[arg(long, value_name = "JSON")]
    settings: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sample {
    namespace: Option<Namespace>,
    thread_id: Option<String>,
    checkpoint_ns: String,
    op: Option<Op>,
    bytes: u64,
    source: Option<String>,
    step: Option<i64>,
    interrupt: bool,
    load: SampleLoad,
    settings: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SampleLoad {
    backlog: u64,
    lag_ms: u64,
    durable_up: Option<bool>,
}

impl Samples {
    /// Prints the line that `answer` gives for each sample.
    pub fn print(self, answer: impl Fn(&Evaluator, &Question<'_>) -> Result<Value, Failure>) -> Result<()> {
        let program = Arc::new(Sandbox::new()?.compile(&arguments::module(&self.module)?)?);
        let settings = arguments::settings(self.settings.as_deref())?.unwrap_or_default();
        for sample in serde_json::Deserializer::from_str(&arguments::json(&self.input)?).into_iter() {
            let sample: Sample = sample.context("the input is not valid")?;
            let namespace = sample.namespace.map_or_else(|| Namespace::new("default"), Ok)?;
            let settings = sample.settings.map_or_else(|| Ok(settings.clone()), |own| Settings::parse(own.get()))?;
            let SampleLoad { backlog, lag_ms, durable_up } = sample.load;
            let question = Question {
                namespace: &namespace,
                thread_id: sample.thread_id.as_deref().unwrap_or("sample"),
                checkpoint_ns: &sample.checkpoint_ns,
                op: sample.op.unwrap_or(Op::Checkpoint),
                bytes: sample.bytes,
                source: sample.source.as_deref(),
                step: sample.step,
                interrupt: sample.interrupt,
                load: Load { backlog, lag_ms, durable_up: durable_up.unwrap_or(true) },
            };
            let evaluator = Evaluator::new(program.clone(), settings, &namespace)?;
            writeln!(std::io::stdout(), "{}", answer(&evaluator, &question).context("the policy failed")?)?;
        }
        Ok(())
    }
}
