//! Changes a namespace's policy, settings or guard. Each change is tried, stored, and served here before it returns.

use std::time::SystemTime;

use checkgate_sync::{CatalogEntry, Code, GuardRules, Namespace, Result, json};

use crate::{
    document::{Choice, Document, Version},
    loader,
    registry::Policies,
    settings::Settings,
};

/// How often a change is redone because another one came first.
const ATTEMPTS: usize = 50;

pub struct Installed {
    pub digest: String,
    pub default: bool,
    pub settings: Settings,
    /// Most recently installed first.
    pub versions: Vec<Version>,
}

impl Policies {
    pub async fn installed(&self, namespace: &Namespace) -> Result<Installed> {
        Ok(self.describe(self.read(namespace).await?.1))
    }

    /// Without `settings`, the namespace keeps those that it has.
    pub async fn install(&self, namespace: &Namespace, source: &[u8], settings: Option<Settings>) -> Result<Installed> {
        self.install_with(namespace, source, settings, |_| {}).await
    }

    pub(crate) async fn install_with(
        &self,
        namespace: &Namespace,
        source: &[u8],
        settings: Option<Settings>,
        also: impl Fn(&mut Document),
    ) -> Result<Installed> {
        let program = self.loader.compile(source).await?;
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let edit = |document: &mut Document| {
            document.install(&program.digest, program.size, settings.as_ref(), &now);
            also(document);
            Ok(())
        };
        self.change(namespace, Some((&program.digest, source)), edit).await
    }

    pub async fn configure(&self, namespace: &Namespace, settings: Settings) -> Result<Installed> {
        let edit = |document: &mut Document| {
            document.choose(Choice { digest: document.active.digest.clone(), settings: settings.clone() });
            Ok(())
        };
        self.change(namespace, None, edit).await
    }

    /// Back to the default policy with no settings.
    pub async fn reset(&self, namespace: &Namespace) -> Result<Installed> {
        let edit = |document: &mut Document| {
            document.choose(Choice::default());
            Ok(())
        };
        self.change(namespace, None, edit).await
    }

    /// Returns to the version whose digest starts with `digest`, or else undoes the last change.
    pub async fn roll_back(&self, namespace: &Namespace, digest: Option<&str>) -> Result<Installed> {
        if digest == Some(&self.loader.default.digest) {
            return self.reset(namespace).await;
        }
        let edit = |document: &mut Document| match digest {
            Some(digest) => document.return_to(digest),
            None => document.undo(),
        };
        self.change(namespace, None, edit).await
    }

    pub async fn guard_rules(&self, namespace: &Namespace) -> Result<Option<GuardRules>> {
        Ok(self.read(namespace).await?.1.guard)
    }

    pub async fn set_guard(&self, namespace: &Namespace, rules: Option<GuardRules>) -> Result<()> {
        // Nested near the parser's own limit, it would be stored and never read again.
        json::check_depth("the guard's nesting", to_json(&rules).as_bytes())?;
        loader::guard(rules.clone()).await?;
        let edit = |document: &mut Document| {
            document.guard = rules.clone();
            Ok(())
        };
        self.change(namespace, None, edit).await.map(drop)
    }

    pub(crate) async fn read(&self, namespace: &Namespace) -> Result<(Option<u64>, Document)> {
        match self.catalog()?.entry(namespace).await? {
            Some(entry) => Ok((Some(entry.revision), Document::parse(&entry.document)?)),
            None => Ok((None, Document::default())),
        }
    }

    async fn change(
        &self,
        namespace: &Namespace,
        module: Option<(&str, &[u8])>,
        edit: impl Fn(&mut Document) -> Result<()>,
    ) -> Result<Installed> {
        let catalog = self.catalog()?;
        for _ in 0..ATTEMPTS {
            let (expected, before) = self.read(namespace).await?;
            let mut after = before.clone();
            edit(&mut after)?;
            // Held to the end, so that the program is not compiled a second time.
            let _tried = match after.active != before.active {
                true => Some(self.loader.evaluator(catalog, namespace, &after.active).await?),
                false => None,
            };

            let document = to_json(&after);
            // An upload is stored even if it changes nothing, since it may replace a module that was lost.
            let revision = if module.is_none() && document == to_json(&before) {
                let Some(revision) = expected else { return Ok(self.describe(after)) };
                Some(revision)
            } else {
                let kept: Vec<_> = after.versions.iter().map(|version| version.digest.clone()).collect();
                catalog.replace(namespace, expected, &document, module, &kept).await?
            };
            if let Some(revision) = revision {
                self.adopt(&CatalogEntry { namespace: namespace.clone(), revision, document }).await?;
                return Ok(self.describe(after));
            }
        }
        Err(Code::Overloaded.because("too many changes of this namespace's policy at once; try again"))
    }

    fn describe(&self, Document { active, versions, .. }: Document) -> Installed {
        let default = active.digest.is_none();
        let digest = active.digest.unwrap_or_else(|| self.loader.default.digest.clone());
        Installed { digest, default, settings: active.settings, versions }
    }
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a document is plain data")
}
