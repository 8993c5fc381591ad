//! What the catalog holds for one namespace, and the rules for changing it. No I/O.

use checkgate_sync::{Code, GuardRules, Result};
use serde::{Deserialize, Serialize};

use crate::{limits, settings::Settings};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Document {
    pub active: Choice,
    /// What `active` was before each change, oldest first.
    undo: Vec<Choice>,
    /// Most recently installed first.
    pub versions: Vec<Version>,
    pub guard: Option<GuardRules>,
    /// The last module taken from the watched folder. A restart that finds the same file leaves later uploads alone.
    pub file_digest: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Choice {
    /// `None` is the default policy, whose digest changes from release to release.
    pub digest: Option<String>,
    pub settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub digest: String,
    /// RFC 3339.
    pub installed_at: String,
    pub bytes: usize,
    /// What it last ran with.
    settings: Settings,
}

impl Document {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|error| Code::Internal.because(format!("the stored policy does not decode: {error}")))
    }

    /// The namespace's settings carry over unless others are given.
    pub fn install(&mut self, digest: &str, bytes: usize, settings: Option<&Settings>, now: &str) {
        let settings = settings.unwrap_or(&self.active.settings).clone();
        if self.active.digest.as_deref() != Some(digest) {
            self.versions.retain(|version| version.digest != digest);
            let version =
                Version { digest: digest.into(), installed_at: now.into(), bytes, settings: settings.clone() };
            self.versions.insert(0, version);
            // The module being replaced must stay, however old it is, or this change could not be rolled back.
            if self.versions.len() > limits::VERSIONS {
                let replaced = self.active.digest.as_ref();
                let oldest = self.versions.iter().rposition(|version| Some(&version.digest) != replaced);
                let dropped = self.versions.remove(oldest.expect("there are several versions")).digest;
                self.undo.retain(|choice| choice.digest.as_ref() != Some(&dropped));
            }
        }
        self.choose(Choice { digest: Some(digest.into()), settings });
    }

    pub fn choose(&mut self, choice: Choice) {
        if choice == self.active {
            return;
        }
        let replaced = self.activate(choice);
        self.undo.push(replaced);
        if self.undo.len() > limits::UNDO_STEPS {
            self.undo.remove(0);
        }
    }

    /// Undoes the last change of module or settings. Doing it again goes further back, never forward.
    pub fn undo(&mut self) -> Result<()> {
        let earlier = self.undo.pop().ok_or_else(|| Code::NotFound.because("there is no change to roll back"))?;
        self.activate(earlier);
        Ok(())
    }

    /// Returns to the kept version whose digest starts with `prefix`, and to the settings that it last ran with.
    pub fn return_to(&mut self, prefix: &str) -> Result<()> {
        let lowercase = prefix.to_ascii_lowercase();
        let mut matches = self.versions.iter().filter(|version| version.digest.starts_with(&lowercase));
        match (matches.next(), matches.next()) {
            (Some(version), None) if !prefix.is_empty() => {
                self.choose(Choice { digest: Some(version.digest.clone()), settings: version.settings.clone() });
                Ok(())
            }
            (None, _) => Err(Code::NotFound.because("no kept version has this digest")),
            _ => Err(Code::InvalidRequest.because("give enough of the digest to name one version")),
        }
    }

    fn activate(&mut self, choice: Choice) -> Choice {
        if let Some(version) = self.versions.iter_mut().find(|version| Some(&version.digest) == choice.digest.as_ref())
        {
            version.settings = choice.settings.clone();
        }
        std::mem::replace(&mut self.active, choice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(document: &mut Document, digest: &str) {
        document.install(digest, 1, None, "now");
    }

    fn configure(document: &mut Document, json: &str) {
        document.choose(Choice { digest: document.active.digest.clone(), settings: Settings::parse(json).unwrap() });
    }

    fn active(document: &Document) -> (Option<&str>, &str) {
        (document.active.digest.as_deref(), document.active.settings.as_str())
    }

    #[test]
    fn rollbacks_undo_changes_one_by_one_and_skip_repeats() {
        let mut document = Document::default();
        install(&mut document, "aa");
        configure(&mut document, r#"{"x":1}"#);
        install(&mut document, "bb");
        install(&mut document, "bb");
        assert_eq!(active(&document), (Some("bb"), r#"{"x":1}"#));
        for expected in [(Some("aa"), r#"{"x":1}"#), (Some("aa"), "{}"), (None, "{}")] {
            document.undo().unwrap();
            assert_eq!(active(&document), expected);
        }
        assert_eq!(document.undo().unwrap_err().code, Code::NotFound);
    }

    #[test]
    fn a_version_comes_back_with_its_own_settings() {
        let mut document = Document::default();
        install(&mut document, "aa");
        install(&mut document, "ab");
        configure(&mut document, r#"{"retention_seconds":1}"#);
        assert_eq!(document.return_to("a").unwrap_err().code, Code::InvalidRequest);
        document.return_to("AA").unwrap();
        assert_eq!(active(&document), (Some("aa"), "{}"));
    }

    #[test]
    fn history_is_bounded_and_never_names_a_dropped_module() {
        let mut document = Document::default();
        for number in 0..100 {
            install(&mut document, &format!("{number:03}"));
            document.return_to("000").unwrap();
        }
        assert_eq!(document.versions.len(), limits::VERSIONS);
        assert!(document.undo.len() <= limits::UNDO_STEPS);
        while document.undo().is_ok() {
            assert!(document.versions.iter().any(|version| Some(&version.digest) == document.active.digest.as_ref()));
        }
    }
}
