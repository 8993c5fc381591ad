//! Where the unsynced commits of a closing epoch gather, before each thread's true chain is picked from them.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Access, Chain, Sql, statement::Param};
use crate::{
    epoch::{
        chain::{Link, true_chain},
        control::Era,
    },
    model::{codec::decode, commit::Commit, key::Key},
    tiers::Tiered,
};

const THREADS_AT_ONCE: usize = 500;

#[derive(Clone)]
pub struct Letter {
    pub key: Key,
    pub id: u64,
    /// Known to be in its thread's chain. Any other may have lost to a rival.
    pub acknowledged: bool,
    /// An encoded [`Commit`].
    pub data: Bytes,
}

impl Sql {
    pub async fn deliver(&self, fence: Era, mut letters: Vec<Letter>) -> Tiered<()> {
        letters.sort_unstable_by_key(|letter| (letter.key, letter.id));
        let rows = letters.iter().map(|Letter { key, id, acknowledged, data }| {
            [Param::from(key), (*id).into(), u64::from(*acknowledged).into(), data[..].into()]
        });
        let bytes = letters.iter().map(|letter| letter.data.len()).sum();
        let mut tx = self.begin(Access::Write { fence: Some(fence), bytes }).await?;
        let insert = "INSERT INTO @inbox SELECT * FROM {rows}
                      ON CONFLICT (thread, id) DO UPDATE SET acknowledged = 1 WHERE excluded.acknowledged = 1";
        tx.bulk(insert, &rows.collect::<Vec<_>>()).await?;
        tx.commit().await
    }

    /// Applies every thread's true chain. The answer counts acknowledged commits that follow a lost one.
    pub async fn replay(&self, fence: Era) -> Tiered<usize> {
        let page = format!(
            "SELECT thread, acknowledged, data FROM @inbox WHERE thread IN
             (SELECT DISTINCT thread FROM @inbox WHERE thread > $1 ORDER BY thread LIMIT {THREADS_AT_ONCE})"
        );
        let (mut after, mut stranded) = (Vec::new(), 0);
        loop {
            let mut tx = self.begin(Access::Read(Some(fence))).await?;
            let mut threads: BTreeMap<Key, Vec<(Commit, bool)>> = BTreeMap::new();
            for row in tx.query(&page, &[after[..].into()]).await? {
                threads.entry(row.key(0)?).or_default().push((decode(row.slice(2)?)?, row.number(1)? == 1));
            }
            let heads = tx.heads(threads.keys()).await?;
            tx.commit().await?;
            let Some(last) = threads.keys().next_back() else { return Ok(stranded) };
            after = last.0.to_vec();

            let mut chains = Vec::new();
            for (key, letters) in threads {
                let links = letters.into_iter().map(|(commit, acknowledged)| Link {
                    head: commit.head,
                    previous: commit.previous,
                    acknowledged,
                    commit,
                });
                let (commits, left) = true_chain(heads.get(&key).copied().unwrap_or_default(), links.collect());
                stranded += left;
                chains.extend((!commits.is_empty()).then_some(Chain { key, commits }));
            }
            self.store(fence, &chains, false).await?;
        }
    }
}
