//! Each namespace's configuration and the policy modules, kept in SQL for every gateway. The engine reads neither.

use std::sync::Arc;

use tokio::sync::watch;

use crate::{
    api::{error::Result, names::Namespace},
    tasks::Shared,
    tiers::sql::CatalogEntry,
};

#[derive(Clone)]
pub struct Catalog(pub(super) Arc<Shared>);

impl Catalog {
    /// The newest revision, within 250 ms of any gateway's change.
    pub fn revisions(&self) -> watch::Receiver<u64> {
        self.0.catalog_revision.subscribe()
    }

    /// Oldest change first.
    pub async fn changed_after(&self, revision: u64) -> Result<Vec<CatalogEntry>> {
        Ok(self.0.sql.catalog_changed_after(revision).await?)
    }

    pub async fn entry(&self, namespace: &Namespace) -> Result<Option<CatalogEntry>> {
        Ok(self.0.sql.catalog_entry(namespace).await?)
    }

    /// Replaces the document if it is still at `expected` (`None`: there is none), and gives the new revision.
    /// In the same transaction it stores `new_module` as `(digest, bytes)` and removes the namespace's modules whose
    /// digests are not in `kept_modules`.
    pub async fn replace(
        &self,
        namespace: &Namespace,
        expected: Option<u64>,
        document: &str,
        new_module: Option<(&str, &[u8])>,
        kept_modules: &[String],
    ) -> Result<Option<u64>> {
        let revision = self.0.sql.catalog_replace(namespace, expected, document, new_module, kept_modules).await?;
        self.0.note_catalog_revision(revision.unwrap_or(0));
        Ok(revision)
    }

    pub async fn module(&self, namespace: &Namespace, digest: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.sql.catalog_module(namespace, digest).await?)
    }
}
