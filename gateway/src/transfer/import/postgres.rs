//! Reads the tables of the official PostgreSQL savers, in read-only transactions.

use anyhow::{Result, bail};
use checkgate_sync::api::batch::Blob;
use futures_util::TryStreamExt;
use indexmap::IndexMap;
use sqlx::AssertSqlSafe;

use super::{
    checkpoint::Parts,
    loader::Loader,
    source::{Checkpoint, Key, Run, Source},
};
use crate::transfer::postgres::Database;

/// A read lasts as long as the gateway takes, and must walk the primary key: a sort would spill the values to disk.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

struct Changes {
    whole: bool,
    channels: Vec<String>,
    tags: Vec<Option<String>>,
    blobs: Vec<Option<Vec<u8>>>,
}

pub struct PostgresSource {
    database: Database,
    checkpoints_sql: String,
    writes_sql: String,
}

impl PostgresSource {
    pub async fn open(database: Database) -> Result<Self> {
        let blob_columns = database.columns("checkpoint_blobs").await?;
        if blob_columns.is_empty() {
            let sql = "SELECT string_agg(schemaname, ', ') FROM pg_tables WHERE tablename = 'checkpoint_blobs'";
            match sqlx::query_scalar::<_, Option<String>>(sql).fetch_one(&mut *database.begin(BEGIN).await?).await? {
                Some(schemas) => {
                    bail!("the saver's tables are in another schema; pass --schema with one of: {schemas}")
                }
                None => bail!(
                    "this database has no tables of a LangGraph saver; \
                     to move from another gateway, export an archive from it"
                ),
            }
        }
        let shallow = !blob_columns.iter().any(|column| column == "version");
        let has_paths = database.columns("checkpoint_writes").await?.iter().any(|column| column == "task_path");
        let writes_sql = format!(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, {path}, idx, channel, coalesce(type, 'json'), blob
             FROM {writes} WHERE thread_id BETWEEN $1 AND $2
             ORDER BY thread_id, checkpoint_ns, checkpoint_id, task_id, idx",
            path = if has_paths { "task_path" } else { "''::text" },
            writes = database.table("checkpoint_writes"),
        );
        Ok(Self { checkpoints_sql: checkpoints_sql(&database, shallow), writes_sql, database })
    }
}

/// Each checkpoint with the blobs of only those channels that differ from its parent's, if the parent comes first.
/// `LIMIT 1` keeps each look-up on the primary key, whatever the planner guesses about a thread's size.
fn checkpoints_sql(database: &Database, shallow: bool) -> String {
    let (mut checkpoints, blobs) = (database.table("checkpoints"), database.table("checkpoint_blobs"));
    let mut same_version = "AND b.version = v.value";
    if shallow {
        // It keeps one checkpoint, and the writes of its parent, which hold the sends of an old checkpoint.
        checkpoints = format!(
            "(SELECT s.*, s.checkpoint ->> 'id' AS checkpoint_id, (
                SELECT max(w.checkpoint_id) FROM {writes} w
                WHERE w.thread_id = s.thread_id AND w.checkpoint_ns = s.checkpoint_ns
                    AND w.checkpoint_id < s.checkpoint ->> 'id' AND (s.checkpoint ->> 'v')::int < 4
            ) AS parent_checkpoint_id FROM {checkpoints} s)",
            writes = database.table("checkpoint_writes"),
        );
        same_version = "";
    }
    format!(
        "SELECT c.thread_id, c.checkpoint_ns, c.checkpoint_id, nullif(c.parent_checkpoint_id, ''),
            c.checkpoint::text, c.metadata::text, parent.versions IS NULL, changed.*
        FROM {checkpoints} c
        LEFT JOIN LATERAL (
            SELECT p.checkpoint -> 'channel_versions' AS versions, p.checkpoint -> 'channel_values' AS inline
            FROM {checkpoints} p
            WHERE p.thread_id = c.thread_id AND p.checkpoint_ns = c.checkpoint_ns
                AND p.checkpoint_id = c.parent_checkpoint_id AND c.parent_checkpoint_id < c.checkpoint_id
            LIMIT 1
        ) parent ON true
        CROSS JOIN LATERAL (SELECT c.checkpoint -> 'channel_values' AS inline LIMIT 1) own
        CROSS JOIN LATERAL (
            SELECT coalesce(array_agg(v.key), '{{}}'), coalesce(array_agg(b.type), '{{}}'),
                coalesce(array_agg(b.blob), '{{}}')
            FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v
            LEFT JOIN LATERAL (
                SELECT b.type, b.blob FROM {blobs} b
                WHERE b.thread_id = c.thread_id AND b.checkpoint_ns = c.checkpoint_ns AND b.channel = v.key
                    {same_version} AND b.type <> 'empty'
                LIMIT 1
            ) b ON true
            WHERE v.value IS DISTINCT FROM parent.versions ->> v.key
                OR (own.inline -> v.key)::text IS DISTINCT FROM (parent.inline -> v.key)::text
        ) changed
        WHERE c.thread_id BETWEEN $1 AND $2
        ORDER BY c.thread_id, c.checkpoint_ns, c.checkpoint_id"
    )
}

impl Source for PostgresSource {
    async fn counts(&self) -> Result<(i64, i64)> {
        let [checkpoints, writes] = ["checkpoints", "checkpoint_writes"].map(|table| self.database.table(table));
        let sql = format!("SELECT (SELECT count(*) FROM {checkpoints}), (SELECT count(*) FROM {writes})");
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_one(&mut *self.database.begin(BEGIN).await?).await?)
    }

    async fn threads(&self, first: &str, limit: i64) -> Result<Vec<(String, i64)>> {
        let table = self.database.table("checkpoints");
        let sql =
            format!("SELECT thread_id, count(*) FROM {table} WHERE thread_id >= $1 GROUP BY 1 ORDER BY 1 LIMIT $2");
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(first).bind(limit);
        Ok(query.fetch_all(&mut *self.database.begin(BEGIN).await?).await?)
    }

    async fn read(&self, run: &Run, loader: &mut Loader<'_>) -> Result<()> {
        let mut transaction = self.database.begin(BEGIN).await?;
        let query = sqlx::query_as(AssertSqlSafe(self.checkpoints_sql.as_str())).bind(&run.first).bind(&run.last);
        let mut rows = query.fetch(&mut *transaction);
        while let Some((thread, ns, id, parent, json, metadata, whole, channels, tags, blobs)) = rows.try_next().await?
        {
            let checkpoint = assemble(parent, json, metadata, Changes { whole, channels, tags, blobs });
            loader.add_checkpoint(Key { thread, ns, id }, checkpoint).await?;
        }
        drop(rows);
        let query = sqlx::query_as(AssertSqlSafe(self.writes_sql.as_str())).bind(&run.first).bind(&run.last);
        loader.add_writes(query.fetch(&mut *transaction)).await
    }
}

fn assemble(parent: Option<String>, json: String, metadata: String, changes: Changes) -> Result<Checkpoint> {
    let parts = Parts::split(&Blob::plain(json))?;
    let mut values = IndexMap::new();
    for ((channel, tag), blob) in changes.channels.into_iter().zip(changes.tags).zip(changes.blobs) {
        let stored = tag.map(|tag| Blob(tag, blob.unwrap_or_default().into()));
        // Python keeps scalars inline, where a blob overrides them.
        let value = stored.or_else(|| parts.values.get(&channel).cloned());
        values.insert(channel, value);
    }
    Ok(Checkpoint { parent, parts, metadata: metadata.into(), values, whole: changes.whole })
}
