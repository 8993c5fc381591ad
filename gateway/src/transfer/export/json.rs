//! A checkpoint's body and metadata as text that PostgreSQL takes for `jsonb`.

use anyhow::{Result, bail};
use checkgate_sync::api::{batch::Blob, limits};
use serde_json::Value;

pub fn from_blob(Blob(tag, bytes): &Blob) -> Result<String> {
    match tag.as_str() {
        "json" | Blob::PLAIN => Ok(str::from_utf8(bytes)?.to_owned()),
        "msgpack" => Ok(from_msgpack(parse(bytes)?, 0).to_string()),
        _ => bail!("a checkpoint's own fields are stored as {tag:?}, which is neither JSON nor MessagePack"),
    }
}

fn parse(mut bytes: &[u8]) -> Result<rmpv::Value> {
    Ok(rmpv::decode::read_value(&mut bytes)?)
}

/// What JSON has no form for, the official savers would have refused; here it gets the nearest one.
fn from_msgpack(value: rmpv::Value, depth: usize) -> Value {
    let inner = |value| if depth < limits::DEPTH { from_msgpack(value, depth + 1) } else { Value::Null };
    match value {
        rmpv::Value::Nil => Value::Null,
        rmpv::Value::Boolean(flag) => flag.into(),
        rmpv::Value::Integer(number) => number.as_i64().map_or(number.as_u64().into(), Into::into),
        rmpv::Value::F32(number) => number.into(),
        rmpv::Value::F64(number) => number.into(),
        rmpv::Value::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        rmpv::Value::Binary(bytes) => hex::encode(bytes).into(),
        rmpv::Value::Array(items) => items.into_iter().map(inner).collect(),
        rmpv::Value::Map(fields) => fields
            .into_iter()
            .map(|(key, value)| (key.as_str().map_or_else(|| key.to_string(), str::to_owned), inner(value)))
            .collect(),
        // A Python object is `[module, class, content, …]`.
        rmpv::Value::Ext(_, payload) => parse(&payload).map_or(Value::Null, |object| inner(object[2].clone())),
    }
}

/// `jsonb` cannot hold NUL. The official savers drop it too.
pub fn without_nul(json: &str) -> String {
    // Splitting at escaped backslashes first spares the text `\\u0000`.
    json.split(r"\\").map(|piece| piece.replace(r"\u0000", "")).collect::<Vec<_>>().join(r"\\")
}
