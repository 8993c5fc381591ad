//! Transcripts: lists of messages that only grow, and that fork by pointing at a prefix of another.

use std::collections::{HashMap, HashSet};

use super::{
    Step,
    change::Change,
    put::check_channel,
    record::{Body, Channel, Entries, Kind, Manifest, Record, Slot, Tagged},
    thread::Thread,
};
use crate::api::{
    batch::{GetTranscript, Put, Transcript, TranscriptEntry, TranscriptWrite},
    error::{Code, Error, Result},
    limits,
    names::check_size,
};

fn invalid(id: &str, rule: impl std::fmt::Display) -> Error {
    Code::TranscriptInvalid.because(format!("transcript {id:?}: {rule}"))
}

fn conflict(id: &str, seq: i64) -> Error {
    Code::TranscriptConflict.because(format!("transcript {id:?}: another run has written entry {seq}"))
}

pub(super) fn validate(channel: &str, write: &TranscriptWrite) -> Result<()> {
    check_size("a transcript's id", write.id.len(), limits::NAME_BYTES)?;
    for TranscriptEntry(seq, message_id, value) in &write.entries {
        if message_id.is_empty() {
            return Err(invalid(&write.id, format_args!("entry {seq} has an empty message_id")));
        }
        check_size("a message id", message_id.len(), limits::NAME_BYTES)?;
        check_channel(channel, Some(value))?;
    }
    Ok(())
}

fn entries(record: &Record) -> Result<Entries<'_>> {
    match record.body()? {
        Body::Entries(entries) => Ok(entries),
        _ => Err(Error::corrupt("transcript entries were expected")),
    }
}

impl Entries<'_> {
    fn last_seq(&self) -> i64 {
        self.base.saturating_add(self.entries.len() as i64)
    }
}

impl Thread {
    fn appends(&self, ns: &str, id: &str) -> Step<impl DoubleEndedIterator<Item = Result<Entries<'_>>>> {
        Ok(self.find(&Kind::Transcript.hashed_key(&[ns, id]), 0..=0)?.map(entries))
    }

    pub(super) fn last_append(&self, ns: &str, id: &str) -> Step<Option<Entries<'_>>> {
        Ok(self.appends(ns, id)?.next_back().transpose()?)
    }

    /// A checkpoint that is put again must say of its transcripts what it said before.
    pub(super) fn check_transcripts_repeat(&self, put: &Put, stored: &HashMap<&str, &Channel>) -> Step<()> {
        for (channel, write) in &put.transcripts {
            let pointer = Slot::Transcript { id: &write.id, head: write.head };
            if stored.get(channel.as_str()).is_none_or(|stored| stored.slot != pointer) {
                return Err(invalid(&write.id, "the checkpoint is stored with another pointer").into());
            }
            if write.entries.is_empty() {
                continue;
            }
            let stored = self.entries_through(&put.ns, &write.id, write.head)?;
            for TranscriptEntry(seq, message_id, _) in &write.entries {
                let entry = seq.checked_sub(1).and_then(|position| stored.get(usize::try_from(position).ok()?));
                if entry.is_none_or(|(stored_id, _)| stored_id != message_id) {
                    return Err(conflict(&write.id, *seq).into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn append_transcripts(&self, change: &mut Change, put: &Put, parent: Option<&Manifest>) -> Step<()> {
        if put.transcripts.is_empty() {
            return Ok(());
        }
        let pointers = parent.iter().flat_map(|parent| parent.slots()).filter_map(|slot| match slot {
            Slot::Transcript { id, head } => Some((*id, *head)),
            _ => None,
        });
        let parent_heads: HashMap<_, _> = pointers.collect();
        let mut written = HashSet::new();
        for write in put.transcripts.values() {
            if !written.insert(&write.id) {
                return Err(invalid(&write.id, "it appears twice in one put").into());
            }
            if let Some(append) = self.plan_append(&put.ns, write, &parent_heads)? {
                change.add(Kind::Transcript.hashed_key(&[&put.ns, &write.id]), 0, &Body::Entries(append));
            }
        }
        Ok(())
    }

    fn plan_append<'a>(
        &'a self,
        ns: &str,
        write: &'a TranscriptWrite,
        parent_heads: &HashMap<&str, i64>,
    ) -> Step<Option<Entries<'a>>> {
        let TranscriptWrite { id, base, head, .. } = write;
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(invalid(id, rule)) };
        require(write.parent.is_some() == write.fork_seq.is_some(), "a parent transcript and fork_seq go together")?;
        let given = write.parent.as_deref().zip(write.fork_seq);
        let last = self.last_append(ns, id)?;
        let fork = last.as_ref().map_or(given, |last| last.fork);
        require(given.is_none() || given == fork, "it is stored with another fork point")?;
        if !write.changed {
            require(write.entries.is_empty(), "it has entries, but its channel has no new version")?;
            let stored = last.is_some_and(|last| base == head && (0..=last.last_seq()).contains(head));
            require(stored, "an unchanged pointer must name stored entries")?;
            return Ok(None);
        }

        if last.is_some() {
            require(parent_heads.get(id.as_str()) == Some(base), "its base is not the parent checkpoint's head")?;
        } else {
            if let Some((parent, seq)) = fork {
                let reached = parent_heads.get(parent).is_some_and(|head| (0..=*head).contains(&seq));
                require(reached, "the parent checkpoint does not point at its parent transcript through fork_seq")?;
            }
            require(*base == fork.map_or(0, |fork| fork.1), "the base of a new transcript is its fork_seq, or 0")?;
        }
        let seqs = write.entries.iter().map(|entry| entry.0);
        require(base <= head && seqs.eq(base + 1..=*head), "its entries must run from base + 1 to head")?;
        match last {
            Some(_) if write.entries.is_empty() => Ok(None),
            Some(last) if last.last_seq() > *base => Err(conflict(id, base + 1).into()),
            _ => {
                let entries = write.entries.iter().map(|entry| (entry.1.as_str(), (&entry.2).into())).collect();
                Ok(Some(Entries { fork, base: *base, entries }))
            }
        }
    }

    /// The message id and value of entries `1..=head`.
    pub(super) fn entries_through(&self, ns: &str, id: &str, head: i64) -> Step<Vec<(&str, Tagged<'_>)>> {
        let mut found = Vec::new();
        let (mut next, mut visited) = (Some((id, head)), HashSet::new());
        while let Some((current, through)) = next.take().filter(|(current, _)| visited.insert(*current)) {
            for append in self.appends(ns, current)?.rev() {
                let append = append?;
                next = append.fork.map(|(parent, seq)| (parent, seq.min(through)));
                let wanted = through.saturating_sub(append.base).max(0) as usize;
                found.extend(append.entries.into_iter().take(wanted).rev());
            }
        }
        if found.len() as i64 != head {
            return Err(invalid(id, format_args!("it has {} entries through head {head}", found.len())).into());
        }
        found.reverse();
        Ok(found)
    }

    pub fn transcript(&self, GetTranscript { ns, id, head, .. }: &GetTranscript) -> Step<Transcript> {
        self.check_complete()?;
        let entries = (1..).zip(self.entries_through(ns, id, *head)?);
        let later = |last: Entries| last.last_seq() > (*head).max(last.fork.map_or(0, |fork| fork.1));
        Ok(Transcript {
            entries: entries.map(|(seq, (id, value))| TranscriptEntry(seq, id.to_owned(), value.to_blob())).collect(),
            has_later_entries: self.last_append(ns, id)?.is_some_and(later),
        })
    }
}
