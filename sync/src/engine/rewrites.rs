//! The operations that remove or replace records: delete, prune, copy and restore.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::{self, BoxFuture},
    stream,
};

use super::{
    Engine,
    operations::{THREADS_AT_ONCE, Write},
};
use crate::{
    api::{
        batch::{CopyThread, Dumped},
        error::{Code, Error, Result},
        names::{Namespace, ThreadId},
        policy::Op,
    },
    model::{
        Step,
        dump::Part,
        key::{Key, Scope},
        metadata::label,
        thread::Thread,
    },
    tasks::job::Terms,
    tiers::Fault,
};

type Pending<T> = BoxFuture<'static, Result<T>>;

impl Engine {
    /// Answers once SQL has carried it out. A commit that is only parked has erased nothing.
    pub(super) fn rewrite<T: Send + 'static>(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        bytes: usize,
        operation: impl FnMut(&mut Thread) -> Step<T> + Send + 'static,
    ) -> Pending<T> {
        let (engine, key) = (self.clone(), Key::new(namespace, name));
        let done = self.submit(namespace, name, Terms::Rewrite { bytes }, operation);
        Box::pin(async move {
            let done = done.await?;
            if engine.shared.sql.dead_letter_count() > 0 {
                engine.unpark(&key).await?;
            }
            Ok(done.value)
        })
    }

    pub(super) async fn unpark(&self, key: &Key) -> Result<()> {
        self.shared.sql.retry_parked(key).await.map_err(|fault| match fault {
            Fault::Refused(_) => Code::Unavailable.because("the database refuses this thread; see the dead letters"),
            fault => Error::from(fault),
        })
    }

    /// Gives the number of checkpoints removed.
    pub(super) async fn delete_runs(self, namespace: Namespace, runs: Vec<String>) -> Result<u64> {
        let labels: Vec<_> = runs.iter().filter_map(|run| label("run_id", &run.as_str().into())).collect();
        self.shared.settle_namespace(Some(Scope::of(&namespace))).await?;
        let names = self.shared.sql.threads_labelled(&namespace, &labels).await?;
        let runs = Arc::new(HashSet::from_iter(runs));
        let deletes = stream::iter(names).map(move |(_, name)| {
            let runs = runs.clone();
            self.rewrite(&namespace, &name, 0, move |thread| thread.delete_runs(&runs))
        });
        deletes.buffer_unordered(THREADS_AT_ONCE).try_fold(0, |sum, removed| future::ok(sum + removed)).await
    }

    pub(super) fn dump(&self, namespace: &Namespace, name: &ThreadId, cursor: Option<Bytes>) -> Pending<Dumped> {
        let dumped = self.submit(namespace, name, Terms::Visit, move |thread| thread.dump(cursor.as_deref()));
        dumped.map_ok(|done| done.value).boxed()
    }

    pub(super) fn restore(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        part: &[u8],
        exact: bool,
    ) -> Result<Pending<()>> {
        let (bytes, part, target) = (part.len(), Part::parse(part)?, name.clone());
        let write = Write { thread: name, ns: "", op: Op::Checkpoint, bytes, metadata: None, interrupt: false };
        self.decide(namespace, &write)?;
        Ok(self.rewrite(namespace, name, bytes, move |thread| Ok(thread.restore(&target, &part, exact)?)))
    }

    pub(super) fn copy(&self, namespace: &Namespace, CopyThread { thread, target }: CopyThread) -> Pending<()> {
        let (first, engine, namespace) = (self.dump(namespace, &thread, None), self.clone(), namespace.clone());
        // It goes on if the caller leaves, or the target would stay incomplete.
        let copying = tokio::spawn(async move {
            let mut dumped = first.await?;
            while let Dumped { part: Some(part), next, .. } = dumped {
                engine.restore(&namespace, &target, &part, true)?.await?;
                let Some(next) = next else { break };
                dumped = match engine.dump(&namespace, &thread, Some(next)).await {
                    Ok(dumped) => dumped,
                    Err(error) => return engine.rewrite(&namespace, &target, 0, abandon).await.and(Err(error)),
                };
            }
            Ok(())
        });
        copying.unwrap_or_else(|error| Err(Code::Internal.because(error.to_string()))).boxed()
    }
}

fn abandon(target: &mut Thread) -> Step<()> {
    if target.summary.is_incomplete() {
        target.delete()?;
    }
    Ok(())
}
