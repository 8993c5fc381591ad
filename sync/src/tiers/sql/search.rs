//! Questions across threads, answered from indexes. The index of labels may name too many threads, never too few.

use std::collections::HashSet;

use bytes::Bytes;

use super::{
    Access, Sql, lookup,
    statement::{Param, Row, Transaction},
};
use crate::{
    api::{
        names::{Namespace, ThreadId},
        readable::{ThreadOrder, ThreadStatus},
    },
    model::{
        codec::decode,
        commit::Summary,
        key::{Key, Scope},
        list::{Place, Query},
        read::Found,
        record::{Kind, Record},
    },
    tiers::Tiered,
};

/// A label with up to this many threads is searched through them, and any other in the order of the answer.
const FEW_THREADS: usize = 1_000;
/// Up to this many are each asked for their part of a page, with no scan of the namespace.
const THREADS_ASKED_DIRECTLY: usize = 64;
const SCAN_ROWS: usize = 500;

pub struct ThreadQuery {
    pub order: ThreadOrder,
    pub status: Option<ThreadStatus>,
    pub changed_since: u64,
    pub labels: Vec<Bytes>,
    /// Only threads after the one with this time of change and id, in the order.
    pub below: Option<(u64, u64)>,
    pub limit: usize,
    pub with_latest: bool,
}

pub struct Candidate {
    pub id: u64,
    pub summary: Summary,
    /// Its records in SQL are then behind its summary.
    pub parked: bool,
    /// The body of its latest root checkpoint, if that was asked for.
    pub latest: Bytes,
}

/// A thread's id in SQL, and its name.
pub type Named = (u64, ThreadId);

/// The threads that may have all of some labels.
enum Labelled {
    Few(HashSet<u64>),
    /// Those with each of these, which many threads have.
    Many(Vec<Bytes>),
}

/// No thread has the id 0, which keeps the list from being empty.
fn list(ids: &HashSet<u64>) -> String {
    ids.iter().fold("0".to_owned(), |list, id| list + &format!(",{id}"))
}

impl Sql {
    fn has_labels(&self, column: &str, labels: &[Bytes]) -> String {
        let has = |label: &Bytes| {
            let label = self.literal(label);
            format!(" AND (SELECT 1 FROM @records AS l WHERE l.thread = {column} AND l.lookup = {label} LIMIT 1) = 1")
        };
        "TRUE".to_owned() + &labels.iter().map(has).collect::<String>()
    }

    pub async fn threads(&self, namespace: &Namespace, query: &ThreadQuery) -> Tiered<Vec<Candidate>> {
        let mut tx = self.begin(Access::Read(None)).await?;
        let (source, labelled) = match tx.labelled(namespace, &query.labels).await? {
            Labelled::Few(mut ids) => {
                ids.extend(tx.parked(namespace).await?);
                // The limit keeps the planner from walking the whole namespace in order instead.
                (
                    format!("(SELECT * FROM @threads WHERE id IN ({}) LIMIT {}) AS few", list(&ids), ids.len()),
                    "TRUE".to_owned(),
                )
            }
            Labelled::Many(labels) => {
                ("@threads".to_owned(), format!("(parked = 1 OR {})", self.has_labels("id", &labels)))
            }
        };
        let state = match query.status {
            None => "state IN (1, 2)",
            Some(ThreadStatus::Idle) => "state IN (1, 2) AND state <> 2",
            Some(ThreadStatus::Interrupted) => "state = 2",
        };
        let latest = if query.with_latest { "t.latest" } else { "0" };
        let number = |number: u64| Param::from(number.min(i64::MAX as u64));
        let (changed, id) = query.below.unwrap_or((u64::MAX, u64::MAX));
        let mut params =
            vec![namespace.as_str().into(), number(query.changed_since), number(query.limit as u64), number(id)];
        let (range, order) = match query.order {
            ThreadOrder::Changed => {
                params.push(number(changed));
                ("namespace = $1 AND updated_at >= $2 AND (updated_at, id) < ($5, $4)", "updated_at DESC, id DESC")
            }
            // The `||` and `+` make it walk the primary key. By another index, each page would sort the namespace.
            ThreadOrder::Created => ("namespace || '' = $1 AND updated_at + 0 >= $2 AND id < $4", "id DESC"),
        };
        let threads = format!(
            "SELECT id, summary, parked, (SELECT data FROM @records WHERE thread = t.id AND seq = {latest})
             FROM (SELECT * FROM {source} WHERE {range} AND {state} AND {labelled} ORDER BY {order} LIMIT $3) AS t
             ORDER BY {order}"
        );
        let candidate = |row: &Row| {
            let (summary, parked) = (decode(row.slice(1)?)?, row.number(2)? == 1);
            Ok(Candidate { id: row.number(0)?, summary, parked, latest: row.bytes(3)? })
        };
        tx.finish(&threads, &params).await?.iter().map(candidate).collect()
    }

    /// The threads that may have checkpoints on the next page of a list, and the place down to which that holds.
    pub async fn listed_threads(&self, namespace: &Namespace, query: &Query) -> Tiered<(Vec<Named>, Option<Place>)> {
        const MOST_SCANS: usize = 20;
        let mut tx = self.begin(Access::Read(None)).await?;
        let labels = query.filter.as_ref().map(|filter| filter.labels()).unwrap_or_default();
        let labelled = match tx.labelled(namespace, &labels).await? {
            Labelled::Few(ids) if ids.len() <= THREADS_ASKED_DIRECTLY => {
                let threads = tx.names_with_parked(namespace, ids).await?;
                return tx.commit().await.map(|()| (threads, None));
            }
            Labelled::Few(ids) => format!("r.thread IN ({})", list(&ids)),
            Labelled::Many(labels) => self.has_labels("r.thread", &labels),
        };
        let size = if query.filter.is_none() { (4 * query.limit).min(SCAN_ROWS) } else { SCAN_ROWS };
        let scan = format!(
            "SELECT lookup, thread, data FROM @records AS r
             WHERE scope = $1 AND lookup >= $2 AND (lookup, thread) < ($3, $4) AND {labelled}
             ORDER BY lookup DESC, thread DESC LIMIT {size}"
        );
        let scope = Param::Integer(Some(Scope::of(namespace).0));
        let resumed = query.below.as_ref().map(|place| (Kind::Checkpoint.key(place.id.as_bytes()), place.thread));
        let mut below = resumed.into_iter().fold((query.high.clone(), 0), Ord::min);
        // The cursor's own thread may have the same id in another `checkpoint_ns`.
        let mut ids: HashSet<u64> = query.below.iter().map(|place| place.thread).collect();
        let (mut matches, mut bottom) = (0, None);
        'scans: for _ in 0..MOST_SCANS {
            let (low, high) = (lookup::pack(&query.low), lookup::pack(&below.0));
            let rows = tx.query(&scan, &[scope, low[..].into(), high[..].into(), below.1.into()]).await?;
            for row in &rows {
                let record = Record { seq: 0, base: 0, lookup: lookup::unpack(row.slice(0)?), data: row.bytes(2)? };
                below = (record.lookup.clone(), row.number(1)?);
                let Found { id, header, .. } = Found::new(&record)?;
                bottom = Some(Place::bottom(id.to_owned(), below.1));
                if query.accepts(&header) {
                    ids.insert(below.1);
                    matches += 1;
                    if matches == query.limit {
                        break 'scans;
                    }
                }
            }
            if rows.len() < size {
                bottom = None;
                break;
            }
        }
        // The thread at the bottom is taken down to there in every `checkpoint_ns`.
        ids.extend(bottom.iter().map(|place| place.thread));
        let threads = tx.names_with_parked(namespace, ids).await?;
        tx.commit().await?;
        Ok((threads, bottom))
    }

    /// The threads that may have one of these labels.
    pub async fn threads_labelled(&self, namespace: &Namespace, labels: &[Bytes]) -> Tiered<Vec<Named>> {
        let mut tx = self.begin(Access::Read(None)).await?;
        let scope = Param::Integer(Some(Scope::of(namespace).0));
        let labels: Vec<[Param; 2]> = labels.iter().map(|label| [scope, label[..].into()]).collect();
        let found = "SELECT DISTINCT thread FROM {rows} JOIN @records ON scope = column1 AND lookup = column2";
        let ids = tx.bulk(found, &labels).await?.iter().map(|row| row.number(0)).collect::<Tiered<_>>()?;
        let threads = tx.names_with_parked(namespace, ids).await?;
        tx.commit().await?;
        Ok(threads)
    }

    /// Those that hold a thread, by name.
    pub async fn namespaces(&self, after: &str, limit: usize) -> Tiered<Vec<Namespace>> {
        let next = |after: &str| {
            format!("(SELECT min(namespace) FROM @threads WHERE state IN (1, 2) AND namespace > {after})")
        };
        let names = format!(
            "WITH RECURSIVE names(name) AS (SELECT {} UNION ALL SELECT {} FROM names WHERE name IS NOT NULL)
             SELECT name FROM names WHERE name IS NOT NULL LIMIT {limit}",
            next("$1"),
            next("name")
        );
        let rows = self.begin(Access::Read(None)).await?.finish(&names, &[after.into()]).await?;
        rows.iter().map(|row| Ok(Namespace::new(row.text(0)?)?)).collect()
    }

    pub async fn deleted_since(&self, namespace: &Namespace, since: u64) -> Tiered<bool> {
        let deleted = "SELECT 1 FROM @threads WHERE namespace = $1 AND deleted_at > 0 AND deleted_at >= $2 LIMIT 1";
        let params = [namespace.as_str().into(), since.into()];
        Ok(!self.begin(Access::Read(None)).await?.finish(deleted, &params).await?.is_empty())
    }

    /// Some threads that have records but no checkpoint to show, and no change since this time.
    pub async fn with_strays(&self, before: u64) -> Tiered<Vec<(Key, Namespace)>> {
        let late = "SELECT key, namespace FROM @threads WHERE state = 3 AND updated_at < $1 LIMIT 1000";
        let rows = self.begin(Access::Read(None)).await?.finish(late, &[before.into()]).await?;
        rows.iter().map(|row| Ok((row.key(0)?, Namespace::new(row.text(1)?)?))).collect()
    }

    /// The threads that were stored with `announce` since a PostgreSQL snapshot, and the snapshot to give next time.
    pub async fn written_since(&self, snapshot: Option<&str>) -> Tiered<(Vec<Summary>, String)> {
        let mut tx = self.begin(Access::Read(None)).await?;
        let current = tx.script("SELECT txid_current_snapshot()::text").await?[0].text(0)?.to_owned();
        let written = "SELECT summary FROM @threads WHERE written >= txid_snapshot_xmin($1::txid_snapshot)
                       AND NOT txid_visible_in_snapshot(written, $1::txid_snapshot)";
        let rows = tx.finish(written, &[snapshot.unwrap_or(&current).into()]).await?;
        Ok((rows.iter().map(|row| Ok(decode(row.slice(0)?)?)).collect::<Tiered<_>>()?, current))
    }

    /// A page of every thread's key, in order.
    pub async fn keys_after(&self, after: &[u8]) -> Tiered<Vec<Key>> {
        let keys = "SELECT key FROM @threads WHERE key > $1 ORDER BY key LIMIT 5000";
        self.begin(Access::Read(None))
            .await?
            .finish(keys, &[after.into()])
            .await?
            .iter()
            .map(|row| row.key(0))
            .collect()
    }
}

impl Transaction<'_> {
    async fn labelled(&mut self, namespace: &Namespace, labels: &[Bytes]) -> Tiered<Labelled> {
        let scope = Param::Integer(Some(Scope::of(namespace).0));
        let holders = format!("SELECT thread FROM @records WHERE scope = $1 AND lookup = $2 LIMIT {FEW_THREADS}");
        let mut few: Option<HashSet<u64>> = None;
        for label in labels {
            let rows = self.query(&holders, &[scope, label[..].into()]).await?;
            if rows.len() < FEW_THREADS {
                let ids = rows.iter().map(|row| row.number(0)).collect::<Tiered<HashSet<_>>>()?;
                few = Some(few.map_or_else(|| ids.clone(), |few| &few & &ids));
            }
        }
        Ok(few.map_or_else(|| Labelled::Many(labels.to_vec()), Labelled::Few))
    }

    /// The indexes know nothing of what is parked, so these threads are always candidates.
    async fn parked(&mut self, namespace: &Namespace) -> Tiered<Vec<u64>> {
        let parked = "SELECT id FROM @threads WHERE namespace = $1 AND parked = 1";
        self.query(parked, &[namespace.as_str().into()]).await?.iter().map(|row| row.number(0)).collect()
    }

    async fn names_with_parked(&mut self, namespace: &Namespace, mut ids: HashSet<u64>) -> Tiered<Vec<Named>> {
        ids.extend(self.parked(namespace).await?);
        let ids: Vec<[Param; 1]> = ids.into_iter().map(|id| [id.into()]).collect();
        let mut names = Vec::new();
        for row in self.bulk("SELECT id, summary FROM {rows} JOIN @threads ON id = column1", &ids).await? {
            let (id, summary): (_, Summary) = (row.number(0)?, decode(row.slice(1)?)?);
            if summary.namespace == *namespace && summary.exists() {
                names.extend(summary.name.map(|name| (id, name)));
            }
        }
        Ok(names)
    }
}
