//! The operations of callers that speak JSON.

use super::{Engine, operations::Write};
use crate::{
    api::{
        batch::{Blob, Get, List},
        error::Result,
        events::{EventPage, Follow},
        limits,
        names::{Namespace, ThreadId},
        policy::Op,
        readable::{
            CheckpointView, CheckpointViews, Conditions, Json, NamespacePage, NewCheckpoint, Saved, ThreadPage,
            ThreadSearch, ThreadView,
        },
        status::DeadLetter,
    },
    model::{
        codec::decode,
        key::{Key, Scope, decode_cursor, encode_cursor},
        list::page_items,
        metadata::Filter,
        post::Post,
        record::{Body, Header},
        thread::Thread,
        view,
    },
    tasks::job::Terms,
    tiers::sql::{Candidate, ThreadQuery},
};

/// A search reads this many threads at a time, and gives a cursor after so many reads even if its page is not full.
const SEARCH_ROWS: usize = 250;
const SEARCH_READS: usize = 40;

/// The metadata of a thread's latest root checkpoint, if it passes the filter.
fn matching_metadata(latest: Option<&Header>, filter: Option<&Filter>) -> Option<Json> {
    filter.is_none_or(|filter| latest.is_some_and(|latest| filter.accepts(latest))).then(|| view::metadata(latest))
}

impl Engine {
    pub async fn post(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        ns: String,
        checkpoint: NewCheckpoint,
        conditions: Conditions,
    ) -> Result<Saved> {
        let mut post = Post::new(name.clone(), ns, checkpoint, conditions)?;
        let (bytes, metadata) = (post.size(), Some(&post.fields));
        let write = Write { thread: name, ns: &post.ns, op: Op::Checkpoint, bytes, metadata, interrupt: false };
        let (terms, guard) = (self.decide(namespace, &write)?, self.policy.guard(namespace));
        let operation = move |thread: &mut Thread| thread.post(&mut post, guard.as_deref());
        let done =
            self.submit_checkpoint(namespace, name, terms, operation, |posted| posted.warning.as_deref()).await?;
        Ok(Saved { durability: done.durability(), id: done.value.id, parent_id: done.value.parent })
    }

    pub async fn view(&self, namespace: &Namespace, get: Get) -> Result<Option<CheckpointView>> {
        let done = self.submit(namespace, &get.thread.clone(), Terms::Read, move |thread| {
            thread.locate(&get.ns, get.id.as_deref())?.map(|found| thread.view(&get.thread, &found, true)).transpose()
        });
        done.await.map(|done| done.value.map(|view| view.settle(done.unsynced)))
    }

    /// Without `values`, items have empty `values` and no values in `pending_writes`: an outline of the history.
    pub async fn views(&self, namespace: &Namespace, list: List, values: bool) -> Result<CheckpointViews> {
        let page = match values {
            true => self.list(namespace, list, true, |thread, name, found| thread.view(name, found, true)),
            false => self.list(namespace, list, false, |thread, name, found| thread.view(name, found, false)),
        };
        let page = page?.await?;
        let items = page.items.into_iter().map(|item| item.value.settle(item.unsynced)).collect();
        Ok(CheckpointViews { items, next: page.next })
    }

    pub async fn thread(&self, namespace: &Namespace, name: &ThreadId) -> Result<Option<ThreadView>> {
        let view = self.thread_view(namespace, name, None).await?;
        let sql = &self.shared.sql;
        let dead_letter = sql.dead_letter_count() > 0 && sql.is_parked(&Key::new(namespace, name)).await?;
        Ok(view.map(|view| ThreadView { dead_letter, ..view }))
    }

    async fn thread_view(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        filter: Option<Filter>,
    ) -> Result<Option<ThreadView>> {
        let done = self.submit(namespace, name, Terms::Read, move |thread| {
            let latest = thread.locate("", None)?;
            let metadata = matching_metadata(latest.as_ref().map(|latest| &latest.header), filter.as_ref());
            Ok(metadata.and_then(|metadata| thread.summary.view(metadata)))
        });
        let done = done.await?;
        let durability = done.durability();
        Ok(done.value.map(|view| ThreadView { durability, ..view }))
    }

    pub async fn threads(&self, namespace: &Namespace, search: ThreadSearch) -> Result<ThreadPage> {
        let limit = page_items(search.limit)?;
        let filter = search.metadata.map(|json| Filter::new(&Blob::plain(json))).transpose()?;
        let mut query = ThreadQuery {
            order: search.order,
            status: search.status,
            changed_since: search.changed_since.unwrap_or(0),
            labels: filter.as_ref().map(Filter::labels).unwrap_or_default(),
            below: search.cursor.as_deref().map(decode_cursor).transpose()?,
            limit: if filter.is_some() { SEARCH_ROWS } else { SEARCH_ROWS.min(limit + 1) },
            with_latest: true,
        };
        self.shared.settle_namespace(Some(Scope::of(namespace))).await?;
        let (mut items, mut bytes) = (Vec::new(), 0);
        'reads: for _ in 0..SEARCH_READS {
            let candidates = self.shared.sql.threads(namespace, &query).await?;
            for candidate in &candidates {
                if items.len() == limit || bytes > limits::PAGE_BYTES {
                    break 'reads;
                }
                query.below = Some((candidate.summary.updated_at, candidate.id));
                let view = self.searched_view(candidate, filter.as_ref()).await?;
                bytes += view.as_ref().map_or(0, |view| view.metadata.get().len());
                items.extend(view);
            }
            if candidates.len() < query.limit {
                return Ok(ThreadPage { items, next: None });
            }
        }
        Ok(ThreadPage { items, next: query.below.as_ref().filter(|_| limit > 0).map(encode_cursor) })
    }

    async fn searched_view(&self, candidate: &Candidate, filter: Option<&Filter>) -> Result<Option<ThreadView>> {
        let Candidate { summary, parked, latest, .. } = candidate;
        if let Some(name) = summary.name.as_ref().filter(|_| *parked) {
            let view = self.thread_view(&summary.namespace, name, filter.cloned()).await?;
            return Ok(view.map(|view| ThreadView { dead_letter: true, ..view }));
        }
        let latest = if let Ok(Body::Checkpoint(header)) = decode(latest) { Some(header) } else { None };
        Ok(matching_metadata(latest.as_ref(), filter).and_then(|metadata| summary.view(metadata)))
    }

    pub async fn namespaces(&self, cursor: Option<String>) -> Result<NamespacePage> {
        let after: Option<Namespace> = cursor.as_deref().map(decode_cursor).transpose()?;
        self.shared.settle_namespace(None).await?;
        let items =
            self.shared.sql.namespaces(after.as_ref().map_or("", Namespace::as_str), limits::PAGE_ITEMS).await?;
        let next = items.last().filter(|_| items.len() == limits::PAGE_ITEMS).map(encode_cursor);
        Ok(NamespacePage { items, next })
    }

    /// Waits until SQL has all of the thread, and retries it if it is a dead letter.
    pub async fn sync(&self, namespace: &Namespace, name: &ThreadId) -> Result<()> {
        let key = Key::new(namespace, name);
        self.shared.settle_thread(key).await?;
        self.unpark(&key).await
    }

    /// At most 1,000.
    pub async fn dead_letters(&self, namespace: &Namespace) -> Result<Vec<DeadLetter>> {
        Ok(self.shared.sql.dead_letters(namespace).await?)
    }

    /// With no cursor the page starts with a snapshot. A malformed cursor is `invalid_request`.
    pub async fn events(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        follow: Follow,
        cursor: Option<String>,
    ) -> Result<EventPage> {
        let (cursor, thread_name) = (cursor.as_deref().map(decode_cursor).transpose()?, name.clone());
        let done = self
            .submit(namespace, name, Terms::Read, move |thread| thread.events(&thread_name, &follow, cursor.as_ref()));
        done.await.map(|done| done.value.settle(done.unsynced))
    }

    /// Whether a thread of the namespace was deleted at or after this many milliseconds since 1970.
    pub async fn deleted_since(&self, namespace: &Namespace, since: u64) -> Result<bool> {
        self.shared.settle_namespace(Some(Scope::of(namespace))).await?;
        Ok(self.shared.sql.deleted_since(namespace, since).await?)
    }
}
