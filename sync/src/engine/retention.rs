//! The sweep that carries out `retention_seconds` and `keep_last`. One gateway does it.

use std::{sync::atomic::Ordering::Relaxed, time::Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Engine, operations::THREADS_AT_ONCE};
use crate::{
    api::{
        error::Result,
        limits,
        names::Namespace,
        policy::{Op, Question},
        readable::ThreadOrder,
    },
    model::{Step, change::Change, commit::Summary, now, prune::ORPHAN_SECONDS, thread::Thread},
    tasks::job::{Job, Terms},
    tiers::sql::ThreadQuery,
};

/// A sweep is followed by a rest this many times as long, so that it takes little from requests.
const REST: u32 = 9;

enum Action {
    Delete,
    Prune(u32),
}

impl Engine {
    /// Call once every namespace's policy is loaded.
    pub fn start_retention(&self) {
        let engine = self.clone();
        tokio::spawn(self.shared.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                let began = Instant::now();
                if engine.shared.state.leads.load(Relaxed)
                    && let Err(error) = engine.sweep().await
                    // An outage is logged where it is noticed, and not again by each sweep.
                    && !error.code.is_retryable()
                {
                    tracing::warn!(cause = error.detail, "a sweep stopped early");
                }
                sleep(engine.running.sweep_interval.max(REST * began.elapsed())).await;
            }
        }));
    }

    async fn sweep(&self) -> Result<()> {
        let mut after = String::new();
        loop {
            let namespaces = self.shared.sql.namespaces(&after, limits::PAGE_ITEMS).await?;
            for namespace in namespaces.iter().filter(|namespace| self.policy.may_sweep(namespace)) {
                self.sweep_namespace(namespace).await?;
            }
            let Some(last) = namespaces.get(limits::PAGE_ITEMS - 1) else { return self.erase_strays().await };
            after = last.to_string();
        }
    }

    async fn sweep_namespace(&self, namespace: &Namespace) -> Result<()> {
        let (order, labels, limit) = (ThreadOrder::Changed, Vec::new(), limits::PAGE_ITEMS);
        let mut query =
            ThreadQuery { order, status: None, changed_since: 0, labels, below: None, limit, with_latest: false };
        loop {
            let candidates = self.shared.sql.threads(namespace, &query).await?;
            for chunk in candidates.chunks(THREADS_AT_ONCE) {
                let due =
                    chunk.iter().map(|candidate| &candidate.summary).filter(|summary| self.action(summary).is_some());
                let sweeps = due.filter_map(|summary| summary.name.as_ref()).map(|name| {
                    let engine = self.clone();
                    self.submit(namespace, name, Terms::Rewrite { bytes: 0 }, move |thread| engine.sweep_thread(thread))
                });
                for done in join_all(sweeps.collect::<Vec<_>>()).await {
                    // A thread that fails is tried again by the next sweep.
                    if let Some(action) = done.map_or(Some("failed"), |done| done.value) {
                        metrics::counter!("checkgate_swept_threads_total", "action" => action).increment(1);
                    }
                }
                tokio::task::yield_now().await;
            }
            let Some(last) = candidates.get(limit - 1) else { return Ok(()) };
            query.below = Some((last.summary.updated_at, last.id));
        }
    }

    /// SQL's summary may be behind, and the policy may have changed, so the policy is asked again here.
    fn sweep_thread(&self, thread: &mut Thread) -> Step<Option<&'static str>> {
        Ok(match self.action(&thread.summary) {
            None => None,
            Some(Action::Delete) => thread.delete().map(|()| Some("deleted"))?,
            Some(Action::Prune(keep)) => {
                let removed = thread.prune(keep as usize)?;
                let mut change = Change::upkeep(thread);
                change.summary.swept = (keep, change.summary.next_seq);
                thread.stage(change)?;
                (removed > 0).then_some("pruned")
            }
        })
    }

    fn action(&self, summary: &Summary) -> Option<Action> {
        let decision = self.policy.decide(&Question {
            namespace: &summary.namespace,
            thread_id: summary.name.as_ref().filter(|_| summary.exists())?.as_str(),
            checkpoint_ns: "",
            op: Op::Sweep,
            bytes: summary.bytes,
            source: None,
            step: None,
            interrupt: summary.waiting > 0,
            load: self.shared.load().0,
        })?;
        if decision
            .retention
            .is_some_and(|retention| u128::from(now().saturating_sub(summary.written_at)) > retention.as_millis())
        {
            return Some(Action::Delete);
        }
        let keep = decision.keep_last?.max(1);
        (summary.checkpoints > keep.into() && summary.swept != (keep, summary.next_seq)).then_some(Action::Prune(keep))
    }

    /// Writes that came after a delete or whose checkpoint never did, and copies that were given up.
    async fn erase_strays(&self) -> Result<()> {
        let before = now() - 1000 * ORPHAN_SECONDS;
        for (key, namespace) in self.shared.sql.with_strays(before).await? {
            let (job, erased) = Job::new(Terms::Rewrite { bytes: 0 }, move |thread| {
                if !thread.summary.exists() && thread.summary.updated_at < before {
                    thread.delete()?;
                }
                Ok(())
            });
            self.shared.submit(key, || Summary::new(namespace, None), job);
            erased.await?;
        }
        Ok(())
    }
}
