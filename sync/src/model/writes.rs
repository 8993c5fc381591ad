//! Stores a task's pending writes. Their checkpoint may come later, or never.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    Step,
    change::Change,
    codec::decode,
    guard::Guard,
    now,
    put::{check_address, check_channel},
    read::Pending,
    record::{Body, Kind, Manifest, TaskWrites, WriteRow},
    thread::Thread,
};
use crate::api::{
    batch::{Blob, PutWrites},
    error::{Code, Result},
    limits,
    names::check_size,
};

pub const INTERRUPT: &str = "__interrupt__";
/// The task of a `Command`'s own writes, which a run sends again each time that it adds one.
const NULL_TASK: &str = "00000000-0000-0000-0000-000000000000";
/// A run that has stored no checkpoint this long after its writes is taken for dead.
const RIVAL_SECONDS: u64 = 60;

/// A write to one of these replaces the task's last. Any other is numbered by its place in the call, and the first wins.
fn special_index(channel: &str) -> Option<i32> {
    match channel {
        "__error__" => Some(-1),
        "__scheduled__" => Some(-2),
        INTERRUPT => Some(-3),
        "__resume__" => Some(-4),
        _ => None,
    }
}

pub fn validate(call: &PutWrites) -> Result<()> {
    check_address(&call.ns, &call.id)?;
    check_size("the task id", call.task.len(), limits::NAME_BYTES)?;
    check_size("the task path", call.path.len(), limits::PATH_BYTES)?;
    check_size("the call, in writes,", call.writes.len(), limits::CHANNELS)?;
    let repeated = call.writes.len() * (call.task.len() + call.path.len());
    check_size("the task's id and path, once for each write,", repeated, limits::REPEATED_BYTES)?;
    if call.indexes.as_ref().is_some_and(|indexes| indexes.len() != call.writes.len()) {
        return Err(Code::InvalidRequest.because("indexes must have one number for each write"));
    }
    call.writes.iter().try_for_each(|(channel, value)| check_channel(channel, Some(value)))
}

/// A task waits if it raised an interrupt and has no result.
fn waits<'a>(rows: impl Iterator<Item = &'a WriteRow<'a>> + Clone) -> bool {
    rows.clone().any(|row| row.channel == INTERRUPT) && rows.clone().all(|row| row.index < 0)
}

pub(super) fn waiting_tasks(writes: &[Pending]) -> u32 {
    let finished: HashSet<_> = writes.iter().filter(|write| write.row.index >= 0).map(|write| &*write.task).collect();
    writes.iter().filter(|write| write.row.channel == INTERRUPT && !finished.contains(&*write.task)).count() as u32
}

impl Thread {
    /// A delta channel is rebuilt from the first write of each task, so under `linear` that write decides the race:
    /// otherwise one run's checkpoint could win with the other's data. LangGraph sends no put after a refused write.
    pub fn check_rival_writes(&self, call: &PutWrites, guard: Option<&Guard>) -> Step<()> {
        let is_contested = call.ns.is_empty() && call.task != NULL_TASK && call.indexes.is_none();
        if !(is_contested && guard.is_some_and(Guard::refuses_rivals)) {
            return Ok(());
        }
        let Some(latest) = self.latest("")?.filter(|latest| latest.id == call.id) else { return Ok(()) };
        let mut earlier = self.pending("", &call.id, Some(&call.task))?;
        earlier.retain(|write| write.row.index >= 0 && (now() / 1000).saturating_sub(write.at) < RIVAL_SECONDS);
        if earlier.is_empty() {
            return Ok(());
        }
        let bytes = self.manifest_bytes(&latest)?;
        let delta_channels = decode::<Manifest>(&bytes)?.delta_channels;
        let stored: HashMap<_, _> = earlier.iter().map(|write| (write.row.index as usize, &write.row)).collect();
        for (position, (channel, blob)) in call.writes.iter().enumerate() {
            if !delta_channels.contains(&channel.as_str()) {
                continue;
            }
            let row = stored.get(&position).filter(|row| row.channel == channel);
            if row.map(|row| self.written_blob(row)).transpose()?.as_ref() != Some(blob) {
                return Err(Guard::rival_write(call.thread.as_str(), channel).into());
            }
        }
        Ok(())
    }

    pub fn put_writes(&mut self, call: &PutWrites) -> Step<()> {
        let Some((change, stored)) = self.plan_writes(call)? else { return Ok(()) };
        self.stage(change)?;
        self.last_written.extend(stored);
        Ok(())
    }

    /// The change, and the record that it stores for each channel with a large value.
    fn plan_writes(&self, call: &PutWrites) -> Step<Option<(Change, HashMap<String, u64>)>> {
        self.check_complete()?;
        let earlier = self.pending(&call.ns, &call.id, Some(&call.task))?;
        let new = self.effective_writes(call, &earlier)?;
        if new.is_empty() {
            return Ok(None);
        }

        // With no earlier write to go by, a large value most likely resembles the channel's current one.
        let unguided = new.values().any(|(name, blob)| blob.1.len() > 1024 && !self.last_written.contains_key(*name));
        let latest = unguided.then(|| self.manifest_bytes(&self.latest(&call.ns).ok()??).ok()).flatten();
        let latest: Option<Manifest> = latest.as_deref().map(decode).transpose()?;
        let current = latest.as_ref().map(Manifest::by_name).unwrap_or_default();

        let mut change = Change::write(self);
        let mut rows = Vec::with_capacity(new.len());
        for (index, (channel, blob)) in new {
            let similar =
                [self.last_written.get(channel).copied(), current.get(channel).and_then(|old| old.slot.seq())];
            rows.push(WriteRow { index, channel, slot: change.store(self, blob, similar) });
        }
        if call.ns.is_empty() && self.summary.latest.as_ref().is_some_and(|(id, _)| *id == call.id) {
            let earlier = earlier.iter().map(|write| &write.row);
            let waiting = change.summary.waiting.saturating_add(waits(earlier.clone().chain(&rows)).into());
            change.summary.waiting = waiting.saturating_sub(waits(earlier).into());
        }
        let stored = rows.iter().filter_map(|row| Some((row.channel.to_owned(), row.slot.seq()?))).collect();
        let at = change.summary.written_at / 1000;
        let writes = TaskWrites { ns: &call.ns, task: (*call.task).into(), path: (*call.path).into(), at, rows };
        change.add(Kind::Checkpoint.key(call.id.as_bytes()), 0, &Body::Writes(writes));
        Ok(Some((change, stored)))
    }

    /// The rows of the call that change anything, by index.
    fn effective_writes<'a>(
        &self,
        call: &'a PutWrites,
        earlier: &[Pending],
    ) -> Step<BTreeMap<i32, (&'a str, &'a Blob)>> {
        let mut new = BTreeMap::new();
        for (position, (channel, blob)) in call.writes.iter().enumerate() {
            let index = match &call.indexes {
                Some(indexes) => indexes[position],
                None => special_index(channel).unwrap_or(position as i32),
            };
            new.insert(index, (channel.as_str(), blob));
        }
        for Pending { row, path, .. } in earlier {
            if let Some((_, blob)) = new.get(&row.index)
                && (row.index >= 0
                    || call.indexes.is_some()
                    || (**path == call.path && self.written_blob(row)? == **blob))
            {
                new.remove(&row.index);
            }
        }
        Ok(new)
    }
}
