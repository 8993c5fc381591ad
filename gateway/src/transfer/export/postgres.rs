//! Copies threads to an official PostgreSQL saver. Each arrives whole or not at all.
//!
//! Small threads share a request and a transaction. If such a group fails, each of its threads is tried alone.

use anyhow::{Context, Result, ensure};
use checkgate_sync::{
    ThreadId,
    api::{
        batch::{Checkpoint, CheckpointPage, Get, List, Operation},
        limits::PAGE_ITEMS,
    },
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    language::Language,
    rows::{Converter, Rows},
    tables::Tables,
    threads::Listed,
    transcripts::Transcripts,
};
use crate::{
    cli::client::ClientError,
    transfer::{
        WORKERS,
        batch::{BATCH_BYTES, Batch, Encoded, ask},
        gateway::Gateway,
        postgres::Database,
        report::Report,
    },
};

const GROUP_THREADS: usize = 100;

pub struct Exporter<'a> {
    pub gateway: &'a Gateway,
    pub database: &'a Database,
    pub language: Language,
    pub report: &'a Report,
}

impl Exporter<'_> {
    pub async fn export(&self, threads: &[Listed]) -> Result<()> {
        let exports = stream::iter(groups(threads)).map(Ok).try_for_each_concurrent(WORKERS, async |group| {
            if group.len() > 1 && self.attempt(group).await?.is_ok() {
                return Ok(());
            }
            for alone in group.chunks(1) {
                if let Err(cause) = self.attempt(alone).await? {
                    self.report.failed(alone[0].id.as_str(), cause);
                }
            }
            anyhow::Ok(())
        });
        exports.await.context("the export stopped; run it again to finish")
    }

    /// The outer error is the gateway's or the database's, the inner one a thread's.
    async fn attempt(&self, group: &[Listed]) -> Result<Result<()>> {
        let mut tables = Tables::begin(self.database).await?;
        let mut counts = Vec::new();
        match self.copy(group, &mut tables, &mut counts).await {
            Ok(()) => {
                tables.commit().await?;
                counts.into_iter().for_each(|checkpoints| self.report.moved(checkpoints));
                Ok(Ok(()))
            }
            Err(cause) if cause.is::<ClientError>() => Err(cause),
            Err(cause) => {
                self.report.retreat(counts.iter().sum());
                Ok(Err(cause))
            }
        }
    }

    /// Notes in `counts` how many checkpoints of each thread it has taken.
    async fn copy(&self, group: &[Listed], tables: &mut Tables<'_>, counts: &mut Vec<u64>) -> Result<()> {
        let mut digests = tables.digests(group.iter().map(|thread| thread.id.as_str()).collect()).await?;
        let mut first_pages = Batch::default();
        for thread in group {
            first_pages.push(thread, Encoded::new(&list(&thread.id, None))?, 0);
        }
        let mut rows = Rows::default();
        for (thread, page) in first_pages.send::<CheckpointPage>(self.gateway).await? {
            let mut page = page?.context("the gateway gave no answer")?;
            let mut converter = Converter::new(self.language, digests.remove(thread.id.as_str()).unwrap_or_default());
            let mut transcripts = Transcripts::default();
            let mut greatest_root = None;
            let count = counts.push_mut(0);
            loop {
                for mut checkpoint in page.items {
                    if checkpoint.ns.is_empty() {
                        greatest_root.get_or_insert_with(|| checkpoint.id.clone());
                    }
                    transcripts.inline(self.gateway, &mut checkpoint).await?;
                    converter.add(checkpoint, &mut rows)?;
                    if rows.bytes >= BATCH_BYTES {
                        tables.insert(std::mem::take(&mut rows)).await?;
                    }
                    *count += 1;
                    self.report.advance(1);
                }
                let Some(cursor) = page.next else { break };
                page = ask(self.gateway, list(&thread.id, Some(cursor))).await?;
            }
            if let Some(greatest) = greatest_root.filter(|id| Some(id) != thread.latest.as_ref()) {
                self.check_resumes_from(&thread.id, &greatest).await?;
            }
        }
        tables.insert(rows).await
    }

    /// The official savers take the greatest id for the latest. A thread that has only gone on since then passes.
    async fn check_resumes_from(&self, thread: &ThreadId, greatest: &str) -> Result<()> {
        let get = Get { thread: thread.clone(), ns: String::new(), id: None };
        let Checkpoint { id: latest, .. } = ask(self.gateway, Operation::Get(get)).await?;
        ensure!(
            latest.as_str() >= greatest,
            "the official saver would resume from {greatest:?}, which sorts after the latest checkpoint {latest:?}; \
             save a checkpoint with a greater id, and export again"
        );
        Ok(())
    }
}

fn list(thread: &ThreadId, cursor: Option<String>) -> Operation {
    Operation::List(List {
        thread: Some(thread.clone()),
        limit: Some(PAGE_ITEMS),
        cursor,
        visit: true,
        ..List::default()
    })
}

fn groups(mut threads: &[Listed]) -> impl Iterator<Item = &[Listed]> {
    std::iter::from_fn(move || {
        let mut bytes = 0_usize;
        let fitting = threads.iter().take(GROUP_THREADS).take_while(|thread| {
            // What is stored once can come back in every checkpoint.
            bytes = bytes.saturating_add(thread.bytes.saturating_mul(thread.checkpoints as usize));
            bytes <= BATCH_BYTES
        });
        threads.split_off(..fitting.count().max(1))
    })
}
