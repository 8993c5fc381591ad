//! The JSON metadata of the official savers, as the gateway takes it.

use anyhow::{Context, Result};
use bytes::Bytes;
use checkgate_sync::api::{batch::Blob, limits};
use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

/// Python writes these into JSON, which has no such words.
const NON_FINITE: [(&str, f64); 3] = [("NaN", f64::NAN), ("-Infinity", f64::NEG_INFINITY), ("Infinity", f64::INFINITY)];

/// JavaScript's savers revive objects in metadata, and Python's do not.
pub fn convert(json: Bytes, from_python: bool) -> Result<Blob> {
    let tag = if from_python { Blob::PLAIN } else { "json" }.to_owned();
    let Ok(mut fields) = serde_json::from_slice::<IndexMap<String, &RawValue>>(&json) else {
        return with_non_finite_numbers(&json).context("its metadata is not a JSON object");
    };
    if json.len() <= limits::METADATA_BYTES {
        return Ok(Blob(tag, json));
    }
    // Old releases repeated each step's output here. The writes table has it too, and current releases drop it.
    fields.shift_remove("writes");
    Ok(Blob(tag, serde_json::to_vec(&fields)?.into()))
}

/// Passes the words through the JSON parser as strings that start with NUL, and gives MessagePack, which holds them.
fn with_non_finite_numbers(mut json: &[u8]) -> Result<Blob> {
    let mut marked = Vec::new();
    let mut in_string = false;
    while let Some(&byte) = json.first() {
        let word = NON_FINITE.iter().find(|(word, _)| !in_string && json.starts_with(word.as_bytes()));
        let length = if let Some((word, _)) = word {
            marked.extend(format!(r#""\u0000{word}""#).bytes());
            word.len()
        } else {
            in_string ^= byte == b'"';
            let length = json.len().min(if byte == b'\\' { 2 } else { 1 });
            marked.extend(&json[..length]);
            length
        };
        json = &json[length..];
    }
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, &unmarked(Value::Object(serde_json::from_slice(&marked)?)))?;
    Ok(Blob("msgpack".to_owned(), packed.into()))
}

fn unmarked(value: Value) -> rmpv::Value {
    match value {
        Value::Null => rmpv::Value::Nil,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::String(text) => match NON_FINITE.iter().find(|(word, _)| text.strip_prefix('\0') == Some(word)) {
            Some((_, number)) => (*number).into(),
            None => text.into(),
        },
        Value::Array(items) => items.into_iter().map(unmarked).collect(),
        Value::Object(fields) => {
            rmpv::Value::Map(fields.into_iter().map(|(key, value)| (key.into(), unmarked(value))).collect())
        }
    }
}
