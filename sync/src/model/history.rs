//! The history of delta channels: the writes since each one last had a value.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    Step,
    codec::decode,
    read::{Found, Pending},
    record::{Manifest, Slot},
    thread::Thread,
};
use crate::api::batch::{ChannelHistory, DeltaHistory};

/// What one ancestor adds to the history of the channels that were still open at it.
pub(super) struct Ancestor<'a> {
    pub found: Found<'a>,
    pub writes: Vec<Pending<'a>>,
    /// The channels whose history starts at its value.
    pub seeds: Vec<String>,
    /// The records that hold those values.
    pub seed_seqs: Vec<u64>,
}

impl Thread {
    /// Nearest ancestor first. The walk ends where every channel has a value, or at a missing or repeated parent.
    pub(super) fn ancestry<'a>(
        &'a self,
        target: &Found,
        mut open: HashSet<&str>,
        mut visited: impl FnMut(&Found, &HashSet<&str>) -> bool,
    ) -> Step<Vec<Ancestor<'a>>> {
        let mut ancestors: Vec<Ancestor> = Vec::new();
        while !open.is_empty()
            && let Some(found) = self.parent(ancestors.last().map_or(target, |last| &last.found))?
            && found.record.seq != target.record.seq
            && !visited(&found, &open)
        {
            let mut writes = self.pending(found.header.ns, found.id, None)?;
            writes.retain(|write| open.contains(write.row.channel));
            let bytes = self.manifest_bytes(&found)?;
            let mut channels = decode::<Manifest>(&bytes)?.channels;
            channels.retain(|channel| channel.slot != Slot::Absent && open.remove(channel.name));
            ancestors.push(Ancestor {
                found,
                writes,
                seeds: channels.iter().map(|channel| channel.name.to_owned()).collect(),
                seed_seqs: channels.iter().filter_map(|channel| channel.slot.seq()).collect(),
            });
        }
        Ok(ancestors)
    }

    /// Like [`Self::ancestry`], with every value at hand.
    pub(super) fn loaded_ancestry<'a>(&'a self, target: &Found, open: HashSet<&str>) -> Step<Vec<Ancestor<'a>>> {
        let mut seen = HashSet::new();
        let ancestors = self.ancestry(target, open, |found, _| !seen.insert(found.record.seq))?;
        self.require(ancestors.iter().flat_map(Ancestor::value_seqs))?;
        Ok(ancestors)
    }

    pub fn delta_history(&self, query: &DeltaHistory) -> Step<IndexMap<String, ChannelHistory>> {
        let mut histories: IndexMap<_, _> =
            query.channels.iter().map(|channel| (channel.clone(), ChannelHistory::default())).collect();
        let Some(target) = self.locate(&query.ns, query.id.as_deref())? else { return Ok(histories) };
        let open = query.channels.iter().map(String::as_str).collect();
        for ancestor in self.loaded_ancestry(&target, open)?.iter().rev() {
            if !ancestor.seeds.is_empty() {
                let bytes = self.manifest_bytes(&ancestor.found)?;
                let manifest: Manifest = decode(&bytes)?;
                let channels: HashMap<_, _> = manifest.by_name();
                for name in &ancestor.seeds {
                    histories[name].seed = self.blob(&channels[name.as_str()].slot)?;
                }
            }
            for write in &ancestor.writes {
                histories[write.row.channel].writes.push(self.write(write)?);
            }
        }
        Ok(histories)
    }
}

impl Ancestor<'_> {
    pub fn value_seqs(&self) -> impl Iterator<Item = u64> {
        self.writes.iter().filter_map(|write| write.row.slot.seq()).chain(self.seed_seqs.iter().copied())
    }
}

impl<'a> Manifest<'a> {
    /// The delta channels that have no value here.
    pub(super) fn open_channels(&self) -> HashSet<&'a str> {
        let mut open: HashSet<_> = self.delta_channels.iter().copied().collect();
        if !open.is_empty() {
            for channel in self.channels.iter().filter(|channel| channel.slot != Slot::Absent) {
                open.remove(channel.name);
            }
        }
        open
    }
}

/// Whether LangGraph keeps this channel for its own scheduling. `__root__` holds a state that has no named fields.
pub(super) fn is_internal(channel: &str) -> bool {
    is_trigger(channel) || (channel.starts_with("__") && channel != "__root__")
}

pub(super) fn is_trigger(channel: &str) -> bool {
    ["branch:", "join:", "start:"].iter().any(|prefix| channel.starts_with(prefix))
}
