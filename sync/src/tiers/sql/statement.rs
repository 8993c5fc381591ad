//! Runs one statement on either database.

use std::time::Duration;

use bytes::Bytes;
use sqlx::{
    Arguments as _, AssertSqlSafe, Connection as _, PgConnection, Row as _, SqliteConnection,
    postgres::{PgArguments, PgRow},
    sqlite::SqliteRow,
};
use tokio::{sync::SemaphorePermit, time::timeout};

use super::Sql;
use crate::{
    model::key::Key,
    tiers::{Fault, Tiered},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
/// A bulk statement ends at the row that takes it past this.
const BULK_BYTES: usize = 8 << 20;
/// SQLite gets rows in powers of two up to this, so that a few prepared statements serve every size.
const SQLITE_ROWS: usize = 128;

pub enum Connection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

pub struct Transaction<'a> {
    pub sql: &'a Sql,
    pub connection: Connection,
    pub _permit: SemaphorePermit<'a>,
}

#[derive(Clone, Copy)]
pub enum Param<'a> {
    Integer(Option<i64>),
    Bytes(Option<&'a [u8]>),
    Text(&'a str),
}

pub enum Row {
    Postgres(PgRow),
    Sqlite(SqliteRow),
}

/// Random ids use all 64 bits, and are stored as the `bigint` with the same bits.
impl From<u64> for Param<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(Some(number as i64))
    }
}

impl<'a> From<&'a [u8]> for Param<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(Some(bytes))
    }
}

impl<'a> From<&'a Key> for Param<'a> {
    fn from(key: &'a Key) -> Self {
        Self::Bytes(Some(&key.0))
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        // Connection, transaction state, rollback, resources, object state, operator and system.
        const PASSING_CLASSES: [&str; 7] = ["08", "25", "40", "53", "55", "57", "58"];
        let reported = error.as_database_error();
        let cause = reported.map_or_else(|| error.to_string(), |reported| reported.message().to_owned());
        match reported.and_then(|reported| reported.code()) {
            Some(code) if code.len() == 5 && !PASSING_CLASSES.contains(&&code[..2]) => Self::Refused(cause),
            _ => Self::Away(cause),
        }
    }
}

macro_rules! column {
    ($row:expr, $index:expr, $type:ty) => {
        match $row {
            Row::Postgres(row) => row.try_get::<$type, _>($index),
            Row::Sqlite(row) => row.try_get::<$type, _>($index),
        }
    };
}

/// Null reads as zero or as empty.
impl Row {
    pub fn number(&self, index: usize) -> Tiered<u64> {
        Ok(column!(self, index, Option<i64>)?.unwrap_or(0) as u64)
    }

    pub fn slice(&self, index: usize) -> Tiered<&[u8]> {
        Ok(column!(self, index, Option<&[u8]>)?.unwrap_or_default())
    }

    pub fn text(&self, index: usize) -> Tiered<&str> {
        Ok(column!(self, index, Option<&str>)?.unwrap_or_default())
    }

    pub fn bytes(&self, index: usize) -> Tiered<Bytes> {
        self.slice(index).map(Bytes::copy_from_slice)
    }

    pub fn key(&self, index: usize) -> Tiered<Key> {
        Ok(Key::from_slice(self.slice(index)?)?)
    }
}

/// About what these take in a request.
fn sent_bytes(params: &[Param]) -> usize {
    let size = |param: &Param| match param {
        Param::Integer(_) => 8,
        Param::Bytes(bytes) => bytes.map_or(0, <[u8]>::len),
        Param::Text(text) => text.len(),
    };
    params.iter().map(|param| 4 + size(param)).sum()
}

async fn in_time<R>(rows: impl Future<Output = sqlx::Result<Vec<R>>>, wrap: fn(R) -> Row) -> Tiered<Vec<Row>> {
    let rows =
        timeout(STATEMENT_TIMEOUT, rows).await.map_err(|_| Fault::Away("a statement timed out".to_owned()))??;
    Ok(rows.into_iter().map(wrap).collect())
}

macro_rules! bound {
    ($text:expr, $params:expr) => {
        $params.iter().fold(sqlx::query(AssertSqlSafe($text)), |query, param| match *param {
            Param::Integer(number) => query.bind(number),
            Param::Bytes(bytes) => query.bind(bytes),
            Param::Text(text) => query.bind(text),
        })
    };
}

impl Connection {
    /// Several statements with no parameters, in one round trip.
    pub async fn script(&mut self, text: &str) -> Tiered<Vec<Row>> {
        let script = sqlx::raw_sql(AssertSqlSafe(text.to_owned()));
        match self {
            Self::Postgres(connection) => in_time(script.fetch_all(connection), Row::Postgres).await,
            Self::Sqlite(connection) => in_time(script.fetch_all(connection), Row::Sqlite).await,
        }
    }

    pub async fn close(self) {
        _ = match self {
            Self::Postgres(connection) => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        };
    }
}

/// In a statement, `@` stands for the schema. Users' data is only ever a parameter or a hexadecimal literal.
impl Transaction<'_> {
    pub async fn script(&mut self, text: &str) -> Tiered<Vec<Row>> {
        self.connection.script(&text.replace('@', &self.sql.prefix)).await
    }

    pub async fn query(&mut self, text: &str, params: &[Param<'_>]) -> Tiered<Vec<Row>> {
        let text = text.replace('@', &self.sql.prefix);
        match &mut self.connection {
            Connection::Postgres(connection) => {
                in_time(bound!(text, params).fetch_all(connection), Row::Postgres).await
            }
            Connection::Sqlite(connection) => in_time(bound!(text, params).fetch_all(connection), Row::Sqlite).await,
        }
    }

    /// Runs a statement in which `{rows}` is a table of these rows, with the columns `column1` and up.
    pub async fn bulk<const N: usize>(&mut self, text: &str, mut rows: &[[Param<'_>; N]]) -> Tiered<Vec<Row>> {
        let mut results = Vec::new();
        while !rows.is_empty() {
            let mut bytes = 0;
            let fits = |row: &&[Param; N]| {
                let fits = bytes < BULK_BYTES;
                bytes += sent_bytes(*row);
                fits
            };
            let count = if self.sql.is_shared() {
                rows.iter().take_while(fits).count()
            } else {
                1 << rows.iter().take(SQLITE_ROWS).take_while(fits).count().ilog2()
            };
            let chunk;
            (chunk, rows) = rows.split_at(count);
            results.extend(self.bulk_once(text, chunk).await?);
        }
        Ok(results)
    }

    async fn bulk_once<const N: usize>(&mut self, text: &str, rows: &[[Param<'_>; N]]) -> Tiered<Vec<Row>> {
        let list = |item: &dyn Fn(usize) -> String| (1..=N).map(item).collect::<Vec<_>>().join(",");
        let Connection::Postgres(connection) = &mut self.connection else {
            let values = vec![format!("({})", ["?"; N].join(",")); rows.len()].join(",");
            return self
                .query(&text.replace("{rows}", &format!("(VALUES {values}) AS given")), rows.as_flattened())
                .await;
        };
        let table = format!("unnest({}) AS given({})", list(&|n| format!("${n}")), list(&|n| format!("column{n}")));
        let mut arguments = PgArguments::default();
        arguments.reserve(N, sent_bytes(rows.as_flattened()) + 64 * N);
        let text = text.replace("{rows}", &table).replace('@', &self.sql.prefix);
        let mut query = sqlx::query_with(AssertSqlSafe(text), arguments);
        for column in 0..N {
            macro_rules! cells {
                ($variant:ident) => {
                    Vec::from_iter(rows.iter().map(|row| match row[column] {
                        Param::$variant(cell) => cell,
                        _ => unreachable!("a column has one type"),
                    }))
                };
            }
            query = match rows[0][column] {
                Param::Integer(_) => query.bind(cells!(Integer)),
                Param::Bytes(_) => query.bind(cells!(Bytes)),
                Param::Text(_) => query.bind(cells!(Text)),
            };
        }
        in_time(query.fetch_all(connection), Row::Postgres).await
    }

    pub async fn commit(mut self) -> Tiered<()> {
        self.connection.script("COMMIT").await?;
        if let Connection::Postgres(connection) = &mut self.connection {
            connection.shrink_buffers();
        }
        self.sql.idle.lock().push(self.connection);
        Ok(())
    }

    /// Runs the last statement and commits.
    pub async fn finish(mut self, text: &str, params: &[Param<'_>]) -> Tiered<Vec<Row>> {
        let rows = self.query(text, params).await?;
        self.commit().await?;
        Ok(rows)
    }
}
