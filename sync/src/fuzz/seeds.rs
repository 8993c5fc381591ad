//! Valid inputs to mutate. They are built by today's encoders, so a change of format cannot leave them behind.

use bytes::Bytes;
use serde_json::{Value, json};

use super::subject::Subject;
use crate::{api::batch::decode, tiers::redis::frame::Frame};

const LANGCHAIN_MESSAGE: &str = r#"[{"lc":1,"type":"constructor","id":["langchain_core","AIMessage"],"kwargs":
    {"content":"é\n","key":{"lc":1,"type":"secret","id":["KEY"]},"none":{"lc":2,"type":"undefined"}}}]"#;
const SNAPSHOT_OF_A_SET: &str =
    r#"{"lc":2,"type":"delta_snapshot","value":{"lc":2,"type":"constructor","id":["Set"],"args":[[1,2.50]]}}"#;

pub fn batch() -> Vec<Vec<u8>> {
    [conversation(), forks_and_subgraphs(), delta_channel(), transcripts(), deletions()].iter().map(pack).collect()
}

pub fn render() -> Vec<Vec<u8>> {
    let extension = |code: u8, payload: &[u8]| [&[0xc7, payload.len() as u8, code], payload].concat();
    let object = extension(5, &pack(&json!(["messages", "AIMessage", {"content": "hello", "id": null}, "validate"])));
    vec![
        pack(&json!({"text": "é\0", "list": [1, -70_000, u64::MAX, 0.5, true, null], "map": {"a": {}}})),
        [&b"\x83\x92\x01\xa1a\xc4\x01\xff\x02\xca\x7f\x80\0\0\xc0"[..], &object].concat(),
        extension(0, &pack(&json!(["pydantic", "SecretStr", "password"]))),
        extension(6, &pack(&json!(["<f8", [2, 3], "C", ""]))),
        extension(7, &[&[0x91], &object[..]].concat()),
        extension(8, &pack(&json!(["transcript", 4]))),
        LANGCHAIN_MESSAGE.into(),
        SNAPSHOT_OF_A_SET.into(),
    ]
}

/// The log, the first commit, the image and the dump of each batch's thread.
pub fn commit() -> Vec<Vec<u8>> {
    let stored_forms = |request: Vec<u8>| {
        let mut subject = Subject::blank();
        let operations = decode(&request).expect("a seed decodes").into_iter();
        let log: Vec<Bytes> = operations.filter_map(|each| subject.perform(each.expect("a seed is valid"))).collect();
        let first = Frame::split(&log[0]).expect("a frame splits").remove(0).commit;
        [log.concat(), first.into(), subject.promotion().into(), subject.dump().expect("the thread exists").into()]
    };
    batch().into_iter().flat_map(stored_forms).collect()
}

fn pack(value: &Value) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("JSON is MessagePack")
}

/// Text stands in for bytes, which the decoder allows.
fn blob(value: Value) -> Value {
    json!(["json", value.to_string()])
}

/// Long enough to be stored apart, compressed, and as a difference from the one before.
fn messages(count: usize) -> Value {
    blob((0..count).map(|turn| json!({"role": "user", "content": format!("turn {turn} ").repeat(20)})).collect())
}

fn put(step: u32, fields: Value) -> Value {
    let mut put = json!({
        "thread": "t", "id": step.to_string(), "parent": (step > 1).then(|| (step - 1).to_string()), "v": 4, "ts": "now",
        "body": blob(json!({})), "metadata": blob(json!({"source": "loop", "step": step, "run_id": format!("r{step}")})),
        "versions": {"a": step}, "values": {"a": blob(json!(step))},
    });
    fields.as_object().into_iter().flatten().for_each(|(name, value)| put[name] = value.clone());
    json!({"put": put})
}

fn write(step: u32, channel: &str, value: Value) -> Value {
    json!({"put_writes": {"thread": "t", "id": step.to_string(), "task": "k", "path": "p", "writes": [[channel, value]]}})
}

fn conversation() -> Value {
    json!([
        put(1, json!({"values": {"a": messages(1)}})),
        write(1, "a", messages(2)),
        put(2, json!({"versions": {"a": "2.x", "b": 0.5}, "values": {"a": messages(2), "b": ["json", LANGCHAIN_MESSAGE]}})),
        put(3, json!({"versions": {"a": "3.x", "b": 0.5}, "values": {"a": messages(3)}})),
        write(3, "__interrupt__", blob(json!([{"value": "approve?", "id": "i"}]))),
        {"get": {"thread": "t"}},
        {"list": {"thread": "t", "before": "3", "filter": blob(json!({"source": "loop"})), "limit": 1}},
    ])
}

fn forks_and_subgraphs() -> Value {
    let called = blob(json!({"parents": {"": "1"}}));
    json!([
        put(1, json!({})),
        write(1, "__pregel_tasks", blob(json!({"node": "n"}))),
        put(5, json!({"ns": "sub:1", "parent": null, "metadata": called})),
        put(4, json!({"ns": "sub:1", "parent": "5", "metadata": called})),
        put(2, json!({"v": 3})),
        put(3, json!({"parent": "1", "fork": true, "values": {"a": null}})),
        {"get": {"thread": "t", "ns": "sub:1", "id": "4"}},
        {"dump": {"thread": "t"}},
    ])
}

fn delta_channel() -> Value {
    let metadata = blob(json!({"source": "loop", "counters_since_delta_snapshot": {"a": [1, 1]}}));
    json!([
        put(1, json!({"values": {"a": ["json", SNAPSHOT_OF_A_SET]}})),
        write(1, "a", messages(1)),
        put(2, json!({"values": {"a": null}, "metadata": metadata})),
        write(2, "a", blob(json!([3]))),
        put(3, json!({"values": {"a": null}, "metadata": metadata})),
        {"delta_history": {"thread": "t", "channels": ["a"]}},
    ])
}

fn transcripts() -> Value {
    let append = |id: &str, seq: u32, parent: Option<&str>| {
        let (entries, fork_seq) = (json!([[seq, format!("{id}{seq}"), blob(json!("hello"))]]), parent.map(|_| seq - 1));
        let write = json!({
            "id": id, "base": seq - 1, "head": seq, "changed": true, "entries": entries,
            "parent": parent, "fork_seq": fork_seq,
        });
        json!({"values": {}, "transcripts": {"a": write}})
    };
    json!([
        put(1, append("x", 1, None)),
        put(2, append("x", 2, None)),
        put(3, append("y", 2, Some("x"))),
        {"get_transcript": {"thread": "t", "id": "y", "head": 2}},
    ])
}

fn deletions() -> Value {
    json!([
        put(1, json!({})),
        {"delete": {"thread": "t"}},
        write(1, "a", blob(json!("late"))),
        put(2, json!({"parent": null, "values": {"a": messages(1)}})),
        put(3, json!({"values": {"a": messages(2)}})),
        put(4, json!({"import": true})),
        {"prune": {"thread": "t", "keep": 2}},
        {"delete_for_runs": {"runs": ["r4"]}},
    ])
}
