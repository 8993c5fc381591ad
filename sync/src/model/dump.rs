//! Moves a thread as it is stored, in parts: for copies and archives.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    Step,
    change::Change,
    codec::{decode, encode},
    commit::{Origin, Summary},
    record::{Body, Kind, Record},
    thread::Thread,
};
use crate::api::{
    batch::Dumped,
    error::{Code, Error, Result},
    limits,
    names::ThreadId,
};

const FORMAT: u8 = 1;
const PART_BYTES: usize = 4 << 20;
/// No real thread comes near it. It is far below the bound on a stored thread's counts, so that a restored one can grow.
const LARGEST_COUNT: u64 = 1 << 40;

/// The thread when its dump began, and the seq that a part starts at.
#[derive(Clone, Serialize, Deserialize)]
struct Bookmark {
    format: u8,
    source: u64,
    summary: Summary,
    from: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    start: Bookmark,
    to: u64,
    records: Vec<Record>,
}

impl Part {
    /// A part comes from outside, so nothing in it is trusted to fit the stores.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.first().is_some_and(|format| *format > FORMAT) {
            return Err(Code::InvalidRequest.because("the part was written by a newer Checkgate; upgrade this one"));
        }
        let part = decode::<Self>(bytes).ok().filter(Self::is_sound);
        part.ok_or_else(|| Code::InvalidRequest.because("the part is not one that dump gave out"))
    }

    fn is_sound(&self) -> bool {
        let Bookmark { format, summary, from, .. } = &self.start;
        let fits = |record: &Record| {
            let keyed = match record.body() {
                Ok(Body::Checkpoint(_) | Body::Writes(_)) => record.is(Kind::Checkpoint) && record.id().is_ok(),
                body => body.is_ok() && !record.is(Kind::Checkpoint),
            };
            keyed
                && (*from..self.to).contains(&record.seq)
                && record.base < record.seq
                && record.lookup.len() <= limits::CHECKPOINT_ID_BYTES + 1
        };
        *format == FORMAT
            && [1, *from, self.to, summary.next_seq, LARGEST_COUNT].is_sorted()
            && summary.checkpoints < summary.next_seq
            && summary.latest.as_ref().is_none_or(|(_, seq)| *seq < summary.next_seq)
            && self.records.is_sorted_by(|a, b| a.seq < b.seq)
            && self.records.iter().all(fits)
    }
}

impl Thread {
    pub fn dump(&self, cursor: Option<&[u8]>) -> Step<Dumped> {
        self.check_complete()?;
        if !self.summary.exists() && cursor.is_none() {
            return Ok(Dumped { part: None, next: None, checkpoints: 0 });
        }
        let start = match cursor {
            None => Bookmark { format: FORMAT, source: self.head.id, summary: self.summary.clone(), from: 1 },
            Some(cursor) => decode(cursor).map_err(|_| Code::InvalidRequest.because("the cursor is not a dump's"))?,
        };
        let (end, checkpoints) = (start.summary.next_seq, start.summary.checkpoints);
        if start.summary.generation != self.summary.generation || end > self.summary.next_seq {
            return Err(Code::PreconditionFailed
                .because("the thread was pruned or deleted while it was read; start again")
                .into());
        }
        let (mut records, mut bytes, mut to) = (Vec::new(), 0, start.from);
        while to < end && bytes < PART_BYTES {
            if let Some(record) = self.at(to)? {
                bytes += record.size();
                records.push(record.clone());
                to += 1;
            } else {
                // Skips what was pruned, as far as that is known.
                let next = self.records.range(to..).next().map_or(end, |(seq, _)| end.min(*seq));
                to = if *self.seqs.floor(&next) <= to { next } else { to + 1 };
            }
        }
        let next = (to < end).then(|| Bytes::from(encode(&Bookmark { from: to, ..start.clone() })));
        Ok(Dumped { part: Some(encode(&Part { start, to, records }).into()), next, checkpoints })
    }

    /// Repeating a part changes nothing. With `exact`, that holds only until the copy is written to.
    pub fn restore(&mut self, name: &ThreadId, Part { start, to, records }: &Part, exact: bool) -> Result<()> {
        let reached = match self.summary.origin {
            Origin::Copied { source, reached, complete } if source == start.source => {
                (!exact || !complete || reached == self.summary.next_seq).then_some(reached)
            }
            _ => None,
        };
        let mut change = match reached {
            Some(reached) if start.from < reached => return Ok(()),
            Some(reached) if start.from == reached && self.summary.is_incomplete() => Change::write(self),
            _ if self.summary.exists() => return Err(exists(name)),
            _ if start.from == 1 => Change::wipe(self),
            _ => return Err(Code::ThreadIncomplete.because("an earlier part is missing; start again from the first")),
        };
        records.iter().for_each(|record| change.insert(record.clone()));
        let (summary, complete) = (&mut change.summary, *to == start.summary.next_seq);
        summary.name = Some(name.clone());
        summary.origin = Origin::Copied { source: start.source, reached: *to, complete };
        summary.next_seq = *to;
        if complete {
            let Summary { latest, pinned, waiting, checkpoints, created_at, .. } = start.summary.clone();
            (summary.latest, summary.pinned, summary.waiting) = (latest, pinned, waiting);
            (summary.checkpoints, summary.created_at) = (checkpoints, created_at);
        }
        self.stage(change)
    }
}

fn exists(name: &ThreadId) -> Error {
    Code::ThreadExists.because(format!("the thread {:?} already has checkpoints; delete it first", name.as_str()))
}
