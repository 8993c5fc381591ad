//! Brings the tables up to date, in one transaction, whoever else is starting.

use super::{Access, Sql, Target, WAIT_FOR_LOCKS};
use crate::{
    epoch::control::Control,
    tiers::{Fault, Tiered},
};

/// Each is a script for both databases and one for PostgreSQL alone. Released ones never change.
const MIGRATIONS: [(&str, &str); 1] = [(
    include_str!("migrations/1.sql"),
    // Records are compressed already, and are quickest to read where their row is.
    // A thread's row is rewritten by every sync. With room on its page, old versions are reclaimed without a vacuum.
    "ALTER TABLE @records ALTER COLUMN data SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);
     ALTER TABLE @threads SET (fillfactor = 60)",
)];

impl Sql {
    pub(super) async fn migrate(&self) -> Tiered<()> {
        let mut tx = self.begin(Access::Coordinate).await?;
        if let Target::Postgres { schema, .. } = &self.target {
            tx.script(&format!("{WAIT_FOR_LOCKS} SELECT pg_advisory_xact_lock({})", self.fence_lock + 1)).await?;
            // `IF NOT EXISTS` would need the right to create schemas even where this one exists.
            if tx
                .query("SELECT 1 FROM pg_namespace WHERE nspname::text = $1", &[schema.as_str().into()])
                .await?
                .is_empty()
            {
                tx.connection.script(&format!("CREATE SCHEMA {}", self.prefix.trim_end_matches('.'))).await?;
            }
        }
        let applied = "CREATE TABLE IF NOT EXISTS @migrations (version bigint NOT NULL);
                       SELECT max(version) FROM @migrations";
        let applied = tx.script(applied).await?[0].number(0)? as usize;
        if applied > MIGRATIONS.len() {
            return Err(Fault::Refused("a newer Checkgate has migrated it; upgrade this one".to_owned()));
        }
        for (version, (common, postgres)) in (1_u64..).zip(MIGRATIONS).skip(applied) {
            let common: String = common.lines().filter(|line| !line.trim().starts_with("--")).collect();
            if self.is_shared() {
                tx.script(&format!("{common}{postgres}")).await?;
            } else {
                tx.script(
                    &common
                        .replace(" bytea", " blob")
                        .replace(" COLLATE \"C\"", "")
                        .replace("bigint GENERATED ALWAYS AS IDENTITY", "integer"),
                )
                .await?;
            }
            tx.query("INSERT INTO @migrations VALUES ($1)", &[version.into()]).await?;
        }
        if applied == 0 {
            let document = Control::new(fastrand::u64(..)).to_json();
            tx.query("INSERT INTO @control VALUES (0, 0, $1, 0)", &[document.as_str().into()]).await?;
        }
        tx.commit().await
    }
}
