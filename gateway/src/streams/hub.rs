//! Counts open streams, and passes each of the engine's hints to those that it concerns.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use checkgate_sync::{Code, Engine, Namespace, Result, ThreadId, api::events::Change};
use parking_lot::Mutex;
use tokio::sync::{
    Semaphore,
    broadcast::{self, error::RecvError},
};
use tokio_util::task::AbortOnDropHandle;

use super::{namespace::NamespaceTopic, thread::ThreadTopic};
use crate::budget::Budget;

/// Reads of the stores that streams make at once, so that thousands that wake together do not crowd out requests.
const READS: usize = 64;

pub struct Streams {
    pub(super) engine: Engine,
    pub(super) budget: Budget,
    pub(super) reads: Semaphore,
    pub(super) threads: Mutex<Shared<(Namespace, ThreadId), ThreadTopic>>,
    pub(super) namespaces: Mutex<Shared<Namespace, NamespaceTopic>>,
    limit: usize,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    streams: usize,
    /// Hints cost the engine work, so they are taken only while a stream is open.
    dispatcher: Option<AbortOnDropHandle<()>>,
}

/// One open stream.
pub(super) struct Seat(pub Arc<Streams>);

impl Streams {
    pub fn new(engine: Engine, budget: Budget, limit: usize) -> Arc<Self> {
        Arc::new(Self {
            engine,
            budget,
            reads: Semaphore::new(READS),
            threads: Mutex::default(),
            namespaces: Mutex::default(),
            limit,
            open: Mutex::default(),
        })
    }

    pub fn open(&self) -> usize {
        self.open.lock().streams
    }

    pub(super) fn seat(self: &Arc<Self>) -> Result<Seat> {
        let mut open = self.open.lock();
        if open.streams >= self.limit {
            return Err(Code::Overloaded.because(format!("this gateway's {} streams are all in use", self.limit)));
        }
        open.streams += 1;
        open.dispatcher
            .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(self.clone().dispatch(self.engine.changes()))));
        Ok(Seat(self.clone()))
    }

    async fn dispatch(self: Arc<Self>, mut changes: broadcast::Receiver<Change>) {
        loop {
            let change = match changes.recv().await {
                Ok(change) => change,
                Err(RecvError::Lagged(_)) => Change::Missed,
                Err(RecvError::Closed) => return,
            };
            let (threads, namespaces) = match &change {
                Change::Thread { namespace, thread, .. } => (
                    Vec::from_iter(self.threads.lock().get(&(namespace.clone(), thread.clone()))),
                    Vec::from_iter(self.namespaces.lock().get(namespace)),
                ),
                Change::Unnamed { namespace } => (
                    self.threads.lock().matching(|(own, _)| own == namespace),
                    Vec::from_iter(self.namespaces.lock().get(namespace)),
                ),
                Change::Missed => (self.threads.lock().matching(|_| true), self.namespaces.lock().matching(|_| true)),
            };
            threads.iter().for_each(|topic| topic.wake());
            namespaces.iter().for_each(|topic| topic.announce(&change));
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.0.open.lock();
        open.streams -= 1;
        if open.streams == 0 {
            open.dispatcher = None;
        }
    }
}

/// Values by key, each living for as long as some listener holds it.
pub(super) struct Shared<K, V> {
    entries: HashMap<K, Weak<V>>,
    /// Dead entries are cleared each time the map has doubled.
    clear_at: usize,
}

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), clear_at: 0 }
    }
}

impl<K: Eq + Hash, V: Default> Shared<K, V> {
    pub fn join(&mut self, key: K) -> Arc<V> {
        if let Some(value) = self.get(&key) {
            return value;
        }
        if self.entries.len() >= self.clear_at {
            self.entries.retain(|_, value| value.strong_count() > 0);
            self.clear_at = 2 * self.entries.len();
        }
        let value = Arc::default();
        self.entries.insert(key, Arc::downgrade(&value));
        value
    }

    fn get(&self, key: &K) -> Option<Arc<V>> {
        self.entries.get(key)?.upgrade()
    }

    fn matching(&self, wanted: impl Fn(&K) -> bool) -> Vec<Arc<V>> {
        self.entries.iter().filter(|(key, _)| wanted(key)).filter_map(|(_, value)| value.upgrade()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shared_while_held_and_forgotten_after() {
        let mut shared = Shared::<u32, ()>::default();
        let held = shared.join(0);
        (1..1_000).for_each(|key| drop(shared.join(key)));
        assert!(Arc::ptr_eq(&held, &shared.join(0)));
        assert!(shared.entries.len() <= 3);
    }
}
