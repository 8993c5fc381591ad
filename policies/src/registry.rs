//! Holds what serves each namespace, and follows the catalog. A swap replaces one `Arc`: no write waits for it.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use checkgate_sync::{
    Catalog, CatalogEntry, Code, Guard, Namespace, Result,
    api::policy::{Decision, Policy, Question},
};
use parking_lot::RwLock;

use crate::{evaluator::Evaluator, folder::Folder, loader::Loader, serving::Serving, settings::Settings};

const RETRY: Duration = Duration::from_millis(250);

pub struct Policies {
    pub(crate) loader: Loader,
    catalog: OnceLock<Catalog>,
    /// For namespaces that the catalog does not list.
    unconfigured: Arc<Serving>,
    configured: RwLock<HashMap<Namespace, Arc<Serving>>>,
}

impl Policies {
    /// Compiles the default policy, which serves every namespace until `attach`.
    pub fn new() -> Result<Arc<Self>> {
        let loader = Loader::new()?;
        let evaluator = Evaluator::new(loader.default.clone(), Settings::default(), &Namespace::new("default")?)?;
        let unconfigured = Arc::new(Serving::new(0, None, Ok(evaluator), None));
        Ok(Arc::new(Self { loader, catalog: OnceLock::new(), unconfigured, configured: RwLock::default() }))
    }

    /// Loads every namespace's policy and guard, and the watched folder. Then follows both until the runtime ends.
    pub async fn attach(self: &Arc<Self>, catalog: Catalog, watched: Option<PathBuf>) -> Result<()> {
        let catalog = self.catalog.get_or_init(|| catalog);
        let mut seen = 0;
        for entry in catalog.changed_after(0).await? {
            self.adopt(&entry).await?;
            seen = seen.max(entry.revision);
        }
        if let Some(path) = watched {
            tokio::spawn(Folder::open(path, self.clone()).await?.watch());
        }
        tokio::spawn(self.clone().follow(catalog.clone(), seen));
        Ok(())
    }

    pub(crate) fn catalog(&self) -> Result<&Catalog> {
        self.catalog.get().ok_or_else(|| Code::Unavailable.because("the gateway is still starting"))
    }

    /// Serves `entry`, unless a later revision is already served.
    pub(crate) async fn adopt(&self, entry: &CatalogEntry) -> Result<()> {
        if let Some(current) = self.configured.read().get(&entry.namespace) {
            if current.revision >= entry.revision {
                return Ok(());
            }
            current.supersede();
        }
        let serving = Arc::new(self.loader.load(self.catalog()?, entry).await?);
        let mut configured = self.configured.write();
        if configured.get(&entry.namespace).is_none_or(|current| current.revision < entry.revision) {
            let replaced = configured.insert(entry.namespace.clone(), serving);
            // Unmapping a module's code is slow enough to keep outside the lock.
            drop(configured);
            drop(replaced);
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>, catalog: Catalog, mut seen: u64) {
        let mut revisions = catalog.revisions();
        while revisions.wait_for(|newest| *newest > seen).await.is_ok() {
            let entries = catalog.changed_after(seen).await.unwrap_or_default();
            if entries.is_empty() {
                tokio::time::sleep(RETRY).await;
            }
            for entry in entries {
                seen = seen.max(entry.revision);
                // One task each, so that one namespace's compilation does not delay another's change.
                let policies = self.clone();
                tokio::spawn(async move {
                    while policies.adopt(&entry).await.is_err() {
                        tokio::time::sleep(RETRY).await;
                    }
                });
            }
        }
    }

    fn serving(&self, namespace: &Namespace) -> Arc<Serving> {
        self.configured.read().get(namespace).unwrap_or(&self.unconfigured).clone()
    }
}

impl Policy for Policies {
    fn decide(&self, question: &Question<'_>) -> Option<Decision> {
        self.serving(question.namespace).decide(question)
    }

    fn may_sweep(&self, namespace: &Namespace) -> bool {
        self.serving(namespace).may_sweep()
    }

    fn guard(&self, namespace: &Namespace) -> Option<Arc<Guard>> {
        self.serving(namespace).guard.clone()
    }
}
