//! The stream of one thread. Listeners at the same cursor share one read of the stores and one rendering.

use std::sync::Arc;

use bytes::Bytes;
use checkgate_sync::{Namespace, Result, ThreadId, api::events::Follow};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{
    Listener, QUIET, Streams,
    hub::{Seat, Shared},
    sse, until_keep_alive,
};

type Cursor = Option<Arc<str>>;
/// The newest read from one cursor, with the time at which it began. It is locked while a read is under way.
type Position = tokio::sync::Mutex<Option<(Instant, Result<Page>)>>;

pub(super) struct ThreadTopic {
    /// When the thread was last said to have changed.
    hinted: watch::Sender<Option<Instant>>,
    positions: Mutex<Shared<(Follow, Cursor), Position>>,
}

impl Default for ThreadTopic {
    fn default() -> Self {
        Self { hinted: watch::Sender::new(None), positions: Mutex::default() }
    }
}

impl ThreadTopic {
    pub fn wake(&self) {
        self.hinted.send_replace(Some(Instant::now()));
    }
}

#[derive(Clone)]
struct Page {
    text: Bytes,
    cursor: Arc<str>,
    more: bool,
}

pub struct ThreadListener {
    seat: Seat,
    namespace: Namespace,
    thread: ThreadId,
    follow: Follow,
    cursor: Cursor,
    topic: Arc<ThreadTopic>,
    position: Arc<Position>,
    hinted: watch::Receiver<Option<Instant>>,
    /// A read that began after this time has something new to say. One that began earlier may be stale.
    looked: Instant,
    /// There is something to read without waiting for a hint.
    behind: bool,
    opened: bool,
}

impl ThreadListener {
    pub fn new(
        streams: &Arc<Streams>,
        namespace: Namespace,
        thread: ThreadId,
        follow: Follow,
        cursor: Option<String>,
    ) -> Result<Self> {
        let seat = streams.seat()?;
        let cursor = cursor.map(Arc::from);
        let topic = streams.threads.lock().join((namespace.clone(), thread.clone()));
        let position = topic.positions.lock().join((follow.clone(), cursor.clone()));
        let hinted = topic.hinted.subscribe();
        let looked = Instant::now();
        Ok(Self {
            seat,
            namespace,
            thread,
            follow,
            cursor,
            topic,
            position,
            hinted,
            looked,
            behind: true,
            opened: false,
        })
    }

    /// Takes the page after the cursor, from another listener's read if that is recent enough.
    async fn advance(&mut self) -> Result<Bytes> {
        let (began, page) = {
            let mut newest = self.position.lock().await;
            match &*newest {
                Some(read) if read.0 > self.looked => read.clone(),
                // Boxed, or every idle stream would carry the engine's future.
                _ => newest.insert((Instant::now(), Box::pin(self.read()).await)).clone(),
            }
        };
        let Page { text, cursor, more } = page?;
        (self.looked, self.behind, self.cursor) = (began, more, Some(cursor));
        self.position = self.topic.positions.lock().join((self.follow.clone(), self.cursor.clone()));
        Ok(text)
    }

    async fn read(&self) -> Result<Page> {
        let streams = &self.seat.0;
        let _turn = streams.reads.acquire().await;
        let cursor = self.cursor.as_deref().map(str::to_owned);
        let page = streams.engine.events(&self.namespace, &self.thread, self.follow.clone(), cursor).await?;
        metrics::counter!("checkgate_event_pages_total").increment(1);
        let mut text = String::new();
        for event in page.events {
            sse::push_event(&mut text, event.name, &event.id, &event.data);
        }
        Ok(Page { text: streams.budget.hold(text.into())?, cursor: page.cursor.into(), more: page.more })
    }
}

impl Listener for ThreadListener {
    async fn next(&mut self) -> Result<Bytes> {
        let keep_alive = Instant::now() + until_keep_alive();
        loop {
            if !self.behind {
                let looked = self.looked;
                let hinted = self.hinted.wait_for(|hinted| *hinted >= Some(looked));
                if timeout_at(keep_alive, hinted).await.is_err() {
                    // Look anyway, in case a hint was lost. Any listener's recent look will do.
                    self.looked = looked.max(keep_alive - QUIET);
                }
            }
            let text = self.advance().await?;
            let first = !std::mem::replace(&mut self.opened, true);
            if !text.is_empty() {
                return Ok(text);
            }
            if first || Instant::now() >= keep_alive {
                return Ok(sse::KEEP_ALIVE.into());
            }
        }
    }
}
