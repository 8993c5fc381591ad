//! Pages of a thread's checkpoints, greatest id first.

use std::collections::HashSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    Step,
    codec::decode,
    key::{decode_cursor, digest},
    metadata::Filter,
    read::{Found, answer_bytes, slots},
    record::{Header, Kind, Record, Slot, just_above},
    thread::Thread,
};
use crate::api::{batch::List, error::Result, limits, names::check_size};

const DEFAULT_PAGE_ITEMS: usize = 100;

/// A checkpoint's place in a list, which runs from the greatest place down.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub id: String,
    /// Orders threads in a list across them.
    pub thread: u64,
    /// A hash, since the name can be too long for a cursor.
    ns: [u8; 8],
}

pub struct Query {
    pub ns: Option<String>,
    pub filter: Option<Filter>,
    pub limit: usize,
    /// The bounds of the lookup keys.
    pub low: Bytes,
    pub high: Bytes,
    /// Only places below this one.
    pub below: Option<Place>,
}

pub struct Listed<'a> {
    pub found: Found<'a>,
    pub place: Place,
    /// The size of its state and writes.
    pub bytes: usize,
}

pub fn page_items(limit: Option<usize>) -> Result<usize> {
    let limit = limit.unwrap_or(DEFAULT_PAGE_ITEMS);
    check_size("the page, in items,", limit, limits::PAGE_ITEMS)?;
    Ok(limit)
}

impl Place {
    /// The place below every checkpoint of this thread with this id.
    pub fn bottom(id: String, thread: u64) -> Self {
        Self { id, thread, ns: [0; 8] }
    }
}

impl Query {
    pub fn new(list: List) -> Result<Self> {
        let key = |id: &str| Kind::Checkpoint.key(id.as_bytes());
        let below: Option<Place> = list.cursor.as_deref().map(decode_cursor).transpose()?;
        let (low, high) = list.id.map_or(Kind::Checkpoint.range(), |id| (key(&id), just_above(&key(&id))));
        let ceilings = [list.before.as_deref().map(key), below.as_ref().map(|place| just_above(&key(&place.id)))];
        Ok(Self {
            ns: list.ns,
            filter: list.filter.as_ref().map(Filter::new).transpose()?,
            limit: page_items(list.limit)?,
            low,
            high: ceilings.into_iter().flatten().fold(high, Ord::min),
            below,
        })
    }

    pub fn accepts(&self, header: &Header) -> bool {
        self.ns.as_deref().is_none_or(|ns| ns == header.ns)
            && self.filter.as_ref().is_none_or(|filter| filter.accepts(header))
    }
}

impl Thread {
    /// A page, and whether more may follow it. `weigh` ends it early once its values are large.
    pub fn list(&self, thread: u64, query: &Query, low: &Bytes, weigh: bool) -> Step<(Vec<Listed<'_>>, bool)> {
        self.check_complete()?;
        if query.limit == 0 {
            return Ok((Vec::new(), false));
        }
        let (low, high) = (low.clone(), query.high.clone());
        let (mut page, mut more) = match query.ns.as_deref() {
            None | Some("") => pick(thread, query, self.descend(low, high))?,
            Some(ns) if self.has_subgraph(ns)? => pick(thread, query, self.descend_subgraph(ns, low, high))?,
            Some(_) => (Vec::new(), false),
        };
        if weigh {
            // Oldest first, so that each manifest is one step from the last.
            for listed in page.iter_mut().rev() {
                listed.bytes = listed.bytes.saturating_add(self.state_bytes(&listed.found)?);
            }
            more |= cut(&mut page, |listed| listed.bytes);
        }
        Ok((page, more))
    }

    /// Builds an item from each checkpoint of a page.
    pub fn build_page<'a, T>(
        &self,
        page: impl DoubleEndedIterator<Item = &'a Found<'a>> + Clone,
        values: bool,
        build: impl Fn(&Found) -> Step<T>,
    ) -> Step<Vec<T>> {
        if values && !self.is_whole() {
            let mut seqs = Vec::new();
            for found in page.clone().rev() {
                seqs.extend(self.value_seqs(found)?);
            }
            self.require(seqs)?;
        }
        let mut items = page.rev().map(build).collect::<Step<Vec<_>>>()?;
        items.reverse();
        Ok(items)
    }

    /// The size of a checkpoint's values and writes.
    fn state_bytes(&self, found: &Found) -> Step<usize> {
        let bytes = self.manifest_bytes(found)?;
        Ok(answer_bytes(&decode(&bytes)?, &self.pending(found.header.ns, found.id, None)?))
    }

    /// The records that hold a checkpoint's values and writes.
    pub(super) fn value_seqs(&self, found: &Found) -> Step<Vec<u64>> {
        let bytes = self.manifest_bytes(found)?;
        let writes = self.pending(found.header.ns, found.id, None)?;
        Ok(slots(&decode(&bytes)?, &writes).filter_map(Slot::seq).collect())
    }
}

/// Ends a page with the item that takes it past its size. True if items were dropped.
pub fn cut<T>(page: &mut Vec<T>, bytes: impl Fn(&T) -> usize) -> bool {
    let (mut total, length) = (0_usize, page.len());
    page.retain(|item| {
        let fits = total <= limits::PAGE_BYTES;
        total = total.saturating_add(bytes(item));
        fits
    });
    page.len() < length
}

fn pick<'a>(
    thread: u64,
    query: &Query,
    records: impl Iterator<Item = Step<&'a Record>>,
) -> Step<(Vec<Listed<'a>>, bool)> {
    let mut page: Vec<Listed> = Vec::new();
    let (mut lookup, mut seen, mut bytes) = (&[][..], HashSet::new(), 0_usize);
    let mut more = false;
    for record in records {
        let full = page.len() >= query.limit || bytes > limits::PAGE_BYTES;
        let record = match record {
            Ok(record) if !record.is_checkpoint() => continue,
            // Checkpoints that share an id are gathered before they are ordered.
            Ok(record) if !full || record.lookup == lookup => record,
            Err(need) if !full => return Err(need),
            _ => {
                more = true;
                break;
            }
        };
        if record.lookup != lookup {
            lookup = &record.lookup;
            seen.clear();
        }
        let found = Found::new(record)?;
        // A checkpoint that was put again has older records too.
        if !seen.insert(found.header.ns) || !query.accepts(&found.header) {
            continue;
        }
        let ns = if found.header.ns.is_empty() { [0xff; 8] } else { digest([found.header.ns.as_bytes()]) };
        let place = Place { id: found.id.to_owned(), thread, ns };
        if query.below.as_ref().is_none_or(|below| place < *below) {
            let size = found.header.manifest.size.saturating_add(record.size());
            bytes = bytes.saturating_add(size);
            page.push(Listed { found, place, bytes: size });
        }
    }
    page.sort_by(|a, b| b.place.cmp(&a.place));
    more |= page.len() > query.limit;
    page.truncate(query.limit);
    Ok((page, more))
}
