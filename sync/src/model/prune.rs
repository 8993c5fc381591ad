//! Removes a thread, or some of its checkpoints with all that only they used.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;

use super::{
    Halt, Need, Step,
    change::Change,
    codec::{decode, encode},
    commit::Origin,
    history::is_internal,
    metadata::{COUNTERS, Metadata},
    now,
    packing::pack,
    read::Found,
    record::{Body, Header, Kind, Manifest, Record, Slot, TaskWrites},
    thread::Thread,
    writes::waiting_tasks,
};
use crate::api::{error::Result, limits};

/// Writes with no checkpoint may belong to a put in flight. After this long they do not.
pub const ORPHAN_SECONDS: u64 = 60 * 60;

/// Every checkpoint, by `checkpoint_ns` and id.
type Checkpoints<'a> = BTreeMap<(&'a str, &'a str), Found<'a>>;
type Kept<'a> = HashSet<(&'a str, &'a str)>;

fn is_recent(writes: &TaskWrites) -> bool {
    (now() / 1000).saturating_sub(writes.at) < ORPHAN_SECONDS
}

impl Thread {
    pub fn delete(&mut self) -> Result<()> {
        if self.head.number == 0 || (self.summary.is_deleted() && self.summary.bytes == 0) {
            return Ok(());
        }
        let mut change = Change::wipe(self);
        change.summary.origin = Origin::Deleted { reopened: 0 };
        if !self.summary.is_deleted() {
            change.summary.deleted_at = now();
        }
        self.stage(change)
    }

    /// Keeps the latest and the `keep` greatest of each `checkpoint_ns`, and all that they are rebuilt from.
    pub fn prune(&mut self, keep: usize) -> Step<u64> {
        let all = self.all_checkpoints()?;
        let kept = self.survivors(&all, keep)?;
        let (change, removed) = self.plan_removal(&all, &kept)?;
        change.map(|change| self.stage(change)).transpose()?;
        Ok(removed)
    }

    pub fn delete_runs(&mut self, runs: &HashSet<String>) -> Step<u64> {
        let all = self.all_checkpoints()?;
        let mut kept = Kept::new();
        for (address, found) in &all {
            if !Metadata::of(&found.header)?.text("run_id").is_some_and(|run| runs.contains(run)) {
                kept.insert(*address);
            }
        }
        let (change, removed) = self.plan_removal(&all, &kept)?;
        change.map(|change| self.stage(change)).transpose()?;
        Ok(removed)
    }

    fn all_checkpoints(&self) -> Step<Checkpoints<'_>> {
        self.check_complete()?;
        if !self.is_whole() {
            return Err(Halt::Need(Need::Whole));
        }
        let found = self.records.values().filter(|record| record.is_checkpoint()).map(Found::new);
        Ok(found.map(|found| found.map(|found| ((found.header.ns, found.id), found))).collect::<Result<_>>()?)
    }

    fn survivors<'a>(&'a self, all: &Checkpoints<'a>, keep: usize) -> Step<Kept<'a>> {
        let all_in_order: Vec<&Found> = all.values().collect();
        let (mut kept, mut heads, mut roots) = (Kept::new(), Vec::new(), Kept::new());
        // The root comes first, and decides which calls of subgraphs are over.
        for graph in all_in_order.chunk_by(|a, b| a.header.ns == b.header.ns) {
            let ns = graph[0].header.ns;
            let Some(latest) = self.latest(ns)? else { continue };
            let metadata = Metadata::for_langgraph(&latest.header)?;
            let caller = metadata.0.get("parents").and_then(|parents| parents.get("")?.as_str());
            if ns.contains(':') && caller.is_some_and(|id| all.contains_key(&("", id)) && !roots.contains(&("", id))) {
                continue;
            }
            heads.clear();
            heads.extend(graph.iter().rev().take(keep).map(|found| (*found).clone()).chain([latest]));
            kept.extend(heads.iter().map(|head| (ns, head.id)));
            let mut walked = HashMap::new();
            for head in &heads {
                let bytes = self.manifest_bytes(head)?;
                let manifest: Manifest = decode(&bytes)?;
                // The parent's writes stay even if the parent itself is not stored.
                for send in self.sends(head, &manifest)? {
                    kept.insert((ns, send.record.id()?));
                }
                self.keep_delta_ancestors(head, &manifest, &mut kept, &mut walked)?;
            }
            if ns.is_empty() {
                roots.extend(heads.iter().map(|head| (ns, head.id)));
            }
        }
        Ok(kept)
    }

    /// `walked` holds, for each ancestor visited so far, the channels that were followed through it.
    fn keep_delta_ancestors<'a>(
        &'a self,
        head: &Found,
        manifest: &Manifest,
        kept: &mut Kept<'a>,
        walked: &mut HashMap<u64, HashSet<String>>,
    ) -> Step<()> {
        let mut open = manifest.open_channels();
        let metadata = Metadata::for_langgraph(&head.header)?;
        if metadata.text("source") != Some("loop") && !metadata.0.contains_key(COUNTERS) {
            // Nothing says which channels are delta channels here, so any without a value may be one.
            let absent = manifest.channels.iter().filter(|channel| channel.slot == Slot::Absent);
            open.extend(absent.map(|channel| channel.name).filter(|name| !is_internal(name)));
        }
        let mut joins_a_kept_chain = false;
        let ancestors = self.ancestry(head, open, |found, open| {
            let followed = walked.entry(found.record.seq).or_default();
            let repeated = open.iter().all(|name| followed.contains(*name));
            followed.extend(open.iter().map(|name| (*name).to_owned()));
            joins_a_kept_chain = repeated && kept.contains(&(found.header.ns, found.id));
            repeated
        })?;
        let last_needed =
            ancestors.iter().rposition(|ancestor| !ancestor.writes.is_empty() || !ancestor.seeds.is_empty());
        let count = if joins_a_kept_chain { ancestors.len() } else { last_needed.map_or(0, |last| last + 1) };
        kept.extend(ancestors[..count].iter().map(|ancestor| (ancestor.found.header.ns, ancestor.found.id)));
        Ok(())
    }

    fn plan_removal(&self, all: &Checkpoints, kept: &Kept) -> Step<(Option<Change>, u64)> {
        let mut survivors: Vec<&Found> = all.iter().filter(|(key, _)| kept.contains(key)).map(|pair| pair.1).collect();
        let removed = (all.len() - survivors.len()) as u64;
        let is_stray = |record: &Record| {
            matches!(record.body(), Ok(Body::Writes(writes))
            if !is_recent(&writes) && !record.id().is_ok_and(|id| all.contains_key(&(writes.ns, id)) || kept.contains(&(writes.ns, id))))
        };
        if removed == 0 && !self.records.values().any(is_stray) {
            return Ok((None, 0));
        }
        survivors.sort_by_key(|found| found.record.seq);
        let live = self.live_records(all, kept, &survivors)?;
        let mut change = Change::upkeep(self);
        for record in self.records.values() {
            if !live.contains(&record.seq) {
                change.remove(self, record);
            } else if record.base != 0 && !live.contains(&record.base) {
                change.remove(self, record);
                change.insert(self.repack(record, &live)?);
            }
        }
        change.add(Bytes::new(), 0, &Body::Pruned { removed });

        let summary = &mut change.summary;
        (summary.checkpoints, summary.updated_at) = (survivors.len() as u64, now());
        summary.pinned.retain(|(ns, id)| kept.contains(&(ns, id)));
        if summary.latest.as_ref().is_some_and(|(id, _)| !kept.contains(&("", id))) {
            let greatest = survivors.iter().filter(|found| found.header.ns.is_empty()).max_by_key(|found| found.id);
            summary.latest = greatest.map(|found| (found.id.to_owned(), found.record.seq));
            let writes = greatest.map(|found| self.pending("", found.id, None)).transpose()?;
            summary.waiting = waiting_tasks(&writes.unwrap_or_default());
        }
        Ok((Some(change), removed))
    }

    fn live_records(&self, all: &Checkpoints, kept: &Kept, survivors: &[&Found]) -> Step<HashSet<u64>> {
        let (mut live, mut markers, mut transcripts) = (HashSet::new(), HashSet::new(), HashSet::new());
        for found in survivors {
            live.insert(found.record.seq);
            markers.extend(Metadata::of(&found.header)?.labels(&Metadata::default()));
            markers.insert(Kind::Subgraph.hashed_key(&[found.header.ns]));
            let bytes = self.manifest_bytes(found)?;
            for slot in decode::<Manifest>(&bytes)?.slots() {
                live.extend(slot.seq());
                let mut next = if let Slot::Transcript { id, .. } = slot { Some(*id) } else { None };
                while let Some(id) = next
                    && transcripts.insert(Kind::Transcript.hashed_key(&[found.header.ns, id]))
                {
                    next = self.last_append(found.header.ns, id)?.and_then(|append| Some(append.fork?.0));
                }
            }
        }
        let (low, high) = Kind::Receipt.range();
        for receipt in self.descend(low, high).take(limits::IDEMPOTENCY_KEYS) {
            live.insert(receipt?.seq);
        }
        for record in self.records.values() {
            if markers.remove(&record.lookup) || transcripts.contains(&record.lookup) {
                live.insert(record.seq);
            } else if let Body::Writes(writes) = record.body()? {
                let address = (writes.ns, record.id()?);
                let awaited = !all.contains_key(&address) && is_recent(&writes);
                if awaited || kept.contains(&address) {
                    live.insert(record.seq);
                    live.extend(writes.rows.iter().filter_map(|row| row.slot.seq()));
                }
            }
        }
        Ok(live)
    }

    /// The same record, as a difference from the nearest base that stays.
    fn repack(&self, record: &Record, live: &HashSet<u64>) -> Step<Record> {
        let bytes = self.unpack(record.seq)?;
        let mut base = record.base;
        while base != 0 && !live.contains(&base) {
            base = self.record(base)?.base;
        }
        let (base, delta) = pack(self.base(base).filter(|base| base.resembles(&bytes)), &bytes);
        let body = match record.body()? {
            Body::Checkpoint(header) => Body::Checkpoint(Header { manifest: delta, ..header }),
            _ => Body::Value(delta),
        };
        Ok(Record { base, data: encode(&body).into(), ..record.clone() })
    }
}
