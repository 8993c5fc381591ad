//! Each namespace's configuration and its policy modules.

use super::{Access, Sql, statement::Row};
use crate::{api::names::Namespace, tiers::Tiered};

pub struct CatalogEntry {
    pub namespace: Namespace,
    /// Rises with every change to the catalog, in commit order.
    pub revision: u64,
    pub document: String,
}

fn entry(row: &Row) -> Tiered<CatalogEntry> {
    let (namespace, document) = (Namespace::new(row.text(0)?)?, row.text(2)?.to_owned());
    Ok(CatalogEntry { namespace, revision: row.number(1)?, document })
}

impl Sql {
    pub async fn catalog_changed_after(&self, revision: u64) -> Tiered<Vec<CatalogEntry>> {
        let changed = "SELECT namespace, revision, document FROM @catalog WHERE revision > $1 ORDER BY revision";
        self.begin(Access::Read(None)).await?.finish(changed, &[revision.into()]).await?.iter().map(entry).collect()
    }

    pub async fn catalog_entry(&self, namespace: &Namespace) -> Tiered<Option<CatalogEntry>> {
        let one = "SELECT namespace, revision, document FROM @catalog WHERE namespace = $1";
        let rows = self.begin(Access::Read(None)).await?.finish(one, &[namespace.as_str().into()]).await?;
        rows.first().map(entry).transpose()
    }

    pub async fn catalog_replace(
        &self,
        namespace: &Namespace,
        expected: Option<u64>,
        document: &str,
        new_module: Option<(&str, &[u8])>,
        kept_modules: &[String],
    ) -> Tiered<Option<u64>> {
        let name = namespace.as_str().into();
        let bytes = new_module.map_or(0, |(_, module)| module.len());
        let mut tx = self.begin(Access::Write { fence: None, bytes }).await?;
        // This row's lock puts changes in order.
        let next = "UPDATE @control SET catalog_revision = catalog_revision + 1 RETURNING catalog_revision";
        let revision = tx.query(next, &[]).await?[0].number(0)?;
        let current = tx.query("SELECT revision FROM @catalog WHERE namespace = $1", &[name]).await?;
        if current.first().map(|row| row.number(0)).transpose()? != expected {
            tx.finish("UPDATE @control SET catalog_revision = catalog_revision - 1", &[]).await?;
            return Ok(None);
        }
        if let Some((digest, module)) = new_module {
            let insert = "INSERT INTO @modules VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            tx.query(insert, &[name, digest.into(), module.into()]).await?;
        }
        for row in tx.query("SELECT digest FROM @modules WHERE namespace = $1", &[name]).await? {
            let digest = row.text(0)?;
            if !kept_modules.iter().any(|kept| kept == digest) {
                tx.query("DELETE FROM @modules WHERE namespace = $1 AND digest = $2", &[name, digest.into()]).await?;
            }
        }
        let upsert = "INSERT INTO @catalog VALUES ($1, $2, $3)
                      ON CONFLICT (namespace) DO UPDATE SET revision = excluded.revision, document = excluded.document";
        tx.finish(upsert, &[name, revision.into(), document.into()]).await?;
        Ok(Some(revision))
    }

    pub async fn catalog_module(&self, namespace: &Namespace, digest: &str) -> Tiered<Option<Vec<u8>>> {
        let module = "SELECT data FROM @modules WHERE namespace = $1 AND digest = $2";
        let rows =
            self.begin(Access::Read(None)).await?.finish(module, &[namespace.as_str().into(), digest.into()]).await?;
        rows.first().map(|row| Ok(row.slice(0)?.to_vec())).transpose()
    }
}
