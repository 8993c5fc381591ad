//! Asks the gateway whether it holds what an import sent. A thread counts as imported only after this.

use std::{cmp::Ordering, collections::HashMap};

use anyhow::{Result, ensure};
use checkgate_sync::{
    ThreadId,
    api::batch::{Checkpoint, Dump, Dumped, Get, Operation, Write},
};

use crate::transfer::{
    batch::{Batch, Encoded},
    gateway::Gateway,
    report::Report,
};

#[derive(Default)]
pub struct Expected {
    pub checkpoints: u64,
    /// About how much the gateway may answer with.
    pub bytes: usize,
    /// The greatest root id.
    pub latest: String,
    /// Its interrupts, resume values and errors. A saver overwrites these and an import does not, so they can go stale.
    pub special_writes: Vec<Write>,
}

pub struct Checker<'a> {
    gateway: &'a Gateway,
    report: &'a Report,
    dumps: Batch<(ThreadId, Expected)>,
}

impl<'a> Checker<'a> {
    pub fn new(gateway: &'a Gateway, report: &'a Report) -> Self {
        Self { gateway, report, dumps: Batch::default() }
    }

    pub async fn add(&mut self, thread: ThreadId, expected: Expected) -> Result<()> {
        let bytes = expected.bytes;
        if !self.dumps.has_room(bytes) {
            self.flush().await?;
        }
        let dump = Encoded::new(&Operation::Dump(Dump { thread: thread.clone(), cursor: None }))?;
        self.dumps.push((thread, expected), dump, bytes);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let mut gets = Batch::default();
        for ((thread, expected), dumped) in self.dumps.send::<Dumped>(self.gateway).await? {
            match dumped.and_then(|dumped| compare_count(dumped, &expected)) {
                Ok(Ordering::Equal) if !expected.special_writes.is_empty() => {
                    let get = Get { thread: thread.clone(), ns: String::new(), id: Some(expected.latest.clone()) };
                    gets.push((thread, expected), Encoded::new(&Operation::Get(get))?, 0);
                }
                verdict => self.conclude(&thread, &expected, verdict.map(drop)),
            }
        }
        for ((thread, expected), latest) in gets.send::<Checkpoint>(self.gateway).await? {
            self.conclude(&thread, &expected, latest.and_then(|latest| compare_writes(latest, &expected)));
        }
        Ok(())
    }

    fn conclude(&self, thread: &ThreadId, expected: &Expected, verdict: Result<()>) {
        match verdict {
            Ok(()) => self.report.moved(expected.checkpoints),
            Err(cause) => self.report.failed(thread.as_str(), cause),
        }
    }
}

/// The gateway has more if the thread has gone on there since an earlier import.
fn compare_count(dumped: Option<Dumped>, expected: &Expected) -> Result<Ordering> {
    let (held, sent) = (dumped.map_or(0, |dumped| dumped.checkpoints), expected.checkpoints);
    ensure!(held >= sent, "the gateway holds {held} of its {sent} checkpoints; was it deleted or pruned meanwhile?");
    Ok(held.cmp(&sent))
}

fn compare_writes(latest: Option<Checkpoint>, expected: &Expected) -> Result<()> {
    let held: HashMap<_, _> = latest.iter().flat_map(|latest| &latest.writes).map(|w| ((&w.0, w.4), &w.2)).collect();
    ensure!(
        expected.special_writes.iter().all(|Write(task, _, value, _, index)| held.get(&(task, *index)) == Some(&value)),
        "its pending interrupt differs from the gateway's, so one side has run since an earlier import; \
         to take the source's, delete the thread on the gateway and import again"
    );
    Ok(())
}
