//! The savers' operations: each is checked, put to the policy if it writes, and queued on its thread.

use futures_util::{
    FutureExt, TryFutureExt,
    future::{self, BoxFuture},
};

use super::{Engine, listing::Page};
use crate::{
    api::{
        batch::{Answer, Checkpoint, CheckpointPage, Delete, Operation, Prune, Pruned, Put, PutWrites, Written},
        error::{Code, Result},
        names::{Namespace, ThreadId},
        policy::{Consistency, Decision, Op, Question},
        rendering::Share,
    },
    model::{Step, metadata::Metadata, put, thread::Thread, writes},
    tasks::job::{Done, Job, Terms},
};

type Queued = BoxFuture<'static, Result<Answer>>;

/// Threads that one operation across threads works on at a time.
pub(super) const THREADS_AT_ONCE: usize = 64;

/// What a policy is asked about.
pub(super) struct Write<'a> {
    pub thread: &'a ThreadId,
    pub ns: &'a str,
    pub op: Op,
    pub bytes: usize,
    pub metadata: Option<&'a Metadata>,
    pub interrupt: bool,
}

fn report_warning(namespace: &Namespace, warning: Option<&str>) {
    if let Some(detail) = warning {
        metrics::counter!("checkgate_guard_warnings_total").increment(1);
        tracing::warn!(namespace = namespace.as_str(), detail, "the state guard let a checkpoint through");
    }
}

fn written<T>(done: &Done<T>) -> Answer {
    Answer::Written(Written { durability: done.durability() })
}

impl Engine {
    /// Queues the operation before it returns, so the order of calls is the order of effects within a thread.
    pub fn execute(&self, namespace: &Namespace, operation: Operation) -> Queued {
        self.queue(namespace, operation).unwrap_or_else(|error| future::err(error).boxed())
    }

    fn queue(&self, namespace: &Namespace, operation: Operation) -> Result<Queued> {
        macro_rules! read {
            ($query:ident, $operation:expr, $answer:expr) => {
                self.submit(namespace, &$query.thread.clone(), Terms::Read, $operation)
                    .map_ok(|done| $answer(done.value))
                    .boxed()
            };
        }
        let (nothing, pruned) = (|()| Answer::Nothing, |removed| Answer::Pruned(Pruned { removed }));
        Ok(match operation {
            Operation::Put(put) => self.put(namespace, put)?,
            Operation::PutWrites(call) => self.put_writes(namespace, call)?,
            Operation::Get(get) => read!(
                get,
                move |thread| {
                    let found = thread.locate(&get.ns, get.id.as_deref())?;
                    found.map(|found| thread.tuple(&get.thread, &found)).transpose()
                },
                |found: Option<_>| found.map_or(Answer::Nothing, |(tuple, _)| Answer::Checkpoint(Box::new(tuple)))
            ),
            Operation::List(list) => {
                let answer = |Page { items, next }: Page<(Checkpoint, Share)>| {
                    Answer::Page(CheckpointPage { items: items.into_iter().map(|item| item.value.0).collect(), next })
                };
                self.list(namespace, list, true, Thread::tuple)?.map_ok(answer).boxed()
            }
            Operation::DeltaHistory(query) => read!(query, move |thread| thread.delta_history(&query), Answer::History),
            Operation::GetTranscript(query) => {
                read!(query, move |thread| thread.transcript(&query), Answer::Transcript)
            }
            Operation::Delete(Delete { thread }) => {
                self.rewrite(namespace, &thread, 0, |thread| Ok(thread.delete()?)).map_ok(nothing).boxed()
            }
            Operation::Prune(Prune { keep: 0, .. }) => {
                return Err(Code::InvalidRequest.because("a prune keeps 1 checkpoint or more; to keep none, delete"));
            }
            Operation::Prune(Prune { thread, keep }) => {
                self.rewrite(namespace, &thread, 0, move |thread| thread.prune(keep)).map_ok(pruned).boxed()
            }
            Operation::DeleteForRuns(delete) => {
                self.clone().delete_runs(namespace.clone(), delete.runs).map_ok(pruned).boxed()
            }
            Operation::Copy(copy) => self.copy(namespace, copy).map_ok(nothing).boxed(),
            Operation::Dump(dump) => self.dump(namespace, &dump.thread, dump.cursor).map_ok(Answer::Dumped).boxed(),
            Operation::Restore(restore) => {
                self.restore(namespace, &restore.thread, &restore.part, false)?.map_ok(nothing).boxed()
            }
        })
    }

    /// Asks the namespace's policy. One that fails makes the write a write-through.
    pub(super) fn decide(&self, namespace: &Namespace, write: &Write) -> Result<Terms> {
        let question = Question {
            namespace,
            thread_id: write.thread.as_str(),
            checkpoint_ns: write.ns,
            op: write.op,
            bytes: write.bytes as u64,
            source: write.metadata.and_then(|metadata| metadata.text("source")),
            step: write.metadata.and_then(Metadata::step),
            interrupt: write.interrupt,
            load: self.shared.load().0,
        };
        let cautious = || Decision { consistency: Consistency::WriteThrough, ..Decision::default() };
        match self.policy.decide(&question).unwrap_or_else(cautious) {
            Decision { reject: Some(reason), .. } => Err(Code::PolicyRejected.because(reason)),
            decision => Ok(Terms::Write { decision, bytes: write.bytes }),
        }
    }

    fn put(&self, namespace: &Namespace, put: Put) -> Result<Queued> {
        let (metadata, name, bytes) = (put::validate(&put)?, put.thread.clone(), put::size(&put));
        let write = Write {
            thread: &name,
            ns: &put.ns,
            op: Op::Checkpoint,
            bytes,
            metadata: Some(&metadata),
            interrupt: false,
        };
        let (terms, guard) = (self.decide(namespace, &write)?, self.policy.guard(namespace));
        let operation = move |thread: &mut Thread| thread.put(&put, &metadata, guard.as_deref());
        Ok(self
            .submit_checkpoint(namespace, &name, terms, operation, Option::as_deref)
            .map_ok(|done| written(&done))
            .boxed())
    }

    /// Reports the guard's warning once the checkpoint is stored, even if its caller has left by then.
    pub(super) fn submit_checkpoint<T, F>(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        terms: Terms,
        operation: F,
        warning: fn(&T) -> Option<&str>,
    ) -> impl Future<Output = Result<Done<T>>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&mut Thread) -> Step<T> + Send + 'static,
    {
        let reported = namespace.clone();
        let (job, answer) = Job::witnessed(terms, operation, move |value| report_warning(&reported, warning(value)));
        self.enqueue(namespace, name, job);
        answer
    }

    fn put_writes(&self, namespace: &Namespace, call: PutWrites) -> Result<Queued> {
        writes::validate(&call)?;
        let (name, bytes) = (call.thread.clone(), call.writes.iter().map(|(_, value)| value.1.len()).sum());
        let interrupt = call.writes.iter().any(|(channel, _)| channel == writes::INTERRUPT);
        let write = Write { thread: &name, ns: &call.ns, op: Op::Writes, bytes, metadata: None, interrupt };
        let (terms, guard) = (self.decide(namespace, &write)?, self.policy.guard(namespace));
        let answer = self.submit(namespace, &name, terms, move |thread| {
            thread.check_rival_writes(&call, guard.as_deref())?;
            thread.put_writes(&call)
        });
        Ok(answer.map_ok(|done| written(&done)).boxed())
    }
}
