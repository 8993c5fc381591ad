//! Writes threads into the tables of the official PostgreSQL savers, each in one transaction.
//!
//! Nothing there is deleted, so the target may be the database that the threads were imported from.

use std::collections::HashMap;

use anyhow::{Context, Result};
use checkgate_sync::{
    ThreadId,
    api::batch::{Checkpoint, CheckpointPage, GetTranscript, List, Operation, Transcript, TranscriptRef},
    api::limits,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{
    language::{Language, transcript_as_list},
    rows::{Converter, Digests, Rows},
};
use crate::cli::client::ClientError;
use crate::transfer::{
    WORKERS,
    batch::{BATCH_BYTES, ask},
    gateway::Gateway,
    postgres::{Database, quoted},
    report::Report,
};

const BEGIN: &str = "BEGIN; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";

/// The two languages number their migrations differently, but each migration tolerates tables that exist.
/// So `checkpoint_migrations` is left to the saver's own `setup()`.
pub async fn create_tables(database: &Database, schema: Option<&str>) -> Result<()> {
    let write_columns = database.columns("checkpoint_writes").await?;
    if write_columns.iter().any(|column| column == "task_path") {
        return Ok(());
    }
    let [checkpoints, blobs, writes] = tables(database);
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

fn tables(database: &Database) -> [String; 3] {
    ["checkpoints", "checkpoint_blobs", "checkpoint_writes"].map(|table| database.table(table))
}

pub async fn export(
    gateway: &Gateway,
    database: &Database,
    language: Language,
    threads: impl Iterator<Item = &ThreadId>,
    report: &Report,
) -> Result<()> {
    let exports = stream::iter(threads).map(Ok).try_for_each_concurrent(WORKERS, async |thread| {
        let mut transaction = database.begin(BEGIN).await?;
        let target = Target { database, connection: &mut transaction, thread };
        match copy(gateway, target, language, report).await {
            Ok(checkpoints) => {
                transaction.commit().await?;
                report.moved(checkpoints);
            }
            Err(cause) if cause.is::<ClientError>() => return Err(cause),
            Err(cause) => report.failed(thread.as_str(), cause),
        }
        Ok(())
    });
    exports.await.context("the export stopped; run it again to finish")
}

async fn copy(gateway: &Gateway, mut target: Target<'_>, language: Language, report: &Report) -> Result<u64> {
    let mut converter = Converter::new(language, target.digests().await?);
    let mut transcripts = Transcripts::default();
    let mut list = List { thread: Some(target.thread.clone()), limit: Some(limits::PAGE_ITEMS), ..List::default() };
    let mut count = 0;
    loop {
        let page: CheckpointPage = ask(gateway, Operation::List(list.clone())).await?;
        for mut checkpoint in page.items {
            transcripts.inline(gateway, &mut checkpoint).await?;
            converter.add(checkpoint)?;
            if converter.rows.bytes >= BATCH_BYTES {
                target.insert(std::mem::take(&mut converter.rows)).await?;
            }
            count += 1;
            report.advance(1);
        }
        target.insert(std::mem::take(&mut converter.rows)).await?;
        list.cursor = page.next;
        if list.cursor.is_none() {
            return Ok(count);
        }
    }
}

/// The transcript last read for each channel. Checkpoints come newest first, so it mostly covers the next one too.
#[derive(Default)]
struct Transcripts(HashMap<String, ((String, String), Transcript)>);

impl Transcripts {
    async fn inline(&mut self, gateway: &Gateway, checkpoint: &mut Checkpoint) -> Result<()> {
        for (channel, TranscriptRef(id, head)) in std::mem::take(&mut checkpoint.transcripts) {
            let key = (checkpoint.ns.clone(), id.clone());
            let length = usize::try_from(head)?;
            let transcript = match self.0.remove(&channel) {
                Some((known, transcript)) if known == key && transcript.entries.len() >= length => transcript,
                _ => {
                    let (thread, ns) = (checkpoint.thread.clone(), checkpoint.ns.clone());
                    ask(gateway, Operation::GetTranscript(GetTranscript { thread, ns, id, head })).await?
                }
            };
            let entries = transcript.entries.get(..length).context("a transcript is shorter than its pointer")?;
            checkpoint.values.insert(channel.clone(), transcript_as_list(entries)?);
            self.0.insert(channel, (key, transcript));
        }
        Ok(())
    }
}

struct Target<'a> {
    database: &'a Database,
    connection: &'a mut PgConnection,
    thread: &'a ThreadId,
}

impl Target<'_> {
    async fn digests(&mut self) -> Result<Digests> {
        let sql = format!(
            "SELECT checkpoint_ns, channel, version,
                CASE WHEN type <> 'empty' THEN sha256(convert_to(type, 'UTF8') || coalesce(blob, '')) END
            FROM {} WHERE thread_id = $1",
            self.database.table("checkpoint_blobs")
        );
        let rows = sqlx::query_as(AssertSqlSafe(sql)).bind(self.thread.as_str()).fetch(&mut *self.connection);
        Ok(rows.map_ok(|(ns, channel, version, digest)| ((ns, channel, version), digest)).try_collect().await?)
    }

    /// Interrupts and resume values (negative indexes) are the only rows that change once written.
    async fn insert(&mut self, rows: Rows) -> Result<()> {
        let [checkpoints, blobs, writes] = tables(self.database);
        let sql = format!(
            "WITH new_checkpoints AS (
                INSERT INTO {checkpoints}
                    (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
                SELECT $1, * FROM unnest($2, $3, $4, $5::text[]::jsonb[], $6::text[]::jsonb[]) ON CONFLICT DO NOTHING
            ), new_blobs AS (
                INSERT INTO {blobs} (thread_id, checkpoint_ns, channel, version, type, blob)
                SELECT $1, * FROM unnest($7, $8, $9, $10, $11)
            )
            INSERT INTO {writes} (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
            SELECT $1, * FROM unnest($12, $13, $14, $15, $16, $17, $18, $19)
            ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
            DO UPDATE SET type = excluded.type, blob = excluded.blob WHERE excluded.idx < 0"
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(self.thread.as_str());
        let query = query
            .bind(column(&rows.checkpoints, |row| &row.ns))
            .bind(column(&rows.checkpoints, |row| &row.id))
            .bind(column(&rows.checkpoints, |row| row.parent.as_deref()))
            .bind(column(&rows.checkpoints, |row| &row.checkpoint))
            .bind(column(&rows.checkpoints, |row| &row.metadata))
            .bind(column(&rows.blobs, |row| &row.ns))
            .bind(column(&rows.blobs, |row| &row.channel))
            .bind(column(&rows.blobs, |row| &row.version))
            .bind(column(&rows.blobs, |row| &row.tag))
            .bind(column(&rows.blobs, |row| &row.bytes[..]))
            .bind(column(&rows.writes, |row| &row.ns))
            .bind(column(&rows.writes, |row| &row.id))
            .bind(column(&rows.writes, |row| &row.task))
            .bind(column(&rows.writes, |row| &row.path))
            .bind(column(&rows.writes, |row| row.index))
            .bind(column(&rows.writes, |row| &row.channel))
            .bind(column(&rows.writes, |row| &row.tag))
            .bind(column(&rows.writes, |row| &row.bytes[..]));
        query.execute(&mut *self.connection).await?;
        Ok(())
    }
}

fn column<'a, Row, Cell>(rows: &'a [Row], cell: impl Fn(&'a Row) -> Cell) -> Vec<Cell> {
    rows.iter().map(cell).collect()
}
