//! Hashes that stand for users' text in the stores, and opaque cursors.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::api::{
    error::{Code, Error, Result},
    names::{Namespace, ThreadId},
};

/// Names a thread in both stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub [u8; 16]);

impl Key {
    pub fn new(namespace: &Namespace, thread: &ThreadId) -> Self {
        Self(digest([namespace.as_str().as_bytes(), thread.as_str().as_bytes()]))
    }

    pub fn from_slice(bytes: &[u8]) -> Result<Self> {
        bytes.try_into().map(Self).map_err(Error::corrupt)
    }
}

/// Narrows a search to about one namespace. What it finds is checked against the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(pub i64);

impl Scope {
    pub fn of(namespace: &Namespace) -> Self {
        Self(i64::from_be_bytes(digest([namespace.as_str().as_bytes()])))
    }
}

pub fn digest<'a, const N: usize>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; N] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_be_bytes());
        hasher.update(part);
    }
    *hasher.finalize().first_chunk().expect("at most 32 bytes are asked for")
}

pub fn encode_cursor(position: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(super::codec::encode(position))
}

pub fn decode_cursor<T: DeserializeOwned>(cursor: &str) -> Result<T> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    match postcard::take_from_bytes(&bytes) {
        Ok((position, [])) => Ok(position),
        _ => Err(Code::InvalidRequest.because("the cursor is not one that this route gave out")),
    }
}
