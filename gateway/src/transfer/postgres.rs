//! The PostgreSQL database of an official saver, reached directly or through PgBouncer.

use anyhow::{Context, Result};
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres, Transaction,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::WORKERS;

pub struct Database {
    pool: PgPool,
    /// `"schema".`, or nothing to follow the search path as Python's saver does.
    prefix: String,
}

/// Whether this is a PostgreSQL URL, also in SQLAlchemy's form `postgresql+psycopg://`.
pub fn is_url(location: &str) -> bool {
    location.starts_with("postgres") && location.contains("://")
}

pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

impl Database {
    pub async fn connect(url: &str, schema: Option<&str>) -> Result<Self> {
        let options: PgConnectOptions = url.parse().context("the PostgreSQL URL is malformed")?;
        // PgBouncer refuses unknown start-up parameters, and mixes up named statements.
        let options = options.extra_float_digits(None).statement_cache_capacity(0).disable_statement_logging();
        // A pool would retry for half a minute and then hide the cause.
        let probe = options.connect().await;
        let address = format!("{}:{}", options.get_host(), options.get_port());
        probe.with_context(|| format!("cannot connect to PostgreSQL at {address}"))?.close().await?;
        Ok(Self {
            pool: PgPoolOptions::new().max_connections(WORKERS as u32 + 1).connect_lazy_with(options),
            prefix: schema.map(|schema| quoted(schema) + ".").unwrap_or_default(),
        })
    }

    pub fn table(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Every query needs a transaction: outside one, PgBouncer may change backends between its parse and its run.
    pub async fn begin(&self, statements: &'static str) -> Result<Transaction<'static, Postgres>> {
        Ok(self.pool.begin_with(statements).await?)
    }

    /// Empty if there is no such table.
    pub async fn columns(&self, table: &str) -> Result<Vec<String>> {
        let mut transaction = self.begin("BEGIN READ ONLY").await?;
        let sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND NOT attisdropped";
        Ok(sqlx::query_scalar(sql).bind(self.table(table)).fetch_all(&mut *transaction).await?)
    }
}
