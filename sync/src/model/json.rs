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

/// Each bracket and comma outside the strings of JSON text, which need not be valid, with the nesting just after it.
pub fn punctuation(json: &[u8]) -> impl Iterator<Item = (u8, usize)> {
    let (mut depth, mut at) = (0_usize, 0);
    std::iter::from_fn(move || {
        loop {
            let byte = *json.get(at)?;
            at += 1;
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => {}
                b'"' => {
                    at = end_of_string(json, at)?;
                    continue;
                }
                _ => continue,
            }
            return Some((byte, depth));
        }
    })
}

/// Just past the quote that closes the string in which `at` lies.
fn end_of_string(json: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)? + 1;
        if json[at - 1] == b'"' {
            return Some(at);
        }
        at += 1;
    }
}

/// The deepest nesting in JSON text, which need not be valid.
pub fn depth(json: &[u8]) -> usize {
    punctuation(json).map(|(_, depth)| depth).max().unwrap_or(0)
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
