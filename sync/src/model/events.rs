//! A thread's events. They are read off its records, so any gateway gives the same ones for as long as those are kept.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Halt, Step,
    codec::decode,
    commit::{Origin, Position},
    key::{digest, encode_cursor},
    patch,
    read::Found,
    record::{Body, Manifest, Record, Slot, TaskWrites},
    thread::Thread,
    view::{self, Unsettled, is_shown},
    writes::INTERRUPT,
};
use crate::api::{
    events::{
        CheckpointEvent, Event, EventPage, Follow, InterruptEvent, PrunedEvent, ResetEvent, WarningEvent, WritesEvent,
    },
    names::ThreadId,
    readable::Unresolved,
};

const PAGE_BYTES: usize = 512 << 10;
const PAGE_RECORDS: u64 = 2_000;
/// How many subgraphs' bases a cursor remembers, besides the root's.
const SUBGRAPH_BASES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cursor {
    life: u64,
    /// The last record that was told in full.
    seq: u64,
    /// How many events of the next record were told.
    told: u8,
    /// Identifies that last record, in case an unsynced one was lost and its seq taken again.
    /// It counts only within the generation, since a prune can rewrite the record.
    check: [u8; 3],
    generation: u64,
    /// The last checkpoint told of each `checkpoint_ns`, by a hash of the name. Oldest first.
    bases: Vec<([u8; 4], Base)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Base {
    seq: u64,
    /// Only rendering tells whether a value is opaque. If none of the base's was, those carried over need none.
    has_opaque: bool,
}

/// A page whose snapshot, if it ends with one, still lacks its durability.
pub struct Page {
    page: EventPage,
    snapshot: Option<Unsettled>,
}

impl Page {
    pub fn settle(self, unsynced: Option<Position>) -> EventPage {
        let Self { mut page, snapshot } = self;
        if let Some(snapshot) = snapshot {
            page.events.push(Event {
                name: "snapshot",
                id: page.cursor.clone(),
                data: line(&snapshot.settle(unsynced)),
            });
        }
        page
    }
}

/// Posted JSON keeps its line breaks, which can only be between its tokens.
fn line(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("events are JSON");
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() { json.replace(['\n', '\r'], " ") } else { json }
}

fn fingerprint(record: Option<&Record>) -> [u8; 3] {
    record.map_or([0; 3], |record| digest([&record.lookup[..], &record.data[..record.data.len().min(256)]]))
}

fn ns_hash(ns: &str) -> [u8; 4] {
    if ns.is_empty() { [0; 4] } else { digest([ns.as_bytes()]) }
}

impl Cursor {
    fn base(&self, ns: &str) -> Option<Base> {
        let hash = ns_hash(ns);
        self.bases.iter().find(|base| base.0 == hash).map(|base| base.1)
    }

    fn set_base(&mut self, ns: &str, seq: u64, unresolved: &IndexMap<String, Unresolved>) {
        let hash = ns_hash(ns);
        self.bases.retain(|base| base.0 != hash);
        let has_opaque = unresolved.values().any(|reason| *reason == Unresolved::Opaque);
        self.bases.push((hash, Base { seq, has_opaque }));
        if self.bases.len() > SUBGRAPH_BASES + 1 {
            self.bases.remove(usize::from(self.bases[0].0 == ns_hash("")));
        }
    }
}

impl Follow {
    fn includes(&self, ns: &str) -> bool {
        match self {
            Self::One(followed) => followed == ns,
            Self::All => true,
        }
    }
}

impl Thread {
    pub fn events(&self, name: &ThreadId, follow: &Follow, cursor: Option<&Cursor>) -> Step<Page> {
        let Some(mut cursor) = cursor.cloned() else { return self.snapshot(name, follow, None) };
        let summary = &self.summary;
        let mut events = Vec::new();
        if summary.is_incomplete() {
            return Ok(self.page(events, &cursor, false));
        }
        if cursor.life != summary.life {
            if cursor.life > summary.life || !matches!(summary.origin, Origin::Deleted { .. }) {
                return self.snapshot(name, follow, Some("the thread was replaced"));
            }
            cursor = self.cursor_at(0)?;
            events.push(Event { name: "deleted", id: encode_cursor(&cursor), data: "{}".to_owned() });
        }
        if cursor.seq >= summary.next_seq
            || (cursor.generation == summary.generation && cursor.check != fingerprint(self.at(cursor.seq)?))
        {
            return self.snapshot(name, follow, Some("the thread never reached this cursor"));
        }
        // Late rows of a deleted thread stay hidden.
        let end = if summary.is_deleted() { 0 } else { summary.next_seq };

        let (first, mut bytes) = (cursor.seq, 0);
        while cursor.seq + 1 < end && bytes < PAGE_BYTES && cursor.seq < first + PAGE_RECORDS {
            let told = events.len();
            match self.tell_next(follow, &mut cursor, &mut events) {
                Ok(true) => bytes += events[told..].iter().map(|event| event.data.len()).sum::<usize>(),
                Ok(false) if events.is_empty() => {
                    return self.snapshot(name, follow, Some("the history after this cursor was pruned"));
                }
                Err(halt) if events.is_empty() || matches!(halt, Halt::Fail(_)) => return Err(halt),
                _ => break,
            }
        }
        Ok(self.page(events, &cursor, cursor.seq + 1 < end))
    }

    fn page(&self, events: Vec<Event>, cursor: &Cursor, more: bool) -> Page {
        Page { page: EventPage { events, cursor: encode_cursor(cursor), more }, snapshot: None }
    }

    fn cursor_at(&self, seq: u64) -> Step<Cursor> {
        let (life, generation) = (self.summary.life, self.summary.generation);
        Ok(Cursor { life, seq, told: 0, check: fingerprint(self.at(seq)?), generation, bases: Vec::new() })
    }

    fn snapshot(&self, name: &ThreadId, follow: &Follow, reset: Option<&'static str>) -> Step<Page> {
        let ns = match follow {
            Follow::One(ns) => ns,
            Follow::All => "",
        };
        let mut cursor = self.cursor_at(if self.summary.is_deleted() { 0 } else { self.summary.next_seq - 1 })?;
        let snapshot = match self.locate(ns, None)? {
            Some(latest) => {
                let view = self.view(name, &latest, true)?;
                cursor.set_base(ns, latest.record.seq, view.unresolved());
                view
            }
            None => self.empty_view(name, ns),
        };
        // A client that is cut off right after the reset must still get a snapshot.
        let unreachable = || encode_cursor(&Cursor { life: u64::MAX, ..cursor.clone() });
        let reset = reset.map(|reason| Event { name: "reset", id: unreachable(), data: line(&ResetEvent { reason }) });
        Ok(Page { snapshot: Some(snapshot), ..self.page(reset.into_iter().collect(), &cursor, false) })
    }

    /// Tells the record after the cursor and moves past it. False if it is gone.
    fn tell_next(&self, follow: &Follow, cursor: &mut Cursor, events: &mut Vec<Event>) -> Step<bool> {
        let Some(record) = self.at(cursor.seq + 1)? else { return Ok(false) };
        let mut after = Cursor { bases: cursor.bases.clone(), ..self.cursor_at(record.seq)? };
        let told = match record.body()? {
            Body::Checkpoint(header) if follow.includes(header.ns) => {
                let event = self.checkpoint_event(&Found::new(record)?, cursor.base(header.ns))?;
                after.set_base(header.ns, record.seq, &event.unresolved);
                let warning = header.warning.map(|detail| {
                    ("warning", line(&WarningEvent { checkpoint_id: event.id.clone(), detail: detail.to_owned() }))
                });
                [("checkpoint", line(&event))].into_iter().chain(warning).collect()
            }
            Body::Writes(writes) if follow.includes(writes.ns) && !self.is_late(record)? => {
                self.tell_writes(record.id()?, &writes)?
            }
            Body::Pruned { removed } => vec![("pruned", line(&PrunedEvent { removed }))],
            _ => Vec::new(),
        };
        let count = told.len();
        for (position, (name, data)) in told.into_iter().enumerate().skip(cursor.told.into()) {
            let halfway = || encode_cursor(&Cursor { told: position as u8 + 1, ..cursor.clone() });
            events.push(Event {
                name,
                id: if position + 1 == count { encode_cursor(&after) } else { halfway() },
                data,
            });
        }
        *cursor = after;
        Ok(true)
    }

    /// Whether these writes came from a run of the deleted thread, rather than just ahead of the run that reopened it.
    fn is_late(&self, writes: &Record) -> Step<bool> {
        match self.summary.origin {
            Origin::Deleted { reopened } if writes.seq < reopened => {
                Ok(self.at(reopened)?.is_none_or(|first| writes.lookup < first.lookup))
            }
            _ => Ok(false),
        }
    }

    fn checkpoint_event(&self, found: &Found, base: Option<Base>) -> Step<CheckpointEvent> {
        let ns = found.header.ns;
        let had_opaque = base.is_some_and(|base| base.has_opaque);
        let base = base.map_or(Ok(None), |base| self.at(base.seq))?.and_then(|record| Found::new(record).ok());
        let base = base.filter(|base| base.header.ns == ns);
        let base_bytes = base.as_ref().map(|base| self.manifest_bytes(base)).transpose()?;
        let before: Option<Manifest> = base_bytes.as_deref().map(decode).transpose()?;
        let bytes = self.manifest_bytes(found)?;
        let after: Manifest = decode(&bytes)?;
        self.gather(&after, &[])?;

        let mut old = before.as_ref().map(Manifest::by_name).unwrap_or_default();
        old.retain(|_, channel| is_shown(channel));
        let old_value = |channel| match (&before, channel) {
            (Some(before), Some(channel)) => Step::Ok(self.channel_json(ns, before, channel)?.and_then(Result::ok)),
            _ => Ok(None),
        };
        let (mut steps, mut unresolved) = (Vec::new(), IndexMap::new());
        for channel in after.channels.iter().filter(|channel| is_shown(channel)) {
            let previous = old.remove(channel.name);
            let unchanged = previous.is_some_and(|previous| previous.slot == channel.slot);
            if unchanged
                && !had_opaque
                && matches!(channel.slot, Slot::Stored { tag: "plain" | "msgpack" | "json", .. })
            {
                continue;
            }
            let value = self.channel_json(ns, &after, channel)?;
            if let Some(Err(reason)) = value {
                unresolved.insert(channel.name.to_owned(), reason);
            }
            if !unchanged {
                let path = patch::child_path("", channel.name);
                patch::diff(&mut steps, path, old_value(previous)?.as_deref(), value.and_then(Result::ok).as_deref());
            }
        }
        for channel in before.iter().flat_map(|before| &before.channels).filter(|gone| old.contains_key(gone.name)) {
            patch::diff(&mut steps, patch::child_path("", channel.name), old_value(Some(channel))?.as_deref(), None);
        }

        Ok(CheckpointEvent {
            id: found.id.to_owned(),
            parent_id: found.parent_id().map(str::to_owned),
            checkpoint_ns: ns.to_owned(),
            created_at: after.ts.to_owned(),
            metadata: view::metadata(Some(&found.header)),
            latest: found.header.latest,
            base_id: base.map(|base| base.id.to_owned()),
            patch: steps,
            unresolved,
        })
    }

    fn tell_writes(&self, id: &str, writes: &TaskWrites) -> Step<Vec<(&'static str, String)>> {
        self.require(writes.rows.iter().filter_map(|row| row.slot.seq()))?;
        let views = writes.rows.iter().map(|row| self.write_view(&writes.task, &writes.path, row, true));
        let event = WritesEvent {
            checkpoint_id: id.to_owned(),
            checkpoint_ns: writes.ns.to_owned(),
            task_id: writes.task.to_string(),
            writes: views.collect::<Step<_>>()?,
        };
        let mut told = vec![("writes", line(&event))];
        let WritesEvent { checkpoint_id, checkpoint_ns, task_id, writes } = event;
        if let Some(write) = writes.into_iter().find(|write| write.channel == INTERRUPT) {
            let (value, unresolved) = (write.value, write.unresolved);
            told.push((
                "interrupt",
                line(&InterruptEvent { checkpoint_id, checkpoint_ns, task_id, value, unresolved }),
            ));
        }
        Ok(told)
    }
}
