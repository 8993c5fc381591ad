//! `checkgate status`

use checkgate_sync::api::status::Mode;
use indicatif::HumanBytes;
use reqwest::Method;

use super::client::ClientArgs;
use crate::routes::GatewayStatus;

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    client: ClientArgs,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.client.connect()?;
        let status: GatewayStatus = client.json(client.request(Method::GET, &["v1", "status"])).await?;
        println!("{}", if self.json { serde_json::to_string_pretty(&status)? } else { table(status) });
        Ok(())
    }
}

fn table(GatewayStatus { engine, streams, version }: GatewayStatus) -> String {
    let health = |up| if up { "up" } else { "DOWN" };
    let mode = match engine.mode {
        Mode::Hot => "hot: Redis answers and SQL follows",
        Mode::Direct => "direct: SQL answers alone",
        Mode::Switching => "switching: requests wait",
    };
    let connections = format!("{} of {} connections busy", engine.sql_connections_busy, engine.sql_connections);
    let backlog = format!("{} commits, {}, lag {} ms", engine.backlog, HumanBytes(engine.backlog_bytes), engine.lag_ms);
    let mut rows = vec![
        ("version", version),
        ("mode", format!("{mode} (epoch {})", engine.epoch)),
        ("database", format!("{}, {}, {connections}", engine.database, health(engine.durable_up))),
        ("redis", engine.redis_up.map_or("not configured", health).to_owned()),
        ("replicas", engine.replicas.to_string()),
        ("commits", engine.commits.to_string()),
        ("backlog", backlog),
        ("hot tier", format!("{} hits, {} misses", engine.hits, engine.misses)),
        ("cache", HumanBytes(engine.cache_bytes).to_string()),
        ("dead letters", engine.dead_letters.to_string()),
        ("streams", streams.to_string()),
    ];
    rows.extend(engine.blocked.map(|reason| ("BLOCKED", reason)));
    rows.iter().map(|(name, value)| format!("{name:<14}{value}")).collect::<Vec<_>>().join("\n")
}
