//! The text of server-sent events.

use bytes::Bytes;
use checkgate_sync::Error;

use crate::problem::name_of;

/// Part of whichever block comes first.
pub const OPENING: &[u8] = b"retry: 1000\n";
pub const KEEP_ALIVE: &str = ": keep-alive\n\n";

/// No argument may hold a line break.
pub fn push_event(text: &mut String, name: &str, id: &str, data: &str) {
    text.reserve(name.len() + id.len() + data.len() + 24);
    text.extend(["event: ", name, "\nid: ", id, "\ndata: ", data, "\n\n"]);
}

/// Moves the client's cursor, and fires no event.
pub fn push_cursor(text: &mut String, id: &str) {
    text.extend(["id: ", id, "\n\n"]);
}

/// Ends a stream in an outage. The wait is random, so that clients do not all come back at once.
pub fn come_back(error: &Error) -> Bytes {
    let reason = error.detail.replace(['\r', '\n'], " ");
    format!(": {}: {reason}\nretry: {}\n\n", name_of(error.code), fastrand::u32(1_000..2_000)).into()
}
