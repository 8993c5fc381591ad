//! What each language's official PostgreSQL saver needs of versions and values.

use anyhow::{Result, bail, ensure};
use checkgate_sync::{
    api::batch::{Blob, TranscriptEntry, Version},
    msgpack::{self, Token},
};
use serde_json::Value;

use crate::transfer::version;

const DELTA_SNAPSHOT: i8 = 7;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Python,
    #[value(alias = "typescript")]
    Javascript,
}

/// Where the Python saver looks for a value. Its prune takes an inline `true` with a blob for a delta snapshot.
#[derive(PartialEq, Eq)]
pub enum Placement {
    Blob,
    InlineTrue,
    Both,
}

impl Language {
    /// The savers draw the next version in their own type, and cannot compare it with another.
    pub fn version(self, version: Version) -> Result<Version> {
        match (self, version) {
            (Self::Python, Version::Integer(counter)) => Ok(version::padded(counter)),
            (Self::Python, Version::Float(_)) => bail!("LangGraph.js wrote it; export it with --language javascript"),
            (Self::Javascript, Version::Text(_)) => bail!("Python wrote it; export it with --language python"),
            (_, version) => Ok(version),
        }
    }

    /// Only Checkgate's savers know the tag `plain`. The official ones revive any JSON object that has an `lc` key.
    pub fn value(self, Blob(tag, bytes): Blob) -> Result<Blob> {
        ensure!(self == Self::Python || tag != "msgpack", "Python wrote it; export it with --language python");
        if tag != Blob::PLAIN {
            return Ok(Blob(tag, bytes));
        }
        let value: Value = serde_json::from_slice(&bytes)?;
        if !has_lc_key(&value) {
            return Ok(Blob("json".to_owned(), bytes));
        }
        ensure!(
            self == Self::Python,
            "a value that was posted as JSON has an `lc` key, which the official saver would revive as an object"
        );
        Ok(Blob("msgpack".to_owned(), rmp_serde::to_vec(&value)?.into()))
    }

    pub fn placement(self, Blob(tag, bytes): &Blob) -> Placement {
        match (self, tag.as_str(), msgpack::take_token(&mut &bytes[..])) {
            (Self::Python, "msgpack", Some(Token::Extension(DELTA_SNAPSHOT, _))) => Placement::Both,
            (Self::Python, "msgpack", Some(Token::Bool(true))) => Placement::InlineTrue,
            (Self::Python, "json", _) if bytes == "true" => Placement::InlineTrue,
            _ => Placement::Blob,
        }
    }
}

fn has_lc_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key("lc") || fields.values().any(has_lc_key),
        Value::Array(items) => items.iter().any(has_lc_key),
        _ => false,
    }
}

/// The official savers have no transcripts, and a `TranscriptChannel` goes on from a plain list.
pub fn transcript_as_list(entries: &[TranscriptEntry]) -> Result<Blob> {
    let mut list = Vec::new();
    rmp::encode::write_array_len(&mut list, entries.len() as u32)?;
    for TranscriptEntry(_, _, Blob(tag, bytes)) in entries {
        ensure!(
            tag == "msgpack",
            "its transcript is encrypted or in a custom format (type {tag:?}), so its messages cannot be joined into \
             the one list that the official saver needs"
        );
        list.extend(bytes);
    }
    Ok(Blob("msgpack".to_owned(), list.into()))
}
