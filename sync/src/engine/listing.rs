//! Pages of checkpoints, of one thread or across a namespace.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream};

use super::{Engine, operations::THREADS_AT_ONCE};
use crate::{
    api::{
        batch::List,
        error::Result,
        names::{Namespace, ThreadId},
    },
    model::{
        Step,
        key::{Scope, encode_cursor},
        list::{Place, Query, cut},
        read::Found,
        record::Kind,
        thread::Thread,
    },
    tasks::job::{Done, Terms},
};

type Build<T> = fn(&Thread, &ThreadId, &Found) -> Step<T>;

pub(super) struct Page<T> {
    pub items: Vec<Done<T>>,
    pub next: Option<String>,
}

/// A checkpoint that may go on a page across threads.
struct Entry {
    place: Place,
    name: ThreadId,
    ns: String,
    bytes: usize,
}

impl Engine {
    /// `values` says whether `build` reads the checkpoints' values.
    pub(super) fn list<T: Send + 'static>(
        &self,
        namespace: &Namespace,
        mut list: List,
        values: bool,
        build: Build<T>,
    ) -> Result<BoxFuture<'static, Result<Page<T>>>> {
        let terms = if list.visit { Terms::Visit } else { Terms::Read };
        let (name, query) = (list.thread.take(), Query::new(list)?);
        let Some(name) = name else { return Ok(self.clone().list_across(namespace.clone(), query, build).boxed()) };
        let page = self.submit(namespace, &name.clone(), terms, move |thread| {
            let (page, more) = thread.list(0, &query, &query.low, values)?;
            let next = page.last().filter(|_| more).map(|last| encode_cursor(&last.place));
            Ok((
                thread
                    .build_page(page.iter().map(|listed| &listed.found), values, |found| build(thread, &name, found))?,
                next,
            ))
        });
        let page = page.map_ok(|Done { value: (items, next), unsynced }| Page {
            items: items.into_iter().map(|value| Done { value, unsynced }).collect(),
            next,
        });
        Ok(page.boxed())
    }

    /// SQL names the threads, and each of them then answers for itself, so no answer mixes the tiers.
    async fn list_across<T: Send + 'static>(
        self,
        namespace: Namespace,
        query: Query,
        build: Build<T>,
    ) -> Result<Page<T>> {
        if query.limit == 0 {
            return Ok(Page { items: Vec::new(), next: None });
        }
        self.shared.settle_namespace(Some(Scope::of(&namespace))).await?;
        let (entries, bottom) = self.entries(&namespace, Arc::new(query)).await?;
        let mut threads: HashMap<ThreadId, Vec<(usize, Entry)>> = HashMap::new();
        for (position, entry) in entries.into_iter().enumerate() {
            threads.entry(entry.name.clone()).or_default().push((position, entry));
        }
        let built = stream::iter(threads).map(|(name, entries)| {
            self.submit(&namespace, &name.clone(), Terms::Visit, move |thread| {
                let mut page = Vec::new();
                for (position, Entry { place, ns, .. }) in &entries {
                    page.extend(thread.locate(ns, Some(&place.id))?.map(|found| (*position, found)));
                }
                let items = thread
                    .build_page(page.iter().map(|(_, found)| found), true, |found| build(thread, &name, found))?;
                Ok(Vec::from_iter(page.iter().map(|(position, _)| *position).zip(items)))
            })
        });
        let mut items = Vec::new();
        for Done { value, unsynced } in built.buffer_unordered(THREADS_AT_ONCE).try_collect::<Vec<_>>().await? {
            items.extend(value.into_iter().map(|(position, value)| (position, Done { value, unsynced })));
        }
        items.sort_by_key(|(position, _)| *position);
        Ok(Page { items: items.into_iter().map(|(_, item)| item).collect(), next: bottom.as_ref().map(encode_cursor) })
    }

    /// The page's checkpoints in order, and the place that the next page starts below.
    async fn entries(&self, namespace: &Namespace, query: Arc<Query>) -> Result<(Vec<Entry>, Option<Place>)> {
        let (threads, mut bottom) = self.shared.sql.listed_threads(namespace, &query).await?;
        let low = bottom.as_ref().map_or(query.low.clone(), |bottom| Kind::Checkpoint.key(bottom.id.as_bytes()));
        let pages = stream::iter(threads).map(|(id, name)| {
            let (query, low) = (query.clone(), low.clone());
            self.submit(namespace, &name.clone(), Terms::Visit, move |thread| {
                let (page, more) = thread.list(id, &query, &low, true)?;
                let entries = page.into_iter().map(|listed| Entry {
                    name: name.clone(),
                    ns: listed.found.header.ns.to_owned(),
                    place: listed.place,
                    bytes: listed.bytes,
                });
                Ok((entries.collect::<Vec<_>>(), more))
            })
        });
        let mut entries = Vec::new();
        for Done { value: (page, more), .. } in pages.buffer_unordered(THREADS_AT_ONCE).try_collect::<Vec<_>>().await? {
            // The merged page holds only down to where every thread was read.
            bottom = bottom.max(page.last().filter(|_| more).map(|last| last.place.clone()));
            entries.extend(page);
        }
        entries.retain(|entry| bottom.as_ref().is_none_or(|bottom| entry.place >= *bottom));
        entries.sort_by(|a, b| b.place.cmp(&a.place));
        let is_long = entries.len() > query.limit;
        entries.truncate(query.limit);
        if cut(&mut entries, |entry| entry.bytes) || is_long {
            bottom = entries.last().map(|last| last.place.clone());
        }
        Ok((entries, bottom))
    }
}
