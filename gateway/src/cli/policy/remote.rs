//! `checkgate policy push`, `show` and `rollback`. Each prints the policy as it is afterwards.

use std::path::PathBuf;

use anyhow::Result;
use checkgate_sync::Namespace;
use reqwest::{Method, RequestBuilder};

use super::arguments;
use crate::{
    cli::client::ClientArgs,
    routes::policy::{self, PolicyVersion, PolicyView},
};

#[derive(clap::Args)]
pub struct Target {
    #[arg(long, default_value = "default")]
    namespace: Namespace,
    #[command(flatten)]
    client: ClientArgs,
    /// Print the policy as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Push {
    /// A .wasm or .wat file, or a shipped policy: default, strict, adaptive, ephemeral
    #[arg(required_unless_present = "settings")]
    module: Option<PathBuf>,
    /// JSON, a file or - for standard input. Without it the namespace keeps its settings
    #[arg(long, value_name = "JSON")]
    settings: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// A kept version's digest, or the start of it
    digest: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Push {
    pub async fn run(self) -> Result<()> {
        let settings = arguments::settings(self.settings.as_deref())?;
        let Some(path) = self.module else {
            return self.target.call(Method::PUT, &["settings"], |request| request.json(&settings)).await;
        };
        let module = arguments::module(&path)?;
        let query = settings.as_ref().map(|settings| ("settings", settings.as_str()));
        self.target.call(Method::PUT, &[], |request| request.query(query.as_slice()).body(module)).await
    }
}

impl Rollback {
    pub async fn run(self) -> Result<()> {
        let body = policy::Rollback { digest: self.digest };
        self.target.call(Method::POST, &["rollback"], |request| request.json(&body)).await
    }
}

impl Target {
    pub async fn show(self) -> Result<()> {
        self.call(Method::GET, &[], |request| request).await
    }

    async fn call(
        self,
        method: Method,
        tail: &[&str],
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<()> {
        let client = self.client.connect()?;
        let path = [&["v1", "namespaces", self.namespace.as_str(), "policy"], tail].concat();
        let policy: PolicyView = client.json(fill(client.request(method, &path))).await?;
        println!("{}", if self.json { serde_json::to_string_pretty(&policy)? } else { table(&self.namespace, policy) });
        Ok(())
    }
}

fn table(namespace: &Namespace, PolicyView { digest, default, settings, versions }: PolicyView) -> String {
    let policy = if default { "default" } else { &digest };
    let mut lines = vec![format!("namespace  {namespace}\npolicy     {policy}\nsettings   {}", settings.as_str())];
    lines.extend(versions.iter().map(|PolicyVersion { digest, installed_at, bytes, active }| {
        format!("version    {digest:.12}  {installed_at}  {bytes} bytes{}", if *active { "  active" } else { "" })
    }));
    lines.join("\n")
}
