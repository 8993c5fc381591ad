//! Takes an official saver's checkpoint apart, leaving the bytes of each value as they are.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use checkgate_sync::{
    api::batch::{Blob, Version},
    msgpack::{self, Token},
};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::transfer::version;

/// The keys that a put carries apart from its body.
const LIFTED_KEYS: [&str; 5] = ["v", "id", "ts", "channel_versions", "channel_values"];

#[derive(Clone)]
pub struct Parts {
    pub v: i64,
    pub ts: String,
    pub body: Blob,
    pub versions: IndexMap<String, Version>,
    pub values: IndexMap<String, Blob>,
}

impl Parts {
    /// The body and the values keep the checkpoint's tag.
    pub fn split(Blob(tag, bytes): &Blob) -> Result<Self> {
        let parts = match tag.as_str() {
            "json" | Blob::PLAIN => Self::from_json(tag, bytes),
            "msgpack" => Self::from_msgpack(tag, bytes),
            _ => {
                let cause = match tag.as_str() {
                    "pickle" => "pickled",
                    tag if tag.contains('+') => "encrypted",
                    _ => "written by a custom serializer",
                };
                bail!(
                    "it is {cause} as a whole (type {tag:?}), so only your application can read it; \
                     docs/migration.md shows how to copy it through the savers"
                )
            }
        };
        parts.context("it does not decode")
    }

    pub fn has_text_versions(&self) -> bool {
        matches!(self.versions.first(), Some((_, Version::Text(_))))
    }

    /// LangGraph.js saves a channel's default before it has a version. Zero keeps the value and triggers no node.
    pub fn version_defaults(&mut self) {
        let zero = if self.has_text_versions() { version::padded(0) } else { Version::Integer(0) };
        for channel in self.values.keys() {
            if !self.versions.contains_key(channel) {
                self.versions.insert(channel.clone(), zero.clone());
            }
        }
    }

    fn from_json(tag: &str, bytes: &Bytes) -> Result<Self> {
        type Object<'a> = IndexMap<String, &'a RawValue>;
        let mut fields: Object = serde_json::from_slice(bytes)?;
        let [v, _, ts, versions, values] = LIFTED_KEYS.map(|key| fields.shift_remove(key).map(RawValue::get));
        let versions: Object = serde_json::from_str(versions.unwrap_or("{}"))?;
        let values: Option<Object> = serde_json::from_str(values.unwrap_or("null"))?;
        let blob = |json: &RawValue| Blob(tag.to_owned(), bytes.slice_ref(json.get().as_bytes()));
        Ok(Self {
            v: serde_json::from_str(v.context("`v` is missing")?)?,
            ts: serde_json::from_str(ts.context("`ts` is missing")?)?,
            body: Blob(tag.to_owned(), serde_json::to_vec(&fields)?.into()),
            versions: versions
                .into_iter()
                .map(|(channel, json)| Ok((channel, version::from_json(json)?)))
                .collect::<Result<_>>()?,
            values: values.into_iter().flatten().map(|(channel, json)| (channel, blob(json))).collect(),
        })
    }

    fn from_msgpack(tag: &str, bytes: &Bytes) -> Result<Self> {
        const EMPTY_MAP: &[u8] = &[0x80];
        let mut fields = msgpack_entries(bytes)?;
        let [v, _, ts, versions, values] = LIFTED_KEYS.map(|key| fields.shift_remove(key));
        let mut body = Vec::new();
        rmp::encode::write_map_len(&mut body, fields.len() as u32)?;
        for (key, value) in fields {
            rmp::encode::write_str(&mut body, key)?;
            body.extend(value);
        }
        Ok(Self {
            v: rmp_serde::from_slice(v.context("`v` is missing")?)?,
            ts: rmp_serde::from_slice(ts.context("`ts` is missing")?)?,
            body: Blob(tag.to_owned(), body.into()),
            versions: rmp_serde::from_slice(versions.unwrap_or(EMPTY_MAP))?,
            values: msgpack_entries(values.unwrap_or(EMPTY_MAP))?
                .into_iter()
                .map(|(channel, value)| (channel.to_owned(), Blob(tag.to_owned(), bytes.slice_ref(value))))
                .collect(),
        })
    }
}

fn msgpack_entries(mut input: &[u8]) -> Result<IndexMap<&str, &[u8]>> {
    let Some(Token::Map(count)) = msgpack::take_token(&mut input) else { bail!("a map was expected") };
    let mut entries = IndexMap::new();
    for _ in 0..count {
        let Some(Token::Text(key)) = msgpack::take_token(&mut input) else { bail!("a key is not text") };
        entries.insert(str::from_utf8(key)?, msgpack::take_value(&mut input).context("it ends early")?);
    }
    ensure!(input.is_empty(), "there is data after its end");
    Ok(entries)
}
