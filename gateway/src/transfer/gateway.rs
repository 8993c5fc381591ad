//! One namespace of a running gateway, reached through restarts and failovers.

use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use checkgate_sync::{
    Namespace,
    api::{limits::PAGE_ITEMS, readable::ThreadPage},
};
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};

use crate::cli::client::{Client, ClientArgs, ClientError};

const GIVE_UP_AFTER: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct GatewayArgs {
    /// The gateway's namespace
    #[arg(long)]
    namespace: Namespace,
    #[command(flatten)]
    client: ClientArgs,
}

pub struct Gateway {
    client: Client,
    pub namespace: Namespace,
}

impl GatewayArgs {
    /// Sends an empty batch, once, so that a wrong address or token fails at once.
    pub async fn connect(self) -> Result<Gateway> {
        let gateway = Gateway { client: self.client.connect()?, namespace: self.namespace };
        gateway.post(vec![rmp::Marker::FixArray(0).to_u8()].into()).await?;
        Ok(gateway)
    }
}

impl Gateway {
    pub async fn batch(&self, body: Bytes) -> Result<Bytes, ClientError> {
        persist(async || self.post(body.clone()).await).await
    }

    /// In an order that writes do not change, so that none jumps over the cursor.
    pub async fn threads(&self, cursor: Option<&str>) -> Result<ThreadPage, ClientError> {
        persist(async || {
            let request = self.request(Method::GET, "threads").query(&[("limit", PAGE_ITEMS)]);
            self.client.json(request.query(&[("order", Some("created")), ("cursor", cursor)])).await
        })
        .await
    }

    async fn post(&self, body: Bytes) -> Result<Bytes, ClientError> {
        let request = self.request(Method::POST, "batch").header(CONTENT_TYPE, "application/msgpack").body(body);
        self.client.send(request).await?.bytes().await.map_err(|error| self.client.unreachable(error))
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, &["v1", "namespaces", self.namespace.as_str(), route])
    }
}

async fn persist<T>(attempt: impl AsyncFn() -> Result<T, ClientError>) -> Result<T, ClientError> {
    let mut patience = Patience::default();
    loop {
        match attempt().await {
            Err(cause) if cause.retry => patience.wait(cause).await?,
            result => return result,
        }
    }
}

/// Counts from the first failure.
#[derive(Default)]
pub struct Patience(Option<Instant>);

impl Patience {
    /// Pauses for as long as the trouble has lasted, within bounds, or gives up with its cause.
    pub async fn wait(&mut self, cause: ClientError) -> Result<(), ClientError> {
        let lasted = self.0.get_or_insert_with(Instant::now).elapsed();
        if lasted > GIVE_UP_AFTER {
            return Err(cause);
        }
        tokio::time::sleep(lasted.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        Ok(())
    }
}
