//! Request bodies: read within the limits of size, time and memory, whatever their `Content-Type` says.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    body::HttpBody,
    extract::{FromRequest, Request},
    http::header,
};
use bytes::Bytes;
use checkgate_sync::{Code, Error, Result, json};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::{
    app::App,
    budget::Lease,
    limits::{BODY_ENTRIES, SMALL_BODY_BYTES, UPLOAD_BYTES_PER_SECOND},
    problem::{Problem, Reply},
};

/// The bytes count as in flight until they are dropped.
pub struct RawBody<const LIMIT: usize>(pub Bytes);

/// Keep the lease for as long as the value.
pub struct JsonBody<T, const LIMIT: usize = SMALL_BODY_BYTES>(pub T, pub Lease);

/// Says whether a request's body was read to its end.
#[derive(Clone, Default)]
pub struct Progress(Arc<AtomicBool>);

impl Progress {
    /// `None` if the request has no body.
    pub fn track(request: &mut Request) -> Option<Self> {
        (!request.body().is_end_stream()).then(|| request.extensions_mut().get_or_insert_default::<Self>().clone())
    }

    pub fn is_complete(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl<const LIMIT: usize> FromRequest<App> for RawBody<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Reply<Self> {
        let (bytes, lease) = read(request, app, LIMIT).await?;
        Ok(Self(lease.attach(bytes)))
    }
}

impl<T: DeserializeOwned, const LIMIT: usize> FromRequest<App> for JsonBody<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Reply<Self> {
        let (bytes, lease) = read(request, app, LIMIT).await?;
        Ok(Self(parse_aside_if_large(&bytes, parse_json)?, lease))
    }
}

/// Keeps a long parse from holding up the other connections of this worker thread.
pub fn parse_aside_if_large<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    if bytes.len() > SMALL_BODY_BYTES { tokio::task::block_in_place(|| parse(bytes)) } else { parse(bytes) }
}

fn invalid(detail: impl Into<String>) -> Error {
    Code::InvalidRequest.because(detail)
}

pub async fn read(mut request: Request, app: &App, limit: usize) -> Result<(Bytes, Lease)> {
    let progress = request.extensions_mut().remove::<Progress>();
    let body = receive(request, app, limit).await?;
    if let Some(Progress(complete)) = progress {
        complete.store(true, Relaxed);
    }
    Ok(body)
}

async fn receive(request: Request, app: &App, limit: usize) -> Result<(Bytes, Lease)> {
    if request.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(invalid("send the body uncompressed, with no Content-Encoding"));
    }
    let too_large = || Code::TooLarge.because(format!("the body is over this route's limit of {limit} bytes"));
    let mut body = request.into_body();
    let declared = body.size_hint().exact();
    if declared.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }

    // Memory is taken as bytes arrive, so announcing a large body and sending nothing costs nothing.
    let mut lease = app.budget.lease();
    let mut received = Vec::new();
    let started = Instant::now();
    loop {
        let earned = Duration::from_secs((received.len() / UPLOAD_BYTES_PER_SECOND) as u64);
        let deadline = Instant::now().min(started + earned) + app.client_timeout;
        let frame = timeout_at(deadline, body.frame())
            .await
            .map_err(|_| Code::RequestTimeout.because("the body arrived too slowly; nothing was written"))?;
        let Some(frame) = frame else { return Ok((received.into(), lease)) };
        let frame = frame.map_err(|error| invalid(format!("the body was cut short: {error}")))?;
        let Ok(chunk) = frame.into_data() else { continue };
        let size = received.len() + chunk.len();
        if size > limit {
            return Err(too_large());
        }
        lease.cover(size)?;
        if declared == Some(chunk.len() as u64) {
            return Ok((chunk, lease));
        }
        received.extend_from_slice(&chunk);
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let text = decode_text(bytes)?;
    let text = text.trim_start();
    if text.is_empty() {
        return Err(invalid("the body is empty; send JSON"));
    }
    if text.starts_with('\'') {
        return Err(invalid("the body starts with ', which the shell left in; put the JSON in a file and send that"));
    }
    // serde would also read a struct from an array of its fields.
    if text.starts_with('[') {
        return Err(invalid("the body must be a JSON object, not an array"));
    }
    if text.len() > BODY_ENTRIES && outer_entries(text) > BODY_ENTRIES {
        return Err(Code::TooLarge.because(format!("the body names over {BODY_ENTRIES} channels, writes or keys")));
    }
    serde_json::from_str(text).map_err(|error| match error.classify() {
        serde_json::error::Category::Data => invalid(format!("the body does not fit this route: {error}")),
        _ => invalid(format!("the body is not JSON: {error}")),
    })
}

/// UTF-8, or what Windows tools write: UTF-8 or UTF-16 after a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let text: Option<String> = char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect();
        text.filter(|_| odd.is_empty()).map(Cow::Owned).ok_or_else(|| invalid("the text is not valid UTF-16"))
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0, ..] | [_, 0, ..] => Err(invalid("the text looks like UTF-16 with no byte-order mark; send UTF-8")),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            invalid(format!("the text is not UTF-8 at byte {}; save or send it as UTF-8", error.valid_up_to()))
        }),
    }
}

/// Counts the commas of the top two levels, without building anything.
fn outer_entries(text: &str) -> usize {
    json::punctuation(text.as_bytes()).filter(|&(mark, depth)| mark == b',' && depth <= 2).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_outer_commas_count() {
        assert_eq!(outer_entries(r#"{"values": {"a": [1, 2, 3], "b,\",": "[,"}, "remove": ["c", "d"]}"#), 3);
    }
}
