//! Restores the threads of an archive.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anyhow::Result;
use checkgate_sync::{
    ThreadId,
    api::batch::{Operation, Restore},
};
use serde::de::IgnoredAny;

use super::check::{Checker, Expected};
use crate::transfer::{
    archive::{Reader, Record},
    batch::{Batch, Encoded},
    gateway::Gateway,
    report::Report,
};

struct Restorer<'a> {
    gateway: &'a Gateway,
    report: &'a Report,
    checker: Checker<'a>,
    /// Labelled with the thread and, on its last part, what it should then hold.
    batch: Batch<(ThreadId, Option<Expected>)>,
    failed: HashSet<ThreadId>,
}

pub async fn restore(gateway: &Gateway, path: &Path) -> Result<()> {
    let (mut archive, total) = Reader::open_verified(path)?;
    let report = Report::new(total)?;
    let checker = Checker::new(gateway, &report);
    let mut restorer = Restorer { gateway, report: &report, checker, batch: Batch::default(), failed: HashSet::new() };
    let mut unfinished = HashMap::new();
    while let Some(Record { thread, part, checkpoints }) = archive.next()? {
        let size = part.len();
        let bytes = size + unfinished.remove(&thread).unwrap_or(0);
        let expected = checkpoints.map(|checkpoints| Expected { checkpoints, bytes, ..Expected::default() });
        if expected.is_none() {
            unfinished.insert(thread.clone(), bytes);
        }
        if !restorer.batch.has_room(size) {
            restorer.flush().await?;
        }
        if !restorer.failed.contains(&thread) {
            let restore = Encoded::new(&Operation::Restore(Restore { thread: thread.clone(), part }))?;
            restorer.batch.push((thread, expected), restore, size);
        }
    }
    restorer.flush().await?;
    restorer.checker.flush().await?;
    report.finish("Imported and checked", &[])
}

impl Restorer<'_> {
    async fn flush(&mut self) -> Result<()> {
        for ((thread, expected), answer) in self.batch.send::<IgnoredAny>(self.gateway).await? {
            match (answer, expected) {
                _ if self.failed.contains(&thread) => {}
                (Err(cause), _) => {
                    self.report.failed(thread.as_str(), cause);
                    self.failed.insert(thread);
                }
                (Ok(_), Some(expected)) => {
                    self.report.advance(expected.checkpoints);
                    self.checker.add(thread, expected).await?;
                }
                (Ok(_), None) => {}
            }
        }
        Ok(())
    }
}
