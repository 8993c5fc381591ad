//! `checkgate export`

mod dump;
mod json;
mod language;
mod postgres;
mod rows;
mod tables;
mod threads;
mod transcripts;

use anyhow::{Context, Result, bail, ensure};

use self::{language::Language, postgres::Exporter, threads::Listed};
use super::{
    archive,
    gateway::{Gateway, GatewayArgs},
    local_path,
    postgres::{Database, is_url},
    report::Report,
};
use crate::cli::signals::stop_requested;

#[derive(clap::Args)]
pub struct Export {
    /// A new archive file, or the postgres://… database of an official saver
    #[arg(long, env = "CHECKGATE_TO", hide_env_values = true, value_name = "FILE|URL")]
    to: String,
    /// Which official PostgreSQL saver will read the tables
    #[arg(long)]
    language: Option<Language>,
    /// The PostgreSQL schema for the saver's tables [default: the search path]
    #[arg(long, requires = "language")]
    schema: Option<String>,
    #[command(flatten)]
    gateway: GatewayArgs,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        // Dropping the export removes a partial archive.
        let interrupted = stop_requested()?;
        tokio::select! {
            result = self.export() => result,
            () = interrupted => bail!("the export was interrupted"),
        }
    }

    async fn export(self) -> Result<()> {
        let report = if is_url(&self.to) {
            let language = self.language.context("a PostgreSQL target needs --language python or javascript")?;
            let database = Database::connect(&self.to, self.schema.as_deref()).await?;
            let (gateway, threads, report) = survey(self.gateway).await?;
            tables::create(&database, self.schema.as_deref()).await.context("cannot create the tables")?;
            Exporter { gateway: &gateway, database: &database, language, report: &report }.export(&threads).await?;
            report
        } else {
            let path = local_path(&self.to).context("--to takes the name of a new archive, or a postgres:// URL")?;
            ensure!(self.language.is_none(), "--language applies only to PostgreSQL");
            let mut archive = archive::Writer::create(path)?;
            let (gateway, threads, report) = survey(self.gateway).await?;
            dump::export(&gateway, &mut archive, threads, &report).await.context("no archive was written")?;
            archive.finish().with_context(|| format!("cannot write {}", path.display()))?;
            report
        };
        report.finish("Exported", &[])
    }
}

async fn survey(gateway: GatewayArgs) -> Result<(Gateway, Vec<Listed>, Report)> {
    let gateway = gateway.connect().await?;
    let threads = threads::list(&gateway).await?;
    ensure!(!threads.is_empty(), "the namespace {} has no threads", gateway.namespace);
    let report = Report::new(threads.iter().map(|thread| thread.checkpoints).sum())?;
    Ok((gateway, threads, report))
}
