//! What a saver stored, as readable JSON. Nothing is imported or run, and secrets are masked.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::value::RawValue;

use super::{
    json::{self, push_string},
    msgpack::{Token, take_token, take_value},
};
use crate::api::{
    batch::Blob,
    readable::{Json, Unresolved},
};

/// Deeper than Python's serializer goes.
const DEEPEST: usize = 300;
/// Each level of JavaScript's JSON is scanned anew.
const DEEPEST_REVIVED: usize = 64;
const MASK: &[u8] = br#""**********""#;
const SNAPSHOT_EXTENSION: i8 = 7;

pub fn render(tag: &str, bytes: &[u8]) -> Result<Json, Unresolved> {
    let text = render_text(tag, bytes)?;
    RawValue::from_string(text).map_err(|_| Unresolved::Opaque)
}

/// Like [`render`], but JSON that was stored as such is not checked.
pub fn render_text(tag: &str, mut bytes: &[u8]) -> Result<String, Unresolved> {
    let mut out = Vec::with_capacity(bytes.len() + bytes.len() / 4);
    let rendered = match tag {
        Blob::PLAIN => return String::from_utf8(bytes.to_vec()).map_err(|_| Unresolved::Opaque),
        "null" => out.write_all(b"null").ok(),
        "bytes" | "bytearray" => binary(&mut out, bytes),
        "msgpack" => python(&mut out, &mut bytes, 0).filter(|()| bytes.is_empty()),
        "json" => str::from_utf8(bytes).ok().and_then(|text| javascript(&mut out, text.trim(), 0)),
        _ if tag.contains('+') => return Err(Unresolved::Encrypted),
        _ => None,
    };
    rendered.and_then(|()| String::from_utf8(out).ok()).ok_or(Unresolved::Opaque)
}

/// Whether this is the snapshot of a delta channel. `None` if only a client can tell.
pub fn is_delta_snapshot(Blob(tag, bytes): &Blob) -> Option<bool> {
    match tag.as_str() {
        "msgpack" => Some(matches!(take_token(&mut &bytes[..]), Some(Token::Extension(SNAPSHOT_EXTENSION, _)))),
        "json" => Some(bytes.starts_with(br#"{"lc":2,"type":"delta_snapshot""#)),
        _ => None,
    }
}

/// Whether a class has the word in its name, as `SecretStr` and `ApiSecrets` do and `Secretary` does not.
fn is_secret(class: &str) -> bool {
    class.split("Secret").skip(1).any(|rest| !rest.trim_start_matches('s').starts_with(char::is_lowercase))
}

fn binary(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    write!(out, r#"{{"base64":"{}"}}"#, BASE64_STANDARD.encode(bytes)).ok()
}

fn separated<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut item: impl FnMut(&mut Vec<u8>, T) -> Option<()>,
) -> Option<()> {
    out.push(open);
    for (position, each) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        item(out, each)?;
    }
    out.push(close);
    Some(())
}

fn python(out: &mut Vec<u8>, input: &mut &[u8], depth: usize) -> Option<()> {
    if depth > DEEPEST {
        return None;
    }
    match take_token(input)? {
        Token::Nil => out.extend(b"null"),
        Token::Bool(value) => write!(out, "{value}").ok()?,
        Token::Integer(number) => write!(out, "{number}").ok()?,
        Token::Float(number) if number.is_finite() => serde_json::to_writer(out, &number).ok()?,
        Token::Float(number) => push_string(out, &number.to_string().replace("inf", "Infinity")),
        Token::Text(text) => push_string(out, str::from_utf8(text).ok()?),
        Token::Binary(bytes) => binary(out, bytes)?,
        Token::Array(count) => separated(out, *b"[]", 0..count, |out, _| python(out, input, depth + 1))?,
        Token::Map(count) => separated(out, *b"{}", 0..count, |out, _| {
            python_key(out, input, depth + 1)?;
            out.push(b':');
            python(out, input, depth + 1)
        })?,
        Token::Extension(code, mut payload) => python_object(out, code, &mut payload, depth + 1)?,
    }
    Some(())
}

/// A key that is not text becomes its own JSON, as text.
fn python_key(out: &mut Vec<u8>, input: &mut &[u8], depth: usize) -> Option<()> {
    let start = out.len();
    // Each key within a key doubles the escapes, so few levels are left for one.
    python(out, input, depth.max(DEEPEST - 4))?;
    if out[start] != b'"' {
        let key = String::from_utf8(out.split_off(start)).ok()?;
        push_string(out, &key);
    }
    Some(())
}

fn python_object(out: &mut Vec<u8>, code: i8, payload: &mut &[u8], depth: usize) -> Option<()> {
    if code == SNAPSHOT_EXTENSION {
        return python(out, payload, depth);
    }
    let Token::Array(_) = take_token(payload)? else { return None };
    let names = match code {
        0..=5 => {
            take_value(payload)?;
            let Token::Text(class) = take_token(payload)? else { return None };
            return if is_secret(&String::from_utf8_lossy(class)) {
                out.write_all(MASK).ok()
            } else {
                python(out, payload, depth)
            };
        }
        6 => ["dtype", "shape"],
        8 => ["transcript_id", "head"],
        _ => return None,
    };
    separated(out, *b"{}", names, |out, name| {
        write!(out, r#""{name}":"#).ok()?;
        python(out, payload, depth)
    })
}

fn javascript(out: &mut Vec<u8>, text: &str, depth: usize) -> Option<()> {
    if memchr::memmem::find(text.as_bytes(), br#""lc""#).is_none() {
        return out.write_all(text.as_bytes()).ok();
    }
    if depth > DEEPEST_REVIVED {
        return None;
    }
    if let Some(items) = json::as_array(text) {
        return separated(out, *b"[]", items, |out, item| javascript(out, item.get(), depth + 1));
    }
    let Some(fields) = json::as_object(text) else { return out.write_all(text.as_bytes()).ok() };
    let field = |name: &str| fields.get(name).map(|value| value.get());
    match (field("lc"), field("type")) {
        (Some("1"), Some(r#""secret""#)) => out.write_all(MASK).ok(),
        (Some("2"), Some(r#""undefined""#)) => out.write_all(b"null").ok(),
        (Some("2"), Some(r#""delta_snapshot""#)) => javascript(out, field("value").unwrap_or("null"), depth + 1),
        (Some("1" | "2"), Some(r#""constructor""#)) => {
            let path: Vec<&str> = serde_json::from_str(field("id")?).ok()?;
            let class = path.last()?;
            match (field("args").and_then(json::as_array).as_deref(), field("kwargs").and_then(json::as_object)) {
                _ if is_secret(class) => out.write_all(MASK).ok(),
                (Some([only]), _) => javascript(out, only.get(), depth + 1),
                (Some([_, ..]), _) => javascript(out, field("args")?, depth + 1),
                (_, kwargs) => javascript_fields(out, kwargs.unwrap_or_default(), message_type(class), depth),
            }
        }
        _ => javascript_fields(out, fields, None, depth),
    }
}

fn javascript_fields(out: &mut Vec<u8>, fields: json::Object, kind: Option<String>, depth: usize) -> Option<()> {
    let kind = kind.filter(|_| !fields.contains_key("type"));
    let fields = fields.iter().map(|(name, value)| (name.as_str(), value.get()));
    separated(
        out,
        *b"{}",
        kind.as_deref().map(|kind| ("type", kind)).into_iter().chain(fields),
        |out, (name, value)| {
            push_string(out, name);
            out.push(b':');
            javascript(out, value, depth + 1)
        },
    )
}

/// The `type` that Python stores in a message, as JSON: `AIMessageChunk` is `"ai"`.
fn message_type(class: &str) -> Option<String> {
    let kind = class.trim_end_matches("Chunk").strip_suffix("Message")?;
    serde_json::to_string(&kind.to_lowercase()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extension(code: u8, payload: &[u8]) -> Vec<u8> {
        [&[0xc7, payload.len() as u8, code], payload].concat()
    }

    #[test]
    fn python_values_that_json_lacks_stay_readable() {
        let secret = extension(0, b"\x93\xa1m\xa9SecretStr\xa2pw");
        let nan = [&[0xcb][..], &f64::NAN.to_be_bytes()].concat();
        let map = [&b"\x83\x92\x01\xa1a"[..], &secret, b"\x02", &nan, b"\xa1\0\xc4\x01\xff"].concat();
        let expected = r#"{"[1,\"a\"]":"**********","2":"NaN","\u0000":{"base64":"/w=="}}"#;
        assert_eq!(render("msgpack", &map).unwrap().get(), expected);
    }

    #[test]
    fn a_secret_is_known_by_a_whole_word() {
        assert!(["Secret", "SecretBytes", "JWTSecret", "ApiSecrets"].into_iter().all(is_secret));
        assert!(!["Secretary", "Note"].into_iter().any(is_secret));
    }

    #[test]
    fn javascript_objects_are_shown_by_their_fields() {
        let stored = br#"[{"lc":1,"type":"constructor","id":["x","AIMessage"],"kwargs":{"n":1.50,"key":
            {"lc":1,"type":"secret","id":["KEY"]}}},{"lc":2,"type":"constructor","id":["Set"],"args":[[1]]}]"#;
        assert_eq!(render("json", stored).unwrap().get(), r#"[{"type":"ai","n":1.50,"key":"**********"},[1]]"#);
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        let keys_in_keys = [[0x81].repeat(60), [0xa0].repeat(61)].concat();
        for bytes in [&[0x91; 100_000][..], b"\xdd\xff\xff\xff\xff", b"\x01\x01", &keys_in_keys] {
            assert_eq!(render("msgpack", bytes).unwrap_err(), Unresolved::Opaque);
        }
        assert_eq!(render("json", b"{").unwrap_err(), Unresolved::Opaque);
        assert_eq!(render("msgpack+aes", b"\x01").unwrap_err(), Unresolved::Encrypted);
    }
}
