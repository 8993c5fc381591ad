//! The savers' operations: each is checked, put to the policy if it writes, and queued on its thread.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::{self, BoxFuture},
    stream,
};

use super::Engine;
use crate::{
    api::{
        batch::{Answer, CheckpointPage, CopyThread, Dumped, Operation, Pruned, Put, PutWrites, Written},
        error::{Code, Result},
        names::{Namespace, ThreadId},
        policy::{Consistency, Decision, Op, Question},
    },
    model::{
        dump::Part,
        key::Scope,
        metadata::{Metadata, label},
        put, writes,
    },
    tasks::job::{Done, Terms},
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

pub(super) fn report_warning(namespace: &Namespace, warning: Option<&str>) {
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
        macro_rules! on {
            ($thread:expr, $terms:expr, $operation:expr) => {
                self.submit(namespace, &$thread.clone(), $terms, $operation).map_ok(|done| done.value).boxed()
            };
        }
        const REWRITE: Terms = Terms::Rewrite { bytes: 0 };
        Ok(match operation {
            Operation::Put(put) => self.put(namespace, put)?,
            Operation::PutWrites(call) => self.put_writes(namespace, call)?,
            Operation::Get(get) => on!(get.thread, Terms::Read, move |thread| {
                let Some(found) = thread.locate(&get.ns, get.id.as_deref())? else { return Ok(Answer::Nothing) };
                Ok(Answer::Checkpoint(Box::new(thread.tuple(&get.thread, &found)?)))
            }),
            Operation::List(list) => {
                let page = self.list(namespace, list, true, |thread, name, found| thread.tuple(name, found))?;
                let items = |items: Vec<Done<_>>| items.into_iter().map(|item| item.value).collect();
                page.map_ok(move |page| Answer::Page(CheckpointPage { items: items(page.items), next: page.next }))
                    .boxed()
            }
            Operation::DeltaHistory(query) => {
                on!(query.thread, Terms::Read, move |thread| thread.delta_history(&query).map(Answer::History))
            }
            Operation::GetTranscript(query) => {
                on!(query.thread, Terms::Read, move |thread| thread.transcript(&query).map(Answer::Transcript))
            }
            Operation::Delete(delete) => {
                on!(delete.thread, REWRITE, |thread| Ok(thread.delete().map(|()| Answer::Nothing)?))
            }
            Operation::Prune(prune) if prune.keep == 0 => {
                return Err(Code::InvalidRequest.because("a prune keeps 1 checkpoint or more; to keep none, delete"));
            }
            Operation::Prune(prune) => on!(prune.thread, REWRITE, move |thread| {
                Ok(Answer::Pruned(Pruned { removed: thread.prune(prune.keep)? }))
            }),
            Operation::DeleteForRuns(delete) => self.clone().delete_runs(namespace.clone(), delete.runs).boxed(),
            Operation::Copy(copy) => self.copy(namespace, copy),
            Operation::Dump(dump) => self.dump(namespace, &dump.thread, dump.cursor).map_ok(Answer::Dumped).boxed(),
            Operation::Restore(restore) => {
                self.restore(namespace, &restore.thread, &restore.part, false)?.map_ok(|_| Answer::Nothing).boxed()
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
        let answer = self.submit(namespace, &name, terms, move |thread| thread.put(&put, &metadata, guard.as_deref()));
        let namespace = namespace.clone();
        Ok(answer
            .inspect_ok(move |done| report_warning(&namespace, done.value.as_deref()))
            .map_ok(|done| written(&done))
            .boxed())
    }

    fn put_writes(&self, namespace: &Namespace, call: PutWrites) -> Result<Queued> {
        writes::validate(&call)?;
        let (name, bytes) = (call.thread.clone(), call.writes.iter().map(|(_, value)| value.1.len()).sum());
        let interrupt = call.writes.iter().any(|(channel, _)| channel == writes::INTERRUPT);
        let write = Write { thread: &name, ns: &call.ns, op: Op::Writes, bytes, metadata: None, interrupt };
        let terms = self.decide(namespace, &write)?;
        Ok(self
            .submit(namespace, &name, terms, move |thread| thread.put_writes(&call))
            .map_ok(|done| written(&done))
            .boxed())
    }

    async fn delete_runs(self, namespace: Namespace, runs: Vec<String>) -> Result<Answer> {
        let labels: Vec<_> = runs.iter().filter_map(|run| label("run_id", &run.as_str().into())).collect();
        self.shared.settle_namespace(Some(Scope::of(&namespace))).await?;
        let names = self.shared.sql.threads_labelled(&namespace, &labels).await?;
        let runs = Arc::new(HashSet::from_iter(runs));
        let deletes = stream::iter(names).map(move |(_, name)| {
            let runs = runs.clone();
            self.submit(&namespace, &name, Terms::Rewrite { bytes: 0 }, move |thread| thread.delete_runs(&runs))
        });
        let removed = deletes.buffer_unordered(THREADS_AT_ONCE).try_fold(0, |sum, done| future::ok(sum + done.value));
        Ok(Answer::Pruned(Pruned { removed: removed.await? }))
    }

    fn dump(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        cursor: Option<Bytes>,
    ) -> BoxFuture<'static, Result<Dumped>> {
        let dumped = self.submit(namespace, name, Terms::Visit, move |thread| thread.dump(cursor.as_deref()));
        dumped.map_ok(|done| done.value).boxed()
    }

    fn restore(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        part: &[u8],
        exact: bool,
    ) -> Result<BoxFuture<'static, Result<Done<()>>>> {
        let (bytes, part, target) = (part.len(), Part::parse(part)?, name.clone());
        self.decide(
            namespace,
            &Write { thread: name, ns: "", op: Op::Checkpoint, bytes, metadata: None, interrupt: false },
        )?;
        Ok(self
            .submit(namespace, name, Terms::Rewrite { bytes }, move |thread| Ok(thread.restore(&target, &part, exact)?))
            .boxed())
    }

    fn copy(&self, namespace: &Namespace, CopyThread { thread, target }: CopyThread) -> Queued {
        let (mut dumping, engine, namespace) = (self.dump(namespace, &thread, None), self.clone(), namespace.clone());
        // It goes on if the caller leaves, or the target would stay incomplete.
        let copying = tokio::spawn(async move {
            while let Dumped { part: Some(part), next, .. } = dumping.await? {
                engine.restore(&namespace, &target, &part, true)?.await?;
                let Some(next) = next else { break };
                dumping = engine.dump(&namespace, &thread, Some(next));
            }
            Ok(Answer::Nothing)
        });
        copying.unwrap_or_else(|error| Err(Code::Internal.because(error.to_string()))).boxed()
    }
}
