use std::{future::Future, sync::Arc, time::Duration};

use tokio::sync::{broadcast, watch};

use crate::api::{batch::*, error::*, events::*, names::*, policy::*, readable::*, status::*};

#[derive(Clone)]
pub struct Config {
    /// `postgres://…` or `sqlite://PATH`. The file and its folder are made if they are missing.
    pub database: String,
    /// The PostgreSQL schema that holds the tables. It is made if it is missing. Default `checkgate`.
    pub schema: String,
    /// 2 or more; one is kept for coordination. Default 5.
    pub sql_connections: u32,
    /// `redis://`, `rediss://`, `redis[s]+cluster://[user:password@]host:port,host:port` or
    /// `redis[s]+sentinel://[user:password@]host:port,host:port/service[/db]`. Refused with SQLite.
    pub redis: Option<String>,
    /// Unsynced bytes that this gateway holds before it refuses writes. Default 256 MiB.
    pub backlog_bytes: usize,
    /// Default 64 MiB.
    pub cache_bytes: usize,
    /// The least time between retention sweeps. Default 5 s.
    pub sweep_interval: Duration,
    /// The address that this gateway has bound. A later holder of it on this host proves that this one is gone.
    pub seat: String,
}

/// Cheap to clone. Dropping one of its futures never leaves an operation half done.
#[derive(Clone)]
pub struct Engine;

impl Engine {
    /// Connects, migrates and joins the other gateways. An error is one line that says what to fix, with no credentials.
    pub async fn start(config: Config, policy: Arc<dyn Policy>) -> Result<Self> {
        todo!()
    }
    /// Call once every namespace's policy is loaded.
    pub fn start_retention(&self) {
        todo!()
    }
    /// Refuses new operations, syncs, and leaves. An error means that a backlog stays in Redis.
    pub async fn shutdown(&self) -> Result<()> {
        todo!()
    }
    /// Also brings the engine's gauges up to date.
    pub fn status(&self) -> Status {
        todo!()
    }
    pub fn catalog(&self) -> Catalog {
        todo!()
    }

    /// Queues the operation before it returns, so the order of calls is the order of effects within a thread.
    pub fn execute(
        &self,
        namespace: &Namespace,
        operation: Operation,
    ) -> futures_util::future::BoxFuture<'static, Result<Answer>> {
        todo!()
    }

    pub async fn post(
        &self,
        namespace: &Namespace,
        thread: &ThreadId,
        ns: String,
        checkpoint: NewCheckpoint,
        conditions: Conditions,
    ) -> Result<Saved> {
        todo!()
    }
    pub async fn view(&self, namespace: &Namespace, get: Get) -> Result<Option<CheckpointView>> {
        todo!()
    }
    /// Without `values`, items have empty `values` and no values in `pending_writes`: an outline of the history.
    pub async fn views(&self, namespace: &Namespace, list: List, values: bool) -> Result<CheckpointViews> {
        todo!()
    }
    pub async fn thread(&self, namespace: &Namespace, thread: &ThreadId) -> Result<Option<ThreadView>> {
        todo!()
    }
    pub async fn threads(&self, namespace: &Namespace, search: ThreadSearch) -> Result<ThreadPage> {
        todo!()
    }
    pub async fn namespaces(&self, cursor: Option<String>) -> Result<NamespacePage> {
        todo!()
    }
    /// Waits until SQL has all of the thread, and retries it if it is a dead letter.
    pub async fn sync(&self, namespace: &Namespace, thread: &ThreadId) -> Result<()> {
        todo!()
    }
    /// At most 1,000.
    pub async fn dead_letters(&self, namespace: &Namespace) -> Result<Vec<DeadLetter>> {
        todo!()
    }

    /// With no cursor the page starts with a snapshot. A malformed cursor is `invalid_request`.
    pub async fn events(
        &self,
        namespace: &Namespace,
        thread: &ThreadId,
        follow: Follow,
        cursor: Option<String>,
    ) -> Result<EventPage> {
        todo!()
    }
    /// Hints from every gateway. They cost work only while a receiver exists. Treat lagging as `Change::Missed`.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        todo!()
    }
    /// Whether a thread of the namespace was deleted at or after this many milliseconds since 1970.
    pub async fn deleted_since(&self, namespace: &Namespace, since: u64) -> Result<bool> {
        todo!()
    }
}

/// Lets a blocked switch go on without the part that cannot be reached. Uses only `database` and `schema`.
/// False if nothing was blocked.
pub async fn accept_loss(config: &Config) -> Result<bool> {
    todo!()
}

/// Each namespace's configuration and the policy modules, kept in SQL for every gateway. The engine reads neither.
#[derive(Clone)]
pub struct Catalog;

pub struct CatalogEntry {
    pub namespace: Namespace,
    /// Rises with every change to the catalog, in commit order.
    pub revision: u64,
    pub document: String,
}

impl Catalog {
    /// The newest revision, within 250 ms of any gateway's change.
    pub fn revisions(&self) -> watch::Receiver<u64> {
        todo!()
    }
    /// Oldest change first.
    pub async fn changed_after(&self, revision: u64) -> Result<Vec<CatalogEntry>> {
        todo!()
    }
    pub async fn entry(&self, namespace: &Namespace) -> Result<Option<CatalogEntry>> {
        todo!()
    }
    /// Replaces the document if it is still at `expected` (`None`: there is none), and gives the new revision.
    /// In the same transaction it stores `new_module` as `(digest, bytes)` and removes the namespace's modules whose
    /// digests are not in `kept_modules`.
    pub async fn replace(
        &self,
        namespace: &Namespace,
        expected: Option<u64>,
        document: &str,
        new_module: Option<(&str, &[u8])>,
        kept_modules: &[String],
    ) -> Result<Option<u64>> {
        todo!()
    }
    pub async fn module(&self, namespace: &Namespace, digest: &str) -> Result<Option<Vec<u8>>> {
        todo!()
    }
}
