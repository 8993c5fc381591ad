//! Reads a checkpoint's metadata: for filters, for the index that searches use, and for LangGraph's own fields.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::{
    json,
    record::{Header, Kind, Tagged},
    render::render_text,
};
use crate::api::{
    batch::Blob,
    error::{Code, Error, Result},
    limits,
    names::check_size,
};

pub(super) const COUNTERS: &str = "counters_since_delta_snapshot";
/// Nearly every thread has every value of these, so an index of them would narrow nothing.
const UNINDEXED: [&str; 2] = ["source", "step"];

#[derive(Clone, Debug, Default)]
pub struct Metadata(pub Map<String, Value>);

impl Metadata {
    pub fn parse(what: &str, Tagged { tag, bytes }: &Tagged) -> Result<Self> {
        let malformed = || Code::InvalidRequest.because(format!("{what} must be a map, in JSON or MessagePack"));
        check_size(what, bytes.len(), limits::METADATA_BYTES)?;
        let text = render_text(tag, bytes).map_err(|_| malformed())?;
        json::check_depth("the nesting of metadata or a filter", text.as_bytes())?;
        if let Ok(fields) = serde_json::from_str(&text) {
            return Ok(Self(fields));
        }
        // A lone surrogate or a number beyond a float is valid JSON too. Such a field is compared as it was written.
        let fields = json::as_object(text.trim()).ok_or_else(malformed)?.into_iter();
        let parse = |raw: &str| serde_json::from_str(raw).unwrap_or_else(|_| Value::from(raw));
        Ok(Self(fields.map(|(name, value)| (name, parse(value.get()))).collect()))
    }

    /// As a filter sees it: what was posted, over the fields that LangGraph needs.
    pub fn of(header: &Header) -> Result<Self> {
        let mut fields = Self::runtime(header)?.unwrap_or_default().0;
        let own = Self::parse("metadata", &header.metadata)?;
        if fields.is_empty() {
            return Ok(own);
        }
        fields.extend(own.0);
        Ok(Self(fields))
    }

    /// The fields that LangGraph reads.
    pub fn for_langgraph(header: &Header) -> Result<Self> {
        Self::runtime(header)?.map_or_else(|| Self::parse("metadata", &header.metadata), Ok)
    }

    fn runtime(header: &Header) -> Result<Option<Self>> {
        header.runtime.map(|json| serde_json::from_str(json).map(Self).map_err(Error::corrupt)).transpose()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn step(&self) -> Option<i64> {
        self.0.get("step")?.as_i64()
    }

    pub fn delta_channels(&self) -> impl Iterator<Item = &str> {
        self.0.get(COUNTERS).and_then(Value::as_object).into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// The lookup keys of its indexed fields, but for those that `known` has too.
    pub fn labels(&self, known: &Self) -> impl Iterator<Item = Bytes> {
        let new = self.0.iter().filter(|(name, value)| known.0.get(*name) != Some(value));
        new.filter_map(|(name, value)| label(name, value))
    }

    pub fn has_labels(&self) -> bool {
        self.0.iter().any(|(name, value)| is_indexed(name, value))
    }
}

fn is_indexed(name: &str, value: &Value) -> bool {
    !(UNINDEXED.contains(&name) || value.is_object() || value.is_array())
}

pub fn label(name: &str, value: &Value) -> Option<Bytes> {
    // 1 and 1.0 are equal, and so are 0 and -0.
    let text = || value.as_f64().map_or_else(|| value.to_string(), |number| (number + 0.0).to_string());
    is_indexed(name, value).then(|| Kind::Label.hashed_key(&[name, &text()]))
}

/// What was stored, and for a posted checkpoint the fields that LangGraph needs in place of any of the same name.
pub fn for_saver(header: &Header) -> Result<Blob> {
    let Some(runtime) = header.runtime else { return Ok(header.metadata.to_blob()) };
    let mut fields: json::Object = serde_json::from_slice(&header.metadata.bytes).map_err(Error::corrupt)?;
    fields.extend(json::as_object(runtime).unwrap_or_default());
    Ok(Blob::plain(serde_json::to_vec(&fields).map_err(Error::corrupt)?))
}

/// Metadata must contain it, in the sense of PostgreSQL's `@>`.
#[derive(Clone)]
pub struct Filter(Metadata);

impl Filter {
    pub fn new(blob: &Blob) -> Result<Self> {
        Metadata::parse("the filter", &blob.into()).map(Self)
    }

    pub fn accepts(&self, header: &Header) -> bool {
        self.0.0.is_empty() || Metadata::of(header).is_ok_and(|metadata| has_fields(&metadata.0, &self.0.0))
    }

    /// A few labels that every thread with a match has.
    pub fn labels(&self) -> Vec<Bytes> {
        self.0.labels(&Metadata::default()).take(4).collect()
    }
}

fn has_fields(fields: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    wanted.iter().all(|(name, wanted)| fields.get(name).is_some_and(|value| contains(value, wanted)))
}

fn contains(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (Value::Object(fields), Value::Object(wanted)) => has_fields(fields, wanted),
        (Value::Array(items), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| items.iter().any(|item| contains(item, wanted)))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => value == wanted,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn containment_follows_postgresql() {
        let value = json!({"n": 1, "tags": ["a", "b"], "user": {"id": 7, "roles": [{"name": "x", "on": true}]}});
        for wanted in [json!({}), json!({"n": 1.0, "tags": ["b"]}), json!({"user": {"roles": [{"name": "x"}]}})] {
            assert!(contains(&value, &wanted), "{wanted}");
        }
        for wanted in [json!({"n": "1"}), json!({"tags": "a"}), json!({"absent": null}), json!({"id": 7})] {
            assert!(!contains(&value, &wanted), "{wanted}");
        }
        assert_eq!(label("n", &json!(1)), label("n", &json!(1.0)));
    }

    #[test]
    fn half_an_emoji_is_accepted() {
        let blob = Blob("json".into(), Bytes::from_static(br#"{"title":"\ud83d","user":"ann"}"#));
        assert_eq!(Metadata::parse("metadata", &(&blob).into()).unwrap().text("user"), Some("ann"));
    }
}
