//! Parsers of flag values.

use std::time::Duration;

/// `1048576`, `512KiB`, `256MiB`, `2GB`. Units are powers of 1,024, however they are spelt.
pub fn size(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim_start() {
        "" | "b" => Some(1),
        "k" | "kb" | "ki" | "kib" => Some(1 << 10),
        "m" | "mb" | "mi" | "mib" => Some(1 << 20),
        "g" | "gb" | "gi" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes = scale.zip(number.parse().ok()).and_then(|(scale, number)| usize::checked_mul(scale, number));
    bytes.ok_or("give a whole number of bytes, or one with a unit, like 256MiB")
}

/// `500ms`, `30s`, `1h`, `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
    match humantime::parse_duration(text) {
        Ok(duration) if duration.is_zero() || duration > CENTURY => {
            Err("give a time above 0 and under 100 years".into())
        }
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// Compose files and shells often set a variable to nothing where they mean to leave it out.
pub fn unless_blank(value: Option<String>) -> Option<String> {
    value.filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_spellings() {
        assert_eq!([size("7"), size("2KiB"), size("3 MB"), size("1Gi")], [Ok(7), Ok(2048), Ok(3 << 20), Ok(1 << 30)]);
        assert!(["", "MiB", "1.5GiB", "-1", "99999999999999GiB"].iter().all(|text| size(text).is_err()));
    }
}
