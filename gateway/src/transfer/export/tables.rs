//! The three tables of the official PostgreSQL savers.
//!
//! Nothing there is deleted, so the target may be the database that the threads were imported from.

use std::collections::HashMap;

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Postgres, Transaction};

use super::rows::{Digests, Rows};
use crate::transfer::postgres::{Database, quoted};

const BEGIN: &str = "BEGIN; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL jit = off";

/// The two languages number their migrations differently, but each migration tolerates tables that exist.
/// So `checkpoint_migrations` is left to the saver's own `setup()`.
pub async fn create(database: &Database, schema: Option<&str>) -> Result<()> {
    let write_columns = database.columns("checkpoint_writes").await?;
    if write_columns.iter().any(|column| column == "task_path") {
        return Ok(());
    }
    let [checkpoints, blobs, writes] = names(database);
    let create_schema = schema.map(|schema| format!("CREATE SCHEMA IF NOT EXISTS {};", quoted(schema)));
    let sql = format!(
        "{create_schema}
        CREATE TABLE IF NOT EXISTS {checkpoints} (
            thread_id text, checkpoint_ns text DEFAULT '', checkpoint_id text, parent_checkpoint_id text, type text,
            checkpoint jsonb NOT NULL, metadata jsonb NOT NULL DEFAULT '{{}}',
            PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id));
        CREATE TABLE IF NOT EXISTS {blobs} (
            thread_id text, checkpoint_ns text DEFAULT '', channel text, version text, type text NOT NULL, blob bytea,
            PRIMARY KEY (thread_id, checkpoint_ns, channel, version));
        CREATE TABLE IF NOT EXISTS {writes} (
            thread_id text, checkpoint_ns text DEFAULT '', checkpoint_id text, task_id text, idx integer,
            channel text NOT NULL, type text, blob bytea NOT NULL,
            PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx));
        ALTER TABLE {writes} ADD COLUMN IF NOT EXISTS task_path text NOT NULL DEFAULT ''",
        create_schema = create_schema.unwrap_or_default(),
    );
    let mut transaction = database.begin(BEGIN).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

fn names(database: &Database) -> [String; 3] {
    ["checkpoints", "checkpoint_blobs", "checkpoint_writes"].map(|table| database.table(table))
}

/// One transaction, which is rolled back if this is dropped before `commit`.
pub struct Tables<'a> {
    database: &'a Database,
    transaction: Transaction<'static, Postgres>,
}

impl<'a> Tables<'a> {
    pub async fn begin(database: &'a Database) -> Result<Self> {
        Ok(Self { database, transaction: database.begin(BEGIN).await? })
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }

    /// The blobs that are there already, by thread.
    pub async fn digests(&mut self, threads: Vec<&str>) -> Result<HashMap<String, Digests>> {
        // `OFFSET 0` keeps each look-up on the primary key, while the statistics still say that the table is empty.
        let sql = format!(
            "SELECT thread, blobs.* FROM unnest($1) AS thread CROSS JOIN LATERAL (
                SELECT checkpoint_ns, channel, version,
                    CASE WHEN type <> 'empty' THEN sha256(convert_to(type, 'UTF8') || coalesce(blob, '')) END
                FROM {} WHERE thread_id = thread OFFSET 0
            ) AS blobs",
            self.database.table("checkpoint_blobs")
        );
        let mut rows = sqlx::query_as(AssertSqlSafe(sql)).bind(threads).fetch(&mut *self.transaction);
        let mut digests = HashMap::<String, Digests>::new();
        while let Some((thread, ns, channel, version, digest)) = rows.try_next().await? {
            digests.entry(thread).or_default().insert((ns, channel, version), digest);
        }
        Ok(digests)
    }

    /// Interrupts and resume values (negative indexes) are the only rows that change once written.
    pub async fn insert(&mut self, rows: Rows) -> Result<()> {
        let [checkpoints, blobs, writes] = names(self.database);
        let sql = format!(
            "WITH new_checkpoints AS (
                INSERT INTO {checkpoints}
                    (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
                SELECT * FROM unnest($1, $2, $3, $4, $5::text[]::jsonb[], $6::text[]::jsonb[]) ON CONFLICT DO NOTHING
            ), new_blobs AS (
                INSERT INTO {blobs} (thread_id, checkpoint_ns, channel, version, type, blob)
                SELECT * FROM unnest($7, $8, $9, $10, $11, $12)
            )
            INSERT INTO {writes} (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
            SELECT * FROM unnest($13, $14, $15, $16, $17, $18, $19, $20, $21)
            ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
            DO UPDATE SET type = excluded.type, blob = excluded.blob WHERE excluded.idx < 0"
        );
        let query = sqlx::query(AssertSqlSafe(sql))
            .bind(column(&rows.checkpoints, |row| row.thread.as_str()))
            .bind(column(&rows.checkpoints, |row| &row.ns))
            .bind(column(&rows.checkpoints, |row| &row.id))
            .bind(column(&rows.checkpoints, |row| row.parent.as_deref()))
            .bind(column(&rows.checkpoints, |row| &row.checkpoint))
            .bind(column(&rows.checkpoints, |row| &row.metadata))
            .bind(column(&rows.blobs, |row| row.thread.as_str()))
            .bind(column(&rows.blobs, |row| &row.ns))
            .bind(column(&rows.blobs, |row| &row.channel))
            .bind(column(&rows.blobs, |row| &row.version))
            .bind(column(&rows.blobs, |row| &row.tag))
            .bind(column(&rows.blobs, |row| &row.bytes[..]))
            .bind(column(&rows.writes, |row| row.thread.as_str()))
            .bind(column(&rows.writes, |row| &row.ns))
            .bind(column(&rows.writes, |row| &row.id))
            .bind(column(&rows.writes, |row| &row.task))
            .bind(column(&rows.writes, |row| &row.path))
            .bind(column(&rows.writes, |row| row.index))
            .bind(column(&rows.writes, |row| &row.channel))
            .bind(column(&rows.writes, |row| &row.tag))
            .bind(column(&rows.writes, |row| &row.bytes[..]));
        query.execute(&mut *self.transaction).await?;
        Ok(())
    }
}

fn column<'a, Row, Cell>(rows: &'a [Row], cell: impl Fn(&'a Row) -> Cell) -> Vec<Cell> {
    rows.iter().map(cell).collect()
}
