//! Which threads have an actor at work, and a cache of the others, bounded by bytes.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::Arc,
};

use hashlink::LinkedHashMap;
use parking_lot::Mutex;

use super::{Shared, actor::Actor, held::Held, job::Job};
use crate::{
    api::{error::Code, limits},
    model::{commit::Summary, key::Key},
};

pub struct Threads {
    inner: Mutex<Inner>,
    capacity: usize,
}

#[derive(Default)]
struct Inner {
    /// The jobs that each actor has yet to take.
    busy: HashMap<Key, VecDeque<Job>>,
    /// With its weight, least recently used first.
    cached: LinkedHashMap<Key, (Box<Held>, usize)>,
    bytes: usize,
}

impl Shared {
    /// Jobs of one thread take effect in the order of these calls. `blank` is its summary if it does not exist.
    pub fn submit(self: &Arc<Self>, key: Key, blank: impl FnOnce() -> Summary, job: Job) {
        if self.stopping.is_cancelled() {
            return job.finish(Err(Code::Unavailable.because("the gateway is stopping; try again")));
        }
        let mut inner = self.threads.inner.lock();
        match inner.busy.entry(key) {
            Entry::Occupied(queue) if queue.get().len() >= limits::WAITING_OPERATIONS => {
                job.finish(Err(Code::Overloaded.because("too many operations wait on this thread; try again")));
            }
            Entry::Occupied(mut queue) => queue.get_mut().push_back(job),
            Entry::Vacant(place) => {
                place.insert(VecDeque::from([job]));
                let held = inner.take(&key);
                drop(inner);
                tokio::spawn(Actor::new(self.clone(), key, blank(), held).run());
            }
        }
    }
}

impl Threads {
    pub fn new(capacity: usize) -> Self {
        Self { inner: Mutex::default(), capacity }
    }

    pub fn cached_bytes(&self) -> usize {
        self.inner.lock().bytes
    }

    pub fn are_idle(&self) -> bool {
        self.inner.lock().busy.is_empty()
    }

    /// The jobs that wait for an actor. If there are none the actor is done, and its copy goes to the cache.
    pub(super) fn next_jobs(&self, key: Key, held: &mut Option<Box<Held>>) -> Option<VecDeque<Job>> {
        if let Some(held) = held.as_mut().filter(|held| held.thread.weight() > self.capacity / 2) {
            held.shrink();
        }
        // Freed once the lock is released.
        let (mut evicted, mut histories) = (Vec::new(), Vec::new());
        let mut inner = self.inner.lock();
        let jobs = inner.busy.get_mut(&key).map(std::mem::take).filter(|jobs| !jobs.is_empty());
        if jobs.is_some() {
            return jobs;
        }
        inner.busy.remove(&key);
        inner.insert(key, held.take_if(|held| held.thread.weight() <= self.capacity)?);
        while inner.bytes > self.capacity {
            let oldest = *inner.cached.front()?.0;
            let mut held = inner.take(&oldest)?;
            // What resuming needs is small, and spares a read of the whole log.
            if let Some(history) = held.shrink() {
                histories.push(history);
                inner.insert(oldest, held);
            } else {
                evicted.push(held);
            }
        }
        None
    }

    /// For an actor that panicked: fails its jobs and lets another start.
    pub(super) fn abandon(&self, key: &Key) {
        self.inner.lock().busy.remove(key);
    }
}

impl Inner {
    fn take(&mut self, key: &Key) -> Option<Box<Held>> {
        let (held, weight) = self.cached.remove(key)?;
        self.bytes -= weight;
        Some(held)
    }

    fn insert(&mut self, key: Key, held: Box<Held>) {
        let weight = held.thread.weight();
        self.bytes += weight;
        self.cached.insert(key, (held, weight));
    }
}
