//! Modules and JSON, as the policy commands take them.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result};
use checkgate_policies::{SHIPPED_MODULES, Settings};

use crate::body::decode_text;

/// A file, or else the name of a shipped policy.
pub fn module(path: &Path) -> Result<Vec<u8>> {
    match SHIPPED_MODULES.iter().find(|(name, _)| path == Path::new(name)) {
        Some((_, module)) if !path.is_file() => Ok(module.to_vec()),
        _ => fs::read(path).with_context(|| {
            let names = SHIPPED_MODULES.map(|(name, _)| name).join(", ");
            format!("{} is neither a shipped policy ({names}) nor a readable file", path.display())
        }),
    }
}

/// JSON itself, a file's name (with or without curl's `@`), or `-` for standard input.
pub fn json(argument: &str) -> Result<String> {
    let mut bytes = Vec::new();
    if argument.trim_start().starts_with(['{', '[']) {
        bytes.extend(argument.as_bytes());
    } else if argument == "-" {
        std::io::stdin().read_to_end(&mut bytes)?;
    } else {
        let path = argument.strip_prefix('@').unwrap_or(argument);
        bytes = fs::read(path).with_context(|| format!("{path} is neither a JSON object nor a readable file"))?;
    }
    Ok(decode_text(&bytes)?.into_owned())
}

pub fn settings(argument: Option<&str>) -> Result<Option<Settings>> {
    argument.map(|argument| Ok(Settings::parse(&json(argument)?)?)).transpose()
}
