//! JSON as text. It is never turned into a tree to be stored or shown, so numbers stay as they were written.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::api::{error::Result, limits, names::check_size};

pub type Object<'a> = IndexMap<String, &'a RawValue>;

pub fn as_object(json: &str) -> Option<Object<'_>> {
    json.starts_with('{').then(|| serde_json::from_str(json).ok())?
}

pub fn as_array(json: &str) -> Option<Vec<&RawValue>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok())?
}

pub fn push_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("text encodes into memory");
}

/// The deepest nesting in JSON text, which need not be valid.
pub fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut at) = (0_usize, 0, 0);
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                    at += found + 1;
                    if json[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
            }
            _ => {}
        }
    }
    deepest
}

pub fn check_depth(what: &str, json: &[u8]) -> Result<()> {
    check_size(what, depth(json), limits::DEPTH)
}

#[cfg(test)]
mod tests {
    #[test]
    fn brackets_in_text_do_not_nest() {
        assert_eq!(super::depth(br#"[{"a":"[[\"[\\"},[[1]],"\"#), 3);
    }
}
