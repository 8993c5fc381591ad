//! Entry points for fuzzers: each takes any bytes, and may do anything but panic or run away.

use bytes::Bytes;

use crate::{
    api::{
        batch::{self, Operation},
        events::Follow,
        names::{Namespace, ThreadId},
    },
    model::{
        commit::{Commit, Head, Summary},
        dump::Part,
        key::Key,
        list::Query,
        put,
        record::decode,
        render::render as render_value,
        thread::Thread,
        writes,
    },
    tiers::redis::frame::Frame,
};

fn blank() -> (Thread, ThreadId) {
    let (namespace, name) = (Namespace::new("fuzz").expect("valid"), ThreadId::new("fuzz").expect("valid"));
    (Thread::whole(Head::default(), Summary::new(namespace, Some(name.clone()))), name)
}

/// Reads the thread in every way, and then prunes it.
fn exercise(mut thread: Thread, name: &ThreadId) {
    let query = Query::new(batch::List::default()).expect("valid");
    if let Ok((page, _)) = thread.list(Key([0; 16]), &query, &query.low, true) {
        _ = thread.build_page(&page, true, |found| thread.tuple(name, found));
        _ = thread.build_page(&page, true, |found| thread.view(name, found, true));
    }
    _ = thread.events(name, &Follow::All, None);
    _ = thread.image();
    _ = thread.dump(None);
    _ = thread.prune(1);
}

/// The body of a batch request, with its writes applied to one thread.
pub fn batch(input: &[u8]) {
    let (mut thread, name) = blank();
    for operation in batch::decode(input).into_iter().flatten().flatten() {
        match operation {
            Operation::Put(call) => drop(put::validate(&call).map(|metadata| thread.put(&call, &metadata, None))),
            Operation::PutWrites(call) => drop(writes::validate(&call).map(|()| thread.put_writes(&call))),
            Operation::DeltaHistory(query) => drop(thread.delta_history(&query)),
            Operation::GetTranscript(query) => drop(thread.transcript(&query)),
            _ => {}
        }
    }
    exercise(thread, &name);
}

/// A saver's value, under each tag that is read.
pub fn render(input: &[u8]) {
    for tag in ["msgpack", "json"] {
        _ = render_value(tag, input);
    }
}

/// A log in Redis, a commit in SQL, or a part of an archive.
pub fn commit(input: &[u8]) {
    for frame in Frame::split(&Bytes::copy_from_slice(input)).into_iter().flatten() {
        _ = (frame.decode_commit(), frame.decode_image());
    }
    _ = decode::<Commit>(input);
    let (mut thread, name) = blank();
    if Part::parse(input).and_then(|part| thread.restore(&name, &part, false)).is_ok() {
        exercise(thread, &name);
    }
}
