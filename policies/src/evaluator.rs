//! A module together with settings that it has been seen to work with.

use std::sync::Arc;

use checkgate_sync::{
    Code, Namespace, Result,
    api::policy::{Decision, Load, Op, Question},
};

use crate::{answer, budget::Budget, failure::Failure, sandbox::Program, settings::Settings};

/// The longest `source` that a policy is shown. It comes from metadata, which may be far larger than a policy's memory.
const SOURCE_BYTES: usize = 256;

pub struct Evaluator {
    program: Arc<Program>,
    settings: Settings,
    /// A tabulated module's answers, in the order of `situations`.
    table: Option<Vec<Decision>>,
}

impl Evaluator {
    /// Tries the module on a sample of each situation, and fails with `invalid_policy` unless it answers them all.
    pub fn new(program: Arc<Program>, settings: Settings, namespace: &Namespace) -> Result<Self> {
        let mut evaluator = Self { program, settings, table: None };
        let answers = situations(namespace).map(|question| evaluator.decide(&question));
        let answers = answers.collect::<Result<Vec<_>, _>>().map_err(|failure| {
            let settings = evaluator.settings.as_str();
            let with = if settings == "{}" { String::new() } else { format!(" with the settings {settings:.200}") };
            Code::InvalidPolicy.because(format!("the policy failed its trial{with}: {failure}"))
        })?;
        evaluator.table = evaluator.program.tabulated.then_some(answers);
        Ok(evaluator)
    }

    pub fn decide(&self, question: &Question<'_>) -> Result<Decision, Failure> {
        self.decide_within(question, &Budget::default())
    }

    pub(crate) fn decide_within(&self, question: &Question<'_>, budget: &Budget) -> Result<Decision, Failure> {
        match &self.table {
            Some(table) => Ok(table[situation_of(question)].clone()),
            None => budget.spend(|| self.program.call(&self.input(question), |json| answer::read(json, question.op))),
        }
    }

    pub(crate) fn may_sweep(&self) -> bool {
        let deletes = |decision: &Decision| decision.retention.is_some() || decision.keep_last.is_some();
        self.table.as_ref().is_none_or(|table| table.iter().any(deletes))
    }

    fn input(&self, question: &Question<'_>) -> Vec<u8> {
        let mut json = Vec::with_capacity(512);
        let written = if self.program.tabulated {
            let Question { op, interrupt, load, .. } = question;
            let situation = serde_json::json!({"op": op, "interrupt": interrupt, "durable_up": load.durable_up});
            serde_json::to_writer(&mut json, &situation)
        } else {
            let source = question.source.map(|source| &source[..source.floor_char_boundary(SOURCE_BYTES)]);
            serde_json::to_writer(&mut json, &Question { source, ..*question })
        };
        written.expect("a question is plain data");
        json.pop();
        for part in [r#","settings":"#, self.settings.as_str(), "}"] {
            json.extend_from_slice(part.as_bytes());
        }
        json
    }
}

const OPS: [Op; 3] = [Op::Checkpoint, Op::Writes, Op::Sweep];

fn situations(namespace: &Namespace) -> impl Iterator<Item = Question<'_>> {
    (0..OPS.len() * 4).map(move |index| {
        let op = OPS[index / 4];
        Question {
            namespace,
            thread_id: "trial",
            checkpoint_ns: "",
            op,
            bytes: 1_000,
            source: (op == Op::Checkpoint).then_some("loop"),
            step: (op == Op::Checkpoint).then_some(1),
            interrupt: index & 2 != 0,
            load: Load { backlog: 0, lag_ms: 0, durable_up: index & 1 != 0 },
        }
    })
}

fn situation_of(question: &Question<'_>) -> usize {
    let op = OPS.iter().position(|op| *op == question.op).expect("every op is listed");
    op * 4 + usize::from(question.interrupt) * 2 + usize::from(question.load.durable_up)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DEFAULT_MODULE, Sandbox};

    #[test]
    fn the_default_policy_needs_sweeps_only_with_a_retention_setting() {
        let program = Arc::new(Sandbox::new().unwrap().compile(DEFAULT_MODULE).unwrap());
        let may_sweep = |settings| {
            let (settings, namespace) = (Settings::parse(settings).unwrap(), Namespace::new("test").unwrap());
            Evaluator::new(program.clone(), settings, &namespace).unwrap().may_sweep()
        };
        let settings = ["{}", r#"{"ttl_seconds":1}"#, r#"{"retention_seconds":1}"#, r#"{"keep_last":1}"#];
        assert_eq!(settings.map(may_sweep), [false, false, true, true]);
    }
}
