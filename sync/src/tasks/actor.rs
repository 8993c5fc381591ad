//! Funnels a thread's waiting operations into one commit.
//!
//! The operations run on this gateway's copy of the thread, and one round trip then stores their commit, or confirms
//! their reads, if the thread is still at that copy's head. If it is not, the copy catches up and they run again.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{
    Shared,
    held::{Held, Proposal, Verdict},
    job::{Job, Terms},
    serving::{PATIENCE, Tier},
};
use crate::{
    api::{
        error::{Code, Error},
        events::Change,
    },
    model::{
        Need,
        commit::{Position, Summary},
        key::Key,
        thread::Thread,
    },
    tiers::{Fault, Tiered, sql::History},
};

/// A commit takes no more operations once it is this large.
const COMMIT_BYTES: usize = 4 << 20;
/// Work on this much data is moved off the threads that serve connections.
const HEAVY_BYTES: usize = 2 << 20;
/// Retries and loads that are always granted, however long they take.
const FREE_RETRIES: u32 = 8;
const FREE_LOADS: u32 = 1_000;

pub struct Actor {
    shared: Arc<Shared>,
    key: Key,
    blank: Summary,
    held: Option<Box<Held>>,
    jobs: VecDeque<Job>,
    /// Set once a tier has confirmed the copy since these jobs arrived: their reads need no further round trip.
    confirmed: Option<Option<Position>>,
    /// How often the first job has loaded history.
    loads: u32,
}

enum Attempt {
    Answered,
    Loaded,
    Retry,
}

impl Actor {
    pub fn new(shared: Arc<Shared>, key: Key, blank: Summary, held: Option<Box<Held>>) -> Self {
        Self { shared, key, blank, held, jobs: VecDeque::new(), confirmed: None, loads: 0 }
    }

    pub async fn run(mut self) {
        while let Some(jobs) = self.shared.threads.next_jobs(self.key, &mut self.held) {
            (self.jobs, self.confirmed) = (jobs, None);
            while !self.jobs.is_empty() {
                self.answer_some().await;
            }
        }
    }

    async fn answer_some(&mut self) {
        let (began, mut retries) = (Instant::now(), 0);
        self.loads = 0;
        loop {
            match self.attempt().await {
                Ok(Attempt::Answered) => return,
                Ok(Attempt::Loaded) => self.loads += 1,
                Ok(Attempt::Retry) | Err(Fault::Switch) => retries += 1,
                Err(fault) => return self.fail_all(&fault.into()),
            }
            if (retries > FREE_RETRIES || self.loads > FREE_LOADS) && began.elapsed() > PATIENCE {
                return self.fail_all(&Code::Unavailable.because("the thread keeps changing elsewhere; try again"));
            }
        }
    }

    fn fail_all(&mut self, error: &Error) {
        self.jobs.drain(..).for_each(|job| job.finish(Err(error.clone())));
    }

    /// The copy is put back only where it is known to be sound.
    async fn attempt(&mut self) -> Tiered<Attempt> {
        let tier = self.shared.tier().await?;
        let mut held = self.held.take().filter(|held| held.is_fit_for(tier.era())).unwrap_or_else(|| {
            self.confirmed = None;
            Box::new(Held::blank(tier.era(), self.blank.clone()))
        });
        if held.is_from_tier && !self.shared.sql.is_shared() {
            self.confirmed = Some(None);
        }
        let (count, need) = self.run_jobs(&mut held.thread);
        if let Some(need) = need.filter(|_| count == 0) {
            return Box::pin(self.load(&tier, held, need)).await;
        }

        let proposal = self.propose(&tier, &mut held.thread, count);
        let (commits, hint) = (proposal.commit.is_some(), proposal.hint.clone());
        let verdict = match (&tier, self.confirmed) {
            (_, Some(unsynced)) if !commits => Ok(Verdict::Accepted(unsynced)),
            (Tier::Hot(session), _) => session.exchange(&mut held, proposal, &self.blank).await,
            (Tier::Direct(direct), _) => direct.exchange(&mut held, proposal).await,
        };
        match verdict {
            Ok(Verdict::Accepted(unsynced)) => {
                held.is_from_tier = true;
                (self.held, self.confirmed) = (Some(held), Some(unsynced));
                self.shared.state.commits.fetch_add(commits.into(), Relaxed);
                hint.into_iter().for_each(|hint| self.shared.announce(hint));
                self.finish(tier, count, unsynced);
                Ok(Attempt::Answered)
            }
            Ok(Verdict::Moved(unsynced)) => {
                (self.held, self.confirmed) = (Some(held), Some(unsynced));
                Ok(Attempt::Retry)
            }
            Ok(Verdict::Stale) => Ok(Attempt::Retry),
            Err(Fault::Failed(error)) if error.code == Code::BacklogFull => {
                self.held = held.thread.undo().then_some(held);
                let (refused, rest): (Vec<_>, Vec<_>) = self.jobs.drain(..count).partition(Job::wrote);
                refused.into_iter().for_each(|job| job.finish(Err(error.clone())));
                rest.into_iter().rev().for_each(|job| self.jobs.push_front(job));
                Ok(Attempt::Answered)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Runs as many jobs as can share a commit. Gives their number, and what the next one lacks.
    fn run_jobs(&mut self, thread: &mut Thread) -> (usize, Option<Need>) {
        let rewritten = if self.jobs[0].is_alone() { thread.summary.bytes as usize } else { 0 };
        let bytes = self.jobs.iter().take(64).map(Job::bytes).sum::<usize>() + rewritten + thread.memo_bytes();
        let mut run = || {
            for (count, job) in self.jobs.iter_mut().enumerate() {
                if count > 0 && (job.is_alone() || thread.draft_bytes() > COMMIT_BYTES) {
                    return (count, None);
                }
                if let Some(need) = job.run(thread) {
                    return (count, Some(need));
                }
                if job.is_alone() {
                    return (1, None);
                }
            }
            (self.jobs.len(), None)
        };
        if bytes > HEAVY_BYTES { tokio::task::block_in_place(run) } else { run() }
    }

    fn propose(&self, tier: &Tier, thread: &mut Thread, count: usize) -> Proposal {
        let jobs = self.jobs.range(..count);
        let decisions = jobs.clone().filter_map(Job::decision);
        let writes = decisions.clone().count();
        // A repeated write may have found a commit that only a dead gateway kept. An empty commit on top vouches for it.
        let vouches = writes > 0 && thread.head.number > 0 && matches!(tier, Tier::Hot(_));
        let ttl = decisions.clone().next_back().map(|decision| decision.ttl.as_secs().min(u32::MAX.into()) as u32);
        let commit = (thread.has_draft() || vouches).then(|| thread.propose(ttl));

        let deleted = thread.summary.is_deleted();
        let is_news = commit.as_ref().is_some_and(|commit| !deleted || commit.wipe) || (writes > 0 && !deleted);
        let namespace = self.blank.namespace.clone();
        Proposal {
            key: self.key,
            commit,
            writes,
            batch_size: decisions.clone().map(|decision| decision.batch_size as usize).min().unwrap_or(0),
            flush: decisions.map(|decision| decision.flush).min().unwrap_or(Duration::ZERO),
            is_use: jobs.clone().any(|job| matches!(job.terms, Terms::Read | Terms::Write { .. })),
            hint: self.blank.name.clone().filter(|_| is_news).map(|thread| Change::Thread {
                namespace,
                thread,
                deleted,
            }),
        }
    }

    fn finish(&mut self, tier: Tier, count: usize, unsynced: Option<Position>) {
        let waits = unsynced.is_some() && self.jobs.range(..count).any(Job::waits_for_sql);
        let mut waiting = Vec::new();
        for job in self.jobs.drain(..count) {
            if waits && job.wrote() { waiting.push(job) } else { job.finish(Ok(unsynced)) }
        }
        // The thread's later operations do not wait with them.
        if let (true, Tier::Hot(session)) = (waits, tier) {
            let key = self.key;
            tokio::spawn(async move {
                let synced = session.sync_now(key).await.map(|()| None).map_err(Error::from);
                waiting.into_iter().for_each(|job| job.finish(synced.clone()));
            });
        }
    }

    /// Loads what the first job lacks. If SQL cannot give it, only that job fails.
    async fn load(&mut self, tier: &Tier, mut held: Box<Held>, need: Need) -> Tiered<Attempt> {
        if !held.can_load_from_sql() {
            return Ok(Attempt::Retry);
        }
        let history = self.shared.sql.history(&self.key, held.thread.summary.generation, need, self.loads).await;
        let loaded = match (history, tier) {
            (Ok(History::Found(met, records)), _) => held.thread.supply(met, records).map_err(Fault::from),
            (Ok(History::Behind), Tier::Hot(session)) => {
                return session.sync_now(self.key).await.map(|()| Attempt::Retry);
            }
            (Ok(History::Behind | History::Ahead), _) => return Ok(Attempt::Retry),
            (Err(fault), _) => Err(fault),
        };
        self.held = Some(held);
        let Err(fault) = loaded else { return Ok(Attempt::Loaded) };
        self.jobs.pop_front().into_iter().for_each(|job| job.finish(Err(fault.clone().into())));
        Ok(Attempt::Answered)
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.shared.threads.abandon(&self.key);
        }
    }
}
