//! `checkgate import`

mod check;
mod checkpoint;
mod loader;
mod metadata;
mod postgres;
mod restore;
mod source;
mod sqlite;

use std::{fs::File, io::Read};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{TryStreamExt, stream};

use self::{
    loader::Loader,
    postgres::PostgresSource,
    source::{Run, Source},
    sqlite::SqliteSource,
};
use super::{
    WORKERS, archive,
    gateway::{Gateway, GatewayArgs},
    local_path,
    postgres::{Database, is_url},
    report::{Report, counted},
};

const THREADS_PER_PAGE: i64 = 1_000;
/// A run ends with the thread that takes it past this.
const CHECKPOINTS_PER_RUN: i64 = 1_000;

#[derive(clap::Args)]
pub struct Import {
    /// An official saver's postgres://… database or SQLite file, or an archive. It is only read
    #[arg(long, env = "CHECKGATE_FROM", hide_env_values = true, value_name = "URL|FILE")]
    from: String,
    /// The PostgreSQL schema of the saver's tables [default: the search path]
    #[arg(long)]
    schema: Option<String>,
    #[command(flatten)]
    gateway: GatewayArgs,
}

impl Import {
    pub async fn run(self) -> Result<()> {
        let gateway = self.gateway.connect().await?;
        if is_url(&self.from) {
            let database = Database::connect(&self.from, self.schema.as_deref()).await?;
            return copy(&gateway, &PostgresSource::open(database).await?).await;
        }
        let path = local_path(self.from.trim_start_matches("sqlite://"));
        let path = path.context("--from takes a postgres:// URL, a SQLite file or an archive")?;
        ensure!(self.schema.is_none(), "--schema applies only to PostgreSQL");
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(64).read_to_end(&mut start))
            .with_context(|| format!("cannot read {}", path.display()))?;
        if start.starts_with(archive::MAGIC) {
            restore::restore(&gateway, path).await
        } else if start.starts_with(sqlite::MAGIC) {
            copy(&gateway, &SqliteSource::open(path).await?).await
        } else {
            bail!("{} is neither a SQLite database nor an archive that this version reads", path.display())
        }
    }
}

async fn copy(gateway: &Gateway, source: &impl Source) -> Result<()> {
    let (checkpoints, writes) = source.counts().await.context("cannot read the source")?;
    let report = Report::new(checkpoints as u64)?;
    let pages = stream::try_unfold(None, async |after: Option<String>| {
        let runs = runs_after(source, after).await?;
        let last = runs.last().map(|run| run.last.clone());
        anyhow::Ok(last.map(|last| (stream::iter(runs.into_iter().map(anyhow::Ok)), Some(last))))
    });
    let sent = pages
        .try_flatten()
        .map_ok(async |run| {
            let mut loader = Loader::new(gateway, &report);
            source.read(&run, &mut loader).await?;
            loader.finish().await
        })
        .try_buffer_unordered(WORKERS)
        .try_fold(0, async |sum, writes| Ok(sum + writes))
        .await
        .context("the import stopped; run it again to finish")?;

    let mut notes = vec![format!("The gateway acknowledged {}.", counted(sent, "write"))];
    if let left_out @ 1.. = (writes as u64).saturating_sub(sent) {
        notes.push(format!("Left out {} of checkpoints that are missing or failed.", counted(left_out, "write")));
    }
    report.finish("Imported and checked", &notes)
}

/// The next page of threads, cut into runs. Empty after the last.
async fn runs_after(source: &impl Source, after: Option<String>) -> Result<Vec<Run>> {
    let threads = source.threads(after.as_deref().unwrap_or_default(), THREADS_PER_PAGE).await?;
    let mut runs: Vec<Run> = Vec::new();
    let mut room = 0;
    for (thread, checkpoints) in threads.into_iter().filter(|(thread, _)| Some(thread) != after.as_ref()) {
        match runs.last_mut() {
            Some(run) if room > 0 => run.last = thread,
            _ => {
                runs.push(Run { first: thread.clone(), last: thread });
                room = CHECKPOINTS_PER_RUN;
            }
        }
        room -= checkpoints;
    }
    Ok(runs)
}
