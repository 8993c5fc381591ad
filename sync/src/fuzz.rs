//! Entry points for fuzzers. Each takes any bytes, panics only on a fault of ours, and says whether it got past the
//! decoder. `tests/fuzz` drives them with libFuzzer, and `cargo test` with seeded mutations.

pub mod seeds;
mod subject;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use serde::de::IgnoredAny;

use self::subject::Subject;
use crate::{
    api::batch,
    model::{codec::decode, commit::Commit, dump::Part, render::render_text},
    tiers::redis::frame::Frame,
};

/// The body of a batch request, applied to one thread. Whatever is accepted must read back, and read the same from
/// the thread's commits and from its dump.
pub fn batch(input: &[u8]) -> bool {
    let (mut writer, mut follower) = (Subject::blank(), Subject::blank());
    for operation in batch::decode(input).into_iter().flatten().flatten() {
        if let Some(frame) = writer.perform(operation) {
            follower.follow(&Frame::split(&frame).expect("a frame splits")).expect("a commit applies");
        }
    }
    let history = writer.history().expect("an accepted checkpoint reads back");
    assert!(follower.history().expect("a replayed checkpoint reads back") == history, "the commits say otherwise");
    if let Some(part) = writer.dump() {
        let mut copy = Subject::blank();
        copy.restore(&Part::parse(&part).expect("a dump parses")).expect("a dump is restored");
        assert!(copy.history().expect("a restored checkpoint reads back") == history, "the dump says otherwise");
    }
    writer.exercise();
    !history.is_empty()
}

/// A saver's value, under each tag that is decoded. What Python wrote must become JSON, if it becomes anything.
pub fn render(input: &[u8]) -> bool {
    let is_json = |text: &String| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let (python, javascript) = (render_text("msgpack", input).ok(), render_text("json", input).ok());
    assert!(python.as_ref().is_none_or(is_json), "not JSON: {python:?}");
    python.is_some() || javascript.as_ref().is_some_and(is_json)
}

/// A log in Redis, a commit in SQL, or a part of an archive. Reading what it holds may fail, but only with an error.
pub fn commit(input: &[u8]) -> bool {
    let [mut logged, mut committed, mut restored] = std::array::from_fn(|_| Subject::blank());
    let outcomes = [
        Frame::split(&Bytes::copy_from_slice(input)).and_then(|frames| logged.follow(&frames)),
        decode::<Commit>(input).and_then(|commit| committed.apply(commit)),
        Part::parse(input).and_then(|part| restored.restore(&part)),
    ];
    let accepted = outcomes.iter().zip([logged, committed, restored]).filter(|(outcome, _)| outcome.is_ok());
    accepted.map(|(_, subject)| subject.exercise()).count() > 0
}
