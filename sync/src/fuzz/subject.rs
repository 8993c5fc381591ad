//! One thread, driven as the engine drives it but with no stores.

use bytes::Bytes;

use crate::{
    api::{
        batch::{List, Operation},
        error::Result,
        events::Follow,
        limits,
        names::{Namespace, ThreadId},
    },
    model::{
        Step,
        commit::{Commit, Head, Summary},
        dump::Part,
        events::Cursor,
        key::decode_cursor,
        list::Query,
        put,
        read::Found,
        thread::Thread,
        writes,
    },
    tiers::redis::frame::Frame,
};

pub struct Subject {
    name: ThreadId,
    thread: Thread,
}

impl Subject {
    pub fn blank() -> Self {
        let (namespace, name) = (Namespace::new("fuzz").expect("valid"), ThreadId::new("fuzz").expect("valid"));
        Self { thread: Thread::whole(Head::default(), Summary::new(namespace, Some(name.clone()))), name }
    }

    /// Gives the frame of the commit that the operation made, if it made one.
    pub fn perform(&mut self, operation: Operation) -> Option<Bytes> {
        let Self { name, thread } = self;
        match operation {
            Operation::Put(call) => drop(put::validate(&call).map(|metadata| thread.put(&call, &metadata, None))),
            Operation::PutWrites(call) => drop(writes::validate(&call).map(|()| thread.put_writes(&call))),
            Operation::Get(get) => {
                if let Ok(Some(found)) = thread.locate(&get.ns, get.id.as_deref()) {
                    _ = thread.tuple(name, &found);
                }
            }
            Operation::List(list) => drop(self.page(list, |found| self.thread.tuple(&self.name, found))),
            Operation::DeltaHistory(query) => drop(thread.delta_history(&query)),
            Operation::GetTranscript(query) => drop(thread.transcript(&query)),
            Operation::Delete(_) => drop(thread.delete()),
            Operation::DeleteForRuns(delete) => drop(thread.delete_runs(&delete.runs.into_iter().collect())),
            Operation::Prune(prune) => drop(thread.prune(prune.keep.max(1))),
            Operation::Dump(dump) => drop(thread.dump(dump.cursor.as_deref())),
            // These store records unread, which is the `commit` target's business.
            Operation::Copy(_) | Operation::Restore(_) => {}
        }
        let commit = self.thread.has_draft().then(|| self.thread.propose(None))?;
        self.thread.accept(commit.head);
        Some(Frame::build(commit.head, &commit.summary, Some(&commit), None).0)
    }

    pub fn follow(&mut self, frames: &[Frame]) -> Result<()> {
        frames.iter().try_for_each(|frame| match frame.decode_image()? {
            Some(image) => Thread::from_image(image).map(|thread| self.thread = thread),
            None => self.apply(frame.decode_commit()?),
        })
    }

    pub fn apply(&mut self, commit: Commit) -> Result<()> {
        self.thread.apply(commit)
    }

    pub fn restore(&mut self, part: &Part) -> Result<()> {
        self.thread.restore(&self.name, part, false)
    }

    /// The dump, if the thread exists and one part holds it.
    pub fn dump(&self) -> Option<Bytes> {
        let dumped = self.thread.dump(None).expect("a thread can be dumped");
        dumped.part.filter(|_| dumped.next.is_none())
    }

    /// The frame of a promotion.
    pub fn promotion(&self) -> Bytes {
        let image = self.thread.image().expect("a thread has an image");
        Frame::build(image.head, &image.summary, None, Some(&image)).0
    }

    /// Every checkpoint, as a saver would be sent it.
    pub fn history(&self) -> Step<Vec<Vec<u8>>> {
        let all = List { limit: Some(limits::PAGE_ITEMS), ..List::default() };
        self.page(all, |found| Ok(rmp_serde::to_vec(&self.thread.tuple(&self.name, found)?.0).expect("encodes")))
    }

    /// Reads the thread in every way, and then prunes it.
    pub fn exercise(mut self) {
        _ = self.history();
        _ = self.page(List::default(), |found| self.thread.view(&self.name, found, true));
        for cursor in [None, Some(Self::first_cursor())] {
            _ = self.thread.events(&self.name, &Follow::All, cursor.as_ref()).map(|page| page.settle(None));
        }
        _ = self.thread.image();
        _ = self.thread.shrunk();
        _ = self.thread.dump(None);
        _ = self.thread.prune(1);
        _ = self.history();
    }

    fn first_cursor() -> Cursor {
        let Self { name, thread } = Self::blank();
        let snapshot = thread.events(&name, &Follow::All, None).expect("a blank thread has a snapshot");
        decode_cursor(&snapshot.settle(None).cursor).expect("a cursor decodes")
    }

    fn page<T>(&self, list: List, build: impl Fn(&Found) -> Step<T>) -> Step<Vec<T>> {
        let query = Query::new(list)?;
        let (page, _) = self.thread.list(0, &query, &query.low, true)?;
        self.thread.build_page(page.iter().map(|listed| &listed.found), true, build)
    }
}
