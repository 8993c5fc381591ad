//! The durable tier: PostgreSQL or SQLite, through the same statements.
//!
//! Every statement runs in an explicit transaction and none is prepared by name, which is what PgBouncer's transaction
//! mode needs. Connections are pooled here, because sqlx's pool adds two round trips to each use and waits for ever on
//! a server that has frozen. A transaction that does not commit takes its connection with it.

mod catalog;
mod control;
mod dead_letters;
mod inbox;
mod load;
mod lookup;
mod migrate;
mod search;
mod statement;
mod store;

use std::{fs::File, path::Path, str::FromStr, sync::atomic::AtomicU64, time::Duration};

pub use catalog::CatalogEntry;
pub use inbox::Letter;
pub use load::{History, Known, Looked};
use parking_lot::Mutex;
pub use search::{Candidate, ThreadQuery};
use sqlx::{
    ConnectOptions,
    postgres::PgConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use statement::{Connection, Transaction};
pub use store::Chain;
use tokio::{sync::Semaphore, time::timeout};

use super::{Fault, Tiered, check_credentials, misconfigured};
use crate::{api::error::Result, epoch::control::Era, model::key::digest};

const BEGIN_TIMEOUT: Duration = Duration::from_secs(8);
/// A gateway that freezes in a transaction holds its locks for this long, plus the time that its upload may take.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const READ_IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The server gives up before the gateway does. A backend that waits does not notice that its client has left, and
/// would go on counting as a connection.
const LOCK_TIMEOUT: Duration = Duration::from_secs(7);
const COORDINATION_LOCK_TIMEOUT: Duration = Duration::from_millis(1_500);
const SERVER_STATEMENT_TIMEOUT: Duration = Duration::from_secs(55);
const WAIT_FOR_LOCKS: &str = "SET LOCAL lock_timeout = 0;";
const SLOWEST_BYTES_PER_MS: u64 = 4_000;
/// Every statement here goes by an index. With few or old statistics the planner would rather read a whole table.
const BY_INDEX: &str = "SET LOCAL jit = off; SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;";

pub struct Sql {
    target: Target,
    /// What `@` stands for in a statement.
    prefix: String,
    /// The advisory lock that writers share and that a change of era takes alone.
    fence_lock: i64,
    idle: Mutex<Vec<Connection>>,
    shared: Semaphore,
    /// One connection that requests cannot use up: for coordination, or SQLite's one writer.
    reserved: Semaphore,
    size: usize,
    /// As of the last pulse, and any that this gateway has parked since.
    dead_letters: AtomicU64,
}

enum Target {
    Postgres { options: Box<PgConnectOptions>, schema: String },
    Sqlite { options: Box<SqliteConnectOptions>, _lock: File },
}

#[derive(Clone, Copy)]
enum Access {
    /// Reads one snapshot, of this era if one is given.
    Read(Option<Era>),
    Write {
        fence: Option<Era>,
        bytes: usize,
    },
    Coordinate,
}

impl Sql {
    /// Connects and migrates.
    pub async fn open(url: &str, schema: &str, connections: u32) -> Result<Self> {
        let target = Target::parse(url, schema)?;
        let prefix = match &target {
            Target::Postgres { .. } => format!("\"{}\".", schema.replace('"', "\"\"")),
            Target::Sqlite { .. } => String::new(),
        };
        let size = connections.max(2) as usize;
        let sql = Self {
            target,
            fence_lock: i64::from_be_bytes(digest([b"checkgate", schema.as_bytes()])) >> 1,
            prefix,
            idle: Mutex::default(),
            shared: Semaphore::new(size - 1),
            reserved: Semaphore::new(1),
            size,
            dead_letters: AtomicU64::new(0),
        };
        sql.migrate().await.map_err(|fault| misconfigured(format!("cannot use --database: {fault}")))?;
        Ok(sql)
    }

    /// Whether other gateways may use this database too.
    pub fn is_shared(&self) -> bool {
        matches!(self.target, Target::Postgres { .. })
    }

    /// How many connections are open, and how many of them are in use.
    pub fn connections(&self) -> (usize, usize) {
        let busy = self.size - self.shared.available_permits() - self.reserved.available_permits();
        (busy + self.idle.lock().len(), busy)
    }

    /// Lets SQLite fold its log into the file.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        _ = timeout(BEGIN_TIMEOUT, futures_util::future::join_all(idle.into_iter().map(Connection::close))).await;
    }

    async fn begin(&self, access: Access) -> Tiered<Transaction<'_>> {
        let late = |_| Fault::Away("the database did not answer in time".to_owned());
        timeout(BEGIN_TIMEOUT, self.begin_unhurried(access)).await.map_err(late)?
    }

    async fn begin_unhurried(&self, access: Access) -> Tiered<Transaction<'_>> {
        let permits = match access {
            Access::Coordinate => &self.reserved,
            Access::Write { .. } if !self.is_shared() => &self.reserved,
            _ => &self.shared,
        };
        let permit = permits.acquire().await.expect("the semaphores are never closed");
        let (opening, fence) = self.opening(access);
        let idle = self.idle.lock().pop();
        let mut begun = None;
        if let Some(mut connection) = idle {
            // The server may have closed it while it was idle.
            begun = connection.script(&opening).await.ok().map(|rows| (connection, rows));
        }
        let (connection, rows) = match begun {
            Some(begun) => begun,
            None => {
                let mut connection = self.target.connect().await?;
                let rows = connection.script(&opening).await?;
                (connection, rows)
            }
        };
        let transaction = Transaction { sql: self, connection, _permit: permit };
        if let (Some(fence), Some(row)) = (fence, rows.last())
            && (row.number(0)?, row.number(1)?) != (fence.epoch, fence.phase as u64)
        {
            transaction.commit().await?;
            return Err(Fault::Switch);
        }
        Ok(transaction)
    }

    /// What starts a transaction in one round trip, and the era that its last row has to name.
    fn opening(&self, access: Access) -> (String, Option<Era>) {
        let begin = |mode: &str, idle: Duration, lock: Duration| {
            let (idle, lock, statement) = (idle.as_millis(), lock.as_millis(), SERVER_STATEMENT_TIMEOUT.as_millis());
            format!(
                "BEGIN ISOLATION LEVEL {mode}; SET LOCAL idle_in_transaction_session_timeout = {idle};
                 SET LOCAL lock_timeout = {lock}; SET LOCAL statement_timeout = {statement}; {BY_INDEX}"
            )
        };
        let write = |bytes: usize, lock| {
            begin("READ COMMITTED", IDLE_TIMEOUT + Duration::from_millis(bytes as u64 / SLOWEST_BYTES_PER_MS), lock)
        };
        let (mut opening, fence) = match access {
            Access::Read(_) if !self.is_shared() => ("BEGIN".to_owned(), None),
            _ if !self.is_shared() => ("BEGIN IMMEDIATE".to_owned(), None),
            Access::Read(fence) => (begin("REPEATABLE READ READ ONLY", READ_IDLE_TIMEOUT, LOCK_TIMEOUT), fence),
            Access::Write { fence, bytes } => (
                format!("{} SELECT pg_advisory_xact_lock_shared({});", write(bytes, LOCK_TIMEOUT), self.fence_lock),
                fence,
            ),
            Access::Coordinate => (write(0, COORDINATION_LOCK_TIMEOUT), None),
        };
        if fence.is_some() {
            opening += &format!("SELECT epoch, phase FROM {}control", self.prefix);
        }
        (opening, fence)
    }

    fn literal(&self, bytes: &[u8]) -> String {
        let hex = hex::encode(bytes);
        if self.is_shared() { format!("decode('{hex}', 'hex')") } else { format!("x'{hex}'") }
    }
}

impl Target {
    fn parse(url: &str, schema: &str) -> Result<Self> {
        if let Some(path) = url.strip_prefix("sqlite://") {
            return Self::sqlite(Path::new(path));
        }
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(misconfigured("--database must start with postgres:// or sqlite://"));
        }
        if !(1..=63).contains(&schema.len()) {
            return Err(misconfigured("--schema must be 1 to 63 bytes long"));
        }
        check_credentials("--database", url)?;
        let options = PgConnectOptions::from_str(url)
            .map_err(|error| misconfigured(format!("--database is not a valid URL: {error}")))?
            .application_name("checkgate")
            .statement_cache_capacity(0)
            .extra_float_digits(None)
            .disable_statement_logging();
        Ok(Self::Postgres { options: Box::new(options), schema: schema.to_owned() })
    }

    fn sqlite(path: &Path) -> Result<Self> {
        let unusable = |error| misconfigured(format!("cannot use {}: {error}; change --database", path.display()));
        if path.file_name().is_none() || path.is_dir() || path == Path::new(":memory:") {
            return Err(misconfigured("--database must name a file, as in sqlite://checkgate-data/checkgate.db"));
        }
        std::fs::create_dir_all(path.parent().unwrap_or(path)).map_err(unusable)?;
        File::options().create(true).append(true).open(path).map_err(unusable)?;
        // Another name for the same file must meet the same lock.
        let path = path.canonicalize().map_err(unusable)?;
        let lock = File::create(path.with_added_extension("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|_| {
            misconfigured(format!("another gateway is using {}; to run several, use PostgreSQL", path.display()))
        })?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "on")
            .pragma("journal_size_limit", "16777216")
            .disable_statement_logging();
        Ok(Self::Sqlite { options: Box::new(options), _lock: lock })
    }

    async fn connect(&self) -> Tiered<Connection> {
        let connection = match self {
            Self::Postgres { options, .. } => options.connect().await.map(Connection::Postgres),
            Self::Sqlite { options, .. } => options.connect().await.map(Connection::Sqlite),
        };
        connection.map_err(|error| Fault::Away(Fault::from(error).to_string()))
    }
}
