//! Writes threads to an archive as the gateway stores them. A thread that fails, fails the whole archive.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use checkgate_sync::api::batch::{Dump, Dumped, Operation};

use super::threads::Listed;
use crate::transfer::{
    archive::{Record, Writer},
    batch::{Batch, Encoded},
    gateway::Gateway,
    report::Report,
};

pub async fn export(gateway: &Gateway, archive: &mut Writer, threads: Vec<Listed>, report: &Report) -> Result<()> {
    let mut waiting: VecDeque<_> =
        threads.into_iter().map(|thread| (Dump { thread: thread.id, cursor: None }, thread.bytes)).collect();
    while !waiting.is_empty() {
        let mut batch = Batch::default();
        while let Some((dump, bytes)) = waiting.pop_front_if(|(_, bytes)| batch.has_room(*bytes)) {
            let label = (dump.thread.clone(), bytes, dump.cursor.is_none());
            batch.push(label, Encoded::new(&Operation::Dump(dump))?, bytes);
        }
        for ((thread, bytes, first), dumped) in batch.send::<Dumped>(gateway).await? {
            let dumped = dumped.with_context(|| format!("thread {:?}", thread.as_str()))?;
            let Some(Dumped { part: Some(part), next, checkpoints }) = dumped else {
                ensure!(first, "thread {:?} was deleted while it was read; export again", thread.as_str());
                continue;
            };
            archive.write(&Record {
                thread: thread.clone(),
                part,
                checkpoints: next.is_none().then_some(checkpoints),
            })?;
            if next.is_some() {
                waiting.push_front((Dump { thread, cursor: next }, bytes));
            } else {
                report.advance(checkpoints);
                report.moved(checkpoints);
            }
        }
    }
    Ok(())
}
