//! Hears which threads other gateways change. A hint only says where to look, and may be repeated.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::StreamExt;
use tokio::time::sleep;

use super::Shared;
use crate::{
    api::events::Change,
    model::{codec, commit::Summary},
    tiers::redis::Redis,
};

const POLL: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_millis(100);

pub fn encode(change: &Change) -> Vec<u8> {
    match change {
        Change::Thread { namespace, thread, deleted } => codec::encode(&(namespace, thread, deleted)),
        Change::Unnamed { .. } | Change::Missed => Vec::new(),
    }
}

fn has_company(shared: &Shared) -> bool {
    shared.state.replicas.load(Relaxed) > 1
}

/// While Redis serves.
pub async fn subscribe(shared: Arc<Shared>, redis: Arc<Redis>) {
    let own = redis.signature();
    loop {
        if has_company(&shared)
            && let Ok(mut messages) = redis.link().subscribe(redis.channel()).await
        {
            shared.announce(Change::Missed);
            while let Some(message) = messages.next().await {
                let payload = message.get_payload_bytes();
                if shared.changes.receiver_count() == 0 || payload.starts_with(&own) {
                    continue;
                }
                let mut hints = payload.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
                while let Ok(((namespace, thread, deleted), rest)) = postcard::take_from_bytes(hints) {
                    shared.announce(Change::Thread { namespace, thread, deleted });
                    hints = rest;
                }
            }
        }
        sleep(IDLE).await;
    }
}

/// While PostgreSQL serves alone. LISTEN would not pass through PgBouncer.
pub async fn poll_sql(shared: Arc<Shared>) {
    let mut snapshot: Option<String> = None;
    loop {
        if !has_company(&shared) || shared.changes.receiver_count() == 0 {
            snapshot = None;
        } else if let Ok((written, current)) = shared.sql.written_since(snapshot.as_deref()).await {
            if snapshot.replace(current).is_none() {
                shared.announce(Change::Missed);
            }
            for Summary { namespace, name, .. } in written {
                shared.announce(match name {
                    Some(thread) => Change::Thread { namespace, thread, deleted: false },
                    None => Change::Unnamed { namespace },
                });
            }
        }
        sleep(if snapshot.is_some() { POLL } else { IDLE }).await;
    }
}
