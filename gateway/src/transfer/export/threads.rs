//! Finds every thread of a namespace while it is in use.

use anyhow::{Result, bail};
use checkgate_sync::ThreadId;
use indexmap::IndexMap;

use crate::transfer::gateway::Gateway;

const PASSES: usize = 20;

pub struct Listed {
    pub id: ThreadId,
    /// The id of its latest root checkpoint.
    pub latest: Option<String>,
    pub checkpoints: u64,
    pub bytes: usize,
}

/// Threads come last changed first, so one that changes jumps ahead of the cursor. Each further pass reads what
/// changed during the one before, until one page holds it all.
pub async fn list(gateway: &Gateway) -> Result<Vec<Listed>> {
    let mut threads = IndexMap::new();
    let mut since = None;
    for _ in 0..PASSES {
        let mut page = gateway.threads(since.as_deref(), None).await?;
        let newest = page.items.first().map(|thread| thread.updated_at.clone());
        let complete = page.next.is_none();
        loop {
            for thread in page.items.into_iter().filter(|thread| thread.checkpoints > 0) {
                let (id, latest, checkpoints) = (thread.thread_id, thread.latest_id, thread.checkpoints);
                threads.insert(id.clone(), Listed { id, latest, checkpoints, bytes: thread.bytes as usize });
            }
            let Some(cursor) = page.next else { break };
            page = gateway.threads(since.as_deref(), Some(&cursor)).await?;
        }
        if complete || newest == since {
            return Ok(threads.into_values().collect());
        }
        since = newest;
    }
    bail!("threads change faster than they can be listed; export at a quieter time")
}
