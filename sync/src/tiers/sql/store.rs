//! Applies the commits of many threads in one transaction. Each thread's row guards its chain, so a repeat, or two
//! gateways at once, changes nothing.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::Ordering::Relaxed,
};

use super::{
    Access, Sql, lookup,
    statement::{Param, Transaction},
};
use crate::{
    epoch::control::Era,
    model::{
        codec::encode,
        commit::{Commit, Head, Summary},
        key::{Key, Scope},
        now,
        record::Record,
    },
    tiers::{Fault, Tiered},
};

/// Consecutive commits of one thread: at least one.
pub struct Chain {
    pub key: Key,
    pub commits: Vec<Commit>,
}

type Run<'a> = (&'a Key, &'a [Commit]);

impl Chain {
    pub fn last(&self) -> &Commit {
        self.commits.last().expect("a chain is never empty")
    }

    pub fn bytes(&self) -> usize {
        self.commits.iter().flat_map(|commit| &commit.records).map(Record::size).sum()
    }
}

impl Sql {
    /// The head that each thread has afterwards. A thread whose records SQL refuses becomes a dead letter.
    /// With `announce`, [`Self::written_since`] reports the threads.
    pub async fn store(&self, fence: Era, chains: &[Chain], announce: bool) -> Tiered<Vec<Head>> {
        let mut heads = Vec::with_capacity(chains.len());
        let mut parts = vec![chains];
        while let Some(part) = parts.pop() {
            match self.store_together(fence, part, announce, None).await {
                Err(Fault::Refused(_)) if part.len() > 1 => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                Err(Fault::Refused(error)) => {
                    heads.extend(self.store_together(fence, part, announce, Some(&error)).await?);
                    self.dead_letters.fetch_add(1, Relaxed);
                    tracing::error!(error, "a thread is set aside as a dead letter; it stays readable and is retried");
                }
                stored => heads.extend(stored?),
            }
        }
        Ok(heads)
    }

    async fn store_together(
        &self,
        fence: Era,
        chains: &[Chain],
        announce: bool,
        park: Option<&str>,
    ) -> Tiered<Vec<Head>> {
        let bytes = chains.iter().map(Chain::bytes).sum();
        let mut tx = self.begin(Access::Write { fence: Some(fence), bytes }).await?;
        let mut runs: Vec<Run> = chains.iter().map(|chain| (&chain.key, &chain.commits[..])).collect();
        // Rows are locked in one order, or two gateways could deadlock.
        runs.sort_unstable_by_key(|run| run.0);
        let mut moved = tx.advance(&runs, announce).await?;

        let mut heads = HashMap::new();
        let (mut runs, stayed): (Vec<Run>, Vec<Run>) = runs.into_iter().partition(|run| moved.contains_key(run.0));
        if !stayed.is_empty() {
            heads = tx.heads(stayed.iter().map(|run| run.0)).await?;
            // SQL may have the start of a chain already.
            let rest = stayed.into_iter().filter_map(|(key, commits)| {
                let head = heads.get(key)?.id;
                Some((key, &commits[commits.iter().position(|commit| commit.previous == head)?..]))
            });
            let rest: Vec<Run> = rest.collect();
            moved.extend(tx.advance(&rest, announce).await?);
            runs.extend(rest.into_iter().filter(|run| moved.contains_key(run.0)));
        }

        let mut unparked = Vec::with_capacity(runs.len());
        for (key, commits) in runs {
            let (id, parked) = moved[key];
            let wipes = commits.iter().any(|commit| commit.wipe);
            if park.is_some() || (parked && !wipes) {
                tx.park(key, commits, park.unwrap_or_default()).await?;
                continue;
            }
            if parked {
                tx.unpark(key).await?;
            }
            unparked.push((id, commits));
        }
        tx.write_records(&unparked).await?;
        tx.commit().await?;
        let head = |chain: &Chain| match moved.contains_key(&chain.key) {
            true => chain.last().head,
            false => heads.get(&chain.key).copied().unwrap_or_default(),
        };
        Ok(chains.iter().map(head).collect())
    }
}

fn state(summary: &Summary) -> u64 {
    match summary {
        _ if summary.exists() => 1 + u64::from(summary.waiting > 0),
        _ if summary.bytes > 0 => 3,
        _ => 0,
    }
}

impl Transaction<'_> {
    /// Moves each thread that is at the start of its run to the end.
    /// Gives those that moved, each with its id and whether it is parked.
    async fn advance(&mut self, runs: &[Run<'_>], announce: bool) -> Tiered<HashMap<Key, (u64, bool)>> {
        let last = |commits: &'_ [Commit]| commits.len() - 1;
        let summaries: Vec<_> = runs.iter().map(|(_, commits)| encode(&commits[last(commits)].summary)).collect();
        let rows = runs.iter().zip(&summaries).map(|((key, commits), encoded)| {
            let Commit { head, summary, .. } = &commits[last(commits)];
            [
                Param::from(*key),
                commits[0].previous.into(),
                head.number.into(),
                head.id.into(),
                summary.namespace.as_str().into(),
                encoded[..].into(),
                state(summary).into(),
                summary.latest.as_ref().map_or(0, |latest| latest.1).into(),
                summary.updated_at.into(),
                summary.deleted_at.into(),
            ]
        });
        let written = if announce { "txid_current()" } else { "CAST(NULL AS bigint)" };
        let upsert = format!(
            "INSERT INTO @threads AS t
                 (key, previous, number, head, namespace, summary, state, latest, updated_at, deleted_at, written)
             SELECT given.*, {written} FROM {{rows}}
             WHERE column2 = 0 OR (SELECT 1 FROM @threads WHERE key = column1) = 1
             ON CONFLICT (key) DO UPDATE SET previous = excluded.previous, number = excluded.number,
                 head = excluded.head, summary = excluded.summary, state = excluded.state, latest = excluded.latest,
                 updated_at = excluded.updated_at, deleted_at = excluded.deleted_at, written = excluded.written
             WHERE t.head = excluded.previous
             RETURNING key, id, parked"
        );
        let moved = self.bulk(&upsert, &rows.collect::<Vec<_>>()).await?;
        moved.iter().map(|row| Ok((row.key(0)?, (row.number(1)?, row.number(2)? == 1)))).collect()
    }

    pub(super) async fn heads(&mut self, keys: impl Iterator<Item = &Key>) -> Tiered<HashMap<Key, Head>> {
        let keys: Vec<[Param; 1]> = keys.map(|key| [key.into()]).collect();
        let rows = self.bulk("SELECT key, number, head FROM {rows} JOIN @threads ON key = column1", &keys).await?;
        rows.iter().map(|row| Ok((row.key(0)?, Head { number: row.number(1)?, id: row.number(2)? }))).collect()
    }

    /// Takes threads' ids, each with its commits.
    pub(super) async fn write_records(&mut self, runs: &[(u64, &[Commit])]) -> Tiered<()> {
        let (mut wiped, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new());
        for (id, commits) in runs {
            let thread = Param::from(*id);
            let last_wipe = commits.iter().rposition(|commit| commit.wipe);
            wiped.extend(last_wipe.map(|_| [thread]));
            let mut records = BTreeMap::new();
            for commit in &commits[last_wipe.unwrap_or(0)..] {
                for seq in &commit.removed {
                    if records.remove(seq).is_none() {
                        removed.push([thread, (*seq).into()]);
                    }
                }
                records.extend(commit.records.iter().map(|record| (record.seq, record)));
            }
            let Scope(scope) = Scope::of(&commits[0].summary.namespace);
            added.extend(records.into_values().map(|record| (thread, scope, lookup::pack(&record.lookup), record)));
        }
        let added = Vec::from_iter(added.iter().map(|(thread, scope, lookup, record)| {
            [
                *thread,
                record.seq.into(),
                Param::Integer((record.base > 0).then_some(record.base as i64)),
                Param::Bytes(Some(&lookup[..]).filter(|lookup| !lookup.is_empty())),
                Param::Integer(record.is_searched().then_some(*scope)),
                record.data[..].into(),
            ]
        }));
        self.bulk("DELETE FROM @records WHERE thread IN (SELECT column1 FROM {rows})", &wiped).await?;
        self.bulk("DELETE FROM @records WHERE (thread, seq) IN (SELECT column1, column2 FROM {rows})", &removed)
            .await?;
        self.bulk("INSERT INTO @records (thread, seq, base, lookup, scope, data) SELECT * FROM {rows}", &added).await?;
        Ok(())
    }

    async fn park(&mut self, key: &Key, commits: &[Commit], error: &str) -> Tiered<()> {
        let encoded: Vec<_> = commits.iter().map(encode).collect();
        let row =
            |(commit, data): (&Commit, _)| [key.into(), commit.head.number.into(), now().into(), error.into(), data];
        let rows: Vec<_> = commits.iter().zip(encoded.iter().map(|data| Param::from(&data[..]))).map(row).collect();
        self.bulk("INSERT INTO @parked (thread, number, since, error, data) SELECT * FROM {rows}", &rows).await?;
        self.query("UPDATE @threads SET parked = 1 WHERE key = $1", &[key.into()]).await.map(drop)
    }

    pub(super) async fn unpark(&mut self, key: &Key) -> Tiered<()> {
        self.query("DELETE FROM @parked WHERE thread = $1", &[key.into()]).await?;
        self.query("UPDATE @threads SET parked = 0 WHERE key = $1", &[key.into()]).await.map(drop)
    }
}
