//! Reads threads: a small one whole, and of a long one what resuming needs or what an operation asks for.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, HashMap},
};

use super::{
    Access, Sql, lookup,
    statement::{Param, Row, Transaction},
};
use crate::{
    api::error::Error,
    epoch::control::Era,
    model::{
        Halt, Need,
        codec::decode,
        commit::{Head, Summary},
        key::Key,
        record::Record,
        thread::Thread,
    },
    tiers::Tiered,
};

/// The first read of an operation takes this many records, and each further one takes more.
const FIRST_PAGE: usize = 32;
const SPAN_BYTES: u64 = 4 << 20;
const COLUMNS: &str = "seq, base, lookup, data";

/// The copy of a thread that a caller has.
#[derive(Clone, Copy)]
pub struct Known {
    pub head: u64,
    pub generation: u64,
    pub next_seq: u64,
    pub bytes: u64,
}

pub enum Looked {
    Current,
    Absent,
    /// What was added to the known copy.
    Grown(Head, Box<Summary>, Vec<Record>),
    Loaded(Box<Thread>),
}

pub enum History {
    /// Records, and the need that they meet in full.
    Found(Need, Vec<Record>),
    /// SQL has yet to get the commit that last removed records.
    Behind,
    /// Records were removed since.
    Ahead,
}

struct Stored {
    key: Key,
    id: u64,
    head: Head,
    summary: Summary,
    parked: bool,
}

fn record(row: &Row) -> Tiered<Record> {
    Ok(Record { seq: row.number(0)?, base: row.number(1)?, lookup: lookup::unpack(row.slice(2)?), data: row.bytes(3)? })
}

impl Known {
    pub fn of(thread: &Thread) -> Self {
        let Summary { generation, next_seq, bytes, .. } = *thread.committed_summary();
        Self { head: thread.head.id, generation, next_seq, bytes }
    }

    fn can_grow_to(&self, stored: &Summary) -> bool {
        self.head != 0 && self.generation == stored.generation && stored.bytes <= self.bytes + Thread::SMALL_BYTES
    }
}

impl Sql {
    /// Compares threads with the copies that their callers have, in one snapshot.
    pub async fn look(&self, fence: Option<Era>, requests: &[(Key, Known)]) -> Tiered<Vec<Result<Looked, Error>>> {
        let mut tx = self.begin(Access::Read(fence)).await?;
        let stored = tx.stored(requests.iter().map(|(key, _)| key)).await?;
        let mut starts = HashMap::new();
        for (key, known) in requests {
            let Some(Stored { id, head, summary, parked: false, .. }) = stored.get(key) else { continue };
            if head.id != known.head && known.can_grow_to(summary) {
                starts.insert(*id, known.next_seq);
            } else if head.id != known.head && summary.bytes <= Thread::SMALL_BYTES {
                starts.insert(*id, 0);
            }
        }
        let wanted: Vec<[Param; 2]> = starts.iter().map(|(id, start)| [(*id).into(), (*start).into()]).collect();
        let tails =
            format!("SELECT {COLUMNS}, thread FROM {{rows}} JOIN @records ON thread = column1 AND seq >= column2");
        let mut records: HashMap<u64, Vec<Record>> = HashMap::new();
        for row in tx.bulk(&tails, &wanted).await? {
            records.entry(row.number(4)?).or_default().push(record(&row)?);
        }

        let mut answers = Vec::with_capacity(requests.len());
        for (key, known) in requests {
            let id = stored.get(key).map_or(0, |stored| stored.id);
            let records = records.remove(&id).unwrap_or_default();
            answers.push(match (stored.get(key), starts.get(&id)) {
                (None, _) => Ok(if known.head == 0 { Looked::Current } else { Looked::Absent }),
                (Some(stored), _) if stored.head.id == known.head => Ok(Looked::Current),
                (Some(stored), Some(0)) => stored.with_all(records),
                (Some(stored), Some(_)) => Ok(Looked::Grown(stored.head, Box::new(stored.summary.clone()), records)),
                (Some(stored), None) if stored.parked => stored.with_all(tx.all_records(stored).await?),
                (Some(stored), None) => tx.resume(stored).await?,
            });
        }
        tx.commit().await?;
        Ok(answers)
    }

    /// `round` counts the reads that this operation has made.
    pub async fn history(&self, key: &Key, generation: u64, need: Need, round: u32) -> Tiered<History> {
        let mut tx = self.begin(Access::Read(None)).await?;
        let stored = tx.stored([key].into_iter()).await?.remove(key);
        let history = match stored.map(|stored| (stored.summary.generation.cmp(&generation), stored)) {
            None | Some((Ordering::Less, _)) => History::Behind,
            Some((Ordering::Greater, _)) => History::Ahead,
            Some((Ordering::Equal, stored)) => {
                let (met, records) = tx.fetch(&stored, if stored.parked { Need::Whole } else { need }, round).await?;
                History::Found(met, records)
            }
        };
        tx.commit().await?;
        Ok(history)
    }
}

impl Stored {
    fn with_all(&self, records: Vec<Record>) -> Result<Looked, Error> {
        let mut thread = Thread::whole(self.head, self.summary.clone());
        thread.supply(Need::Whole, records)?;
        Ok(Looked::Loaded(Box::new(thread)))
    }
}

impl Transaction<'_> {
    async fn stored(&mut self, keys: impl Iterator<Item = &Key>) -> Tiered<HashMap<Key, Stored>> {
        let keys: Vec<[Param; 1]> = keys.map(|key| [key.into()]).collect();
        let threads = "SELECT key, number, head, summary, parked, id FROM {rows} JOIN @threads ON key = column1";
        let stored = |row: &Row| {
            let head = Head { number: row.number(1)?, id: row.number(2)? };
            let (key, summary, parked) = (row.key(0)?, decode(row.slice(3)?)?, row.number(4)? == 1);
            Ok((key, Stored { key, id: row.number(5)?, head, summary, parked }))
        };
        self.bulk(threads, &keys).await?.iter().map(stored).collect()
    }

    /// A thread that does not decode fails alone.
    async fn resume(&mut self, stored: &Stored) -> Tiered<Result<Looked, Error>> {
        let mut thread = Thread::unread(stored.head, stored.summary.clone());
        let mut round = 0;
        loop {
            let need = match thread.image() {
                Ok(_) => return Ok(Ok(Looked::Loaded(Box::new(thread)))),
                Err(Halt::Fail(error)) => return Ok(Err(error)),
                Err(Halt::Need(need)) => need,
            };
            let (met, records) = self.fetch(stored, need, round).await?;
            if let Err(error) = thread.supply(met, records) {
                return Ok(Err(error));
            }
            round += 1;
        }
    }

    async fn all_records(&mut self, Stored { key, id, parked, .. }: &Stored) -> Tiered<Vec<Record>> {
        let rows = self.query(&format!("SELECT {COLUMNS} FROM @records WHERE thread = $1"), &[(*id).into()]).await?;
        let records = rows.into_iter().map(|row| record(&row));
        if !parked {
            return records.collect();
        }
        let mut records =
            records.map(|record| record.map(|record| (record.seq, record))).collect::<Tiered<BTreeMap<_, _>>>()?;
        for commit in self.parked_commits(key).await? {
            if commit.wipe {
                records.clear();
            }
            commit.removed.iter().for_each(|seq| drop(records.remove(seq)));
            records.extend(commit.records.into_iter().map(|record| (record.seq, record)));
        }
        Ok(records.into_values().collect())
    }

    async fn fetch(&mut self, stored: &Stored, need: Need, round: u32) -> Tiered<(Need, Vec<Record>)> {
        let thread = Param::from(stored.id);
        let page = FIRST_PAGE << (2 * round).min(11);
        let (met, condition) = match need {
            Need::Whole => return Ok((need, self.all_records(stored).await?)),
            Need::Keys { low, high } => {
                let floor = format!(
                    "SELECT lookup FROM @records WHERE thread = $1 AND lookup >= $2 AND lookup < $3
                     ORDER BY lookup DESC LIMIT 1 OFFSET {page}"
                );
                let (least, ceiling) = (lookup::pack(&low), lookup::pack(&high));
                let floor = self.query(&floor, &[thread, least[..].into(), ceiling[..].into()]).await?;
                let floor = floor.first().map_or(Ok(&least[..]), |row| row.slice(0))?;
                let condition =
                    format!("lookup >= {} AND lookup < {}", self.sql.literal(floor), self.sql.literal(&ceiling));
                (Need::Keys { low: lookup::unpack(floor), high: high.clone() }, condition)
            }
            Need::Span { from, to } => {
                let to = self.end_of_span(thread, from, to).await?;
                (Need::Span { from, to }, format!("seq >= {from} AND seq < {to}"))
            }
            Need::Records(ref seqs) => {
                let list = seqs.iter().map(|seq| (*seq as i64).to_string()).collect::<Vec<_>>().join(",");
                (need, format!("seq IN ({list})"))
            }
        };
        let wanted = if self.sql.is_shared() { "= ANY(ARRAY(SELECT at FROM wanted))" } else { "IN wanted" };
        let with_bases = format!(
            "WITH RECURSIVE wanted(at) AS (
                 SELECT seq FROM @records WHERE thread = $1 AND {condition}
                 UNION SELECT (SELECT base FROM @records WHERE thread = $1 AND seq = at) FROM wanted WHERE at > 0
             ) SELECT {COLUMNS} FROM @records WHERE thread = $1 AND seq {wanted}"
        );
        let rows = self.query(&with_bases, &[thread]).await?;
        Ok((met, rows.into_iter().map(|row| record(&row)).collect::<Tiered<_>>()?))
    }

    /// Where to stop, so that a span is a few megabytes.
    async fn end_of_span(&mut self, thread: Param<'_>, from: u64, to: u64) -> Tiered<u64> {
        const RECORDS: usize = 4_000;
        let sizes = format!(
            "SELECT seq, CAST(length(data) AS bigint) FROM @records WHERE thread = $1 AND seq >= $2 AND seq < $3
             ORDER BY seq LIMIT {RECORDS} + 1"
        );
        let mut bytes = 0;
        for (position, row) in self.query(&sizes, &[thread, from.into(), to.into()]).await?.iter().enumerate() {
            if bytes > SPAN_BYTES || position == RECORDS {
                return row.number(0);
            }
            bytes += row.number(1)?;
        }
        Ok(to)
    }
}
