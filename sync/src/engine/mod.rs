//! The front of the engine: starting, stopping, and the way in to a thread's actor.

mod catalog;
mod listing;
mod operations;
mod readable;
mod retention;
mod rewrites;
mod status;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use catalog::Catalog;
use parking_lot::Mutex;
use tokio::{
    sync::broadcast,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{
        error::{Code, Result},
        events::Change,
        names::{Namespace, ThreadId},
        policy::Policy,
    },
    epoch::{
        control::{Amendment, Control},
        driver::Driver,
    },
    model::{Step, commit::Summary, key::Key, thread::Thread},
    tasks::{
        Shared,
        direct::Direct,
        job::{Done, Job, Terms},
        monitor,
        serving::{PATIENCE, Serving, Tier},
    },
    tiers::{redis::Address, sql::Sql},
};

#[derive(Clone)]
pub struct Config {
    /// `postgres://…` or `sqlite://PATH`. The file and its folder are made if they are missing.
    pub database: String,
    /// The PostgreSQL schema that holds the tables. It is made if it is missing.
    pub schema: String,
    /// 2 or more; one is kept for coordination.
    pub sql_connections: u32,
    /// `redis://`, `rediss://`, `redis[s]+cluster://[user:password@]host:port,host:port` or
    /// `redis[s]+sentinel://[user:password@]host:port,host:port/service[/db]`. Refused with SQLite.
    pub redis: Option<String>,
    /// Unsynced bytes that this gateway holds before it refuses writes.
    pub backlog_bytes: usize,
    pub cache_bytes: usize,
    /// The least time between retention sweeps.
    pub sweep_interval: Duration,
    /// The address that this gateway has bound. A later holder of it on this host proves that this one is gone.
    pub seat: String,
}

/// Cheap to clone. Dropping one of its futures never leaves an operation half done.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    policy: Arc<dyn Policy>,
    running: Arc<Running>,
}

struct Running {
    has_redis: bool,
    sweep_interval: Duration,
    /// Absent with SQLite, which has one gateway.
    driver: Mutex<Option<JoinHandle<Result<()>>>>,
    leave: CancellationToken,
    /// Ends the background tasks.
    stopped: CancellationToken,
}

impl Engine {
    /// Connects, migrates and joins the other gateways. An error is one line that says what to fix, with no credentials.
    pub async fn start(config: Config, policy: Arc<dyn Policy>) -> Result<Self> {
        let address = config.redis.as_deref().map(Address::parse).transpose()?;
        if address.is_some() && config.database.starts_with("sqlite:") {
            return Err(Code::InvalidRequest.because("--redis needs PostgreSQL; add --database postgres://…"));
        }
        let sql = Sql::open(&config.database, &config.schema, config.sql_connections).await?;
        let shared = Shared::new(sql, config.cache_bytes, config.backlog_bytes);
        let (leave, stopped) = (CancellationToken::new(), CancellationToken::new());
        let mut driver = None;
        if shared.sql.is_shared() {
            driver = Some(tokio::spawn(Driver::new(shared.clone(), address, &config.seat).await?.run(leave.clone())));
        } else {
            shared.state.replicas.store(1, Relaxed);
            shared.state.leads.store(true, Relaxed);
            shared.serving.send_replace(Serving::On(Tier::Direct(Direct::start(&shared, Control::new(0).era))));
        }
        tokio::spawn(stopped.clone().run_until_cancelled_owned(monitor::keep_pulse(shared.clone())));
        tokio::spawn(stopped.clone().run_until_cancelled_owned(monitor::retry_dead_letters(shared.clone())));
        // A gateway that cannot serve yet still starts, so that it can say why.
        _ = timeout(Duration::from_secs(2), shared.tier()).await;
        let (has_redis, sweep_interval) = (config.redis.is_some(), config.sweep_interval);
        let running = Arc::new(Running { has_redis, sweep_interval, driver: Mutex::new(driver), leave, stopped });
        Ok(Self { shared, policy, running })
    }

    /// Refuses new operations, syncs, and leaves. An error means that a backlog stays in Redis.
    pub async fn shutdown(&self) -> Result<()> {
        self.shared.stopping.cancel();
        let idle = async {
            while !self.shared.threads.are_idle() {
                sleep(Duration::from_millis(5)).await;
            }
        };
        _ = timeout(PATIENCE, idle).await;
        self.running.leave.cancel();
        let driver = self.running.driver.lock().take();
        let left = match driver {
            Some(driver) => driver.await.unwrap_or_else(|error| Err(Code::Internal.because(error.to_string()))),
            None => Ok(()),
        };
        self.running.stopped.cancel();
        self.shared.sql.close().await;
        left
    }

    pub fn catalog(&self) -> Catalog {
        Catalog(self.shared.clone())
    }

    /// Hints from every gateway. Treat lagging as `Change::Missed`.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.shared.changes.subscribe()
    }

    /// Queues the operation before it returns.
    fn submit<T, F>(
        &self,
        namespace: &Namespace,
        name: &ThreadId,
        terms: Terms,
        operation: F,
    ) -> impl Future<Output = Result<Done<T>>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&mut Thread) -> Step<T> + Send + 'static,
    {
        let (job, answer) = Job::new(terms, operation);
        self.enqueue(namespace, name, job);
        answer
    }

    fn enqueue(&self, namespace: &Namespace, name: &ThreadId, job: Job) {
        self.shared.submit(Key::new(namespace, name), || Summary::new(namespace.clone(), Some(name.clone())), job);
    }
}

/// Lets a blocked switch go on without the part that cannot be reached. Uses only `database` and `schema`.
/// False if nothing was blocked.
pub async fn accept_loss(config: &Config) -> Result<bool> {
    if config.database.starts_with("sqlite:") {
        return Ok(false);
    }
    let sql = Sql::open(&config.database, &config.schema, 2).await?;
    let (control, _) = sql.control().await?;
    Ok(sql.amend(control.era, &Amendment::AcceptLoss).await?)
}
