//! Connections to Redis, and scripts run over them. A link is never mended: after a failure a new one is made.

use std::{borrow::Cow, time::Duration};

use deadpool_redis::{Manager, Pool};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, RedisError, RedisResult,
    ServerErrorKind, TlsMode,
    aio::{MultiplexedConnection, PubSubStream},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    io::tcp::TcpSettings,
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
};
use tokio::time::timeout;

use super::address::{Address, Topology};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const CLUSTER_PARTITIONS: usize = 64;

/// Replies come in order, so each kind of work has a connection of its own.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Requests,
    Sync,
    Watch,
}
const LANES: usize = 3;

#[derive(Clone)]
pub struct Link {
    lanes: Vec<Connection>,
    /// Any of these hears what is published.
    nodes: Vec<ConnectionInfo>,
}

#[derive(Clone)]
enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(super) struct Script {
    source: String,
    hash: String,
}

/// `flags` says what the script may do on a Redis that is full or read-only; without them it is refused there.
macro_rules! script {
    ($name:ident, $flags:literal, $body:expr) => {
        static $name: std::sync::LazyLock<$crate::tiers::redis::link::Script> =
            std::sync::LazyLock::new(|| $crate::tiers::redis::link::Script::new($flags, $body));
    };
}
pub(super) use script;

impl Script {
    pub fn new(flags: &str, body: &str) -> Self {
        let source = format!("#!lua flags={flags}\n{}\n{body}", include_str!("scripts/prelude.lua"));
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }
}

pub(super) struct Call<'a> {
    script: &'static Script,
    keys: Vec<String>,
    args: Vec<Cow<'a, [u8]>>,
}

impl<'a> Call<'a> {
    pub fn new(script: &'static Script) -> Self {
        Self { script, keys: Vec::new(), args: Vec::new() }
    }

    pub fn key(mut self, key: String) -> Self {
        self.keys.push(key);
        self
    }

    pub fn arg(mut self, arg: impl Into<Cow<'a, [u8]>>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn text(self, arg: impl ToString) -> Self {
        self.arg(arg.to_string().into_bytes())
    }

    pub fn bytes(&self) -> usize {
        self.args.iter().map(|arg| arg.len()).sum()
    }

    fn command(&self, name: &str, script: &str) -> redis::Cmd {
        let count = 3 + self.keys.len() + self.args.len();
        let mut command = redis::Cmd::with_capacity(count, self.bytes() + 100 * (1 + self.keys.len()));
        command.arg(name).arg(script).arg(self.keys.len()).arg(&self.keys);
        self.args.iter().fold(&mut command, |command, arg| command.arg(&**arg));
        command
    }
}

fn timed_out() -> RedisError {
    std::io::Error::new(std::io::ErrorKind::TimedOut, "it did not answer in time").into()
}

impl Link {
    pub async fn connect(address: &Address) -> RedisResult<Self> {
        timeout(CONNECT_TIMEOUT, Self::connect_unhurried(address)).await.map_err(|_| timed_out())?
    }

    async fn connect_unhurried(Address { topology, nodes, .. }: &Address) -> RedisResult<Self> {
        let tcp = TcpSettings::default().set_nodelay(true);
        let mut lanes = Vec::new();
        let primary = match topology {
            Topology::Single => nodes[0].clone(),
            Topology::Sentinel { service, sentinels } => {
                let mut settings = SentinelNodeConnectionInfo::default()
                    .set_redis_connection_info(nodes[0].redis_settings().clone())
                    .set_tcp_settings(tcp);
                if matches!(nodes[0].addr(), ConnectionAddr::TcpTls { .. }) {
                    settings = settings.set_tls_mode(TlsMode::Secure);
                }
                let primary = Sentinel::build(sentinels.clone())?.async_master_for(service, Some(&settings)).await?;
                primary.get_connection_info().clone()
            }
            Topology::Cluster => {
                let client = ClusterClient::builder(nodes.clone()).tcp_settings(tcp).retries(6);
                let client = client.min_retry_wait(10).max_retry_wait(200).build()?;
                for _ in 0..LANES {
                    lanes.push(Connection::Cluster(client.get_async_connection().await?));
                }
                return Ok(Self { lanes, nodes: nodes.clone() });
            }
        };
        // Each checkout would cost a round trip, so the connections leave the pool for the life of the link.
        let config = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let pool = Pool::builder(Manager::new_with_config(primary.clone(), config)?).max_size(LANES);
        let pool = pool.build().expect("the pool has no timeouts that would need a runtime");
        for _ in 0..LANES {
            let connection = pool.get().await.map_err(|error| match error {
                deadpool_redis::PoolError::Backend(error) => error,
                _ => timed_out(),
            })?;
            lanes.push(Connection::Node(deadpool_redis::Connection::take(connection)));
        }
        Ok(Self { lanes, nodes: vec![primary] })
    }

    pub(super) fn partitions(&self) -> usize {
        if matches!(self.lanes[0], Connection::Cluster(_)) { CLUSTER_PARTITIONS } else { 1 }
    }

    pub(super) async fn run<T: FromRedisValue>(
        &self,
        lane: Lane,
        call: &Call<'_>,
        patience: Duration,
    ) -> RedisResult<T> {
        let mut connection = self.lanes[lane as usize].clone();
        let run = async {
            match connection.query(call.command("EVALSHA", &call.script.hash)).await {
                // Unlike SCRIPT LOAD, this needs only the node that has the keys.
                Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                    connection.query(call.command("EVAL", &call.script.source)).await
                }
                answer => answer,
            }
        };
        timeout(patience, run).await.map_err(|_| timed_out())?
    }

    pub async fn subscribe(&self, channel: &str) -> RedisResult<PubSubStream> {
        let subscribe = async {
            let mut subscriber =
                Client::open(self.nodes[fastrand::usize(..self.nodes.len())].clone())?.get_async_pubsub().await?;
            subscriber.subscribe(channel).await?;
            Ok(subscriber.into_on_message())
        };
        timeout(CONNECT_TIMEOUT, subscribe).await.map_err(|_| timed_out())?
    }
}

impl Connection {
    async fn query<T: FromRedisValue>(&mut self, command: redis::Cmd) -> RedisResult<T> {
        match self {
            Self::Node(connection) => command.query_async(connection).await,
            Self::Cluster(connection) => command.query_async(connection).await,
        }
    }
}
