//! The stored form: postcard, with short forms for the texts that LangGraph repeats in every record.

use std::{borrow::Cow, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::{Uuid, fmt::Hyphenated};

use crate::api::error::{Error, Result};

/// How the paths of LangGraph's tasks start.
const PULL: &str = "~__pregel_pull, ";
const PUSH: &str = "~__pregel_push, ";

pub fn encoded_length(value: &impl Serialize) -> usize {
    postcard::experimental::serialized_size(value).expect("stored types have known lengths")
}

pub fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, bytes).expect("stored types encode into memory");
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(encoded_length(value));
    append(&mut bytes, value);
    bytes
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::corrupt)
}

pub fn uuid_text(uuid: u128) -> [u8; Hyphenated::LENGTH] {
    let mut text = [0; Hyphenated::LENGTH];
    Uuid::from_u128(uuid).hyphenated().encode_lower(&mut text);
    text
}

/// `None` unless the UUID would be written back as exactly this text.
pub fn parse_uuid(text: &[u8]) -> Option<Uuid> {
    Uuid::try_parse_ascii(text).ok().filter(|uuid| uuid_text(uuid.as_u128()) == text)
}

/// An id or a task's path: any text, stored shorter if it has one of LangGraph's forms.
#[derive(Clone, Debug)]
pub enum Short<'a> {
    Borrowed(&'a str),
    /// Shared, since each row of a task's writes has a copy.
    Rebuilt(Arc<str>),
}

#[derive(Serialize, Deserialize)]
enum Form<'a> {
    Other(&'a str),
    Uuid([u8; 16]),
    Pull(&'a str),
    Push(&'a str),
}

impl<'a> From<&'a str> for Short<'a> {
    fn from(text: &'a str) -> Self {
        Self::Borrowed(text)
    }
}

impl Deref for Short<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Rebuilt(text) => text,
        }
    }
}

impl Serialize for Short<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let uuid = parse_uuid(self.as_bytes()).map(|uuid| Form::Uuid(uuid.into_bytes()));
        let path = || self.strip_prefix(PULL).map(Form::Pull).or_else(|| self.strip_prefix(PUSH).map(Form::Push));
        uuid.or_else(path).unwrap_or(Form::Other(self)).serialize(serializer)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Short<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Form::deserialize(deserializer)? {
            Form::Other(text) => Self::Borrowed(text),
            Form::Uuid(bytes) => {
                Self::Rebuilt(Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut Uuid::encode_buffer()).into())
            }
            Form::Pull(rest) => Self::Rebuilt([PULL, rest].concat().into()),
            Form::Push(rest) => Self::Rebuilt([PUSH, rest].concat().into()),
        })
    }
}

/// Bytes that serde copies at once, and borrows when it reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Raw<'a>(pub Cow<'a, [u8]>);

impl<'a> From<&'a [u8]> for Raw<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Raw<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

/// A type tag in its stored form: one byte if it is a usual one.
pub mod tag {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    enum Stored<'a> {
        Other(&'a str),
        Msgpack,
        Json,
        Plain,
        Null,
    }

    pub fn serialize<S: Serializer>(tag: &str, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match tag {
            "msgpack" => Stored::Msgpack,
            "json" => Stored::Json,
            "plain" => Stored::Plain,
            "null" => Stored::Null,
            other => Stored::Other(other),
        };
        stored.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'de str, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Msgpack => "msgpack",
            Stored::Json => "json",
            Stored::Plain => "plain",
            Stored::Null => "null",
            Stored::Other(other) => other,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_id_or_path_reads_back_exactly_and_langgraphs_are_shorter() {
        let uuid = "1f20843b-b334-6c17-bfff-395643c81db5";
        let others =
            [&uuid.to_uppercase(), &uuid.replace('-', ""), &format!("{{{uuid}}}"), "", "~__pregel_pull,", "é\0"];
        let lengths = others.map(|text| (text, text.len() + 2));
        for (text, length) in [(uuid, 17), ("~__pregel_pull, a", 3), ("~__pregel_push, ", 2)].into_iter().chain(lengths)
        {
            let stored = encode(&Short::from(text));
            assert_eq!((&*decode::<Short>(&stored).unwrap(), stored.len()), (text, length));
        }
    }
}
