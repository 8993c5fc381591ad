//! Sends one run of a source's threads to the gateway, in batches.

use std::collections::HashSet;

use anyhow::{Context, Result};
use checkgate_sync::{
    SENDS_IN_CHANNEL_SINCE, ThreadId,
    api::batch::{Blob, Operation, Put, PutWrites, Write},
};
use futures_util::{Stream, TryStreamExt};
use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::{
    check::{Checker, Expected},
    metadata,
    source::{Checkpoint, Key, WriteRow},
};
use crate::transfer::{
    batch::{BATCH_BYTES, Batch, Encoded},
    gateway::Gateway,
    report::Report,
};

const WRITES_PER_OPERATION: usize = 10_000;

#[derive(Default)]
struct Thread {
    expected: Expected,
    /// The `(checkpoint_ns, id)` pairs whose writes a saver can read. Other writes may be the remains of an erasure.
    readable: HashSet<(String, String)>,
    writes: u64,
    failed: bool,
}

pub struct Loader<'a> {
    gateway: &'a Gateway,
    report: &'a Report,
    threads: IndexMap<String, Thread>,
    /// Labelled with the thread's position in `threads`.
    batch: Batch<usize>,
}

impl<'a> Loader<'a> {
    pub fn new(gateway: &'a Gateway, report: &'a Report) -> Self {
        Self { gateway, report, threads: IndexMap::new(), batch: Batch::default() }
    }

    pub async fn add_checkpoint(&mut self, key: Key, checkpoint: Result<Checkpoint>) -> Result<()> {
        self.report.advance(1);
        let entry = self.threads.entry(key.thread.clone());
        let position = entry.index();
        let thread = entry.or_default();
        let put = checkpoint.and_then(|checkpoint| put(&key, checkpoint));
        let put = put.with_context(|| format!("checkpoint {:?}", key.id));
        if let Ok(Put { v: ..SENDS_IN_CHANNEL_SINCE, parent: Some(parent), .. }) = &put {
            thread.readable.insert((key.ns.clone(), parent.clone()));
        }
        if key.ns.is_empty() && key.id > thread.expected.latest {
            thread.expected.latest = key.id.clone();
        }
        thread.expected.checkpoints += 1;
        thread.readable.insert((key.ns, key.id));
        self.add(position, put.map(Operation::Put)).await
    }

    /// Takes rows in key order, after every checkpoint of the run, and sends each task's together.
    pub async fn add_writes(&mut self, mut rows: impl Stream<Item = sqlx::Result<WriteRow>> + Unpin) -> Result<()> {
        let mut open: Option<(usize, PutWrites)> = None;
        let mut open_bytes = 0;
        while let Some((name, ns, id, task, path, index, channel, tag, bytes)) = rows.try_next().await? {
            let checkpoint = (ns, id);
            let Some((position, _, thread)) = self.threads.get_full_mut(&name) else { continue };
            if thread.failed || !thread.readable.contains(&checkpoint) {
                continue;
            }
            let (ns, id) = checkpoint;
            let value = Blob(tag, bytes.into());
            thread.writes += 1;
            if index < 0 && ns.is_empty() && id == thread.expected.latest {
                let write = Write(task.clone(), channel.clone(), value.clone(), path.clone(), index);
                thread.expected.special_writes.push(write);
            }
            let ends = |(owner, call): &mut (usize, PutWrites)| {
                (*owner, &call.ns, &call.id, &call.task, &call.path) != (position, &ns, &id, &task, &path)
                    || call.writes.len() == WRITES_PER_OPERATION
                    || open_bytes >= BATCH_BYTES
            };
            if let Some((owner, call)) = open.take_if(ends) {
                self.add(owner, Ok(Operation::PutWrites(call))).await?;
                open_bytes = 0;
            }
            let thread = ThreadId::new(&name)?;
            let (_, call) =
                open.get_or_insert((position, PutWrites { thread, ns, id, task, path, writes: vec![], indexes: None }));
            open_bytes += value.1.len();
            call.writes.push((channel, value));
            call.indexes.get_or_insert_default().push(index);
        }
        match open {
            Some((owner, call)) => self.add(owner, Ok(Operation::PutWrites(call))).await,
            None => Ok(()),
        }
    }

    /// Sends what is left, checks each thread, and gives the number of writes in those that were sent whole.
    pub async fn finish(mut self) -> Result<u64> {
        self.flush().await?;
        let mut checker = Checker::new(self.gateway, self.report);
        let mut writes = 0;
        for (name, thread) in self.threads.into_iter().filter(|(_, thread)| !thread.failed) {
            writes += thread.writes;
            checker.add(ThreadId::new(&name)?, thread.expected).await?;
        }
        checker.flush().await?;
        Ok(writes)
    }

    async fn add(&mut self, position: usize, operation: Result<Operation>) -> Result<()> {
        match operation.and_then(|operation| Encoded::new(&operation)) {
            Ok(_) if self.threads[position].failed => {}
            Ok(encoded) => {
                let bytes = encoded.size();
                self.threads[position].expected.bytes += bytes;
                if !self.batch.has_room(bytes) {
                    self.flush().await?;
                }
                self.batch.push(position, encoded, bytes);
            }
            Err(cause) => self.fail(position, cause),
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        for (position, answer) in self.batch.send::<IgnoredAny>(self.gateway).await? {
            if let Err(cause) = answer {
                self.fail(position, cause);
            }
        }
        Ok(())
    }

    fn fail(&mut self, position: usize, cause: anyhow::Error) {
        if let Some((name, thread)) = self.threads.get_index_mut(position)
            && !std::mem::replace(&mut thread.failed, true)
        {
            self.report.failed(name, cause);
        }
    }
}

fn put(key: &Key, Checkpoint { parent, parts, metadata, values, whole }: Checkpoint) -> Result<Put> {
    Ok(Put {
        thread: ThreadId::new(&key.thread)?,
        ns: key.ns.clone(),
        id: key.id.clone(),
        parent,
        metadata: metadata::convert(metadata, parts.has_text_versions())?,
        v: parts.v,
        ts: parts.ts,
        body: parts.body,
        versions: parts.versions,
        values,
        transcripts: IndexMap::new(),
        whole,
        fork: false,
        import: true,
    })
}
