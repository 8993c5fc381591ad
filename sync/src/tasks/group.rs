//! Lets requests that arrive together share one round trip. A request that is alone waits for no other.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    api::error::Code,
    tiers::{Fault, Tiered},
};

const MOST_REQUESTS: usize = 500;
const MOST_BYTES: usize = 4 << 20;

type Reply<A> = oneshot::Sender<Tiered<A>>;
type Run<Q, A> = dyn Fn(Vec<Q>) -> BoxFuture<'static, Tiered<Vec<A>>> + Send + Sync;

pub struct Pace {
    /// How many runs may be under way at once.
    workers: usize,
    /// This many requests leave without the others that are ready, so that the store works while those are prepared.
    ripe: Option<usize>,
}

impl Pace {
    /// A round trip is cheap.
    pub const REDIS: Self = Self { workers: 16, ripe: Some(16) };
    /// A transaction is dear, and takes one of few connections.
    pub const SQL: Self = Self { workers: 2, ripe: None };
    pub const ONE_WRITER: Self = Self { workers: 1, ripe: None };
}

/// Its queue is as bounded as its callers are, since each waits for its answer.
pub struct Group<Q, A> {
    queue: Mutex<Queue<Q, A>>,
    pace: Pace,
    run: Box<Run<Q, A>>,
}

struct Queue<Q, A> {
    waiting: VecDeque<(Q, usize, Reply<A>)>,
    workers: usize,
}

impl<Q: Send + 'static, A: Send + 'static> Group<Q, A> {
    /// `run` gives one answer for each request, in order.
    pub fn new<F>(pace: Pace, run: impl Fn(Vec<Q>) -> F + Send + Sync + 'static) -> Arc<Self>
    where
        F: Future<Output = Tiered<Vec<A>>> + Send + 'static,
    {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), workers: 0 });
        Arc::new(Self { queue, pace, run: Box::new(move |requests| run(requests).boxed()) })
    }

    pub async fn ask(self: &Arc<Self>, request: Q, bytes: usize) -> Tiered<A> {
        let (sender, answer) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            // Otherwise a worker is on its way to the queue, or all are busy.
            let is_ripe = self.pace.ripe == Some(queue.waiting.len() + 1);
            if (queue.waiting.is_empty() || is_ripe) && queue.workers < self.pace.workers {
                queue.workers += 1;
                tokio::spawn(self.clone().work(is_ripe));
            }
            queue.waiting.push_back((request, bytes, sender));
        }
        answer.await.unwrap_or_else(|_| Err(Code::Internal.because("a round trip gave no answer").into()))
    }

    async fn work(self: Arc<Self>, is_ripe: bool) {
        if !is_ripe {
            // Lets the tasks that are ready add their requests.
            tokio::task::yield_now().await;
        }
        while let Some((requests, senders)) = self.take() {
            match std::panic::AssertUnwindSafe((self.run)(requests)).catch_unwind().await {
                Ok(Ok(answers)) => {
                    senders.into_iter().zip(answers).for_each(|(sender, answer)| drop(sender.send(Ok(answer))))
                }
                Ok(Err(fault)) => self.fail(senders, &fault),
                Err(_) => {}
            }
        }
    }

    fn take(&self) -> Option<(Vec<Q>, Vec<Reply<A>>)> {
        let mut queue = self.queue.lock();
        let mut bytes = 0;
        let fitting = queue.waiting.iter().take(MOST_REQUESTS).take_while(|(_, size, _)| {
            bytes += size;
            bytes - size < MOST_BYTES
        });
        let count = fitting.count();
        if count == 0 {
            queue.workers -= 1;
            return None;
        }
        Some(queue.waiting.drain(..count).map(|(request, _, sender)| (request, sender)).unzip())
    }

    /// Those behind a round trip to a store that is away would each wait for the same answer in turn.
    fn fail(&self, mut senders: Vec<Reply<A>>, fault: &Fault) {
        if matches!(fault, Fault::Away(_)) {
            senders.extend(self.queue.lock().waiting.drain(..).map(|(_, _, sender)| sender));
        }
        senders.into_iter().for_each(|sender| drop(sender.send(Err(fault.clone()))));
    }
}
