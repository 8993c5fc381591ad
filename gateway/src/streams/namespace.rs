//! The stream of a namespace: which threads changed. Its cursor is a time, in milliseconds since 1970.
//!
//! Live changes come from hints. What a listener missed is found by searching the threads that changed since its cursor.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use checkgate_sync::{
    Code, Namespace, Result, ThreadId,
    api::{
        events::{Change, ResetEvent},
        limits::PAGE_ITEMS,
        readable::ThreadSearch,
    },
    now,
};
use serde::Serialize;
use tokio::{
    sync::broadcast::{self, error::TryRecvError},
    time::timeout,
};
use utoipa::ToSchema;

use super::{Listener, Streams, hub::Seat, sse, until_keep_alive};
use crate::health::check_stores;

/// How far before its cursor a listener searches: gateways' clocks differ, and a change is timed before it commits.
const MARGIN_MS: u64 = 30_000;
/// A live cursor moves at least every 15 s. One that is older has been paused, and hints may have been lost meanwhile.
const STALE_MS: u64 = 20_000;
/// Notices kept for a listener that is slow. Past them it searches.
const NOTICES: usize = 1_024;

/// A thread of the namespace changed.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, ToSchema)]
pub struct ChangedEvent {
    thread_id: ThreadId,
    deleted: bool,
}

#[derive(Clone)]
enum Notice {
    Changed { at: u64, text: Arc<str>, event: ChangedEvent },
    Unnamed { at: u64 },
    Missed,
}

pub(super) struct NamespaceTopic(broadcast::Sender<Notice>);

impl Default for NamespaceTopic {
    fn default() -> Self {
        Self(broadcast::Sender::new(NOTICES))
    }
}

impl NamespaceTopic {
    pub fn announce(&self, change: &Change) {
        // This fails only if the last listener has just left.
        _ = self.0.send(match change {
            Change::Thread { thread, deleted, .. } => {
                let event = ChangedEvent { thread_id: thread.clone(), deleted: *deleted };
                Notice::Changed { at: now(), text: json(&event).into(), event }
            }
            Change::Unnamed { .. } => Notice::Unnamed { at: now() },
            Change::Missed => Notice::Missed,
        });
    }
}

fn json(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("events are JSON")
}

enum Phase {
    Opening,
    Live,
    /// The search began at the time `began`, and goes on at `page`.
    Searching {
        began: u64,
        page: Option<String>,
    },
}

pub struct NamespaceListener {
    seat: Seat,
    namespace: Namespace,
    _topic: Arc<NamespaceTopic>,
    notices: broadcast::Receiver<Notice>,
    /// The client has been told of every change before this time.
    cursor: u64,
    phase: Phase,
}

impl NamespaceListener {
    pub fn new(streams: &Arc<Streams>, namespace: Namespace, cursor: Option<String>) -> Result<Self> {
        let cursor = cursor.map(|cursor| cursor.parse::<u64>()).transpose();
        let cursor = cursor.map_err(|_| Code::InvalidRequest.because("the cursor is not an id from this stream"))?;
        let seat = streams.seat()?;
        let topic = streams.namespaces.lock().join(namespace.clone());
        let notices = topic.0.subscribe();
        let began = now();
        let phase = if cursor.is_some() { Phase::Searching { began, page: None } } else { Phase::Opening };
        Ok(Self { seat, namespace, _topic: topic, notices, cursor: cursor.unwrap_or(began).min(began), phase })
    }

    fn push(&self, text: &mut String, name: &str, data: &str) {
        sse::push_event(text, name, &self.cursor.to_string(), data);
    }

    fn reset(&self, text: &mut String) {
        self.push(text, "reset", &json(&ResetEvent { reason: "a thread was deleted, and can no longer be named" }));
    }

    fn go_live(&mut self, text: &mut String, at: u64) {
        (self.phase, self.cursor) = (Phase::Live, at);
        sse::push_cursor(text, &at.to_string());
    }

    /// One page of what changed since the cursor, which moves only after the last page.
    async fn search(&mut self, text: &mut String, began: u64, page: Option<String>) -> Result<()> {
        let streams = self.seat.0.clone();
        let _turn = streams.reads.acquire().await;
        let since = self.cursor.saturating_sub(MARGIN_MS);
        let search =
            ThreadSearch { changed_since: Some(since), limit: Some(PAGE_ITEMS), cursor: page, ..Default::default() };
        let found = streams.engine.threads(&self.namespace, search).await?;
        for thread in found.items {
            self.push(text, "changed", &json(&ChangedEvent { thread_id: thread.thread_id, deleted: false }));
        }
        if found.next.is_some() {
            self.phase = Phase::Searching { began, page: found.next };
            return Ok(());
        }
        if streams.engine.deleted_since(&self.namespace, since).await? {
            self.reset(text);
        }
        self.go_live(text, began);
        Ok(())
    }

    fn search_for_missed(&mut self) {
        self.notices = self.notices.resubscribe();
        self.phase = Phase::Searching { began: now(), page: None };
    }

    /// The cursor must not move over a time in which this gateway could not have heard of a change.
    async fn listen(&mut self, text: &mut String) -> Result<()> {
        match timeout(until_keep_alive(), self.notices.recv()).await {
            _ if now() > self.cursor + STALE_MS => self.search_for_missed(),
            Ok(first) => self.merge(text, first.unwrap_or(Notice::Missed)),
            Err(_) => {
                check_stores(&self.seat.0.engine)?;
                self.go_live(text, now());
            }
        }
        Ok(())
    }

    /// Sends a notice together with those that wait behind it.
    fn merge(&mut self, text: &mut String, mut notice: Notice) {
        let mut named = HashSet::new();
        for remaining in (0..NOTICES).rev() {
            match notice {
                Notice::Changed { at, text: data, event } => {
                    self.cursor = self.cursor.max(at);
                    // A delete and a write of one thread must keep their order, so neither hides the other.
                    named.remove(&ChangedEvent { deleted: !event.deleted, ..event.clone() });
                    if named.insert(event) {
                        self.push(text, "changed", &data);
                    }
                }
                Notice::Unnamed { at } => {
                    self.cursor = self.cursor.max(at);
                    self.reset(text);
                }
                Notice::Missed => return self.search_for_missed(),
            }
            notice = match (remaining > 0).then(|| self.notices.try_recv()) {
                Some(Ok(notice)) => notice,
                Some(Err(TryRecvError::Lagged(_))) => Notice::Missed,
                _ => return,
            };
        }
    }
}

impl Listener for NamespaceListener {
    async fn next(&mut self) -> Result<Bytes> {
        let mut text = String::new();
        while text.is_empty() {
            match &mut self.phase {
                Phase::Opening => self.go_live(&mut text, self.cursor),
                Phase::Live => self.listen(&mut text).await?,
                Phase::Searching { began, page } => {
                    let (began, page) = (*began, page.take());
                    Box::pin(self.search(&mut text, began, page)).await?;
                }
            }
        }
        self.seat.0.budget.hold(text.into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use checkgate_policies::Policies;
    use checkgate_sync::{Config, Engine, api::readable::Conditions};

    use super::*;
    use crate::budget::Budget;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_listener_that_was_paused_searches_for_what_it_could_not_hear() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            database: format!("sqlite://{}/checkgate.db", folder.path().display()),
            schema: "checkgate".to_owned(),
            sql_connections: 2,
            redis: None,
            backlog_bytes: 1 << 20,
            cache_bytes: 1 << 20,
            sweep_interval: Duration::MAX,
            seat: String::new(),
        };
        let engine = Engine::start(config, Policies::new().unwrap()).await.unwrap();
        let namespace = Namespace::new("app").unwrap();
        let write = async |thread| {
            let (thread, body) = (ThreadId::new(thread).unwrap(), serde_json::from_str(r#"{"values": {}}"#).unwrap());
            engine.post(&namespace, &thread, String::new(), body, Conditions::default()).await.unwrap();
        };

        write("unheard").await;
        let streams = Streams::new(engine.clone(), Budget::new(1 << 20), 1);
        let mut listener = NamespaceListener::new(&streams, namespace.clone(), None).unwrap();
        listener.next().await.unwrap();
        listener.cursor -= 2 * MARGIN_MS;
        write("heard").await;

        let text = listener.next().await.unwrap();
        let text = str::from_utf8(&text).unwrap();
        assert!(text.contains(r#""unheard""#) && text.contains(r#""heard""#), "{text}");
    }
}
