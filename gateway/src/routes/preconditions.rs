//! `ETag`, `If-Match` and `Idempotency-Key`. An entity tag is a checkpoint id, percent-encoded where it has to be.

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, header, request::Parts},
};
use checkgate_sync::{Code, Result, api::readable::Conditions};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::problem::{Problem, Reply};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%').add(b',').add(b'*').add(b'\\');

pub struct Preconditions(pub Conditions);

pub fn entity_tag(id: &str) -> HeaderValue {
    format!("\"{}\"", utf8_percent_encode(id, ESCAPED)).try_into().expect("the tag is visible ASCII")
}

fn text<'a>(name: &str, value: &'a HeaderValue) -> Result<&'a str> {
    str::from_utf8(value.as_bytes()).map_err(|_| Code::InvalidRequest.because(format!("{name} must be UTF-8")))
}

/// Shells drop the quotes of a tag and compressing proxies mark it weak; it names the same checkpoint either way.
fn tagged_id(tag: &str) -> String {
    let tag = tag.trim();
    let tag = tag.strip_prefix("W/\"").unwrap_or(tag).trim_matches('"');
    percent_decode_str(tag).decode_utf8_lossy().into_owned()
}

impl<S: Sync> FromRequestParts<S> for Preconditions {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let mut conditions = Conditions::default();
        for tags in parts.headers.get_all(header::IF_MATCH) {
            conditions.if_match.get_or_insert_default().extend(text("If-Match", tags)?.split(',').map(tagged_id));
        }
        if let Some(key) = parts.headers.get("idempotency-key") {
            conditions.idempotency_key = Some(text("Idempotency-Key", key)?.to_owned());
        }
        Ok(Self(conditions))
    }
}
