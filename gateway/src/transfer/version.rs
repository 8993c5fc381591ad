//! Channel versions in the JSON of the official savers.

use anyhow::{Context, Result};
use checkgate_sync::api::batch::Version;
use serde_json::value::RawValue;

pub fn from_json(json: &RawValue) -> Result<Version> {
    let text = json.get();
    if text.starts_with('"') {
        return Ok(Version::Text(serde_json::from_str(text)?));
    }
    // serde_json may round a float's last bit the other way, which would make a node run again.
    let number = text.parse().map(Version::Integer).or_else(|_| text.parse().map(Version::Float));
    number.with_context(|| format!("the channel version {text} is neither text nor a number"))
}

/// What PostgreSQL's `->>` gives for the version's JSON, which is how a checkpoint finds its blobs.
pub fn text(version: &Version) -> String {
    match version {
        Version::Integer(number) => number.to_string(),
        Version::Float(number) => number.to_string(),
        Version::Text(text) => text.clone(),
    }
}

pub fn to_json(version: &Version) -> Result<Box<RawValue>> {
    Ok(match version {
        Version::Text(text) => serde_json::value::to_raw_value(text)?,
        number => RawValue::from_string(text(number))?,
    })
}

/// A counter in the form that Python's savers use.
pub fn padded(counter: i64) -> Version {
    Version::Text(format!("{counter:032}.0"))
}

/// A version just above this one, and below any that a saver would draw after it.
pub fn nudged(version: &Version) -> Version {
    match version {
        Version::Integer(number) => Version::Float((*number as f64).next_up()),
        Version::Float(number) => Version::Float(number.next_up()),
        Version::Text(text) => {
            let (stem, count) = text.rsplit_once(".~").unwrap_or((text, "0"));
            Version::Text(format!("{stem}.~{:08}", count.parse::<u64>().unwrap_or(0).saturating_add(1)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractional_versions_survive_json_to_the_last_bit() {
        let mut random = fastrand::Rng::with_seed(1);
        for step in 1..5_000 {
            let version = Version::Float(f64::from(step) + random.f64());
            assert_eq!(from_json(&to_json(&version).unwrap()).unwrap(), version);
        }
    }

    #[test]
    fn nudged_versions_stay_within_their_step() {
        let versions: Vec<_> = std::iter::successors(Some(padded(4)), |last| Some(nudged(last))).take(12).collect();
        assert!(versions.iter().chain([&padded(5)]).map(text).is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(text(&nudged(&nudged(&Version::Integer(4)))), "4.000000000000002");
    }
}
