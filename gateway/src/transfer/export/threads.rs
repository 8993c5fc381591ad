//! Finds every thread of a namespace while it is in use.

use anyhow::Result;
use checkgate_sync::{ThreadId, api::readable::ThreadView};

use crate::transfer::gateway::Gateway;

pub struct Listed {
    pub id: ThreadId,
    /// The id of its latest root checkpoint.
    pub latest: Option<String>,
    pub checkpoints: u64,
    pub bytes: usize,
    updated_at: String,
}

/// Oldest change first, so that a restored namespace lists its threads in much the same order.
pub async fn list(gateway: &Gateway) -> Result<Vec<Listed>> {
    let (mut threads, mut cursor) = (Vec::new(), None);
    loop {
        let page = gateway.threads(cursor.as_deref()).await?;
        for ThreadView { thread_id: id, latest_id: latest, checkpoints, bytes, updated_at, .. } in page.items {
            if checkpoints > 0 {
                threads.push(Listed { id, latest, checkpoints, bytes: bytes as usize, updated_at });
            }
        }
        cursor = page.next;
        if cursor.is_none() {
            threads.sort_by(|a, b| a.updated_at.cmp(&b.updated_at));
            return Ok(threads);
        }
    }
}
