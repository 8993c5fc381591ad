//! One operation on its way through a thread's actor. It may be run several times before it is answered.

use tokio::sync::oneshot;

use crate::{
    api::{
        error::{Code, Result},
        policy::{Consistency, Decision},
        status::Durability,
    },
    model::{Halt, Need, Step, commit::Position, thread::Thread},
};

pub enum Terms {
    Read,
    /// A read by a search or an export, which is no reason to keep the thread in Redis.
    Visit,
    Write {
        decision: Decision,
        bytes: usize,
    },
    /// May remove records. It has a commit to itself, and is answered once SQL has that.
    Rewrite {
        bytes: usize,
    },
}

pub struct Done<T> {
    pub value: T,
    /// The thread's first record that SQL lacks.
    pub unsynced: Option<Position>,
}

pub struct Job {
    pub terms: Terms,
    work: Box<dyn Work>,
}

trait Work: Send {
    fn run(&mut self, thread: &mut Thread) -> Option<Need>;
    fn succeeded(&self) -> bool;
    fn finish(self: Box<Self>, outcome: Result<Option<Position>>);
}

struct Closure<T, F, W> {
    operation: F,
    witness: W,
    result: Option<Result<T>>,
    sender: oneshot::Sender<Result<Done<T>>>,
}

impl<T: Send, F: FnMut(&mut Thread) -> Step<T> + Send, W: FnOnce(&T) + Send> Work for Closure<T, F, W> {
    fn run(&mut self, thread: &mut Thread) -> Option<Need> {
        self.result = None;
        self.result = Some(match (self.operation)(thread) {
            Ok(value) => Ok(value),
            Err(Halt::Fail(error)) => Err(error),
            Err(Halt::Need(need)) => return Some(need),
        });
        None
    }

    fn succeeded(&self) -> bool {
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, outcome: Result<Option<Position>>) {
        let Self { result, witness, sender, .. } = *self;
        let done = |unsynced| Ok(Done { value: result.expect("a job is run before it is confirmed")?, unsynced });
        // The caller may have gone.
        _ = sender.send(outcome.and_then(done).inspect(|done| witness(&done.value)));
    }
}

impl Job {
    pub fn new<T, F>(terms: Terms, operation: F) -> (Self, impl Future<Output = Result<Done<T>>> + use<T, F>)
    where
        T: Send + 'static,
        F: FnMut(&mut Thread) -> Step<T> + Send + 'static,
    {
        Self::witnessed(terms, operation, |_| {})
    }

    /// `witness` sees the value once a tier has confirmed it, whether or not the caller still waits.
    pub fn witnessed<T, F, W>(
        terms: Terms,
        operation: F,
        witness: W,
    ) -> (Self, impl Future<Output = Result<Done<T>>> + use<T, F, W>)
    where
        T: Send + 'static,
        F: FnMut(&mut Thread) -> Step<T> + Send + 'static,
        W: FnOnce(&T) + Send + 'static,
    {
        let (sender, answer) = oneshot::channel();
        let answer =
            async { answer.await.unwrap_or_else(|_| Err(Code::Internal.because("the operation was dropped"))) };
        (Self { terms, work: Box::new(Closure { operation, witness, result: None, sender }) }, answer)
    }

    pub fn run(&mut self, thread: &mut Thread) -> Option<Need> {
        self.work.run(thread)
    }

    pub fn finish(self, outcome: Result<Option<Position>>) {
        self.work.finish(outcome);
    }

    /// Whether it has run, and is to be acknowledged as a write.
    pub fn wrote(&self) -> bool {
        matches!(self.terms, Terms::Write { .. } | Terms::Rewrite { .. }) && self.work.succeeded()
    }

    pub fn is_alone(&self) -> bool {
        matches!(self.terms, Terms::Rewrite { .. })
    }

    pub fn decision(&self) -> Option<&Decision> {
        match &self.terms {
            Terms::Write { decision, .. } if self.work.succeeded() => Some(decision),
            _ => None,
        }
    }

    pub fn waits_for_sql(&self) -> bool {
        self.wrote() && self.decision().is_none_or(|decision| decision.consistency == Consistency::WriteThrough)
    }

    pub fn bytes(&self) -> usize {
        match self.terms {
            Terms::Write { bytes, .. } | Terms::Rewrite { bytes } => bytes,
            Terms::Read | Terms::Visit => 0,
        }
    }
}

impl<T> Done<T> {
    pub fn durability(&self) -> Durability {
        if self.unsynced.is_some() { Durability::Hot } else { Durability::Durable }
    }
}
