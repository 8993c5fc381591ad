//! Reads the file of the official SQLite savers, without changing it or leaving anything beside it.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use checkgate_sync::api::batch::Blob;
use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use super::{
    checkpoint::Parts,
    loader::Loader,
    source::{Checkpoint, Key, Run, Source},
};
use crate::transfer::WORKERS;

pub const MAGIC: &[u8] = b"SQLite format 3\0";
/// Rows that a connection reads ahead. Each holds a whole state.
const ROW_BUFFER: usize = 4;

type Row = (String, String, String, Option<String>, String, Vec<u8>, Vec<u8>);

pub struct SqliteSource {
    pool: SqlitePool,
    path: PathBuf,
    /// Set while the file is read without locks: when it was last changed.
    unlocked_at: Option<SystemTime>,
    has_paths: bool,
}

impl SqliteSource {
    pub async fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize()?;
        // Even a read-only connection creates the `-wal` and `-shm` files, which could lock their owner out.
        // With no log, no program has the file open and all of the data is in it.
        let mut log = path.clone();
        log.as_mut_os_string().push("-wal");
        let in_use = log.exists();
        let unlocked_at = if in_use { None } else { Some(path.metadata()?.modified()?) };
        let options = SqliteConnectOptions::new().filename(&path).read_only(true).immutable(!in_use);
        let options = options.row_buffer_size(ROW_BUFFER).disable_statement_logging();
        let pool = SqlitePoolOptions::new().max_connections(WORKERS as u32 + 1).connect_with(options).await?;
        let columns: Vec<String> =
            sqlx::query_scalar("SELECT name FROM pragma_table_info('writes')").fetch_all(&pool).await?;
        ensure!(
            columns.iter().any(|column| column == "checkpoint_id"),
            "{} has no tables of a LangGraph saver; to move from another gateway, export an archive from it",
            path.display()
        );
        Ok(Self { pool, path, unlocked_at, has_paths: columns.iter().any(|column| column == "task_path") })
    }

    /// A row that was read without locks counts only if the file is still as it was.
    fn check_unchanged(&self) -> std::io::Result<()> {
        match self.unlocked_at {
            Some(modified) if self.path.metadata()?.modified()? != modified => Err(std::io::Error::other(
                "the SQLite file changed during the import; stop the application that uses it, and import again",
            )),
            _ => Ok(()),
        }
    }
}

impl Source for SqliteSource {
    async fn counts(&self) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT count(*) FROM checkpoints), (SELECT count(*) FROM writes)";
        Ok(sqlx::query_as(sql).fetch_one(&self.pool).await?)
    }

    async fn threads(&self, first: &str, limit: i64) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT thread_id, count(*) FROM checkpoints WHERE thread_id >= ? GROUP BY 1 ORDER BY 1 LIMIT ?";
        let threads = sqlx::query_as(sql).bind(first).bind(limit).fetch_all(&self.pool).await;
        self.check_unchanged()?;
        Ok(threads?)
    }

    async fn read(&self, run: &Run, loader: &mut Loader<'_>) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let sql = "SELECT thread_id, checkpoint_ns, checkpoint_id, nullif(parent_checkpoint_id, ''),
                coalesce(type, 'json'), CAST(coalesce(checkpoint, '') AS BLOB), CAST(coalesce(metadata, '{}') AS BLOB)
            FROM checkpoints WHERE thread_id BETWEEN ? AND ? ORDER BY thread_id, checkpoint_ns, checkpoint_id";
        let mut rows = sqlx::query_as::<_, Row>(sql).bind(&run.first).bind(&run.last).fetch(&mut *transaction);
        let mut previous: Option<(Key, Parts)> = None;
        while let Some((thread, ns, id, parent, tag, bytes, metadata)) = rows.try_next().await? {
            self.check_unchanged()?;
            let is_parent = |key: &Key| key.thread == thread && key.ns == ns && Some(&key.id) == parent.as_ref();
            let base = previous.take().filter(|(key, _)| is_parent(key)).map(|(_, parts)| parts);
            let key = Key { thread, ns, id };
            let checkpoint = Parts::split(&Blob(tag, bytes.into())).map(|mut parts| {
                parts.version_defaults();
                previous = Some((key.clone(), parts.clone()));
                changes_since(base, parent, parts, metadata)
            });
            loader.add_checkpoint(key, checkpoint).await?;
        }
        drop(rows);
        let sql = format!(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, {path}, idx, channel,
                coalesce(type, 'json'), CAST(coalesce(value, '') AS BLOB)
            FROM writes WHERE thread_id BETWEEN ? AND ? ORDER BY thread_id, checkpoint_ns, checkpoint_id, task_id, idx",
            path = if self.has_paths { "task_path" } else { "''" },
        );
        let rows = sqlx::query_as(AssertSqlSafe(sql)).bind(&run.first).bind(&run.last).fetch(&mut *transaction);
        loader
            .add_writes(
                rows.and_then(|row| std::future::ready(self.check_unchanged().map(|()| row).map_err(Into::into))),
            )
            .await?;
        Ok(self.check_unchanged()?)
    }
}

/// Compares bytes as well as versions, since the forks of a LangGraph.js thread share theirs.
fn changes_since(base: Option<Parts>, parent: Option<String>, parts: Parts, metadata: Vec<u8>) -> Checkpoint {
    let unchanged = |channel: &String| {
        base.as_ref().is_some_and(|base| {
            base.versions.get(channel) == parts.versions.get(channel)
                && base.values.get(channel) == parts.values.get(channel)
        })
    };
    let changed = parts.versions.keys().filter(|channel| !unchanged(channel));
    let values = changed.map(|channel| (channel.clone(), parts.values.get(channel).cloned())).collect();
    Checkpoint { parent, parts, metadata: metadata.into(), values, whole: base.is_none() }
}
