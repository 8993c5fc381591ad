//! Threads whose records SQL refused. Their commits wait unopened in `parked`, where every read finds them.

use std::sync::atomic::Ordering::Relaxed;

use super::{Access, Sql, statement::Transaction};
use crate::{
    api::{names::Namespace, status::DeadLetter},
    model::{
        codec::decode,
        commit::{Commit, Summary},
        key::Key,
        rfc3339,
    },
    tiers::Tiered,
};

impl Sql {
    pub fn dead_letter_count(&self) -> u64 {
        self.dead_letters.load(Relaxed)
    }

    pub async fn dead_letters(&self, namespace: &Namespace) -> Tiered<Vec<DeadLetter>> {
        let letters = "SELECT summary, letters.count, letters.since, letters.error FROM @threads
                       JOIN (SELECT thread, count(*) AS count, min(since) AS since, max(error) AS error
                             FROM @parked GROUP BY thread) AS letters ON thread = key
                       WHERE namespace = $1 AND parked = 1 ORDER BY letters.since LIMIT 1000";
        let rows = self.begin(Access::Read(None)).await?.finish(letters, &[namespace.as_str().into()]).await?;
        let letters = rows.iter().map(|row| {
            Ok(DeadLetter {
                thread_id: decode::<Summary>(row.slice(0)?)?.name,
                commits: row.number(1)?,
                since: rfc3339(row.number(2)?),
                error: row.text(3)?.to_owned(),
            })
        });
        letters.collect()
    }

    /// A random few, so that retries reach all of them in time.
    pub async fn some_parked(&self) -> Tiered<Vec<Key>> {
        let parked = "SELECT key FROM @threads WHERE parked = 1 ORDER BY random() LIMIT 100";
        self.begin(Access::Read(None)).await?.finish(parked, &[]).await?.iter().map(|row| row.key(0)).collect()
    }

    pub async fn is_parked(&self, key: &Key) -> Tiered<bool> {
        let parked = "SELECT 1 FROM @threads WHERE key = $1 AND parked = 1";
        Ok(!self.begin(Access::Read(None)).await?.finish(parked, &[key.into()]).await?.is_empty())
    }

    /// Unpacks a thread's parked commits, if it has any. No reader can tell the difference, so any era will do.
    pub async fn retry_parked(&self, key: &Key) -> Tiered<()> {
        let mut tx = self.begin(Access::Write { fence: None, bytes: 64 << 20 }).await?;
        let lock = "UPDATE @threads SET parked = 1 WHERE key = $1 AND parked = 1 RETURNING id";
        if let Some(thread) = tx.query(lock, &[key.into()]).await?.pop() {
            let commits = tx.parked_commits(key).await?;
            tx.write_records(&[(thread.number(0)?, &commits)]).await?;
            tx.unpark(key).await?;
        }
        tx.commit().await
    }
}

impl Transaction<'_> {
    pub(super) async fn parked_commits(&mut self, key: &Key) -> Tiered<Vec<Commit>> {
        let rows = self.query("SELECT data FROM @parked WHERE thread = $1 ORDER BY number", &[key.into()]).await?;
        rows.iter().map(|row| Ok(decode(row.slice(0)?)?)).collect()
    }
}
