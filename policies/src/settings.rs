//! The JSON object that a namespace hands to its policy.

use checkgate_sync::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::limits;

/// Kept as text without white space, so that numbers reach the policy exactly.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings(Box<RawValue>);

impl Settings {
    pub fn parse(json: &str) -> Result<Self> {
        let invalid = |error| Code::InvalidRequest.because(format!("the settings are not JSON: {error}"));
        let json = compact(serde_json::from_str::<&RawValue>(json).map_err(invalid)?.get());
        if !json.starts_with('{') {
            return Err(Code::InvalidRequest.because("the settings must be a JSON object"));
        }
        if json.len() > limits::SETTINGS_BYTES {
            let (size, limit) = (json.len(), limits::SETTINGS_BYTES);
            return Err(Code::TooLarge.because(format!("the settings are {size} bytes; the limit is {limit}")));
        }
        RawValue::from_string(json).map(Self).map_err(invalid)
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::parse("{}").expect("an empty object is valid")
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// Takes valid JSON.
fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut compact = String::new();
    for character in json.chars() {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        // Python writes a timedelta's seconds as 3600.0, which a policy's integer would refuse.
        if !in_string && matches!(character, ',' | ']' | '}') && compact.ends_with(".0") {
            compact.truncate(compact.len() - 2);
        }
        if in_string || !character.is_ascii_whitespace() {
            compact.push(character);
        }
    }
    compact
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_between_tokens_goes_and_digits_stay() {
        let settings = Settings::parse(" {\r\n \"a \\\" \\\\\": [1.10, 123456789012345678901234567890] } ").unwrap();
        assert_eq!(settings.as_str(), r#"{"a \" \\":[1.10,123456789012345678901234567890]}"#);
        assert!(Settings::parse(r#"{"a": 1 2}"#).is_err());
        assert!(Settings::parse("[]").is_err());
    }

    #[test]
    fn a_whole_float_becomes_an_integer() {
        let settings = Settings::parse(r#"{"a": 60.0 , "b": ["1.0,", 1.05, 1.0e3, 10.0], "c": 0.0}"#).unwrap();
        assert_eq!(settings.as_str(), r#"{"a":60,"b":["1.0,",1.05,1.0e3,10],"c":0}"#);
    }
}
