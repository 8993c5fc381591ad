//! Serving from SQL alone: embedded, with no Redis, or while Redis is away. Many threads share each transaction.

use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Shared,
    group::{Group, Pace},
    held::{Held, Proposal, Verdict},
    hints,
};
use crate::{
    api::error::Result,
    epoch::control::Era,
    model::{commit::Head, key::Key},
    tiers::{
        Fault, Tiered,
        sql::{Chain, Known, Looked, Sql},
    },
};

pub type Reader = Group<(Key, Known), Result<Looked>>;

pub struct Direct {
    pub era: Era,
    sql: Arc<Sql>,
    reader: Arc<Reader>,
    writer: Arc<Group<Chain, Head>>,
    ended: DropGuard,
}

pub fn reader(sql: &Arc<Sql>, fence: Option<Era>) -> Arc<Reader> {
    let sql = sql.clone();
    Group::new(Pace::SQL, move |requests: Vec<_>| {
        let sql = sql.clone();
        async move { sql.look(fence, &requests).await }
    })
}

impl Direct {
    pub fn start(shared: &Arc<Shared>, era: Era) -> Arc<Self> {
        let (sql, ended) = (shared.sql.clone(), CancellationToken::new());
        if sql.is_shared() {
            tokio::spawn(ended.clone().run_until_cancelled_owned(hints::poll_sql(shared.clone())));
        }
        let writer =
            Group::new(if sql.is_shared() { Pace::SQL } else { Pace::ONE_WRITER }, move |chains: Vec<Chain>| {
                let sql = sql.clone();
                async move { sql.store(era, &chains, sql.is_shared()).await }
            });
        let (sql, reader) = (shared.sql.clone(), reader(&shared.sql, Some(era)));
        Arc::new(Self { era, sql, reader, writer, ended: ended.drop_guard() })
    }

    pub fn has_ended(&self) -> bool {
        self.ended.token().is_cancelled()
    }

    /// Succeeds if SQL still holds everything.
    pub async fn confirm_era(&self) -> Tiered<()> {
        self.note_switch(self.sql.look(Some(self.era), &[]).await.map(drop))
    }

    pub async fn exchange(&self, held: &mut Held, Proposal { key, commit, .. }: Proposal) -> Tiered<Verdict> {
        let (known, writes) = (Known::of(&held.thread), commit.is_some());
        if let Some(commit) = commit {
            let (head, chain) = (commit.head, Chain { key, commits: vec![commit] });
            let bytes = chain.bytes();
            if self.note_switch(self.writer.ask(chain, bytes).await)? == head {
                held.thread.accept(head);
                return Ok(Verdict::Accepted(None));
            }
        }
        Ok(match self.note_switch(self.reader.ask((key, known), 0).await)?? {
            Looked::Current if !writes => Verdict::Accepted(None),
            looked => match held.take_look(looked)? {
                true => Verdict::Moved(None),
                false => Verdict::Stale,
            },
        })
    }

    fn note_switch<T>(&self, answer: Tiered<T>) -> Tiered<T> {
        if matches!(answer, Err(Fault::Switch)) {
            self.ended.token().cancel();
        }
        answer
    }
}
