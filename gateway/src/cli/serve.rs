//! `checkgate serve`: the flags, and the order in which the parts start and stop.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use checkgate_policies::Policies;
use checkgate_sync::{Config, Engine, api::rendering};
use tokio_util::sync::CancellationToken;

use super::{
    signals::stop_requested,
    values::{self, unless_blank},
};
use crate::{
    access::{Origins, Secrets},
    app::Gateway,
    budget::Budget,
    routes, server,
    streams::Streams,
    telemetry::{self, LogFormat},
};

#[derive(clap::Args)]
pub struct Serve {
    /// The address to serve on. Any other than loopback needs --secret. Port 0 takes a free one
    #[arg(long, env = "CHECKGATE_LISTEN", default_value = "127.0.0.1:7411", value_name = "HOST:PORT")]
    listen: String,
    /// A folder in which each NAMESPACE.wasm is installed as that namespace's policy
    #[arg(long, env = "CHECKGATE_POLICIES", value_name = "DIR")]
    policies: Option<String>,
    /// The admin token, 32 characters or more. It also signs scoped tokens
    #[arg(long, env = "CHECKGATE_SECRET", hide_env_values = true, allow_hyphen_values = true)]
    secret: Option<String>,
    /// A second secret, valid like the first while you rotate
    #[arg(long, env = "CHECKGATE_PREVIOUS_SECRET", hide_env_values = true, allow_hyphen_values = true)]
    #[arg(value_name = "SECRET")]
    previous_secret: Option<String>,
    /// Origins whose pages may call the gateway, repeated or separated by commas
    #[arg(long, env = "CHECKGATE_CORS_ORIGIN", value_delimiter = ',', value_name = "ORIGIN")]
    cors_origin: Vec<String>,
    /// Bytes of large request and response bodies held at once
    #[arg(long, env = "CHECKGATE_IN_FLIGHT_BYTES", default_value = "256MiB", value_parser = values::size)]
    #[arg(value_name = "SIZE")]
    in_flight_bytes: usize,
    /// Event streams open at once
    #[arg(long, env = "CHECKGATE_MAX_STREAMS", default_value = "20000", value_name = "COUNT")]
    max_streams: u32,
    /// How long a client may stay idle, or stall in sending or reading
    #[arg(long, env = "CHECKGATE_CLIENT_TIMEOUT", default_value = "30s", value_parser = values::duration)]
    #[arg(value_name = "DURATION")]
    client_timeout: Duration,
    #[arg(long, env = "CHECKGATE_LOG_FORMAT", value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// The least severe level that is logged. `debug` logs every request
    #[arg(long, env = "CHECKGATE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,
    #[command(flatten)]
    stores: Stores,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Stores")]
pub struct Stores {
    /// postgres://… (direct or through PgBouncer) or sqlite://PATH
    #[arg(long, env = "CHECKGATE_DATABASE", hide_env_values = true, value_name = "URL")]
    #[arg(default_value = "sqlite://checkgate-data/checkgate.db")]
    database: String,
    /// The PostgreSQL schema that holds the tables
    #[arg(long, env = "CHECKGATE_SCHEMA", default_value = "checkgate", value_name = "NAME")]
    schema: String,
    /// The most PostgreSQL connections that this gateway opens
    #[arg(long, env = "CHECKGATE_SQL_CONNECTIONS", default_value = "5", value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=1000))]
    sql_connections: u32,
    /// redis://, rediss://, redis+cluster:// or redis+sentinel://. Without it, every write goes straight to SQL
    #[arg(long, env = "CHECKGATE_REDIS", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// Unsynced bytes that this gateway holds before it refuses writes
    #[arg(long, env = "CHECKGATE_BACKLOG_BYTES", default_value = "256MiB", value_parser = values::size)]
    #[arg(value_name = "SIZE")]
    backlog_bytes: usize,
    /// Bytes of threads kept in memory
    #[arg(long, env = "CHECKGATE_CACHE_BYTES", default_value = "64MiB", value_parser = values::size)]
    #[arg(value_name = "SIZE")]
    cache_bytes: usize,
    /// The least time between retention sweeps
    #[arg(long, env = "CHECKGATE_SWEEP_INTERVAL", default_value = "5s", value_parser = values::duration)]
    #[arg(value_name = "DURATION")]
    sweep_interval: Duration,
}

impl Stores {
    pub fn config(self, seat: String) -> Config {
        Config {
            database: self.database.trim().to_owned(),
            schema: self.schema,
            sql_connections: self.sql_connections,
            redis: unless_blank(self.redis).map(|url| url.trim().to_owned()),
            backlog_bytes: self.backlog_bytes,
            cache_bytes: self.cache_bytes,
            sweep_interval: self.sweep_interval,
            seat,
        }
    }
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let (secret, previous) = (unless_blank(self.secret), unless_blank(self.previous_secret));
        ensure!(secret.is_some() || previous.is_none(), "--previous-secret needs --secret");
        let secrets = secret.map(|secret| Secrets::new(&secret, previous.as_deref())).transpose()?;
        let origins = Origins::new(&self.cors_origin)?;
        let address = resolve(&self.listen).await?;
        ensure!(
            secrets.is_some() || address.ip().is_loopback(),
            "listening on {address} needs --secret (or CHECKGATE_SECRET); make one with `openssl rand -hex 32`"
        );

        telemetry::start_logs(self.log_format, self.log_level);
        let metrics = telemetry::start_metrics()?;
        let listener = server::bind(address).with_context(|| format!("cannot listen on {address}; change --listen"))?;
        // The listener outlives the engine: whoever binds this address next takes this gateway for dead.
        let address = listener.local_addr()?;

        let policies = Policies::new()?;
        let engine = Engine::start(self.stores.config(address.to_string()), policies.clone()).await?;
        // From here on this gateway is on the list of replicas, and has to leave it whatever happens.
        let served = async {
            let stopping = stop_on_signal()?;
            policies.attach(engine.catalog(), unless_blank(self.policies).map(PathBuf::from)).await?;
            engine.start_retention();
            let room = server::Room::make(self.max_streams as usize);
            rendering::set_limit(self.in_flight_bytes);
            let budget = Budget::new(self.in_flight_bytes);
            let app = Arc::new(Gateway {
                streams: Streams::new(engine.clone(), budget.clone(), room.streams),
                engine: engine.clone(),
                policies,
                secrets,
                origins,
                budget,
                metrics,
                client_timeout: self.client_timeout,
                stopping: stopping.clone(),
            });
            let router = routes::router(app);
            tracing::info!("listening on http://{address}");
            server::serve(&listener, router, room.connections, self.client_timeout, stopping).await;
            anyhow::Ok(())
        }
        .await;
        let left = engine.shutdown().await;
        served?;
        left?;
        tracing::info!("stopped, with everything synced");
        Ok(())
    }
}

/// Prefers IPv4, which is what `127.0.0.1` in a client reaches when the gateway listens on `localhost`.
async fn resolve(listen: &str) -> anyhow::Result<SocketAddr> {
    let addresses = tokio::net::lookup_host(listen.trim()).await.ok();
    addresses
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6))
        .with_context(|| format!("--listen {listen:?} is not an address like 127.0.0.1:7411"))
}

fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (requested, stopping) = (stop_requested()?, CancellationToken::new());
    let stop = stopping.clone();
    tokio::spawn(async move {
        requested.await;
        tracing::info!("stopping: finishing requests, then syncing");
        stop.cancel();
    });
    Ok(stopping)
}
